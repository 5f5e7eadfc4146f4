// These tests run the worked policies through the gateway, in front of a scripted model.
package policies_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"logitgate/internal/gateway"
	"logitgate/internal/rules/policy"
	"logitgate/internal/spec/jsonvalue"
)

type object = map[string]any

// A scene is one request for an example's tool.
type scene struct {
	example, tool string
	mode          string   // what the request asks for, if anything
	stream        bool     // whether the client streams
	attempts      []string // the arguments that the model writes, pass by pass; it repeats the last
}

// An exchange is what came of a scene.
type exchange struct {
	passes []string // the requests that the model got
	wire   string   // all that the client got
	calls  []string // the arguments among that
	report report
}

type report struct {
	Outcome  string
	Repairs  []struct{ Kind, Pointer string }
	Failures []struct{ Rule, Pointer string }
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s scene) play(t *testing.T) (x exchange) {
	t.Helper()
	var mutex sync.Mutex
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mutex.Lock()
		defer mutex.Unlock()
		x.passes = append(x.passes, string(must(io.ReadAll(r.Body))))
		s.call(w, s.attempts[min(len(x.passes), len(s.attempts))-1])
	}))
	defer model.Close()
	g := must(gateway.New(gateway.Config{
		Backend: model.URL,
		Format:  must(jsonvalue.Parse(`"hermes"`)),
		Policy:  must(policy.Load(filepath.Join(s.example, "policy.yaml"))),
		MaxBody: 1 << 20,
	}))
	front := httptest.NewServer(g)
	defer front.Close()

	request := object{
		"model": "scripted", "stream": s.stream, "messages": []object{{"role": "user", "content": "Go ahead."}},
		"tools": json.RawMessage(must(os.ReadFile(filepath.Join(s.example, "tools.json")))),
	}
	if s.mode != "" {
		request["logitgate"] = object{"mode": s.mode}
	}
	response := must(http.Post(front.URL+"/v1/chat/completions", "application/json", bytes.NewReader(must(json.Marshal(request)))))
	defer response.Body.Close()
	x.read(t, string(must(io.ReadAll(response.Body))))
	return x
}

// call writes the model's reply.
func (s scene) call(w http.ResponseWriter, arguments string) {
	message := object{"role": "assistant", "tool_calls": []object{
		{"index": 0, "id": "call", "type": "function", "function": object{"name": s.tool, "arguments": arguments}},
	}}
	reply := func(key string) string {
		return string(must(json.Marshal(object{"choices": []object{{"index": 0, key: message, "finish_reason": "tool_calls"}}})))
	}
	text, contentType := reply("message"), "application/json"
	if s.stream {
		text, contentType = "data: "+reply("delta")+"\n\ndata: [DONE]\n\n", "text/event-stream"
	}
	w.Header().Set("Content-Type", contentType)
	must(io.WriteString(w, text))
}

// read takes in a response, whole or streamed.
func (x *exchange) read(t *testing.T, wire string) {
	t.Helper()
	type message struct {
		Calls []struct{ Function struct{ Arguments string } } `json:"tool_calls"`
	}
	x.wire = wire
	for event := range strings.SplitSeq(strings.TrimSpace(strings.TrimSuffix(wire, "data: [DONE]\n\n")), "\n\n") {
		var part struct {
			Choices   []struct{ Message, Delta message }
			Logitgate *report
			Error     struct{ Logitgate *report }
		}
		part.Logitgate, part.Error.Logitgate = &x.report, &x.report
		if err := json.Unmarshal([]byte(strings.TrimPrefix(event, "data: ")), &part); err != nil {
			t.Fatalf("%v in %s", err, wire)
		}
		for _, choice := range part.Choices {
			for _, call := range append(choice.Message.Calls, choice.Delta.Calls...) {
				x.calls = append(x.calls, call.Function.Arguments)
			}
		}
	}
}

func (x exchange) wantCall(t *testing.T, arguments string) {
	t.Helper()
	if x.report.Outcome != "ok" || len(x.calls) != 1 || x.calls[0] != arguments {
		t.Errorf("want the call %s, got %s", arguments, x.wire)
	}
}

func (x exchange) wantStopped(t *testing.T, rule string, passes int) {
	t.Helper()
	if f := x.report.Failures; x.report.Outcome != "rule_failed" || len(f) != 1 || f[0].Rule != rule || strings.Contains(x.wire, "tool_calls") {
		t.Errorf("want %s to stop the call, got %s", rule, x.wire)
	}
	if len(x.passes) != passes {
		t.Errorf("the model was asked %d times, want %d", len(x.passes), passes)
	}
}

// everyWay runs a test streamed and not, in a mode with a mask, one with repairs, and one with no schema at all.
func everyWay(t *testing.T, example, tool string, test func(t *testing.T, play func(attempts ...string) exchange)) {
	for _, mode := range []string{"strict", "soft", "off"} {
		for name, stream := range map[string]bool{"whole": false, "streamed": true} {
			t.Run(mode+"/"+name, func(t *testing.T) {
				test(t, func(attempts ...string) exchange { return scene{example, tool, mode, stream, attempts}.play(t) })
			})
		}
	}
}

package gateway

import (
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"go.uber.org/goleak"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/rules/policy"
	"logitgate/internal/spec/jsonvalue"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler)) // the lines of requests that are meant to fail would bury a test's own
	// A gateway's cache of schemas lives until it is collected.
	goleak.VerifyTestMain(m,
		goleak.IgnoreAnyFunction("github.com/dgraph-io/ristretto/v2.(*Cache[...]).processItems"),
		goleak.IgnoreAnyFunction("github.com/dgraph-io/ristretto/v2.(*defaultPolicy[...]).processItems"))
}

const (
	query    = `{"type":"function","function":{"name":"query","parameters":{"type":"object","properties":{"days":{"type":"integer"},"note":{"type":"string"}},"required":["days"]}}}`
	tools    = `"tools":[` + query + `,{"type":"function","function":{"name":"ping"}}]`
	shape    = `{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"],"additionalProperties":false}`
	format   = `{"type":"json_schema","json_schema":{"name":"count","schema":` + shape + `}}`
	schema   = `"response_format":` + format
	both     = tools + "," + schema
	prompt   = `"messages":[{"role":"user","content":"How many?"}]`
	question = `"model":"m",` + prompt

	rules = `
version: 1
unlisted_schemas: allow
tools:
  ping: {}
  query:
    aliases: {/days: [span]}
    rules:
      - {name: month, expression: value.days <= 30, message: At most 30 days.}
      - {name: future, expression: value.days >= 0, message: Not the future., on_failure: error}
schemas:
  count:
    retries: 1
    rules:
      - {name: small, expression: value.n < 100, message: Under 100.}
`
)

// Short names, for tables of cases.
type (
	value   = jsonvalue.Value
	outcome = neutral.Outcome
)

var (
	object   = jsonvalue.NewObject
	array    = jsonvalue.NewArray
	quoted   = jsonvalue.NewString
	number   = jsonvalue.NewInteger[int64]
	constant = jsonvalue.MustParse
)

const (
	chatPath    = "/v1/chat/completions"
	streamType  = "text/event-stream"
	endOfStream = "[DONE]"
)

func event(data string) string { return "data: " + data + "\n\n" }

func inMode(mode string) string { return `,"logitgate":{"mode":"` + mode + `"}` }

// A line is one reply of a scripted backend, which streams it if it is asked to.
type line struct {
	text, refusal, reasoning, finish string
	calls                            []string // each a name, a space and the arguments
	serve                            http.HandlerFunc
}

func says(text string) line      { return line{text: text} }
func calls(calls ...string) line { return line{calls: calls} }

func raw(status int, contentType, body string) line {
	return line{serve: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}}
}

// whole is a reply of one choice with these members, which is never streamed.
func whole(members string) line { return raw(200, "application/json", `{"choices":[{`+members+`}]}`) }

func chunk(delta, finish string) string {
	return event(`{"id":"c","choices":[{"index":0,"delta":` + delta + `,"finish_reason":` + cmp.Or(finish, "null") + `}]}`)
}

func (l line) write(w http.ResponseWriter, request *value, id int) {
	head := object("id", fmt.Sprint("pass", id), "created", number(1), "model", "m")
	usage := constant(`{"prompt_tokens":10,"completion_tokens":5,"total_tokens":15,"details":{"cached":2}}`)
	message, deltas, finish := object("role", "assistant"), []*value{object("role", "assistant")}, "stop"
	pieces := func(text string, wrap func(string) *value) {
		for piece := range slices.Chunk([]rune(text), 3) {
			deltas = append(deltas, wrap(string(piece)))
		}
	}
	for _, m := range object("reasoning", l.reasoning, "content", l.text, "refusal", l.refusal).Members {
		message = message.With(m.Name, m.Value)
		pieces(m.Value.Text, func(piece string) *value { return object(m.Name, piece) })
	}
	for i, written := range l.calls {
		name, arguments, _ := strings.Cut(written, " ")
		index := number(int64(i))
		call := func(arguments string) *value {
			return object("id", fmt.Sprint("call", i), "type", "function", "function", object("name", name, "arguments", arguments))
		}
		deltas = append(deltas, object("tool_calls", array(call("").With("index", index))))
		pieces(arguments, func(piece string) *value {
			return object("tool_calls", array(object("index", index, "function", object("arguments", piece))))
		})
		finish = "tool_calls"
		message = message.With("tool_calls", array(append(message.At("tool_calls").AsItems(), call(arguments))...))
	}
	end := object("index", number(0), "finish_reason", cmp.Or(l.finish, finish))
	if !request.At("stream").Is(jsonvalue.True) {
		fmt.Fprint(w, head.WithAll(object("choices", array(end.With("message", message)), "usage", usage)).Compact())
		return
	}
	w.Header().Set("Content-Type", streamType)
	for _, delta := range deltas {
		fmt.Fprint(w, event(head.With("choices", array(object("index", number(0), "delta", delta))).Compact()))
	}
	fmt.Fprint(w, event(head.With("choices", array(end.With("delta", object()))).Compact()))
	if request.At("stream_options", "include_usage") != nil {
		fmt.Fprint(w, event(head.WithAll(object("choices", array(), "usage", usage)).Compact()))
	}
	fmt.Fprint(w, event(endOfStream))
}

// A rig is a gateway in front of a scripted backend.
type rig struct {
	*testing.T
	gateway        *Gateway
	front, backend *httptest.Server

	mutex  sync.Mutex
	script []line
	bodies []string
}

type setUp struct {
	policy, format string
	unchecked      string // a route
	inline         bool
}

const testLimit = 1 << 16

func start(t *testing.T, s setUp, script ...line) *rig {
	t.Helper()
	r := &rig{T: t, script: script}
	r.backend = serve(t, r)
	config := Config{Backend: r.backend.URL + "/v1/", InlineReasoning: s.inline, MaxBody: testLimit}
	config.UncheckedRoutes = strings.Fields(s.unchecked)
	var err error
	if s.policy != "" {
		if config.Policy, err = policy.Parse("policy.yaml", s.policy); err != nil {
			t.Fatal(err)
		}
	}
	if strings.HasPrefix(s.format, "{") {
		config.Format = constant(s.format)
	} else if s.format != "" {
		config.Format = quoted(s.format)
	}
	if r.gateway, err = New(config); err != nil {
		t.Fatal(err)
	}
	r.front = serve(t, r.gateway)
	return r
}

// serve listens on a loopback address of this process's own, where the system has more than one. On 127.0.0.1, the port
// may be one at which another program is waiting for its own server, and its probe would take a line of the script.
func serve(t *testing.T, handler http.Handler) *httptest.Server {
	t.Helper()
	pid := os.Getpid()
	own := net.IPv4(127, byte(1+pid>>16), byte(pid>>8), byte(pid))
	server := httptest.NewUnstartedServer(handler)
	if listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: own}); err == nil {
		server.Listener.Close()
		server.Listener = listener
	}
	server.Start()
	t.Cleanup(server.Close)
	return server
}

func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	r.mutex.Lock()
	r.bodies = append(r.bodies, string(body))
	n, script := len(r.bodies), r.script
	r.mutex.Unlock()
	if n > len(script) {
		r.Errorf("the script has no line for request %d: %s %s %s", n, request.Method, request.URL, body)
		w.WriteHeader(http.StatusTeapot)
	} else if l := script[n-1]; l.serve != nil {
		l.serve(w, request)
	} else {
		l.write(w, constant(string(body)), n)
	}
}

// sent returns the bodies that the backend has got.
func (r *rig) sent() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Clone(r.bodies)
}

// open takes headers as names and values in turn.
func (r *rig) open(method, path string, body io.Reader, headers ...string) *http.Response {
	r.Helper()
	request, err := http.NewRequestWithContext(r.Context(), method, r.front.URL+path, body)
	if err != nil {
		r.Fatal(err)
	}
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Add(pair[0], pair[1])
	}
	response, err := r.front.Client().Transport.RoundTrip(request)
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { response.Body.Close() })
	return response
}

// A result is what a client makes of a response, whole or streamed.
type result struct {
	*http.Response
	wire, text, reasoning, refusal, finish string // of the first choice, with the finish in chat's words
	tokens                                 string // as tokensOf spells them
	ended                                  bool   // it is a stream, and has ended as a good one does
	calls                                  []string
	parts                                  []*value
	report, usage, problem                 *value
}

func (r *rig) post(path, body string, headers ...string) result {
	r.Helper()
	return r.read(r.open(http.MethodPost, path, strings.NewReader(body), headers...))
}

func (r *rig) chat(members string, stream bool) result {
	r.Helper()
	if stream {
		members += `,"stream":true,"stream_options":{"include_usage":true}`
	}
	return r.post(chatPath, "{"+question+","+members+"}")
}

func (r *rig) read(response *http.Response) result {
	r.Helper()
	wire, err := io.ReadAll(response.Body)
	if err != nil {
		r.Fatal(err)
	}
	got := result{Response: response, wire: string(wire)}
	for text := range strings.SplitSeq(got.wire, "\n\n") {
		v, err := jsonvalue.Parse(strings.TrimPrefix(text, "data: "))
		if err != nil {
			continue
		}
		got.parts, got.problem = append(got.parts, v), v.At("error")
		got.report = cmp.Or(v.At(neutral.OwnKey), got.problem.At(neutral.OwnKey), got.report)
		got.usage = cmp.Or(v.At("usage"), got.usage)
		if choices := v.At("choices").AsItems(); choices != nil && cmp.Or(choices[0].At("index"), jsonvalue.NewNull()).Compact() == "0" {
			m := cmp.Or(choices[0].At("message"), choices[0].At("delta"))
			got.text, got.reasoning = got.text+m.At("content").AsString(), got.reasoning+m.At("reasoning").AsString()
			got.refusal, got.finish = got.refusal+m.At("refusal").AsString(), got.finish+choices[0].At("finish_reason").AsString()
			if made := m.At("function_call"); made != nil {
				got.calls = append(got.calls, "function_call "+made.At("name").AsString()+" "+made.At("arguments").AsString())
			}
			for _, c := range m.At("tool_calls").AsItems() {
				got.calls = append(got.calls, c.At("function", "name").AsString()+" "+c.At("function", "arguments").AsString())
			}
		}
	}
	got.tokens = tokensOf(got.usage, "prompt_tokens", "completion_tokens")
	got.ended = strings.HasSuffix(got.wire, event(endOfStream))
	return got
}

// counted waits for the requests so far to be recorded, which ends the rig's use.
func (r *rig) counted(mode string, o outcome) float64 {
	r.front.Close()
	return testutil.ToFloat64(r.gateway.requests.WithLabelValues(mode, string(o)))
}

func eachWay(t *testing.T, name string, test func(t *testing.T, stream bool)) {
	t.Run(name+"/whole", func(t *testing.T) { test(t, false) })
	t.Run(name+"/streamed", func(t *testing.T) { test(t, true) })
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// holds checks that a text has each part, and none of those that start with "!".
func holds(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if bare, negated := strings.CutPrefix(part, "!"); strings.Contains(text, bare) == negated {
			t.Errorf("%s: want %s in %s", what, part, text)
		}
	}
}

package gateway

import (
	"fmt"
	"net/http"
	"testing"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
)

const linesPath = "/test/lines"

func init() { apis[linesPath] = func(w http.ResponseWriter) neutral.Codec { return linesCodec{w} } }

// linesCodec is an API that shares no field with Chat Completions, and answers in lines of plain text.
type linesCodec struct{ w http.ResponseWriter }

func (linesCodec) Decode(text string, _ func(int) error) (*neutral.Request, error) {
	body, err := jsonvalue.Parse(text)
	if err != nil {
		return nil, neutral.Refuse("", "not JSON")
	}
	r := &neutral.Request{
		Messages: []neutral.Message{{Role: neutral.System, Text: "Be brief."}, {Role: neutral.User, Text: body.GetText("ask")}},
		Choices:  1,
		Stream:   body.At("live") != nil,
		Raw:      jsonvalue.NewObject("model", "m"),
	}
	for _, m := range body.At("can").AsMembers() {
		at := jsonvalue.PointerTo("/can", m.Name)
		r.Tools = append(r.Tools, &neutral.Tool{Name: m.Name, Description: "A tool.", Parameters: m.Value, At: at, ParametersAt: at})
	}
	if shape := body.At("shape"); shape != nil {
		r.Answer = &neutral.Answer{Name: "count", Schema: shape, At: "/shape"}
	}
	return r, nil
}

func (c linesCodec) Stream(_ int, piece neutral.Piece, _ *neutral.Reply) {
	fmt.Fprintln(c.w, "piece", piece.Text)
}

func (c linesCodec) Finish(response *neutral.Response) {
	choice := response.Choices[0]
	for _, piece := range choice.Unsent {
		fmt.Fprintln(c.w, "text", piece.Text)
	}
	for _, call := range choice.Calls {
		fmt.Fprintln(c.w, "call", call.Name, call.Arguments)
	}
	fmt.Fprintln(c.w, response.Report.Outcome, choice.Model, response.Usage.InputTokens, response.Usage.OutputTokens)
}

func (c linesCodec) Fail(e *neutral.Error) { fmt.Fprintln(c.w, "error", e.Status, e.Code, e.At) }

// A codec and a route are all that an API needs to have its masks, rules, retries and streams.
func TestAnotherAPI(t *testing.T) {
	const can = `"can":{"query":{"properties":{"days":{"type":"integer"}}}}`
	for _, c := range []struct {
		name, members string
		script        []line
		want          string
		lastPass      []string
	}{
		{"plain text", `"live":true`, []line{says("Seven.")}, "piece Sev\npiece en.\nok m 10 5\n",
			[]string{`"stream":true`, `"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"How many?"}]`}},
		{"a rule", can, []line{calls(years), calls(week)}, "call " + week + "\nok m 20 10\n",
			[]string{`"name":"query","description":"A tool."`, strict, "At most 30 days."}},
		{"two passes", can + `,"shape":` + shape, []line{says("One."), says(one)}, "text " + one + "\nok m 20 10\n",
			[]string{`"response_format":{"type":"json_schema"`, `!"tools"`}},
		{"a call that nobody asked for", `"x":1`, []line{calls(week)}, "error 422 invalid \n", nil},
		{"an unlisted tool", `"can":{"wipe":{}}`, nil, "error 400 refused_by_policy /can/wipe\n", nil},
		{"the backend's error", can, []line{raw(503, "text/plain", "busy")}, "error 503 backend_error \n", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := start(t, ruled, c.script...)
			same(t, "response", r.post(linesPath, `{"ask":"How many?",`+c.members+`}`).wire, c.want)
			sent := r.sent()
			same(t, "passes", len(sent), len(c.script))
			if c.lastPass != nil {
				holds(t, "the last pass", sent[len(sent)-1], c.lastPass...)
			}
		})
	}
}

package gateway

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/responses"
)

// What Responses shares with the other APIs is in the scenes that all of them play.

const (
	flatPing = `"tools":[{"type":"function","name":"ping"}]`
	sqlTool  = `{"type":"custom","name":"sql","description":"Runs a query.",` +
		`"format":{"type":"grammar","syntax":"lark","definition":"start: \"SELECT \" /[0-9]+/"}}`
)

// asWritten sends a scene's members as they are.
var asWritten = dialect{"responses", responses.Path, func(v *value) *value { return v.Without("messages") }, readResponses}

func (r *rig) respond(members string) result {
	r.Helper()
	return r.ask(asWritten, members, false)
}

func TestResponsesInputBecomesMessages(t *testing.T) {
	const call = `{"type":"function_call","id":"fc_1","call_id":"a","name":"ping","arguments":"{}"}`
	const sentCall = `{"id":"a","type":"function","function":{"name":"ping","arguments":"{}"}}`
	for input, messages := range map[string]string{
		`"Hi \u00e9","instructions":"Be brief."`: `{"role":"system","content":"Be brief."},{"role":"user","content":"Hi \u00e9"}`,

		`[{"role":"developer","content":"b"},{"type":"message","role":"user","content":[{"type":"input_text","text":"c"}]}],"instructions":"a"`: `` +
			`{"role":"system","content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]},{"role":"user","content":"c"}`,

		`[{"role":"user","content":[{"type":"input_image","image_url":"data:1","detail":"low"},{"type":"input_file","file_data":"2","filename":"f"}]}]`: `` +
			`{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:1","detail":"low"}},{"type":"file","file":{"filename":"f","file_data":"2"}}]}`,

		`[{"type":"reasoning","summary":[{"text":"short"}],"content":[{"type":"reasoning_text","text":"H\u006d."}]},` +
			`{"type":"message","role":"assistant","content":[{"type":"output_text","text":"So.","annotations":[]}]},` + call + `,` + call + `,` +
			`{"type":"function_call_output","call_id":"a","output":"7"}]`: `` +
			`{"role":"assistant","content":"So.","reasoning":"Hm.","reasoning_content":"Hm.","tool_calls":[` + sentCall + `,` + sentCall + `]},` +
			`{"role":"tool","content":"7","tool_call_id":"a"}`,

		`[{"type":"custom_tool_call","call_id":"a","name":"sql","input":"a \"b\""},` +
			`{"type":"custom_tool_call_output","call_id":"a","output":[{"type":"input_text","text":"7"}]}]`: `` +
			`{"role":"assistant","content":"","tool_calls":[{"id":"a","type":"function","function":{"name":"sql","arguments":"{\"input\":\"a \\\"b\\\"\"}"}}]},` +
			`{"role":"tool","content":"7","tool_call_id":"a"}`,
	} {
		r := start(t, setUp{}, says("No."))
		got := r.post(responses.Path, `{`+flatPing+`,"input":`+input+`}`)
		holds(t, "response", got.wire, `"status":"completed"`, "!notes")
		holds(t, "pass", strings.Join(r.sent(), ""), `"messages":[`+messages+`]`)
	}
}

func TestResponsesSettingsReachTheBackend(t *testing.T) {
	const kept = `"temperature":0.10,"top_k":5,"chat_template_kwargs":{"enable_thinking":false}`
	r := start(t, setUp{}, whole(`"message":{"content":"{}"},"logprobs":{"content":[{"token":"{}","logprob":-1}]}`))
	got := r.respond(`"input":"Hi",` + kept + `,"max_output_tokens":9,"reasoning":{"effort":"low"},"metadata":{"a":"b"},"store":false,` +
		`"text":{"verbosity":"low","format":{"type":"json_schema","name":"any","description":"Any.","strict":true,"schema":{}}},` +
		`"include":["message.output_text.logprobs"],"top_logprobs":2,"background":false,"truncation":"disabled","conversation":null`)
	holds(t, "pass", r.sent()[0], kept, `"max_completion_tokens":9`, `"reasoning_effort":"low"`, `"verbosity":"low"`, `"logprobs":true,"top_logprobs":2`,
		`"json_schema":{"name":"any","description":"Any.","strict":true,"schema":{}}`, `!"input"`, `!"text"`, "!metadata", "!store", "!include")
	holds(t, "response", got.wire, `"logprobs":[{"token":"{}","logprob":-1}]`, `"metadata":{"a":"b"}`, `"store":false`, "!notes")
}

func TestResponsesNotesWhatHasNoEffect(t *testing.T) {
	for members, pointer := range map[string]string{
		`"input":"Hi","store":true`:                                                                     "/store",
		`"input":"Hi","truncation":"auto"`:                                                              "/truncation",
		`"input":"Hi","max_tool_calls":1`:                                                               "/max_tool_calls",
		`"input":"Hi","reasoning":{"summary":"auto"}`:                                                   "/reasoning/summary",
		`"input":"Hi","include":["reasoning.encrypted_content"]`:                                        "/include/0",
		`"input":[{"type":"reasoning","summary":[],"encrypted_content":"x"}]`:                           "/input/0/encrypted_content",
		`"input":[{"role":"assistant","content":"So","status":"incomplete"}]`:                           "/input/0/status",
		`"input":"Hi","text":{"format":{"type":"json_schema","schema":{"type":"integer","maximun":1}}}`: "/text/format/schema/maximun",
	} {
		got := start(t, setUp{}, calls("ping {}")).respond(flatPing + "," + members)
		holds(t, members, got.wire, `"notes":[{"pointer":"`+pointer+`"`, `"outcome":"ok"`)
	}
}

func TestResponsesRefusesWhatItCannotCheck(t *testing.T) {
	const hi, asked = `"input":"Hi",`, `"input":"Hi",` + flatPing + ","
	const part = flatPing + `,"input":[{"role":"user","content":[%s]}]`
	for _, c := range []struct{ members, pointer, cause string }{
		{asked + `"background":true`, "/background", "unchecked"},
		{asked + `"conversation":{"id":"c"}`, "/conversation", "attempts that failed"},
		{asked + `"previous_response_id":"resp_1"`, "/previous_response_id", "attempts that failed"},
		{hi + `"previous_response_id":"resp_logitgate_1"`, "/previous_response_id", "nobody has stored"},
		{hi + `"prompt":{"id":"p"}`, "/prompt", "can bring tools"},
		{asked + `"context_management":[{"type":"compaction"}]`, "/context_management", "compact"},
		{asked + `"messages":[1]`, "/messages", "chat/completions"},
		{asked + `"n":2`, "/n", "chat/completions"},
		{asked + `"Input":"x"`, "/Input", "spelled"},
		{asked + `"grammar":"root ::= .+"`, "/grammar", "cannot check"},
		{asked + `"max_output_tokens":"9"`, "/max_output_tokens", "integer"},
		{asked + `"stream":1`, "/stream", "true or false"},
		{asked + `"text":"json"`, "/text", "object"},
		{asked + `"text":{"format":{"type":"json_schema","json_schema":{"schema":{}}}}`, "/text/format", "schema beside it"},
		{asked + `"text":{"format":{"type":"json_object"}},"guided_regex":"a"`, "/guided_regex", "one constraint"},
		{asked + `"tool_choice":{"type":"mcp","name":"ping"}`, "/tool_choice", "function, custom or allowed_tools"},
		{asked + `"tool_choice":{"type":"function"}`, "/tool_choice", "no name"},
		{asked + `"tool_choice":{"type":"function","name":"wipe"}`, "/tool_choice", "not among the tools"},
		{hi + `"tools":[{"type":"web_search"}]`, "/tools/0", "server runs"},
		{hi + `"tools":[{"type":"mcp","server_label":"s"}]`, "/tools/0", "server runs"},
		{hi + tools, "/tools/0", "no name beside its type"},
		{hi + `"tools":[{"type":"function","name":"f","input_schema":` + shape + `}]`, "/tools/0/input_schema", "parameters"},
		{hi + `"tools":[{"type":"custom","name":"f","format":{"type":"grammar","syntax":"peg","definition":"a"}}]`, "/tools/0/format", "lark or regex"},
		{hi + `"tools":[{"type":"custom","name":"f","format":{"type":"grammar","syntax":"regex","definition":"("}}]`, "/tools/0/format/definition", "("},
		{flatPing, "/input", "at least one"},
		{flatPing + `,"input":[7]`, "/input/0", "must be a message"},
		{flatPing + `,"input":[{"type":"item_reference","id":"x"}]`, "/input/0", "stores none"},
		{flatPing + `,"input":[{"role":"tool","content":"7"}]`, "/input/0", "role"},
		{flatPing + `,"input":[{"type":"function_call_output","output":"7"}]`, "/input/0", "call_id"},
		{`"input":[{"type":"additional_tools","tools":[{"type":"function","name":"f"}]}]`, "/input/0", "must be a message"},
		{fmt.Sprintf(part, `{"type":"input_image","file_id":"f"}`), "/input/0/content/0/file_id", "cannot fetch"},
		{fmt.Sprintf(part, `{"type":"input_text"}`), "/input/0/content/0", "text"},
		{fmt.Sprintf(part, `"Hi"`), "/input/0/content/0", "must have the type"},
	} {
		got := start(t, setUp{}).post(responses.Path, "{"+c.members+"}")
		same(t, c.members, fmt.Sprint(got.StatusCode, " ", got.problem.GetText("param")), "400 "+c.pointer)
		holds(t, c.members, got.problem.GetText("message"), c.cause)
	}
}

func TestPlainResponsesPassThrough(t *testing.T) {
	const reply = `{ "id": "resp_1" }`
	for sent, body := range map[string]string{
		`{ "input": [{"type": "item_reference"}], "previous_response_id": "resp_0", "background": true }`: "",
		`{"input":"Hi","tools":[],"text":{"format":{"type":"text"}},"metadata":{"format":"json"}}`:        "",
		`{"input":"Hi"}`: `{"input":"Hi","logitgate":{"mode":"soft"}}`,
	} {
		r := start(t, ruled, line{serve: func(w http.ResponseWriter, request *http.Request) {
			same(t, "path", request.URL.Path, responses.Path)
			fmt.Fprint(w, reply)
		}})
		if body == "" {
			body = sent
		}
		same(t, "response", r.post(responses.Path, body).wire, reply)
		same(t, "request", r.sent()[0], sent)
	}
}

func TestCustomTools(t *testing.T) {
	const (
		sql    = `"input":"Hi","tools":[` + sqlTool + `]`
		masked = `"structured_outputs":{"grammar":"start: \"SELECT \" /[0-9]+/"}`
		policy = `{version: 1, tools: {sql: {rules: [{name: r, expression: '!value.input.contains("2191")', message: Not that.}]}}}`
	)
	writes := func(input string) line { return calls("sql " + object("input", input).Compact()) }
	good := []string{"sql SELECT 7"}
	playIn(t, asWritten, []scene{
		{name: "a call", request: sql, script: []line{writes("SELECT 7")}, calls: good, wire: []string{`"type":"custom_tool_call"`, "!repairs"},
			passes: [][]string{{`"type":"function"`, "Runs a query.", "A text that follows this grammar", strict}}},
		{name: "free text", request: `"input":"Hi","tools":[{"type":"custom","name":"sql"}],"tool_choice":{"type":"custom","name":"sql"}`,
			script: []line{writes("a\n\"b\"")}, calls: []string{"sql a\n\"b\""}, passes: [][]string{{`"tool_choice":{"type":"function","function":{"name":"sql"}}`}}},
		{name: "masked after a slip", request: sql, script: []line{writes("select 7;"), says("SELECT 7")}, calls: good, tokens: "20 10",
			passes: [][]string{{}, {masked, "select 7;", `!"tools"`}}, wire: []string{`"kind":"masked_input","pointer":"/input"`, "!select"}},
		{name: "a regular expression", script: []line{writes("seven"), says("7")}, calls: []string{"sql 7"},
			request: `"input":"Hi","tools":[{"type":"custom","name":"sql","format":{"type":"grammar","syntax":"regex","definition":"[0-9]"}}]`,
			passes:  [][]string{{}, {`"structured_outputs":{"regex":"[0-9]"}`}}},
		{name: "the longest match", script: []line{writes("34"), says("3 4")}, calls: []string{"sql 3 4"}, wire: []string{"masked_input"},
			request: `"input":"Hi","tools":[{"type":"custom","name":"sql","format":{"type":"grammar","syntax":"lark",` +
				`"definition":"start: /[0-9]+/ /[0-9]+/\n%ignore \" \""}}]`},
		{name: "the mask is not trusted", request: sql, script: slices.Repeat([]line{writes("select 7;"), says("select 7;")}, 3),
			outcome: neutral.Invalid, rejected: true, wire: []string{`"pointer":"/input"`, "!select"}},
		{name: "a masked input that is cut short", request: sql, calls: good, wire: []string{"!masked_input"},
			script: []line{writes("select 77;"), {text: "SELECT 7", finish: "length"}, writes("SELECT 7")}},
		{name: "soft retries", request: sql + inMode("soft"), script: []line{writes("select 7;"), writes("SELECT 7")}, calls: good,
			passes: [][]string{{}, {"/input: ", "!structured_outputs"}}},
		{name: "off needs only an input", request: sql + inMode("off"), script: []line{calls(`sql {"query":"x"}`), writes("x")}, calls: []string{"sql x"}},
		{name: "a rule sees the masked input", setUp: setUp{policy: policy}, request: sql, calls: good, wire: []string{"!2191", `"rules":["r"]`},
			script: []line{writes("select 1;"), says("SELECT 2191"), writes("SELECT 7")}},
	})
}

func TestResponsesKeepsOneMessageAndOneReasoning(t *testing.T) {
	both := func(text string) string { return chunk(`{"reasoning":"`+text+`","reasoning_content":"`+text+`"}`, "") }
	stream := both("a") + both("b") + chunk(`{"content":"c"}`, "") + both("d") + chunk(`{"content":"e"}`, `"stop"`)
	got := start(t, setUp{}, raw(200, streamType, stream)).ask(responsesDialect, tools, true)
	var texts []string
	for _, item := range got.parts[len(got.parts)-1].At("response", "output").AsItems() {
		texts = append(texts, textOfItem(item))
	}
	same(t, "items", strings.Join(texts, " "), "ab ce d")
}

// A stream repeats parts of its request, which may have line breaks and be large.
func TestResponsesRepeatsARequestOnOneLine(t *testing.T) {
	body := `{"input":"Hi","stream":true,"metadata":{` + "\r\n" + `"a":"b"},"instructions":"` + strings.Repeat("a", 1<<14) + `",` +
		`"tools":[{"type":"function","name":"ping","parameters":{"properties":{"x":{"default":[` + "\n\n" + `1]}}}}]}`
	r := start(t, setUp{}, calls("ping {}"))
	got := readResponses(r, r.open(http.MethodPost, responses.Path, strings.NewReader(body)))
	same(t, "lines", strings.Count(got.wire, "\n")+strings.Count(got.wire, "\r"), 3*len(got.parts))
	same(t, "metadata", got.parts[0].At("response", "metadata").Compact(), `{"a":"b"}`)
	same(t, "ended", got.ended, true)
}

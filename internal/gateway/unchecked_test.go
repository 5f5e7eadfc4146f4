package gateway

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/gateway/responses"
	"logitgate/internal/transport/memory"
)

var (
	listed = setUp{unchecked: "/*"}
	asForm = typed("multipart/form-data; boundary=b")
)

func typed(contentType string) []string { return []string{"Content-Type", contentType} }

// form takes names and values in turn.
func form(fields ...string) string {
	var text strings.Builder
	for field := range slices.Chunk(fields, 2) {
		fmt.Fprintf(&text, "--b\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n", field[0], field[1])
	}
	return text.String() + "--b--\r\n"
}

func TestNothingPassesUncheckedUnlessItsRouteIsListed(t *testing.T) {
	sound := strings.Repeat("\x01\x02\x03", 15000)
	for _, c := range []struct {
		status     int
		path, body string
		headers    []string
	}{
		{400, "/responses", "{" + tools + "}", nil},
		{400, "/responses", `{"text":{"format":{"type":"json_schema","schema":{}}}}`, nil},
		{400, "/messages?beta=true", `{"tools":[{"name":"query"}]}`, nil},
		{400, "/messages", `{"output_config":{"format":{"type":"json_schema"}}}`, nil},
		{400, "/messages", `{"messages":[{"content":[{"tool":{"definition":{"input_schema":{}}}}]}]}`, nil},
		{400, "/invocations", "{" + tools + "}", nil},
		{400, "/chat/completions", "{" + tools + "}", nil},
		{400, "/V1/Chat/Completions", "{" + tools + "}", nil},
		{400, "/v1/chat/completions;x", "{" + tools + "}", nil},
		{400, "/v1/chat/completions/batch", "{" + schema + "}", nil},
		{400, "/inference/v1/generate", `{"sampling_params":{"structured_outputs":{"regex":"a"}}}`, nil},
		{400, "/v1/messages/batches", `{"requests":[]}`, nil},
		{400, "/v1/batches/", `{"input_file_id":"f"}`, nil},
		{400, "/other", `{"\u0074ools":[1]}`, nil},
		{400, "/other", `{"TOOLſ":[1]}`, nil},
		{400, "/other", `{"tools":[1],"tools":[]}`, nil},
		{400, "/other", `{"x":NaN,` + tools + "}", nil},
		{400, "/other", "{}\n{" + tools + "}\n", nil},
		{400, "/other", "\xfe\xff\x00 \x00{\x00\"\x00", nil},
		{400, "/other", strings.Repeat(" ", 2*uploadHead) + "{" + tools + "}", typed("audio/wav")},
		{400, "/other", "\x81\xa5tools", typed("application/msgpack")},
		{400, "/other", "{" + tools + "}", asForm},
		{400, "/other", form("file", sound, "tools[0][name]", "query"), asForm},
		{400, "/other", form("response_format", format, "file", sound), asForm},
		{400, "/other", form("guided_regex", "a"), asForm},
		{400, "/other", strings.TrimSuffix(form("file", sound), "--b--\r\n"), asForm},
		{400, "/v1/realtime", "", []string{"Connection", "Upgrade", "Upgrade", "websocket"}},
		{415, "/other", "\x1f\x8b", []string{"Content-Encoding", "identity", "Content-Encoding", "gzip"}},

		{400, chatPath, `{"tools":[{"type":"web_search"}]}`, nil},
		{400, chatPath, `{"tools":[{"type":"custom","custom":{"name":"sql","format":{"type":"grammar"}}}]}`, nil},
		{400, chatPath, `{"chat_template_kwargs":{` + tools + `}}`, nil},
		{400, chatPath, `{"format":` + shape + `}`, nil},
		{400, chatPath, `{"response_format":{"type":"structural_tag"}}`, nil},

		{200, "/other", `{"input":"tools","tools":[],"text":{"format":{"type":"text"}},"metadata":{"regex":"a"}}`, nil},
		{200, chatPath, `{"messages":[{"tool_calls":[{"function":{"arguments":{"regex":"a"}}}]}],"structured_outputs":{}}`, nil},
		{200, "/v1/embeddings", `{ "input": "a", "encoding_format": "float" }`, []string{"Connection", "Upgrade", "Upgrade", "h2c"}},
		{200, "/v1/audio/speech", `{"response_format":"mp3"}`, nil},
		{200, "/v1/audio/transcriptions", form("response_format", "json", "file", sound, "format", "json", "tools", "[]") + "The end.", asForm},
		{200, "/v1/files", form("file", "{"+tools+"}"), asForm},
		{200, "/invocations", sound, typed("audio/wav")},
		{200, "/invocations", strings.Repeat("\x00", 2*uploadHead), nil},
		{200, "/invocations", "{\"a\":1}\n\n{\"a\":2}\n", typed("application/jsonl")},
		{200, "/tokenize", "{" + tools + "}", nil},
		{200, "/v1/chat/completions/render", "{" + tools + "}", nil},
		{200, "/ping", "", nil},
	} {
		for _, s := range []setUp{{}, ruled, {unchecked: "/v1/chat /oth"}, listed, {unchecked: "/*", policy: rules + "unlisted_tools: allow"}} {
			want, reaching := c.status, []string(nil)
			if want == http.StatusOK || s.unchecked == listed.unchecked {
				want = http.StatusOK
				reaching = []string{c.body}
			}
			t.Run(fmt.Sprintf("%s %.80q with %q listed", c.path, c.body, s.unchecked), func(t *testing.T) {
				r := start(t, s, fine)
				got := r.post(c.path, c.body, c.headers...)
				same(t, "status", got.StatusCode, want)
				same(t, "reaches the backend as it should", slices.Equal(r.sent(), reaching), true)
				if want != http.StatusOK {
					holds(t, "response", got.wire, `"code":"cannot_check"`, "--unchecked-route")
				}
			})
		}
	}
}

func TestWhatOnlyTheBackendCanServe(t *testing.T) {
	const flat = `"input":"Hi","tools":[{"type":"function","name":"ping"}]`
	for _, c := range []struct{ path, members string }{
		{messagesPath, `"tools":[{"type":"web_search_20250305"}]`},
		{messagesPath, pingTools + `,"mcp_servers":[{}]`},
		{messagesPath, pingTools + `,"messages":[{"role":"user","content":[{"type":"document"}]}]`},
		{messagesPath, countFormat + `,"response_format":{"type":"structural_tag"}`},
		{messagesPath, prompt + `,"chat_template_kwargs":{` + tools + `}`},
		{messagesPath, prompt + `,"format":` + shape},
		{responses.Path, `"input":"Hi","chat_template_kwargs":{` + tools + `}`},
		{responses.Path, `"input":"Hi","tools":[],"sampling_params":{"regex":"a"}`},
		{responses.Path, `"input":[{"role":"developer","content":"Hi",` + tools + `}]`},
		{completionsPath, `"prompt":"p","sampling_params":{"regex":"a"}`},
		{responses.Path, `"input":"Hi","tools":[{"type":"web_search"}]`},
		{responses.Path, flat + `,"background":true`},
		{responses.Path, flat + `,"previous_response_id":"resp_1"`},
		{completionsPath, `"prompt":"p","echo":true,"structured_outputs":{"regex":"a"}`},
	} {
		body := "{" + c.members + "}"
		r := start(t, setUp{unchecked: c.path}, fine)
		same(t, body, r.post(c.path, body).StatusCode, http.StatusOK)
		same(t, "reaches the backend as it is", slices.Equal(r.sent(), []string{body}), true)
		holds(t, "with options", r.post(c.path, "{"+c.members+inMode("soft")+"}").wire, "can have no logitgate member")
		if strings.Contains(c.members, `"tools":[{`) {
			holds(t, "with a budget", r.post(c.path, "{"+c.members+`,"vllm_xargs":{"logitgate_budget":1}}`).wire, "cannot go with tools")
		}
		holds(t, "not listed", start(t, setUp{unchecked: chatPath}).post(c.path, body).wire, `"code":"cannot_check"`)
		holds(t, "under a policy", start(t, setUp{unchecked: c.path, policy: rules}).post(c.path, body).wire, `"code":"refused_by_policy"`)
	}
}

func TestOnlyAListedRouteIsUnchecked(t *testing.T) {
	for path, status := range map[string]int{
		"/invocations": 200, "/invocations/?a=b": 200, "/v1/files/a/b": 200,
		"/invocations2": 400, "/invocations/a": 400, "/v1/files": 400,
		"/v1/files/../other": 400, "/v1/files/%2e%2e/other": 400, "/tokenize/../other": 400,
	} {
		r := start(t, setUp{unchecked: "/invocations /v1/files/*"}, fine)
		same(t, path, r.post(path, "{"+tools+"}").StatusCode, status)
	}
	for _, route := range []string{"", "*", "invocations", "/v1/*/a", "/a?b"} {
		_, err := New(Config{Backend: "http://backend.invalid", MaxBody: 1, UncheckedRoutes: []string{route}})
		holds(t, route, fmt.Sprint(err), "is not a path")
	}
}

func TestAListedRouteKeepsItsRules(t *testing.T) {
	s := setUp{unchecked: "/*", policy: rules}
	play(t, []scene{{setUp: s, name: "checked", request: tools, script: []line{calls(years), calls(week)}, calls: []string{week}}})
	for _, members := range []string{
		tools + `,"response_format":{"type":"structural_tag"}`,
		tools + `,"tool_choice":{"type":"web_search"}`,
		`"tools":[{"type":"custom","custom":{"name":"query"}}]`,
	} {
		holds(t, members, start(t, s).chat(members, false).wire, "get round the request's rules")
	}
}

func TestGuidedFieldsOnAListedRouteAreNotIgnored(t *testing.T) {
	r := start(t, listed, fine)
	r.post("/invocations", `{"prompt":"Pick.","guided_choice":["a"]}`)
	same(t, "body", r.sent()[0], `{"prompt":"Pick.","guided_choice":["a"],"structured_outputs":{"choice":["a"]},"ebnf":"root ::= \"a\""}`)
}

func TestAnUploadIsNotHeld(t *testing.T) {
	const room = 1 << 20
	file := strings.Repeat("\x01\x02\r\n--", 4*room/6)
	for _, c := range []struct {
		status  int
		body    string
		headers []string
	}{
		{200, form("file", file), asForm},
		{200, file, typed("video/mp4")},
		{400, file + form("a", "b"), asForm},
	} {
		r := start(t, ruled, fine)
		r.gateway.maxBody = 8 * room
		r.gateway.limits.Ledger = memory.NewLedger(room)
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/v1/files", strings.NewReader(c.body))
		request.Header.Set(c.headers[0], c.headers[1])
		response := httptest.NewRecorder()
		r.gateway.ServeHTTP(response, request)
		same(t, "status", response.Code, c.status)
		same(t, "reaches the backend", slices.Equal(r.sent(), []string{c.body}), c.status == http.StatusOK)
	}
}

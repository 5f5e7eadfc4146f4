package gateway

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/passes"
)

const (
	pingTool    = `{"name":"ping","input_schema":{"type":"object"}}`
	pingTools   = `"tools":[` + pingTool + `]`
	countFormat = `"output_config":{"format":{"type":"json_schema","schema":` + shape + `}}`
)

// message posts a request with these members, which have the question unless they have messages.
func (r *rig) message(members string, stream bool, headers ...string) result {
	r.Helper()
	body := constant("{" + question + "}").WithAll(constant(fmt.Sprintf(`{%s,"stream":%t}`, members, stream)))
	return readMessages(r, r.open(http.MethodPost, messagesPath, strings.NewReader(body.Compact()), headers...))
}

func notesOf(got result) string {
	var pointers []string
	for _, note := range got.report.At("notes").AsItems() {
		pointers = append(pointers, note.GetText("pointer"))
	}
	return strings.Join(pointers, " ")
}

func TestMessagesBecomeChat(t *testing.T) {
	const (
		hi      = `{"role":"user","content":"Hi."}`
		picture = `{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AAAA"}}`
		shown   = `{"type":"image_url","image_url":{"url":"data:image/png;base64,AAAA"}}`
		use     = `{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"ping","input":{"n":1.10,"regex":"\""}}]}`
		used    = `{"role":"assistant","tool_calls":[{"id":"a","type":"function","function":{"name":"ping","arguments":"{\"n\":1.10,\"regex\":\"\\\"\"}"}}]}`
	)
	for name, c := range map[string]struct{ members, want, notes string }{
		"a system prompt": {`"system":"Be brief.","messages":[` + hi + `]`, `"messages":[{"role":"system","content":"Be brief."},` + hi + `]`, ""},
		"system blocks": {
			`"system":[{"type":"text","text":"x-anthropic-billing-header: 1"},{"type":"text","text":"A\n","cache_control":{"type":"ephemeral"}},{"type":"text","text":"B"}]`,
			`"messages":[{"role":"system","content":"A\nB"},`, "/system/1/cache_control /system"},
		"a later system message": {`"system":"A","messages":[` + hi + `,{"role":"system","content":"B"}]`,
			`"messages":[{"role":"system","content":"A\n\nB"},` + hi + `]`, "/messages/1"},
		"one block of text": {`"messages":[{"role":"user","content":[{"type":"text","text":"Hi."}]}]`, `"messages":[` + hi + `]`, ""},
		"pictures": {`"messages":[{"role":"user","content":[` + picture + `,{"type":"image","source":{"type":"url","url":"u"}}]}]`,
			`"content":[` + shown + `,{"type":"image_url","image_url":{"url":"u"}}]`, ""},
		"a call and its result": {
			`"messages":[` + hi + "," + use + `,{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"Up."}]}]`,
			hi + "," + used + `,{"role":"tool","tool_call_id":"a","content":"Up."}]`, ""},
		"an error": {`"messages":[{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","is_error":true,"content":"Down."}]}]`,
			`"content":"Error: Down."`, ""},
		"results come first, and their pictures after them": {
			`"messages":[{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":[{"type":"text","text":"A"},` + picture +
				`,{"type":"text","text":"B"},{"type":"document"}]},{"type":"text","text":"So?"},{"type":"tool_result","tool_use_id":"b"}]}]`,
			`[{"role":"tool","tool_call_id":"a","content":"A\nB"},{"role":"tool","tool_call_id":"b","content":""},` +
				`{"role":"user","content":[` + shown + `,{"type":"text","text":"So?"}]}]`, "/messages/0/content/0/content/3"},
		"a reference": {`"messages":[{"role":"user","content":[{"type":"tool_result","content":[{"type":"tool_reference","tool_name":"ping"}]}]}]`,
			`"content":[{"type":"tool_reference","name":"ping"}]`, ""},
		"thinking": {
			`"messages":[{"role":"assistant","content":[{"type":"thinking","thinking":"Hm.","signature":"s"},{"type":"redacted_thinking","data":"x"}]}]`,
			`[{"role":"assistant","content":"","reasoning":"Hm."}]`, "/messages/0/content/1 /messages/0"},
		"sampling": {`"max_tokens":9,"temperature":0.10,"top_k":3,"cache_salt":"s","stop_sequences":["END"],"output_config":{"effort":"low"}`,
			`"max_tokens":9,"temperature":0.10,"top_k":3,"cache_salt":"s","stream":false,"stop":["END"],"reasoning_effort":"low"`, ""},
		"a budget for thinking":     {`"thinking":{"type":"enabled","budget_tokens":1024,"display":"omitted"}`, `"thinking_token_budget":1024`, "/thinking/display"},
		"no thinking":               {`"thinking":{"type":"disabled"},"chat_template_kwargs":{"a":1}`, `"chat_template_kwargs":{"enable_thinking":false,"a":1}`, ""},
		"the service's own members": {`"metadata":{"user_id":"u"},"service_tier":"auto"`, "!user_id", "/metadata /service_tier"},
		"an unknown member":         {`"seed":7`, `"seed":7`, "/seed"},
		"a tool": {`"tools":[{"type":"custom","name":"ping","description":"D","input_schema":{},"defer_loading":true,"input_examples":[{}]}]`,
			`"tools":[{"type":"function","function":{"name":"ping","description":"D","parameters":{`, "/tools/0/input_examples"},
		"changes of tools": {
			`"messages":[{"role":"system","content":[{"type":"tool_removal","tool":{"type":"tool_reference","name":"ping"}},` +
				`{"type":"tool_addition","tool":{"type":"tool_definition","definition":{"name":"pong","input_schema":{}}}}]},` + hi + `]`,
			`"tools":[{"type":"function","function":{"name":"pong"`, ""},
	} {
		r := start(t, setUp{}, says("Yes."))
		got := r.message(pingTools+","+c.members, false)
		same(t, name+": text", got.text, "Yes.")
		same(t, name+": notes", notesOf(got), c.notes)
		holds(t, name, strings.Join(r.sent(), ""), c.want, "!input_schema", "!output_config")
	}
}

func TestAToolThatAMessageAddsHasItsRules(t *testing.T) {
	const added = `"messages":[{"role":"system","content":[{"type":"tool_addition","tool":{"type":"tool_definition","definition":` +
		`{"name":"query","input_schema":{"properties":{"days":{"type":"integer"}}}}}}]},{"role":"user","content":"How many?"}]`
	got := start(t, ruled, calls(years), calls(week)).message(added, false)
	same(t, "calls", strings.Join(got.calls, ""), week)
}

func TestWrongMessages(t *testing.T) {
	inMessage := func(role, block string) string {
		return pingTools + `,"messages":[{"role":"` + role + `","content":[` + block + `]}]`
	}
	for members, param := range map[string]string{
		`"tools":{"a":1}`:                                                   "/tools",
		`"tools":[{"name":"ping"}]`:                                         "/tools/0",
		`"tools":[{"name":"ping","input_schema":{"type":1}}]`:               "/tools/0/input_schema",
		`"tools":[` + pingTool + "," + pingTool + `]`:                       "/tools/1",
		`"tools":[{"type":"web_search_20250305","name":"search"}]`:          "/tools/0",
		`"tools":[` + pingTool + `,{"type":"bash_20250124"}]`:               "/tools/1",
		`"mcp_servers":[{"url":"u"}]`:                                       "/mcp_servers",
		`"Tools":[` + pingTool + `]`:                                        "/Tools",
		pingTools + `,"tool_choice":"auto"`:                                 "/tool_choice",
		pingTools + `,"tool_choice":{"type":"tool"}`:                        "/tool_choice",
		pingTools + `,"tool_choice":{"type":"tool","name":"other"}`:         "/tool_choice",
		pingTools + `,"thinking":{"type":"deep"}`:                           "/thinking",
		pingTools + `,"n":2`:                                                "/n",
		pingTools + `,"messages":[]`:                                        "/messages",
		`"output_config":{"format":{"type":"json_schema"}}`:                 "/output_config/format",
		countFormat + `,"output_format":{"schema":{}}`:                      "/output_format",
		countFormat + `,"guided_regex":"a"`:                                 "/guided_regex",
		inMessage("tool", ""):                                               "/messages/0",
		inMessage("user", `"Hi."`):                                          "/messages/0/content/0",
		inMessage("user", `{"type":"text","text":1}`):                       "/messages/0/content/0",
		inMessage("user", `{"type":"document"}`):                            "/messages/0/content/0",
		inMessage("user", `{"type":"image","source":{"file_id":"f"}}`):      "/messages/0/content/0",
		inMessage("user", `{"type":"tool_removal","tool":{"name":"ping"}}`): "/messages/0/content/0",
		inMessage("system", `{"type":"tool_removal","tool":{"name":"x"}}`):  "/messages/0/content/0",
		inMessage("assistant", `{"type":"tool_use","input":"{}"}`):          "/messages/0/content/0/input",
	} {
		got := start(t, setUp{}).message(members, true)
		same(t, members, fmt.Sprint(got.StatusCode, " ", got.problem.GetText("type"), " ", got.problem.GetText("param")), "400 invalid_request_error "+param)
	}
}

// vLLM ignores a thread, so the model would see only the last message of the conversation.
func TestAThreadIsRefusedSoThatClientsDoWithout(t *testing.T) {
	for _, members := range []string{pingTools + `,"thread":{"type":"create"}`, `"thread":{"type":"continue","previous_message_id":"m"}`} {
		got := start(t, setUp{}).message(members, false)
		same(t, members, fmt.Sprint(got.StatusCode, " ", got.problem.At("details").GetText("error_code")), "400 thread_unsupported_request")
	}
}

func TestPlainMessagesAreUntouched(t *testing.T) {
	const request = `{ "messages": [{"role": "user", "content": [{"type": "document"}]}], "tools": [] }`
	r := start(t, ruled, line{serve: func(w http.ResponseWriter, request *http.Request) {
		fmt.Fprint(w, request.URL)
	}})
	same(t, "response", r.post(messagesPath+"?beta=true", request).wire, messagesPath+"?beta=true")
	same(t, "request", r.sent()[0], request)
	same(t, "counted", r.counted(passes.PassThroughMode, neutral.OK), 1)
}

func TestTheKeyOfMessagesBecomesABearerToken(t *testing.T) {
	for _, c := range []struct{ path, members, authorization, want string }{
		{messagesPath, pingTools, "", "Bearer k"},
		{messagesPath, pingTools, "Bearer own", "Bearer own"},
		{messagesPath, `"top_k":1`, "", "Bearer k"},
		{messagesPath + "/count_tokens", pingTools, "", "Bearer k"},
		{chatPath, tools, "", ""},
	} {
		r := start(t, setUp{}, line{serve: func(w http.ResponseWriter, request *http.Request) {
			same(t, c.path, request.Header.Get("Authorization")+"|"+request.Header.Get("X-Api-Key"), c.want+"|k")
			says("Yes.").write(w, nil, 1)
		}})
		got := r.post(c.path, "{"+question+","+c.members+"}", "X-Api-Key", "k", "Authorization", c.authorization)
		same(t, "status", got.StatusCode, http.StatusOK)
	}
}

func TestHowAMessageEnds(t *testing.T) {
	const ping = `"tool_calls":[{"function":{"name":"ping"}}]`
	for choice, want := range map[string]string{
		`"message":{"content":"a"},"finish_reason":"stop","stop_reason":7}`:     `"stop_reason":"end_turn","stop_sequence":null`,
		`"message":{"content":"a"},"finish_reason":"stop","stop_reason":"END"}`: `"stop_reason":"stop_sequence","stop_sequence":"END"`,
		`"message":{` + ping + `},"finish_reason":"stop","stop_reason":"END"}`:  `"stop_reason":"tool_use","stop_sequence":null`,
		`"message":{` + ping + `},"finish_reason":"length"}`:                    `"stop_reason":"max_tokens"`,
		`"message":{"refusal":"No."},"finish_reason":"stop"}`:                   `"stop_reason":"refusal"`,
		`"message":{},"finish_reason":"stop"}`:                                  `{"type":"text","text":""}`,
	} {
		eachWay(t, want, func(t *testing.T, stream bool) {
			got := start(t, setUp{}, raw(200, "application/json", `{"choices":[{`+choice+`]}`)).message(pingTools, stream)
			holds(t, "response", got.wire, want)
		})
	}
}

func TestAMessageHasTheUsageOfAllPasses(t *testing.T) {
	reply := func(text string) line {
		const usage = `"usage":{"prompt_tokens":10,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":4}}`
		return raw(200, "application/json", `{"choices":[{"message":{"content":`+quoted(text).Compact()+`}}],"kv_transfer_params":{"a":1},`+usage+`}`)
	}
	eachWay(t, "two passes", func(t *testing.T, stream bool) {
		got := start(t, setUp{}, reply("One."), reply(one)).message(pingTools+","+countFormat, stream)
		same(t, "usage", got.usage.Compact(), `{"input_tokens":12,"output_tokens":10,"cache_read_input_tokens":8}`)
		holds(t, "response", got.wire, `"kv_transfer_params":{"a":1}`)
	})
}

func TestReasoningIsOneBlockOfThinking(t *testing.T) {
	twice := whole(`"message":{"reasoning":"Hm.","reasoning_content":"Hm.","content":"Yes."}`)
	eachWay(t, "under both names", func(t *testing.T, stream bool) {
		same(t, "reasoning", start(t, setUp{}, twice).message(pingTools, stream).reasoning, "Hm.")
	})

	// The end of this text could begin a call, so it is held as the reasoning is.
	shown := setUp{policy: rules + "defaults: {show_reasoning: true}"}
	got := start(t, shown, line{reasoning: "Hm.", text: "a <"}).ask(messagesDialect, tools, true)
	same(t, "the message", got.reasoning+got.text, "Hm.a <")
	same(t, "blocks of text", strings.Count(got.wire, `"content_block":{"type":"text"`), 1)
}

func TestACallWithoutAnObjectIsNoToolUse(t *testing.T) {
	eachWay(t, "off", func(t *testing.T, stream bool) {
		r := start(t, setUp{}, calls("ping {"))
		got := r.message(pingTools+inMode("off"), stream)
		same(t, "error", fmt.Sprint(got.StatusCode, " ", got.report.GetText("outcome"), got.calls), "422 invalid[]")
		same(t, "counted", r.counted("off", neutral.Invalid), 1)
	})
}

func TestErrorsInAnthropicsForm(t *testing.T) {
	for status, kind := range map[int]string{
		400: "invalid_request_error", 401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error",
		500: "api_error", 503: "overloaded_error",
	} {
		failure := line{serve: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "3")
			http.Error(w, `{"error":{"message":"No."}}`, status)
		}}
		got := start(t, setUp{}, failure).message(pingTools, true)
		same(t, "response", fmt.Sprint(got.StatusCode, got.Header["Retry-After"], got.Header["Content-Type"]), fmt.Sprint(status, " [3] [application/json]"))
		same(t, "error", got.problem.GetText("type")+" "+got.problem.GetText("message"), kind+" No.")

		got = start(t, setUp{}, line{reasoning: "Hm.", text: "One."}, failure).message(pingTools+","+countFormat, true)
		same(t, "in a stream", fmt.Sprint(got.StatusCode, " ", got.problem.GetText("type")), "200 "+kind)
	}
	large := start(t, setUp{}).message(`"system":"`+strings.Repeat("a", testLimit)+`"`, false)
	same(t, "too large", large.problem.GetText("type"), "request_too_large")
}

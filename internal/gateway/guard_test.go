package gateway

import (
	"net/http"
	"strings"
	"testing"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/passes"
)

var fine = raw(200, "application/json", `{}`)

func TestSpellingsOfTheChatRoute(t *testing.T) {
	for _, path := range []string{"/v1/chat/completions/", "//v1/chat/completions", "/v1/x/../chat/completions", "/v1/chat%2F%63ompletions?a=b"} {
		got := start(t, ruled, calls(`query {"days":-1}`)).post(path, "{"+question+","+tools+"}")
		same(t, path, got.problem.At("code").AsString(), "rule_failed")
	}
}

func TestWrongRequests(t *testing.T) {
	const fixed = `{version: 1, unlisted_tools: refuse, unlisted_schemas: refuse, defaults: {allow_override: false}, tools: {query: {}, ping: {}}, schemas: {count: {}}}`
	for members, message := range map[string]string{
		tools + `,"tools":[]`:                                   "a key twice",
		`"Tools":[` + query + `]`:                               `must be spelled \"tools\"`,
		`"response_format":{"type":"text","TYPE":1}`:            "must be spelled",
		`"tools":[{"function":{"name":"ping","Name":"query"}}]`: "must be spelled",
		`"tools":{}`:                              "must be an array",
		`"tools":[{}]`:                            "no function with a name",
		`"tools":[` + query + "," + query + `]`:   "two tools",
		`"tools":[{"function":{"name":"other"}}]`: "does not list the tool",
		`"tools":[{"function":{"name":"ping","parameters":{"type":1}}}]`:                                                 "/tools/0/function/parameters",
		`"tools":[{"type":"custom","custom":{"name":"query"}}]`:                                                          "cannot check /tools/0",
		`"functions":[{"name":"other"}]`:                                                                                 "does not list the tool",
		tools + `,"functions":[{"name":"query"}]`:                                                                        "not both",
		`"functions":[{"name":"query"}],"function_call":{"name":"ping"}`:                                                 "/function_call names",
		tools + allowing("auto", "other"):                                                                                "/tool_choice/allowed_tools/tools/0 names",
		tools + allowing("any", "ping"):                                                                                  "auto or required",
		`"tools":[{"function":{"name":"ping","parameters":{"city":{"type":"string"}}}}]`:                                 "if it is a property",
		`"response_format":{"type":"json_schema","json_schema":{"name":"count","schema":{"$defs":{"a":` + shape + `}}}}`: "nothing refers to",
		tools + allowing("required"):                                                                                     "no tool is allowed",
		tools + `,"tool_choice":{"type":"allowed_tools"}`:                                                                "needs a mode",
		tools + `,"tool_choice":{"type":"web_search"}`:                                                                   "cannot check /tool_choice",
		schema + `,"vllm_xargs":{"logitgate_closed_objects":"no"}`:                                                       "must be 0 or 1",
		`"json_schema":` + shape:                                                                                         "cannot check /json_schema",
		`"response_format":{"type":"structural_tag"}`:                                                                    "cannot check /response_format",
		`"structured_outputs":{"structural_tag":"{}"}`:                                                                   "cannot check",
		`"response_format":{"type":"json_schema"}`:                                                                       "no json_schema",
		`"guided_json":` + shape:                                                                                         "does not list the response schema",
		`"guided_json":"{"`:                                                                                              "is not JSON",
		schema + `,"guided_regex":"a"`:                                                                                   "one constraint",
		schema + inMode("off"):                                                                                           "fixes the mode",
		tools + `,"logitgate":{"tools":{"query":"soft"}}`:                                                                "fixes the mode",
		tools + `,"logitgate":{"tools":{"other":"soft"}}`:                                                                "not among the tools",
		tools + inMode("loose"):                                                                                          "unknown mode",
		tools + `,"logitgate":{"retries":9}`:                                                                             "must be an object with",
		tools + `,"tool_choice":{"function":{"name":"x"}}`:                                                               "not among the tools",
		tools + `,"tool_choice":"any"`:                                                                                   "must be auto",
		schema + `,"tool_choice":"required"`:                                                                             "there are no tools",
		tools + `,"n":129`:                                                                                               "from 1 to 128",
		tools + `,"n":"2"`:                                                                                               "from 1 to 128",
		tools + `,"stream":"true"`:                                                                                       "true or false",
		tools + `,"temperature":NaN`:                                                                                     "not JSON",
	} {
		r := start(t, setUp{policy: fixed})
		got := r.chat(members, false)
		same(t, members, got.StatusCode, http.StatusBadRequest)
		holds(t, members, got.wire, message)
		same(t, "counted", r.counted(noMode, neutral.BadRequest), 1)
	}
	r := start(t, setUp{})
	holds(t, "a wrong pattern", r.chat(`"guided_regex":"("`, false).wire, `"param":"/guided_regex"`)
	holds(t, "no messages", r.post(chatPath, "{"+tools+"}").wire, "messages must be")
	holds(t, "an array", r.post(chatPath, "[]").wire, "not an object")
	holds(t, "a mode that cannot be kept", r.chat(`"tools":[{"type":"custom"}]`+inMode("soft"), false).wire, "cannot check")
	same(t, "compressed", r.post(chatPath, "{}", "Content-Encoding", "gzip").StatusCode, http.StatusUnsupportedMediaType)
}

func TestOnAListedRouteUnreadFormsAreRelayed(t *testing.T) {
	for _, members := range []string{`"tools":[{"type":"web_search"}]`, `"chat_template_kwargs":{` + tools + `}`, `"response_format":{"type":"structural_tag"}`} {
		r := start(t, listed, calls(years))
		same(t, "calls", strings.Join(r.chat(members, false).calls, ""), years)
		same(t, "body", r.sent()[0], "{"+question+","+members+"}")
	}
}

func TestNoCallAnswersARequestWithoutTools(t *testing.T) {
	eachWay(t, "no policy", func(t *testing.T, stream bool) {
		holds(t, "response", start(t, setUp{}, calls(years)).chat(`"user":"u"`, stream).wire, `"code":"invalid"`, "!query")
	})
	eachWay(t, "a policy", func(t *testing.T, stream bool) {
		r := start(t, ruled, calls(years))
		got := r.chat(`"user":"u"`, stream)
		holds(t, "response", got.wire, `"code":"invalid"`, "!query")
		same(t, "counted", r.counted(passes.PassThroughMode, neutral.Invalid), 1)
	})
}

func TestAPolicyHoldsWithNoFurtherKeys(t *testing.T) {
	const set = `{version: 1, tools: {query: {mode: strict, rules: [{name: r, expression: value.days <= 30, message: No.}]}},
		schemas: {count: {mode: strict, rules: [{name: r, expression: value.n < 9, message: No.}]}}}`
	for members, message := range map[string]string{
		`"tools":[` + strings.Replace(query, "query", "query2", 1) + `]`: "does not list the tool",
		strings.Replace(schema, "count", "count2", 1):                    "does not list the response schema",
		`"guided_json":` + shape:                                         "does not list the response schema",
		`"tools":[` + query + `]` + inMode("off"):                        "cannot weaken",
		schema + `,"logitgate":{"schema":"soft"}`:                        "cannot weaken",
	} {
		got := start(t, setUp{policy: set}).chat(members, false)
		same(t, members, got.StatusCode, http.StatusBadRequest)
		holds(t, members, got.wire, message, `"code":"refused_by_policy"`)
	}
}

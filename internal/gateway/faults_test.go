package gateway

import (
	"net/http"
	"strings"
	"testing"

	"logitgate/internal/transport/chatclient"
)

// A backend's error keeps its status, its headers and its message in every API, also after a stream has begun.
func TestBackendErrorsInEachAPI(t *testing.T) {
	const theirs = `{"error":{"message":"come back later","code":429}}`
	busy := line{serve: func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Retry-After", "3")
		raw(http.StatusTooManyRequests, "application/json", theirs).serve(w, request)
	}}
	thinks := line{reasoning: "Hm.", text: "One."}
	for name, c := range map[string]struct {
		script     []line
		status     int
		counted    outcome
		message    string
		retryAfter string
	}{
		"a status":         {[]line{busy}, 429, "backend_error", "come back later", "3"},
		"in a second pass": {[]line{thinks, busy}, 429, "backend_error", "come back later", "3"},
		"an event":         {[]line{raw(200, streamType, event(theirs))}, 429, "backend_error", "come back later", ""},
		"a wrong request":  {[]line{raw(400, "application/json", `{"error":{"message":"too long"}}`)}, 400, "bad_request", "too long", ""},
		"a stream breaks":  {[]line{thinks, raw(200, streamType, chunk(`{"content":"{"}`, ""))}, 502, "backend_error", "ended before", ""},
		"no backend":       {nil, 502, "backend_error", "cannot be reached", ""},
	} {
		eachAPI(t, name, both, func(t *testing.T, api dialect, stream bool) {
			r := start(t, setUp{}, c.script...)
			if c.script == nil {
				r.backend.Close()
			}
			got := r.ask(api, both, stream)
			same(t, "has begun", chatclient.IsStream(got.Response), stream && len(c.script) > 1)
			if !chatclient.IsStream(got.Response) {
				same(t, "status", got.StatusCode, c.status)
				same(t, "Retry-After", got.Header.Get("Retry-After"), c.retryAfter)
			}
			holds(t, "message", got.problem.GetText("message"), c.message, "!127.")
			same(t, "finish", got.finish, "")
			same(t, "counted", r.counted("strict", c.counted), 1)
		})
	}
}

func TestWrongRequestsInEachAPI(t *testing.T) {
	function := func(members string) string { return `"tools":[{"type":"function","function":{` + members + `}}]` }
	for _, c := range []struct {
		name, policy, members string
		status                int
		message               string
	}{
		{"an unlisted tool", rules, function(`"name":"wipe"`), 400, "wipe"},
		{"a weaker mode", "{version: 1, defaults: {mode: strict}}", tools + inMode("off"), 400, "strict"},
		{"an unknown mode", "", tools + inMode("lax"), 400, "/logitgate/mode"},
		{"a broken schema", "", function(`"name":"f","parameters":{"type":"objct"}`), 400, "objct"},
		{"a tool twice", "", `"tools":[` + query + "," + query + "]", 400, "two tools"},
		{"an undeclared choice", "", tools + `,"tool_choice":{"type":"function","function":{"name":"wipe"}}`, 400, "not among the tools"},
		{"a budget beside tools", "", tools + `,"vllm_xargs":{"logitgate_budget":1}`, 400, "logitgate_budget"},
		{"too large", "", function(`"name":"f","description":"` + strings.Repeat("a", testLimit) + `"`), 413, "limit"},
	} {
		eachAPI(t, c.name, c.members, func(t *testing.T, api dialect, stream bool) {
			got := start(t, setUp{policy: c.policy}).ask(api, c.members, stream)
			same(t, "status", got.StatusCode, c.status)
			same(t, "outcome", got.report.GetText("outcome"), "bad_request")
			holds(t, "message", got.problem.GetText("message"), c.message)
		})
	}
}

// The first words reach the client while the backend still writes, and a client that leaves stops the backend.
func TestEachAPIStreamsAsItComes(t *testing.T) {
	for _, api := range dialects {
		wasCancelled := make(chan bool, 1)
		r := start(t, ruled, stalls(nil, wasCancelled))
		response := r.open(http.MethodPost, api.path, strings.NewReader(api.request(tools, true).Compact()))
		awaitFirst(t, response)
		response.Body.Close()
		same(t, api.name+" cancelled", <-wasCancelled, true)
		same(t, api.name+" counted", r.counted("strict", "cancelled"), 1)
	}
}

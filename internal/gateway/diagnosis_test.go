package gateway

import (
	"net/http"
	"strings"
	"testing"

	"logitgate/internal/gateway/responses"
	"logitgate/internal/observe/observetest"
)

// marked stands for a user's text, wherever that can come.
const marked = "hunter2"

func TestAFailuresLineHasItsCauseAndNoUsersText(t *testing.T) {
	const policy = `
version: 1
defaults: {retries: 0}
tools:
  query:
    rules: [{name: dated, expression: '!has(value.note) || daysBetween(value.note, now) > 0', message: Past.}]
unlisted_tools: allow`
	withSchema := func(text string) string { return strings.Replace(schema, shape, text, 1) }
	byKey := withSchema(`{"type":"object","properties":{"by":{"type":"object","additionalProperties":{"type":"integer"}}}}`)
	backendSays := func(message string) line {
		return raw(400, "application/json", `{"error":{"message":"`+message+`"}}`)
	}
	for _, c := range []struct {
		name, request string
		reply         line
		logged        string
	}{
		{"a type", tools, calls(`query {"days":"` + marked + `"}`), `tool=query pointer=/days cause="expected an integer, found a string"`},
		{"a missing key", tools, calls(`query {"note":"` + marked + `"}`), `tool=query cause="the required key \"days\" is missing"`},
		{"an invented key", schema, says(`{"n":1,"` + marked + `":1}`), `schema=count pointer=/* cause="this key is not allowed`},
		{"a free key", byKey, says(`{"by":{"` + marked + `":"a"}}`), `schema=count pointer=/by/* cause="expected an integer`},
		{"an enum", withSchema(`{"enum":["` + marked + `"]}`), says(`1`), `schema=count cause="expected …"`},
		{"no JSON", schema, says(marked), `schema=count cause="the text is not JSON: …"`},
		{"an unknown tool", tools, calls(marked + ` {}`), `tool=query,ping cause="there is no tool named …"`},
		{"a rule", tools, calls(`query {"days":1,"note":"` + marked + `"}`), `tool=query rule=dated cause="the rule cannot be evaluated`},
		{"the backend", schema, backendSays(marked), `schema=count cause="the backend answered with status 400"`},
		{"the plugin", schema, backendSays("logitgate: unsupported at #/not: " + marked), `its plugin says unsupported at #/not"`},
		{"a stream's error", schema, raw(200, streamType, event(`{"error":{"message":"`+marked+`"}}`)), `cause="the backend failed: …"`},
		{"a spec", withSchema(`{"properties":{"n":{"minimum":"` + marked + `"}}}`), line{},
			`schema=count pointer=/properties/n/minimum cause="the spec is refused: malformed"`},
	} {
		eachAPI(t, c.name, c.request, func(t *testing.T, api dialect, stream bool) {
			seen := observetest.Watch(t)
			r := start(t, setUp{policy: policy}, c.reply)
			body := strings.Replace(api.request(c.request, stream).Compact(), "How many?", marked, 1)
			got := api.read(r, r.open(http.MethodPost, api.path, strings.NewReader(body), "X-Request-Id", "r1"))
			r.front.Close()
			same(t, "id", got.Header.Get("X-Request-Id"), "r1")

			lines := strings.Split(strings.TrimSpace(seen.Log()), "\n")
			holds(t, "last line", lines[len(lines)-1], `msg="a request failed" request_id=r1 model=m route=`+api.path, c.logged)
			for _, span := range seen.Spans() {
				lines = append(lines, span.Text)
			}
			for _, line := range lines {
				holds(t, "line or span", line, "request_id=r1", "!"+marked)
			}
		})
	}
}

func TestARefusedRequestsLineHasNoFreeKey(t *testing.T) {
	seen := observetest.Watch(t)
	r := start(t, setUp{policy: rules})
	r.post("/"+marked, `{"`+marked+`":{"tools":[`+query+`]},"tools":[`+query+`]}`)
	r.chat(tools+`,"logitgate":{"tools":{"`+marked+`":"`+marked+`"}}`, false)
	r.front.Close()
	holds(t, "log", seen.Log(), "route=/* ", "at=/logitgate/tools/* ", "model=m route="+chatPath, "!"+marked)
}

func TestTheLineOfARelayedRequestNamesItsModel(t *testing.T) {
	for _, path := range []string{chatPath, completionsPath, messagesPath, responses.Path} {
		seen := observetest.Watch(t)
		r := start(t, setUp{}, raw(500, "text/plain", marked))
		r.post(path, `{"model":"m"}`)
		r.front.Close()
		holds(t, "log", seen.Log(), "model=m route="+path, "!"+marked)
	}
}

func TestEveryResponseHasOneID(t *testing.T) {
	for given, isKept := range map[string]bool{"a-1_b:2": true, "": false, "a b": false, `a"`: false, "é": false, strings.Repeat("a", 201): false} {
		for _, route := range routes {
			for _, status := range []int{200, 500} {
				sent := make(chan string, 1)
				r := start(t, setUp{}, line{serve: func(w http.ResponseWriter, request *http.Request) {
					sent <- strings.Join(request.Header.Values("X-Request-Id"), " ")
					w.WriteHeader(http.StatusEarlyHints)
					w.Header().Set("X-Request-Id", "the backend's")
					w.WriteHeader(status)
					says("Hello.").write(w, nil, 1)
				}})
				got := r.post(route.path, "{"+question+","+route.members+"}", "X-Request-Id", given)
				id := strings.Join(got.Header.Values("X-Request-Id"), " ")
				same(t, "the backend's id", <-sent, id)
				same(t, "is the caller's", id == given, isKept)
				same(t, "is made", len(id) == 26, !isKept)
			}
		}
	}
}

func TestSpansFollowTheCallersTrace(t *testing.T) {
	const trace, caller = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
	seen := observetest.Watch(t)
	parents := make(chan string, 2)
	replies := func(text string) line {
		return line{serve: func(w http.ResponseWriter, request *http.Request) {
			parents <- request.Header.Get("Traceparent")
			says(text).write(w, nil, 1)
		}}
	}
	r := start(t, setUp{policy: rules}, replies(`{"n":500}`), replies(`{"n":5}`))
	r.post(chatPath, "{"+question+","+schema+"}", "X-Request-Id", "r1", "Traceparent", "00-"+trace+"-"+caller+"-01")
	r.front.Close()

	spans := seen.Spans()
	want := []string{
		"compile request_id=r1 model=m schema=count",
		"pass request_id=r1 model=m choice=0 pass=1",
		"rule request_id=r1 model=m schema=count rule=small report_only=false result=failed",
		"pass request_id=r1 model=m choice=0 pass=2 purpose=choosing retry_cause=rule_failed",
		"rule request_id=r1 model=m schema=count rule=small report_only=false result=passed",
		"request request_id=r1 model=m route=/v1/chat/completions mode=strict outcome=ok passes=2",
	}
	if len(spans) != len(want) {
		t.Fatalf("the spans are %v", spans)
	}
	root := spans[len(spans)-1]
	same(t, "the root's parent", root.Parent, caller)
	for i, span := range spans {
		holds(t, "span", span.Text, want[i])
		same(t, "trace", span.Trace, trace)
		same(t, "is the root's child", span.Parent == root.ID, span != root)
		if strings.HasPrefix(span.Text, "pass") {
			same(t, "the backend's parent", <-parents, "00-"+trace+"-"+span.ID+"-01")
		}
	}
}

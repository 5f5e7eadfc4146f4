package gateway

import (
	"strings"
	"testing"

	"logitgate/internal/gateway/neutral"

	"github.com/prometheus/client_golang/prometheus/testutil"
)

const years = `query {"days":2191}`

var ruled = setUp{policy: rules}

func TestRules(t *testing.T) {
	const markup = `<tool_call>{"name": "query", "arguments": {"days": 2191}}</tool_call>`
	hidden := []string{"!2191"}
	scenes := []scene{
		{name: "a retry", request: tools, script: []line{calls("ping {}", years), calls(week)}, calls: []string{week},
			passes: [][]string{{}, {"At most 30 days.", "This call was not run, because another one was not accepted.", `"tool_call_id":"call1"`}},
			wire:   []string{"!2191", `"retries":[{"choice":0,"cause":"rule_failed","rules":["month"]}]`}},
		{name: "the model may give in", request: tools, script: []line{calls(years), says("I cannot.")}, text: "I cannot."},
		{name: "text goes on after a retry", request: tools, script: []line{{text: "Sure. ", calls: []string{years}}, says("No.")},
			text: "No.", streamedText: "Sure. No.", wire: hidden},
		{name: "an error at once", request: tools, script: []line{calls(`query {"days":-1}`)}, outcome: neutral.RuleFailed, rejected: true,
			wire: []string{`"failures":[{"choice":0,"tool":"query","cause":"rule_failed","rule":"future","message":"Not the future."}]`}},
		{name: "an answer", request: schema, script: []line{says(`{"n":2191}`), says(one)}, text: one, wire: hidden},
		{name: "an answer that keeps failing", request: schema + inMode("off"), script: []line{says(`{"n":2191}`), says(`{"n":2191}`)},
			outcome: neutral.RuleFailed, rejected: true, wire: hidden},
		{name: "an answer beside a call", request: both + inMode("off"), script: []line{{text: `{"n":2191}`, calls: []string{week}}},
			calls: []string{week}, wire: hidden},
		{name: "after a repair", request: tools + inMode("soft"), script: []line{calls(`query {"span":2191}`), calls(week)}, calls: []string{week},
			wire: []string{"!2191", "!repairs"}},
		{name: "quoted arguments", request: tools + inMode("off"), script: []line{calls(`query "{\"days\":2191}"`)}, outcome: neutral.RuleFailed, rejected: true, wire: hidden},
		{name: "a key twice", request: tools + inMode("off"), script: []line{calls(`query {"days":2191,"days":1}`), calls(week)}, calls: []string{week}},
		{name: "an undeclared tool", request: tools + inMode("off"), script: []line{calls(`Query {"days":2191}`), calls(week)}, calls: []string{week}},
		{name: "a call without tools", request: schema, script: []line{calls(years), says(one)}, text: one, wire: hidden},
		{name: "a call despite none", request: tools + `,"tool_choice":"none"`, script: []line{calls(week), says("No.")}, text: "No."},
		{name: "another than the named", request: tools + `,"tool_choice":{"type":"function","function":{"name":"query"}}`,
			script: []line{calls("ping {}"), calls(week)}, calls: []string{week}},
		{name: "too many calls", request: tools + `,"parallel_tool_calls":false`, script: []line{calls(week, week), calls(week)}, calls: []string{week}},
		{name: "markup in the text", request: tools, script: []line{says("So " + markup), calls(week)}, streamedText: "So ", calls: []string{week}},
		{name: "markup beside a call", request: tools, script: []line{{text: markup, calls: []string{week}}, calls(week)}, calls: []string{week}},
		{name: "markup in the first of two passes", request: both, script: []line{says(markup), calls(week)}, calls: []string{week}},
		{name: "markup that soft reads", request: tools + inMode("soft"), script: []line{says(markup), calls(week)}, calls: []string{week}},
		{name: "markup that a pattern allows", request: tools + `,"guided_regex":".+"` + inMode("soft"), text: "No.", wire: hidden,
			script: []line{says(`<function=query>{"days": 2191}`), says("No.")}},
		{name: "a marker in a string of the answer", request: tools + `,"guided_json":{"type":"string"}`, text: `"<tool_call>"`,
			script: []line{says("So."), says(`"<tool_call>"`)}},
		{name: "markup of the operator's own format", request: tools, streamedText: "So ", calls: []string{week}, wire: hidden,
			setUp:  setUp{format: `{"triggers": ["@@call"], "call": {"begin": "@@call {name} ", "end": ";"}}`},
			script: []line{says(`So @@call query {"days": 2191};`), calls(week)}},
		{name: "a call with no marker", request: tools, calls: []string{week}, wire: hidden,
			script: []line{says(`{"name": "query", "parameters": {"days": 2191}}`), calls(week)}},
		{name: "a call with no marker, in Python", request: tools, calls: []string{week}, wire: hidden,
			script: []line{says(`[query(days=2191)]`), calls(week)}},
		{name: "a call with no marker despite none", request: tools + `,"tool_choice":"none"`, text: "No.", wire: hidden,
			script: []line{says(`[query(days=2191)]`), says("No.")}},
		{name: "a call with no marker for an unchecked answer", request: tools + `,"guided_json":{}` + inMode("off"), text: one, wire: hidden,
			script: []line{says(`{"name": "query", "parameters": {"days": 2191}}`), says(one)}},
		{name: "code that uses a tool's name", request: tools, text: "[query(q) for q in all]", script: []line{says("[query(q) for q in all]")}},
		{name: "a link with a tool's name", request: tools, text: "[query (SQL)](a.md)", script: []line{says("[query (SQL)](a.md)")}},
		{name: "a call in a fence", request: tools, calls: []string{week}, wire: hidden,
			script: []line{says("```json\n[{\"name\": \"query\", \"arguments\": {\"days\": 2191}}]\n```"), calls(week)}},
		{name: "a call with no marker that is cut short", request: tools, outcome: neutral.Truncated, wire: hidden,
			script: []line{{text: `{"name": "query", "parameters": {"days": 2191`, finish: "length"}}},
		{name: "JSON that is no call", request: tools, script: []line{says(`{"name": "query", "age": 3}`)}, text: `{"name": "query", "age": 3}`},
		{name: "the start of what could be one", request: tools, script: []line{says(`{"name"`)}, text: `{"name"`},
		{name: "text that only looks like markup", request: tools, script: []line{says("a <tool> b <tool_")}, text: "a <tool> b <tool_"},
		{name: "a legacy call", request: tools, calls: []string{week}, wire: hidden, script: []line{
			raw(200, "application/json", `{"choices":[{"message":{"function_call":{"name":"query","arguments":{"days":2191}}}}]}`), calls(week)}},
	}
	for mode, passes := range map[string]int{"strict": 3, "think-first": 4, "draft-first": 4, "soft": 3, "off": 3} {
		for _, format := range []string{"", "hermes"} {
			s := scene{name: mode + format, setUp: setUp{format: format}, request: both + inMode(mode), outcome: neutral.RuleFailed, rejected: true, wire: hidden}
			for range passes {
				s.script = append(s.script, calls(years))
			}
			scenes = append(scenes, s)
		}
	}
	for i := range scenes {
		scenes[i].policy = rules
	}
	play(t, scenes)
}

func TestRulesReadOtherAnswersAsStrings(t *testing.T) {
	play(t, []scene{{
		setUp:   setUp{policy: `{version: 1, defaults: {rules: [{name: r, expression: 'value != "b"', message: Not b.}]}}`},
		request: `"guided_choice":["a","b"]`, script: []line{says("b"), says("a")}, text: "a",
	}})
}

func TestReview(t *testing.T) {
	const reviewed = `{version: 1, tools: {ping: {}, query: {rules: [{name: sane, message: Be modest., review: {model: judge, instructions: Modest.}}]}}}`
	eachAPI(t, "decided", tools, func(t *testing.T, api dialect, stream bool) {
		r := start(t, setUp{policy: reviewed},
			calls(years), says(`{"reason":"Too long.","approved":false}`), calls(week), says(`{"reason":"Fine.","approved":true}`))
		got := r.ask(api, tools, stream)
		same(t, "calls", strings.Join(got.calls, ";"), week)
		holds(t, "the review", r.sent()[1], `"model":"judge"`, "2191")
		holds(t, "the retry", r.sent()[2], "Be modest.", "Too long.")
	})
	eachAPI(t, "out of order", tools, func(t *testing.T, api dialect, stream bool) {
		got := start(t, setUp{policy: reviewed}, calls(week), raw(500, "text/plain", "down")).ask(api, tools, stream)
		holds(t, "response", got.wire, `"code":"rule_failed"`, `"undecided":true`, "!arguments")
	})
}

func TestEveryChoiceIsChecked(t *testing.T) {
	eachWay(t, "accepted", func(t *testing.T, stream bool) {
		r := start(t, ruled, calls(week), calls(years), calls(week), calls(week))
		got := r.chat(tools+`,"n":3,"seed":9007199254740993`, stream)
		same(t, "calls", strings.Count(got.wire, `{\"days\":7}`), 3)
		holds(t, "response", got.wire, "!2191", `"index":2`, `"total_tokens":60`)
		holds(t, "passes", strings.Join(r.sent(), ""), "9007199254740993", "9007199254740994", "9007199254740995", `!"n"`)
	})
	eachWay(t, "rejected", func(t *testing.T, stream bool) {
		got := start(t, ruled, calls(week), calls(`query {"days":-1}`)).chat(tools+`,"n":2`, stream)
		holds(t, "response", got.wire, `"code":"rule_failed"`, "!tool_calls")
	})
}

func TestCounters(t *testing.T) {
	r := start(t, ruled, calls(years), calls("query {}"), calls(`query {"span":7}`))
	r.chat(tools+inMode("soft"), false)
	same(t, "requests", r.counted("soft", neutral.OK), 1)
	same(t, "rule failures", testutil.ToFloat64(r.gateway.ruleFailures.WithLabelValues("month")), 1)
	same(t, "retries for rules", testutil.ToFloat64(r.gateway.retries.WithLabelValues("rule_failed")), 1)
	same(t, "retries for the schema", testutil.ToFloat64(r.gateway.retries.WithLabelValues("invalid")), 1)
	same(t, "repairs", testutil.ToFloat64(r.gateway.repairs.WithLabelValues("alias")), 1)
	if problems, err := testutil.CollectAndLint(r.gateway); err != nil || problems != nil {
		t.Error(problems, err)
	}
}

func TestOnlyTheFirstPassFetchesARemoteCache(t *testing.T) {
	const remote, own = `"kv_transfer_params":{"remote_block_ids":[7],"do_remote_prefill":true}`, `"kv_transfer_params":{"tag":"a"}`
	retried := []line{calls(years), calls(week)}
	play(t, []scene{
		{setUp: ruled, name: "a retry", request: tools + "," + remote, script: retried, calls: []string{week},
			passes: [][]string{{remote}, {"!kv_transfer_params"}}},
		{name: "a second pass", request: both + "," + remote, script: []line{says("One."), says(`{"n":1}`)}, text: `{"n":1}`,
			passes: [][]string{{remote}, {"!kv_transfer_params"}}},
		{setUp: ruled, name: "other settings", request: tools + "," + own, script: retried, calls: []string{week},
			passes: [][]string{{own}, {own}}},
	})
}

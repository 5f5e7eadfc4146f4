package gateway

import (
	"slices"
	"strings"
	"testing"

	"logitgate/internal/gateway/neutral"
)

func TestReasoningIsWithheldUnderRules(t *testing.T) {
	const thought = "I will ask for 2191."
	hidden := []string{"!2191", `"withheld":["reasoning"]`}
	shown := setUp{policy: rules + "defaults: {show_reasoning: true}"}
	play(t, []scene{
		{name: "of a failed call", setUp: ruled, request: tools, calls: []string{week}, wire: hidden,
			script: []line{{reasoning: thought, calls: []string{years}}, {reasoning: "Not 2191, then.", calls: []string{week}}}},
		{name: "of an error", setUp: ruled, request: tools, outcome: neutral.RuleFailed, rejected: true, wire: []string{"!2191"},
			script: []line{{reasoning: thought, calls: []string{`query {"days":-1}`}}}},
		{name: "of an answer that passes", setUp: ruled, request: schema, script: []line{{reasoning: thought, text: one}}, text: one, wire: hidden},
		{name: "of a cut answer", setUp: ruled, request: schema, script: []line{{reasoning: thought, finish: "length"}}, outcome: neutral.Truncated, wire: hidden},
		{name: "inline", setUp: setUp{policy: rules, inline: true}, request: schema, script: []line{says("<think>2191</think>" + one)}, text: one, wire: hidden},
		{name: "think-first", setUp: ruled, request: schema + inMode("think-first"), script: []line{says(thought), says(one)}, text: one, wire: hidden,
			passes: [][]string{{}, {thought}}},
		{name: "under other names", setUp: ruled, request: schema, text: one, wire: []string{"!2191", `"withheld":["reasoning","reasoning_details"]`},
			script: []line{whole(`"message":{"content":"{\"n\":1}","reasoning_content":"2191","reasoning_details":[{"text":"2191"}]}`)}},
		{name: "of a tool that is not allowed", setUp: ruled, request: tools + allowing("auto", "ping"), calls: []string{"ping {}"}, wire: hidden,
			script: []line{{reasoning: thought, calls: []string{"ping {}"}}}},
		{name: "no rule applies", setUp: ruled, request: `"guided_json":` + shape, script: []line{{reasoning: thought, text: one}}, text: one,
			reasoning: thought, wire: []string{"!withheld"}},
		{name: "the policy shows it", setUp: shown, request: schema, script: []line{{reasoning: thought, text: one}}, text: one, reasoning: thought},
		{name: "but not after a failure", setUp: shown, request: schema, text: one, wire: hidden,
			script: []line{{reasoning: thought, text: `{"n":2191}`}, {reasoning: "Not 2191, then.", text: one}}},
	})
}

func TestWithheldTextLeavesNoTokens(t *testing.T) {
	const (
		tokens = `"logprobs":{"content":[{"token":"2191"}]}`
		ping   = `"tool_calls":[{"function":{"name":"ping"}}]`
		answer = `"message":{"content":"{\"n\":1}"}`
		opens  = `{"token":"{\"n\":","logprob":-1,"top_logprobs":[]}`
		ends   = `{"token":"token_id:7","bytes":[49,125],"top_logprobs":[]}`
	)
	hidden := []string{"!2191"}
	play(t, []scene{
		{name: "truncated", setUp: ruled, request: schema, outcome: neutral.Truncated, wire: hidden,
			script: []line{whole(`"message":{"content":"{\"n\":2191"},` + tokens + `,"finish_reason":"length"`)}},
		{name: "beside a call", setUp: ruled, request: both, calls: []string{"ping {}"}, wire: hidden,
			script: []line{whole(`"message":{"content":"{\"n\":2191}",` + ping + `},` + tokens)}},
		{name: "in markup beside a call", setUp: ruled, request: tools + `,"guided_json":{}`, calls: []string{"ping {}"}, wire: hidden,
			script: []line{whole(`"message":{"content":"<tool_call>2191",` + ping + `},` + tokens)}},
		{name: "in a call that the backend left out", setUp: ruled, request: tools + `,"parallel_tool_calls":false`, calls: []string{"ping {}"},
			script: []line{whole(`"message":{` + ping + `},"token_ids":[2191],"stop_reason":5,` + tokens)},
			wire:   []string{"!2191", `"withheld":["token_ids","logprobs"]`}, chatWire: []string{`"stop_reason":5`}},
		{name: "in reasoning before the answer", setUp: ruled, request: schema, text: one, wire: []string{"!2191", `"withheld":["logprobs"]`},
			script: []line{whole(answer + `,"logprobs":{"content":[{"token":"2191"},` + opens + "," + ends + `]}`)}},
		{name: "in what a repair dropped", setUp: ruled, request: schema + inMode("soft"), text: one, wire: hidden,
			script: []line{whole(`"message":{"content":"{\"n\":1,\"x\":2191}"},"logprobs":{"content":[` + opens + `,{"token":"1,\"x\":2191}"}]}`)}},
		{name: "among the alternatives", setUp: ruled, request: schema + `,"top_logprobs":1`, text: one,
			script: []line{whole(answer + `,"logprobs":{"content":[` + opens + "," + strings.Replace(ends, "[]", `[{"token":"2191"}]`, 1) + `,{"token":"2191"}]}`)},
			wire:   []string{"!2191", `"withheld":["top_logprobs"]`}, chatWire: []string{`"logprobs":{"content":[` + opens + "," + ends + `]}`}},
		{name: "kept where no tool has rules", setUp: ruled, request: `"tools":[{"function":{"name":"ping"}}]`, calls: []string{"ping {}"},
			script: []line{whole(`"message":{` + ping + `},` + tokens)}, chatWire: []string{tokens}},
		{name: "in the prompt of a retry", setUp: ruled, request: tools, calls: []string{"ping {}"}, wire: hidden, script: []line{
			calls(years), raw(200, "application/json", `{"prompt_text":"2191","prompt_token_ids":[2191],"choices":[{"message":{`+ping+`}}]}`)}},
	})
}

func TestAnErrorDoesNotQuoteTheValue(t *testing.T) {
	const dated = `{version: 1, defaults: {retries: 1, rules: [{name: r, message: Be recent., expression: 'daysBetween(value.note, now) < 9'}]}}`
	play(t, []scene{{
		name: "a cause", setUp: setUp{policy: dated}, request: tools, outcome: neutral.RuleFailed, rejected: true,
		script: slices.Repeat([]line{calls(`query {"days":1,"note":"hunter2"}`)}, 2),
		passes: [][]string{{}, {"is not a date"}}, wire: []string{"!hunter2", "Be recent.", `"undecided":true`},
	}})

	const reviewed = `{version: 1, defaults: {retries: 0, rules: [{name: r, message: No secrets., review: {model: judge, instructions: None.}}]}}`
	got := start(t, setUp{policy: reviewed}, calls(week), says(`{"reason":"It holds hunter2.","approved":false}`)).chat(tools, false)
	holds(t, "a reviewer's reason", got.wire, "No secrets.", "!hunter2")
}

func TestABackendsErrorDoesNotQuoteACallThatFailedARule(t *testing.T) {
	const theirs = `{"error":{"message":"invalid message: {'days': 2191}"}}`
	for name, c := range map[string]struct {
		script []line
		status int
		wire   []string
	}{
		"a status":     {[]line{calls(years), raw(400, "application/json", theirs)}, 400, []string{"!2191", `"withheld":["error"]`}},
		"an event":     {[]line{calls(years), raw(200, streamType, event(theirs))}, 502, []string{"!2191"}},
		"a busy one":   {[]line{calls(years), raw(429, "text/plain", "later")}, 429, []string{"later"}},
		"a first pass": {[]line{raw(400, "application/json", theirs)}, 400, []string{"invalid message"}},
	} {
		eachAPI(t, name, tools, func(t *testing.T, api dialect, stream bool) {
			got := start(t, ruled, c.script...).ask(api, tools, stream)
			same(t, "status", got.StatusCode, c.status)
			holds(t, "response", got.wire, c.wire...)
		})
	}
}

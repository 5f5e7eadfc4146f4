package gateway

import (
	"testing"

	"logitgate/grammar"
	"logitgate/internal/gateway/neutral"
)

const (
	week, one = `query {"days":7}`, `{"n":1}`
	strict    = `"strict":true`
	tagged    = `"response_format":{"type":"structural_tag"`
	unmasked  = `!"response_format"`
)

var hermes = setUp{format: "hermes"}

func TestToolsWithASchema(t *testing.T) {
	play(t, []scene{
		{name: "two-pass calls", request: both, script: []line{{text: "Looking.", calls: []string{week}}},
			calls: []string{week}, passes: [][]string{{unmasked, strict, prompt}}},
		{name: "two-pass answers", request: both, script: []line{says("One."), says(one)}, text: one,
			passes: [][]string{{unmasked, prompt}, {schema, "follows the schema", `!"tools"`}},
			tokens: "20 10", wire: []string{`"passes":2`, "!One."}, chatWire: []string{`"total_tokens":30,"details":{"cached":4}}`}},
		{name: "two-pass answers after long prose", request: both, script: []line{{text: "Well", finish: "length"}, says(one)}, text: one},
		{name: "two-pass answers after silence", request: both, script: []line{{}, says(one)}, text: one},
		{name: "no choice", request: both + `,"tool_choice":"none"`, script: []line{says(one)}, text: one, passes: [][]string{{schema}}},
		{name: "required", request: both + `,"tool_choice":"required"`, script: []line{says("No."), calls(week)}, calls: []string{week},
			passes: [][]string{{unmasked, `"tool_choice":"required"`}, {"a tool must be called"}}},
		{name: "grammar calls", setUp: hermes, request: both, script: []line{calls(week, "ping ")}, calls: []string{week, "ping {}"},
			passes: [][]string{{tagged, `"tool_choice":"auto"`, "If you do not call a tool", "!<think>"}}},
		{name: "grammar answers", setUp: hermes, request: both, script: []line{says(one)}, text: one},
		{name: "grammar answers after prose", setUp: hermes, request: both, script: []line{says("\nOne."), says(one)}, text: one,
			passes: [][]string{{tagged}, {schema, `!"tools"`}}, wire: []string{`"passes":2`, "!One.", "!retries"}},
		{name: "grammar calls after prose", setUp: hermes, request: both, script: []line{{text: "Looking.", calls: []string{week}}},
			calls: []string{week}, wire: []string{"!Looking"}},
		{name: "grammar hides strict and required", setUp: hermes, script: []line{calls("f {}")}, calls: []string{"f {}"},
			request: `"tools":[{"type":"function","function":{"name":"f","strict":true}}],"tool_choice":"required"`,
			passes:  [][]string{{tagged, `"tool_choice":"auto"`, "!" + strict}}},
		{name: "grammar declares only the named tool", setUp: hermes, request: tools + `,"tool_choice":{"function":{"name":"query"}}`,
			script: []line{calls(week)}, calls: []string{week}, passes: [][]string{{tagged, "!ping"}}},
		{name: "grammar leaves reasoning to the backend", setUp: setUp{format: "qwen3"}, request: both,
			script: []line{{reasoning: "Hm.", text: one}}, reasoning: "Hm.", text: one, passes: [][]string{{"!" + `"begin":"<think>"`}}},
		{name: "inline reasoning", setUp: setUp{format: "qwen3", inline: true}, request: both,
			script: []line{says("\n<think>a < b</think>\n\n" + one)}, reasoning: "a < b", text: one, passes: [][]string{{`"begin":"<think>"`}}},
		{name: "a regex takes two passes", setUp: hermes, request: tools + `,"guided_regex":"[0-9]+"`, script: []line{says("One."), says("1")},
			text: "1", passes: [][]string{{tagged, `!"structured_outputs"`}, {`"structured_outputs":{"regex":"[0-9]+"}`}}},
	})
}

func TestModes(t *testing.T) {
	const fenced = "```json\n{\"n\": 1, \"mood\": 2}\n```"
	play(t, []scene{
		{name: "strict", request: schema, script: []line{says(one)}, text: one, passes: [][]string{{schema, prompt}}},
		{name: "strict mends nothing", request: tools, script: []line{calls(`query {"days":7,"x":1}`), calls(week)}, calls: []string{week},
			passes: [][]string{{}, {`"role":"tool"`, "/x"}}, wire: []string{`"retries":[{"choice":0,"cause":"invalid"}]`, "!repairs"}},
		{name: "think-first", request: schema + inMode("think-first"), script: []line{{text: "Count them", finish: "length"}, says(one)},
			reasoning: "Count them", text: one, passes: [][]string{{unmasked, "First reason about this step by step, in plain prose. Call no tool yet.", `"max_tokens":1024`}, {schema, "Count them", "!max_tokens"}}},
		{name: "think-first for a tool", request: tools + `,"max_completion_tokens":50,"logitgate":{"tools":{"query":"think-first"}}`,
			script: []line{says("A week.<tool_call>{"), calls(week)}, reasoning: "A week.", calls: []string{week}, wire: []string{`"mode":"mixed"`},
			passes: [][]string{{`"tool_choice":"none"`, `"max_completion_tokens":50`}, {strict, "A week.", "!<tool_call>", `!"none"`}}},
		{name: "reasoning that ends as a marker begins", request: tools + inMode("think-first"), script: []line{says("I want to"), calls(week)},
			reasoning: "I want to", calls: []string{week}},
		{name: "hidden reasoning", request: schema + `,"include_reasoning":false` + inMode("think-first"), script: []line{says("Hm."), says(one)}, text: one},
		{name: "draft-first", request: schema + inMode("draft-first"), script: []line{says("Just one."), says(one)}, text: one,
			passes: [][]string{{unmasked, prompt, `"max_tokens":1024`}, {schema, "Just one.", "Now give that answer in its final form."}}, wire: []string{"!Just"}},
		{name: "draft-first for a tool", request: tools + inMode("draft-first"), script: []line{calls(`query {days: 7`), calls(week)},
			calls: []string{week}, passes: [][]string{{"!" + strict}, {strict, `"tool_choice":"required"`, "{days: 7", `"arguments":"{}"`}}},
		{name: "draft-first with one grammar", setUp: hermes, request: both + inMode("draft-first"), script: []line{calls(week), calls(week)},
			calls: []string{week}, passes: [][]string{{unmasked}, {tagged}}},
		{name: "soft repairs an answer", request: schema + inMode("soft"), script: []line{says(fenced)}, text: one,
			passes: [][]string{{unmasked, "follows the schema"}}, wire: []string{`"kind":"code_fence"`, `"kind":"invented_key","pointer":"/mood"`}},
		{name: "soft repairs a call", setUp: setUp{policy: rules, format: "hermes"}, request: both + inMode("soft"),
			script: []line{calls("ping {}", `query {"span":7}`)}, calls: []string{"ping {}", week}, passes: [][]string{{unmasked}},
			wire: []string{`"repairs":[{"choice":0,"call":1,"tool":"query","kind":"alias","pointer":"/days"}]`}},
		{name: "soft takes a call out of the text", request: tools + inMode("soft"), text: "So: ", calls: []string{`query {"days": 7, "note": "A"}`},
			script: []line{says(`So: <tool_call>{"name": "query", "arguments": {"days": 7, "note": "\u{41}"}}</tool_call>`)},
			wire:   []string{`"kind":"call_markup"`, `"kind":"unicode_escape"`}, finish: "tool_calls"},
		{name: "soft takes a free-form call out of the text", request: `"tools":[{"function":{"name":"f","parameters":{"additionalProperties":true}}}]` + inMode("soft"),
			script: []line{says("<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\":{}}}\n</tool_call>\n")}, calls: []string{`f {"a":{}}`}},
		{name: "soft takes no tool's name for an argument", request: `"tools":[{"function":{"name":"f","parameters":{"properties":{"name":{}}}}}]` + inMode("soft"),
			script: []line{says(`<tool_call>{"name": "f"}</tool_call>`), calls("f {}")}, calls: []string{"f {}"}},
		{name: "soft unquotes arguments", request: tools + inMode("soft"), script: []line{calls(`query "{\"days\":7}"`)}, calls: []string{week},
			wire: []string{`"kind":"call_markup"`}},
		{name: "soft leaves an answer that is a string", request: `"guided_json":{"type":"string"}` + inMode("soft"),
			script: []line{says(`"{}"`)}, text: `"{}"`, wire: []string{"!repairs"}},
		{name: "soft retries with the errors", request: schema + inMode("soft"), script: []line{says(`{"n":"one"}`), says(one)}, text: one,
			passes: [][]string{{}, {"/n: ", `{\"n\":\"one\"}`}}},
		{name: "soft gives up", request: schema + inMode("soft"), script: []line{says("a"), says("b"), says(`{"n":true}`)},
			outcome: neutral.Invalid, rejected: true, wire: []string{`"pointer":"/n"`, `"total_tokens":45`}},
		{name: "off", request: both + inMode("off"), script: []line{says("One.")}, text: "One.", passes: [][]string{{unmasked, "!" + strict}}},
		{name: "off for a tool", request: tools + inMode("off"), script: []line{calls("query {}")}, calls: []string{"query {}"},
			passes: [][]string{{`"logitgate_strict_only":1`, `!"strict":`}}},
		{name: "off for what is not JSON", request: tools + inMode("off"), chatOnly: true, script: []line{calls("query no")}, calls: []string{"query no"}},
		{name: "the policy's mode", setUp: setUp{policy: "{version: 1, schemas: {count: {mode: soft}}}"}, request: schema,
			script: []line{says(fenced)}, text: one, wire: []string{`"mode":"soft"`}},
		{name: "the narrower request wins", request: schema + `,"logitgate":{"mode":"off","schema":"strict"}`,
			script: []line{says(one)}, text: one, passes: [][]string{{schema}}},
	})
}

func TestGuidedFields(t *testing.T) {
	const translated = `"response_format":{"type":"json_schema","json_schema":{"name":"answer","schema":` + shape + `}}`
	guided := func(request, output, sent string) scene {
		return scene{name: request[:16], request: request, script: []line{says(output)}, text: output, passes: [][]string{{sent, "!guided_"}}}
	}
	play(t, []scene{
		guided(`"guided_json":`+shape+`,"guided_decoding_backend":"outlines"`, one, translated),
		guided(`"guided_json":`+quoted(shape).Compact(), one, translated),
		guided(`"guided_whitespace_pattern":" ?","guided_json":`+shape, one, `"structured_outputs":{"whitespace_pattern":" ?","json":`+shape),
		guided(`"guided_regex":"é+"`, "éé", `"structured_outputs":{"regex":"é+"}`),
		guided(`"guided_regex":"a*"`, "", `"regex"`),
		guided(`"guided_choice":["a","b"]`, "b", `"structured_outputs":{"choice":["a","b"]}`),
		guided(`"guided_grammar":"root ::= \"a\""`, "a", `"structured_outputs":{"grammar":"root ::= \"a\""}`),
		guided(`"guided_grammar":"start: \"a\""`, "a", `"grammar"`),
		guided(`"structured_outputs":{"json_object":true}`, one, `"structured_outputs":{"json_object":true}`),
		guided(`"response_format":{"type":"json_object"}`, one, `"response_format":{"type":"json_object"}`),
	})
}

// A backend may ignore any constraint.
func TestMasksAreNotTrusted(t *testing.T) {
	for _, request := range []string{schema, `"response_format":{"type":"json_object"}`, `"guided_regex":"[0-9]+"`, `"guided_choice":["1"]`} {
		eachAPI(t, request, request, func(t *testing.T, api dialect, stream bool) {
			r := start(t, setUp{}, says("1!"), says("1!"), says("1!"))
			got := r.ask(api, request, stream)
			same(t, "code", got.problem.At("code").AsString(), "invalid")
			same(t, "finish", got.finish, "")
			same(t, "passes, as streamed text cannot be taken back", len(r.sent()), map[bool]int{false: 3, true: 1}[stream])
		})
	}
}

func TestNoCallFollowsTheStartOfAStreamedAnswer(t *testing.T) {
	for _, modes := range []string{"", `,"logitgate":{"tools":{"query":"draft-first"}}`} {
		got := start(t, hermes, line{text: `{"n":"one"}`, calls: []string{week}}).chat(both+modes, true)
		holds(t, "response", got.wire, `"code":"invalid"`, "!tool_calls")
	}
}

// The tag that is sent, run through the engine, allows what the modes say.
func TestTheGrammar(t *testing.T) {
	written := func(name, arguments string) string {
		return "<tool_call>\n{\"name\": \"" + name + "\", \"arguments\": " + arguments + "}\n</tool_call>"
	}
	good, invented, ping := written("query", `{"note":"","days":1}`), written("query", `{"days":1,"x":1}`), written("ping", "{}")
	for request, verdicts := range map[string]map[string]bool{
		both:                           {good: true, one: true, good + "\n" + ping: true, invented: false, "{}": false, "{x": false},
		both + `,"tool_choice":"auto"`: {"One.": true, "So:" + good: true, "So:" + invented: false, "\n{}": false},
		tools + `,"guided_json":{"type":"boolean"}`: {good: true, "true": true, "One.": false},
		tools:                                 {good: true, "One.": true, invented: false},
		both + `,"parallel_tool_calls":false`: {good: true, good + "\n" + ping: false},
		both + `,"tool_choice":"required"`:    {good: true, one: false, "One.": false},
		both + `,"tool_choice":{"type":"function","function":{"name":"query"}}`: {good: true, ping: false},
		both + `,"logitgate":{"tools":{"query":"soft"}}`:                        {invented: true, written("ping", one): false, "{}": false},
		both + `,"logitgate":{"schema":"soft"}`:                                 {invented: false, "One.": true},
	} {
		r := start(t, hermes, calls(week))
		r.chat(request, false)
		spec := grammar.Spec{Kind: grammar.StructuralTag, Text: constant(r.sent()[0]).At("response_format").Compact()}
		for text, allowed := range verdicts {
			same(t, request[len(tools):]+" allows "+text, inLanguage(t, spec, text), allowed)
		}
	}
}

func TestOutcomes(t *testing.T) {
	play(t, []scene{
		{name: "truncated answer", request: schema, script: []line{{text: `{"n"`, finish: "length"}}, outcome: neutral.Truncated, text: `{"n"`,
			finish: "length"},
		{name: "truncated under a rule", setUp: ruled, request: schema, script: []line{{text: `{"n":999}`, finish: "length"}}, outcome: neutral.Truncated},
		{name: "truncated call", request: both, script: []line{{calls: []string{`query {"days":999}`}, finish: "length"}}, outcome: neutral.Truncated,
			wire: []string{"!999"}},
		{name: "truncated markup", request: tools, script: []line{{text: `Sure<tool_call>{"name"`, finish: "length"}}, outcome: neutral.Truncated, text: "Sure"},
		{name: "truncated before the choice", request: both, script: []line{{reasoning: "Hm", finish: "length"}}, outcome: neutral.Truncated, reasoning: "Hm"},
		{name: "aborted", request: schema, script: []line{{text: "{", finish: "abort"}}, outcome: neutral.Truncated, text: "{"},
		{name: "refusal", request: both, script: []line{{refusal: "I cannot."}}, outcome: neutral.Refusal, refusal: "I cannot."},
		{name: "refusal to think", request: schema + inMode("think-first"), script: []line{{refusal: "No."}}, outcome: neutral.Refusal},
		{name: "filtered", request: tools, script: []line{{calls: []string{week}, finish: "content_filter"}}, outcome: neutral.Refusal},
		{name: "empty text", request: tools, script: []line{{}}, outcome: neutral.Empty},
		{name: "empty answer", request: schema, script: []line{{}, says(" \n"), {}}, outcome: neutral.Empty, rejected: true},
		{name: "empty, and then not", request: schema, script: []line{says("\n"), says(one)}, text: one, wire: []string{`"cause":"empty"`}},
	})
}

package gateway

import (
	"net/http"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/gateway/neutral"
)

func TestAPassAlsoHasSGLangsMembers(t *testing.T) {
	const inSchema = `"response_format":{"type":"json_schema","json_schema":{"name":"answer","schema":` + shape + `}}`
	play(t, []scene{
		{name: "regex", request: `"guided_regex":"a+"`, script: []line{says("aa")}, text: "aa",
			passes: [][]string{{`"structured_outputs":{"regex":"a+"},"regex":"a+"`, `!"ebnf"`}}},
		{name: "choice", request: `"structured_outputs":{"choice":["a","b"]}`, script: []line{says("b")}, text: "b",
			passes: [][]string{{`"ebnf":"root ::= \"a\" | \"b\""`}}},
		{name: "grammar", request: `"guided_grammar":"start: /a/"`, script: []line{says("a")}, text: "a",
			passes: [][]string{{`"ebnf":"start: /a/"`}}},
		{name: "schema as text", request: `"structured_outputs":{"json":` + quoted(shape).Compact() + `}`,
			script: []line{says(`{"n":1}`)}, text: `{"n":1}`, passes: [][]string{{inSchema}}},
		{name: "any object", request: `"structured_outputs":{"json_object":true}`, script: []line{says(`{}`)}, text: `{}`,
			passes: [][]string{{`"response_format":{"type":"json_object"}`}}},
		{name: "nothing of vLLM's", request: schema, script: []line{says(`{"n":1}`)}, text: `{"n":1}`,
			passes: [][]string{{`!"custom_params"`, `!"vllm_xargs"`, `!"regex"`, `!"ebnf"`}}},
		{name: "options in both places", script: []line{says(`{"n":1}`)}, text: `{"n":1}`,
			request: schema + `,"vllm_xargs":{"a":1,"logitgate_order":"any"},"thinking_token_budget":9` +
				`,"custom_params":{"b":2,"logitgate_order":"loose","logitgate_budget":1}`,
			passes: [][]string{{
				`"vllm_xargs":{"logitgate_budget":1,"a":1,"logitgate_order":"any"}`,
				`"custom_params":{"b":2,"logitgate_budget":1,"logitgate_order":"any","thinking_budget":9}`,
			}}},
		{name: "open objects", request: tools + `,"custom_params":{"logitgate_closed_objects":0}`,
			script: []line{calls(`query {"days":1,"more":2}`)}, calls: []string{`query {"days":1,"more":2}`}},
		{name: "an id is used once", request: schema + `,"rid":"7"`, script: []line{says(`{}`), says(`{"n":1}`)}, text: `{"n":1}`,
			setUp: setUp{policy: rules}, passes: [][]string{{`"rid":"7"`}, {`!"rid"`}}},
	})
}

func TestAChoiceKeepsItsTextsAsAGrammar(t *testing.T) {
	texts := []string{`a"b\c`, "\b\f\n\r\t\x01\x7f", "é 退款 😀 \u2028", "# | <think> [a]* ::= /"}
	list := array()
	for _, text := range texts {
		list.Items = append(list.Items, quoted(text))
	}
	r := start(t, setUp{}, says(texts[0]))
	r.chat(`"guided_choice":`+list.Compact(), false)
	spec := grammar.Spec{Kind: grammar.GBNF, Text: constant(r.sent()[0]).GetText("ebnf")}
	for _, text := range texts {
		same(t, "allows "+text, inLanguage(t, spec, text), true)
		same(t, "allows more after "+text, inLanguage(t, spec, text+" "), false)
	}
}

func TestSGLangsRepliesAreRead(t *testing.T) {
	const ids = `{"sglext":{"input_ids":[2191],"output_ids":[[2191]]},"choices":[{"prompt_token_ids":[2191],`
	answer := func(finish string) line {
		return raw(200, "application/json", ids+`"message":{"content":"{\"n\":1}"},"finish_reason":"`+finish+`"}]}`)
	}
	play(t, []scene{
		{name: "interrupted", request: tools, outcome: neutral.Truncated, text: "It is",
			script: []line{whole(`"message":{"content":"It is"},"finish_reason":"server_interrupted"`)}},
		{name: "force-closed", request: schema, outcome: neutral.ForceClosed, text: `{"n":1}`,
			script: []line{whole(`"message":{"content":"{\"n\":1}"},"matched_stop":"force_closed"`)}},
		{name: "ids pass", request: schema, script: []line{answer("stop")}, text: `{"n":1}`, chatWire: []string{`"output_ids":[[2191]]`}},
		{name: "ids under rules", setUp: setUp{policy: rules}, request: schema, script: []line{answer("stop")}, text: `{"n":1}`,
			wire: []string{"![2191]"}},
		{name: "ids of a retry", request: schema + inMode("soft"), script: []line{says("{}"), answer("stop")}, text: `{"n":1}`,
			wire: []string{"![2191]"}},
	})
}

func TestSGLangsErrorsAreRead(t *testing.T) {
	const failure = `{"object":"error","message":"logitgate: abstained at /n","type":"BadRequestError","code":400}`
	got := start(t, setUp{}, raw(400, "application/json", failure)).chat(schema, false)
	same(t, "code", got.problem.GetText("code"), "abstained")
}

func TestABudgetBesideToolsIsRefusedInSGLangsPlaceToo(t *testing.T) {
	got := start(t, setUp{}).chat(tools+`,"custom_params":{"logitgate_budget":1}`, false)
	same(t, "status", got.StatusCode, http.StatusBadRequest)
	same(t, "place", got.problem.GetText("param"), "/custom_params/logitgate_budget")
}

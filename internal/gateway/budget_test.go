package gateway

import (
	"net/http"
	"slices"
	"testing"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/passes"
)

func TestABudgetCannotGoWithTools(t *testing.T) {
	for _, members := range []string{
		tools + `,"vllm_xargs":{"logitgate_budget":1}`,
		both + `,"vllm_xargs":{"logitgate_budget":true}`,
		tools + `,"vllm_xargs":{"logitgate_budget":1.0},"tool_choice":{"type":"allowed_tools"}`,
		tools + `,"vllm_xargs":{"logitgate_budget":1,"logitgate_budget":0}`,
		`"functions":[{"name":"query"}],"vllm_xargs":{"logitgate_budget":1}`,
	} {
		r := start(t, setUp{})
		same(t, members, r.chat(members, false).StatusCode, http.StatusBadRequest)
		same(t, "passes", len(r.sent()), 0)
	}
	off := start(t, setUp{}, calls(years)).chat(tools+`,"vllm_xargs":{"logitgate_budget":0}`, false)
	same(t, "with the budget off", off.StatusCode, http.StatusOK)
}

func TestAForceClosedCallIsWithheld(t *testing.T) {
	closed := func(message string) []line {
		return []line{raw(200, "application/json", `{"choices":[{"message":{`+message+`},"finish_reason":"stop","stop_reason":"force_closed"}]}`)}
	}
	play(t, []scene{
		{name: "parsed", request: tools, script: closed(`"tool_calls":[{"function":{"name":"ping"}}]`), outcome: neutral.Truncated, finish: "length"},
		{name: "left in the text", request: tools + inMode("soft"), outcome: neutral.Truncated, finish: "length",
			script: closed(`"content":` + quoted(`<tool_call>{"name":"ping","arguments":{}}</tool_call>`).Compact())},
	})
}

func TestAForceClosedAnswerHasItsOwnOutcome(t *testing.T) {
	const budget = `,"vllm_xargs":{"logitgate_budget":1}`
	closed := whole(`"message":{"content":"{\"n\":0}"},"finish_reason":"stop","stop_reason":"force_closed"`)
	flagged := []string{`"stop_reason":"force_closed"`}
	play(t, []scene{
		{name: "no policy", request: schema + budget, script: []line{closed}, outcome: neutral.ForceClosed, text: `{"n":0}`, finish: "stop", chatWire: flagged,
			passes: [][]string{{`"logitgate_budget":1`}}},
		{name: "under a rule", setUp: ruled, request: schema + budget, script: []line{closed}, outcome: neutral.ForceClosed, text: `{"n":0}`, finish: "stop", chatWire: flagged},
		{name: "ended in time", request: schema + budget, script: []line{says(one)}, text: one},
	})

	cut := line{text: "{", finish: "length"}
	for _, script := range [][]line{{closed, cut}, {cut, closed}} {
		got := start(t, setUp{}, script...).chat(schema+budget+`,"n":2`, false)
		same(t, "beside a choice that is not valid", got.report.At("outcome").AsString(), "truncated")
	}

	r := start(t, listed, closed)
	r.chat(`"response_format":{"type":"structural_tag"}`+budget, false)
	same(t, "relayed", r.counted(passes.PassThroughMode, neutral.ForceClosed), 1)
}

func TestABudgetCannotGoWithToolsOnAnyRoute(t *testing.T) {
	const budget = `"vllm_xargs":{"logitgate_budget":1}`
	for body, status := range map[string]int{
		tools + "," + budget: 400,
		tools + `,"vllm_xargs":{"\u006cogitgate_budget":true}`:                    400,
		tools + `,"temperature":NaN,` + budget:                                    400,
		tools + `,"sampling_params":{"extra_args":{"logitgate_budget":1}}`:        400,
		`"chat_template_kwargs":{` + tools + "}," + budget:                        400,
		`"requests":[{"params":{` + tools + "," + budget + "}}]":                  400,
		`"tools":[],` + budget:                                                    200,
		`"metadata":{"tools":["a"]},` + budget:                                    200,
		`"input":"logitgate_budget","vllm_xargs":{"logitgate_budget":0},` + tools: 200,
	} {
		body = "{" + question + "," + body + "}"
		for _, path := range []string{"/v1/responses", "/v1/messages", "/invocations", chatPath + "/batch", chatPath} {
			if apis[path] != nil && status == http.StatusOK {
				continue // the reply would have to be a completion
			}
			r := start(t, listed, fine)
			same(t, path+" "+body, r.post(path, body).StatusCode, status)
			same(t, "reaches the backend as it is", slices.Equal(r.sent(), []string{body}), status == http.StatusOK)
		}
	}
}

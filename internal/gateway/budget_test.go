package gateway

import (
	"net/http"
	"testing"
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
	cut := []string{`"finish_reason":"length"`}
	play(t, []scene{
		{name: "parsed", request: tools, script: closed(`"tool_calls":[{"function":{"name":"ping"}}]`), outcome: truncated, wire: cut},
		{name: "left in the text", request: tools + inMode("soft"), outcome: truncated, wire: cut,
			script: closed(`"content":` + compact(quoted(`<tool_call>{"name":"ping","arguments":{}}</tool_call>`)))},
	})
}

func TestAForceClosedAnswerKeepsItsFlag(t *testing.T) {
	const reply = `{"choices":[{"message":{"content":"{\"n\":0}"},"finish_reason":"stop","stop_reason":"force_closed"}]}`
	eachWay(t, "answer", func(t *testing.T, stream bool) {
		r := start(t, ruled, raw(200, "application/json", reply))
		holds(t, "response", r.chat(schema+`,"vllm_xargs":{"logitgate_budget":1}`, stream).wire, `"stop_reason":"force_closed"`)
		holds(t, "request", r.sent()[0], `"logitgate_budget":1`)
	})
}

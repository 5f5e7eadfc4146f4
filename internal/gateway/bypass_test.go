package gateway

import (
	"net/http"
	"testing"

	"logitgate/internal/gateway/neutral"
)

func TestOpeningObjectsIsAWeakerMode(t *testing.T) {
	const request = tools + `,"vllm_xargs":{"logitgate_closed_objects":0}`
	for entry, status := range map[string]int{
		"{mode: strict}":                       http.StatusBadRequest,
		"{mode: soft}":                         http.StatusBadRequest,
		"{allow_override: false}":              http.StatusBadRequest,
		"{mode: strict, allow_override: true}": http.StatusOK,
		"{}":                                   http.StatusOK,
	} {
		r := start(t, setUp{policy: "version: 1\ndefaults: " + entry}, calls(`query {"days":1,"admin":true}`))
		same(t, entry, r.chat(request, false).StatusCode, status)
	}
}

func TestRulesWithholdTheWordsOfARefusal(t *testing.T) {
	play(t, []scene{
		{setUp: ruled, name: "rules", request: schema, script: []line{{refusal: "It is 4711."}}, outcome: neutral.Refusal,
			refusal: "The model refused.", wire: []string{"!4711", `"withheld":["refusal"]`}},
		{name: "no rules", request: schema, script: []line{{refusal: "It is 4711."}}, outcome: neutral.Refusal, wire: []string{"4711"}},
	})
}

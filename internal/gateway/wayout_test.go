package gateway

import (
	"net/http"
	"strings"
	"testing"

	"logitgate/internal/gateway/neutral"
)

const ticket = `{"type":"object","properties":{"category":{"$ref":"#/$defs/kind"},"former":{"$ref":"#/$defs/kind"},` +
	`"labels":{"type":"array","items":{"anyOf":[{"enum":["C","feature_request"]},{"type":"null"}]}},"note":{"type":"string"}},` +
	`"$defs":{"kind":{"type":"string","enum":["billing","bug"]}}}`

func TestTheWayOutOfAnEnum(t *testing.T) {
	const (
		answer   = `"response_format":{"type":"json_schema","json_schema":{"name":"ticket","schema":` + ticket + `}}`
		tool     = `"tools":[{"type":"function","function":{"name":"file","parameters":` + ticket + `}}]`
		inAnswer = answer + `,"logitgate":{"none_of_these":{"schema":["/category","/labels/*"]}}`
		inTool   = tool + `,"logitgate":{"none_of_these":{"tools":{"file":["/category"]}}}`
		left     = `{"category":"none of these: shipping"}`
		member   = `{"category":"bug"}`
		opened   = `{"anyOf":[{"$ref":"#/$defs/kind"},{"type":"string","maxLength":64}],"description":`
		shut     = `"former":{"$ref":"#/$defs/kind"}`
		aRule    = `rules: [{name: r, expression: "true", message: m}]`
	)
	abstained := []string{`"cause":"abstained","pointer":"/category"`, `"code":"none_of_these","word":"shipping"`, "!none of these:"}
	policyWith := func(sections string) setUp { return setUp{policy: "{version: 1, " + sections + "}"} }
	abstains := func(s scene) scene {
		s.outcome, s.rejected = neutral.Abstained, true
		if s.wire == nil {
			s.wire = abstained
		}
		return s
	}
	choosing := func(chosen string) string { return `,"logitgate":{"none_of_these":` + chosen + `}` }

	play(t, []scene{
		abstains(scene{name: "an answer", request: inAnswer, script: []line{says(left)},
			passes: [][]string{{opened, shut, `\"category\"`, `[\"billing\", \"bug\"]`}}}),
		abstains(scene{name: "a call", request: inTool, script: []line{calls("file " + left)}, passes: [][]string{{opened, shut}}}),
		abstains(scene{name: "a joint grammar", setUp: setUp{format: "hermes"}, request: inTool, script: []line{calls("file " + left)},
			passes: [][]string{{`"parameters":{"type":"object","properties":{"category":` + opened, "structural_tag"}}}),
		abstains(scene{name: "by the policy, under rules", setUp: policyWith("schemas: {ticket: {none_of_these: [/category], " + aRule + "}}"),
			request: answer, script: []line{says(left)}}),
		abstains(scene{name: "soft", setUp: policyWith("defaults: {mode: soft, none_of_these: [/category]}"), request: answer,
			script: []line{says("```json\n" + left + "\n```")}}),
		abstains(scene{name: "a bare word", request: inAnswer, script: []line{says(`{"category":"shipping"}`)}}),
		abstains(scene{name: "no word", request: inAnswer, script: []line{says(`{"category":"None of these"}`)},
			wire: []string{`"code":"none_of_these"`, `!"word"`}}),
		abstains(scene{name: "an item", request: inAnswer, script: []line{says(`{"labels":["C",null,"C++"]}`)},
			wire: []string{`"pointer":"/labels/2"`, `"word":"C++"`}}),
		abstains(scene{name: "beside a good call", request: inTool, script: []line{calls("file "+member, "file "+left)}}),

		{name: "a member", request: inAnswer, script: []line{says(member)}, text: member},
		{name: "a member, spelled otherwise", request: inAnswer, text: `{"category":"bug","labels":["feature_request"]}`,
			script: []line{says(`{"category":"none of these: bug","labels":["Feature Request"]}`)},
			wire:   []string{`"kind":"member_spelling","pointer":"/labels/0"`}},
		{name: "an enum that was not chosen", request: inAnswer, script: []line{says(`{"former":"shipping"}`), says(member)}, text: member},
		{name: "cut short", request: inAnswer, script: []line{{text: `{"category":"shipping","no`, finish: "length"}},
			outcome: neutral.Truncated, wire: []string{"!shipping"}},
		{name: "a policy's pointer with no enum", setUp: policyWith("defaults: {none_of_these: [/note]}"), request: answer,
			script: []line{says(member)}, text: member, wire: []string{"this schema has no enum"}, passes: [][]string{{"!maxLength"}}},
	})

	for why, c := range map[string]scene{
		"has no enum":         {request: answer + choosing(`{"schema":["/note"]}`)},
		"JSON pointers":       {request: answer + choosing(`{"schema":["category"]}`)},
		"must be an object":   {request: answer + choosing(`["/category"]`)},
		"not among the tools": {request: tool + choosing(`{"tools":{"other":["/a"]}}`)},
		"no response schema":  {request: tool + choosing(`{"schema":["/a"]}`)},
		"needs a JSON Schema": {request: `"guided_regex":"a"` + choosing(`{"schema":[""]}`)},
		"only the policy":     {request: inAnswer, setUp: policyWith("defaults: {" + aRule + "}")},
	} {
		got := start(t, c.setUp).chat(c.request, false)
		same(t, why, got.StatusCode, http.StatusBadRequest)
		holds(t, "response", got.wire, why)
	}
}

func TestWaysOutOfOtherShapesOfSchema(t *testing.T) {
	const word = `{"type":"string","maxLength":64}`
	for _, c := range []struct{ name, schema, pointer, answer, mask string }{
		{"the whole answer", `{"enum":[1,2]}`, "", `"three"`, `"anyOf":[{"enum":[1,2]},` + word},
		{"constants", `{"oneOf":[{"const":"a"},{"const":"b"}]}`, "", `"three"`, `"anyOf":[{"oneOf":[{"const":"a"},{"const":"b"}]},` + word},
		{"behind a reference", `{"properties":{"in":{"$ref":"#/$defs/o"}},"$defs":{"o":{"properties":{"a/b":{"enum":["a"]}}}}}`,
			"/in/a~1b", `{"in":{"a/b":"three"}}`, `"in":{"properties":{"a/b":{"anyOf":[{"enum":["a"]},` + word},
		{"the tag of a union", `{"oneOf":[{"properties":{"k":{"const":"a"}},"required":["k"]},{"properties":{"k":{"const":"b"}},"required":["k"]}]}`,
			"/k", `{"k":"three"}`, `"anyOf":[{"properties":{"k":{"anyOf":[{"const":"a"},` + word},
		{"recursive", `{"properties":{"k":{"enum":["a"]},"next":{"$ref":"#"}}}`, "/next/k", `{"next":{"k":"three"}}`, word},
	} {
		request := strings.Replace(schema, shape, c.schema, 1) + `,"logitgate":{"none_of_these":{"schema":["` + c.pointer + `"]}}`
		play(t, []scene{{
			name: c.name, request: request, script: []line{says(c.answer)}, passes: [][]string{{c.mask}},
			outcome: neutral.Abstained, rejected: true, wire: []string{`"word":"three"`},
		}})
	}
}

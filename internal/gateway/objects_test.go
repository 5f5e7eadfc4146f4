package gateway

import (
	"cmp"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/gateway/constraint"
	"logitgate/internal/rules/validate"
)

const (
	address  = `{"type":"object","properties":{"city":{"type":"string"},"extra":{"type":"object"},"at":{"prefixItems":[{},{}]}}}`
	openWish = `,"vllm_xargs":{"logitgate_closed_objects":0}`
)

// In each mode that masks, the last pass's mask allows just what the gateway then accepts. That holds for an
// engine whose own reading is open, as well as for the plugin.
func TestMasksAndChecksAgree(t *testing.T) {
	answer := `"response_format":{"type":"json_schema","json_schema":{"name":"a","schema":` + address + `}}`
	tool := func(parameters string) string { return `"tools":[{"function":{"name":"f"` + parameters + `}}]` }
	closed := map[string]bool{
		`{"city":"Austin"}`: true, `{"city_state":"Austin"}`: false, `{"extra":{"any":{"key":1}}}`: true, `{"at":[1,2]}`: true, `{"at":[1,2,3]}`: false,
	}
	open := map[string]bool{`{"city_state":"Austin"}`: true, `{"at":[1,2,3]}`: true}
	none := map[string]bool{`{}`: true, `{"a":1}`: false}

	for request, verdicts := range map[string]map[string]bool{
		answer: closed,
		`"guided_json":{"generationConfig":{"responseSchema":` + address + `}}`: closed,
		answer + openWish:          open,
		`"guided_json":` + address: closed,
		`"structured_outputs":{"json":` + quoted(address).Compact() + `}`:   closed,
		`"response_format":{"type":"json_object","schema":` + address + `}`: closed,
		answer + `,"tools":[{"function":{"name":"g"}}]`:                     closed,
		tool(`,"parameters":` + address):                                    closed,
		tool(`,"parameters":`+address) + openWish:                           open,
		tool(``):                                none,
		tool(`,"parameters":{"type":"object"}`): none,
		tool(`,"parameters":{"type":"object"}`) + openWish:  open,
		tool(`,"parameters":{"additionalProperties":true}`): open,
	} {
		isCall := request[:len(`"tools"`)] == `"tools"`
		for _, mode := range []string{"strict", "think-first", "draft-first"} {
			for _, format := range []string{"", "hermes"} {
				for text, valid := range verdicts {
					reply := says(text)
					if isCall {
						reply = calls("f " + text)
					}
					r := start(t, setUp{format: format}, reply, reply, reply, reply, reply)
					got := r.chat(request+inMode(mode), false)
					what := request + " " + mode + " " + format + " " + text
					same(t, "accepts "+what, got.problem == nil, valid)
					if valid {
						same(t, "retries "+what, got.report.At("retries"), nil)
					}
					sent := r.sent()
					same(t, "masks allow "+what, openEngineAllows(t, constant(sent[len(sent)-1]), text, isCall), valid)
				}
			}
		}
	}
}

// openEngineAllows reports whether the mask of a pass allows a text, by JSON Schema's own reading.
func openEngineAllows(t *testing.T, body *value, text string, isCall bool) bool {
	t.Helper()
	spec := grammar.Spec{Kind: grammar.JSONSchema, Options: grammar.Options{OpenObjects: true}}
	switch format := body.At("response_format"); {
	case format.At("type").AsString() == "structural_tag":
		spec.Kind = grammar.StructuralTag
		spec.Text = format.Compact()
		if isCall {
			text = "<tool_call>\n{\"name\": \"f\", \"arguments\": " + text + "}\n</tool_call>"
		}
	case isCall:
		function := body.At("tools").Items[0].At("function")
		same(t, "strict", function.At("strict").Compact(), "true")
		spec.Text = function.At("parameters").Compact()
	default:
		spec.Text = cmp.Or(format.At("json_schema", "schema"), body.At("structured_outputs", "json")).Compact()
	}
	return inLanguage(t, spec, text)
}

var languages, _ = validate.NewCache(32 << 20)

func inLanguage(t *testing.T, spec grammar.Spec, text string) bool {
	t.Helper()
	language, err := languages.Language(t.Context(), spec)
	if err != nil {
		t.Fatal(err)
	}
	problems, _ := language.Validate(t.Context(), text, func(int64) error { return nil })
	return problems == nil
}

func TestSoftReadsObjectsAsTheMasksDo(t *testing.T) {
	request := `"guided_json":` + address + inMode("soft")
	const written = `{"city":"Austin","mood":1,"extra":{"a":1}}`
	play(t, []scene{
		{name: "closed", request: request, script: []line{says(written)}, text: `{"city":"Austin","extra":{"a":1}}`, wire: []string{`"pointer":"/mood"`}},
		{name: "open", request: request + openWish, script: []line{says(written)}, text: written, wire: []string{"!repairs"}},
	})
}

func TestABackendWithASidecarGetsTheAnswersSchemaAsWritten(t *testing.T) {
	r := start(t, setUp{}, says("{}"))
	r.gateway.passes.Receipts = scriptedSidecar{rig: r}
	r.chat(`"guided_json":`+address, false)
	holds(t, "pass", r.sent()[0], address)
}

func TestSpellClosed(t *testing.T) {
	const a, b = `{"properties":{"a":{}}}`, `{"properties":{"b":{}}}`
	values := []string{`{"a":1}`, `{"b":1}`, `{"a":1,"b":1}`, `{"c":1}`, `{"a":{"a":1}}`, `{"a":{"c":1}}`, `[{"a":1}]`, `[{"c":1}]`, `[{},{}]`}
	for text, wantPlain := range map[string]bool{
		a:                                    true,
		`{"type":"object"}`:                  true,
		`{"items":` + a + `}`:                true,
		`{"prefixItems":[` + a + `]}`:        true,
		`{"additionalProperties":` + a + `}`: true,
		`{"properties":{"a":{"$ref":"#"}}}`:  true,
		`{"anyOf":[` + a + "," + b + `]}`:    true,
		`{"allOf":[{"$ref":"#/$defs/a"}],"$defs":{"a":` + a + `}}`:                        true,
		`{"$schema":"http://json-schema.org/draft-07/schema#","items":[` + a + `]}`:       true,
		`{"properties":{"a":{"default":` + a + `},"not":{}}}`:                             true,
		`{"$schema":"http://json-schema.org/draft-07/schema#","prefixItems":[` + a + `]}`: false,
		`{"allOf":[` + a + "," + b + `]}`:                                                 false,
		`{"oneOf":[` + a + "," + b + `]}`:                                                 false,
		`{"properties":{"b":{}},"$ref":"#/$defs/a","$defs":{"a":` + a + `}}`:              false,
		`{"properties":{"a":{}},"if":` + b + `}`:                                          false,
	} {
		spelled, isPlain := constraint.SpellClosed(constant(text))
		same(t, text, isPlain, wantPlain)
		if !isPlain {
			continue
		}
		closed, err := validate.Compile(t.Context(), text, validate.Closed)
		open, openErr := validate.Compile(t.Context(), spelled.Compact(), validate.Open)
		if err != nil || openErr != nil {
			t.Fatal(err, openErr)
		}
		for _, v := range values {
			if v[0] == '[' && spelled.At("properties") != nil {
				continue // engines take such a root for an object, as the closed reading does and the open one does not
			}
			same(t, spelled.Compact()+" takes "+v, open.Validate(t.Context(), v) == nil, closed.Validate(t.Context(), v) == nil)
		}
	}
	for _, text := range []string{`{"properties":{"a":{}},"required":["b"]}`, `{"properties":{"a":{}},"propertyNames":{"maxLength":3}}`, `{"prefixItems":[{}],"minItems":2}`} {
		spelled, _ := constraint.SpellClosed(constant(text))
		same(t, "a schema that needs more than it declares", spelled.Compact(), text)
	}
}

package randomwalk

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/testkit/testvocab"
)

func walks(t *testing.T, schemaText string, options grammar.Options, seed uint64, count int) []string {
	t.Helper()
	v := testvocab.Small()
	source, err := grammar.Parse(grammar.Spec{Kind: grammar.JSONSchema, Text: schemaText, Options: options})
	if err != nil {
		t.Fatal(err)
	}
	g, err := grammar.NewCompiler(v, 0).Compile(source)
	if err != nil {
		t.Fatalf("%s: %v", schemaText, err)
	}
	walker, err := New(v, g, schemaText, seed)
	if err != nil {
		t.Fatal(err)
	}
	outputs := make([]string, count)
	for i := range outputs {
		if outputs[i], err = walker.Walk(); err != nil {
			t.Fatalf("%s: %v", schemaText, err)
		}
		if _, err := jsonvalue.Parse(outputs[i]); err != nil {
			t.Fatalf("%q: %v", outputs[i], err)
		}
	}
	return outputs
}

func TestWalksFinishWhereChanceAloneWouldNot(t *testing.T) {
	binary := func(op string) string {
		return `{"properties":{"op":{"const":"` + op + `"},"l":{"$ref":"#"},"r":{"$ref":"#"}},"required":["op","l","r"]}`
	}
	count := 5
	if testing.Short() {
		count = 1
	}
	for _, schemaText := range []string{
		`{"type":"string","minLength":1000}`,
		`{"type":"string","pattern":"a needle in the hay"}`,
		`{"type":"string","pattern":"^.*\\.tar\\.(gz|xz)$","minLength":40}`,
		`{"type":"string","allOf":[{"pattern":"first"},{"pattern":"second"}]}`,
		`{"type":"string","pattern":"^(?=.*secret)(?!a).+$"}`,
		`{"type":"array","prefixItems":[{"format":"email"},{"format":"uri"},{"format":"ipv6"}],"minItems":3}`,
		`{"type":"array","minItems":300,"contains":{"const":"the one"}}`,
		`{"type":"array","items":{"type":"string"},"not":{"items":{"not":{"const":"the one"}}}}`,
		`{"type":"object","anyOf":[{"required":["never declared"]},{"required":["nor this"]}]}`,
		`{"type":"object","minProperties":20,"patternProperties":{"_suffix$":{"type":"null"}},"additionalProperties":false}`,
		`{"type":"object","anyOf":[` + binary("+") + `,` + binary("-") + `,` + binary("*") + `,{"properties":{"op":{"const":"x"}},"required":["op"]}]}`,
	} {
		for style := range grammar.Whitespace(3) {
			walks(t, schemaText, grammar.Options{Order: grammar.Order(1 + style), Whitespace: style}, 1, count)
		}
	}
}

func TestWalksLeaveARecursionThatACountOfKeysLeadsInto(t *testing.T) {
	walks(t, `{"type":"object","properties":{"a":{"$ref":"#"}},"minProperties":1}`, grammar.Options{OpenObjects: true}, 1, 20)
	walks(t, `{"type":"object","properties":{"a":{"$ref":"#"},"b":{"$ref":"#"},"c":{},"d":{}},"minProperties":2}`, grammar.Options{}, 1, 20)
}

func TestFewWalksReachEveryProperty(t *testing.T) {
	var properties []string
	for i := range 30 {
		properties = append(properties, fmt.Sprintf(`"p%d":{"items":{"oneOf":[
			{"type":"object","properties":{"tag":{"const":"a"},"a%[1]d":{}},"required":["tag"]},
			{"type":"object","properties":{"tag":{"const":"b"},"b%[1]d":{}},"required":["tag"]}]}}`, i))
	}
	text := strings.Join(walks(t, `{"properties":{`+strings.Join(properties, ",")+`}}`, grammar.Options{}, 1, 6), "")
	for i := range properties {
		for _, prefix := range "pab" {
			if key := fmt.Sprintf(`"%c%d"`, prefix, i); !strings.Contains(text, key) {
				t.Errorf("%s was not reached", key)
			}
		}
	}
}

func TestTheSeedDecides(t *testing.T) {
	draw := func(seed uint64) []string { return walks(t, `{}`, grammar.Options{}, seed, 20) }
	if !slices.Equal(draw(1), draw(1)) || slices.Equal(draw(1), draw(2)) {
		t.Error("outputs must be equal exactly when seeds are")
	}
}

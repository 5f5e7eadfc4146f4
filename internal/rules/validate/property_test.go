package validate_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/cli/randomwalk"
	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/testkit/testvocab"
	"logitgate/vocab"
)

var randomSchemas = flag.Int("schemas", 400, "how many random schemas to try")

// walks returns outputs of the engine's masks, or none if it refuses the schema.
func walks(t *testing.T, compiler *grammar.Compiler, v *vocab.Vocabulary, schema string, objects validate.Objects, count int) (outputs []string) {
	t.Helper()
	options := grammar.Options{Order: grammar.AnyOrder, OpenObjects: objects == validate.Open}
	source, err := grammar.Parse(grammar.Spec{Kind: grammar.JSONSchema, Text: schema, Options: options})
	if err != nil {
		return nil
	}
	g, err := compiler.Compile(source)
	if err != nil {
		return nil
	}
	walker, err := randomwalk.New(v, g, schema, 1)
	if err != nil {
		t.Fatal(err)
	}
	for range count {
		if text, err := walker.Walk(); err == nil {
			outputs = append(outputs, text)
		} else if !errors.Is(err, randomwalk.ErrUnfinished) {
			t.Fatal(err)
		}
	}
	return outputs
}

// randomSchema dwells on objects and on what merges them, from so few keys that they often meet.
func randomSchema(r *rand.Rand, depth int) string {
	pick := func(words string) string { return strings.Fields(words)[r.IntN(len(strings.Fields(words)))] }
	if depth == 0 {
		return pick(`{} {"type":"integer"} {"type":"object"} {"const":1} {"enum":["a",{"a":1}]} {"required":["c"]} {"properties":{"b":{}}}`)
	}
	var members []string
	keywords := strings.Fields(`"type":"object" "properties":{KEY:SUB} "properties":{"a":SUB,"b":SUB} "required":[KEY] "allOf":[SUB,SUB]
		"anyOf":[SUB,SUB] "oneOf":[SUB,SUB] "not":SUB "if":SUB,"then":SUB,"else":SUB "dependentSchemas":{KEY:SUB} "dependentRequired":{"a":["b"]}
		"patternProperties":{"^a":SUB} "additionalProperties":SUB "additionalProperties":false "unevaluatedProperties":SUB
		"unevaluatedProperties":false "items":SUB "prefixItems":[SUB] "contains":SUB "unevaluatedItems":SUB
		"minProperties":2 "minItems":2 "propertyNames":{"maxLength":1} "properties":{"c":SUB},"anyOf":[SUB,SUB]`)
	for range 1 + r.IntN(3) {
		member := strings.Replace(keywords[r.IntN(len(keywords))], "KEY", pick(`"a" "b" "c"`), 1)
		for strings.Contains(member, "SUB") {
			member = strings.Replace(member, "SUB", randomSchema(r, r.IntN(depth)), 1)
		}
		members = append(members, member)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func TestWhatAMaskAllowsIsValid(t *testing.T) {
	v := testvocab.Small()
	compiler := grammar.NewCompiler(v, 0)
	var schemas []string
	for format := range strings.FieldsSeq(`date-time date time duration email idn-email hostname idn-hostname ipv4 ipv6 uri
		uri-reference iri iri-reference uuid uri-template json-pointer relative-json-pointer regex`) {
		schemas = append(schemas, `{"type": "array", "minItems": 10, "items": {"type": "string", "format": "`+format+`"}}`)
	}
	schemas = append(schemas,
		`{"unevaluatedProperties": false, "anyOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]}`,
		`{"oneOf": [{"type": "object"}, {"dependentRequired": {"a": ["b"]}, "enum": ["a", {"a": 1}]}]}`)
	count := *randomSchemas
	if testing.Short() {
		count /= 10
	}
	for seed := range count {
		schemas = append(schemas, randomSchema(rand.New(rand.NewPCG(uint64(seed), 0)), 3))
	}
	checked := 0
	for _, schema := range schemas {
		for _, objects := range []validate.Objects{validate.Open, validate.Closed} {
			for _, text := range walks(t, compiler, v, schema, objects, 8) {
				checked++
				if problems := compile(t, schema, objects).Validate(t.Context(), text); problems != nil {
					t.Errorf("%s, reading %d:\n%.300s\n%s", schema, objects, strings.Join(strings.Fields(text), " "), problems)
					break
				}
			}
		}
	}
	if checked < 10*len(schemas) {
		t.Errorf("only %d outputs were checked", checked)
	}
}

func TestSpoiledValuesComeBack(t *testing.T) {
	v, s := testvocab.Small(), compile(t, editor, validate.Closed)
	r := rand.New(rand.NewPCG(1, 0))
	wrappers := []string{"%s", "```json\n%s\n```", `<tool_call>{"name": "edit", "arguments": %s}</tool_call>`, "%s<|call|>"}
	for _, text := range walks(t, grammar.NewCompiler(v, 0), v, editor, validate.Closed, 200) {
		root, _ := validate.Parse(text)
		want := string(jsonvalue.AppendCompact(nil, root))
		objects := []*jsonvalue.Value{root}
		if edits := root.Get("edits"); edits != nil {
			objects = append(objects, slices.DeleteFunc(slices.Clone(edits.Items), func(v *jsonvalue.Value) bool { return v.Kind != jsonvalue.Object })...)
		}
		for _, object := range objects {
			for i, member := range object.Members {
				if alias := map[string]string{"path": "file", "edits": "changes", "old": "before"}[member.Name]; alias != "" && r.IntN(2) == 0 {
					object.Members[i].Name = alias
				}
			}
			invented := jsonvalue.Member{Name: "invented", Value: &jsonvalue.Value{Kind: jsonvalue.True}}
			object.Members = slices.Insert(object.Members, r.IntN(len(object.Members)+1), invented)
		}
		spoiled := fmt.Sprintf(wrappers[r.IntN(len(wrappers))], jsonvalue.AppendCompact(nil, root))
		got := s.Receive(t.Context(), spoiled, editorHints)
		if got.Text != want || got.Problems != nil || strings.Count(describe(got.Repairs), "invented_key") != len(objects) {
			t.Fatalf("%s\n got %+v\nwant %s", spoiled, got, want)
		}
	}
}

func FuzzReceive(f *testing.F) {
	f.Add(editor, `{"path": "a"}`)
	f.Add(editor, "Look:\n```json\n{\"file\": \"\\u{e9}\", \"mode\": \"insert</parameter>\", \"changes\": [{\"x\": 1.0}]}\n```")
	f.Add(pets, `<tool_call>{"name": "edit", "arguments": {"kind": "cat", "tricks": ["\ud83dude00"]}}</tool_call>`)
	for seed := range 20 {
		f.Add(randomSchema(rand.New(rand.NewPCG(uint64(seed), 0)), 3), `{"a": {"b": 1, "z": [{}]}, "c": 1}`)
	}
	f.Fuzz(func(t *testing.T, schema, text string) {
		s, err := validate.Compile(t.Context(), schema, validate.Closed)
		if err != nil {
			return
		}
		got := s.Receive(t.Context(), text, editorHints)
		switch {
		case (got.Repairs == nil) != (got.Text == text):
			t.Errorf("the repairs do not match the change: %+v", got)
		case s.Validate(t.Context(), text) == nil && got.Text != text:
			t.Errorf("a valid text was changed: %+v", got)
		case (got.Problems == nil) != (s.Validate(t.Context(), got.Text) == nil):
			t.Errorf("the problems are not those of the text: %+v", got)
		}
	})
}

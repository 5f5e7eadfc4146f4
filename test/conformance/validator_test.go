package conformance

import (
	"fmt"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"logitgate/grammar"
	"logitgate/internal/cli/randomwalk"
	"logitgate/vocab"
)

// A validator judges texts with code that shares nothing with the engine.
type validator struct{ schema *jsonschema.Schema }

// newValidator reads a schema without $schema by the latest draft under which it is well formed.
func newValidator(schemaText string) (*validator, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(schemaText))
	if err != nil {
		return nil, err
	}
	if root, _ := document.(map[string]any); root["$schema"] == nil {
		spellOutNullable(document)
	}
	for _, draft := range []*jsonschema.Draft{jsonschema.Draft2020, jsonschema.Draft2019, jsonschema.Draft7, jsonschema.Draft4} {
		compiler := jsonschema.NewCompiler()
		compiler.DefaultDraft(draft)
		compiler.AssertFormat()
		compiler.UseLoader(jsonschema.SchemeURLLoader{}) // loads nothing
		compiler.UseRegexpEngine(compileECMA)
		for _, nonstandard := range []string{"period", "semver"} {
			compiler.RegisterFormat(&jsonschema.Format{Name: nonstandard, Validate: func(any) error { return nil }})
		}
		const location = "logitgate://test/schema.json"
		if err := compiler.AddResource(location, document); err != nil {
			return nil, err
		}
		var schema *jsonschema.Schema
		if schema, err = compiler.Compile(location); err == nil {
			return &validator{schema}, nil
		}
	}
	return nil, err
}

// spellOutNullable rewrites OpenAPI's nullable, which the validator does not know, as a list of types.
func spellOutNullable(v any) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			spellOutNullable(item)
		}
	case map[string]any:
		if name, ok := v["type"].(string); ok && name != "null" && v["nullable"] == true {
			v["type"] = []any{name, "null"}
		}
		for _, member := range v {
			spellOutNullable(member)
		}
	}
}

func (v *validator) validate(text string) error {
	instance, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return err
	}
	return v.schema.Validate(instance)
}

type ecmaPattern struct{ *regexp2.Regexp }

func compileECMA(pattern string) (jsonschema.Regexp, error) {
	re, err := regexp2.Compile(pattern, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = 2 * time.Second // it backtracks
	return ecmaPattern{re}, nil
}

func (p ecmaPattern) MatchString(s string) bool {
	matched, err := p.Regexp.MatchString(s)
	return matched && err == nil
}

func compile(compiler *grammar.Compiler, spec grammar.Spec) (*grammar.Grammar, error) {
	source, err := grammar.Parse(spec)
	if err != nil {
		return nil, err
	}
	return compiler.Compile(source)
}

// walk returns random outputs of a grammar, up to the first that fails or that the validator, if any, rejects.
func walk(v *vocab.Vocabulary, g *grammar.Grammar, spec grammar.Spec, oracle *validator, count int) ([]string, error) {
	walker, err := randomwalk.New(v, g, spec.Text, 1)
	if err != nil {
		return nil, err
	}
	var outputs []string
	for range count {
		text, err := walker.Walk()
		if err != nil {
			return outputs, err
		}
		if oracle != nil {
			if err := oracle.validate(text); err != nil {
				return outputs, fmt.Errorf("invalid output %.300q: %.600s", text, err.Error())
			}
		}
		outputs = append(outputs, text)
	}
	return outputs, nil
}

// Package validator judges JSON texts against a schema, with code that shares nothing with the engine.
// Tests hold the engine's outputs and verdicts against it.
package validator

import (
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

// matchTimeout ends a pattern's backtracking. It leaves room for a busy machine.
const matchTimeout = 20 * time.Second

// drafts are tried in this order on a schema that has no $schema.
var drafts = []*jsonschema.Draft{jsonschema.Draft2020, jsonschema.Draft2019, jsonschema.Draft7, jsonschema.Draft4}

// A Schema is a compiled JSON Schema, with its formats asserted. It is safe for concurrent use.
type Schema struct{ compiled *jsonschema.Schema }

// Compile reads a schema. One without $schema is read by the latest draft under which it is well formed.
func Compile(text string) (*Schema, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	if root, _ := document.(map[string]any); root["$schema"] == nil {
		spellOutNullable(document)
	}
	for _, draft := range drafts {
		var compiled *jsonschema.Schema
		compiled, err = compileAs(draft, document)
		if err == nil {
			return &Schema{compiled}, nil
		}
	}
	return nil, err
}

// Validate returns why a text is not a valid instance, or nil. For well-formed JSON that is a *jsonschema.ValidationError.
func (s *Schema) Validate(text string) error {
	instance, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return err
	}
	return s.compiled.Validate(instance)
}

func compileAs(draft *jsonschema.Draft, document any) (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(draft)
	compiler.AssertFormat()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // loads nothing
	compiler.UseRegexpEngine(compileECMA)
	// The library checks these formats, which no draft defines.
	for _, name := range []string{"period", "semver"} {
		compiler.RegisterFormat(&jsonschema.Format{Name: name, Validate: func(any) error { return nil }})
	}
	const location = "logitgate://test/schema.json"
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	return compiler.Compile(location)
}

// spellOutNullable rewrites OpenAPI's nullable, which the library does not know, as a list of types.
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

// An ecmaPattern is a regular expression with JavaScript's meaning, which JSON Schema asks for.
type ecmaPattern struct{ *regexp2.Regexp }

func compileECMA(pattern string) (jsonschema.Regexp, error) {
	re, err := regexp2.Compile(pattern, regexp2.ECMAScript|regexp2.Unicode)
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = matchTimeout
	return ecmaPattern{re}, nil
}

// MatchString asks Go's own engine if backtracking takes too long. That differs only in what is a blank or a line's end.
func (p ecmaPattern) MatchString(s string) bool {
	matched, err := p.Regexp.MatchString(s)
	if err != nil {
		matched, _ = regexp.MatchString(p.String(), s) // no match if it cannot read the pattern
	}
	return matched
}

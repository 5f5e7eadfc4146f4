package cfgtest

import (
	"encoding/json"
	"strconv"
	"strings"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
	"logitgate/internal/testkit/validator"
)

type object = map[string]any

var typeNames = map[schema.Types]string{
	schema.Null: "null", schema.Boolean: "boolean", schema.Integer: "integer", schema.Number: "number",
	schema.String: "string", schema.Array: "array", schema.Object: "object",
}

func (r *recogniser) isValue(n *cfg.Node, text string) bool {
	if !json.Valid([]byte(text)) || strings.TrimSpace(text) != text {
		return false
	}
	if r.validators[n] == nil {
		r.validators[n] = newValidator(n)
	}
	return r.validators[n].Validate(text) == nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newValidator(n *cfg.Node) *validator.Schema {
	w := writer{definitions: object{}, closed: !n.Options.Open}
	root := w.reference(n.Schema.Root)
	root["$defs"] = w.definitions
	return must(validator.Compile(string(must(json.Marshal(root)))))
}

// A writer turns a parsed schema back into JSON, with a definition for each subschema.
type writer struct {
	definitions object
	closed      bool
}

func (w writer) reference(s *schema.Schema) object {
	name := strconv.Itoa(s.Serial())
	if w.definitions[name] == nil {
		w.definitions[name] = false
		if s.Types != 0 && (s.Enum == nil || len(s.Enum) > 0) {
			w.definitions[name] = w.keywords(s)
		}
	}
	return object{"$ref": "#/$defs/" + name}
}

func (w writer) keywords(s *schema.Schema) object {
	out := object{}
	one := func(keyword string, sub *schema.Schema) {
		if sub != nil {
			out[keyword] = w.reference(sub)
		}
	}
	push := func(keyword string, item any) {
		items, _ := out[keyword].([]any)
		out[keyword] = append(items, item)
	}
	list := func(keyword string, subs ...*schema.Schema) {
		for _, sub := range subs {
			push(keyword, w.reference(sub))
		}
	}
	named := func(keyword string, subs []schema.Named) {
		members := object{}
		for _, sub := range subs {
			members[sub.Name] = w.reference(sub.Schema)
		}
		out[keyword] = members
	}
	for bit, name := range typeNames {
		if s.Types&bit != 0 {
			push("type", name)
		}
	}
	for _, value := range s.Enum {
		push("enum", json.RawMessage(jsonvalue.AppendCompact(nil, value)))
	}
	if s.Ref != nil {
		list("allOf", s.Ref)
	}
	list("allOf", s.AllOf...)
	list("anyOf", s.AnyOf...)
	list("oneOf", s.OneOf...)
	one("not", s.Not)
	one("if", s.If)
	one("then", s.Then)
	one("else", s.Else)
	if s.Numbers != nil {
		writeNumbers(out, s.Numbers)
	}
	if t := s.Strings; t != nil {
		out["minLength"] = t.MinLength
		out["maxLength"] = t.MaxLength
		out["pattern"] = t.Pattern
		out["format"] = t.Format
	}
	if a := s.Arrays; a != nil {
		list("prefixItems", a.PrefixItems...)
		one("items", a.Items)
		one("contains", a.Contains)
		one("unevaluatedItems", a.Unevaluated)
		out["minItems"] = a.MinItems
		out["maxItems"] = a.MaxItems
		out["uniqueItems"] = a.UniqueItems
		out["minContains"] = a.MinContains
		out["maxContains"] = a.MaxContains
	}
	if o := s.Objects; o != nil {
		if w.closed && len(o.Properties) > 0 {
			out["additionalProperties"] = false
		}
		named("properties", o.Properties)
		named("patternProperties", o.PatternProperties)
		named("dependentSchemas", o.DependentSchemas)
		one("additionalProperties", o.Additional)
		one("propertyNames", o.PropertyNames)
		one("unevaluatedProperties", o.Unevaluated)
		for _, name := range o.Required {
			push("required", name)
		}
		dependencies := object{}
		for _, dependency := range o.DependentRequired {
			dependencies[dependency.Name] = append([]string{}, dependency.Required...)
		}
		out["minProperties"] = o.MinProperties
		out["maxProperties"] = o.MaxProperties
		out["dependentRequired"] = dependencies
	}
	return out
}

func writeNumbers(out object, n *schema.Numbers) {
	if n.Min != nil {
		keyword := "minimum"
		if n.ExclusiveMin {
			keyword = "exclusiveMinimum"
		}
		out[keyword] = json.Number(n.Min.String())
	}
	if n.Max != nil {
		keyword := "maximum"
		if n.ExclusiveMax {
			keyword = "exclusiveMaximum"
		}
		out[keyword] = json.Number(n.Max.String())
	}
	if n.MultipleOf != nil {
		out["multipleOf"] = json.Number(n.MultipleOf.String())
	}
}

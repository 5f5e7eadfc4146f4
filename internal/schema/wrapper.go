package schema

import (
	"slices"

	"logitgate/internal/jsonvalue"
)

var (
	// schemaKeys hold the schema itself in a response format or a tool of OpenAI, Anthropic, Gemini or MCP.
	schemaKeys = []string{"schema", "parameters", "input_schema", "inputSchema", "parametersJsonSchema"}
	// layerKeys hold a further layer of wrapper.
	layerKeys = []string{"json_schema", "function", "response_format", "format"}
	// wrapperTypes are the values of a wrapper's "type", none of which is a JSON type.
	wrapperTypes = []string{"json_schema", "json_object", "function", "custom"}
	// wrapperSigns tell a wrapper that has lost its schema from the schema that allows everything.
	wrapperSigns = []string{"type", "name", "strict", "tools", "functions", "outputSchema"}
)

// What OpenAI means by JSON mode, and by a function without parameters.
const (
	anyObject   = `{"type": "object"}`
	emptyObject = `{"type": "object", "properties": {}, "additionalProperties": false}`
)

// unwrap returns the schema inside an API's wrapper, or v if it is none. Its place may already show that v wraps.
func (r *reader) unwrap(v *jsonvalue.Value, wraps bool) *jsonvalue.Value {
	var inner []jsonvalue.Member
	asserts := false
	for _, member := range v.Members {
		switch {
		case isAssertion(member):
			asserts = true
		case slices.Contains(schemaKeys, member.Name) || slices.Contains(layerKeys, member.Name):
			inner = append(inner, member)
		case slices.Contains(wrapperSigns, member.Name):
			wraps = true
		}
	}

	switch {
	case asserts:
		for _, member := range inner {
			if member.Value.Kind == jsonvalue.Object {
				r.note(member.Value, "%q is ignored: the keywords beside it make this object a schema, not a wrapper", member.Name)
			}
		}
	case len(inner) > 1:
		r.fail(Malformed, v, "this wrapper has both %q and %q; pass the schema itself", inner[0].Name, inner[1].Name)
	case len(inner) == 1:
		return r.unwrap(inner[0].Value, slices.Contains(layerKeys, inner[0].Name))
	case stringMember(v, "type") == "json_object":
		return implied(anyObject)
	case stringMember(v, "name") != "" && isFunction(v):
		return implied(emptyObject)
	case wraps:
		r.fail(Malformed, v, "this looks like a tool or a response format, but it holds no single schema")
	}
	return v
}

// isAssertion reports whether a member constrains a value, which no member of a wrapper does.
func isAssertion(member jsonvalue.Member) bool {
	switch member.Name {
	case "format":
		return member.Value.Kind != jsonvalue.Object
	case "type":
		return !slices.Contains(wrapperTypes, member.Value.Text)
	}
	k, known := keywordByName[member.Name]
	return known && k < annotation
}

// Resembles reports whether v looks meant as a schema: it is a boolean, an empty object, or an object with
// $schema, a keyword that is no annotation, or a wrapper's member. Any other object would allow everything.
func Resembles(v *jsonvalue.Value) bool {
	if v.Kind != jsonvalue.Object {
		return v.Kind == jsonvalue.True || v.Kind == jsonvalue.False
	}
	return len(v.Members) == 0 || slices.ContainsFunc(v.Members, func(m jsonvalue.Member) bool {
		k, known := keywordByName[m.Name]
		return known && k < annotation || m.Name == "$schema" || slices.Contains(slices.Concat(schemaKeys, layerKeys), m.Name)
	})
}

func isFunction(v *jsonvalue.Value) bool {
	return stringMember(v, "type") == "function" || v.Parent != nil && v.Parent.Get("function") == v
}

func implied(text string) *jsonvalue.Value {
	v, _ := jsonvalue.Parse(text) // a constant
	return v
}

package bundle

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// IsOpenAPI reports whether a document describes an API, or holds the components of one. With a $ref at its top it is a schema.
func IsOpenAPI(document *jsonvalue.Value) bool {
	return (version(document) != "" || document.At("components", "schemas") != nil) && !schema.Asserts(document)
}

// version takes a number too, which is what YAML makes of 3.1.
func version(document *jsonvalue.Value) string {
	if declared := cmp.Or(document.At("openapi"), document.At("swagger")); declared != nil {
		return declared.Text
	}
	return ""
}

// MetaSchema returns the URI of the draft that applies to the schemas in a document that do not declare one. OpenAPI
// has JSON Schema's own from 3.1 on, in which nullable has no effect. What came before is read as if it had no draft.
func MetaSchema(document *jsonvalue.Value) string {
	v := version(document)
	if !IsOpenAPI(document) || v == "" || v == "3" || strings.HasPrefix(v, "2") || strings.HasPrefix(v, "3.0") {
		return schema.NoMetaSchema
	}
	if dialect := document.GetText("jsonSchemaDialect"); strings.Contains(dialect, "json-schema.org/") {
		return dialect
	}
	return "https://json-schema.org/draft/2020-12/schema"
}

// Components returns the named schemas of an OpenAPI document. Its errors are of type *Error.
func (f *Files) Components(document *jsonvalue.Value) ([]jsonvalue.Member, error) {
	all := cmp.Or(document.At("components", "schemas"), document.At("definitions"))
	if ref := all.Get("$ref"); ref.Is(jsonvalue.String) { // a split document may keep the list in a file of its own
		path, pointer, _ := strings.Cut(ref.Text, "#")
		other, err := f.find(ref, path)
		if err != nil {
			return nil, &Error{f.placeOf(ref), refusal.Unsupported, err.Error()}
		}
		all = Find(other, pointer)
	}
	if len(all.AsMembers()) == 0 {
		const message = "this OpenAPI document has no components.schemas; name a schema by its pointer, as in FILE#/paths/…/schema"
		return nil, &Error{f.placeOf(document), refusal.Malformed, message}
	}
	if all.Repeats {
		return nil, &Error{f.placeOf(all), refusal.Malformed, "two schemas have the same name: remove one"}
	}
	isExtension := func(m jsonvalue.Member) bool { return strings.HasPrefix(m.Name, "x-") }
	return slices.DeleteFunc(slices.Clone(all.Members), isExtension), nil
}

// Find returns the value at a JSON pointer, or nil.
func Find(v *jsonvalue.Value, pointer string) *jsonvalue.Value {
	for token := range jsontext.Pointer(pointer).Tokens() {
		v = child(v, token)
	}
	return v
}

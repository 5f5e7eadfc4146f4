package schema

import (
	"strings"

	"logitgate/internal/spec/jsonvalue"
)

// ReadAsWritten reads the schema v for tools that speak about its text. Unlike Parse it takes off no wrapper, and
// keeps identical subschemas apart, so that each has its own Source. Pointers start at the document that holds v.
// Its errors are of type *refusal.Error.
func ReadAsWritten(v *jsonvalue.Value) (*Schema, []Note, error) {
	r := reader{interner: interner{apart: true}}
	root := r.document(v)
	if r.err != nil {
		return nil, nil, r.err
	}
	return root, r.notes, nil
}

// Annotates reports whether a schema's member only describes it: it does not constrain, name or hold schemas.
func Annotates(name string) bool {
	k, known := keywordByName[name]
	if !known || name == "$comment" {
		return true
	}
	return k == annotation && !strings.HasPrefix(name, "$") // the others with a $ name a schema
}

// Package constraint writes the schemas and grammars by which a backend is to mask.
//
// Masks and checks must read a schema alike, or the mask lets the model write what the check then refuses. Both take
// objects as closed, unless the request says otherwise. Engines differ in their own reading, so SpellClosed rewrites
// a schema to say outright what closed means for it.
//
// An Opener gives chosen enums room for a word of the model's own, in the schema for the mask alone.
//
// An engine masks a reply by one constraint, so a request with both tools and an answer takes two passes. If the
// model's tool-call format is known, a Joint writes one grammar that allows either.
package constraint

import (
	"logitgate/internal/spec/envelope"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// NoArguments is the schema of a tool that takes none. It has properties, since some chat templates fail without.
var NoArguments = jsonvalue.MustParse(`{"type": "object", "properties": {}, "additionalProperties": false}`)

// Arguments returns the schema that a tool's parameters stand for, which may be nil. As in a tools spec, arguments
// are always an object.
func Arguments(parameters *jsonvalue.Value) *jsonvalue.Value {
	if parameters == nil {
		return NoArguments
	}
	if parameters.Get("type").Is(jsonvalue.Null) || schema.OmitsType(parameters) {
		return parameters.With("type", jsonvalue.NewString("object"))
	}
	return parameters
}

// Unwrap takes a provider's wrapper off a schema, as validation does. To a stock engine, the wrapper allows any JSON.
func Unwrap(written *jsonvalue.Value) *jsonvalue.Value {
	found, err := envelope.Read(written, schema.Asserts)
	switch {
	case err != nil:
		return written
	case len(found.Answers) == 1:
		return found.Answers[0].Schema
	case len(found.Tools) == 1 && found.Tools[0].Input != nil:
		return found.Tools[0].Input
	}
	return written
}

// IsObject reports whether a schema, which may be nil, says at its top that it allows only objects.
func IsObject(s *jsonvalue.Value) bool { return s.GetText("type") == "object" }

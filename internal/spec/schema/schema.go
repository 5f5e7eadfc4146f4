package schema

import (
	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/jsonvalue"
)

// Unbounded is the upper count of a schema that states none. Larger stated counts are read as this too.
const Unbounded = 1<<31 - 1

// Types is a set of JSON types.
type Types uint8

// The JSON types. Integer is the part of Number without a fraction; a set with Number has no Integer bit.
const (
	Null Types = 1 << iota
	Boolean
	Integer
	Number
	String
	Array
	Object

	AnyType = Null | Boolean | Number | String | Array | Object
)

// A Schema is one schema object or boolean. References are resolved, so schemas form a graph.
// An absent subschema is nil. The schema false has no Types.
type Schema struct {
	Types        Types
	BareIntegers bool               // draft 4, where 1.0 is not an integer
	Enum         []*jsonvalue.Value // enum and const together; nil when both are absent; may repeat a value

	Ref                 *Schema
	AllOf, AnyOf, OneOf []*Schema
	Not, If, Then, Else *Schema

	Numbers *Numbers // each of these four is nil when the schema has none of its keywords
	Strings *Strings
	Arrays  *Arrays
	Objects *Objects

	source *jsonvalue.Value
	serial int
}

// Serial numbers the schemas of a document from 0 to below its Count, so that a slice can stand in for a map.
func (s *Schema) Serial() int { return s.serial }

// Pointer returns the schema's JSON pointer in the text. Identical subschemas are one Schema, which has the
// pointer of one of them. It searches the document, so call it only for a message.
func (s *Schema) Pointer() string {
	if s.source == nil {
		return ""
	}
	return s.source.Pointer()
}

// Source returns the value that the schema was read from, with its annotations and whatever its draft ignores.
func (s *Schema) Source() *jsonvalue.Value { return s.source }

// Numbers holds the keywords that apply to numbers.
type Numbers struct {
	Min, Max                   *decimal.Decimal // the tighter of the inclusive and the exclusive bound
	ExclusiveMin, ExclusiveMax bool
	MultipleOf                 *decimal.Decimal
}

// Strings holds the keywords that apply to strings.
type Strings struct {
	MinLength, MaxLength int
	Pattern              string // not yet parsed; the empty pattern matches everything
	Format               string // a standard format's name, or empty
}

// Arrays holds the keywords that apply to arrays.
type Arrays struct {
	PrefixItems              []*Schema
	Items                    *Schema // those after PrefixItems
	MinItems, MaxItems       int
	Contains                 *Schema
	MinContains, MaxContains int
	UniqueItems              bool
	Unevaluated              *Schema
}

// Objects holds the keywords that apply to objects.
type Objects struct {
	Properties                   []Named // in declared order
	PatternProperties            []Named
	Additional                   *Schema
	Required                     []string
	PropertyNames                *Schema
	MinProperties, MaxProperties int
	DependentRequired            []Dependency
	DependentSchemas             []Named
	Unevaluated                  *Schema
}

// Named is a subschema with the key or pattern that selects it.
type Named struct {
	Name   string
	Schema *Schema
}

// A Dependency lists the keys that must be present when Name is.
type Dependency struct {
	Name     string
	Required []string
}

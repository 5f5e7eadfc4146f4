package schema

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"

	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/jsonvalue"
)

// An interner keeps one Schema for each distinct content. It tells them apart by an encoding in which a
// subschema is its serial number. The encodings, one after another, are also what the digest is taken of.
type interner struct {
	encoded []byte
	count   int // of the schemas kept
	byHash  map[uint64]interned
	byTypes [2 * Object][2]*Schema // without and with BareIntegers
	links   []link
	scratch []byte // for encoding a value of an enum
	apart   bool   // share nothing, so that each Schema has its own place in the text
}

type interned struct {
	schema     *Schema
	start, end int // in encoded
}

// A link is a Ref to fill in once its target has been read.
type link struct {
	from   *Schema
	target target
}

var hashSeed = maphash.MakeSeed()

// typeOnly is intern for the commonest schemas, those that state nothing but their types.
func (n *interner) typeOnly(s *Schema) *Schema {
	shared := &n.byTypes[s.Types][bit(s.BareIntegers)]
	if *shared == nil || n.apart {
		*shared = n.intern(s, noTarget)
	}
	return *shared
}

// intern returns the Schema with the content of s and the given target of its Ref. It does not keep s.
func (n *interner) intern(s *Schema, to target) *Schema {
	start := len(n.encoded)
	n.encode(s, to)
	hash := maphash.Bytes(hashSeed, n.encoded[start:])
	known, ok := n.byHash[hash]
	if ok && !n.apart && bytes.Equal(n.encoded[known.start:known.end], n.encoded[start:]) {
		n.encoded = n.encoded[:start] // a repeat leaves no trace in the digest
		return known.schema
	}
	shared := new(*s)
	shared.serial = n.count
	n.count++
	put(&n.byHash, hash, interned{shared, start, len(n.encoded)})
	if to != noTarget {
		n.links = append(n.links, link{shared, to})
	}
	return shared
}

// encode appends all that the fields of s hold. Each list has its length before it, so no two contents have one encoding.
func (n *interner) encode(s *Schema, to target) {
	n.putInts(int(s.Types), int(to-noTarget))
	n.putFlags(s.BareIntegers, s.Enum != nil, s.Numbers != nil, s.Strings != nil, s.Arrays != nil, s.Objects != nil)
	n.putInts(len(s.Enum))
	for _, v := range s.Enum {
		n.scratch = jsonvalue.AppendCompact(n.scratch[:0], v)
		n.putInts(len(n.scratch))
		n.encoded = append(n.encoded, n.scratch...)
	}
	n.putSchemas(s.AllOf)
	n.putSchemas(s.AnyOf)
	n.putSchemas(s.OneOf)
	n.putSchema(s.Not, s.If, s.Then, s.Else)

	if x := s.Numbers; x != nil {
		n.putFlags(x.ExclusiveMin, x.ExclusiveMax)
		n.putStrings(numberText(x.Min), numberText(x.Max), numberText(x.MultipleOf))
	}
	if x := s.Strings; x != nil {
		n.putInts(x.MinLength, x.MaxLength)
		n.putStrings(x.Pattern, x.Format)
	}
	if x := s.Arrays; x != nil {
		n.putInts(x.MinItems, x.MaxItems, x.MinContains, x.MaxContains, bit(x.UniqueItems))
		n.putSchemas(x.PrefixItems)
		n.putSchema(x.Items, x.Contains, x.Unevaluated)
	}
	if x := s.Objects; x != nil {
		n.putInts(x.MinProperties, x.MaxProperties, len(x.Required), len(x.DependentRequired))
		n.putStrings(x.Required...)
		for _, dependency := range x.DependentRequired {
			n.putStrings(dependency.Name)
			n.putInts(len(dependency.Required))
			n.putStrings(dependency.Required...)
		}
		n.putNamed(x.Properties)
		n.putNamed(x.PatternProperties)
		n.putNamed(x.DependentSchemas)
		n.putSchema(x.Additional, x.PropertyNames, x.Unevaluated)
	}
}

func (n *interner) putInts(numbers ...int) {
	for _, number := range numbers {
		n.encoded = binary.AppendUvarint(n.encoded, uint64(number))
	}
}

func (n *interner) putFlags(flags ...bool) {
	set := 0
	for i, flag := range flags {
		set |= bit(flag) << i
	}
	n.putInts(set)
}

func (n *interner) putStrings(texts ...string) {
	for _, text := range texts {
		n.putInts(len(text))
		n.encoded = append(n.encoded, text...)
	}
}

// putSchema encodes a fixed number of optional subschemas.
func (n *interner) putSchema(schemas ...*Schema) {
	for _, s := range schemas {
		if s == nil {
			n.putInts(0)
		} else {
			n.putInts(s.serial + 1)
		}
	}
}

func (n *interner) putSchemas(list []*Schema) {
	n.putInts(len(list))
	n.putSchema(list...)
}

func (n *interner) putNamed(list []Named) {
	n.putInts(len(list), bit(list != nil))
	for _, named := range list {
		n.putStrings(named.Name)
		n.putSchema(named.Schema)
	}
}

func numberText(number *decimal.Decimal) string {
	if number == nil {
		return ""
	}
	return number.String()
}

func bit(flag bool) int {
	if flag {
		return 1
	}
	return 0
}

package schema

import (
	"iter"
	"slices"

	"logitgate/internal/spec/refusal"
)

// MaxNesting bounds the references and applicators that are nested on one value, so that code may recurse over them.
const MaxNesting = 2000

// InPlace returns the subschemas that apply to the same value as s: the target of $ref, and those under
// if, then, else, not, allOf, anyOf, oneOf and dependentSchemas.
func (s *Schema) InPlace() []*Schema {
	found := slices.Concat([]*Schema{s.Ref, s.If, s.Then, s.Else, s.Not}, s.AllOf, s.AnyOf, s.OneOf)
	if s.Objects != nil {
		found = appendNamed(found, s.Objects.DependentSchemas)
	}
	return withoutAbsent(found)
}

// Conditionals returns those of InPlace that apply only if the value meets a condition: then, else and dependentSchemas.
func (s *Schema) Conditionals() []*Schema {
	found := []*Schema{s.Then, s.Else}
	if s.Objects != nil {
		found = appendNamed(found, s.Objects.DependentSchemas)
	}
	return withoutAbsent(found)
}

// Children returns the subschemas that apply to the items, keys and members of a value.
func (s *Schema) Children() []*Schema {
	var found []*Schema
	if a := s.Arrays; a != nil {
		found = append(found, a.PrefixItems...)
		found = append(found, a.Items, a.Contains, a.Unevaluated)
	}
	if o := s.Objects; o != nil {
		found = appendNamed(found, o.Properties)
		found = appendNamed(found, o.PatternProperties)
		found = append(found, o.Additional, o.PropertyNames, o.Unevaluated)
	}
	return withoutAbsent(found)
}

// Subschemas returns InPlace followed by Children.
func (s *Schema) Subschemas() []*Schema { return append(s.InPlace(), s.Children()...) }

// All yields s and every schema that it reaches, each once, the nearest first.
func (s *Schema) All() iter.Seq[*Schema] {
	return func(yield func(*Schema) bool) {
		queued := map[*Schema]bool{s: true}
		for queue := []*Schema{s}; len(queue) > 0; queue = queue[1:] {
			if !yield(queue[0]) {
				return
			}
			for _, sub := range queue[0].Subschemas() {
				if !queued[sub] {
					queued[sub] = true
					queue = append(queue, sub)
				}
			}
		}
	}
}

// CheckCycles refuses a schema that could apply to one value without end, as {"$ref": "#"} does, or more than
// MaxNesting deep. Once it has passed, code may recurse over InPlace. Its errors are of type *refusal.Error.
func (s *Schema) CheckCycles() error {
	measured := nestings{}
	for sub := range s.All() {
		if _, err := measured.measure(sub, 0); err != nil {
			return err
		}
	}
	return nil
}

// nestings holds the length of the longest chain of InPlace subschemas from each schema, itself included.
type nestings map[*Schema]int

// beingMeasured is the length of a schema on the chain that is being followed. To meet it again is to close a cycle.
const beingMeasured = -1

// measure returns the length of s, which is reached by a chain of the given depth.
func (n nestings) measure(s *Schema, depth int) (int, error) {
	length, known := n[s]
	switch {
	case length == beingMeasured:
		return 0, refusal.New(refusal.Unsupported, refusal.At(s.Pointer()), "this cycle of references enters no property or item")
	case depth+length > MaxNesting:
		const message = "more than %d references and applicators are nested here"
		return 0, refusal.New(refusal.TooLarge, refusal.At(s.Pointer()), message, MaxNesting)
	case known:
		return length, nil
	}
	n[s] = beingMeasured
	length = 1
	for _, sub := range s.InPlace() {
		below, err := n.measure(sub, depth+1)
		if err != nil {
			return 0, err
		}
		length = max(length, below+1)
	}
	n[s] = length
	return length, nil
}

func appendNamed(schemas []*Schema, list []Named) []*Schema {
	for _, named := range list {
		schemas = append(schemas, named.Schema)
	}
	return schemas
}

func withoutAbsent(schemas []*Schema) []*Schema {
	return slices.DeleteFunc(schemas, func(s *Schema) bool { return s == nil })
}

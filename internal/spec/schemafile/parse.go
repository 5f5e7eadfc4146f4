package schemafile

import (
	"cmp"
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// maxParts bounds the references and applicators on one value, as the engine does.
const maxParts = 2000

// Parse reads one of the file's schemas. In the result every cycle enters a property or an item.
// Its errors are of type *refusal.Error.
func (f *File) Parse(v *jsonvalue.Value) (*schema.Schema, []schema.Note, error) {
	root, notes, err := schema.ReadAsWritten(v)
	if err != nil {
		return nil, nil, err
	}
	for i := range notes {
		notes[i].Pointer = cmp.Or(notes[i].Pointer, f.Pointer(v))
	}
	c := cycleCheck{file: f, parts: map[*schema.Schema]int{}, queue: []*schema.Schema{root}}
	for i := 0; i < len(c.queue) && c.err == nil; i++ {
		c.visit(c.queue[i], 0)
	}
	return root, notes, c.err
}

type cycleCheck struct {
	file  *File
	parts map[*schema.Schema]int // how many schemas each brings to its value; 0 while that is being counted
	queue []*schema.Schema
	err   error
}

func (c *cycleCheck) visit(s *schema.Schema, depth int) int {
	parts, seen := c.parts[s]
	if seen && parts == 0 && c.err == nil {
		c.err = c.file.malformed(s.Source(), "the schema refers to itself without entering a property or an item")
	}
	if seen || c.err != nil {
		return parts
	}
	c.parts[s] = 0
	if depth <= maxParts {
		for _, branch := range slices.Concat(s.AnyOf, s.OneOf, Conditionals(s), listed(s.Not, s.If)) {
			parts = max(parts, c.visit(branch, depth+1))
		}
		for _, part := range append(listed(s.Ref), s.AllOf...) {
			parts += c.visit(part, depth+1)
		}
	}
	if max(parts, depth) > maxParts && c.err == nil {
		c.err = c.file.malformed(s.Source(), "more than %d references and applicators apply to one value", maxParts)
	}
	c.parts[s] = parts + 1
	c.queue = append(c.queue, children(s)...)
	return parts + 1
}

// children returns the subschemas for the items, keys and properties of a value.
func children(s *schema.Schema) (all []*schema.Schema) {
	if a := s.Arrays; a != nil {
		all = append(listed(a.Items, a.Contains, a.Unevaluated), a.PrefixItems...)
	}
	if o := s.Objects; o != nil {
		all = append(all, listed(o.Additional, o.PropertyNames, o.Unevaluated)...)
		for _, property := range slices.Concat(o.Properties, o.PatternProperties) {
			all = append(all, property.Schema)
		}
	}
	return all
}

// Conditionals returns the subschemas that apply to a value under then, else or dependentSchemas.
func Conditionals(s *schema.Schema) []*schema.Schema {
	all := listed(s.Then, s.Else)
	if s.Objects != nil {
		for _, dependent := range s.Objects.DependentSchemas {
			all = append(all, dependent.Schema)
		}
	}
	return all
}

func listed(schemas ...*schema.Schema) []*schema.Schema {
	return slices.DeleteFunc(schemas, func(s *schema.Schema) bool { return s == nil })
}

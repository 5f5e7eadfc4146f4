package schemafile

import (
	"cmp"
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// maxParts bounds the schemas that apply to one value together. Lint and translate spell them all out, as Parts.
const maxParts = 2000

// Parse reads one of the file's schemas. In the result every cycle enters a property or an item.
// Its errors are of type *refusal.Error.
func (f *File) Parse(v *jsonvalue.Value) (*schema.Schema, []schema.Note, error) {
	root, notes, err := schema.ReadAsWritten(v)
	if err != nil {
		return nil, nil, err
	}
	if err := root.CheckCycles(); err != nil {
		return nil, nil, err
	}
	counts := partCounts{}
	for s := range root.All() {
		if counts.of(s) > maxParts {
			return nil, nil, f.malformed(s.Source(), "more than %d references and applicators apply to one value", maxParts)
		}
	}
	for i := range notes {
		notes[i].Pointer = cmp.Or(notes[i].Pointer, f.Pointer(v))
	}
	return root, notes, nil
}

// partCounts holds, for each schema, the most subschemas that apply to its value along with it.
type partCounts map[*schema.Schema]int

// of counts all that $ref and allOf bring, and the largest of the alternatives. It stops just past maxParts.
func (c partCounts) of(s *schema.Schema) int {
	count, known := c[s]
	if known {
		return count
	}
	for _, branch := range slices.Concat(s.AnyOf, s.OneOf, s.Conditionals(), []*schema.Schema{s.Not, s.If}) {
		if branch != nil {
			count = max(count, 1+c.of(branch))
		}
	}
	if s.Ref != nil {
		count += 1 + c.of(s.Ref)
	}
	for _, part := range s.AllOf {
		count += 1 + c.of(part)
	}
	c[s] = min(count, maxParts+1)
	return c[s]
}

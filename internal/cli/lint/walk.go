package lint

import (
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
)

// maxShared bounds the schemas that a branch inherits from around it. Past it the branch is judged alone.
const maxShared = 100

// A value is a place that a model fills, with all that is sure to apply there.
type value struct {
	parts     schemafile.Parts
	name      string // of the property that holds it, or holds its array
	depth     int    // how many objects, and arrays directly in arrays, enclose it
	isItem    bool
	avoidable bool // the model can leave it out, or write something else
	inTool    bool
}

// A walker visits each subschema once, nearest to the root first. It keeps out of not, if and conditional schemas,
// which test a value and do not describe it.
type walker struct {
	*linter
	queue      []value
	entered    map[*schema.Schema]bool
	containers map[containerKey]bool
	judged     map[reportKey]bool // checks that need not be repeated for each use of a definition
}

// A containerKey tells a use of an object's definition that adds something to it from one that does not.
type containerKey struct {
	first, last *schema.Schema
	parts       int
}

func (l *linter) walk(root *schema.Schema, inTool bool) {
	w := walker{linter: l, entered: map[*schema.Schema]bool{}, containers: map[containerKey]bool{}, judged: map[reportKey]bool{}}
	w.enter(value{inTool: inTool}, root)
	for len(w.queue) > 0 {
		v := w.queue[0]
		w.queue = w.queue[1:]
		w.visit(v, v.parts)
	}
}

// enter queues a value with the schemas that describe it, unless they have been queued.
func (w *walker) enter(v value, schemas ...*schema.Schema) {
	if len(schemas) > 0 && schemas[0] != nil && !w.entered[schemas[0]] {
		w.entered[schemas[0]] = true
		v.parts = v.parts.With(schemas...)
		w.queue = append(w.queue, v)
	}
}

// visit checks a value, or each branch of it if the parts that were added last make a choice.
func (w *walker) visit(v value, added schemafile.Parts) {
	var branches []*schema.Schema
	for _, part := range added {
		branches = slices.Concat(branches, part.AnyOf, part.OneOf)
	}
	if len(branches) == 0 {
		w.check(v)
		return
	}
	if w.entered[branches[0]] {
		return // another use of the same definition has checked them
	}
	if w.checkConstants(v, branches) {
		return
	}
	// A branch that allows null or free text lets the model out of an enum in another.
	v.avoidable = v.avoidable || slices.ContainsFunc(branches, func(branch *schema.Schema) bool {
		parts := v.parts.With(branch)
		values, first := parts.Enum()
		return first == nil && parts.Types()&(schema.Null|schema.String) != 0 || slices.ContainsFunc(values, isWayOut)
	})
	shared := v.parts
	if len(shared) > maxShared {
		shared = nil
	}
	for _, branch := range branches {
		if !w.entered[branch] {
			w.entered[branch] = true
			v.parts = shared.With(branch)
			w.visit(v, v.parts[len(shared):])
		}
	}
}

// typesOf returns the types that a schema's author had in mind.
func typesOf(parts schemafile.Parts) schema.Types {
	if types := parts.Types(); types != schema.AnyType {
		return types
	}
	return parts.ImpliedTypes()
}

// owner returns the place that makes a value of some type: where a fix belongs.
func (v value) owner(types schema.Types) *jsonvalue.Value {
	for _, part := range v.parts {
		if (schemafile.Parts{part}).ImpliedTypes()&types != 0 {
			return part.Source()
		}
	}
	for _, part := range v.parts {
		if part.Types != schema.AnyType {
			return part.Source()
		}
	}
	return v.parts[0].Source()
}

// check runs the rules on a value that has no choice left.
func (w *walker) check(v value) {
	types := typesOf(v.parts)
	if values, first := v.parts.Enum(); first != nil {
		w.checkEnum(v, values, first.Source())
		return
	}
	w.checkDescription(v, types)
	if types&(schema.Integer|schema.Number) != 0 {
		w.checkNumber(v)
	}
	if types&schema.Array != 0 {
		w.checkArray(v)
	}
	if types&schema.Object == 0 {
		return
	}
	if objects := v.parts.Objects(); len(objects) > 0 {
		key := containerKey{objects[0], objects[len(objects)-1], len(objects)}
		if w.containers[key] {
			return
		}
		w.containers[key] = true
	}
	w.checkObject(v)
}

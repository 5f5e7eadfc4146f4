package validate

import (
	"iter"
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// A part is a schema that applies to a value. The zero part is no schema.
type part struct {
	*schema.Schema
	isCondition bool // it stands under if or contains, at any depth, and so closes nothing
}

// sub returns a subschema of p as a part.
func (p part) sub(s *schema.Schema) part { return part{s, p.isCondition} }

// id is above zero, and differs between parts.
func (p part) id() uint64 {
	switch {
	case p.Schema == nil:
		return 1
	case p.isCondition:
		return 2*uint64(p.Serial()) + 3
	}
	return 2*uint64(p.Serial()) + 2
}

// A choice is parts of which one applies to a value. With the zero part among them, none has to.
type choice []part

// A shape is all the parts that apply to one value once each choice is made, as the engine merges them.
type shape []part

func (j *judge) rootChoices() []choice { return []choice{{{Schema: j.root}}} }

// choicesIn returns what else applies to v because s does.
func (j *judge) choicesIn(v *jsonvalue.Value, s part) (choices []choice) {
	must := func(schemas ...*schema.Schema) {
		for _, sub := range schemas {
			if sub != nil {
				choices = append(choices, choice{s.sub(sub)})
			}
		}
	}
	must(s.Ref)
	must(s.AllOf...)
	switch {
	case s.If == nil:
	case j.passes(v, s.If):
		choices = append(choices, choice{{Schema: s.If, isCondition: true}})
		must(s.Then)
	default:
		must(s.Else)
	}
	if s.Objects != nil {
		for _, dependent := range s.Objects.DependentSchemas {
			if j.has(v, dependent.Name) {
				must(dependent.Schema)
			}
		}
	}
	for _, branches := range [][]*schema.Schema{s.AnyOf, s.OneOf} {
		var c choice
		for _, branch := range branches {
			c = append(c, s.sub(branch))
		}
		if c != nil {
			choices = append(choices, c)
		}
	}
	j.spend(len(choices) + (len(s.AnyOf)+len(s.OneOf))/4)
	return choices
}

// A branchSet says which branches of a choice can give a value its shape.
type branchSet bool

const (
	passing  branchSet = false // those that it passes, when it is known to be valid but for closed objects
	possible branchSet = true  // all of its type, when it is being mended
)

// shapes yields each shape that v gets by making the choices, and those that they lead to.
func (j *judge) shapes(v *jsonvalue.Value, choices []choice, branches branchSet) iter.Seq[shape] {
	return func(yield func(shape) bool) { j.choose(v, choices, nil, branches, yield) }
}

// choose makes the first of the open choices in each way, and goes on to the rest. The shape holds the parts chosen so
// far. The result is false once the search is to stop.
func (j *judge) choose(v *jsonvalue.Value, open []choice, made shape, branches branchSet, yield func(shape) bool) bool {
	j.depth++
	defer func() { j.depth-- }()
	if len(open) == 0 {
		return yield(made)
	}
	for _, s := range open[0] {
		more := true
		switch {
		case !j.spend(2 + (len(made)+len(open))/4):
			return false
		case s.Schema == nil || slices.Contains(made, s):
			more = j.choose(v, open[1:], made, branches, yield)
		case j.hasType(v, s.Schema) && (branches == possible || len(open[0]) == 1 || j.passes(v, s.Schema)):
			grown := append(slices.Clip(made), s)
			next := slices.Concat(j.choicesIn(v, s), j.furtherBranches(v, grown, s), open[1:])
			more = j.choose(v, next, grown, branches, yield)
		}
		if !more {
			return false
		}
	}
	return true
}

// furtherBranches returns a choice of each anyOf branch or none, where several can give v its keys and items.
func (j *judge) furtherBranches(v *jsonvalue.Value, in shape, s part) (choices []choice) {
	if s.AnyOf == nil {
		return nil
	}
	// An unevaluated keyword above sees the keys and items of every branch that passes.
	seesBranches := func(p part) bool { return p.hasUnevaluated() && slices.Contains(j.below(in, p), s) }
	if v.Kind == jsonvalue.Object && s.CombinesBranches() || slices.ContainsFunc(in, seesBranches) {
		for _, branch := range s.AnyOf {
			choices = append(choices, choice{{}, s.sub(branch)})
		}
	}
	return choices
}

func (p part) hasUnevaluated() bool {
	return p.Objects != nil && p.Objects.Unevaluated != nil || p.Arrays != nil && p.Arrays.Unevaluated != nil
}

// keys yields the keys that the shape declares by name.
func (in shape) keys() iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, s := range in {
			for i := 0; s.Objects != nil && i < len(s.Objects.Properties); i++ {
				if !yield(s.Objects.Properties[i].Name) {
					return
				}
			}
		}
	}
}

// below returns the parts of the shape that apply because s does, and s. They are what its unevaluated keywords see.
func (j *judge) below(in shape, s part) shape {
	found := shape{s}
	for i := 0; i < len(found) && j.stuck == nil; i++ {
		subschemas := found[i].InPlace()
		j.spend(len(in) * (1 + (len(subschemas)+len(found))/8))
		for _, other := range in {
			if slices.Contains(subschemas, other.Schema) && !slices.Contains(found, other) {
				found = append(found, other)
			}
		}
	}
	return found
}

// itemChoices returns what applies to an item of an array in the shape.
func (j *judge) itemChoices(in shape, i int) (choices []choice) {
	j.spend(len(in))
	for _, s := range in {
		k := s.Arrays
		if k == nil {
			continue
		}
		if item := itemSchema(k, i); item != nil {
			choices = append(choices, choice{s.sub(item)})
		} else if k.Unevaluated != nil {
			choices = append(choices, j.unevaluatedItem(in, s, i))
		}
		if k.Contains != nil {
			choices = append(choices, choice{{}, {Schema: k.Contains, isCondition: true}})
		}
	}
	return choices
}

// unevaluatedItem returns what applies to an item because s has unevaluatedItems.
func (j *judge) unevaluatedItem(in shape, s part, i int) choice {
	either := choice{s.sub(s.Arrays.Unevaluated)}
	for _, p := range j.below(in, s) {
		switch k := p.Arrays; {
		case k == nil:
		case itemSchema(k, i) != nil || p != s && k.Unevaluated != nil:
			return choice{{}}
		case k.Contains != nil:
			either = append(either, s.sub(k.Contains))
		}
	}
	return either
}

// memberChoices returns what applies to the value of a key in the shape, and whether the key is a stray there.
func (j *judge) memberChoices(in shape, key string, closed bool) (choices []choice, isStray bool) {
	var named, forbidden bool
	j.spend(len(in))
	for _, s := range in {
		named = named || j.nodes[s.Serial()].mentioned[key]
		if s.Objects == nil {
			continue
		}
		schemas := j.declared(s.Schema, key)
		if schemas != nil {
			named = true
		} else if others := j.othersSchema(in, s, key); others != nil {
			schemas = append(schemas, others)
			forbidden = forbidden || isFalse(others)
		}
		for _, sub := range schemas {
			choices = append(choices, choice{s.sub(sub)})
		}
	}
	uncovered := closed && choices == nil
	return choices, !named && (forbidden || uncovered)
}

// othersSchema returns the schema, if any, that s has for a key that it does not declare.
func (j *judge) othersSchema(in shape, s part, key string) *schema.Schema {
	if s.Objects.Additional != nil || s.Objects.Unevaluated == nil {
		return s.Objects.Additional
	}
	if slices.ContainsFunc(j.below(in, s), func(p part) bool { return j.evaluatesKey(p.Schema, key, p != s) }) {
		return nil
	}
	return s.Objects.Unevaluated
}

package receiver

import (
	"iter"
	"slices"

	"logitgate/internal/jsonvalue"
	"logitgate/internal/schema"
)

// A part is a schema that applies to a value. The zero part is no schema.
type part struct {
	*schema.Schema
	test bool // it stands under if or contains, at any depth, and so closes nothing
}

// sub returns a subschema of p as a part.
func (p part) sub(s *schema.Schema) part { return part{s, p.test} }

// id is above zero, and differs between parts.
func (p part) id() uint64 {
	switch {
	case p.Schema == nil:
		return 1
	case p.test:
		return 2*uint64(p.Serial()) + 3
	}
	return 2*uint64(p.Serial()) + 2
}

// A choice is parts of which one applies to a value.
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
		choices = append(choices, choice{{Schema: s.If, test: true}})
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
	if v.Kind == jsonvalue.Object && s.CombinesBranches() {
		for _, branch := range s.AnyOf {
			choices = append(choices, choice{{}, s.sub(branch)})
		}
	}
	j.spend(len(choices) + (len(s.AnyOf)+len(s.OneOf))/4)
	return choices
}

// A reading says which branches count as ways to read a value.
type reading bool

const (
	passing  reading = false // those that it passes, when it is known to be valid but for closed objects
	possible reading = true  // all of its type, when it is being mended
)

// shapes yields the ways to make the choices.
func (j *judge) shapes(v *jsonvalue.Value, choices []choice, r reading) iter.Seq[shape] {
	return func(yield func(shape) bool) { j.choose(v, choices, nil, r, yield) }
}

func (j *judge) choose(v *jsonvalue.Value, open []choice, made shape, r reading, yield func(shape) bool) (more bool) {
	j.depth++
	defer func() { j.depth-- }()
	if len(open) == 0 {
		return yield(made)
	}
	for _, s := range open[0] {
		more = true
		switch {
		case !j.spend(2 + (len(made)+len(open))/4):
			return false
		case s.Schema == nil || slices.Contains(made, s):
			more = j.choose(v, open[1:], made, r, yield)
		case j.hasType(v, s.Schema) && (r == possible || len(open[0]) == 1 || j.passes(v, s.Schema)):
			more = j.choose(v, append(j.choicesIn(v, s), open[1:]...), append(slices.Clip(made), s), r, yield)
		}
		if !more {
			return false
		}
	}
	return true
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

// itemChoices returns what applies to an item of an array in the shape.
func (j *judge) itemChoices(in shape, i int) (choices []choice) {
	var unevaluated, optional []choice
	j.spend(len(in))
	for _, s := range in {
		if s.Arrays == nil {
			continue
		}
		if item := itemSchema(s.Arrays, i); item != nil {
			choices = append(choices, choice{s.sub(item)})
		}
		if s.Arrays.Unevaluated != nil {
			unevaluated = append(unevaluated, choice{s.sub(s.Arrays.Unevaluated)})
		}
		if s.Arrays.Contains != nil {
			optional = append(optional, choice{{}, {Schema: s.Arrays.Contains, test: true}})
		}
	}
	if choices == nil && optional == nil {
		return unevaluated
	}
	return append(choices, optional...)
}

// memberChoices returns what applies to the value of a key in the shape, and whether the key has no place there.
func (j *judge) memberChoices(in shape, key string, closed bool) (choices []choice, invented bool) {
	var unevaluated []choice
	var named, shut bool
	j.spend(len(in))
	for _, s := range in {
		named = named || j.nodes[s.Serial()].mentioned[key]
		k := s.Objects
		if k == nil {
			continue
		}
		schemas := j.declared(s.Schema, key)
		named = named || schemas != nil
		if schemas == nil && k.Additional != nil {
			schemas = append(schemas, k.Additional)
			shut = shut || isFalse(k.Additional)
		}
		for _, sub := range schemas {
			choices = append(choices, choice{s.sub(sub)})
		}
		if k.Unevaluated != nil {
			unevaluated = append(unevaluated, choice{s.sub(k.Unevaluated)})
		}
	}
	if choices == nil {
		choices = unevaluated
		shut = len(choices) == 0 && closed || slices.ContainsFunc(choices, func(c choice) bool { return isFalse(c[0].Schema) })
	}
	return choices, shut && !named
}

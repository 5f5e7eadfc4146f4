package receiver

import (
	"iter"
	"slices"

	"logitgate/internal/jsonvalue"
	"logitgate/internal/schema"
)

// A choice is schemas of which one applies to a value. A nil among them stands for none.
type choice []*schema.Schema

// A shape is all the schemas that apply to one value once each choice is made, as the engine merges them.
type shape []*schema.Schema

// choicesIn returns what else applies to v because s does.
func (j *judge) choicesIn(v *jsonvalue.Value, s *schema.Schema) (choices []choice) {
	must := func(parts ...*schema.Schema) {
		for _, part := range parts {
			if part != nil {
				choices = append(choices, choice{part})
			}
		}
	}
	must(s.Ref)
	must(s.AllOf...)
	switch {
	case s.If == nil:
	case !j.passes(v, s.If):
		must(s.Else)
	case s.Then == nil && s.Else == nil:
		choices = append(choices, choice{nil, s.If})
	default:
		must(s.If, s.Then)
	}
	if s.Objects != nil {
		for _, dependent := range s.Objects.DependentSchemas {
			if j.has(v, dependent.Name) {
				must(dependent.Schema)
			}
		}
	}
	for _, branches := range []choice{s.AnyOf, s.OneOf} {
		if branches != nil {
			choices = append(choices, branches)
		}
	}
	j.spend(len(choices))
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
		case s == nil || slices.Contains(made, s):
			more = j.choose(v, open[1:], made, r, yield)
		case j.hasType(v, s) && (r == possible || len(open[0]) == 1 || j.passes(v, s)):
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
			choices = append(choices, choice{item})
		}
		if s.Arrays.Unevaluated != nil {
			unevaluated = append(unevaluated, choice{s.Arrays.Unevaluated})
		}
		if s.Arrays.Contains != nil {
			optional = append(optional, choice{nil, s.Arrays.Contains})
		}
	}
	if choices == nil && optional == nil {
		return unevaluated
	}
	return append(choices, optional...)
}

// memberChoices returns what applies to the value of a key in the shape, and whether the key has no place there.
func (j *judge) memberChoices(in shape, key string) (choices []choice, invented bool) {
	var unevaluated []choice
	var named, shut, described bool
	j.spend(len(in))
	for _, s := range in {
		k := s.Objects
		if k == nil {
			continue
		}
		described = described || len(k.Properties)+len(k.PatternProperties) > 0
		schemas := j.declared(s, key)
		j.spend((len(k.Required) + len(k.DependentSchemas)) / bytesPerStep)
		named = named || schemas != nil || slices.Contains(k.Required, key) ||
			slices.ContainsFunc(k.DependentSchemas, func(d schema.Named) bool { return d.Name == key })
		if schemas == nil && k.Additional != nil {
			schemas, shut = append(schemas, k.Additional), shut || isFalse(k.Additional)
		}
		for _, sub := range schemas {
			choices = append(choices, choice{sub})
		}
		if k.Unevaluated != nil {
			unevaluated = append(unevaluated, choice{k.Unevaluated})
		}
	}
	if choices == nil {
		choices = unevaluated
		shut = len(choices) == 0 && j.closed && described || slices.ContainsFunc(choices, func(c choice) bool { return isFalse(c[0]) })
	}
	return choices, shut && !named
}

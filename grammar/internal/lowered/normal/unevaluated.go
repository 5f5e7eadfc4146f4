package normal

import (
	"slices"

	"logitgate/internal/spec/schema"
)

// unevaluatedProperties and unevaluatedItems apply to what no other keyword on the same value has looked at. JSON Schema
// calls that record "annotations". Each alternative carries its own, so these keywords become one more rule for its keys
// or items.

func hasUnevaluated(s *schema.Schema) bool {
	return s.Arrays != nil && s.Arrays.Unevaluated != nil || s.Objects != nil && s.Objects.Unevaluated != nil
}

// unevaluated applies the unevaluated keywords of s to what its other keywords allow.
func (n *normalizer) unevaluated(context *shapes, s *schema.Schema) *shapes {
	all := *context
	if s.Arrays != nil && s.Arrays.Unevaluated != nil {
		all.arrays = nil
		for _, a := range context.arrays {
			all.arrays = append(all.arrays, n.unevaluatedItems(*a, s.Arrays.Unevaluated))
		}
	}
	if s.Objects != nil && s.Objects.Unevaluated != nil {
		all.objects = nil
		for _, o := range context.objects {
			all.objects = append(all.objects, n.unevaluatedProperties(*o, n.of(s.Objects.Unevaluated)))
		}
	}
	return &all
}

func (n *normalizer) unevaluatedItems(a array, s *schema.Schema) *array {
	if a.evaluated == Unbounded {
		return &a
	}
	if a.evaluatedBy != nil {
		// An item that matches a "contains" is evaluated, so each item must match one of those or else s.
		s = &schema.Schema{Types: schema.AnyType, AnyOf: append(slices.Clip(a.evaluatedBy), s)}
	}
	a.prefix = slices.Clone(a.prefix)
	for i := a.evaluated; i < len(a.prefix); i++ {
		a.prefix[i] = n.and(a.prefix[i], n.of(s))
	}
	a.rest = n.and(a.rest, n.of(s))
	a.evaluated = Unbounded
	return &a
}

func (n *normalizer) unevaluatedProperties(o object, value *node) *object {
	o.props = slices.Clone(o.props)
	o.only = nil
	for i := range o.props {
		if p := &o.props[i]; !p.evaluated {
			p.value = n.and(p.value, value)
			p.evaluated = true
		}
	}
	if !o.evaluatedAll {
		o.rules = append(slices.Clip(o.rules), rule{unless: o.evaluatedKeys, value: value})
		o.evaluatedAll = true
	}
	return &o
}

// withoutAnnotations returns the same values as s, with no key declared and nothing evaluated.
func withoutAnnotations(s *shapes) *shapes {
	if len(s.arrays)+len(s.objects) == 0 {
		return s
	}
	bare := *s
	bare.arrays = slices.Clone(s.arrays)
	bare.objects = slices.Clone(s.objects)
	for i, a := range s.arrays {
		if a.evaluated != 0 || a.evaluatedBy != nil {
			plain := *a
			plain.tuple = false
			plain.evaluated = 0
			plain.evaluatedBy = nil
			bare.arrays[i] = &plain
		}
	}
	for i, o := range s.objects {
		if o.annotated {
			plain := *o
			plain.annotated = false
			plain.declares = false
			plain.describesNames = false
			plain.evaluatedAll = false
			plain.evaluatedKeys = nil
			plain.props = slices.Clone(o.props)
			for j, p := range o.props {
				plain.props[j] = prop{name: p.name, value: p.value, required: p.required}
			}
			bare.objects[i] = &plain
		}
	}
	return &bare
}

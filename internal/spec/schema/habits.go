package schema

import (
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// Hand-written and generated schemas have habits that no meta-schema since draft 3 allows. Other engines take them,
// and their meaning is clear, so they are read here too.

// draft3Only are the keywords that draft 4 renamed. Read as draft 4, they would be lost.
var draft3Only = []string{"extends", "disallow", "divisibleBy"}

// requiredInPlace adds to names each property that says "required": true of itself, as in draft 3.
func requiredInPlace(names []string, properties *jsonvalue.Value) []string {
	if properties == nil {
		return names
	}
	var listed map[string]bool
	for _, property := range properties.Members {
		if !property.Value.Get("required").Is(jsonvalue.True) {
			continue
		}
		if listed == nil {
			listed = setOf(names)
		}
		if !listed[property.Name] {
			names = append(names, property.Name)
		}
	}
	return names
}

func setOf(names []string) map[string]bool {
	set := make(map[string]bool, len(names))
	for _, name := range names {
		set[name] = true
	}
	return set
}

// noteRequiredFlag notes a "required": true that has no key to require. At the root it is harmless.
func (r *reader) noteRequiredFlag(object, flag *jsonvalue.Value) {
	if flag.Kind != jsonvalue.True || object == r.top.root || object.Parent == nil {
		return
	}
	if owner := object.Parent.Parent; owner == nil || owner.Get("properties") != object.Parent {
		r.note(flag, "required as a boolean has an effect only directly on a property")
	}
}

// impliedObject returns the root as an object if it has properties and leaves out its type. Otherwise a model that
// wants to write prose could answer with a string. It is a copy, so that a reference to the root keeps its meaning.
func (r *reader) impliedObject(root *Schema, written *jsonvalue.Value) *Schema {
	chooses := root.Enum != nil || root.Ref != nil || root.Not != nil || root.If != nil
	combines := len(root.AllOf)+len(root.AnyOf)+len(root.OneOf) > 0
	otherKeywords := root.Arrays != nil || root.Strings != nil || root.Numbers != nil
	if chooses || combines || otherKeywords || root.Objects == nil || len(root.Objects.Properties) == 0 {
		return root
	}
	if written.Get("type") != nil || written.Get("nullable") != nil {
		return root
	}
	object := *root
	object.Types = Object
	return r.intern(&object, noTarget)
}

// checkDraft3 refuses an unknown keyword that the declared draft 3 does know.
func (r *reader) checkDraft3(member jsonvalue.Member) {
	if r.draft3 && slices.Contains(draft3Only, member.Name) {
		const message = "draft 3's %s is not supported; write %s, as draft 4 does"
		r.fail(refusal.Unsupported, member.Value, message, member.Name, suggest(member.Name))
	}
}

// dropInapplicable removes the ill-typed keywords that could not apply to the schema's types anyway: the nulls of an SDK that
// writes every field, and bounds such as "2020-01-01" on a string.
func (r *reader) dropInapplicable(types Types, f *fields) {
	for k := kMinimum; f.present>>k != 0; k++ {
		v := f.of[k]
		if v == nil || types&appliesTo(k) != 0 {
			continue
		}
		switch {
		case v.Kind == jsonvalue.Null:
			f.remove(k)
		case k <= kMultipleOf && v.Kind == jsonvalue.String:
			r.note(v, "%s is ignored: it applies only to numbers", keywords[k].name)
			f.remove(k)
		}
	}
}

// appliesTo returns the types that a keyword from kMinimum on constrains.
func appliesTo(k keyword) Types {
	switch {
	case k <= kMultipleOf:
		return Integer | Number
	case k <= kFormat:
		return String
	case k <= kUnevaluatedItems:
		return Array
	}
	return Object
}

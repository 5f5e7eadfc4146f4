package validate

import (
	"maps"
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// This file reads closed objects and tuples by the rule of the masks, which docs/reference/json-schema.md states.

// checkClosed reports the keys and items of a valid value that closing rules out.
func (j *judge) checkClosed(v *jsonvalue.Value) {
	strays := j.straysOf(v, j.rootChoices(), passing)
	if len(strays) == 0 || j.masksAllow(j.text, v) {
		return
	}
	// Negations can make a schema need keys that it does not declare. The masks know which, if there are masks.
	hasMasks := j.masks[j.text] != nil
	for _, s := range strays {
		switch {
		case j.done():
			return
		case s.value.Parent.Kind == jsonvalue.Array:
			j.fail(s.value, "this item is not allowed; the tuple has ended")
		case hasMasks || !j.needs(v, s):
			j.failKey(s.value, s.shape)
		}
	}
}

// closesObject reports whether an object of the shape takes only the keys that it declares or mentions.
func (j *judge) closesObject(in shape) bool {
	var declares, hasPatterns bool
	least := 0
	for _, s := range in {
		k := s.Objects
		if k == nil {
			continue
		}
		if k.PropertyNames != nil {
			return false
		}
		declares = declares || !s.isCondition && len(k.Properties)+len(k.PatternProperties) > 0
		hasPatterns = hasPatterns || len(k.PatternProperties) > 0
		least = max(least, k.MinProperties)
	}
	if !j.closed || !declares {
		return false
	}
	// An object that needs more keys than its schema names must stay open.
	return least == 0 || hasPatterns || least <= j.countKeys(in)
}

// countKeys returns how many keys the shape declares or mentions.
func (j *judge) countKeys(in shape) int {
	keys := map[string]bool{}
	for _, s := range in {
		maps.Copy(keys, j.nodes[s.Serial()].mentioned)
	}
	for key := range in.keys() {
		keys[key] = true
	}
	j.spend(len(keys) * len(in))
	return len(keys)
}

// mostItems returns how many items an array of the shape may have once its tuples are closed.
func (j *judge) mostItems(in shape) int {
	var isTuple bool
	var declared, least int
	for _, s := range in {
		k := s.Arrays
		if k == nil {
			continue
		}
		if k.Items != nil || k.Unevaluated != nil || k.Contains != nil {
			return schema.Unbounded
		}
		isTuple = isTuple || !s.isCondition && len(k.PrefixItems) > 0
		declared = max(declared, len(k.PrefixItems))
		least = max(least, k.MinItems)
	}
	if !j.closed || !isTuple || least > declared {
		return schema.Unbounded
	}
	return declared
}

// needs reports whether a stray is a key that the schema names somewhere, and that root is invalid without.
// A negation can require a key so, as when it alone keeps a value out of another branch of oneOf.
func (j *judge) needs(root *jsonvalue.Value, s stray) bool {
	object := s.value.Parent
	if !j.named[s.key] || !j.spend(len(object.Members)) {
		return false
	}
	// Try the value without the key, and then put it back.
	members := object.Members
	object.Members = slices.DeleteFunc(slices.Clone(members), func(m jsonvalue.Member) bool { return m.Value == s.value })
	j.forget()
	needed := !j.passes(root, j.root)
	object.Members = members
	return needed
}

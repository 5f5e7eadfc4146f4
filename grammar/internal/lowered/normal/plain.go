package normal

import "slices"

// The views in this file serve a reader that cannot follow a Progress, such as one that writes a context-free grammar.
// They exist for the containers whose keys or items do not depend on each other.

// A PlainObject is an object in which each key is free of the others.
type PlainObject struct {
	Keys   []PlainKey // as the schema lists them
	Others *Value     // the value of every key that Keys does not name, or nil if there can be no such key
}

// A PlainKey is a named key of a PlainObject.
type PlainKey struct {
	Spelled  string // with its quotes
	Value    *Value // nil if the key is forbidden
	Required bool
}

// Plain returns o as a PlainObject. It fails if o has a need, tells free keys apart by their names, or has a bound
// on the number of keys that its keys do not already imply.
func (o *Object) Plain() (PlainObject, bool) {
	if o.needs != 0 || len(o.Regions) > 1 {
		return PlainObject{}, false
	}
	var plain PlainObject
	start := o.Start()
	mostKeys := int(start.keysLeft)
	if len(o.Regions) == 1 {
		if !o.Regions[0].takesAnyKey {
			return PlainObject{}, false
		}
		plain.Others = o.Regions[0].Options[0].Value // without needs, there is just one option
		mostKeys = Unbounded
	}
	if o.min > int(start.requiredLeft) || o.max < mostKeys {
		return PlainObject{}, false
	}
	keys := slices.SortedFunc(slices.Values(o.Keys), func(a, b Key) int { return int(a.position - b.position) })
	for _, key := range keys {
		named := PlainKey{Spelled: key.Spelled, Required: key.required}
		if len(key.Options) > 0 {
			named.Value = key.Options[0].Value
		}
		plain.Keys = append(plain.Keys, named)
	}
	return plain, true
}

// A PlainArray is an array in which each item is free of the others.
type PlainArray struct {
	Items    []*Value // by index, and no more than Max; the last stands for all that follow
	Min, Max int
}

// Plain returns a as a PlainArray. It fails if a is unique, or counts the items that match something.
func (a *Array) Plain() (PlainArray, bool) {
	if a.Unique || a.counts != nil {
		return PlainArray{}, false
	}
	plain := PlainArray{Min: a.min, Max: a.max}
	for _, options := range a.items {
		plain.Items = append(plain.Items, options[0].Value) // without counts, there is just one option
	}
	return plain, true
}

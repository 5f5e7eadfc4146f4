package normal

import (
	"cmp"
	"slices"

	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// maxCounted bounds the counting of numbers that have to be tried one by one.
const maxCounted = 4096

// A doubt is an array or object that must be refused, or checked, if it turns out to occur in an output.
type doubt struct {
	array   *Array
	object  *Object
	refusal *refusal.Error
	at      *schema.Schema // the schema that asks for unique items
}

// settleDoubts refuses the schema if an output of root, which is pruned, can hold what cannot be enforced.
func (n *normalizer) settleDoubts(root *Value) {
	reached := map[uint32]bool{} // by ID
	for _, d := range n.doubts {
		n.at = cmp.Or(d.at, n.at)
		if d.refusal == nil && n.uniqueObstacle(d.array) == "" {
			continue
		}
		reach(root, reached)
		if d.array != nil && !reached[d.array.ID] || d.object != nil && !reached[d.object.ID] {
			continue
		}
		if d.refusal != nil {
			panic(d.refusal)
		}
		panic(n.errorAt(d.at, "uniqueItems", refusal.Unsupported, "uniqueItems is not supported where %s", n.uniqueObstacle(d.array)))
	}
}

// reach notes the ID of v, and of all that can occur within it.
func reach(v *Value, reached map[uint32]bool) {
	if reached[v.ID] {
		return
	}
	reached[v.ID] = true
	within := func(options []Option) {
		for _, option := range options {
			reach(option.Value, reached)
		}
	}
	for _, a := range v.Arrays {
		reached[a.ID] = true
		for _, options := range a.items {
			within(options)
		}
	}
	for _, o := range v.Objects {
		reached[o.ID] = true
		for _, k := range o.Keys {
			within(k.Options)
		}
		for _, r := range o.Regions {
			within(r.Options)
		}
	}
}

// uniqueObstacle says why the matcher could not keep a unique array out of a dead end, if it could not.
// It compares only scalars, and it picks each item without planning for those that follow.
func (n *normalizer) uniqueObstacle(a *Array) string {
	if !a.Unique {
		return ""
	}
	for i, options := range a.items {
		needed := a.distinctNeeded(i)
		for _, option := range options {
			if len(option.Value.Arrays)+len(option.Value.Objects) > 0 {
				return "the items can be objects or arrays"
			}
			if needed > 1 {
				if least, _ := n.variety(option.Value, needed); least < needed {
					return "the distinct items could run out before the array is complete"
				}
			}
		}
	}
	return ""
}

// distinctNeeded returns how many values an entry of items must have for one to be left whenever the
// array cannot do without it.
func (a *Array) distinctNeeded(i int) int {
	switch {
	case a.counts != nil:
		return a.max
	case i >= a.min:
		return 0
	case i < len(a.items)-1:
		return i + 1
	}
	return a.min
}

// variety returns bounds on the number of distinct values in v, and may stop counting at enough.
// They differ where alternatives may overlap.
func (n *normalizer) variety(v *Value, enough int) (least, most int) {
	if len(v.Arrays)+len(v.Objects) > 0 {
		return 0, Unbounded
	}
	words, _ := slices.BinarySearch(v.Literals, "#") // just past the quote
	texts, numbers := words, 0
	most = len(v.Literals)
	for _, t := range v.Texts {
		size := n.size(t)
		texts = max(texts, size)
		most = most + size
	}
	for _, set := range v.Numbers {
		limit := enough
		set.NoExponent = true
		if set.NotMultipleOf != nil {
			limit = min(enough, maxCounted)
			n.work.Spend(16 * limit * len(set.NotMultipleOf))
		}
		size := set.Count(limit)
		numbers = max(numbers, size)
		most = most + size
		if size == limit {
			most = Unbounded
		}
	}
	return len(v.Literals) - words + texts + numbers, most
}

package normal

import (
	"slices"

	"logitgate/internal/schema"
)

// A doubt is an array or object that must be refused, or checked, if it turns out to have an instance.
type doubt struct {
	array   *Array
	object  *Object
	refusal *schema.Error
	at      *schema.Schema
}

// prune finds the values that have a finite instance, as a least fixed point, and removes every way into
// the others. What remains has no dead ends.
func (n *normalizer) prune() {
	pending := slices.Clone(n.lowered)
	for before := -1; before != len(pending); {
		before = len(pending)
		pending = slices.DeleteFunc(pending, func(v *Value) bool {
			v.live = len(v.Literals)+len(v.Texts)+len(v.Numbers) > 0 ||
				slices.ContainsFunc(v.Arrays, n.arrayLives) || slices.ContainsFunc(v.Objects, n.objectLives)
			return v.live
		})
	}
	for _, v := range n.lowered {
		v.Arrays = slices.DeleteFunc(v.Arrays, func(a *Array) bool {
			*a = a.pruned()
			return !n.arrayLives(a)
		})
		v.Objects = slices.DeleteFunc(v.Objects, func(o *Object) bool {
			*o = o.pruned()
			return !n.objectLives(o)
		})
	}
	for _, d := range n.doubts {
		switch {
		case d.array != nil && !n.arrayLives(d.array), d.object != nil && !n.objectLives(d.object):
		case d.refusal != nil:
			panic(d.refusal)
		default:
			n.at = d.at
			n.checkUnique(d.array)
		}
	}
}

func (n *normalizer) arrayLives(a *Array) bool {
	n.work.Spend(1 + len(a.items))
	pruned := a.pruned()
	if pruned.Unique && pruned.min > 1 && len(pruned.items) == 1 && len(pruned.items[0]) == 1 {
		if _, most := n.variety(pruned.items[0][0].Value); most < pruned.min {
			return false
		}
	}
	return pruned.min <= pruned.max && pruned.canFinish(pruned.Start(), &n.work)
}

func (n *normalizer) objectLives(o *Object) bool {
	n.work.Spend(1 + len(o.Keys)/4)
	pruned := o.pruned()
	return !slices.ContainsFunc(pruned.Keys, func(k Key) bool { return k.required && len(k.Options) == 0 }) &&
		pruned.canFinish(pruned.Start(), &n.work)
}

func isDead(o Option) bool { return !o.Value.live }

func liveOptions(options []Option) []Option {
	if slices.ContainsFunc(options, isDead) {
		return slices.DeleteFunc(slices.Clone(options), isDead)
	}
	return options
}

// pruned returns the array without the options that are not known to be live.
func (a *Array) pruned() Array {
	pruned := *a
	if slices.ContainsFunc(a.items, func(options []Option) bool { return len(options) == 0 || slices.ContainsFunc(options, isDead) }) {
		pruned.items = nil
		for i, options := range a.items {
			if options = liveOptions(options); len(options) == 0 {
				pruned.max = i
				break
			}
			pruned.items = append(pruned.items, options)
		}
	}
	pruned.Unique = pruned.Unique && pruned.max > 1
	return pruned
}

// pruned returns the object without the options that are not known to be live.
func (o *Object) pruned() Object {
	pruned := *o
	if slices.ContainsFunc(o.Keys, func(k Key) bool { return slices.ContainsFunc(k.Options, isDead) }) {
		pruned.Keys = slices.Clone(o.Keys)
		for i, k := range o.Keys {
			pruned.Keys[i].Options = liveOptions(k.Options)
		}
	}
	if slices.ContainsFunc(o.Regions, func(r Region) bool { return slices.ContainsFunc(r.Options, isDead) }) {
		pruned.Regions = nil
		for _, r := range o.Regions {
			if r.Options = liveOptions(r.Options); len(r.Options) > 0 {
				pruned.Regions = append(pruned.Regions, r)
			}
		}
	}
	return pruned
}

// checkUnique refuses the unique arrays that the matcher could not keep out of a dead end. It compares
// only scalars, and it picks each item without planning for those that follow.
func (n *normalizer) checkUnique(a *Array) {
	if !a.Unique {
		return
	}
	needed := a.min
	if len(a.items) > 1 || a.counts != nil {
		needed = a.max
	}
	for _, options := range a.items {
		for _, option := range options {
			if len(option.Value.Arrays)+len(option.Value.Objects) > 0 {
				n.refuse("uniqueItems", schema.Unsupported, "uniqueItems is not supported where the items can be objects or arrays")
			}
			if needed > 1 {
				if least, _ := n.variety(option.Value); least < needed {
					n.refuse("uniqueItems", schema.Unsupported, "uniqueItems is not supported where the distinct items could run out before the array is complete")
				}
			}
		}
	}
}

// variety returns bounds on the number of distinct values in v. They differ where alternatives may overlap.
func (n *normalizer) variety(v *Value) (least, most int) {
	if len(v.Arrays)+len(v.Objects) > 0 {
		return 0, Unbounded
	}
	words, _ := slices.BinarySearch(v.Literals, "#") // just past the quote
	texts, numbers := words, 0
	most = len(v.Literals)
	for _, t := range v.Texts {
		size := n.size(t)
		texts, most = max(texts, size), most+size
	}
	for _, set := range v.Numbers {
		set.NoExponent = true
		size := set.Count(Unbounded)
		numbers, most = max(numbers, size), most+size
	}
	return len(v.Literals) - words + texts + numbers, most
}

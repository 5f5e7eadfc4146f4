package normal

import (
	"iter"
	"slices"

	"logitgate/grammar/internal/regex/number"
	"logitgate/grammar/internal/store/work"
)

// Something is endless if it has more instances, or more endings, than any output could list. The tests of this file
// are quick, and say false where they cannot tell.

// endlessDepth is how many containers deep they look.
const endlessDepth = 2

// IsEndless reports whether v is plainly endless.
func (v *Value) IsEndless(budget *work.Budget) bool { return v.isEndless(endlessDepth, budget) }

// IsEndless reports whether the rest of the array is plainly endless.
func (a *Array) IsEndless(p Progress, budget *work.Budget) bool {
	return a.isEndless(p, endlessDepth, budget)
}

// IsEndless reports whether the rest of the object is plainly endless.
func (o *Object) IsEndless(p Progress, budget *work.Budget) bool {
	return o.isEndless(p, endlessDepth, budget)
}

func (v *Value) isEndless(depth int, budget *work.Budget) bool {
	budget.Spend(2 + len(v.Texts) + len(v.Numbers))
	if slices.ContainsFunc(v.Texts, Text.isEndless) || slices.ContainsFunc(v.Numbers, hasEndlessIntegers) {
		return true
	}
	if depth == 0 {
		return false
	}
	return slices.ContainsFunc(v.Arrays, func(a *Array) bool { return a.isEndless(a.Start(), depth-1, budget) }) ||
		slices.ContainsFunc(v.Objects, func(o *Object) bool { return o.isEndless(o.Start(), depth-1, budget) })
}

func (t Text) isEndless() bool { return t.Max == Unbounded && (t.Roomy || t.Expr.Endless()) }

func hasEndlessIntegers(set number.Set) bool {
	everyInteger := set.Values == nil && set.NotMultipleOf == nil && (set.MultipleOf == nil || *set.MultipleOf == one)
	return everyInteger && (set.Min == nil && set.Max == nil || set.Max == nil && written(set.Min.Value) < 16)
}

func (a *Array) isEndless(p Progress, depth int, budget *work.Budget) bool {
	budget.Spend(2)
	options := a.Options(p)
	if a.counts != nil || len(options) == 0 {
		return false
	}
	return a.max == Unbounded && !a.Unique || options[0].Value.isEndless(depth, budget)
}

func (o *Object) isEndless(p Progress, depth int, budget *work.Budget) bool {
	budget.Spend(2 + len(o.Regions))
	anyMayCome := o.unconditional(p)
	if anyMayCome && slices.ContainsFunc(o.Regions, func(r Region) bool { return r.size == Unbounded }) {
		return true
	}
	for i := int(p.nextOrdered); i < len(o.Keys); i++ {
		budget.Spend(1)
		k := &o.Keys[i]
		if len(k.Options) == 1 && (k.required || anyMayCome) && !o.settled(p, i) && k.Options[0].Value.isEndless(depth, budget) {
			return true
		}
	}
	return false
}

// comparedItems yields the values of a unique array's items that may be arrays or objects.
func (a *Array) comparedItems() iter.Seq[*Value] {
	return func(yield func(*Value) bool) {
		for i := 0; a.Unique && i < len(a.items); i++ {
			for _, option := range a.items[i] {
				if option.Value.hasContainers() && !yield(option.Value) {
					return
				}
			}
		}
	}
}

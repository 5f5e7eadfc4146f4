package normal

import (
	"slices"

	"logitgate/grammar/internal/store/work"
)

// prune removes every option whose value has no finite instance, and then each array and object that cannot do
// without one. What remains has no dead ends.
func (n *normalizer) prune() {
	needsDistinctItems := func(d deferredCheck) bool { return d.uniqueAt != nil && d.array.min > 1 }
	for {
		n.markLive()
		removed := n.removeDead()
		// Items that lose their arrays and objects may be too few for a unique array that seemed to live.
		if !removed || !slices.ContainsFunc(n.deferred, needsDistinctItems) {
			return
		}
		for _, v := range n.lowered {
			v.live = false
		}
	}
}

// markLive finds the values that have a finite instance, as a least fixed point: first those with a scalar,
// then those with a container that can be filled from the values found so far.
func (n *normalizer) markLive() {
	pending := slices.Clone(n.lowered)
	for before := -1; before != len(pending); {
		before = len(pending)
		pending = slices.DeleteFunc(pending, func(v *Value) bool {
			v.live = v.hasScalars() || slices.ContainsFunc(v.Arrays, n.arrayLives) || slices.ContainsFunc(v.Objects, n.objectLives)
			return v.live
		})
	}
}

// removeDead drops all that is not live. It reports whether it dropped an array or an object.
func (n *normalizer) removeDead() (removed bool) {
	for _, v := range n.lowered {
		before := len(v.Arrays) + len(v.Objects)
		v.Arrays = slices.DeleteFunc(v.Arrays, func(a *Array) bool {
			*a = a.pruned()
			return !n.arrayLives(a)
		})
		v.Objects = slices.DeleteFunc(v.Objects, func(o *Object) bool {
			*o = o.pruned()
			return !n.objectLives(o)
		})
		removed = removed || len(v.Arrays)+len(v.Objects) < before
	}
	return removed
}

func (n *normalizer) arrayLives(a *Array) bool {
	n.work.Spend(1 + len(a.items))
	pruned := a.pruned()
	if pruned.Unique && pruned.min > 1 && len(pruned.items) == 1 && len(pruned.items[0]) == 1 {
		if n.countAtMost(pruned.items[0][0].Value, pruned.min) < pruned.min {
			return false
		}
	}
	canFinish := func(budget *work.Budget) bool { return pruned.canFinish(pruned.Start(), budget) }
	return pruned.min <= pruned.max && n.work.search(canFinish)
}

func (n *normalizer) objectLives(o *Object) bool {
	n.work.Spend(1 + len(o.Keys)/4)
	pruned := o.pruned()
	return n.work.search(pruned.canBeFinished)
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
	needsPruning := func(options []Option) bool { return len(options) == 0 || slices.ContainsFunc(options, isDead) }
	if slices.ContainsFunc(a.items, needsPruning) {
		pruned.items = nil
		for i, options := range a.items {
			options = liveOptions(options)
			if len(options) == 0 {
				pruned.max = i // the array must end before an item that has no value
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
			r.Options = liveOptions(r.Options)
			if len(r.Options) > 0 {
				pruned.Regions = append(pruned.Regions, r)
			}
		}
	}
	return pruned
}

package normal

import (
	"slices"
	"strings"

	"logitgate/grammar/internal/regex/number"
	"logitgate/grammar/internal/store/work"
)

// A step cannot resume a sort that its budget has cut short. So the long lists are sorted here, and the short ones
// when a step first needs them.

const (
	// fewKeys is the most keys of an object that a step sorts.
	fewKeys = 64
	// quickStart is the most work that a step spends on the start of a set of numbers.
	quickStart = work.PerStep / 100
)

// prepareNumbers returns the set, with its start worked out if that is costly.
func (n *normalizer) prepareNumbers(set number.Set) number.Set {
	units := set.StartWork()
	if units <= quickStart || set.IsEmpty() {
		return set
	}
	n.keep(2 * 3 * units) // for each of two starts, a unit of work leaves up to three bytes of spellings
	return set.Prepared()
}

// prepareKeys sorts the keys of a large object.
func (n *normalizer) prepareKeys(o *Object) {
	if len(o.Keys) > fewKeys {
		n.work.spec.Spend(work.Sorting(len(o.Keys)) / 8)
		n.keep(4 * len(o.Keys))
		o.byName = o.sortKeys()
	}
}

// KeysByName returns the indexes of Keys, in the order of their spellings. The caller must not change them.
func (o *Object) KeysByName(budget *work.Budget) []int32 {
	if o.byName != nil {
		return o.byName
	}
	budget.Spend(2 * work.Sorting(len(o.Keys)))
	return o.sortKeys()
}

func (o *Object) sortKeys() []int32 {
	order := make([]int32, len(o.Keys))
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(a, b int32) int { return strings.Compare(o.Keys[a].Spelled, o.Keys[b].Spelled) })
	return order
}

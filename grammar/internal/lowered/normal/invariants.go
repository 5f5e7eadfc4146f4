package normal

import (
	"fmt"
	"slices"

	"logitgate/grammar/internal/store/work"
)

// checkInvariants panics unless root keeps the promises on which the machines rely. It runs under the build tag
// "invariants".
func checkInvariants(root *Value) {
	// The searches below have all been made within maxWork, so this budget is never spent.
	budget := work.Budget(4 * maxWork)
	seenIDs := map[uint32]bool{0: true}
	checkID := func(id uint32) {
		assert(!seenIDs[id], id, "its ID is 0 or is taken")
		seenIDs[id] = true
	}
	values, _ := root.reachable()
	for _, v := range values {
		checkID(v.ID)
		assert(v.live && !v.IsEmpty(), v.ID, "it has no instance")
		assert(slices.IsSorted(v.Literals), v.ID, "its literals are not sorted")
		for _, t := range v.Texts {
			assert(t.Min <= t.Max, v.ID, "a text has no length")
		}
		for _, set := range v.Numbers {
			assert(!set.IsEmpty(), v.ID, "a set of numbers is empty")
		}
		for _, a := range v.Arrays {
			checkID(a.ID)
			a.checkInvariants(&budget)
		}
		for _, o := range v.Objects {
			checkID(o.ID)
			o.checkInvariants(&budget)
		}
	}
}

func (a *Array) checkInvariants(budget *work.Budget) {
	assert(a.min <= a.max && a.canFinish(a.Start(), budget), a.ID, "the array cannot be finished")
	assert(len(a.items) <= a.max && (a.max == 0 || len(a.items) > 0), a.ID, "the items do not fit the length")
	for _, options := range a.items {
		assert(len(options) == 1 || len(options) > 1 && a.counts != nil, a.ID, "an item has no option, or several without a count")
	}
}

func (o *Object) checkInvariants(budget *work.Budget) {
	assert(o.canBeFinished(budget), o.ID, "the object cannot be finished")
	names := map[string]bool{}
	for i, key := range o.Keys {
		assert(!names[key.Spelled], o.ID, "a key is named twice")
		names[key.Spelled] = true
		assert(len(key.Options) <= 1 || o.needs != 0, o.ID, "a key has several options without a need")
		assert(!o.loose || i >= o.ordered || key.required, o.ID, "an ordered key of a loose object is optional")
		_, isListed := slices.BinarySearch(o.needKeys, i)
		assert(isListed || key.mayMeet() == 0, o.ID, "a key can meet a need, and needKeys lacks it")
	}
	for _, r := range o.Regions {
		assert(r.size > 0 && len(r.Options) > 0, o.ID, "a region has no key or no option")
		assert(len(r.Options) == 1 || o.needs != 0, o.ID, "a region has several options without a need")
	}
}

func assert(holds bool, id uint32, fault string) {
	if !holds {
		panic(fmt.Sprintf("normal: value or container %d: %s", id, fault))
	}
}

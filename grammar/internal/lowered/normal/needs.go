package normal

import (
	"math/bits"
	"slices"

	"logitgate/grammar/internal/store/work"
)

// canBeFinished reports whether the object has an instance, provided that each of its options has one.
func (o *Object) canBeFinished(budget *work.Budget) bool {
	isRequiredAndForbidden := func(k Key) bool { return k.required && len(k.Options) == 0 }
	return !slices.ContainsFunc(o.Keys, isRequiredAndForbidden) && o.canFinish(o.Start(), budget)
}

// canFinish reports whether some further keys complete the object.
func (o *Object) canFinish(p Progress, budget *work.Budget) bool { return o.search(p, nil, budget) }

// search looks for a choice of keys that meets the unmet needs, within the bounds on the number of keys.
//
// That is as hard as satisfiability, with a need for each clause, so it backtracks under a budget. It takes the need
// that the fewest keys can meet, and tries each of those in turn. decided holds the keys that are chosen or ruled out
// further up in the search.
func (o *Object) search(p Progress, decided []int, budget *work.Budget) bool {
	most := int(p.length + p.keysLeft) // how many keys the object can reach, counted no further than matters
	for i := 0; most < o.min && i < len(o.Regions); i++ {
		most += o.Regions[i].size - p.tally.at(i)
	}
	if max(int(p.length+p.requiredLeft), o.min) > o.max || most < o.min {
		return false
	}
	if p.unmet == 0 {
		return true
	}
	budget.Spend(4 + len(o.Regions))
	if o.max == Unbounded && int(p.length+p.requiredLeft) >= o.min {
		p.unmet, decided = o.takeSafeChoices(p, decided, budget)
		if p.unmet == 0 {
			return true
		}
	}
	budget.Spend(2 * len(o.needKeysLeft(p)))
	need := o.hardestNeed(p, decided)
	for _, i := range o.needKeysLeft(p) {
		if o.undecided(p, decided, i) && o.searchByKey(p, decided, i, need, budget) {
			return true
		}
	}
	for i, r := range o.Regions {
		for _, option := range r.Options {
			if option.Meets&need == 0 || p.tally.at(i) >= r.size {
				continue
			}
			if o.search(o.add(o.countFreeKey(p, i), option), decided, budget) {
				return true
			}
		}
	}
	return false
}

// searchByKey goes on with the search for each choice by which a named key can meet the need: by its absence, or by a value.
func (o *Object) searchByKey(p Progress, decided []int, key int, need uint64, budget *work.Budget) bool {
	k := &o.Keys[key]
	p.keysLeft--
	if !k.required && k.absentMeets&need != 0 {
		without := p
		without.unmet &^= k.absentMeets
		if o.search(without, append(decided, key), budget) {
			return true
		}
	}
	if k.required {
		p.requiredLeft--
	}
	for _, option := range k.Options {
		if option.Meets&need != 0 && o.search(o.add(p, option), append(decided, key), budget) {
			return true
		}
	}
	return false
}

// needKeysLeft returns the keys that can meet a need, but for the ordered ones whose turn has passed.
func (o *Object) needKeysLeft(p Progress) []int {
	passed, _ := slices.BinarySearch(o.needKeys, int(p.nextOrdered))
	return o.needKeys[passed:]
}

func (o *Object) undecided(p Progress, decided []int, key int) bool {
	return len(o.Keys[key].Options) > 0 && !o.settled(p, key) && !slices.Contains(decided, key)
}

// takeSafeChoices makes the choices that cannot be regretted when the number of keys does not matter: a free key
// where those never run out, and a choice for a named key that meets all that any other choice for it could.
func (o *Object) takeSafeChoices(p Progress, decided []int, budget *work.Budget) (unmet uint64, _ []int) {
	for _, r := range o.Regions {
		if r.size == Unbounded {
			p.unmet &^= anyMeets(r.Options)
		}
	}
	// Each need that is met may make the choice for another key safe, so go round until nothing changes.
	for before := uint64(0); p.unmet != before; {
		before = p.unmet
		for _, i := range o.needKeysLeft(p) {
			if p.unmet == 0 {
				return 0, decided
			}
			budget.Spend(1)
			k := &o.Keys[i]
			all := k.mayMeet() & p.unmet
			if all == 0 || !o.undecided(p, decided, i) {
				continue
			}
			absenceMeetsAll := !k.required && all&^k.absentMeets == 0
			meetsAll := func(option Option) bool { return all&^option.Meets == 0 }
			if absenceMeetsAll || slices.ContainsFunc(k.Options, meetsAll) {
				p.unmet &^= all
				decided = append(decided, i)
			}
		}
	}
	return p.unmet, decided
}

// hardestNeed returns the unmet need that the fewest keys can meet. Starting there finds a contradiction
// before the easy needs have been tried in every combination.
func (o *Object) hardestNeed(p Progress, decided []int) uint64 {
	var choices [maxNeeds]int // for each need, how many keys and regions can meet it
	count := func(meets uint64) {
		for meets &= p.unmet; meets != 0; meets &= meets - 1 {
			choices[bits.TrailingZeros64(meets)]++
		}
	}
	for _, i := range o.needKeysLeft(p) {
		if o.undecided(p, decided, i) {
			count(o.Keys[i].mayMeet())
		}
	}
	for _, r := range o.Regions {
		count(anyMeets(r.Options))
	}
	hardest := bits.TrailingZeros64(p.unmet)
	for i, n := range &choices {
		if p.unmet>>i&1 != 0 && n < choices[hardest] {
			hardest = i
		}
	}
	return 1 << hardest
}

// mayMeet returns the needs that some choice for the key meets.
func (k *Key) mayMeet() uint64 {
	if k.required {
		return anyMeets(k.Options)
	}
	return anyMeets(k.Options) | k.absentMeets
}

func anyMeets(options []Option) (meets uint64) {
	for _, option := range options {
		meets |= option.Meets
	}
	return meets
}

package normal

import (
	"math/bits"
	"slices"

	"logitgate/grammar/internal/store/work"
)

func (o *Object) canFinish(p Progress, budget *work.Budget) bool { return o.search(p, nil, budget) }

// search looks for a choice of keys that meets the open needs within the bounds on their number.
// It has already made up its mind about the keys in decided.
func (o *Object) search(p Progress, decided []int, budget *work.Budget) bool {
	most := int(p.count + p.left)
	for i := 0; most < o.min && i < len(o.Regions); i++ {
		most += o.Regions[i].room - p.tally.at(i)
	}
	if max(int(p.count+p.missing), o.min) > o.max || most < o.min {
		return false
	}
	if p.open == 0 {
		return true
	}
	budget.Spend(4 + len(o.Regions))
	if o.max == Unbounded && int(p.count+p.missing) >= o.min {
		p.open, decided = o.takeObvious(p, decided, budget)
		if p.open == 0 {
			return true
		}
	}
	budget.Spend(2 * len(o.helpersLeft(p)))
	need := o.hardestNeed(p, decided)
	for _, i := range o.helpersLeft(p) {
		k := &o.Keys[i]
		if !o.undecided(p, decided, i) {
			continue
		}
		without := p
		without.left--
		without.open &^= k.absentMeets
		if !k.required && k.absentMeets&need != 0 && o.search(without, append(decided, i), budget) {
			return true
		}
		with := p
		with.left--
		if k.required {
			with.missing--
		}
		for _, option := range k.Options {
			if option.Meets&need != 0 && o.search(o.add(with, option), append(decided, i), budget) {
				return true
			}
		}
	}
	for i, r := range o.Regions {
		for _, option := range r.Options {
			if option.Meets&need != 0 && p.tally.at(i) < r.room && o.search(o.add(o.useRoom(p, i), option), decided, budget) {
				return true
			}
		}
	}
	return false
}

// helpersLeft returns the keys that can meet a need, but for those whose place in the order has passed.
func (o *Object) helpersLeft(p Progress) []int {
	passed, _ := slices.BinarySearch(o.helpers, int(p.next))
	return o.helpers[passed:]
}

func (o *Object) undecided(p Progress, decided []int, key int) bool {
	return len(o.Keys[key].Options) > 0 && !o.settled(p, key) && !slices.Contains(decided, key)
}

// takeObvious makes the choices that cannot be regretted when the number of keys does not matter: a free key
// where those never run out, and a choice for a named key that meets all that any other choice for it could.
func (o *Object) takeObvious(p Progress, decided []int, budget *work.Budget) (open uint64, _ []int) {
	for _, r := range o.Regions {
		if r.room == Unbounded {
			p.open &^= anyMeets(r.Options)
		}
	}
	for before := uint64(0); p.open != before; {
		before = p.open
		for _, i := range o.helpersLeft(p) {
			if p.open == 0 {
				return 0, decided
			}
			budget.Spend(1)
			k := &o.Keys[i]
			all := k.mayMeet() & p.open
			if all == 0 || !o.undecided(p, decided, i) {
				continue
			}
			if !k.required && all&^k.absentMeets == 0 || slices.ContainsFunc(k.Options, func(option Option) bool { return all&^option.Meets == 0 }) {
				p.open = p.open &^ all
				decided = append(decided, i)
			}
		}
	}
	return p.open, decided
}

// hardestNeed returns the open need that the fewest keys can meet. Starting there finds a contradiction
// before the easy needs have been tried in every combination.
func (o *Object) hardestNeed(p Progress, decided []int) uint64 {
	var ways [maxNeeds]int
	count := func(meets uint64) {
		for meets &= p.open; meets != 0; meets &= meets - 1 {
			ways[bits.TrailingZeros64(meets)]++
		}
	}
	for _, i := range o.helpersLeft(p) {
		if o.undecided(p, decided, i) {
			count(o.Keys[i].mayMeet())
		}
	}
	for _, r := range o.Regions {
		count(anyMeets(r.Options))
	}
	hardest := bits.TrailingZeros64(p.open)
	for i, n := range &ways {
		if p.open>>i&1 != 0 && n < ways[hardest] {
			hardest = i
		}
	}
	return 1 << hardest
}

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

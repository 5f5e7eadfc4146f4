package normal

import (
	"math/bits"

	"logitgate/grammar/internal/store/work"
)

// An Array is one alternative for an array.
type Array struct {
	ID     uint32
	Unique bool // no item may repeat, which is left to the machine

	items    [][]Option // by index; the last stands for all that follow
	min, max int        // on the number of items
	counts   []bounds   // on the number of items whose option has bit i in Meets
}

type bounds struct{ min, max int }

// Start returns the progress of the empty array.
func (a *Array) Start() Progress { return Progress{} }

// CanClose reports whether the array may end here.
func (a *Array) CanClose(p Progress) bool { return int(p.length) >= a.min && a.shortfall(p) == 0 }

// Covers reports whether every way to finish from q also finishes from p.
func (a *Array) Covers(p, q Progress) bool {
	for i, c := range a.counts {
		// More matching items are as good as fewer, unless the count has an upper bound.
		lead := p.tally.at(i) - q.tally.at(i)
		if lead < 0 || lead > 0 && c.max != Unbounded {
			return false
		}
	}
	return p.length == q.length
}

// Options returns the ways to fill the next item. Take may still turn them down.
func (a *Array) Options(p Progress) []Option {
	if int(p.length) >= a.max {
		return nil
	}
	return a.items[min(int(p.length), len(a.items)-1)]
}

// Take returns the progress after an item, and whether the array can then still be finished.
func (a *Array) Take(p Progress, option Option, budget *work.Budget) (Progress, bool) {
	p, ok := a.add(p, option)
	return p, ok && a.canFinish(p, budget)
}

// add counts one more item. It fails if that takes a count past its upper bound.
func (a *Array) add(p Progress, option Option) (Progress, bool) {
	if a.max != Unbounded || int(p.length) < max(a.min, len(a.items)-1) {
		p.length++
	}
	for i, c := range a.counts {
		if option.Meets>>i&1 == 0 {
			continue
		}
		if p.tally.at(i) == c.max {
			return p, false
		}
		if c.max != Unbounded || p.tally.at(i) < c.min {
			p.tally = p.tally.raised(i)
		}
	}
	return p, true
}

// shortfall returns the most items that any one count still lacks.
func (a *Array) shortfall(p Progress) (most int) {
	for i, c := range a.counts {
		most = max(most, c.min-p.tally.at(i))
	}
	return most
}

// canFinish reports whether some further items complete the array. Only counts can stand in the way of that.
func (a *Array) canFinish(p Progress, budget *work.Budget) bool {
	return a.counts == nil || a.search(p, map[Progress]bool{}, budget)
}

// search tries the options depth first. tried holds the progress from which it has already looked.
func (a *Array) search(p Progress, tried map[Progress]bool, budget *work.Budget) bool {
	shortfall := a.shortfall(p)
	if a.CanClose(p) {
		return true
	}
	if tried[p] || int(p.length)+shortfall > a.max {
		return false
	}
	options, pastPrefix := a.Options(p), int(p.length) >= len(a.items)-1
	budget.Spend(32 + len(options) + len(a.counts))
	if pastPrefix {
		if canFinish, obvious := a.estimate(p, options); obvious {
			return canFinish
		}
	}
	tried[p] = true
	for i := range options {
		next, ok := a.add(p, options[len(options)-1-i]) // the later ones meet more
		if !ok {
			continue
		}
		// Past the prefix the order of items is free, so those that count for nothing can come last.
		isFiller := pastPrefix && next.tally == p.tally
		if isFiller && shortfall == 0 {
			return true
		}
		if !isFiller && a.search(next, tried, budget) {
			return true
		}
	}
	return false
}

// estimate settles the search by arithmetic where it can, given the options of all the items to come.
func (a *Array) estimate(p Progress, options []Option) (canFinish, obvious bool) {
	var lacking, capped uint64 // the counts that are below their lower bound, and those that have an upper one
	total := 0                 // of all shortfalls
	for i, c := range a.counts {
		if short := c.min - p.tally.at(i); short > 0 {
			lacking |= 1 << i
			total += short
		}
		if c.max != Unbounded {
			capped |= 1 << i
		}
	}
	var harmless uint64 // the counts that can rise without raising a capped one
	mostAtOnce := 0
	for _, option := range options {
		mostAtOnce = max(mostAtOnce, bits.OnesCount64(option.Meets&lacking))
		if option.Meets&capped == 0 {
			harmless |= option.Meets
		}
	}
	room := a.max - int(p.length)
	if total > room*mostAtOnce {
		return false, true
	}
	// One harmless item for each that is lacking will do, if there is room for them.
	return true, lacking != 0 && lacking&^harmless == 0 && total <= room
}

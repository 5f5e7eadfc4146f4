package normal

import (
	"encoding/binary"
	"math/bits"

	"logitgate/grammar/internal/store/work"
)

// An Array is one alternative for an array.
type Array struct {
	ID     uint32
	Unique bool // the matcher's to enforce; the items are all scalars

	items    [][]Option // by index; the last stands for all that follow
	min, max int
	counts   []bounds
}

type bounds struct{ min, max int }

// Progress is how far one alternative of a container has come. Counts stop rising once they cannot
// matter, so that equal futures have equal progress.
type Progress struct {
	count   int32  // items or keys so far
	next    int32  // the ordered keys before this one are settled
	missing int32  // required keys still to come
	left    int32  // named keys that may still come
	open    uint64 // needs not yet met
	seen    string // a bit for each key without a place in the order
	tally   tally  // for an array's counts, or the keys taken from an object's finite regions
}

// AppendKey appends bytes that are equal only for equal progress in the same alternative.
func (p Progress) AppendKey(key []byte) []byte {
	key = binary.AppendUvarint(key, uint64(p.count))
	key = binary.AppendUvarint(key, uint64(p.next))
	key = binary.AppendUvarint(key, p.open)
	key = append(binary.AppendUvarint(key, uint64(len(p.seen))), p.seen...)
	return append(binary.AppendUvarint(key, uint64(len(p.tally))), p.tally...)
}

// A tally is an immutable list of counters that start at zero, as a string so that Progress is comparable.
type tally string

func (t tally) at(i int) int {
	if 4*i >= len(t) {
		return 0
	}
	return int(binary.LittleEndian.Uint32([]byte(t[4*i : 4*i+4])))
}

func (t tally) raised(i int) tally {
	counters := make([]byte, max(len(t), 4*i+4))
	copy(counters, t)
	binary.LittleEndian.PutUint32(counters[4*i:], uint32(t.at(i)+1))
	return tally(counters)
}

// Start returns the progress of the empty array.
func (a *Array) Start() Progress { return Progress{} }

// CanClose reports whether the array may end here.
func (a *Array) CanClose(p Progress) bool { return int(p.count) >= a.min && a.shortfall(p) == 0 }

// Covers reports whether every way to finish from q also finishes from p.
func (a *Array) Covers(p, q Progress) bool {
	for i, c := range a.counts {
		if lead := p.tally.at(i) - q.tally.at(i); lead < 0 || lead > 0 && c.max != Unbounded {
			return false
		}
	}
	return p.count == q.count
}

// Options returns the ways to fill the next item. Take may still turn them down.
func (a *Array) Options(p Progress) []Option {
	if int(p.count) >= a.max {
		return nil
	}
	return a.items[min(int(p.count), len(a.items)-1)]
}

// Take returns the progress after an item, and whether the array can then still be finished.
func (a *Array) Take(p Progress, option Option, budget *work.Budget) (Progress, bool) {
	p, ok := a.add(p, option)
	return p, ok && a.canFinish(p, budget)
}

func (a *Array) add(p Progress, option Option) (Progress, bool) {
	if a.max != Unbounded || int(p.count) < max(a.min, len(a.items)-1) {
		p.count++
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

func (a *Array) canFinish(p Progress, budget *work.Budget) bool {
	return a.counts == nil || a.search(p, map[Progress]bool{}, budget)
}

func (a *Array) search(p Progress, tried map[Progress]bool, budget *work.Budget) bool {
	shortfall := a.shortfall(p)
	if a.CanClose(p) {
		return true
	}
	if tried[p] || int(p.count)+shortfall > a.max {
		return false
	}
	options, pastPrefix := a.Options(p), int(p.count) >= len(a.items)-1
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
		if pastPrefix && next.tally == p.tally {
			if shortfall == 0 {
				return true
			}
		} else if a.search(next, tried, budget) {
			return true
		}
	}
	return false
}

// estimate settles the search by arithmetic where it can, given the options of all the items to come.
func (a *Array) estimate(p Progress, options []Option) (canFinish, obvious bool) {
	var lacking, capped uint64
	total := 0
	for i, c := range a.counts {
		if short := c.min - p.tally.at(i); short > 0 {
			lacking = lacking | 1<<i
			total = total + short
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
	room := a.max - int(p.count)
	if total > room*mostAtOnce {
		return false, true
	}
	return true, lacking != 0 && lacking&^harmless == 0 && total <= room
}

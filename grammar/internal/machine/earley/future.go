package earley

import (
	"math"
	"slices"
	"sync/atomic"
)

// This file proves that all that may follow a symbol which began in one row may follow it from another.

// An inclusion asks that of the IDs of two rows.
type inclusion struct {
	wide, narrow uint64
	symbol       int32
}

// The answers that Machine.inclusions points to.
var included, notIncluded = true, false

// A future is what is known of all that may follow a symbol which began in a row. The row keeps it, since after the
// tables are emptied it would take the whole output to work it out again.
type future struct {
	origin uint64 // the row's ID
	symbol int32
	span
	nearest atomic.Pointer[future] // the newest of the older futures that it is known to include
	other   *future                // of the same row
}

// A span is the fewest and the most items that may lie between a symbol and the root. Items that left recursion can
// repeat do not count. Most inclusions that fail do so by their spans, with no search.
type span struct{ least, most int32 }

func (s span) covers(other span) bool { return s.least <= other.least && s.most >= other.most }

// noFuture is that of the origins which stand for no point of an output.
var noFuture = &future{}

// futureOf returns the future of a symbol that began in a row.
func (t *stepper) futureOf(origin *row, symbol int32) *future {
	if origin.futures == nil {
		return noFuture
	}
	for known := origin.futures.Load(); known != nil; known = known.other {
		t.work.Spend(1)
		if known.symbol == symbol {
			return known
		}
	}
	f := &future{origin: origin.id, symbol: symbol, span: t.spanOf(origin, symbol)}
	t.work.Spend(keepWork / 4)
	f.other = origin.futures.Load()
	origin.futures.Store(f) // a race can only lose a future, which is then worked out again
	return f
}

func (t *stepper) spanOf(origin *row, symbol int32) span {
	s := span{least: math.MaxInt32 / 2}
	queue := []int32{symbol}
	for i := 0; i < len(queue); i++ {
		t.work.Spend(lookupWork)
		for _, it := range t.complete(origin, queue[i]) {
			t.work.Spend(2)
			if it.origin == origin {
				queue = t.enqueue(queue, t.defines[it.dot])
				continue
			}
			outer := t.futureOf(it.origin, t.defines[it.dot]).span
			if t.isInner[it.dot] {
				outer = span{outer.least + 1, outer.most + 1}
			}
			s = span{min(s.least, outer.least), max(s.most, outer.most)}
		}
	}
	return s
}

// includes answers an inclusion. It says no where it finds no proof.
func (t *stepper) includes(wide, narrow *row, symbol int32) bool {
	t.work.Spend(2)
	if wide == narrow || wide == t.anywhere {
		return true
	}
	more, less := t.futureOf(wide, symbol), t.futureOf(narrow, symbol)
	if narrow == t.anywhere || !more.covers(less.span) {
		return false
	}
	t.work.Spend(2 * lookupWork) // the largest table
	key := inclusion{wide.id, narrow.id, symbol}
	if known := t.inclusions.Find(key); known != nil {
		return *known
	}
	answer := &notIncluded
	if t.chains(more, narrow.id) || t.simulates(wide, narrow, symbol) {
		answer = &included
		if known := more.nearest.Load(); less.origin < more.origin && (known == nil || known.origin < less.origin) {
			more.nearest.Store(less)
		}
	}
	t.work.Spend(keepWork)
	return *t.inclusions.Keep(t.account, key, answer, 0)
}

// chains looks for a chain of known inclusions from a future down to a row. Where futures grow with the output, as
// with marks that may open or close, that saves a search to the bottom of both.
func (t *stepper) chains(f *future, narrow uint64) bool {
	for f = f.nearest.Load(); f != nil && f != noFuture && f.origin >= narrow; f = f.nearest.Load() {
		t.work.Spend(lookupWork)
		if known := t.inclusions.Find(inclusion{f.origin, narrow, f.symbol}); f.origin == narrow || known != nil && *known {
			return true
		}
	}
	return false
}

// enqueue appends a symbol that the queue has not had.
func (t *stepper) enqueue(queue []int32, symbol int32) []int32 {
	t.work.Spend(len(queue) / 8)
	if slices.Contains(queue, symbol) {
		return queue
	}
	return append(queue, symbol)
}

// simulates proves an inclusion: each item that follows the symbol from narrow has a match that follows it from wide,
// with the same dot and an origin that includes its own.
//
// Left recursion leads back to the same two rows. That question is taken as answered while it waits in the queue, which
// is sound because any text is derived in finitely many steps. All other questions are about an older row, so they end.
func (t *stepper) simulates(wide, narrow *row, symbol int32) bool {
	queue := []int32{symbol}
	for i := 0; i < len(queue); i++ {
		t.work.Spend(2 * lookupWork)
		offered := t.complete(wide, queue[i])
		for _, it := range t.complete(narrow, queue[i]) {
			t.work.Spend(6)
			if _, same := slices.BinarySearchFunc(offered, it, compareItems); same {
				continue
			}
			rivals := lastWithDot(offered, it.dot)
			leadsBack := it.origin == narrow && len(rivals) > 0 && rivals[len(rivals)-1].origin == wide
			if leadsBack {
				rivals = rivals[:len(rivals)-1]
			}
			switch {
			case t.anyIncludes(rivals, it):
			case leadsBack:
				queue = t.enqueue(queue, t.defines[it.dot])
			default:
				return false
			}
		}
	}
	return true
}

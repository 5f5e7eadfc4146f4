package earley

import (
	"cmp"
	"math"
	"slices"
	"sync/atomic"
)

// This file keeps ambiguity and right recursion from piling up in a state.
//
// The future of an item is the rest of its production, and then whatever its origin lets follow that production's
// symbol. So of two items with one dot, one can go if the other's origin lets at least as much follow. The language
// stays the same, and what is left is often a row that has been met before, whose mask is known.

const (
	// maxRivals is how many items with its dot an item is compared with. Where readings really differ, a row has many
	// such items, and comparing them all would cost more than keeping them.
	maxRivals = 16
	// maxTails is how many rules a right recursion may pass through, and still be noticed.
	maxTails = 8
)

// An inclusion asks whether all that may follow a symbol which began in narrow may follow one that began in wide.
type inclusion struct {
	wide, narrow *row
	symbol       int32
}

// The answers that Machine.inclusions points to.
var included, notIncluded = true, false

// describeDots fills defines, isLast and isInner.
func (m *Machine) describeDots() {
	m.defines = make([]int32, len(m.bodies))
	m.isLast = make([]bool, len(m.bodies))
	for dot, id := range slices.Backward(m.bodies) {
		switch {
		case id < endSymbol:
			m.defines[dot] = ^id
		case id > endSymbol:
			next := m.bodies[dot+1]
			m.defines[dot] = m.defines[dot+1]
			m.isLast[dot] = next < endSymbol || m.symbols[next].nullable && m.isLast[dot+1]
		}
	}
	m.isInner = make([]bool, len(m.bodies))
	needed := 0 // the symbols so far in the production that cannot be empty
	for dot, id := range m.bodies {
		m.isInner[dot] = needed >= 2
		if id <= endSymbol {
			needed = 0
		} else if !m.symbols[id].nullable {
			needed++
		}
	}
}

// includes answers an inclusion. It says no where it finds no proof.
func (t *stepper) includes(wide, narrow *row, symbol int32) bool {
	if wide == narrow || wide == t.anywhere {
		return true
	}
	t.work.Spend(lookupWork)
	key := inclusion{wide, narrow, symbol}
	if known := t.inclusions.Find(key); known != nil {
		return *known
	}
	answer := &notIncluded
	f := t.futureOf(wide, symbol)
	if f.covers(t.futureOf(narrow, symbol).span) && (t.includesByWayOf(f, narrow, symbol) || t.simulates(wide, narrow, symbol)) {
		answer = &included
		if known := f.nearest.Load(); narrow.id < wide.id && (known == nil || known.id < narrow.id) {
			f.nearest.Store(narrow)
		}
	}
	t.work.Spend(keepWork)
	return *t.inclusions.Keep(t.account, key, answer, 0)
}

// includesByWayOf looks for a chain of known inclusions from a future down to narrow. Where futures grow with the
// output, as with marks that may open or close, that saves a search to the bottom of both.
func (t *stepper) includesByWayOf(f *future, narrow *row, symbol int32) bool {
	for middle := f.nearest.Load(); middle != nil && middle.id > narrow.id; middle = t.futureOf(middle, symbol).nearest.Load() {
		t.work.Spend(lookupWork)
		if known := t.inclusions.Find(inclusion{middle, narrow, symbol}); known != nil && *known {
			return true
		}
	}
	return false
}

// A future is what is known of all that may follow a symbol which began in some row.
type future struct {
	span
	nearest atomic.Pointer[row] // the newest of the older rows that it is known to include
}

// A span is the fewest and the most items that may lie between a symbol and the root. Items that left recursion can
// repeat do not count. Most inclusions that fail do so by their spans, with no search.
type span struct{ least, most int32 }

func (s span) covers(other span) bool { return s.least <= other.least && s.most >= other.most }

// futureOf returns the future of a symbol that began in a row.
func (t *stepper) futureOf(origin *row, symbol int32) *future {
	t.work.Spend(lookupWork)
	key := completion{origin, symbol}
	if known := t.futures.Find(key); known != nil {
		return known
	}
	s := span{least: math.MaxInt32 / 2}
	if origin == noRow {
		s = span{}
	}
	queue := []int32{symbol}
	for i := 0; i < len(queue); i++ {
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
	t.work.Spend(keepWork)
	return t.futures.Keep(t.account, key, &future{span: s}, 16)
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

// lastWithDot returns the newest items of a sorted set that have a dot, up to maxRivals.
func lastWithDot(items []item, dot int32) []item {
	end, _ := slices.BinarySearchFunc(items, dot+1, func(it item, next int32) int { return cmp.Compare(it.dot, next) })
	start := end
	for start > 0 && end-start < maxRivals && items[start-1].dot == dot {
		start--
	}
	return items[start:end]
}

// anyIncludes reports whether one of the rivals, which have the item's dot, has all of its future.
func (t *stepper) anyIncludes(rivals []item, it item) bool {
	for _, rival := range slices.Backward(rivals) {
		if t.includes(rival.origin, it.origin, t.defines[it.dot]) {
			return true
		}
	}
	return false
}

// thin drops from a sorted set, in place, the items whose future another has. Of two with the same future it keeps the
// older, so that rows repeat. It leaves alone the items that began in the row busy, whose completions are not all known.
func (t *stepper) thin(items []item, busy *row) []item {
	kept := items[:0]
	for _, it := range items {
		if len(kept) == 0 || kept[len(kept)-1].dot != it.dot || it.origin == busy {
			kept = append(kept, it)
			continue
		}
		rivals := lastWithDot(kept, it.dot)
		if t.anyIncludes(rivals, it) {
			continue
		}
		kept = kept[:len(kept)-len(rivals)]
		for _, rival := range rivals {
			if !t.includes(it.origin, rival.origin, t.defines[it.dot]) {
				kept = append(kept, rival)
			}
		}
		kept = append(kept, it)
	}
	return kept
}

// findTails fills the tails of a new row.
func (t *stepper) findTails(r *row) {
	add := func(tail completion) {
		t.work.Spend(2)
		isKnown := slices.ContainsFunc(r.tails, func(known completion) bool { return known.symbol == tail.symbol })
		if !isKnown && len(r.tails) < maxTails {
			r.tails = append(r.tails, tail)
		}
	}
	for _, it := range r.kernel {
		if t.isLast[it.dot] && t.symbols[t.awaitedBy(it)].productions != nil {
			add(completion{it.origin, t.defines[it.dot]})
		}
	}
	for _, near := range r.tails { // only those found so far
		for _, far := range near.origin.tails {
			add(far)
		}
	}
}

// rewind gives each item of a right recursion the origin of the round before, if the same follows both.
func (t *stepper) rewind(items []item) {
	for i, it := range items {
		t.work.Spend(len(it.origin.tails) / 4)
		for _, tail := range it.origin.tails {
			if tail.symbol == t.defines[it.dot] &&
				t.includes(tail.origin, it.origin, tail.symbol) && t.includes(it.origin, tail.origin, tail.symbol) {
				items[i].origin = tail.origin
			}
		}
	}
}

// mergeScans makes one, in place, of sorted scans that differ only in the row that follows them.
func (t *stepper) mergeScans(scans []textScan) []textScan {
	merged := scans[:0]
	for len(scans) > 0 {
		scan := scans[0]
		alike := 1
		for alike < len(scans) && differOnlyInNext(scan, scans[alike]) {
			alike++
		}
		if alike > 1 {
			var kernel []item
			for _, other := range scans[:alike] {
				t.work.Spend(2 * len(other.next.kernel))
				kernel = append(kernel, other.next.kernel...)
			}
			scan.next = t.internRow(kernel)
		}
		merged = append(merged, scan)
		scans = scans[alike:]
	}
	return merged
}

func differOnlyInNext(a, b textScan) bool {
	a.next = b.next
	return a == b
}

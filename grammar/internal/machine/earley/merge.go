package earley

import (
	"cmp"
	"slices"

	"logitgate/grammar/internal/store/work"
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
			if t.includes(it.origin, rival.origin, t.defines[it.dot]) {
				t.grows.Store(true)
			} else {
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
				kernel = work.Append(kernel, other.next.kernel...)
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

package earley

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"logitgate/grammar/internal/store/work"
	"logitgate/internal/invariants"
)

// An item is a production that has been matched up to a dot, and the row in which it began.
type item struct {
	dot    int32 // an index into Machine.bodies
	origin *row
}

// A row is an Earley set: the items that wait for a symbol at some point of the output. It knows nothing else of
// that point, so rows with equal kernels are one row. Only its futures ever change.
type row struct {
	id     uint64
	key    string // in Machine.rows
	kernel []item // the items that began in earlier rows
	items  []item // the kernel and its predictions, sorted by the symbol that they wait for

	offer

	tails   []completion            // the nearest symbols that began earlier, and may end with a rule that begins here
	futures *atomic.Pointer[future] // a list of those worked out so far; nil unless internRow has made the row

	history
}

// noRow is the empty row, of a point where no terminal ends.
var noRow = &row{}

var lastRowID atomic.Uint64

// A completion is a symbol that has been matched, and the row in which it began.
type completion struct {
	origin *row
	symbol int32
}

// internRow returns the row of a kernel, or of a smaller one with the same future. It changes the slice.
func (t *stepper) internRow(kernel []item) *row {
	if len(kernel) == 0 {
		return noRow
	}
	t.rewind(kernel)
	kernel = t.thin(t.sortedSet(kernel), nil)
	t.work.Spend(8 + 2*len(kernel))
	key := make([]byte, 0, 64)
	for _, it := range kernel {
		key = binary.AppendUvarint(key, uint64(it.dot))
		key = binary.AppendUvarint(key, it.origin.id)
	}
	if known := t.rows.Find(string(key)); known != nil {
		return known
	}
	kernel = slices.Clone(kernel) // the duplicates that were dropped can take far more room than the rest
	r := &row{id: lastRowID.Add(1), key: string(key), kernel: kernel, items: slices.Clone(kernel)}
	r.futures = new(atomic.Pointer[future])
	t.predict(r)
	t.findTails(r)
	r.measure()
	if invariants.Enabled {
		t.checkRow(r)
	}
	return t.rows.Keep(t.account, r.key, r, r.footprint())
}

func (r *row) footprint() int {
	return 384 + 2*len(r.key) + 16*(len(r.kernel)+cap(r.tails)) + 24*len(r.items)
}

// sortedSet sorts items in place, and drops the duplicates.
func (t *stepper) sortedSet(items []item) []item {
	t.work.Spend(work.Sorting(len(items)))
	slices.SortFunc(items, compareItems)
	return slices.Compact(items)
}

func compareItems(a, b item) int {
	return cmp.Or(cmp.Compare(a.dot, b.dot), cmp.Compare(a.origin.id, b.origin.id))
}

// awaitedBy returns the symbol after an item's dot.
func (m *Machine) awaitedBy(it item) int32 { return m.bodies[it.dot] }

// appendItem appends an item, and those that it becomes by skipping nullable symbols. If the dot reaches the end of
// the production, it returns the symbol that is then complete, and otherwise endSymbol.
//
// This skipping is the rule of Aycock and Horspool. With it, no symbol has to be completed in the row where it began,
// so a row never changes once it is predicted.
func (t *stepper) appendItem(items []item, it item) (_ []item, completed int32) {
	for ; t.bodies[it.dot] >= 0; it.dot++ {
		t.work.Spend(8)
		items = work.Append(items, it)
		if !t.symbols[t.awaitedBy(it)].nullable {
			return items, endSymbol
		}
	}
	return items, ^t.bodies[it.dot]
}

// waitingFor returns the items of a row from the first that waits for a symbol. Those that do lie side by side.
func (m *Machine) waitingFor(r *row, symbol int32) []item {
	first, _ := slices.BinarySearchFunc(r.items, symbol, func(it item, id int32) int { return cmp.Compare(m.awaitedBy(it), id) })
	return r.items[first:]
}

// complete returns the kernel that follows a symbol which began in the row origin. The caller must not change it.
//
// Moving the dot past the symbol may finish a production, whose own symbol is then completed in turn. The result
// is remembered, so each level of a right-recursive rule is completed once, and not again at every later byte.
func (t *stepper) complete(origin *row, symbol int32) []item {
	if origin == outside {
		return t.ending
	}
	key := completion{origin, symbol}
	if known := t.completions.Find(key); known != nil {
		return *known
	}
	var kernel []item
	queued := map[int32]bool{symbol: true} // the symbols that began in origin, and end here
	for queue := []int32{symbol}; len(queue) > 0; queue = queue[1:] {
		t.work.Spend(32)
		for _, it := range t.waitingFor(origin, queue[0]) {
			if t.awaitedBy(it) != queue[0] {
				break
			}
			t.work.Spend(4)
			var completed int32
			t.work.Require(work.Sorting(len(kernel)))
			kernel, completed = t.appendItem(kernel, item{it.dot + 1, it.origin})
			switch {
			case completed == endSymbol:
				// The production goes on.
			case it.origin != origin:
				// An origin is always an older row, so this recursion ends.
				earlier := t.complete(it.origin, completed)
				t.work.Spend(4 + 6*len(earlier)) // a kernel that keeps growing is copied many times
				t.work.Require(work.Sorting(len(kernel) + len(earlier)))
				kernel = work.Append(kernel, earlier...)
			case !queued[completed]:
				queued[completed] = true
				queue = append(queue, completed)
			}
		}
	}
	t.work.Spend(keepWork)
	kernel = slices.Clone(t.thin(t.sortedSet(kernel), origin))
	if invariants.Enabled {
		t.checkCompletion(key, kernel)
	}
	return *t.completions.Keep(t.account, key, &kernel, 24+16*len(kernel))
}

// nextRow returns the row that follows a terminal which began in the row origin, if no other terminal ends with it.
func (t *stepper) nextRow(origin *row, symbol int32) *row {
	t.work.Spend(lookupWork)
	key := completion{origin, symbol}
	if known := t.nextRows.Find(key); known != nil {
		return known
	}
	kernel := slices.Clone(t.complete(origin, symbol))
	return t.nextRows.Keep(t.account, key, t.internRow(kernel), 0)
}

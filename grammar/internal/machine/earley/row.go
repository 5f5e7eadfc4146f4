package earley

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"logitgate/grammar/internal/store/trie"
)

// An item is a dotted production, and the row in which it began.
type item struct {
	dot    int32
	origin *row
}

// A row is the items that wait for a symbol at some place in the text. It knows nothing else of that
// place, so equal rows are one row. It is immutable.
type row struct {
	id      uint64
	key     string // in the machine's table
	kernel  []item // those that began earlier
	waiting []item // all of them, sorted by the symbol that they wait for

	texts, tokens, values []int32      // the terminals that they wait for
	starts                trie.ByteSet // of the texts and values
	accepting             bool
}

// noRow is the row of a place where no terminal ends.
var noRow = &row{}

var lastID atomic.Uint64

type completion struct {
	origin *row
	symbol int32
}

// row returns the row of a kernel, which it reorders.
func (t *stepper) row(kernel []item) *row {
	if len(kernel) == 0 {
		return noRow
	}
	kernel = t.sortedSet(kernel)
	key := make([]byte, 0, 64)
	for _, it := range kernel {
		key = binary.AppendUvarint(binary.AppendUvarint(key, uint64(it.dot)), it.origin.id)
	}
	if known := t.rows.Find(string(key)); known != nil {
		return known
	}
	r := &row{id: lastID.Add(1), key: string(key), kernel: kernel, waiting: slices.Clone(kernel)}
	t.predict(r)
	return t.rows.Keep(t.account, r.key, r, r.footprint())
}

func (r *row) footprint() int { return 216 + 2*len(r.key) + 16*len(r.kernel) + 24*len(r.waiting) }

func (t *stepper) sortedSet(items []item) []item {
	t.work.Spend(2 * len(items))
	slices.SortFunc(items, func(a, b item) int { return cmp.Or(cmp.Compare(a.dot, b.dot), cmp.Compare(a.origin.id, b.origin.id)) })
	return slices.Compact(items)
}

// predict adds the items that begin in r. It steps over nullable symbols at once, as Aycock and Horspool do,
// so nothing ever completes in the row where it began.
func (t *stepper) predict(r *row) {
	seen := map[int32]bool{}
	for i := 0; i < len(r.waiting); i++ {
		t.work.Spend(4)
		id := t.bodies[r.waiting[i].dot]
		if seen[id] {
			continue
		}
		seen[id] = true
		s := &t.symbols[id]
		r.starts.AddAll(&s.starts)
		switch {
		case id == endSymbol:
			r.accepting = true
		case s.text.State != nil:
			r.texts = append(r.texts, id)
		case s.tokens != nil:
			r.tokens = append(r.tokens, id)
		case s.value != nil:
			r.values = append(r.values, id)
		}
		for _, dot := range s.productions {
			r.waiting, _ = t.appendFrom(r.waiting, item{dot, r})
		}
	}
	slices.SortFunc(r.waiting, func(a, b item) int { return cmp.Compare(t.bodies[a.dot], t.bodies[b.dot]) })
}

// appendFrom appends the item, and those that it becomes over nullable symbols. If that reaches the end of the
// production it returns the symbol that is complete, and otherwise endSymbol.
func (t *stepper) appendFrom(items []item, it item) (_ []item, complete int32) {
	for ; t.bodies[it.dot] >= 0; it.dot++ {
		t.work.Spend(1)
		items = append(items, it)
		if !t.symbols[t.bodies[it.dot]].nullable {
			return items, endSymbol
		}
	}
	return items, ^t.bodies[it.dot]
}

// after returns the kernel that follows a symbol which began in a row. Remembering it makes right recursion linear.
func (t *stepper) after(origin *row, symbol int32) []item {
	if known := t.afters.Find(completion{origin, symbol}); known != nil {
		return *known
	}
	var kernel []item
	done := map[int32]bool{symbol: true}
	for queue := []int32{symbol}; len(queue) > 0; queue = queue[1:] {
		first, _ := slices.BinarySearchFunc(origin.waiting, queue[0], func(it item, id int32) int { return cmp.Compare(t.bodies[it.dot], id) })
		for _, it := range origin.waiting[first:] {
			if t.bodies[it.dot] != queue[0] {
				break
			}
			t.work.Spend(4)
			var complete int32
			kernel, complete = t.appendFrom(kernel, item{it.dot + 1, it.origin})
			switch {
			case complete == endSymbol:
			case it.origin != origin:
				earlier := t.after(it.origin, complete)
				t.work.Spend(len(earlier) / 4)
				kernel = append(kernel, earlier...)
			case !done[complete]:
				done[complete] = true
				queue = append(queue, complete)
			}
		}
	}
	kernel = slices.Clone(t.sortedSet(kernel))
	return *t.afters.Keep(t.account, completion{origin, symbol}, &kernel, 24+16*len(kernel))
}

// nextRow returns the row that follows one terminal alone.
func (t *stepper) nextRow(origin *row, symbol int32) *row {
	if known := t.nextRows.Find(completion{origin, symbol}); known != nil {
		return known
	}
	return t.nextRows.Keep(t.account, completion{origin, symbol}, t.row(slices.Clone(t.after(origin, symbol))), 0)
}

package earley

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// A position is the texts in progress at a place, and the row of what may begin there. It is interned.
type position struct {
	scans []scan
	row   *row
	mask  atomic.Pointer[mask.Mask] // for a state with no JSON value in progress
	key   string                    // in the machine's table
}

// A scan is a text in progress. It keeps only the row that will follow, not the one where it began,
// so that many ways to split the same text become one scan.
type scan struct {
	cursor leaf.Cursor
	symbol int32
	next   *row
}

// A valueScan is a JSON value in progress.
type valueScan struct {
	machine *jsonmachine.Machine
	state   jsonmachine.State
	next    *row
}

type edge struct {
	from *position
	b    byte
}

// position returns the one position with this content. It reorders the scans.
func (t *stepper) position(scans []scan, r *row) *position {
	t.work.Spend(4 * len(scans))
	slices.SortFunc(scans, func(a, b scan) int {
		return cmp.Or(cmp.Compare(a.symbol, b.symbol), cmp.Compare(a.cursor.ID(), b.cursor.ID()), cmp.Compare(a.next.id, b.next.id))
	})
	scans = slices.Compact(scans)
	key := binary.AppendUvarint(make([]byte, 0, 32), r.id)
	for _, s := range scans {
		key = binary.AppendUvarint(binary.AppendUvarint(binary.AppendUvarint(key, uint64(s.symbol)), s.cursor.ID()), s.next.id)
	}
	if known := t.positions.Find(string(key)); known != nil {
		return known
	}
	p := &position{key: string(key), scans: scans, row: r}
	return t.positions.Keep(t.account, p.key, p, p.footprint())
}

func (p *position) footprint() int { return 256 + len(p.key) + 32*cap(p.scans) }

// step returns the state after a byte, and whether an output can still come of it.
func (t *stepper) step(s State, b byte) (State, bool) {
	next := State{at: t.stepTexts(s.at, b)}
	var kernel []item
	feed := func(v valueScan) {
		if t.feedValue(&v, b) && !slices.Contains(next.values, v) {
			next.values = append(next.values, v)
			if v.machine.Accepting(&v.state) {
				kernel = append(kernel, v.next.kernel...)
			}
		}
	}
	for _, v := range s.values {
		feed(v)
	}
	for _, id := range s.at.row.values {
		if t.symbols[id].starts.Has(b) {
			feed(t.beginValue(s.at.row, id))
		}
	}
	if kernel != nil {
		next.at = t.position(slices.Clone(next.at.scans), t.row(append(kernel, next.at.row.kernel...)))
	}
	return next, len(next.values)+len(next.at.scans) > 0 || next.at.row != noRow
}

func (t *stepper) beginValue(origin *row, symbol int32) valueScan {
	machine := t.symbols[symbol].value
	return valueScan{machine, machine.Start(), t.nextRow(origin, symbol)}
}

func (t *stepper) feedValue(v *valueScan, b byte) bool {
	t.work.Spend(2)
	ok, err := v.machine.Feed(&v.state, []byte{b})
	if err != nil {
		panic(work.Exhausted{})
	}
	return ok
}

func (t *stepper) stepTexts(from *position, b byte) *position {
	if len(from.scans) == 0 && from.row == noRow {
		return from
	}
	if known := t.steps.Find(edge{from, b}); known != nil {
		return known
	}
	var scans []scan
	var kernel []item
	keep := func(s scan) {
		if s.cursor.Accepting() {
			t.work.Spend(len(s.next.kernel) / 4)
			kernel = append(kernel, s.next.kernel...)
		}
		if len(t.Leaves.PlainBytes(s.cursor)) > 0 {
			scans = append(scans, s)
		}
	}
	for _, s := range from.scans {
		if cursor, ok := t.Leaves.Step(s.cursor, b); ok {
			keep(scan{cursor, s.symbol, s.next})
		}
	}
	for _, id := range from.row.texts {
		if cursor, ok := t.Leaves.Step(t.symbols[id].text, b); ok {
			keep(scan{cursor, id, t.nextRow(from.row, id)})
		}
	}
	return t.steps.Keep(t.account, edge{from, b}, t.position(scans, t.row(kernel)), 0)
}

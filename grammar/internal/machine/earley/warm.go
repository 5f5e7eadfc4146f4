package earley

import (
	"hash/maphash"
	"slices"

	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/memo"
)

// Moves are the ways in which outputs go on from a state.
type Moves struct {
	Bytes  []byte  // one for each set of bytes that the texts treat alike
	Tokens []int32 // one for each terminal of control tokens
	JSON   []jsonmachine.Move
}

// Moves returns what leads from s to each kind of state that can come next.
func (m *Machine) Moves(s State) (moves Moves) {
	var classes [256]uint64 // hashes of where each byte leads, so a collision only spares a move
	classify := func(c leaf.Cursor) {
		for _, b := range m.Leaves.PlainBytes(c) {
			next, _ := m.Leaves.Step(c, b)
			classes[b] = classes[b]*0x9E3779B97F4A7C15 + c.ID()<<32 + next.ID()
		}
	}
	for _, scan := range s.at.scans {
		classify(scan.cursor)
	}
	for _, id := range s.at.row.texts {
		classify(m.symbols[id].text)
	}
	for b, class := range classes {
		if class != 0 && !slices.Contains(classes[:b], class) {
			moves.Bytes = append(moves.Bytes, byte(b))
		}
	}
	for _, id := range s.at.row.tokens {
		moves.Tokens = append(moves.Tokens, m.symbols[id].tokens[0])
	}
	for i := range s.values {
		v := &s.values[i]
		moves.JSON = append(moves.JSON, v.machine.Moves(&v.state)...)
	}
	for _, id := range s.at.row.values {
		start := m.symbols[id].value.Start()
		moves.JSON = append(moves.JSON, m.symbols[id].value.Moves(&start)...)
	}
	return moves
}

// Depth is that of the deepest JSON value in progress.
func (s State) Depth() (depth int) {
	for i := range s.values {
		depth = max(depth, s.values[i].state.Depth())
	}
	return depth
}

// Hash writes what tells s apart from the states that have other masks.
func (s State) Hash(h *maphash.Hash) {
	maphash.WriteComparable(h, s.at)
	for _, v := range s.values {
		v.state = v.machine.MaskKey(&v.state)
		maphash.WriteComparable(h, v)
	}
}

// Hold keeps what makes s the state that it is, so that its text leads to an equal one after any forgetting.
// A position has its mask within it.
func (m *Machine) Hold(h *memo.Hold, s State) {
	m.positions.Hold(h, m.account, s.at.key, s.at, s.at.footprint())
	m.holdRow(h, s.at.row)
	for _, scan := range s.at.scans {
		m.Leaves.Hold(h, scan.cursor)
		m.holdRow(h, scan.next)
	}
	for _, id := range s.at.row.texts {
		m.Leaves.Hold(h, m.symbols[id].text)
	}
	for i := range s.values {
		v := &s.values[i]
		v.machine.Hold(h, &v.state)
		m.holdRow(h, v.next)
	}
}

func (m *Machine) holdRow(h *memo.Hold, r *row) {
	if r != noRow && m.rows.Hold(h, m.account, r.key, r, r.footprint()) {
		for _, it := range r.kernel {
			m.holdRow(h, it.origin)
		}
	}
}

// HoldMask keeps what was worked out for the mask of a held state, and reports whether all of it can be remembered.
func (m *Machine) HoldMask(h *memo.Hold, s State) bool {
	m.Hold(h, s) // its leaves have summaries now
	for i := range s.values {
		if v := &s.values[i]; !v.machine.HoldMask(h, &v.state) {
			return false
		}
	}
	return true
}

// Knows reports whether the state's mask is remembered. Within JSON values, it is put together from theirs.
func (s State) Knows() bool {
	for i := range s.values {
		if v := &s.values[i]; !v.machine.KnowsMask(&v.state) {
			return false
		}
	}
	return len(s.values) > 0 || s.at.mask.Load() != nil
}

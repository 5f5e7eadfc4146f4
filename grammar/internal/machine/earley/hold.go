package earley

import "logitgate/grammar/internal/store/memo"

// Hold keeps the parts of s in their tables when those are emptied. The text that led to s then leads to
// an equal state again, and so finds the mask that its configuration has.
func (m *Machine) Hold(h *memo.Hold, s State) {
	config := s.config
	m.configs.Hold(h, m.account, config.key, config, config.footprint())
	m.holdRow(h, config.row)
	for _, scan := range config.scans {
		m.Leaves.Hold(h, scan.cursor)
		m.holdRow(h, scan.next)
	}
	for _, p := range config.places {
		m.holdRow(h, p.row)
		if p.state != nil {
			m.lexer.Hold(h, p.state)
		}
	}
	for _, id := range config.row.texts {
		m.Leaves.Hold(h, m.symbols[id].text)
	}
	for i := range s.values {
		v := &s.values[i]
		v.machine.Hold(h, &v.state)
		m.holdRow(h, v.next)
	}
}

// holdRow holds a row with its origins, since their IDs make up its key.
func (m *Machine) holdRow(h *memo.Hold, r *row) {
	if r == noRow {
		return
	}
	added := m.rows.Hold(h, m.account, r.key, r, r.footprint())
	if !added {
		return
	}
	for _, it := range r.kernel {
		m.holdRow(h, it.origin)
	}
}

// HoldMask keeps what was worked out for the mask of a held state, and reports whether all of it can be remembered.
func (m *Machine) HoldMask(h *memo.Hold, s State) bool {
	m.Hold(h, s) // again, for the summaries that the mask has given its leaves
	for i := range s.values {
		v := &s.values[i]
		if !v.machine.HoldMask(h, &v.state) {
			return false
		}
	}
	return true
}

// Knows reports whether the state's mask is remembered. Within JSON values, it is put together from theirs.
func (s State) Knows() bool {
	if len(s.values) == 0 {
		return s.config.mask.Load() != nil
	}
	for i := range s.values {
		v := &s.values[i]
		if !v.machine.KnowsMask(&v.state) {
			return false
		}
	}
	return true
}

// Charge counts bytes that the machine's tables keep alive, beyond their own entries.
func (m *Machine) Charge(bytes int64) { m.account.Charge(bytes) }

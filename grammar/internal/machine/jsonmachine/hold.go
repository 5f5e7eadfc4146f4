package jsonmachine

import (
	"unsafe"

	"logitgate/grammar/internal/store/memo"
)

// Hold keeps what makes s the state that it is, so that its text leads to an equal one after any forgetting.
func (m *Machine) Hold(h *memo.Hold, s *State) {
	for f := s.frame; f.parent != nil && m.frames.Hold(h, m.account, f.key, f, f.footprint()); f = f.parent {
		if f.table != nil {
			m.tables.Hold(h, m.account, f.table.key, f.table, f.table.bytes)
		}
	}
	for way := &s.scalar; way != nil; way = way.other {
		if way != &s.scalar {
			m.scalars.Hold(h, m.account, *way, way, 2*int(unsafe.Sizeof(*way)))
		}
		if way.cursor.State != nil {
			m.Leaves.Hold(h, way.lexeme.start)
			m.Leaves.Hold(h, way.cursor)
		}
	}
}

// HoldMask keeps the outlook of a held state, and reports whether it has one that can be remembered.
func (m *Machine) HoldMask(h *memo.Hold, s *State) bool {
	key := m.memoKey(*s)
	outlook := m.masks.Find(key)
	if outlook == nil {
		return false
	}
	m.masks.Hold(h, m.account, key, outlook, int(unsafe.Sizeof(key)+unsafe.Sizeof(*outlook))+len(key.typed.tail)+16*cap(outlook.Ends))
	h.ShareMask(outlook.Mask)
	m.Hold(h, s) // its leaves have summaries now
	return true
}

// KnowsMask reports whether the state's outlook is remembered.
func (m *Machine) KnowsMask(s *State) bool { return m.masks.Find(m.memoKey(*s)) != nil }

// MaskKey returns a value that is equal for states which share a remembered outlook.
func (m *Machine) MaskKey(s *State) State { return m.memoKey(*s) }

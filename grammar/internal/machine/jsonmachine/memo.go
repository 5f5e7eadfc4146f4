package jsonmachine

import (
	"unsafe"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/memo"
)

// memos is what a machine has worked out so far. When the shared pool is full, it makes machines forget. A state
// stays valid through that, but the same text may then lead to a new frame, whose masks are not known. Warm-up
// prevents this by holding entries.
type memos struct {
	account *memo.Account

	// These can be forgotten and made again, unless they are held.
	masks    memo.Table[State, Allowed] // by MaskKey
	frames   memo.Table[string, frame]
	keyEdges memo.Table[keyEdge, frame]
	readings memo.Table[reading, reading] // those that are not a state's first
	tables   memo.Table[string, keyTable]

	// These stay, since frames tell them apart by address. The schema bounds their number.
	freeKeys     memo.Table[normal.Text, lexeme]
	expectations memo.Table[expectationKey, expectation]
}

func (m *Machine) forget() {
	// A frame that is still in use would keep alive all that its caches lead to.
	m.root.clearCaches()
	for f := range m.frames.Clear() {
		f.clearCaches()
	}
	m.masks.Clear()
	m.keyEdges.Clear()
	m.readings.Clear()
	m.tables.Clear()
}

// Charge counts bytes that the machine's tables keep alive, beyond their own entries.
func (m *Machine) Charge(bytes int64) { m.account.Charge(bytes) }

// Hold keeps what makes s the state that it is, so that its text leads to an equal one after any forgetting.
func (m *Machine) Hold(h *memo.Hold, s *State) {
	for f := s.frame; !f.isRoot(); f = f.parent {
		added := m.frames.Hold(h, m.account, f.key, f, f.footprint())
		if !added {
			break // h has it, and so it has the frames around it
		}
		if f.table != nil {
			m.tables.Hold(h, m.account, f.table.key, f.table, f.table.bytes)
		}
	}
	for r := &s.reading; r != nil; r = r.next {
		if r != &s.reading {
			m.readings.Hold(h, m.account, *r, r, readingBytes)
		}
		if r.inLeaf() {
			m.Leaves.Hold(h, r.lexeme.start)
			m.Leaves.Hold(h, r.cursor)
		}
	}
}

// HoldMask keeps the computed mask of a held state, and reports whether it is one that can be remembered.
func (m *Machine) HoldMask(h *memo.Hold, s *State) bool {
	key := m.MaskKey(s)
	allowed := m.masks.Find(key)
	if allowed == nil {
		return false
	}
	bytes := int(unsafe.Sizeof(key)+unsafe.Sizeof(*allowed)) + len(key.text.tail) + 16*cap(allowed.Ends)
	m.masks.Hold(h, m.account, key, allowed, bytes)
	h.ShareMask(allowed.Mask)
	m.Hold(h, s) // again, since computing the mask gave its leaves summaries
	return true
}

// KnowsMask reports whether the state's mask is remembered.
func (m *Machine) KnowsMask(s *State) bool { return m.masks.Find(m.MaskKey(s)) != nil }

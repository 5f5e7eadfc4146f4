package leaf

import "logitgate/grammar/internal/store/memo"

// heldBytes is about what a state takes with its edges, and the states that those lead to.
const heldBytes = 1536

// Hold keeps the cursor's state, with its edges and its summary, when the store forgets the rest. A text that leads
// through held states then always arrives at the same one, and so finds what a memo knows of it.
func (s *Store) Hold(h *memo.Hold, c Cursor) {
	if added := h.Share(c.State, heldBytes); added {
		s.mu.Lock()
		c.State.holders, _ = c.State.holders.With(h)
		s.mu.Unlock()
	}
	summary := c.State.summary.Load()
	if summary == nil {
		return
	}
	added := h.Share(summary, int(summary.bytes))
	if added && summary.Dense != nil {
		h.ShareMask(summary.Dense)
	}
}

// restore files a held state in the emptied tables, so that a text which strays from the held states can come back
// to them. The caller holds s.mu.
func (s *Store) restore(state *State) {
	s.cached = append(s.cached, state)
	switch state.mode {
	case inBlanks:
		// Such states are in no table.
	case inNumber:
		s.numbers[state.number.Key()] = state
	default:
		s.strings[state.stringKey] = state
	}
}

package leaf

import (
	"slices"

	"logitgate/grammar/internal/store/memo"
)

// heldBytes is about what a state takes with its edges, and the states that those lead to.
const heldBytes = 1536

// Hold keeps the cursor's state through the store's forgetting, with its edges and its summary.
// A text that leads through held states then always arrives at the same one, and so finds what a memo knows of it.
func (s *Store) Hold(h *memo.Hold, c Cursor) {
	if h.Share(c.State, heldBytes) {
		s.mu.Lock()
		c.State.holders, _ = c.State.holders.With(h)
		s.mu.Unlock()
	}
	if summary := c.State.summary.Load(); summary != nil && h.Share(summary, int(summary.bytes)) && summary.Dense != nil {
		h.ShareMask(summary.Dense)
	}
}

// restore files a held state again, so that texts which stray from the held ones come back to it.
func (s *Store) restore(state *State) {
	s.touched = append(s.touched, state)
	if state.mode == inNumber {
		s.numbers[state.number.Key()] = state
	} else if state.mode != inBlanks {
		s.strings[state.stringKey] = state
	}
}

// A Branch is a byte, and the cursor after it.
type Branch struct {
	Byte byte
	Next Cursor
}

// Branches returns one byte for each state that can follow the cursor, the one nearest to the leaf's end first.
// It takes the highest printable byte, with which few keys begin, and other bytes only if no printable one goes on.
func (s *Store) Branches(c Cursor) (branches []Branch) {
	add := func(b byte) {
		if next, ok := s.Step(c, b); ok && !slices.ContainsFunc(branches, func(known Branch) bool { return known.Next == next }) {
			branches = append(branches, Branch{b, next})
		}
	}
	plain := s.PlainBytes(c)
	for _, b := range slices.Backward(plain) {
		if ' ' <= b && b <= '~' && b != '\\' {
			add(b)
		}
	}
	if len(branches) == 0 {
		for _, b := range plain {
			add(b)
		}
	}
	slices.SortStableFunc(branches, func(a, b Branch) int { return a.Next.distance() - b.Next.distance() })
	return branches
}

// distance is 0 where the leaf may end, and grows with the characters that must still come.
func (c Cursor) distance() int {
	if c.Accepting() {
		return 0
	}
	return 1 + c.State.shortest()
}

package leaf

import (
	"math"
	"slices"

	"logitgate/grammar/internal/store/trie"
)

// preferred holds every byte. Those come first whose runs make long tokens, and the backslash comes last.
var preferred = func() []byte {
	order := []byte(`a"x0A `)
	for i := range 256 {
		if b := byte('!' + i); b != '\\' && !slices.Contains(order, b) {
			order = append(order, b)
		}
	}
	return append(order, '\\')
}()

// Distance returns the fewest characters with which a string or a text may be able to end.
func (c Cursor) Distance() int { return max(int(c.Min), c.State.shortest()) }

// ByteTowardEnd returns the byte that brings a string or a text nearest to its end, apart from the skipped ones.
// Once no least length holds it back, those bytes spell an ending of the fewest characters.
func (s *Store) ByteTowardEnd(c Cursor, skipped *trie.ByteSet) (best byte, found bool) {
	e := s.edgesOf(c.State)
	least := math.MaxInt
	bound := 2 * c.Distance()
	for _, b := range preferred {
		next, ok := e.step(c, b)
		if !ok || skipped.Has(b) {
			continue
		}
		cost := 2 * next.Distance()
		if c.State.completes(next.State) {
			cost += 2
		} else if c.State.mode == escaping {
			cost++ // \u is the longest escape
		}
		if cost < least {
			best = b
			found = true
			least = cost
			if cost <= bound {
				break
			}
		}
	}
	return best, found
}

// WithoutMax returns the cursor without its greatest length, if that cannot change what ByteTowardEnd returns.
func (c Cursor) WithoutMax() Cursor {
	if c.Min == 0 {
		c.Max = unbounded
	}
	return c
}

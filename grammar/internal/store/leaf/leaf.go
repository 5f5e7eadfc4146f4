// Package leaf holds the regular pieces of every grammar: JSON strings, numbers and blanks, and texts.
//
// A leaf is an automaton over bytes that is built as it is visited, and shared by all grammars. For each
// of its states the store keeps a summary of the vocabulary: the tokens that stay inside the leaf, and
// where in the trie the others leave it. A mask then costs a walk of those few remainders.
package leaf

import (
	"sync/atomic"

	"logitgate/grammar/internal/regex/number"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/trie"
)

const unbounded = regular.Unbounded

// A State is a state of a leaf's automaton. Every state can reach the leaf's end.
type State struct {
	id      uint64
	edges   atomic.Pointer[edges]
	summary atomic.Pointer[Summary] // of the whole vocabulary, without length bounds

	accepting bool
	stringKey                 // for a string; mode also tells the other leaves apart
	outcomes  []*regular.Expr // within a character: the states that finishing it can lead to
	number    *number.Prefix

	holders *memo.Holders // guarded by the store's mutex
}

type edges struct {
	index [256]uint8 // into next, where 0 is no edge
	next  []*State
	runs  [2]run // the widest, and the longest
	plain []byte // see PlainBytes
}

// A run is the bytes that are sure to stay inside the leaf, so that a subtree of them needs no walk.
type run struct {
	kinds            trie.Kinds
	length, shortest int // as in regular.Run
}

// runBelow returns a run that holds every token below node, and the most bytes in one, if there is such a run.
func (e *edges) runBelow(node trie.Node) (*run, int) {
	kinds, height := node.Reach()
	for i := range e.runs {
		if r := &e.runs[i]; kinds&^r.kinds == 0 && height <= r.length {
			return r, height
		}
	}
	return nil, 0
}

// A Cursor is a state, and bounds on the characters still to come. Keeping the count beside the
// automaton is what lets one state, and one summary, serve every length.
type Cursor struct {
	State    *State
	Min, Max int32
}

// Accepting reports whether the leaf may end here.
func (c Cursor) Accepting() bool { return c.State.accepting }

// Closed reports whether a string has just taken its closing quote.
func (c Cursor) Closed() bool { return c.State.mode == closed }

// IsNumber reports whether the leaf is a number, whose end shows only at the byte after it.
func (c Cursor) IsNumber() bool { return c.State.mode == inNumber }

// BetweenCharacters reports whether the cursor is inside a string, and not within a character.
func (c Cursor) BetweenCharacters() bool { return c.State.mode == body }

// Endless reports whether a string has infinitely many endings, now and wherever it goes before it closes.
func (c Cursor) Endless() bool {
	return c.Max == unbounded && c.State.expr != nil && c.State.expr.Endless()
}

func (c Cursor) bounded() bool { return c.Min != 0 || c.Max != unbounded }

// Step returns the cursor after a byte, and whether the leaf can be finished from there.
func (s *Store) Step(c Cursor, b byte) (Cursor, bool) { return s.edgesOf(c.State).step(c, b) }

// PlainBytes returns the bytes that have an edge from the cursor's state. It leaves out the backslash
// where every character that can come next has a spelling without one.
func (s *Store) PlainBytes(c Cursor) []byte { return s.edgesOf(c.State).plain }

func (s *Store) edgesOf(state *State) *edges {
	if e := state.edges.Load(); e != nil {
		return e
	}
	return s.expand(state)
}

func (e *edges) step(c Cursor, b byte) (Cursor, bool) {
	next := e.next[e.index[b]]
	if next == nil || !c.bounded() {
		return Cursor{next, c.Min, c.Max}, next != nil
	}
	if c.State.completes(next) {
		c = c.shortened()
	}
	c.State = next
	return c, c.fits()
}

// completes reports whether the edge to next finishes a character.
func (s *State) completes(next *State) bool {
	return next.mode == body && s.mode != opening || next.mode == inBlanks
}

func (c Cursor) shortened() Cursor {
	c.Min = max(c.Min-1, 0)
	if c.Max != unbounded {
		c.Max--
	}
	return c
}

func (c Cursor) fits() bool {
	switch c.State.mode {
	case opening, body:
		return c.State.expr.Fits(int(c.Min), int(c.Max))
	case closed, inBlanks:
		return c.Min == 0 && c.Max >= 0
	}
	rest := c.shortened()
	for _, expr := range c.State.outcomes {
		if expr.Fits(int(rest.Min), int(rest.Max)) {
			return true
		}
	}
	return false
}

// shortest returns the fewest characters with which the leaf can end.
func (s *State) shortest() int {
	if s.mode == opening || s.mode == body {
		return s.expr.Shortest()
	}
	if s.outcomes == nil {
		return 0
	}
	fewest := unbounded
	for _, expr := range s.outcomes {
		fewest = min(fewest, expr.Shortest()+1)
	}
	return fewest
}

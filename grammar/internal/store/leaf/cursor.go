package leaf

import (
	"sync/atomic"

	"logitgate/grammar/internal/regex/number"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

const unbounded = regular.Unbounded

// A State is a state of a leaf's automaton. Every state can reach the leaf's end.
type State struct {
	id      uint64
	edges   atomic.Pointer[edges]   // nil until they are needed, and after the store forgets them
	summary atomic.Pointer[Summary] // likewise; of the whole vocabulary, without bounds on length
	// unquoted is what Store.Unquoted last made of it.
	unquoted atomic.Pointer[State]
	safe     atomic.Pointer[run] // nil until findSafeRun has reached it

	accepting bool
	stringKey                 // for a string or a text; its mode also tells the other leaves apart
	afterChar []*regular.Expr // within a character: the states of characters that finishing it can lead to
	number    *number.Prefix  // for a number

	holders *memo.Holders // guarded by Store.mu
}

// edges are the transitions from one state. They are immutable.
type edges struct {
	index [256]uint8 // by byte: an index into next, where 0 is no edge
	next  []*State   // next[0] is nil
	runs  [2]run     // the one with the most kinds, and the longest
	plain []byte     // see Store.PlainBytes
}

// A run is a promise that any text of these kinds of bytes, up to a length, stays inside the leaf.
// A subtree of such tokens then needs no walk.
type run struct {
	kinds    trie.Kinds
	length   int
	shortest int // after such a text, some ending has at most so many characters
}

// kindsOutsideRuns returns the kinds that do not simply stand for their characters in the state's leaf.
func (s *State) kindsOutsideRuns() trie.Kinds {
	kinds := trie.KindsOf(s.form.Never + s.form.NotFirst)
	if !s.isText {
		kinds |= escapedKinds
	}
	return kinds
}

// runBelow returns a run that holds every token below node, or nil. With it comes the most bytes in such a token.
func (e *edges) runBelow(node trie.Node) (_ *run, height int) {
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
func (c Cursor) Closed() bool { return c.State.mode == afterQuote }

// IsNumber reports whether the leaf is a number, whose end shows only at the byte after it.
func (c Cursor) IsNumber() bool { return c.State.mode == inNumber }

// BetweenCharacters reports whether the cursor is inside a string or a text, and not within a character.
func (c Cursor) BetweenCharacters() bool { return c.State.mode == betweenChars }

// Endless reports whether a string has infinitely many endings, now and wherever it goes before it closes.
func (c Cursor) Endless() bool {
	return c.Max == unbounded && c.State.expr != nil && (c.State.roomy || c.State.expr.Endless())
}

// HasEveryLength reports whether a string has endings of every length from the shortest on, as [a-z]* does.
func (c Cursor) HasEveryLength() bool {
	return c.State.mode <= betweenChars && (c.State.roomy || c.State.expr.IsLoop())
}

// Bounded reports whether the cursor has a least or a greatest length.
func (c Cursor) Bounded() bool { return c.Min != 0 || c.Max != unbounded }

// Step returns the cursor after a byte, and whether the leaf can be finished from there.
func (s *Store) Step(c Cursor, b byte, budget *work.Budget) (Cursor, bool) {
	next, ok := s.edgesOf(c.State, budget).step(c, b)
	if c.Bounded() && next.State != nil {
		budget.Spend(len(next.State.afterChar))
	}
	return next, ok
}

// PlainBytes returns the bytes that have an edge from the cursor's state. It leaves out the backslash
// where every character that can come next has a spelling without one.
func (s *Store) PlainBytes(c Cursor, budget *work.Budget) []byte {
	return s.edgesOf(c.State, budget).plain
}

func (s *Store) edgesOf(state *State, budget *work.Budget) *edges {
	if e := state.edges.Load(); e != nil {
		return e
	}
	return s.expand(state, budget)
}

// step is Store.Step, for a caller that has the edges of the cursor's state.
func (e *edges) step(c Cursor, b byte) (Cursor, bool) {
	next := e.next[e.index[b]]
	if next == nil || !c.Bounded() {
		return Cursor{next, c.Min, c.Max}, next != nil
	}
	if c.State.completesChar(next) {
		c = c.counted()
	}
	c.State = next
	return c, c.fits()
}

// completesChar reports whether the edge to next finishes a character. The opening quote is none, and a blank is one.
func (s *State) completesChar(next *State) bool {
	return next.mode == betweenChars && s.mode != beforeQuote || next.mode == inBlanks
}

// counted returns the cursor with one character taken off its bounds.
func (c Cursor) counted() Cursor {
	c.Min = max(c.Min-1, 0)
	if c.Max != unbounded {
		c.Max--
	}
	return c
}

// fits reports whether the leaf has an ending within the cursor's bounds.
func (c Cursor) fits() bool {
	switch c.State.mode {
	case beforeQuote, betweenChars:
		return c.State.expr.Fits(int(c.Min), int(c.Max))
	case afterQuote, inBlanks:
		return c.Min == 0 && c.Max >= 0
	}
	// A character is in progress, and has not been counted yet.
	rest := c.counted()
	for _, expr := range c.State.afterChar {
		if expr.Fits(int(rest.Min), int(rest.Max)) {
			return true
		}
	}
	return false
}

// shortest returns the fewest characters with which a string or a text can end. For other leaves it is 0.
func (s *State) shortest() int {
	if s.mode == beforeQuote || s.mode == betweenChars {
		return s.expr.Shortest()
	}
	if s.afterChar == nil {
		return 0
	}
	fewest := unbounded
	for _, expr := range s.afterChar {
		fewest = min(fewest, expr.Shortest()+1)
	}
	return fewest
}

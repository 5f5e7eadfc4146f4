package leaf

import (
	"math"
	"slices"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// Preferred is every byte, in the order in which ByteTowardEnd tries them. Those whose runs make long tokens come
// first, and the backslash comes last.
var Preferred = func() []byte {
	order := []byte(`a"x0A `)
	for i := range 256 {
		b := byte('!' + i) // the printable bytes first; it wraps round to the controls
		if b != '\\' && !slices.Contains(order, b) {
			order = append(order, b)
		}
	}
	return append(order, '\\')
}()

// Distance returns a lower bound on the characters with which a string or a text can end. It is exact unless
// the cursor has a least length.
func (c Cursor) Distance() int { return max(int(c.Min), c.State.shortest()) }

// Endings describes the shortest endings from all the states of an expression.
func (s *Store) Endings(expr *regular.Expr, budget *work.Budget) regular.Endings {
	edgesOf := func(state *regular.Expr) []regular.Edge {
		edges, steps := s.Exprs.EdgesWithin(state, budget.Steps())
		budget.SpendSteps(steps)
		budget.Spend(6 * len(edges)) // each leads to a state that may be far away in memory
		return edges
	}
	return expr.Endings(edgesOf, func() { budget.Spend(40) })
}

// Expr returns what the characters still to come must match, if the cursor is between two.
func (c Cursor) Expr() *regular.Expr { return c.State.expr }

// ByteTowardEnd returns the byte that brings a string or a text nearest to its end, apart from the skipped ones.
// Once no least length holds it back, those bytes spell an ending of the fewest characters.
func (s *Store) ByteTowardEnd(c Cursor, skipped *trie.ByteSet, budget *work.Budget) (best byte, found bool) {
	// A cost is in half characters, so that a longer spelling can lose a tie.
	e := s.edgesOf(c.State, budget)
	bestCost := math.MaxInt
	leastPossible := 2 * c.Distance()
	for _, b := range Preferred {
		next, ok := e.step(c, b)
		if !ok || skipped.Has(b) {
			continue
		}
		budget.Spend(2 + 2*len(next.State.afterChar))
		cost := 2 * next.Distance()
		if c.State.completesChar(next.State) {
			cost += 2
		} else if c.State.mode == afterBackslash {
			cost++ // \u is the longest escape
		}
		if cost < bestCost {
			best = b
			bestCost = cost
			found = true
			if cost <= leastPossible {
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

// WithRoundMin returns the cursor of an endless string with its least length rounded up and no greatest, so that one
// more character mostly leads to the same. Any ending of the result, after up to spare characters, is one of c.
// It returns c where that cannot be done.
func (c Cursor) WithRoundMin(spare int) Cursor {
	const step = 8
	rounded := (int(c.Min) + step - 1) / step * step
	expr := c.State.expr
	staysBelowMax := c.Max == unbounded || expr.IsLoop() && rounded+spare <= int(c.Max)
	if !expr.IsPlain() || !expr.Endless() || !staysBelowMax || rounded >= unbounded {
		return c
	}
	return Cursor{c.State, int32(rounded), unbounded}
}

// A Branch is a byte, and the cursor after it.
type Branch struct {
	Byte byte
	Next Cursor
}

// Branches returns one byte for each cursor that can follow c, the one nearest to the leaf's end first. It takes
// the highest printable byte, with which few keys begin, and other bytes only if no printable one goes on.
func (s *Store) Branches(c Cursor, budget *work.Budget) (branches []Branch) {
	add := func(b byte) {
		next, ok := s.Step(c, b, budget)
		if ok && !slices.ContainsFunc(branches, func(known Branch) bool { return known.Next == next }) {
			branches = append(branches, Branch{b, next})
		}
	}
	plain := s.PlainBytes(c, budget)
	for _, b := range slices.Backward(plain) {
		if firstPrintable <= b && b <= lastPrintable && b != '\\' {
			add(b)
		}
	}
	if len(branches) == 0 {
		for _, b := range plain {
			add(b)
		}
	}
	slices.SortStableFunc(branches, func(a, b Branch) int { return a.rank() - b.rank() })
	return branches
}

// rank is 0 if the leaf may end after the branch, and grows with the characters that must still come.
func (b Branch) rank() int {
	if b.Next.Accepting() {
		return 0
	}
	return 1 + b.Next.State.shortest()
}

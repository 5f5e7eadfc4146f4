package pattern

import (
	"slices"

	"logitgate/grammar/internal/regex/regular"
)

// Before returns the expression for source and then rest, as a lexer reads them: each lazy repeat stops as soon as
// what follows it can match. The source is in the strict spelling, and Full takes it.
func Before(s *regular.Store, source string, rest *regular.Expr) (*regular.Expr, error) {
	s.Charge(byteWork * len(source))
	tree, err := parse(source, true)
	if err != nil {
		return nil, err
	}
	return lowerBefore(s, tree, rest), nil
}

func lowerBefore(s *regular.Store, n *node, rest *regular.Expr) *regular.Expr {
	switch {
	case !n.holdsLazy():
		return s.Concat(lowerInner(s, n), rest)
	case n.kind == sequence:
		for _, sub := range slices.Backward(n.subs) {
			rest = lowerBefore(s, sub, rest)
		}
		return rest
	case n.kind == choice:
		choices := make([]*regular.Expr, len(n.subs))
		for i, sub := range n.subs {
			choices[i] = lowerBefore(s, sub, rest)
		}
		return s.Or(choices...)
	case n.kind != repeat:
		return s.Concat(lowerInner(s, n), rest)
	case n.lazy:
		return s.Lazily(lowerInner(s, n), rest)
	case n.min == 0 && n.max == 1:
		return s.Or(lowerBefore(s, n.subs[0], rest), rest)
	}
	// A lazy repeat inside a greedy one looks no further than the end of its round.
	return s.Concat(s.Repeat(lowerBefore(s, n.subs[0], s.Empty()), n.min, n.max), rest)
}

func (n *node) holdsLazy() bool { return n.lazy || slices.ContainsFunc(n.subs, (*node).holdsLazy) }

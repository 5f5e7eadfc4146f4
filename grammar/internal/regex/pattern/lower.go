package pattern

import "logitgate/grammar/internal/regex/regular"

// A side says what lies to the left or right of a node. Knowing it turns most anchors into no text at all, which keeps
// ordinary patterns plain.
type side uint8

const (
	inner side = iota // more of the pattern
	edge              // the string's start or end
	open              // any text up to there, which the node's expression must match too
)

// lower returns the expression for a node, given what lies on either side of it.
func lower(s *regular.Store, n *node, left, right side) *regular.Expr {
	// Hand the sides down toward the anchors. An anchor that meets its own side closes that side, and vanishes.
	if n.anchored && (left != inner || right != inner) {
		switch {
		case n.kind == sequence:
			return lowerSequence(s, n.subs, left, right)
		case n.kind == choice:
			return s.Or(lowerEach(s, n.subs, left, right)...)
		case n.kind == repeat && n.min == 0 && n.max == 1:
			return s.Or(lowerSequence(s, nil, left, right), lower(s, n.subs[0], left, right))
		case n.kind == start && left != inner:
			return lowerSequence(s, nil, edge, right)
		case n.kind == end && right != inner:
			return lowerSequence(s, nil, left, edge)
		}
	}
	e := lowerInner(s, n)
	if left == open {
		e = s.Concat(s.Anything(), e)
	}
	if right == open {
		e = s.Concat(e, s.Anything())
	}
	return e
}

func lowerEach(s *regular.Store, nodes []*node, left, right side) []*regular.Expr {
	exprs := make([]*regular.Expr, len(nodes))
	for i, n := range nodes {
		exprs[i] = lower(s, n, left, right)
	}
	return exprs
}

// lowerSequence is lower for nodes one after another, of which there may be none.
func lowerSequence(s *regular.Store, nodes []*node, left, right side) *regular.Expr {
	// A final $ only closes the right side.
	for len(nodes) > 0 && right != inner && nodes[len(nodes)-1].kind == end {
		nodes = nodes[:len(nodes)-1]
		right = edge
	}
	// A leading ^ closes the left side. Lookaheads at the start of a whole string are conditions on it.
	var conditions []*regular.Expr
	for ; len(nodes) > 0; nodes = nodes[1:] {
		if first := nodes[0]; first.kind == start && left != inner {
			left = edge
		} else if first.kind == lookahead && left == edge && right != inner {
			conditions = append(conditions, condition(s, first, edge))
		} else {
			break
		}
	}
	e := s.Empty()
	switch last := len(nodes) - 1; {
	case last > 0:
		parts := []*regular.Expr{lower(s, nodes[0], left, inner)}
		parts = append(parts, lowerEach(s, nodes[1:last], inner, inner)...)
		parts = append(parts, lower(s, nodes[last], inner, right))
		e = s.Concat(parts...)
	case last == 0:
		e = lower(s, nodes[0], left, right)
	case left == open || right == open:
		e = s.Anything()
	}
	return s.And(append(conditions, e)...)
}

// condition returns what a lookahead asks of all the rest of the string.
func condition(s *regular.Store, n *node, left side) *regular.Expr {
	e := lower(s, n.subs[0], left, open)
	if n.negated {
		return s.Not(e)
	}
	return e
}

// lowerInner is lower with nothing known of either side, so anchors become assertions.
func lowerInner(s *regular.Store, n *node) *regular.Expr {
	switch n.kind {
	case class:
		return s.Class(n.ranges...)
	case sequence:
		return s.Concat(lowerEach(s, n.subs, inner, inner)...)
	case choice:
		return s.Or(lowerEach(s, n.subs, inner, inner)...)
	case repeat:
		return s.Repeat(lowerInner(s, n.subs[0]), n.min, n.max)
	case lookahead:
		return s.Look(condition(s, n, inner))
	case lookbehind:
		return s.Behind(lower(s, n.subs[0], open, inner), !n.negated)
	case boundary:
		return s.Boundary(!n.negated)
	case start:
		return s.Start()
	default: // end
		return s.Look(s.Empty())
	}
}

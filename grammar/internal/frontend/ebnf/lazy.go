package ebnf

import (
	"slices"

	"logitgate/grammar/internal/regex/dialect"
	"logitgate/grammar/internal/regex/regular"
)

// A lazy repeat stops as soon as the rest of its terminal can match, and that rest may be written elsewhere:
//
//	STRING: "\"" INNER "\""
//	INNER: /.*?/
//
// So a part that holds one is lowered together with all that follows it.

// holdsLazy reports whether a regular node may have a lazy repeat that looks past the node's end.
func (l *lowering) holdsLazy(n *Node) bool {
	holds, known := l.lazy[n]
	if known {
		return holds
	}
	switch n.Op {
	case Regex:
		holds = dialect.Regex(n.Text).MayBeLazy()
	case Reference:
		holds = l.holdsLazy(l.reader.named[n.Text].Body)
	case Sequence, Choice:
		holds = slices.ContainsFunc(n.Parts, l.holdsLazy)
	case Repeat:
		holds = n.Min == 0 && n.Max == 1 && l.holdsLazy(n.Parts[0])
	}
	l.lazy[n] = holds
	return holds
}

// before lowers a regular node and then rest.
func (l *lowering) before(n *Node, rest *regular.Expr) *regular.Expr {
	s := l.Exprs
	if !l.holdsLazy(n) {
		return s.Concat(l.expr(n), rest)
	}
	switch n.Op {
	case Regex:
		expr, err := dialect.Regex(n.Text).CompileBefore(s, rest)
		if err != nil {
			l.fail(n, err.Cause, "%s", err.Message)
			return s.Nothing()
		}
		return expr
	case Reference:
		return l.before(l.reader.named[n.Text].Body, rest)
	case Sequence:
		for _, part := range slices.Backward(n.Parts) {
			rest = l.before(part, rest)
		}
		return rest
	case Choice:
		choices := make([]*regular.Expr, len(n.Parts))
		for i, part := range n.Parts {
			choices[i] = l.before(part, rest)
		}
		return s.Or(choices...)
	default: // an optional part
		return s.Or(l.before(n.Parts[0], rest), rest)
	}
}

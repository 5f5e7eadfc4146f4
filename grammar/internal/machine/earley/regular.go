package earley

import (
	"slices"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/regular"
)

// maxLeafSize stops rules that use each other many times over from growing into one huge expression.
const maxLeafSize = 4096

// A piece is a part of a grammar that one leaf can match. Its expr is nil if the part is not regular.
type piece struct {
	expr *regular.Expr
	size int
}

// pieceOf returns the node as one plain expression, where that is possible. A leaf has summaries of the
// vocabulary, while a rule that takes one character at a time has to walk all of it.
func (c *compiler) pieceOf(n *cfg.Node) piece {
	if known, ok := c.pieces[n]; ok {
		return known
	}
	c.pieces[n] = piece{} // what leads back here is not regular
	c.enter()
	var p piece
	switch n.Op {
	case cfg.OpText:
		if n.Text.IsPlain() && n != c.watch {
			p = piece{n.Text, 1}
		}
	case cfg.OpSequence:
		p = c.join(n.Parts, c.exprs.Concat)
	case cfg.OpChoice:
		p = c.join(n.Parts, c.exprs.Or)
	case cfg.OpRepeat:
		if body := c.pieceOf(n.Parts[0]); body.expr != nil && 2*body.size <= maxLeafSize {
			p = piece{c.exprs.Repeat(body.expr, n.Min, n.Max), 2 * body.size}
		}
	case cfg.OpRule:
		p = c.rulePiece(n)
	}
	c.depth--
	c.pieces[n] = p
	return p
}

func (c *compiler) join(parts []*cfg.Node, combine func(...*regular.Expr) *regular.Expr) piece {
	exprs, size := make([]*regular.Expr, len(parts)), 1
	for i, part := range parts {
		p := c.pieceOf(part)
		size += p.size
		if p.expr == nil || size > maxLeafSize {
			return piece{}
		}
		exprs[i] = p.expr
	}
	return piece{combine(exprs...), size}
}

// rulePiece also sees the loop in a rule that uses itself only first or last: r = a r | r b | c is a* c b*.
func (c *compiler) rulePiece(rule *cfg.Node) piece {
	var before, middle, after []*cfg.Node
	for _, parts := range alternatives(rule.Parts[0], rule) {
		switch last := len(parts) - 1; {
		case last >= 0 && parts[last] == rule:
			before = append(before, cfg.Sequence(parts[:last]...))
		case last >= 0 && parts[0] == rule:
			after = append(after, cfg.Sequence(parts[1:]...))
		default:
			middle = append(middle, cfg.Sequence(parts...))
		}
	}
	if before == nil && after == nil {
		return c.pieceOf(rule.Parts[0])
	}
	star := func(choices []*cfg.Node) *cfg.Node { return cfg.Repeat(cfg.Choice(choices...), 0, cfg.Unbounded) }
	return c.pieceOf(cfg.Sequence(star(before), cfg.Choice(middle...), star(after)))
}

// alternatives returns a rule's body as a choice of sequences, looking through groups and a final "rule?".
func alternatives(body, rule *cfg.Node) (all [][]*cfg.Node) {
	switch {
	case body.Op == cfg.OpChoice:
		for _, part := range body.Parts {
			all = append(all, alternatives(part, rule)...)
		}
		return all
	case body.Op == cfg.OpRepeat && body.Min == 0 && body.Max == 1:
		return append(alternatives(body.Parts[0], rule), nil)
	case body.Op != cfg.OpSequence:
		return [][]*cfg.Node{{body}}
	case len(body.Parts) == 1:
		return alternatives(body.Parts[0], rule)
	case len(body.Parts) > 1:
		first, last := body.Parts[:len(body.Parts)-1], body.Parts[len(body.Parts)-1]
		if last.Op == cfg.OpRepeat && last.Min == 0 && last.Max == 1 && last.Parts[0] == rule {
			return [][]*cfg.Node{first, append(slices.Clip(first), rule)}
		}
	}
	return [][]*cfg.Node{body.Parts}
}

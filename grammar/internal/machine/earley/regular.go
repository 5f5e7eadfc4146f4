package earley

import (
	"slices"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/regular"
)

// This file finds the parts of a grammar that are regular, so that each becomes one text. That matters for speed: a
// text has summaries of the vocabulary, while a rule that takes one character at a time has to walk all of it.

// maxLeafSize stops rules that use each other many times over from growing into one huge expression.
const maxLeafSize = 4096

// A regularPart is a part of a grammar as one plain expression. Its expr is nil if the part must stay a rule.
type regularPart struct {
	expr *regular.Expr
	size int // about how many nodes it has, with its rules written out
}

// asRegular returns a node as one plain expression, where that is possible.
func (c *compiler) asRegular(n *cfg.Node) regularPart {
	if known, ok := c.regularParts[n]; ok {
		return known
	}
	c.regularParts[n] = regularPart{} // a part that leads back here is recursive, and finds this
	c.descend()
	var p regularPart
	switch n.Op {
	case cfg.OpText:
		// The watched text needs a symbol of its own, and so do a lexeme and a text whose tokens are counted.
		if n.Text.IsPlain() && n != c.watch && n.MaxTokens == 0 && !c.isLexeme(n) {
			p = regularPart{n.Text, 1}
		}
	case cfg.OpSequence:
		p = c.combineRegular(n.Parts, c.exprs.Concat)
	case cfg.OpChoice:
		p = c.combineRegular(n.Parts, c.exprs.Or)
	case cfg.OpRepeat:
		// Counting a repeat double limits how deep they nest, since each can double the size of a derivative.
		body := c.asRegular(n.Parts[0])
		if body.expr != nil && 2*body.size <= maxLeafSize {
			p = regularPart{c.exprs.Repeat(body.expr, n.Min, n.Max), 2 * body.size}
		}
	case cfg.OpRule:
		p = c.ruleAsRegular(n)
	}
	c.depth--
	c.regularParts[n] = p
	return p
}

// combineRegular is asRegular for a sequence or a choice of parts.
func (c *compiler) combineRegular(parts []*cfg.Node, combine func(...*regular.Expr) *regular.Expr) regularPart {
	exprs := make([]*regular.Expr, len(parts))
	size := 1
	for i, part := range parts {
		p := c.asRegular(part)
		size += p.size
		if p.expr == nil || size > maxLeafSize {
			return regularPart{}
		}
		exprs[i] = p.expr
	}
	return regularPart{combine(exprs...), size}
}

// ruleAsRegular is asRegular for a rule. One that uses itself only first or last is a loop, by Arden's rule:
// r = a r | r b | c is a* c b*.
func (c *compiler) ruleAsRegular(rule *cfg.Node) regularPart {
	var before, middle, after []*cfg.Node // the choices of a, c and b
	for _, parts := range alternatives(rule.Parts[0], rule) {
		last := len(parts) - 1
		switch {
		case last >= 0 && parts[last] == rule:
			before = append(before, cfg.Sequence(parts[:last]...))
		case last >= 0 && parts[0] == rule:
			after = append(after, cfg.Sequence(parts[1:]...))
		default:
			middle = append(middle, cfg.Sequence(parts...))
		}
	}
	if before == nil && after == nil {
		return c.asRegular(rule.Parts[0])
	}
	star := func(choices []*cfg.Node) *cfg.Node { return cfg.Repeat(cfg.Choice(choices...), 0, cfg.Unbounded) }
	return c.asRegular(cfg.Sequence(star(before), cfg.Choice(middle...), star(after)))
}

// alternatives returns a rule's body as a choice of sequences. It looks through groups, and reads "a rule?" as
// "a | a rule".
func alternatives(body, rule *cfg.Node) (all [][]*cfg.Node) {
	switch {
	case body.Op == cfg.OpChoice:
		for _, part := range body.Parts {
			all = append(all, alternatives(part, rule)...)
		}
		return all
	case isOptional(body):
		return append(alternatives(body.Parts[0], rule), nil)
	case body.Op != cfg.OpSequence:
		return [][]*cfg.Node{{body}}
	case len(body.Parts) == 1:
		return alternatives(body.Parts[0], rule)
	case len(body.Parts) > 1:
		leading, last := body.Parts[:len(body.Parts)-1], body.Parts[len(body.Parts)-1]
		if isOptional(last) && last.Parts[0] == rule {
			return [][]*cfg.Node{leading, append(slices.Clip(leading), rule)}
		}
	}
	return [][]*cfg.Node{body.Parts}
}

func isOptional(n *cfg.Node) bool { return n.Op == cfg.OpRepeat && n.Min == 0 && n.Max == 1 }

package earley

import (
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
		// The watched text needs a symbol of its own, and so do a lexeme, a quote and a text whose tokens are counted.
		_, isQuote := n.Text.Quoting()
		if n.Text.IsPlain() && n != c.watch && n.MaxTokens == 0 && !c.isLexeme(n) && !isQuote {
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
		body, _ := asLoops(n)
		p = c.asRegular(body)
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

package structural

import (
	"cmp"
	"slices"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/pattern"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

// This file puts a grammar inside a string, so that what a parser decodes is a text of the grammar as it is by itself.
// A style either has escapes, or bans the markup that would end the string.

// quoted lowers the content of a custom_input node.
func (l *lowerer) quoted(n *Node, hasEscapes bool, banned string) *cfg.Node {
	root := l.embedded(n.Content)
	if l.err != nil {
		return nil
	}
	terminals := l.terminalsOf(root)
	if slices.ContainsFunc(terminals, func(terminal *cfg.Node) bool { return terminal.Op != cfg.OpText }) {
		l.Fail(refusal.Unsupported, n.Content.At, "a grammar inside a string cannot have %%json or special tokens")
		return nil
	}
	lexes := false
	if slices.ContainsFunc(terminals, isLexeme) {
		var err error
		lexes, err = l.Lexes(l.Builder, root)
		if err != nil {
			l.err = inside(n.Content.At, err)
			return nil
		}
	}
	q := quoter{lowerer: l, at: n, lexes: lexes, hasEscapes: hasEscapes, copies: map[*cfg.Node]*cfg.Node{}}
	if banned != "" {
		return q.withoutMarkup(root, terminals, banned)
	}
	return q.copyOf(root)
}

func isLexeme(n *cfg.Node) bool { return n.Lexeme != nil && n.MaxTokens == 0 }

func (l *lowerer) terminalsOf(root *cfg.Node) (terminals []*cfg.Node) {
	seen := map[*cfg.Node]bool{root: true}
	for queue := []*cfg.Node{root}; len(queue) > 0; queue = queue[1:] {
		n := queue[0]
		l.Meter.Spend(1 + len(n.Parts))
		if n.Op == cfg.OpText || n.Op == cfg.OpToken || n.Op == cfg.OpJSON {
			terminals = append(terminals, n)
		}
		for _, part := range n.Parts {
			if !seen[part] {
				seen[part] = true
				queue = append(queue, part)
			}
		}
	}
	return terminals
}

// A quoter makes the copy of one grammar that stands inside a string.
type quoter struct {
	*lowerer
	at         *Node
	lexes      bool // if not, lexemes become plain texts, which are cheaper
	hasEscapes bool
	filter     *cfg.Filter
	copies     map[*cfg.Node]*cfg.Node
}

func (q *quoter) copyOf(n *cfg.Node) *cfg.Node {
	if n == nil || q.copies[n] != nil {
		return q.copies[n]
	}
	q.Meter.Spend(1 + len(n.Parts))
	copied := &cfg.Node{Op: n.Op, Text: n.Text, Min: n.Min, Max: n.Max, MaxTokens: n.MaxTokens, Place: n.Place}
	copied.Place.Pointer = placeOf(q.at.Content.At).Pointer
	q.copies[n] = copied
	if n.Op == cfg.OpText && q.hasEscapes {
		var ok bool
		copied.Text, ok = q.Exprs.Escaped(n.Text, cfg.Escapes())
		if !ok {
			q.Fail(refusal.Unsupported, q.at.Content.At, `a grammar inside a string with escapes cannot have \b or lookbehind`)
		}
	}
	if q.lexes && isLexeme(n) {
		copied.Lexeme = new(*n.Lexeme)
		copied.Lexeme.Separator = q.copyOf(n.Lexeme.Separator)
		copied.Lexeme.Escaped = copied.Text != n.Text
		copied.Lexeme.Filter = q.filter
	}
	for _, part := range n.Parts {
		copied.Parts = append(copied.Parts, q.copyOf(part))
	}
	return copied
}

// withoutMarkup returns the texts of a grammar in which a pattern has no match. It takes the cheapest way that is exact.
func (q *quoter) withoutMarkup(root *cfg.Node, terminals []*cfg.Node, banned string) *cfg.Node {
	filter := q.filterOf(banned)
	if !slices.ContainsFunc(terminals, func(n *cfg.Node) bool { return !n.Text.Avoids(filter.Openers) }) {
		return q.copyOf(root)
	}
	canFilter := !slices.ContainsFunc(terminals, func(n *cfg.Node) bool { return !isLexeme(n) })
	if !q.lexes {
		if whole := cmp.Or(root.Text, q.asExpr(root, map[*cfg.Node]*regular.Expr{})); whole != nil {
			text := q.Exprs.And(whole, filter.Text)
			if !canFilter || q.Exprs.Prove(text, 0, regular.Unbounded) == nil {
				return &cfg.Node{Op: cfg.OpText, Text: text, Place: placeOf(q.at.Content.At)}
			}
		}
	}
	if !canFilter {
		q.Fail(refusal.Unsupported, q.at.Content.At, "strings have no escapes in the style %s, and its markup cannot be kept "+
			"out of this grammar; write it in Lark, with no substring and no max_tokens", q.at.Style)
		return nil
	}
	q.lexes = true // only the lexer reads a filter
	q.filter = filter
	return q.copyOf(root)
}

func (l *lowerer) filterOf(banned string) *cfg.Filter {
	markup, err := pattern.Search(l.Exprs, banned)
	if err != nil {
		panic(err) // the styles' patterns are our own
	}
	text := l.Exprs.Not(markup)
	if err := l.Exprs.Prove(text, 0, regular.Unbounded); err != nil {
		panic(err)
	}
	var harmless []regular.Range
	for _, edge := range l.Exprs.Edges(text) {
		if edge.Next == text {
			harmless = append(harmless, regular.Range{Lo: edge.Lo, Hi: edge.Hi})
		}
	}
	return &cfg.Filter{Text: text, Openers: regular.Complement(harmless)}
}

// asExpr returns a grammar as one expression, or nil if it is recursive or has more than plain text.
func (l *lowerer) asExpr(n *cfg.Node, known map[*cfg.Node]*regular.Expr) *regular.Expr {
	if e, seen := known[n]; seen {
		return e
	}
	known[n] = nil // which a part that leads back here finds
	parts := make([]*regular.Expr, len(n.Parts))
	for i, part := range n.Parts {
		parts[i] = l.asExpr(part, known)
		if parts[i] == nil {
			return nil
		}
	}
	switch n.Op {
	case cfg.OpText:
		if n.Text.IsPlain() && n.MaxTokens == 0 {
			known[n] = n.Text
		}
	case cfg.OpSequence, cfg.OpRule:
		known[n] = l.Exprs.Concat(parts...)
	case cfg.OpChoice:
		known[n] = l.Exprs.Or(parts...)
	case cfg.OpRepeat:
		known[n] = l.Exprs.Repeat(parts[0], n.Min, n.Max)
	case cfg.OpToken, cfg.OpJSON:
	}
	return known[n]
}

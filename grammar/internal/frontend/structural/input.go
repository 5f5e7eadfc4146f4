package structural

import (
	"cmp"
	"strings"
	"sync"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/style"
	"logitgate/grammar/internal/regex/pattern"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// This file lowers a custom_input node: the arguments of a tool that takes one text of a grammar. Open models have no
// syntax for that, so engines offer them a function with one string, and they write {"input": "…"} in their style.
// A schema cannot hold a grammar, so the object is spelled out around it.

// InputKey is the name of a custom tool's one argument.
const InputKey = "input"

// jsonSyntax is as much of JSON as an object with one string needs.
var jsonSyntax = &style.Syntax{
	Object:  style.Span{Open: "{" + style.Blanks, Close: "}"},
	Member:  style.Span{Open: `"` + style.Key + `":` + style.Blanks},
	Strings: []style.Span{{Open: `"`, Close: `"`}},
	Escapes: true,
}

// escapes are those that JSON needs in a string, and Python reads them alike.
var escapes = sync.OnceValue(func() map[rune]string {
	all := map[rune]string{'"': `\"`, '\\': `\\`}
	for c := range ' ' {
		all[c] = strings.Trim(string(jsonvalue.AppendQuoted(nil, string(c))), `"`)
	}
	return all
})

func (l *lowerer) customInput(n *Node) *cfg.Node {
	syntax, banned := jsonSyntax, ""
	blank := l.Exprs.Class(regular.Range{Lo: '\t', Hi: '\n'}, regular.Range{Lo: ' ', Hi: ' '})
	if s := style.Find(n.Style); s != nil {
		syntax = s.Outer
		banned = s.Banned
		if s.OnlySpaces {
			blank = l.Exprs.Literal(" ")
		}
	}
	text := l.embedded(n.Content)
	if l.err != nil {
		return cfg.Choice()
	}
	if banned != "" {
		text = l.withoutMarkup(n, text, banned)
	}
	if syntax.Escapes {
		copies := map[*cfg.Node]*cfg.Node{}
		text = l.escaped(n, text, copies)
		l.keepLexemes(n, copies)
	}

	var quotes style.Span
	if len(syntax.Strings) > 0 {
		quotes = syntax.Strings[0]
	}
	if syntax.Newlines { // with both written, one at either end of the text is not lost
		quotes = style.Span{Open: "\n", Close: "\n"}
	}
	open := syntax.Object.Open + syntax.Member.Open + quotes.Open
	if !syntax.Flush && syntax.Object.Open == "" {
		open = style.Blanks + open
	}
	closer := quotes.Close + syntax.Member.Close
	if !syntax.Flush {
		closer += style.Blanks
	}
	closer += syntax.Object.Close
	return cfg.Sequence(l.markup(open, syntax, blank), text, l.markup(closer, syntax, blank))
}

// markup lowers a text of a syntax, for the string under InputKey.
func (l *lowerer) markup(text string, syntax *style.Syntax, blank *regular.Expr) *cfg.Node {
	text = strings.NewReplacer(style.Space, "", style.Key, InputKey, style.Type, syntax.Types[schema.String]).Replace(text)
	var parts []*cfg.Node
	for i, piece := range strings.Split(text, style.Blanks) {
		if i > 0 {
			parts = append(parts, cfg.Text(l.Exprs.Repeat(blank, 0, maxInputBlanks)))
		}
		parts = append(parts, l.literal(piece))
	}
	return cfg.Sequence(parts...)
}

// maxInputBlanks has room for a new line and its indentation.
const maxInputBlanks = 12

// escaped returns a copy of a grammar whose texts are written as in a JSON string.
func (l *lowerer) escaped(at *Node, n *cfg.Node, copies map[*cfg.Node]*cfg.Node) *cfg.Node {
	if copies[n] != nil {
		return copies[n]
	}
	l.Meter.Spend(1 + len(n.Parts))
	copied := &cfg.Node{Op: n.Op, Min: n.Min, Max: n.Max, MaxTokens: n.MaxTokens, Place: n.Place}
	copies[n] = copied
	isText := n.Op != cfg.OpToken && n.Op != cfg.OpJSON
	if n.Op == cfg.OpText {
		copied.Text, isText = l.Exprs.Escaped(n.Text, escapes())
	}
	if !isText {
		l.Fail(refusal.Unsupported, at.Content.At,
			`a grammar inside a quoted string cannot have \b, lookbehind, %%json or special tokens`)
	}
	for _, part := range n.Parts {
		copied.Parts = append(copied.Parts, l.escaped(at, part, copies))
	}
	return copied
}

// keepLexemes lets the escaped copies of a Lark grammar's terminals take the longest match, where they can. It lets
// none if one of the others may end inside a word, since the lexer would then start again after each letter.
func (l *lowerer) keepLexemes(at *Node, copies map[*cfg.Node]*cfg.Node) {
	if l.err != nil {
		return
	}
	var kept []*cfg.Node
	for n := range copies {
		switch {
		case staysLexeme(n):
			kept = append(kept, n)
		case n.Lexeme != nil && l.mayEndInWord(n.Text):
			return
		}
	}
	for _, n := range kept {
		l.keepLexeme(at, n, copies)
	}
}

func (l *lowerer) keepLexeme(at *Node, n *cfg.Node, copies map[*cfg.Node]*cfg.Node) *cfg.Node {
	if n == nil || !staysLexeme(n) {
		return nil
	}
	copied := l.escaped(at, n, copies)
	copied.Lexeme = new(*n.Lexeme)
	copied.Lexeme.Separator = l.keepLexeme(at, n.Lexeme.Separator, copies)
	return copied
}

func (l *lowerer) mayEndInWord(text *regular.Expr) bool {
	if text.Spelling() != "" {
		return false
	}
	s := l.Exprs
	letter := s.Class(regular.Range{Lo: 'A', Hi: 'Z'}, regular.Range{Lo: 'a', Hi: 'z'})
	ending := s.And(text, s.Concat(s.Anything(), letter))
	return s.Prove(ending, 0, regular.Unbounded) != nil || ending.Fits(0, regular.Unbounded)
}

// staysLexeme reports whether a text can take the longest match once it is escaped. All escapes begin with one byte, so
// a lexeme that could go on with one would keep the next from beginning with another. Ignored blanks may have escapes,
// since no other lexeme then has any.
func staysLexeme(n *cfg.Node) bool {
	escapedRanges := []regular.Range{{Lo: 0, Hi: ' ' - 1}, {Lo: '"', Hi: '"'}, {Lo: '\\', Hi: '\\'}}
	return n.Lexeme != nil && (n.Lexeme.Capped || n.Text.Avoids(escapedRanges))
}

// withoutMarkup returns the texts of a grammar in which a pattern has no match, since a parser would take that for the
// end of the string. That takes the grammar as one expression.
func (l *lowerer) withoutMarkup(at *Node, text *cfg.Node, banned string) *cfg.Node {
	whole := cmp.Or(text.Text, l.asExpr(text, map[*cfg.Node]*regular.Expr{}))
	if whole == nil {
		l.Fail(refusal.Unsupported, at.Content.At,
			"strings have no escapes in the style %s, so the grammar must be made of plain text, with no recursion", at.Style)
		return cfg.Choice()
	}
	markup, err := pattern.Search(l.Exprs, banned)
	if err != nil {
		l.err = inside(at.Content.At, err)
		return cfg.Choice()
	}
	return &cfg.Node{Op: cfg.OpText, Text: l.Exprs.And(whole, l.Exprs.Not(markup)), Place: placeOf(at.Content.At)}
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
		if n.Text.IsPlain() {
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

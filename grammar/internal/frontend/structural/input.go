package structural

import (
	"strings"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/style"
	"logitgate/grammar/internal/regex/regular"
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
	text := l.quoted(n, syntax.Escapes, banned)
	if l.err != nil {
		return cfg.Choice()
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

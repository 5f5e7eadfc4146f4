// Package lark reads the subset of Lark that llguidance and OpenAI's custom tools take.
//
// Its terminals take the longest match among those that can come next: see cfg.Lexeme.
package lark

import (
	"strings"

	"logitgate/grammar/internal/frontend/ebnf"
	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/jsonvalue"
)

const (
	// joiners may stand inside a name.
	joiners = "-"
	// maxParameters keeps the search for a template's parameter short.
	maxParameters = 32
	// maxInstances bounds the rules that templates and parametric rules become.
	maxInstances = 20_000
	// definitionWork is what it costs a compile to keep a definition.
	definitionWork = 10
)

type parser struct {
	*ebnf.Reader
	meter      *work.Compile
	ignored    ebnf.Ignored
	brackets   int  // how many are open; inside one, a line break does not end the statement
	parametric bool // the rule being read has a parameter

	definitions []*definition
	named       map[string]*definition
	changes     []change
	calls       map[*ebnf.Node]call  // by reference
	guards      map[*ebnf.Node]guard // by alternative
}

// Parse reads a grammar that begins at the rule named start. Its errors are *refusal.Error.
func Parse(text string, meter *work.Compile) (cfg.Source, error) {
	p := &parser{
		Reader: ebnf.NewReader(text, meter),
		meter:  meter,
		named:  map[string]*definition{},
		calls:  map[*ebnf.Node]call{},
		guards: map[*ebnf.Node]guard{},
	}
	p.LongestMatch = true
	p.skipLines()
	for p.Rest() != "" {
		if p.Sees("%") {
			p.directive()
		} else {
			p.define(p.definition())
		}
		p.skip()
		if p.Rest() != "" && !p.Take("\n") {
			p.Expected("the end of the line")
		}
		p.skipLines()
	}
	for _, c := range p.changes {
		p.change(c)
	}
	if !p.Failed() {
		p.expand()
	}
	return p.Finish("start", p.ignored)
}

// skipLines passes blanks, comments and line breaks.
func (p *parser) skipLines() {
	p.Span(ebnf.Blanks + "\n")
	for p.skipComment() {
		p.Span(ebnf.Blanks + "\n")
	}
}

// skipComment passes a comment if one comes next, but not the end of its line.
func (p *parser) skipComment() bool {
	found := p.Take("//") || p.Take("#")
	if found {
		p.Until("\n")
	}
	return found
}

// skip passes blanks and comments, and the line breaks that do not end a statement.
func (p *parser) skip() {
	p.Span(ebnf.Blanks)
	for p.Take("\\\n") {
		p.Span(ebnf.Blanks)
	}
	p.skipComment()
	// A statement goes on in a later line inside brackets, or if that line starts with a bar.
	at := p.At
	p.skipLines()
	if p.brackets == 0 && !p.Sees("|") {
		p.At = at
	}
}

// take reads a mark if it comes next, and what may be skipped around it.
func (p *parser) take(mark string) bool {
	p.skip()
	found := p.Take(mark)
	if found {
		p.skip()
	}
	return found
}

// expect is take for a mark that must come next.
func (p *parser) expect(mark string) {
	p.skip()
	p.Expect(mark)
	p.skip()
}

func (p *parser) name() string {
	name := p.Name(joiners)
	if name == "" {
		p.Expected("a name")
	}
	return name
}

// isTerminal reports whether a name is in upper case, which is how Lark tells a terminal from a rule.
func isTerminal(name string) bool {
	name = strings.TrimLeft(name, "_")
	return name != "" && 'A' <= name[0] && name[0] <= 'Z'
}

// priority reads the .2 or .-1 that may follow a name. That of a rule only picks a parse tree, and so counts as 0.
func (p *parser) priority(name string) int {
	if !p.take(".") {
		return 0
	}
	sign := 1
	if p.Take("-") {
		sign = -1
	}
	priority := sign * p.Number()
	p.skip()
	if !isTerminal(name) {
		return 0
	}
	return priority
}

func (p *parser) directive() {
	at := p.At
	p.Expect("%")
	name := p.name()
	p.skip()
	switch name {
	case "ignore":
		if p.Rest() == "" || p.Sees("\n") {
			p.Expected("a terminal")
		}
		p.ignored.Parts = append(p.ignored.Parts, p.choice())
	case "import":
		p.imports()
	case "override", "extend":
		p.changes = append(p.changes, change{p.definition(), name == "extend"})
	case "declare":
		p.declare()
	case "llguidance", "grammar_options":
		p.options(at, name)
	default:
		p.Refuse(at, "directive %"+name)
	}
}

// options reads the JSON object after %llguidance, which xgrammar calls %grammar_options.
func (p *parser) options(at int, directive string) {
	for _, option := range p.object(at, directive) {
		on, off := option.Value.Is(jsonvalue.True), option.Value.Is(jsonvalue.False)
		switch {
		case option.Name == "ignore_once" && (on || off):
			p.ignored.Once = on
		case option.Name == "allow_initial_skip" && on: // ignored text may always come first
		case option.Name == "allow_initial_skip" && off:
			p.Note(at, "allow_initial_skip has no effect: ignored text may always come first")
		case option.Name == "no_forcing" && on:
			p.Note(at, "no_forcing has no effect: a mask allows every way to spell a forced text")
		case (option.Name == "no_forcing" || option.Name == "allow_invalid_utf8") && off:
		default:
			p.Refuse(at, "%"+directive+" option "+option.Name)
		}
	}
}

// Package lark reads the subset of Lark that llguidance and OpenAI's custom tools take.
//
// A terminal matches any of its strings, wherever that ends: there is no greedy lexer, and so no priorities.
package lark

import (
	"strings"

	"logitgate/grammar/internal/frontend/ebnf"
	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// joiners may stand inside a name.
const joiners = "-"

type parser struct {
	*ebnf.Reader
	ignored  ebnf.Ignored
	brackets int // how many are open; inside one, a line break does not end the statement
}

// Parse reads a grammar that begins at the rule named start. Its errors are *refusal.Error.
func Parse(text string, meter *work.Compile) (cfg.Source, error) {
	p := &parser{Reader: ebnf.NewReader(text, meter)}
	p.skipLines()
	for p.Rest() != "" {
		if p.Sees("%") {
			p.directive()
		} else {
			p.rule()
		}
		p.skip()
		if p.Rest() != "" && !p.Take("\n") {
			p.Expected("the end of the line")
		}
		p.skipLines()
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

func (p *parser) rule() {
	p.Span("?!") // these shape Lark's parse tree, not its language
	at := p.At
	name := p.name()
	var options attributes
	if p.take("[") {
		options = p.attributes()
	}
	p.skip()
	priority := p.priority(name)
	switch {
	case p.Sees("{"):
		p.Refuse(p.At, "template")
	case p.Take("::="):
		p.Fail(at, refusal.Malformed, `"::=" belongs to GBNF; a Lark rule has a colon`)
	case p.Take("::"):
		p.Refuse(at, "parametric rule")
	}
	p.Expect(":")
	body := p.choice()
	if options.suffix != nil {
		body = p.Join(ebnf.Sequence, at, []*ebnf.Node{body, options.suffix})
	}
	if options.lazy {
		body = p.Node(ebnf.Node{Op: ebnf.Shortest, At: at, Parts: []*ebnf.Node{body}})
	}
	p.Define(ebnf.Rule{Name: name, At: at, Body: body, Terminal: isTerminal(name), Priority: priority})
}

// priority reads the .2 or .-1 that may follow a name. That of a rule only picks a parse tree, and so counts as 0.
func (p *parser) priority(name string) int {
	at := p.At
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
	p.Refuse(at, "priority: every way to split the text into terminals is allowed")
	return priority
}

// attributes are what stands in brackets after a rule's name.
type attributes struct {
	lazy   bool       // the rule ends at its first match
	suffix *ebnf.Node // what must follow its body
}

// attributes reads what follows the bracket after a rule's name.
func (p *parser) attributes() (a attributes) {
	for more := true; more; more = p.take(",") {
		at := p.At
		switch name := p.name(); name {
		case "lazy":
			a.lazy = true
		case "suffix":
			if !p.take("=") {
				p.Expected(`"="`)
			}
			a.lazy = true
			a.suffix = p.atom()
		case "capture", "stop_capture":
			p.Note(at, name+" has no effect: only the text is returned")
			if p.take("=") {
				p.Quoted()
			}
		default:
			p.Refuse(at, "rule attribute "+name)
		}
	}
	p.Expect("]")
	return a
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
	case "llguidance":
		p.options(at)
	default:
		p.Refuse(at, "directive %"+name)
	}
}

// options reads the JSON object after %llguidance.
func (p *parser) options(at int) {
	options, err := jsonvalue.Parse(p.JSONText())
	if err != nil || options.Kind != jsonvalue.Object {
		p.Fail(at, refusal.Malformed, "%%llguidance takes a JSON object")
		return
	}
	for _, option := range options.Members {
		on, off := option.Value.Is(jsonvalue.True), option.Value.Is(jsonvalue.False)
		switch {
		case option.Name == "ignore_once" && (on || off):
			p.ignored.Once = on
		case option.Name == "allow_initial_skip" && on: // ignored text may always come first
		default:
			p.Refuse(at, "%llguidance option "+option.Name)
		}
	}
}

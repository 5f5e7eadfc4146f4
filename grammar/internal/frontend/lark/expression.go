package lark

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"logitgate/grammar/internal/frontend/ebnf"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

var (
	// tildeCount tells the repeat a ~ 3 from the negation in a ~b.
	tildeCount = regexp.MustCompile(`^~[ \t]*\d`)
	// arguments tells the use of a template, a{b}, from the repeat a{3}.
	arguments = regexp.MustCompile(`^\{[ \t]*[^\d \t,}]`)
)

// The functions below go from the loosest operator to the tightest: |, &, a sequence, suffixes, and an atom.

func (p *parser) choice() *ebnf.Node {
	at := p.At
	var parts []*ebnf.Node
	for more := true; more; more = p.take("|") {
		parts = append(parts, p.alternative())
	}
	return p.Join(ebnf.Choice, at, parts)
}

func (p *parser) alternative() *ebnf.Node {
	n := p.conjunction()
	if at := p.At; p.take("%if") {
		p.needParameter(at)
		n = p.Node(ebnf.Node{Op: ebnf.Sequence, At: n.At, Parts: []*ebnf.Node{n}}) // n may be a group with a guard
		holds := p.condition()
		p.guards[n] = guard{holds, p.At - at}
	}
	if p.take("->") {
		p.name() // an alias names a branch of Lark's parse tree
	}
	return n
}

func (p *parser) conjunction() *ebnf.Node {
	at := p.At
	parts := []*ebnf.Node{p.sequence()}
	for p.take("&") {
		parts = append(parts, p.sequence())
	}
	return p.Join(ebnf.And, at, parts)
}

func (p *parser) sequence() *ebnf.Node {
	p.skip()
	at := p.At
	var parts []*ebnf.Node
	for p.Rest() != "" && !p.Sees("|&)]-\n") && !strings.HasPrefix(p.Rest(), "%if") {
		parts = append(parts, p.suffixes(p.atom()))
	}
	return p.Join(ebnf.Sequence, at, parts)
}

// suffixes applies to n each repeat that follows it.
func (p *parser) suffixes(n *ebnf.Node) *ebnf.Node {
	p.skip()
	at := p.At
	repeated := p.Suffix(n)
	if repeated == nil && p.Sees("~") && tildeCount.MatchString(p.Rest()) {
		p.Expect("~")
		least := p.Number()
		most := least
		if p.Take("..") {
			most = p.Number()
		}
		repeated = p.Repeat(at, n, least, most)
	}
	if repeated == nil {
		return n
	}
	return p.Nested(func() *ebnf.Node { return p.suffixes(repeated) })
}

func (p *parser) atom() *ebnf.Node {
	at := p.At
	switch {
	case p.Take("("):
		return p.group(")")
	case p.Take("["):
		return p.Repeat(at, p.group("]"), 0, 1)
	case p.Take("~"):
		p.skip()
		return p.Node(ebnf.Node{Op: ebnf.Not, At: at, Parts: []*ebnf.Node{p.Nested(p.atom)}})
	case p.Sees(`"`):
		return p.literal()
	case p.Sees("/"):
		return p.regex()
	case p.Sees("<"):
		return p.Token()
	case p.Take("%json"):
		return p.Schema(at)
	case p.Take("%regex"):
		return p.substring(at)
	case p.Take("%"):
		p.Refuse(at, "directive %"+p.name())
	case p.Take("@"):
		p.Refuse(at, "reference to another grammar")
	}
	name := p.Name(joiners)
	if name == "" {
		p.Expected("a string, regex, token, group or name")
	}
	n := p.Node(ebnf.Node{Op: ebnf.Reference, At: at, Text: name})
	if p.Take("::") {
		p.calls[n] = call{update: p.update()}
		return n
	}
	p.Span(ebnf.Blanks)
	if p.Sees("{") && arguments.MatchString(p.Rest()) {
		p.calls[n] = call{arguments: p.arguments()}
	}
	return n
}

// arguments reads the braces after the name of a template.
func (p *parser) arguments() (arguments []*ebnf.Node) {
	p.brackets++
	p.expect("{")
	for more := true; more; more = p.take(",") {
		if p.Sees("([~%") {
			p.Expected("a name, string, regex or token")
		}
		arguments = append(arguments, p.Nested(p.atom))
	}
	p.brackets--
	p.Expect("}")
	return arguments
}

// group reads what follows an opening bracket.
func (p *parser) group(closing string) *ebnf.Node {
	at := p.At - 1
	p.brackets++
	n := p.Nested(p.choice)
	p.brackets--
	if !p.Take(closing) {
		p.Fail(at, refusal.Malformed, "the group lacks its %q", closing)
	}
	return n
}

// literal reads a string, perhaps with the i flag, or a range between two.
func (p *parser) literal() *ebnf.Node {
	at := p.At
	text := p.Quoted()
	if p.Take("i") {
		return p.Regex(at, regexp.QuoteMeta(text), "i")
	}
	if !p.take("..") {
		return p.Node(ebnf.Node{Op: ebnf.Literal, At: at, Text: text})
	}
	lo := p.rangeEnd(at, text)
	hi := p.rangeEnd(at, p.Quoted())
	span := p.Range(at, lo, hi)
	return p.Node(ebnf.Node{Op: ebnf.Class, At: at, Ranges: []regular.Range{span}})
}

func (p *parser) rangeEnd(at int, text string) rune {
	c, size := utf8.DecodeRuneInString(text)
	if size == 0 || size < len(text) {
		p.Fail(at, refusal.Malformed, "each end of a range must be one character")
	}
	return c
}

// regex reads /source/flags.
func (p *parser) regex() *ebnf.Node {
	at := p.At
	p.Expect("/")
	rest, end := p.Rest(), 0
	for ; end < len(rest) && rest[end] != '/'; end++ {
		if rest[end] == '\\' {
			end++ // the escaped character cannot close it
		}
	}
	source := rest[:min(end, len(rest))]
	p.At += len(source)
	closed := p.Take("/")
	flags := p.Span("imslux")
	maySpanLines := strings.Contains(flags, "x")
	if !closed || strings.Contains(source, "\n") && !maySpanLines {
		p.Fail(at, refusal.Malformed, "unclosed regex")
	}
	return p.Regex(at, source, "u"+flags)
}

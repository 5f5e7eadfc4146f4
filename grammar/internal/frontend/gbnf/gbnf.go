// Package gbnf reads the EBNF of llama.cpp and of xgrammar.
//
// A rule runs up to the next "name ::=", as in xgrammar, so line breaks may come anywhere between items.
package gbnf

import (
	"strings"

	"logitgate/grammar/internal/frontend/ebnf"
	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/refusal"
)

// macros are xgrammar's calls that can be told from a rule followed by a group only by their names.
var macros = map[string]bool{
	"Token": true, "ExcludeToken": true, "Regex": true, "Substring": true, "TagDispatch": true, "TokenTagDispatch": true,
}

type parser struct{ *ebnf.Reader }

// Parse reads a grammar that begins at the rule named root. Its errors are *refusal.Error.
func Parse(text string, meter *work.Compile) (cfg.Source, error) {
	p := parser{ebnf.NewReader(text, meter)}
	p.skip()
	for p.Rest() != "" {
		p.rule()
	}
	return p.Finish("root", ebnf.Ignored{})
}

// skip passes blanks, line breaks and comments.
func (p parser) skip() {
	p.Span(ebnf.Blanks + "\n")
	for p.Take("#") {
		p.Until("\n")
		p.Span(ebnf.Blanks + "\n")
	}
}

// name reads a rule's name, or nothing. llama.cpp takes hyphens anywhere in it, and xgrammar dots inside it.
func (p parser) name() string {
	return p.Span("-") + p.Name("-.") + p.Span("-")
}

func (p parser) rule() {
	at := p.At
	name := p.name()
	if name == "" {
		p.Expected("a rule name")
	}
	var attributes ebnf.Attributes
	if p.Take("[") {
		p.attributes(&attributes)
	}
	p.skip()
	p.Expect("::=")
	p.Define(ebnf.Rule{Name: name, At: at, Body: p.Apply(at, attributes, p.choice()), MayBeText: true})
	afterBody := p.At
	if p.Take("(=") {
		p.Note(afterBody, "a lookahead is only a hint to xgrammar's compiler, and constrains nothing")
		p.group()
		p.skip()
	}
}

// attributes reads what follows the bracket after a rule's name.
func (p parser) attributes(a *ebnf.Attributes) {
	for more := true; more; more = p.Take(",") {
		p.skip()
		at := p.At
		p.Attribute(at, p.Name(""), a)
		p.skip()
	}
	p.Expect("]")
}

// atRule reports whether a definition comes next. It reads nothing.
func (p parser) atRule() bool {
	at := p.At
	defer func() { p.At = at }()
	if p.name() == "" {
		return false
	}
	if p.Take("[") { // attributes, or else a class
		p.Until("[]\n")
		p.Take("]")
	}
	p.skip()
	return p.Take("::=")
}

func (p parser) choice() *ebnf.Node {
	at := p.At
	parts := []*ebnf.Node{p.sequence()}
	for p.Take("|") {
		parts = append(parts, p.sequence())
	}
	return p.Join(ebnf.Choice, at, parts)
}

func (p parser) sequence() *ebnf.Node {
	at := p.At
	var parts []*ebnf.Node
	p.skip()
	for !p.atEndOfSequence() {
		parts = append(parts, p.suffixes(p.atom()))
	}
	return p.Join(ebnf.Sequence, at, parts)
}

func (p parser) atEndOfSequence() bool {
	atLookahead := strings.HasPrefix(p.Rest(), "(=")
	return p.Rest() == "" || p.Sees("|)") || atLookahead || p.atRule()
}

// suffixes applies to n each repeat that follows it.
func (p parser) suffixes(n *ebnf.Node) *ebnf.Node {
	p.skip()
	if repeated := p.Suffix(n); repeated != nil {
		return p.Nested(func() *ebnf.Node { return p.suffixes(repeated) })
	}
	return n
}

// group reads what follows an opening parenthesis.
func (p parser) group() *ebnf.Node {
	n := p.Nested(p.choice)
	p.Expect(")")
	return n
}

func (p parser) atom() *ebnf.Node {
	at := p.At
	switch {
	case p.Take("("):
		return p.group()
	case p.Sees(`"`):
		return p.Node(ebnf.Node{Op: ebnf.Literal, At: at, Text: p.Quoted()})
	case p.Take("["):
		return p.Node(ebnf.Node{Op: ebnf.Class, At: at, Ranges: p.class(at)})
	case p.Take("."):
		return p.Node(ebnf.Node{Op: ebnf.Class, At: at, Ranges: regular.Complement(nil)})
	case p.Sees("<"):
		return p.Token()
	case strings.HasPrefix(p.Rest(), "!<"):
		p.Expect("!")
		return p.OtherTokens(p.Token())
	}
	name := p.name()
	if name == "" {
		p.Expected("a string, class, token, group or rule name")
	} else if macros[name] && p.Take("(") {
		return p.macro(at, name)
	}
	return p.Node(ebnf.Node{Op: ebnf.Reference, At: at, Text: name})
}

// class reads what follows an opening bracket.
func (p parser) class(at int) []regular.Range {
	negated := p.Take("^")
	var ranges []regular.Range
	for !p.Take("]") {
		if p.Rest() == "" || p.Sees("\n") {
			p.Fail(at, refusal.Malformed, "unclosed character class")
			return nil
		}
		from := p.At
		lo := p.Char()
		hi := lo
		if !strings.HasPrefix(p.Rest(), "-]") && p.Take("-") { // a dash at the end stands for itself
			hi = p.Char()
		}
		ranges = append(ranges, p.Range(from, lo, hi))
	}
	if negated {
		return regular.Complement(ranges)
	}
	return ranges
}

// macro reads the arguments of a call, and its closing parenthesis.
func (p parser) macro(at int, name string) *ebnf.Node {
	n := &ebnf.Node{Op: ebnf.Choice}
	p.skip()
	switch name {
	case "Token":
		n = p.TokenIDs(at)
	case "Regex":
		n = p.regex(at)
	case "ExcludeToken":
		n = p.OtherTokens(p.TokenIDs(at))
	case "Substring":
		n = p.Substring(at, p.strings())
	default:
		p.Refuse(at, "macro "+name)
	}
	p.skip()
	if p.Take(",") {
		p.skip()
		p.Refuse(at, "argument "+p.Name("")+" of "+name)
	}
	p.Expect(")")
	return n
}

// unescaped matches the texts that stand for themselves in a JSON string.
const unescaped = `[^"\\\x00-\x1f]*`

// regex reads the arguments of Regex. With json_string, it matches only characters that JSON does not escape.
func (p parser) regex(at int) *ebnf.Node {
	n := p.Regex(at, p.Quoted(), "")
	if p.Take(", json_string=true") {
		return p.Node(ebnf.Node{Op: ebnf.And, At: at, Parts: []*ebnf.Node{n, p.Regex(at, unescaped, "")}})
	}
	return n
}

// strings reads the quoted arguments of a call.
func (p parser) strings() (texts []string) {
	for more := p.Sees(`"`); more; more = p.Take(",") {
		p.skip()
		texts = append(texts, p.Quoted())
		p.skip()
	}
	return texts
}

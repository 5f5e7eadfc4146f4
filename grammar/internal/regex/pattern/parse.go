package pattern

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

// A kind says what a node matches.
type kind uint8

const (
	class      kind = iota // one character of ranges
	sequence               // each of subs
	choice                 // one of subs
	repeat                 // subs[0], min to max times
	lookahead              // (?=…) or (?!…) around subs[0]
	lookbehind             // (?<=…) or (?<!…) around subs[0]
	boundary               // \b or \B
	start                  // ^
	end                    // $
)

// A node is a pattern's syntax tree.
type node struct {
	kind     kind
	negated  bool // of a lookahead, lookbehind or boundary
	lazy     bool // of a repeat; it picks a match, so only Before heeds it
	anchored bool // holds ^, $ or a lookahead
	counters int  // how deep counted repeats nest in it
	min, max int
	ranges   []regular.Range
	subs     []*node
}

// branch returns a node over subs, with what it inherits from them.
func branch(k kind, subs ...*node) *node {
	if len(subs) == 1 && (k == sequence || k == choice) {
		return subs[0]
	}
	n := &node{kind: k, subs: subs, anchored: k == lookahead || k == start || k == end}
	for _, sub := range subs {
		n.anchored = n.anchored || sub.anchored && k != lookbehind
		n.counters = max(n.counters, sub.counters)
	}
	return n
}

// A parser reads a pattern by recursive descent. Its methods are named for the productions of ECMA-262.
type parser struct {
	source string
	pos    int
	strict bool // the u flag
	depth  int
	forks  int // alternatives and repeats so far
	ranges int // in Unicode properties so far

	groups int  // capturing groups in the whole pattern
	named  bool // whether any has a name
}

func parse(source string, strict bool) (*node, error) {
	p := &parser{source: source, strict: strict}
	p.countGroups()
	tree, err := p.disjunction()
	if err == nil && p.more() {
		return nil, p.malformed("unmatched closing parenthesis", p.pos)
	}
	return tree, err
}

// countGroups looks ahead, since \1 and \k mean different things by the groups that come after them.
func (p *parser) countGroups() {
	inClass := false
	for i := 0; i < len(p.source); i++ {
		c, rest := p.source[i], p.source[i+1:]
		switch {
		case c == '\\':
			i++
		case c == '[' || c == ']':
			inClass = c == '['
		case c != '(' || inClass:
			// No group begins here.
		case !strings.HasPrefix(rest, "?"):
			p.groups++
		case strings.HasPrefix(rest, "?<") && !strings.HasPrefix(rest, "?<=") && !strings.HasPrefix(rest, "?<!"):
			p.groups++
			p.named = true
		}
	}
}

func (p *parser) more() bool { return p.pos < len(p.source) }

// peek returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	if p.more() {
		return p.source[p.pos]
	}
	return 0
}

func (p *parser) next() rune {
	c, size := utf8.DecodeRuneInString(p.source[p.pos:])
	p.pos += size
	return c
}

// take reads prefix if it comes next, and reports whether it did.
func (p *parser) take(prefix string) bool {
	found := strings.HasPrefix(p.source[p.pos:], prefix)
	if found {
		p.pos += len(prefix)
	}
	return found
}

// span takes the longest run of characters from set.
func (p *parser) span(set string) string {
	from := p.pos
	p.pos = len(p.source) - len(strings.TrimLeft(p.source[from:], set))
	return p.source[from:p.pos]
}

// malformed quotes the pattern from a position on.
func (p *parser) malformed(problem string, from int) *refusal.Error {
	quote := p.source[from:]
	if len(quote) > maxQuoteBytes {
		quote = strings.ToValidUTF8(quote[:maxQuoteBytes], "") + "…"
	}
	return &refusal.Error{Cause: refusal.Malformed, Message: fmt.Sprintf("%s at `%s`", problem, quote)}
}

func (p *parser) unsupported(feature string, from int) *refusal.Error {
	err := p.malformed("unsupported "+feature, from)
	err.Cause = refusal.Unsupported
	return err
}

func (p *parser) tooLarge(what string, limit, from int) *refusal.Error {
	err := p.malformed(fmt.Sprintf("more than %d %s", limit, what), from)
	err.Cause = refusal.TooLarge
	return err
}

func (p *parser) disjunction() (*node, error) {
	var choices, terms []*node
	for p.more() && p.peek() != ')' {
		if p.forks > maxForks {
			return nil, p.tooLarge("alternatives and repeats", maxForks, p.pos)
		}
		if p.take("|") {
			p.forks++
			choices = append(choices, branch(sequence, terms...))
			terms = nil
			continue
		}
		term, err := p.term()
		if err != nil {
			return nil, err
		}
		terms = append(terms, term)
	}
	choices = append(choices, branch(sequence, terms...))
	return branch(choice, choices...), nil
}

func (p *parser) term() (*node, error) {
	switch {
	case p.take("^"):
		return branch(start), nil
	case p.take("$"):
		return branch(end), nil
	case p.take(`\b`):
		return &node{kind: boundary}, nil
	case p.take(`\B`):
		return &node{kind: boundary, negated: true}, nil
	}
	from := p.pos
	atom, err := p.atom()
	if err != nil {
		return nil, err
	}
	least, most, found := p.quantifier()
	isLookahead := strings.HasPrefix(p.source[from:], "(?=") || strings.HasPrefix(p.source[from:], "(?!")
	isLookbehind := strings.HasPrefix(p.source[from:], "(?<=") || strings.HasPrefix(p.source[from:], "(?<!")
	switch {
	case !found:
		return atom, nil
	case isLookbehind:
		return nil, p.malformed("repeated lookbehind", from)
	case p.strict && isLookahead:
		return nil, p.malformed("repeated lookahead", from)
	case least > most:
		return nil, p.malformed("repeat bounds out of order", from)
	case least > maxCount:
		return nil, p.tooLarge("repeats", maxCount, from)
	case most > maxCount:
		most = regular.Unbounded
	}
	p.forks++
	n := branch(repeat, atom)
	n.lazy = p.take("?")
	n.min = least
	n.max = most
	counted := least > 1 || 1 < most && most < regular.Unbounded // unlike *, + and ?
	if counted {
		n.counters++
		if n.counters > maxCounters {
			return nil, p.tooLarge("nested counted repeats", maxCounters, from)
		}
	}
	return n, nil
}

// quantifier reads *, +, ? or a count in braces. If none comes next, it reads nothing.
func (p *parser) quantifier() (least, most int, found bool) {
	from := p.pos
	switch {
	case p.take("*"):
		return 0, regular.Unbounded, true
	case p.take("+"):
		return 1, regular.Unbounded, true
	case p.take("?"):
		return 0, 1, true
	case p.take("{") && isDigit(p.peek()):
		least = p.number()
		most = least
		if p.take(",") {
			most = regular.Unbounded
			if isDigit(p.peek()) {
				most = p.number()
			}
		}
		if p.take("}") {
			return least, most, true
		}
	}
	p.pos = from
	return 0, 0, false
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// number reads decimal digits, saturating at Unbounded.
func (p *parser) number() int {
	n, _ := strconv.ParseInt(p.span("0123456789"), 10, 32) // out of range, it returns the largest value
	return int(n)
}

func (p *parser) atom() (*node, error) {
	from := p.pos
	if _, _, found := p.quantifier(); found {
		return nil, p.malformed("nothing to repeat", from)
	}
	var ranges []regular.Range
	var err error
	c := p.next()
	switch {
	case c == '(':
		return p.group(from)
	case c == '.':
		ranges = notLineEnd
	case c == '[':
		ranges, err = p.class(from)
	case c == '\\':
		ranges, _, err = p.escape(false)
	case p.strict && (c == ']' || c == '{' || c == '}'):
		err = p.malformed("unescaped bracket", from)
	default:
		ranges = only(c)
	}
	return &node{kind: class, ranges: ranges}, err
}

// group reads what follows an opening parenthesis.
func (p *parser) group(from int) (*node, error) {
	k := sequence // which adds nothing to its one part
	switch {
	case p.take("?:"):
	case p.take("?=") || p.take("?!"):
		k = lookahead
	case p.take("?<=") || p.take("?<!"):
		k = lookbehind
	case p.take("?<"):
		if !p.groupName() {
			return nil, p.malformed("invalid group name", from)
		}
	case p.take("?"):
		flags := p.span("ims-")
		if flags != "" && (p.peek() == ':' || p.peek() == ')') {
			return nil, p.unsupported("inline flags", from)
		}
		return nil, p.malformed("invalid group", from)
	}
	negated := p.source[p.pos-1] == '!'
	p.depth++
	if p.depth > maxNesting {
		return nil, p.tooLarge("nested groups", maxNesting, from)
	}
	body, err := p.disjunction()
	if err != nil {
		return nil, err
	}
	if !p.take(")") {
		return nil, p.malformed("unclosed group", from)
	}
	p.depth--
	if k != sequence {
		body = branch(k, body)
		body.negated = negated
	}
	return body, nil
}

// groupName reads an identifier and the > after it.
func (p *parser) groupName() bool {
	for first := true; p.more(); first = false {
		c := p.next()
		if c == '>' {
			return !first
		}
		if c == '\\' && p.take("u") {
			c, _ = p.unicodeEscape(true)
		}
		starts := c == '$' || c == '_' || unicode.In(c, unicode.L, unicode.Nl)
		continues := !first && unicode.In(c, unicode.Mn, unicode.Mc, unicode.Nd, unicode.Pc, unicode.Join_Control)
		if !starts && !continues {
			return false
		}
	}
	return false
}

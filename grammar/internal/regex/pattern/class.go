package pattern

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"

	"logitgate/grammar/internal/regex/regular"
)

var (
	digits     = pairs('0', '9')
	wordChars  = pairs('0', '9', 'A', 'Z', '_', '_', 'a', 'z')
	notLineEnd = regular.Complement(pairs('\n', '\n', '\r', '\r', 0x2028, 0x2029))
	spaces     = pairs('\t', '\r', ' ', ' ', 0xA0, 0xA0, 0x1680, 0x1680, 0x2000, 0x200A, 0x2028, 0x2029,
		0x202F, 0x202F, 0x205F, 0x205F, 0x3000, 0x3000, 0xFEFF, 0xFEFF)

	classEscapes = map[rune][]regular.Range{
		'd': digits, 'D': regular.Complement(digits),
		'w': wordChars, 'W': regular.Complement(wordChars),
		's': spaces, 'S': regular.Complement(spaces),
	}
	controlEscapes = map[rune]rune{'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v', 'b': '\b'}
)

// pairs returns the ranges with these first and last characters.
func pairs(bounds ...rune) []regular.Range {
	ranges := make([]regular.Range, len(bounds)/2)
	for i := range ranges {
		ranges[i] = regular.Range{Lo: bounds[2*i], Hi: bounds[2*i+1]}
	}
	return ranges
}

func only(c rune) []regular.Range { return pairs(c, c) }

// class reads what follows an opening bracket.
func (p *parser) class(from int) ([]regular.Range, error) {
	negated := p.take("^")
	var ranges []regular.Range
	for !p.take("]") {
		if !p.more() {
			return nil, p.malformed("unclosed character class", from)
		}
		item, err := p.classItem()
		if err != nil {
			return nil, err
		}
		ranges = append(ranges, item...)
	}
	if negated {
		return regular.Complement(ranges), nil
	}
	return ranges, nil
}

// classItem reads one character, a set such as \d, or a range.
func (p *parser) classItem() ([]regular.Range, error) {
	from := p.pos
	lo, loIsSet, err := p.classAtom()
	rest := p.source[p.pos:]
	isRange := len(rest) >= 2 && rest[0] == '-' && rest[1] != ']'
	if err != nil || !isRange {
		return lo, err
	}
	p.pos++
	hi, hiIsSet, err := p.classAtom()
	switch {
	case err != nil:
		return nil, err
	case (loIsSet || hiIsSet) && p.strict:
		return nil, p.malformed("class as the end of a range", from)
	case loIsSet || hiIsSet:
		return slices.Concat(only('-'), lo, hi), nil // Annex B reads the hyphen as itself
	case lo[0].Lo > hi[0].Lo:
		return nil, p.malformed("range out of order", from)
	}
	return pairs(lo[0].Lo, hi[0].Lo), nil
}

func (p *parser) classAtom() (ranges []regular.Range, isSet bool, err error) {
	if p.take(`\`) {
		return p.escape(true)
	}
	return only(p.next()), false, nil
}

// escape reads what follows a backslash: a set such as \d, or one character.
func (p *parser) escape(inClass bool) (ranges []regular.Range, isSet bool, err error) {
	from := p.pos - 1
	if !p.more() {
		return nil, false, p.malformed("backslash at the end", from)
	}
	if !inClass && p.atBackreference() {
		return nil, false, p.unsupported("backreference", from)
	}
	c := p.next()
	if set, found := classEscapes[c]; found {
		return set, true, nil
	}
	if p.strict && (c == 'p' || c == 'P') {
		ranges, err = p.property(c == 'P', from)
		return ranges, true, err
	}
	after := p.pos
	if char, ok := p.characterEscape(c, inClass); ok {
		return only(char), false, nil
	}
	// It is no well-formed escape, which only Annex B allows.
	p.pos = after
	switch {
	case p.strict || c == 'k' && p.named:
		return nil, false, p.malformed("invalid escape", from)
	case c == 'c': // Annex B keeps the backslash here, and drops it before anything else
		p.pos--
		c = '\\'
	case '0' <= c && c <= '7':
		c = p.octal(c - '0')
	}
	return only(c), false, nil
}

// atBackreference reports whether the escape that comes next names a group.
func (p *parser) atBackreference() bool {
	if c := p.peek(); isDigit(c) && c != '0' {
		ahead := *p
		return ahead.number() <= p.groups
	}
	return p.named && strings.HasPrefix(p.source[p.pos:], "k<")
}

// characterEscape reads the rest of an escape that begins with c, if it is a well-formed one.
func (p *parser) characterEscape(c rune, inClass bool) (rune, bool) {
	switch c {
	case 'c':
		letter := p.next()
		lax := !p.strict && inClass && (letter == '_' || '0' <= letter && letter <= '9')
		isLetter := 'a' <= letter && letter <= 'z' || 'A' <= letter && letter <= 'Z'
		return letter % 32, isLetter || lax
	case '0':
		return 0, !isDigit(p.peek())
	case 'x':
		return p.hex(2)
	case 'u':
		return p.unicodeEscape(p.strict)
	case '-':
		return c, inClass
	}
	if control, found := controlEscapes[c]; found {
		return control, true
	}
	return c, strings.ContainsRune(`^$\.*+?()[]{}|/`, c)
}

// octal reads the rest of an octal escape, whose first digit has the given value. It stays below 256.
func (p *parser) octal(value rune) rune {
	for i := 0; i < 2 && value < 0o40 && '0' <= p.peek() && p.peek() <= '7'; i++ {
		value = 8*value + p.next() - '0'
	}
	return value
}

// hex reads a character as so many hexadecimal digits.
func (p *parser) hex(length int) (rune, bool) {
	if length > len(p.source)-p.pos {
		return 0, false
	}
	value, err := strconv.ParseUint(p.source[p.pos:p.pos+length], 16, 32)
	p.pos += length
	return rune(value), err == nil && value <= unicode.MaxRune
}

// unicodeEscape reads what follows \u. Two escapes that make a surrogate pair are one character.
func (p *parser) unicodeEscape(braces bool) (rune, bool) {
	if braces && p.take("{") {
		length := max(strings.IndexByte(p.source[p.pos:], '}'), 0)
		c, ok := p.hex(length)
		return c, ok && p.take("}")
	}
	c, ok := p.hex(4)
	ahead := *p // a copy, so that a second escape is read only if it makes a pair
	if ok && ahead.take(`\u`) {
		low, isHex := ahead.hex(4)
		if pair := utf16.DecodeRune(c, low); isHex && pair != unicode.ReplacementChar {
			c = pair
			p.pos = ahead.pos
		}
	}
	return c, ok
}

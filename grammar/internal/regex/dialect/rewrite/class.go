package rewrite

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"logitgate/internal/spec/refusal"
)

var (
	posixName    = regexp.MustCompile(`^\[:(\^?[a-z]+):\]`)
	propertyName = regexp.MustCompile(`^([pP])(?:\{([\w=]+)\}|([A-Z]))`)
	hexEscape    = regexp.MustCompile(`^(?:[xuU]\{[[:xdigit:]]{1,8}\}|x[[:xdigit:]]{2}|u[[:xdigit:]]{4}|U[[:xdigit:]]{8})`)
	lowSurrogate = regexp.MustCompile(`^\\u([dD][c-fC-F][[:xdigit:]]{2})`)
	octalEscape  = regexp.MustCompile(`^0[0-7]{0,2}`)

	controls     = map[rune]rune{'a': '\a', 'b': '\b', 'e': 0x1B, 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v'}
	posixClasses = map[string]string{
		"alnum": `0-9A-Za-z`, "alpha": `A-Za-z`, "ascii": `\x00-\x7F`, "blank": `\t `, "cntrl": `\x00-\x1F\x7F`,
		"digit": `0-9`, "graph": `!-~`, "lower": `a-z`, "print": ` -~`, "punct": `!-/:-@\[-\x60{-~`,
		"space": `\t-\r `, "upper": `A-Z`, "word": `\w`, "xdigit": `0-9A-Fa-f`,
	}
	// wideClasses are the members of Python's classes, which know all of Unicode.
	wideClasses = map[rune]string{
		'd': `\p{Nd}`,
		'D': `\P{Nd}`,
		'w': `\p{L}\p{N}_`,
		'W': `\p{M}\p{S}\p{Z}\p{C}\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\u203F\u2040\u2054\uFE33\uFE34\uFE4D-\uFE4F\uFF3F`,
		's': `\t-\r\x1C-\x20\x85\xA0\u1680\u2000-\u200A\u2028\u2029\u202F\u205F\u3000`,
		'S': `\x00-\x08\x0E-\x1B!-\x84\x86-\x9F\xA1-\u167F\u1681-\u1FFF\u200B-\u2027\u202A-\u202E\u2030-\u205E` +
			`\u2060-\u2FFF\u3001-\u{10FFFF}`,
	}
)

// literal writes a character outside a class.
func (r *rewriter) literal(c rune) {
	if r.foldCase && unicode.SimpleFold(c) != c {
		r.out.WriteByte('[')
		r.span(c, c, false)
		r.out.WriteByte(']')
		return
	}
	r.char(c, `^$\.*+?()[]{}|`)
}

// char writes a character, with a backslash if it is one of special.
func (r *rewriter) char(c rune, special string) {
	if strings.ContainsRune(special, c) {
		r.out.WriteByte('\\')
	}
	r.out.WriteRune(c)
}

// class reads what follows an opening bracket.
func (r *rewriter) class() {
	r.out.WriteByte('[')
	negated := r.take("^")
	if negated {
		r.out.WriteByte('^')
	}
	// A bracket that comes first is a member, but for JavaScript's [^], which leaves no closing bracket over.
	if strings.HasPrefix(r.rest, "]") && (!negated || r.bracketLeftOver()) {
		r.member(negated)
	}
	for r.err == nil && !r.take("]") {
		r.member(negated)
		r.checkSize()
	}
	r.out.WriteByte(']')
}

// bracketLeftOver reports whether, after the next character, a closing bracket comes before any opening one.
func (r *rewriter) bracketLeftOver() bool {
	for i := 1; i < len(r.rest) && r.rest[i] != '['; i++ {
		switch r.rest[i] {
		case '\\':
			i++
		case ']':
			return true
		}
	}
	return false
}

// member reads one character, set or range of a class.
func (r *rewriter) member(negated bool) {
	lo, set := r.classAtom()
	hi := lo
	if set != "" {
		r.out.WriteString(set)
		return
	}
	if !strings.HasPrefix(r.rest, "-]") && r.take("-") {
		hi, set = r.classAtom()
		if set != "" || hi < lo {
			r.fail(refusal.Malformed, "invalid range")
			return
		}
	}
	r.span(lo, hi, negated)
}

// classAtom reads one character, or else a set, which it spells as the members of a class.
func (r *rewriter) classAtom() (c rune, set string) {
	switch {
	case r.rest == "":
		r.fail(refusal.Malformed, "unclosed character class")
	case r.take("&&") || r.take("--[") || r.take(`--\p`):
		r.refuse("operation on character classes")
	case r.take(`\`):
		return r.escape()
	case r.rest[0] == '[':
		if name := r.match(posixName); name != nil {
			if r.foldCase && (name[1] == "lower" || name[1] == "upper") {
				name[1] = "alpha"
			}
			set = posixClasses[name[1]]
			if set == "" {
				r.refuse("class " + name[0])
			}
			return 0, set
		}
	}
	return r.next(), ""
}

// escape reads what follows a backslash: one character, or else a set.
func (r *rewriter) escape() (c rune, set string) {
	if r.rest == "" {
		r.fail(refusal.Malformed, "backslash at the end")
		return 0, ""
	}
	if name := r.match(propertyName); name != nil {
		return 0, r.property(name[1], name[2]+name[3])
	}
	if hex := r.match(hexEscape); hex != nil {
		return r.codePoint(strings.Trim(hex[0], "xuU{}")), ""
	}
	if octal := r.match(octalEscape); octal != nil {
		return number(octal[0], 8), ""
	}
	c = r.next()
	switch {
	case r.wideClasses && wideClasses[c] != "":
		return 0, wideClasses[c]
	case strings.ContainsRune("dDsSwW", c):
		return 0, `\` + string(c)
	case controls[c] != 0:
		return controls[c], ""
	case c == 'k' || '1' <= c && c <= '9':
		r.refuse("backreference")
	case c < utf8.RuneSelf && unicode.IsLetter(c):
		r.refuse(`escape \` + string(c))
	}
	return c, ""
}

func (r *rewriter) property(letter, name string) string {
	if r.foldCase {
		r.refuse("Unicode property under the i flag")
	}
	if unicode.Scripts[name] != nil {
		name = "sc=" + name
	}
	return `\` + letter + "{" + name + "}"
}

// codePoint returns the character of a hexadecimal escape. After a high surrogate it reads the low one.
func (r *rewriter) codePoint(digits string) rune {
	c := number(digits, 16)
	if utf16.IsSurrogate(c) {
		if low := r.match(lowSurrogate); low != nil && c < 0xDC00 {
			return utf16.DecodeRune(c, number(low[1], 16))
		}
	}
	if !utf8.ValidRune(c) {
		r.fail(refusal.Malformed, "escape that is no Unicode character")
	}
	return c
}

func number(digits string, base int) rune {
	n, _ := strconv.ParseInt(digits, base, 32) // out of range, it returns the largest value
	return rune(n)
}

// span writes the members of a class from lo to hi, with their other cases if case is folded. Unicode folds k to the
// Kelvin sign and s to the long s, which no reader of "select" expects, so only a negated class takes those in.
func (r *rewriter) span(lo, hi rune, negated bool) {
	const special = `^\[]-`
	r.char(lo, special)
	if hi > lo {
		r.out.WriteByte('-')
		r.char(hi, special)
	}
	if !r.foldCase {
		return
	}
	pairs := casePairs()
	first, _ := slices.BinarySearchFunc(pairs, casePair{c: lo}, comparePairs)
	for _, pair := range pairs[first:] {
		c, other := pair.c, pair.other
		if c > hi {
			break
		}
		written := lo <= other && other <= hi
		crossesASCII := (c < utf8.RuneSelf) != (other < utf8.RuneSelf)
		if !written && (negated || !crossesASCII) {
			r.out.WriteRune(other)
		}
	}
}

// A casePair is a character and another case of it.
type casePair struct{ c, other rune }

func comparePairs(a, b casePair) int {
	return cmp.Or(cmp.Compare(a.c, b.c), cmp.Compare(a.other, b.other))
}

// casePairs returns them all, in order.
var casePairs = sync.OnceValue(func() []casePair {
	var pairs []casePair
	for _, span := range unicode.CaseRanges {
		for c := rune(span.Lo); c <= rune(span.Hi); c++ {
			for other := unicode.SimpleFold(c); other != c; other = unicode.SimpleFold(other) {
				pairs = append(pairs, casePair{c, other}, casePair{other, c})
			}
		}
	}
	slices.SortFunc(pairs, comparePairs)
	return slices.Compact(pairs)
})

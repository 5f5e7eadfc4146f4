package regular

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// maxPrinted bounds the text of an expression, in bytes. Shared parts can double the full text at each level.
const maxPrinted = 1000

// String writes the expression for people to read, and cuts a long one short with "…".
//
// Texts are quoted as in Go, a dot is any character, and the parts of a concatenation have spaces between them.
// & is intersection and ! is complement, so the strings that do not hold "ab" are !(.* "ab" .*).
// (?= e) asserts that all the rest of the string matches e. The result does not depend on the state of the store.
func (e *Expr) String() string { return printer{}.print(e).text }

// Print is String for a caller that puts the text inside an expression of its own, and may need parentheses.
func (e *Expr) Print() (string, Precedence) {
	result := printer{}.print(e)
	return result.text, result.binds
}

// A Precedence says how tightly the outermost operator of a printed expression binds.
type Precedence int

// The precedences, from the loosest.
const (
	BindsAsOr Precedence = iota
	BindsAsAnd
	BindsAsConcat
	BindsAsUnary
	BindsAsAtom
)

// A printed is the text of an expression, with the precedence of its outermost operator.
type printed struct {
	text  string
	binds Precedence
}

// A printer remembers what it has printed, so that its work is linear in the number of distinct parts.
type printer map[*Expr]printed

func (p printer) print(e *Expr) printed {
	result, known := p[e]
	if known {
		return result
	}
	result = p.printForm(e)
	if len(result.text) > maxPrinted {
		result.text = strings.ToValidUTF8(result.text[:maxPrinted], "") + "…"
	}
	p[e] = result
	return result
}

// operand prints e, in parentheses if it binds more loosely than least.
func (p printer) operand(e *Expr, least Precedence) string {
	result := p.print(e)
	if result.binds < least {
		return "(" + result.text + ")"
	}
	return result.text
}

func (p printer) printForm(e *Expr) printed {
	switch e.op {
	case opNothing:
		return printed{"[]", BindsAsAtom}
	case opEmpty:
		return printed{`""`, BindsAsAtom}
	case opClass:
		return printed{printClass(e.ranges), BindsAsAtom}
	case opWords:
		return printWords(e.words)
	case opQuote:
		return printed{fmt.Sprintf("<a part of %.40q>", e.quote.text), BindsAsAtom}
	case opConcat:
		return printed{p.factors(e), BindsAsConcat}
	case opRepeat:
		return printed{p.operand(e.head, BindsAsAtom) + RepeatSuffix(int(e.min), int(e.max)), BindsAsUnary}
	case opOr:
		return p.unordered(e.subs, " | ", BindsAsOr)
	case opAnd:
		return p.unordered(e.subs, " & ", BindsAsAnd)
	case opNot:
		return printed{"!" + p.operand(e.head, BindsAsAtom), BindsAsUnary}
	case opLook:
		if e.head.op == opEmpty {
			return printed{"$", BindsAsAtom}
		}
		return printed{"(?= " + p.print(e.head).text + ")", BindsAsAtom}
	case opBehind:
		return printed{[]string{"(?<! ", "(?<= "}[e.min] + p.print(e.head).text + ")", BindsAsAtom}
	case opStart:
		return printed{"^", BindsAsAtom}
	case opBoundary:
		return printed{[]string{`\B`, `\b`}[e.min], BindsAsAtom}
	default: // opAfter, which only derivatives hold
		return printed{fmt.Sprintf("(?after context %d: %s)", e.min, p.print(e.head).text), BindsAsAtom}
	}
}

func (p printer) factors(e *Expr) string {
	var factors []string
	for size := 0; e != nil && size <= maxPrinted; {
		var head *Expr
		head, e = e.split()
		factor := p.operand(head, BindsAsConcat)
		factors = append(factors, factor)
		size += len(factor)
	}
	return strings.Join(factors, " ")
}

// unordered prints the operands of a union or an intersection. It sorts them, since the store keeps them by age.
func (p printer) unordered(subs []*Expr, operator string, binds Precedence) printed {
	operands := make([]string, len(subs))
	for i, sub := range subs {
		operands[i] = p.operand(sub, binds)
	}
	slices.Sort(operands)
	return printed{strings.Join(operands, operator), binds}
}

// RepeatSuffix returns the shortest of *, +, ? and counts in braces that says "from least to most times".
func RepeatSuffix(least, most int) string {
	switch {
	case least == 0 && most == Unbounded:
		return "*"
	case least == 1 && most == Unbounded:
		return "+"
	case least == 0 && most == 1:
		return "?"
	case most == Unbounded:
		return fmt.Sprintf("{%d,}", least)
	case least == most:
		return fmt.Sprintf("{%d}", least)
	}
	return fmt.Sprintf("{%d,%d}", least, most)
}

func printWords(w *words) printed {
	var quoted []string
	for _, text := range w.texts[:min(len(w.texts), maxPrinted)] {
		quoted = append(quoted, strconv.Quote(text[w.offset:]))
	}
	if len(quoted) == 1 {
		return printed{quoted[0], BindsAsAtom}
	}
	return printed{strings.Join(quoted, " | "), BindsAsOr}
}

func printClass(ranges []Range) string {
	if len(ranges) == 1 && ranges[0].Lo == ranges[0].Hi {
		return strconv.Quote(string(ranges[0].Lo))
	}
	var text strings.Builder
	text.WriteByte('[')
	if contains(ranges, unicode.MaxRune) { // it was most likely written as a negation
		text.WriteByte('^')
		ranges = Complement(ranges)
		if len(ranges) == 0 {
			return "."
		}
	}
	for _, r := range ranges {
		text.WriteString(printInClass(r.Lo))
		if r.Hi > r.Lo+1 {
			text.WriteByte('-')
		}
		if r.Hi > r.Lo {
			text.WriteString(printInClass(r.Hi))
		}
	}
	text.WriteByte(']')
	return text.String()
}

func printInClass(c rune) string {
	switch c {
	case '[', ']', '-', '^':
		return `\` + string(c)
	case '\'':
		return "'"
	}
	return strings.Trim(strconv.QuoteRune(c), "'")
}

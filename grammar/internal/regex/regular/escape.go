package regular

import (
	"maps"
	"slices"
	"strings"
)

// Escaped returns the expression for e's strings with some characters written as their escapes. It must be possible
// to read such a string back in only one way, as it is in JSON. The result is false if e asserts a word boundary
// or has a lookbehind, which an escape such as \n would mislead.
func (s *Store) Escaped(e *Expr, escapes map[rune]string) (*Expr, bool) {
	x := escaper{Store: s, escapes: escapes, chars: slices.Sorted(maps.Keys(escapes)), done: map[*Expr]*Expr{}}
	if e.has(seesWords | seesBehind) {
		return nil, false
	}
	return x.escape(e), true
}

type escaper struct {
	*Store
	escapes map[rune]string
	chars   []rune // the keys of escapes
	done    map[*Expr]*Expr
}

func (x *escaper) escape(e *Expr) *Expr {
	if x.done[e] == nil {
		x.done[e] = x.escapeForm(e)
	}
	return x.done[e]
}

func (x *escaper) escapeForm(e *Expr) *Expr {
	switch e.op {
	case opClass:
		return x.escapeClass(e.ranges)
	case opWords:
		return x.escapeWords(e.words)
	case opQuote:
		return x.escapePassage(e)
	case opConcat:
		var factors []*Expr
		for rest := e; rest != nil; {
			var factor *Expr
			factor, rest = rest.split()
			factors = append(factors, factor)
		}
		return x.Concat(x.escapeAll(factors)...)
	case opRepeat:
		return x.Repeat(x.escape(e.head), int(e.min), int(e.max))
	case opOr:
		return x.Or(x.escapeAll(e.subs)...)
	case opAnd:
		return x.And(x.escapeAll(e.subs)...)
	case opNot: // the complement also holds texts that are no escaped string at all
		return x.And(x.Not(x.escape(e.head)), x.Repeat(x.escapeClass(scalars), 0, Unbounded))
	case opLook:
		return x.Look(x.escape(e.head))
	}
	return e // it holds no character
}

func (x *escaper) escapeAll(exprs []*Expr) []*Expr {
	escaped := make([]*Expr, len(exprs))
	for i, e := range exprs {
		escaped[i] = x.escape(e)
	}
	return escaped
}

func (x *escaper) escapeClass(ranges []Range) *Expr {
	outside := Complement(ranges)
	var texts []string
	for _, c := range x.chars {
		if contains(ranges, c) {
			outside = append(outside, Range{c, c})
			texts = append(texts, x.escapes[c])
		}
	}
	return x.Or(x.Class(Complement(outside)...), x.OneOf(texts))
}

// escapePassage escapes the substrings of a text. No chunk then ends within an escape.
func (x *escaper) escapePassage(e *Expr) *Expr {
	var escaped strings.Builder
	var cuts []int32
	for at, c := range e.quote.text {
		if e.quote.isCut(int32(at)) {
			cuts = append(cuts, int32(escaped.Len()))
		}
		x.write(&escaped, c)
	}
	if escaped.Len() == len(e.quote.text) {
		return e
	}
	return x.Substrings(escaped.String(), cuts)
}

func (x *escaper) write(to *strings.Builder, c rune) {
	if escape, ok := x.escapes[c]; ok {
		to.WriteString(escape)
	} else {
		to.WriteRune(c)
	}
}

func (x *escaper) escapeWords(w *words) *Expr {
	texts := make([]string, len(w.texts))
	for i, text := range w.texts {
		var escaped strings.Builder
		for _, c := range text[w.offset:] {
			x.write(&escaped, c)
		}
		texts[i] = escaped.String()
	}
	return x.OneOf(texts)
}

package regular

import (
	"slices"
	"strings"
)

// Avoids reports whether the structure of e shows that none of its strings has a character of the ranges, which are
// sorted. It needs no proof.
func (e *Expr) Avoids(ranges []Range) bool { return e.avoids(ranges, map[*Expr]bool{}) }

func (e *Expr) avoids(ranges []Range, known map[*Expr]bool) bool {
	if result, ok := known[e]; ok {
		return result
	}
	avoids := func(part *Expr) bool { return part.avoids(ranges, known) }
	result := true
	switch e.op {
	case opClass:
		result = !slices.ContainsFunc(ranges, func(r Range) bool {
			i := search(e.ranges, r.Lo)
			return i < len(e.ranges) && e.ranges[i].Lo <= r.Hi
		})
	case opWords:
		result = !slices.ContainsFunc(e.words.texts, func(text string) bool {
			return strings.ContainsFunc(text, func(c rune) bool { return contains(ranges, c) })
		})
	case opConcat:
		result = avoids(e.head) && avoids(e.tail)
	case opRepeat, opAfter:
		result = avoids(e.head)
	case opOr:
		result = !slices.ContainsFunc(e.subs, func(choice *Expr) bool { return !avoids(choice) })
	case opAnd:
		result = slices.ContainsFunc(e.subs, avoids)
	case opNot, opQuote:
		result = false
	}
	known[e] = result
	return result
}

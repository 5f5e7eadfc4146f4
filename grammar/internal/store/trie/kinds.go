package trie

import (
	"math/bits"
	"slices"
	"strings"
	"unicode/utf8"

	"logitgate/grammar/internal/regex/regular"
)

// Kinds is a set of kinds of bytes. Each lower-case letter and each sign of ASCII is a kind, and so are
// the capitals, the digits, the controls, and the bytes of the characters beyond ASCII.
type Kinds uint64

const (
	capitals Kinds = 1 << iota
	digits
	controls
	others // the bytes of the characters beyond ASCII
	// irregular has no bytes of its own. It marks a token with a broken character, or with a blank beyond ASCII.
	// No run has this kind, so such a token is always walked.
	irregular
	firstSingle // the first of the kinds that have one byte each
)

// kindOf is the kind of each byte.
var kindOf = func() (kinds [256]Kinds) {
	single := firstSingle
	for b := range kinds {
		switch {
		case 'A' <= b && b <= 'Z':
			kinds[b] = capitals
		case '0' <= b && b <= '9':
			kinds[b] = digits
		case b < ' ' || b == 0x7F:
			kinds[b] = controls
		case b >= utf8.RuneSelf:
			kinds[b] = others
		default:
			kinds[b] = single
			single <<= 1
		}
	}
	return kinds
}()

// KindsOf returns the kinds of the bytes of text.
func KindsOf(text string) (kinds Kinds) {
	for i := range len(text) {
		kinds |= kindOf[text[i]]
	}
	return kinds
}

// KindsIn returns the kinds that lie wholly in a run.
func KindsIn(r regular.Run) Kinds {
	if len(r.Ranges) == 0 {
		return 0
	}
	kinds := ^irregular
	for c := range rune(utf8.RuneSelf) {
		if !r.Holds(c, c) {
			kinds &^= kindOf[c]
		}
	}
	if !r.HoldsOthers() {
		kinds &^= others
	}
	return kinds
}

// KindsMeeting returns the kinds that may have a character from lo to hi.
func KindsMeeting(lo, hi rune) (kinds Kinds) {
	for c := lo; c <= min(hi, utf8.RuneSelf-1); c++ {
		kinds |= kindOf[c]
	}
	if hi >= utf8.RuneSelf {
		kinds |= others
	}
	return kinds
}

// KindsByUse lists the kinds that have bytes one by one, about in the order of how many tokens hold each.
var KindsByUse = func() (kinds []Kinds) {
	for _, b := range []byte(" éeaitrnosAlcdumphgbfvykwzxjq0\n.,'()-_/;:\"=*!?<>[]{}#$%&+@\\^`|~") {
		kinds = append(kinds, kindOf[b])
	}
	return slices.Compact(kinds)
}()

// Bytes returns the bytes of these kinds.
func (k Kinds) Bytes() (bytes []byte) {
	for b, kind := range &kindOf {
		if kind&k != 0 {
			bytes = append(bytes, byte(b))
		}
	}
	return bytes
}

// Count returns the number of kinds.
func (k Kinds) Count() int { return bits.OnesCount64(uint64(k)) }

// isIrregular reports whether text has bytes beyond ASCII that the kind others does not stand for.
func isIrregular(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool {
		return r >= utf8.RuneSelf && (r == utf8.RuneError || !regular.IsOther(r))
	})
}

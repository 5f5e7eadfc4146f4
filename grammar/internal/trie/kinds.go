package trie

import (
	"math/bits"
	"strings"
	"unicode/utf8"

	"logitgate/grammar/internal/regular"
)

// Kinds is a set of kinds of bytes. Each lower-case letter and each sign of ASCII is a kind, and so are
// the capitals, the digits, the controls, and the bytes of the characters beyond ASCII.
type Kinds uint64

const (
	capitals Kinds = 1 << iota
	digits
	controls
	others
	odd // below a node lies a broken character or a rare blank; no run has this kind
	firstSingle
)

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
			kinds[b], single = single, single<<1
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
	kinds := ^odd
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

// Starts returns the bytes with which a character of these kinds can begin. A broken one has none.
func (k Kinds) Starts() (starts []byte) {
	const firstLead, lastLead = 0xC2, 0xF4
	for b := range byte(lastLead + 1) {
		if kindOf[b]&k != 0 && (b < utf8.RuneSelf || b >= firstLead) {
			starts = append(starts, b)
		}
	}
	return starts
}

// Count returns the number of kinds.
func (k Kinds) Count() int { return bits.OnesCount64(uint64(k)) }

func isOdd(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf && (r == utf8.RuneError || !regular.IsOther(r)) })
}

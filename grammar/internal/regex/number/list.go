package number

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"sort"
	"strings"

	"logitgate/internal/spec/decimal"
)

const (
	// Python writes a float with an exponent when it is below 1e-4 or from 1e16 up.
	leastPlainExponent    = -4
	greatestPlainExponent = 15

	// maxSpelledOut is the most spellings that a key writes in full, which lets
	// other sets share it. A key with more names their list by its digest.
	maxSpelledOut = 8
)

// A spelling is text followed by zeros, up to length bytes in all. An integer
// that may take a fraction ends in the point.
type spelling struct {
	text   string
	length int
}

// at returns the byte at offset i, or -1 past the end.
func (s spelling) at(i int) int {
	switch {
	case i >= s.length:
		return -1
	case i >= len(s.text):
		return '0'
	}
	return int(s.text[i])
}

// A cursor is a prefix of the spellings of a list of numbers.
type cursor struct {
	matches []spelling // those that start with the prefix, sorted
	depth   int        // the prefix's length
	digest  string     // of the whole list, if it is long
}

// newCursor returns the empty prefix of the spellings of values.
func newCursor(values []decimal.Decimal, fractionCap int, withExponents bool) cursor {
	var c cursor
	addPlain := func(text string) {
		whole, fraction, _ := strings.Cut(text, ".")
		if fractionCap == 0 {
			c.matches = append(c.matches, spelling{text, len(text)})
		} else {
			c.matches = append(c.matches, spelling{whole + "." + fraction, len(whole) + 1 + fractionCap})
		}
	}
	for _, x := range values {
		addPlain(x.Plain())
		if x.Sign() == 0 {
			addPlain("-0")
		}
		power := x.Point() - 1
		if withExponents && (power < leastPlainExponent || power > greatestPlainExponent) {
			text := fmt.Sprintf("%se%+03d", x.Shift(-power).Plain(), power)
			c.matches = append(c.matches, spelling{text, len(text)})
		}
	}
	slices.SortFunc(c.matches, func(a, b spelling) int { return strings.Compare(a.text, b.text) })
	if len(c.matches) > maxSpelledOut {
		digest := sha256.Sum256(c.appendMatches(nil))
		c.digest = string(digest[:])
	}
	return c
}

func (c cursor) alive() bool { return len(c.matches) > 0 }

// step keeps the matches that have b next. They are sorted, so those lie side by side.
func (c cursor) step(b byte) cursor {
	firstFrom := func(b int) int {
		return sort.Search(len(c.matches), func(i int) bool { return c.matches[i].at(c.depth) >= b })
	}
	c.matches = c.matches[firstFrom(int(b)):firstFrom(int(b)+1)]
	c.depth++
	return c
}

// accepting looks at the first match only: a whole spelling sorts before its extensions.
func (c cursor) accepting() bool {
	if !c.alive() {
		return false
	}
	text, isInteger := strings.CutSuffix(c.matches[0].text, ".")
	endsInPoint := isInteger && c.depth == len(text)+1
	return c.depth >= len(text) && !endsInPoint
}

func (c cursor) appendKey(key []byte) []byte {
	if len(c.matches) > maxSpelledOut {
		// The list, the depth and the first match say which the others are.
		key = append(key, '@')
		key = append(key, c.digest...)
		key = appendInt(key, ' ', c.depth)
		key = append(key, ':')
		return append(key, c.matches[0].text...)
	}
	return c.appendMatches(appendFlag(key, c.accepting(), '$'))
}

// appendMatches writes what is left of each match.
func (c cursor) appendMatches(key []byte) []byte {
	for _, s := range c.matches {
		key = appendInt(key, ',', s.length-c.depth)
		key = append(key, ':')
		key = append(key, s.text[min(c.depth, len(s.text)):]...)
	}
	return key
}

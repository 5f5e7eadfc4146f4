package leaf

import (
	"cmp"
	"slices"
	"sort"
	"unicode/utf8"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// This file lays bytes over an automaton of characters. One character may take several bytes, as UTF-8 or as an
// escape, and each byte narrows the range of characters that it can still be. A state exists only if the expression
// takes some character in that range, so no byte leads to a dead end.
//
// For the expression [à-ï], which is U+00E0 to U+00EF, the escape \u00e9 goes like this:
//
//	\     any character
//	\u    U+0000 to U+FFFF, or a surrogate pair
//	\u0   U+0000 to U+0FFF
//	\u00  U+0000 to U+00FF; only e or E has an edge from here
//	\u00e U+00E0 to U+00EF, which all lead to one state of the expression: the character is decided

// A mode says which leaf a state belongs to, and for a string, what it is in the middle of.
type mode uint8

const (
	beforeQuote mode = iota
	betweenChars
	afterQuote

	// Within a character.
	inUTF8         // the lead byte is read
	afterBackslash // of an escape
	inHex          // after \u
	beforeLow      // after a high surrogate: lowPrefix comes next
	inLowHex       // in the last three digits of a low surrogate

	// The leaves that are not strings.
	inNumber
	inBlanks
)

// A pair of surrogates, a high one and then a low one, spells a character beyond U+FFFF. Each gives ten bits of it.
const (
	firstHigh, lastHigh = 0xD800, 0xDBFF
	firstLow, lastLow   = 0xDC00, 0xDFFF
	surrogateBits       = 10

	// lowPrefix is how every escape of a low surrogate begins.
	lowPrefix = `\ud`
)

// How many bits of a character each kind of digit gives.
const (
	hexBits          = 4
	continuationBits = 6 // in a later byte of UTF-8
)

const firstPrintable, lastPrintable = ' ', '~'

// escapedKinds do not stand for themselves in a JSON string. The line feed stands for the kind of all controls.
var escapedKinds = trie.KindsOf("\"\\\n")

var shortEscapes = map[byte]rune{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

var printableShortEscapes = []regular.Range{{Lo: '"', Hi: '"'}, {Lo: '/', Hi: '/'}, {Lo: '\\', Hi: '\\'}}

// A stringKey identifies a state of a JSON string or of a text.
type stringKey struct {
	expr   *regular.Expr // the state of the automaton of characters
	mode   mode
	isText bool // plain UTF-8, without quotes or escapes
	terse  bool // printable ASCII has no \u escape
	roomy  bool // see Store.Roomy
	form   Form // of a text, or of blanks

	// The rest describes a character in progress.
	left uint8 // its bytes or digits still to come
	// decided says that it no longer matters which character it will be. Then expr is already the state after it,
	// and lo and hi are 0, which lets many prefixes share one state.
	decided bool
	lo, hi  rune // the values that it can still take
}

// at returns the key of the same kind of string, at another state of its characters and in another mode.
func (key stringKey) at(expr *regular.Expr, m mode) stringKey {
	return stringKey{expr: expr, mode: m, isText: key.isText, terse: key.terse, roomy: key.roomy, form: Form{Never: key.form.Never}}
}

// reading returns the key with a character in progress, which is from lo to hi and has so many bytes left.
func (key stringKey) reading(m mode, left uint8, lo, hi rune) stringKey {
	key = key.at(key.expr, m)
	key.left = left
	key.lo = lo
	key.hi = hi
	return key
}

// digitBits returns how many bits each of the bytes that are left gives to the character in progress.
func (key stringKey) digitBits() uint8 {
	if key.mode == inUTF8 {
		return continuationBits
	}
	return hexBits
}

// possibleValues returns how many values the bytes that are left can spell.
func (key stringKey) possibleValues() rune { return 1 << (key.digitBits() * key.left) }

// An expander makes the states that follow one state of a string or a text.
type expander struct {
	store *Store
	chars []regular.Edge // those of the state's expression, unless its character is decided
	work  int            // what it has done so far
}

// stringState returns the state for a key, or nil if no character can come of it.
func (x *expander) stringState(key stringKey) *State {
	x.work += stateWork
	switch {
	case key.decided:
		return x.store.intern(key, []*regular.Expr{key.expr})
	case key.mode <= afterQuote:
		return x.store.intern(key, nil)
	}
	afterChar := x.appendStatesAfterChar(make([]*regular.Expr, 0, 8), key)
	if len(afterChar) == 0 {
		return nil
	}
	return x.store.intern(key, afterChar)
}

// appendStatesAfterChar fills an empty list with the states of characters that the one in progress can lead to.
func (x *expander) appendStatesAfterChar(states []*regular.Expr, key stringKey) []*regular.Expr {
	var buffer [7]regular.Range
	for _, r := range key.appendPossibleChars(buffer[:0]) {
		if r.Lo > r.Hi {
			continue
		}
		for i := edgeAt(x.chars, r.Lo); i < len(x.chars) && x.chars[i].Lo <= r.Hi; i++ {
			x.work++
			if next := x.chars[i].Next; len(states) == 0 || states[len(states)-1] != next {
				states = append(states, next)
			}
		}
	}
	x.work += work.Sorting(len(states))
	slices.SortFunc(states, func(a, b *regular.Expr) int { return cmp.Compare(a.ID(), b.ID()) })
	return slices.Compact(states)
}

// appendPossibleChars appends the characters that the one in progress can still be, as ranges that may be empty.
func (key stringKey) appendPossibleChars(ranges []regular.Range) []regular.Range {
	lo, hi := key.lo, key.hi
	if key.mode == afterBackslash {
		lo = 0
		hi = utf8.MaxRune
	}
	skipsPrintable := key.terse && (key.mode == afterBackslash || key.mode == inHex)
	belowSurrogates := regular.Range{Lo: lo, Hi: min(hi, firstHigh-1)}
	if skipsPrintable {
		belowSurrogates.Lo = max(lo, lastPrintable+1)
	}
	ranges = append(ranges, belowSurrogates, regular.Range{Lo: max(lo, lastLow+1), Hi: hi})
	if key.mode == inHex {
		// A high surrogate stands for the characters that it can begin.
		ranges = append(ranges, regular.Range{Lo: firstCharOf(max(lo, firstHigh)), Hi: firstCharOf(min(hi, lastHigh)+1) - 1})
	}
	if skipsPrintable {
		ranges = append(ranges, regular.Range{Lo: lo, Hi: min(hi, firstPrintable-1)})
	}
	if key.terse && key.mode == afterBackslash {
		ranges = append(ranges, printableShortEscapes...)
	}
	return ranges
}

// firstCharOf returns the first character that a high surrogate can begin.
func firstCharOf(high rune) rune { return 0x10000 + (high-firstHigh)<<surrogateBits }

// edgeAt returns the index of the first edge that does not end before r.
func edgeAt(edges []regular.Edge, r rune) int {
	return sort.Search(len(edges), func(i int) bool { return edges[i].Hi >= r })
}

// expandString fills next with the state after each byte.
func (x *expander) expandString(key stringKey, next *[256]*State) {
	switch key.mode {
	case beforeQuote:
		next['"'] = x.stringState(key.at(key.expr, betweenChars))
	case betweenChars:
		x.expandFirstBytes(key, next)
	case afterBackslash:
		for b, r := range shortEscapes {
			next[b] = x.narrowedState(key.reading(afterBackslash, 0, r, r))
		}
		next['u'] = x.stringState(key.reading(inHex, 4, 0, 0xFFFF))
	case inUTF8:
		for digit := range rune(1 << continuationBits) {
			next[0x80+digit] = x.afterDigit(key, digit)
		}
	case inHex, inLowHex:
		for i, b := range []byte("0123456789abcdef") {
			digit := rune(i)
			if key.mode == inLowHex && key.left == 3 {
				digit -= 0xC // a low surrogate is \udc00 to \udfff, so this digit gives only two bits
				if digit < 0 {
					continue
				}
			}
			next[b] = x.afterDigit(key, digit)
		}
		copy(next['A':'F'+1], next['a':])
	case beforeLow:
		b := lowPrefix[len(lowPrefix)-int(key.left)]
		key.left--
		if key.left == 0 {
			key.mode = inLowHex
			key.left = 3
		}
		next[b] = x.stringState(key)
		next['D'] = next['d']
	}
}

// expandFirstBytes is expandString between characters.
func (x *expander) expandFirstBytes(key stringKey, next *[256]*State) {
	edges := x.chars
	for _, edge := range edges {
		if edge.Lo >= utf8.RuneSelf {
			break
		}
		target := x.stringState(key.at(edge.Next, betweenChars))
		for b := edge.Lo; b <= min(edge.Hi, utf8.RuneSelf-1); b++ {
			next[b] = target
		}
	}
	if !key.isText {
		// JSON has controls, quotes and backslashes only as escapes.
		clear(next[:' '])
		next['\\'] = x.stringState(key.at(key.expr, afterBackslash))
		next['"'] = nil
		if key.expr.Accepts() {
			next['"'] = x.stringState(stringKey{mode: afterQuote})
		}
	}
	if onlyASCII := len(edges) == 0 || edges[len(edges)-1].Hi < utf8.RuneSelf; onlyASCII {
		return
	}
	for lead := rune(0xC2); lead <= 0xF4; lead++ {
		left, lo, hi := charsOfLead(lead)
		next[lead] = x.narrowedState(key.reading(inUTF8, left, lo, hi))
	}
}

// charsOfLead returns how many bytes follow a lead byte of UTF-8, and the characters that it can begin.
func charsOfLead(lead rune) (left uint8, lo, hi rune) {
	var least rune // below it the encoding would be longer than it need be, which is invalid
	switch {
	case lead >= 0xF0:
		left = 3
		least = 0x10000
	case lead >= 0xE0:
		left = 2
		least = 0x800
	default:
		left = 1
		least = 0x80
	}
	leadBits := lead & (0x3F >> left)
	first := leadBits << (continuationBits * left)
	last := first + 1<<(continuationBits*left) - 1
	return left, max(first, least), min(last, utf8.MaxRune)
}

// needsEscape reports whether a character that JSON must escape can come next.
func needsEscape(chars []regular.Edge) bool {
	return slices.ContainsFunc(chars, func(e regular.Edge) bool {
		return e.Lo < ' ' || e.Lo <= '"' && '"' <= e.Hi || e.Lo <= '\\' && '\\' <= e.Hi
	})
}

// afterDigit returns the state after the next hex digit or continuation byte of a character, which has this value.
func (x *expander) afterDigit(key stringKey, digit rune) *State {
	// The bytes so far have chosen an aligned block of characters, and the digit chooses a part of it.
	blockSize := key.possibleValues()
	if key.mode == inLowHex {
		blockSize = min(blockSize, 1<<surrogateBits)
	}
	key.left--
	if !key.decided {
		partSize := key.possibleValues()
		first := key.lo&^(blockSize-1) + digit*partSize
		key.lo = max(key.lo, first)
		key.hi = min(key.hi, first+partSize-1)
	}
	if key.mode == inHex && key.left == 0 && firstHigh <= key.lo && key.lo <= lastHigh {
		first := firstCharOf(key.lo)
		return x.stringState(key.reading(beforeLow, uint8(len(lowPrefix)), first, first+1<<surrogateBits-1))
	}
	return x.narrowedState(key)
}

// narrowedState is stringState for a character whose range has just been narrowed. It sees when the character is
// decided, and when it is complete.
func (x *expander) narrowedState(key stringKey) *State {
	if key.lo > key.hi {
		return nil
	}
	mayBePrintable := key.lo <= lastPrintable && key.hi >= firstPrintable
	if key.terse && key.mode == inHex && !key.decided && mayBePrintable {
		return x.stringState(key) // the digits to come still matter, if any character is left
	}
	mayBeSurrogate := key.lo <= lastLow && key.hi >= firstHigh
	if !key.decided && !mayBeSurrogate {
		edges := x.chars
		i := edgeAt(edges, key.lo)
		if i == len(edges) || edges[i].Lo > key.hi {
			return nil
		}
		// It is decided if whatever bytes come next are valid, and lead along one edge.
		oneEdge := edges[i].Lo <= key.lo && key.hi <= edges[i].Hi
		if oneEdge && key.hi-key.lo+1 == key.possibleValues() {
			key.expr = edges[i].Next
			key = key.reading(key.mode, key.left, 0, 0)
			key.decided = true
		}
	}
	if key.decided && key.left == 0 {
		key = key.at(key.expr, betweenChars)
	}
	return x.stringState(key)
}

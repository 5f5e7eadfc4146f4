package leaf

import (
	"iter"
	"slices"
	"sort"
	"unicode/utf8"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/trie"
)

// A mode says which leaf a state belongs to, and for a string, what it is in the middle of.
type mode uint8

const (
	opening   mode = iota // before the quote
	body                  // between characters
	closed                // after the closing quote
	inUTF8                // the lead byte is read
	escaping              // after a backslash
	inHex                 // after \u
	beforeLow             // after a high surrogate: pairSpelling comes next
	inLowHex              // in the last three digits of a low surrogate
	inNumber
	inBlanks
)

// pairSpelling is what lies between a high surrogate and the digits of the low one that vary.
const pairSpelling = `\ud`

// A stringKey identifies a state of a JSON string. It lays UTF-8 and escapes over an automaton of characters.
type stringKey struct {
	expr  *regular.Expr
	mode  mode
	bare  bool  // plain UTF-8 text, without quotes or escapes
	terse bool  // printable ASCII has no \u escape
	left  uint8 // bytes or digits still to come
	// Within a character, lo to hi are the values it can still take. If it no longer matters which it
	// will be, expr is already the state after it, which lets many prefixes share one state.
	decided bool
	lo, hi  rune
}

// escapedKinds do not stand for themselves in a JSON string.
var escapedKinds = trie.KindsOf("\"\\\n")

var shortEscapes = map[byte]rune{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

const firstPrintable, lastPrintable = ' ', '~'

var printableShortEscapes = []regular.Range{{Lo: '"', Hi: '"'}, {Lo: '/', Hi: '/'}, {Lo: '\\', Hi: '\\'}}

// at returns the key of the same kind of string, at another state of its characters and in another mode.
func (key stringKey) at(expr *regular.Expr, m mode) stringKey {
	return stringKey{expr: expr, mode: m, bare: key.bare, terse: key.terse}
}

// reading returns the key with a character in progress, which is from lo to hi and has so many bytes left.
func (key stringKey) reading(m mode, left uint8, lo, hi rune) stringKey {
	key = key.at(key.expr, m)
	key.left = left
	key.lo = lo
	key.hi = hi
	return key
}

// stringState returns the state for a key, or nil if no character can come of it.
func (s *Store) stringState(key stringKey) *State {
	if state := s.strings[key]; state != nil {
		return state
	}
	s.lastID++
	state := &State{id: s.lastID, stringKey: key, accepting: key.mode == closed || key.bare && key.mode == body && key.expr.Accepts()}
	if key.decided {
		state.outcomes = []*regular.Expr{key.expr}
	} else if key.mode > closed {
		for edge := range s.candidates(key) {
			if !slices.Contains(state.outcomes, edge.Next) {
				state.outcomes = append(state.outcomes, edge.Next)
			}
		}
		if state.outcomes == nil {
			return nil
		}
	}
	s.strings[key] = state
	s.size.Add(stateBytes)
	return state
}

// candidates yields the characters that the state can go on to read or finish, as ranges.
func (s *Store) candidates(key stringKey) iter.Seq[regular.Edge] {
	const firstHigh, lastHigh, firstLow, lastLow = 0xD800, 0xDBFF, 0xDC00, 0xDFFF
	if key.mode == opening || key.mode == body || key.mode == escaping {
		key.lo = 0
		key.hi = utf8.MaxRune
	}
	ranges := append(make([]regular.Range, 0, 7),
		regular.Range{Lo: key.lo, Hi: min(key.hi, firstHigh-1)}, regular.Range{Lo: max(key.lo, lastLow+1), Hi: key.hi})
	if key.mode == inHex {
		ranges = append(ranges, regular.Range{Lo: afterHigh(max(key.lo, firstHigh)), Hi: afterHigh(min(key.hi, lastHigh)+1) - 1})
	}
	if key.terse && (key.mode == escaping || key.mode == inHex) {
		ranges[0].Lo = max(key.lo, lastPrintable+1)
		ranges = append(ranges, regular.Range{Lo: key.lo, Hi: min(key.hi, firstPrintable-1)})
	}
	if key.terse && key.mode == escaping {
		ranges = append(ranges, printableShortEscapes...)
	}
	return func(yield func(regular.Edge) bool) {
		edges := s.Exprs.Edges(key.expr)
		for _, r := range ranges {
			for i := edgeAt(edges, r.Lo); r.Lo <= r.Hi && i < len(edges) && edges[i].Lo <= r.Hi; i++ {
				if !yield(regular.Edge{Lo: max(edges[i].Lo, r.Lo), Hi: min(edges[i].Hi, r.Hi), Next: edges[i].Next}) {
					return
				}
			}
		}
	}
}

// afterHigh returns the first character that a high surrogate can begin.
func afterHigh(high rune) rune { return 0x10000 + (high-0xD800)<<10 }

// edgeAt returns the index of the first edge that does not end before r.
func edgeAt(edges []regular.Edge, r rune) int {
	return sort.Search(len(edges), func(i int) bool { return edges[i].Hi >= r })
}

func (s *Store) expandString(key stringKey, next *[256]*State) {
	switch key.mode {
	case opening:
		next['"'] = s.stringState(key.at(key.expr, body))
	case body:
		s.expandBody(key, next)
	case escaping:
		for b, r := range shortEscapes {
			next[b] = s.within(key.reading(escaping, 0, r, r))
		}
		next['u'] = s.stringState(key.reading(inHex, 4, 0, 0xFFFF))
	case inUTF8:
		for digit := range rune(64) {
			next[0x80+digit] = s.afterDigit(key, digit, 6)
		}
	case inHex, inLowHex:
		for i, b := range []byte("0123456789abcdef") {
			digit := rune(i)
			if key.mode == inLowHex && key.left == 3 {
				digit -= 0xC
				if digit < 0 {
					continue
				}
			}
			next[b] = s.afterDigit(key, digit, 4)
		}
		copy(next['A':'F'+1], next['a':])
	case beforeLow:
		b := pairSpelling[len(pairSpelling)-int(key.left)]
		key.left--
		if key.left == 0 {
			key.mode = inLowHex
			key.left = 3
		}
		next[b] = s.stringState(key)
		next['D'] = next['d']
	}
}

func (s *Store) expandBody(key stringKey, next *[256]*State) {
	edges := s.Exprs.Edges(key.expr)
	for _, edge := range edges {
		if edge.Lo >= utf8.RuneSelf {
			break
		}
		target := s.stringState(key.at(edge.Next, body))
		for b := edge.Lo; b <= min(edge.Hi, utf8.RuneSelf-1); b++ {
			next[b] = target
		}
	}
	if !key.bare {
		clear(next[:' '])
		next['"'], next['\\'] = nil, s.stringState(key.at(key.expr, escaping))
		if key.expr.Accepts() {
			next['"'] = s.stringState(stringKey{mode: closed})
		}
	}
	if len(edges) == 0 || edges[len(edges)-1].Hi < utf8.RuneSelf {
		return
	}
	for lead := rune(0xC2); lead <= 0xF4; lead++ {
		left, least := uint8(1), rune(0x80)
		if lead >= 0xF0 {
			left = 3
			least = 0x10000
		} else if lead >= 0xE0 {
			left = 2
			least = 0x800
		}
		first := lead & (0x3F >> left) << (6 * left)
		next[lead] = s.within(key.reading(inUTF8, left, max(first, least), min(first+1<<(6*left)-1, utf8.MaxRune)))
	}
}

func (s *Store) needsEscape(expr *regular.Expr) bool {
	return slices.ContainsFunc(s.Exprs.Edges(expr), func(e regular.Edge) bool {
		return e.Lo < ' ' || e.Lo <= '"' && '"' <= e.Hi || e.Lo <= '\\' && '\\' <= e.Hi
	})
}

// afterDigit narrows a character by its next hex digit or continuation byte, which has so many bits.
func (s *Store) afterDigit(key stringKey, digit rune, bits uint8) *State {
	whole := rune(1) << (bits * key.left)
	if key.mode == inLowHex {
		whole = min(whole, 1<<10)
	}
	key.left--
	if !key.decided {
		size := rune(1) << (bits * key.left)
		first := key.lo&^(whole-1) + digit*size
		key.lo = max(key.lo, first)
		key.hi = min(key.hi, first+size-1)
	}
	if key.mode == inHex && key.left == 0 && 0xD800 <= key.lo && key.lo <= 0xDBFF {
		first := afterHigh(key.lo)
		return s.stringState(key.reading(beforeLow, uint8(len(pairSpelling)), first, first+1<<10-1))
	}
	return s.within(key)
}

// within returns the state for a character that is narrowed to key's range, or is complete.
func (s *Store) within(key stringKey) *State {
	if key.lo > key.hi {
		return nil
	}
	if key.terse && key.mode == inHex && !key.decided && key.lo <= lastPrintable && key.hi >= firstPrintable {
		return s.stringState(key) // the digits to come still matter, if any character is left
	}
	if !key.decided && (key.hi < 0xD800 || key.lo > 0xDFFF) {
		size := rune(1) << (4 * key.left)
		if key.mode == inUTF8 {
			size = 1 << (6 * key.left)
		}
		edges := s.Exprs.Edges(key.expr)
		i := edgeAt(edges, key.lo)
		if i == len(edges) || edges[i].Lo > key.hi {
			return nil
		}
		if edges[i].Lo <= key.lo && key.hi <= edges[i].Hi && key.hi-key.lo+1 == size {
			key = stringKey{expr: edges[i].Next, mode: key.mode, bare: key.bare, terse: key.terse, left: key.left, decided: true}
		}
	}
	if key.decided && key.left == 0 {
		key = key.at(key.expr, body)
	}
	return s.stringState(key)
}

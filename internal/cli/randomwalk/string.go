package randomwalk

import (
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"logitgate/internal/spec/jsonvalue"
)

const (
	// The steps past its least length that a string may take in search of its end, at its first try and its last.
	firstWander, maxWander = 12, 20_000
	// maxExample bounds the text made for a pattern with nested repeats.
	maxExample = 10_000

	letters     = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	punctuation = "!#$%&'()*+,-./:;<=>?@[]^_`{|}~ "
)

// A goal is what a guide suggests for a string.
type goal struct {
	patterns, constants []string
	chosen              int // so many of the patterns, the first, come from chosen schemas
	least               int // the greatest minLength
}

// string writes a string. It returns the pattern, of the guide's and the given ones, that it set out to match.
func (w *Walker) string(g guide, patterns []string) (aim string) {
	to := goal{patterns: patterns, chosen: len(patterns)}
	for i, s := range g.all() {
		if s.Strings != nil {
			to.least = max(to.least, s.Strings.MinLength)
			if s.Strings.Pattern != "" {
				to.patterns = append(to.patterns, s.Strings.Pattern)
				if i < len(g.chosen) {
					to.chosen++
				}
			}
		}
		if len(s.Enum) > 0 {
			to.constants = append(to.constants, pick(w, s.Enum).Text)
		}
	}

	// A string that has wandered is rarely nearer its end than a fresh one, so start again with more patience.
	w.takeByte('"')
	start := w.position
	for steps := firstWander; steps <= maxWander && w.err == nil; steps += steps / 4 {
		w.position = start
		aim = ""
		if to.chosen > 0 && w.chance(0.6) {
			aim = to.patterns[w.random.IntN(to.chosen)]
		} else if len(to.patterns) > 0 && w.chance(0.7) {
			aim = pick(w, to.patterns)
		}
		if w.wander(to, aim, steps) {
			return aim
		}
	}
	w.fail(ErrUnfinished)
	return ""
}

// wander writes a string's content and its closing quote, unless that takes more than so many steps past
// the least length.
func (w *Walker) wander(to goal, aim string, steps int) (closed bool) {
	start := len(w.text)
	linger := w.random.IntN(5) // steps before the first try to close
	if w.writeSuggested(to, aim) {
		linger = 0
	}
	for step := 0; w.err == nil && step-steps < to.least; step++ {
		escaped := endsInBackslash(w.text[start:])
		if step >= linger && !escaped && w.takeByte('"') {
			return true
		}
		// The string should have ended by now, so it may be waiting for a pattern to match.
		stuck := step > linger && !escaped && len(to.patterns) > 0
		if stuck && w.chance(0.3) && w.approach(pick(w, to.patterns)) {
			continue
		}
		// Long tokens get to a least length, and single bytes to the punctuation that a format waits for.
		wantsLength := step < linger || len(w.text)-start < to.least || w.chance(0.1)
		if wantsLength && w.takeInside(w.draw(), escaped) {
			continue
		}
		if w.takeOneOf(pick(w, []string{letters, digits, punctuation})) || w.takeAnyInside(escaped) {
			continue
		}
		if w.takeByte('"') {
			return true
		}
		w.deadEnd("a string can neither end nor go on")
	}
	return false
}

// writeSuggested writes an example of the pattern that is aimed at, or now and then a constant, if the masks take it.
func (w *Walker) writeSuggested(to goal, aim string) bool {
	if aim != "" && w.write(escape(w.example(aim))) {
		return true
	}
	return len(to.constants) > 0 && w.chance(0.3) && w.write(escape(pick(w, to.constants)))
}

// endsInBackslash reports whether the content of a string ends in a backslash that opens an escape.
func endsInBackslash(content []byte) bool {
	count := 0
	for count < len(content) && content[len(content)-1-count] == '\\' {
		count++
	}
	return count%2 == 1
}

// takeInside takes a token unless it would close the string.
func (w *Walker) takeInside(token int32, escaped bool) bool {
	if w.vocabulary.IsControl(token) {
		return false
	}
	for _, b := range w.vocabulary.Bytes(token) {
		if b == '"' && !escaped {
			return false
		}
		escaped = b == '\\' && !escaped
	}
	return w.take(token)
}

// takeAnyInside takes a token that does not close the string, if there is one.
func (w *Walker) takeAnyInside(escaped bool) bool {
	if w.err != nil {
		return false
	}
	return w.takeOneOf(letters+digits+punctuation) || w.takeInside(w.draw(), escaped) ||
		slices.ContainsFunc(w.allowed.AppendTokens(nil), func(token int32) bool { return w.takeInside(token, escaped) })
}

// approach writes a tail of a match of the pattern: one that lets the string end, or else perhaps the whole.
func (w *Walker) approach(pattern string) bool {
	const longestTail = 64
	example := w.example(pattern)
	start := w.position
	for i := range example {
		if i > 0 && len(example)-i > longestTail {
			continue
		}
		if w.write(escape(example[i:])) && w.allowsByte('"') {
			return true
		}
		w.position = start
	}
	return example != "" && w.chance(0.5) && w.write(escape(example))
}

// escape returns a text as it is written between the quotes of a JSON string.
func escape(text string) string {
	quoted := jsonvalue.AppendQuoted(nil, text)
	return string(quoted[1 : len(quoted)-1])
}

var (
	unicodeEscape = regexp.MustCompile(`\\u(?:([0-9a-fA-F]{4})|\{([0-9a-fA-F]+)\})`)
	// What a lookahead asks for is worth writing too.
	lookaheads = strings.NewReplacer("(?=", "(?:", "(?!", `(?P<`+unwanted+`>`, "[^]", ".")
)

// unwanted names the groups that stand for negative lookaheads.
const unwanted = "unwanted"

// example returns a random text that is likely to match an ECMA-262 pattern. Go's syntax is near enough
// for a suggestion.
func (w *Walker) example(pattern string) string {
	parsed, ok := w.patterns[pattern]
	if !ok {
		// A pattern that Go cannot read gives nil, and no suggestion.
		parsed, _ = syntax.Parse(lookaheads.Replace(unicodeEscape.ReplaceAllString(pattern, `\x{$1$2}`)), syntax.Perl)
		w.patterns[pattern] = parsed
	}
	if parsed == nil {
		return ""
	}
	return string(w.appendMatch(nil, parsed))
}

// appendMatch appends a random match of an expression.
func (w *Walker) appendMatch(dst []byte, re *syntax.Regexp) []byte {
	times := 1
	switch re.Op {
	case syntax.OpLiteral:
		return append(dst, string(re.Rune)...)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return append(dst, letters[w.random.IntN(len(letters))])
	case syntax.OpCharClass:
		return w.appendOfClass(dst, re.Rune)
	case syntax.OpAlternate:
		return w.appendMatch(dst, pick(w, re.Sub))
	case syntax.OpCapture:
		if re.Name == unwanted {
			return dst
		}
	case syntax.OpQuest:
		times = w.random.IntN(2)
	case syntax.OpStar:
		times = w.random.IntN(3)
	case syntax.OpPlus:
		times = 1 + w.random.IntN(4)
	case syntax.OpRepeat:
		times = re.Min + w.random.IntN(3)
		if re.Max >= 0 {
			times = min(times, re.Max)
		}
	}
	for ; times > 0 && len(dst) < maxExample; times-- {
		for _, sub := range re.Sub {
			dst = w.appendMatch(dst, sub)
		}
	}
	return dst
}

// appendOfClass appends a character from pairs of bounds, printable ASCII where its range has some.
func (w *Walker) appendOfClass(dst []byte, bounds []rune) []byte {
	if len(bounds) == 0 {
		return dst
	}
	pair := 2 * w.random.IntN(len(bounds)/2)
	low, high := bounds[pair], bounds[pair+1]
	if low <= '~' && high >= ' ' {
		low = max(low, ' ')
		high = min(high, '~')
	}
	return utf8.AppendRune(dst, low+w.random.Int32N(high-low+1))
}

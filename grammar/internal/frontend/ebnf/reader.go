package ebnf

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/textfile"
)

// Blanks are the characters that may separate the items on a line.
const Blanks = " \t\r"

const (
	digits = "0123456789"
	// punctuation holds the characters that stand for themselves after a backslash.
	punctuation = " !\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
)

var (
	controlEscapes = map[rune]rune{
		'0': 0, 'a': '\a', 'b': '\b', 'e': 0x1B, 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v',
	}
	hexLengths = map[rune]int{'x': 2, 'u': 4, 'U': 8}
)

// A Reader is a position in a grammar's text, with the rules read so far. Its first error moves it to the end of the
// text, so a parser needs no checks of its own: its loops end, and Finish returns the error.
type Reader struct {
	LongestMatch bool // terminals are lexemes, and do not end wherever they can

	At int // the byte offset of what comes next

	meter         *work.Compile
	text          string
	lines         []int // the offset at which each line starts
	continuations []int // the offsets of the bytes that start no character, so that finding a column scans no line
	err           *refusal.Error
	rules         []*Rule
	named         map[string]*Rule
	notes         []schema.Note

	depth, nodes, schemas int // counted against their limits
}

// NewReader returns a reader at the start of text, less any byte order mark, and with each line end as LF.
func NewReader(text string, meter *work.Compile) *Reader {
	r := &Reader{meter: meter, lines: []int{0}, named: map[string]*Rule{}}
	if len(text) > maxBytes {
		r.Fail(0, refusal.TooLarge, "the grammar has %d bytes; the limit is %d", len(text), maxBytes)
		return r
	}
	meter.Spend(len(text) / 2)
	r.text = strings.ReplaceAll(textfile.TrimMark(text), "\r\n", "\n")
	if !strings.Contains(r.text, "\n") { // otherwise a lone CR is a character, which a literal may hold
		r.text = strings.ReplaceAll(r.text, "\r", "\n")
	}
	for i, c := range r.text {
		for j := 1; j < utf8.RuneLen(c); j++ {
			r.continuations = append(r.continuations, i+j)
		}
		if c == '\n' {
			r.lines = append(r.lines, i+1)
		} else if c == utf8.RuneError && !strings.HasPrefix(r.text[i:], "\uFFFD") {
			r.Fail(i, refusal.Malformed, "the grammar is not valid UTF-8")
		}
	}
	return r
}

// line returns the line of an offset, from 1.
func (r *Reader) line(at int) int {
	line, _ := slices.BinarySearch(r.lines, at+1)
	return line
}

func (r *Reader) place(at int) refusal.Place {
	line := r.line(at)
	return refusal.Place{Line: line, Column: 1 + r.characters(at) - r.characters(r.lines[line-1])}
}

// characters returns how many characters come before an offset.
func (r *Reader) characters(at int) int {
	continuations, _ := slices.BinarySearch(r.continuations, at)
	return at - continuations
}

// Fail refuses the grammar, unless that has happened already.
func (r *Reader) Fail(at int, cause refusal.Cause, format string, args ...any) {
	if r.err == nil {
		r.err = refusal.New(cause, r.place(at), format, args...)
	}
	r.At = len(r.text)
}

// Failed reports whether the grammar has been refused.
func (r *Reader) Failed() bool { return r.err != nil }

// Refuse fails for a feature that cannot be enforced.
func (r *Reader) Refuse(at int, feature string) {
	r.Fail(at, refusal.Unsupported, "unsupported %s", feature)
}

// Expected fails because what comes next is not what should.
func (r *Reader) Expected(what string) {
	found := "the end of the grammar"
	if r.Rest() != "" {
		found = fmt.Sprintf("%.1q", r.Rest())
	}
	r.Fail(r.At, refusal.Malformed, "expected %s, found %s", what, found)
}

// Note tells the grammar's author of something that has no effect.
func (r *Reader) Note(at int, message string) {
	r.notes = append(r.notes, schema.Note{Message: fmt.Sprintf("line %d: %s", r.line(at), message)})
}

// Rest returns the text that has not been read.
func (r *Reader) Rest() string {
	if r.err != nil {
		return ""
	}
	return r.text[r.At:]
}

// Sees reports whether the next character is in set.
func (r *Reader) Sees(set string) bool {
	return r.Rest() != "" && strings.IndexByte(set, r.Rest()[0]) >= 0
}

// Take reads prefix if it comes next.
func (r *Reader) Take(prefix string) bool {
	found := strings.HasPrefix(r.Rest(), prefix)
	if found {
		r.At += len(prefix)
	}
	return found
}

// Expect reads prefix, which must come next.
func (r *Reader) Expect(prefix string) {
	if !r.Take(prefix) {
		r.Expected(strconv.Quote(prefix))
	}
}

// Span reads the longest run of characters in set.
func (r *Reader) Span(set string) string {
	from := r.At
	for r.Sees(set) {
		r.At++
	}
	return r.text[from:r.At]
}

// Until reads up to the next character in set, or to the end.
func (r *Reader) Until(set string) string {
	from := r.At
	for r.Rest() != "" && !r.Sees(set) {
		r.At++
	}
	return r.text[from:r.At]
}

// Name reads letters, digits and underscores, and any of the joiners between them. It may read nothing.
func (r *Reader) Name(joiners string) string {
	const word = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" + digits
	from, end := r.At, r.At
	for r.Span(word) != "" {
		end = r.At
		r.Span(joiners)
	}
	r.At = end // a name does not end with a joiner
	return r.text[from:end]
}

// Number reads a decimal number, with any blanks around it.
func (r *Reader) Number() int {
	r.Span(Blanks)
	at := r.At
	if !r.Sees(digits) {
		r.Expected("a number")
	}
	n, _ := strconv.Atoi(r.Span(digits)) // out of range, it returns the largest value
	if n > maxCount {
		r.Fail(at, refusal.TooLarge, "the number is above the limit of %d", maxCount)
	}
	r.Span(Blanks)
	return n
}

// Char reads one character of a string or class, which may be an escape.
func (r *Reader) Char() rune {
	at := r.At
	c := r.next()
	if c != '\\' {
		return c
	}
	c = r.next()
	if control, found := controlEscapes[c]; found {
		return control
	}
	if length, found := hexLengths[c]; found {
		return r.codePoint(at, length)
	}
	if !strings.ContainsRune(punctuation, c) {
		r.Fail(at, refusal.Malformed, `unknown escape \%c`, c)
	}
	return c
}

// codePoint reads the digits of the escape that starts at an offset, and the second half of a surrogate pair.
func (r *Reader) codePoint(at, length int) rune {
	c := r.hex(length)
	if utf16.IsSurrogate(c) && r.Take(`\u`) {
		if pair := utf16.DecodeRune(c, r.hex(4)); pair != utf8.RuneError {
			c = pair
		}
	}
	if !utf8.ValidRune(c) {
		r.Fail(at, refusal.Malformed, "the escape is no Unicode character")
	}
	return c
}

func (r *Reader) next() rune {
	c, size := utf8.DecodeRuneInString(r.Rest())
	if size == 0 {
		r.Expected("a character")
	}
	r.At += size
	return c
}

func (r *Reader) hex(length int) rune {
	rest := r.Rest()
	value, err := strconv.ParseUint(rest[:min(length, len(rest))], 16, 32)
	if err != nil || len(rest) < length {
		r.Fail(r.At, refusal.Malformed, "expected %d hexadecimal digits", length)
		return 0
	}
	r.At += length
	return rune(value)
}

// Quoted reads a string in double quotes.
func (r *Reader) Quoted() string {
	at := r.At
	r.Expect(`"`)
	var text strings.Builder
	for !r.Take(`"`) {
		if r.Rest() == "" || r.Sees("\n") {
			r.Fail(at, refusal.Malformed, "unclosed string")
			break
		}
		text.WriteRune(r.Char())
	}
	return text.String()
}

// Range returns the characters or token ids from lo to hi.
func (r *Reader) Range(at int, lo, hi rune) regular.Range {
	if lo > hi {
		r.Fail(at, refusal.Malformed, "range out of order")
	}
	return regular.Range{Lo: lo, Hi: hi}
}

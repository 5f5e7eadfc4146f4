package jsonvalue

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/textfile"
)

const (
	// MaxDepth bounds nesting, so that code may recurse over a Value. Real schemas stay under 50.
	MaxDepth = 1000
	// MaxValues keeps the tree of one document under about 250 MB.
	MaxValues = 2_000_000

	// A slab holds as many values as the rest of the text is likely to need, within bounds.
	bytesPerValue    = 24
	minSlab, maxSlab = 8, 400
)

// Parse reads one JSON value, after an optional byte order mark. Its errors are of type *refusal.Error.
func Parse(text string) (*Value, error) {
	var p parser
	return p.parse(text)
}

func (p *parser) parse(text string) (*Value, error) {
	if err := p.begin(text); err != nil {
		return nil, err
	}
	p.open = make([]Member, 0, 16)
	root, err := p.value(nil, 0)
	if err != nil {
		return nil, err
	}
	if err := p.end(); err != nil {
		return nil, err
	}
	return root, nil
}

func (p *parser) begin(text string) error {
	p.text = textfile.TrimMark(text)
	if !utf8.ValidString(p.text) {
		p.at = validLength(p.text)
		return p.fail("the text is not valid UTF-8")
	}
	return nil
}

func (p *parser) end() error {
	p.peek() // skips the blanks at the end
	if p.at < len(p.text) {
		return p.expected("the end of the text")
	}
	return nil
}

// validLength returns the length of the longest prefix that is UTF-8.
func validLength(text string) (length int) {
	for length < len(text) {
		r, size := utf8.DecodeRuneInString(text[length:])
		if r == utf8.RuneError && size == 1 {
			break
		}
		length += size
	}
	return length
}

// A parser reads one text by recursive descent. To save allocations it cuts values, members and items from slabs:
// slices that have room for many.
type parser struct {
	text    string
	at      int
	count   int      // values so far
	open    []Member // children of the containers not yet closed
	decoded []byte   // scratch for strings with escapes
	folds   []span   // the values that are still to be folded, in order
	glances bool     // errors are not shown, so their place is not worth a search

	values  []Value // the unused rest of each slab
	members []Member
	items   []*Value
}

func (p *parser) fail(message string) *refusal.Error {
	if p.glances {
		return new(refusal.Error)
	}
	before := p.text[:p.at]
	line := before[strings.LastIndexByte(before, '\n')+1:]
	place := refusal.Place{Line: 1 + strings.Count(before, "\n"), Column: 1 + utf8.RuneCountInString(line)}
	return &refusal.Error{Place: place, Cause: refusal.Malformed, Message: message}
}

func (p *parser) tooLarge(message string) *refusal.Error {
	err := p.fail(message)
	err.Cause = refusal.TooLarge
	return err
}

func (p *parser) expected(what string) *refusal.Error {
	if p.at == len(p.text) {
		return p.fail("expected " + what + ", found the end of the text")
	}
	found, _ := utf8.DecodeRuneInString(p.text[p.at:])
	return p.fail(fmt.Sprintf("expected %s, found %q", what, found))
}

// pastLimit returns the complaint about the count-th value of a document, at the given depth, if there is one.
func pastLimit(count, depth int) string {
	switch {
	case depth > MaxDepth:
		return "values are nested more than " + strconv.Itoa(MaxDepth) + " deep"
	case count > MaxValues:
		return "the document has more than " + strconv.Itoa(MaxValues) + " values"
	}
	return ""
}

// peek skips blanks and returns the next byte, or 0 at the end.
func (p *parser) peek() byte {
	for at := p.at; at < len(p.text); at++ {
		if c := p.text[at]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			p.at = at
			return c
		}
	}
	p.at = len(p.text)
	return 0
}

// take cuts n elements off a slab, which it renews for the given length of text when it runs short.
func take[T any](slab *[]T, n, textLeft int) []T {
	if n > len(*slab) {
		*slab = make([]T, max(n, min(minSlab+textLeft/bytesPerValue, maxSlab)))
	}
	taken := (*slab)[:n:n]
	*slab = (*slab)[n:]
	return taken
}

func (p *parser) value(parent *Value, depth int) (*Value, *refusal.Error) {
	first := p.peek()
	p.count++
	if message := pastLimit(p.count, depth); message != "" {
		return nil, p.tooLarge(message)
	}
	v := &take(&p.values, 1, len(p.text)-p.at)[0]
	v.Parent = parent
	var err *refusal.Error
	switch {
	case len(p.folds) > 0 && p.folds[0].start == p.at:
		p.fold(v)
	case first == '"':
		v.Kind = String
		v.Text, err = p.string()
	case first == '{':
		v.Kind = Object
		err = p.children(v, '}', depth)
	case first == '[':
		v.Kind = Array
		err = p.children(v, ']', depth)
	default:
		err = p.word(v)
	}
	return v, err
}

// word reads a number, true, false or null into v.
func (p *parser) word(v *Value) (err *refusal.Error) {
	switch rest := p.text[p.at:]; {
	case rest != "" && (rest[0] == '-' || isDigit(rest[0])):
		length, ok := scanNumber(rest)
		v.Kind = Number
		v.Text = rest[:length]
		p.at += length
		if !ok {
			err = p.expected("a digit")
		}
	case strings.HasPrefix(rest, "true"):
		v.Kind = True
		p.at += len("true")
	case strings.HasPrefix(rest, "false"):
		v.Kind = False
		p.at += len("false")
	case strings.HasPrefix(rest, "null"):
		p.at += len("null")
	default:
		err = p.expected("a value")
	}
	return err
}

// children reads an array or an object from its opening byte to its closing one.
func (p *parser) children(v *Value, closing byte, depth int) *refusal.Error {
	p.at++
	start := len(p.open)
	for more := p.peek() != closing; more; {
		var child Member
		var err *refusal.Error
		if v.Kind == Object {
			child.Name, err = p.name()
			if err != nil {
				return err
			}
		}
		child.Value, err = p.value(v, depth+1)
		if err != nil {
			return err
		}
		p.open = append(p.open, child)
		next := p.peek()
		more = next == ','
		if more {
			p.at++
		} else if next != closing {
			return p.expected(fmt.Sprintf("',' or %q", closing))
		}
	}
	p.at++

	children := p.open[start:]
	p.open = p.open[:start]
	if v.Kind == Object {
		members := take(&p.members, len(children), len(p.text)-p.at)
		copy(members, children)
		v.setMembers(members)
		return nil
	}
	v.Items = take(&p.items, len(children), (len(p.text)-p.at)/4)
	for i, child := range children {
		v.Items[i] = child.Value
	}
	return nil
}

// name reads a member's name and its colon.
func (p *parser) name() (string, *refusal.Error) {
	if p.peek() != '"' {
		return "", p.expected("a name in double quotes")
	}
	name, err := p.string()
	if err != nil {
		return "", err
	}
	if p.peek() != ':' {
		return "", p.expected("':'")
	}
	p.at++
	return name, nil
}

// needsEscape holds the bytes that cannot stand for themselves in a string.
var needsEscape = func() (set [256]bool) {
	for c := range set {
		set[c] = c < ' ' || c == '"' || c == '\\'
	}
	return set
}()

// plainLength returns how many bytes at the start of a text stand for themselves in a string. It takes eight at a time.
func plainLength(text string) (length int) {
	const each = 0x0101010101010101
	for ; length+8 <= len(text); length += 8 {
		word := binary.LittleEndian.Uint64([]byte(text[length : length+8]))
		// The first byte that is a control, a quote or a backslash borrows in a subtraction, which sets its top bit.
		borrows := (word - each*' ') | ((word ^ each*'"') - each) | ((word ^ each*'\\') - each)
		if found := borrows &^ word & (each * 0x80); found != 0 {
			return length + bits.TrailingZeros64(found)/8
		}
	}
	for length < len(text) && !needsEscape[text[length]] {
		length++
	}
	return length
}

// The two-character escapes, and the bytes that they stand for.
const escapeLetters, escapedBytes = `"\bfnrt/`, "\"\\\b\f\n\r\t/"

// unescaped holds the byte for each of escapeLetters, and 0 for any other letter.
var unescaped = func() (table [256]byte) {
	for i := range len(escapeLetters) {
		table[escapeLetters[i]] = escapedBytes[i]
	}
	return table
}()

// string reads a string from its opening quote. One without escapes is a part of the text, and no copy.
func (p *parser) string() (string, *refusal.Error) {
	p.at++
	p.decoded = p.decoded[:0]
	for {
		last, closed, err := p.stringPart()
		switch {
		case err != nil:
			return "", err
		case closed && len(p.decoded) == 0:
			return last, nil
		case closed:
			return string(p.decoded) + last, nil
		}
	}
}

// stringPart reads on in a string. It returns the rest if that has no escape, and otherwise decodes past the first.
func (p *parser) stringPart() (last string, closed bool, err *refusal.Error) {
	rest := p.text[p.at:]
	length := plainLength(rest)
	p.at += length
	switch {
	case length == len(rest):
		return "", false, p.expected(`'"'`)
	case rest[length] == '"':
		p.at++
		return rest[:length], true, nil
	case rest[length] != '\\':
		return "", false, p.fail(fmt.Sprintf("%q must be escaped in a string", rest[length]))
	}
	p.decoded = append(p.decoded, rest[:length]...)
	if !p.escape() {
		return "", false, p.fail(`invalid escape: a backslash itself is written \\`)
	}
	return "", false, nil
}

// escape decodes the escape at the cursor.
func (p *parser) escape() bool {
	rest := p.text[p.at:]
	if len(rest) > 1 && unescaped[rest[1]] != 0 {
		p.decoded = append(p.decoded, unescaped[rest[1]])
		p.at += 2
		return true
	}
	r, ok := codeUnit(rest)
	if !ok {
		return false
	}
	p.at += 6
	if utf16.IsSurrogate(r) {
		low, _ := codeUnit(rest[6:])
		pair := utf16.DecodeRune(r, low)
		if pair == utf8.RuneError {
			// A lone surrogate gets the three bytes that UTF-8 would give it, so that it can be written back.
			p.decoded = append(p.decoded, 0xed, 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
			return true
		}
		r = pair
		p.at += 6
	}
	p.decoded = utf8.AppendRune(p.decoded, r)
	return true
}

// codeUnit reads the \uXXXX that text starts with.
func codeUnit(text string) (rune, bool) {
	if len(text) < 6 || text[:2] != `\u` {
		return 0, false
	}
	unit, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(unit), err == nil
}

// scanNumber returns the length of the number that text starts with, or else the place where a digit is missing.
func scanNumber(text string) (at int, ok bool) {
	skip := func(a, b byte) bool {
		found := at < len(text) && (text[at] == a || text[at] == b)
		if found {
			at++
		}
		return found
	}
	digits := func() bool {
		start := at
		for at < len(text) && isDigit(text[at]) {
			at++
		}
		return at > start
	}
	skip('-', '-')
	ok = skip('0', '0') || digits()
	if ok && skip('.', '.') {
		ok = digits()
	}
	if ok && skip('e', 'E') {
		skip('+', '-')
		ok = digits()
	}
	return at, ok
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

package propose

import (
	"bytes"
	"cmp"
	"iter"
)

const (
	maxSpans  = 64
	maxMisses = 8
	// stemBytes is how much of a word counts, so that "units" is found for "unit".
	stemBytes = 4
	stemSlots = 1 << 9
)

// A question is the last message of a prompt, from which most values come.
type question struct {
	text  []byte
	lower []byte // the text in lower case

	spans     [maxSpans]span
	spanCount int
	stems     [stemSlots]stem // with open addressing, and at most half full
}

// A span is a part of the question that looks like a value.
type span struct {
	start, end int32
	kind       spanKind
}

type spanKind uint8

const (
	aNumber spanKind = iota
	aName            // words with capitals, or one with digits and signs
	aQuote           // the text between quotes
)

// A stem is the first bytes of a word in lower case, and where the question last has it.
type stem struct {
	bytes uint32
	at    int32
}

// found is what an output has taken from the question.
type found struct {
	spans  uint64 // a bit for each that it has used
	end    int    // of the last value that the question has
	isLast bool   // that was the output's last value
	misses int    // how many of the last values in a row the question lacks
}

func (q *question) read(text []byte) {
	q.text = text
	q.lower = make([]byte, len(text))
	for i, b := range text {
		q.lower[i] = toLower(b)
	}
	count := 0
	for at, word := range stemsOf(text) {
		slot := q.slotOf(word)
		if slot.bytes == 0 && count == stemSlots/2 {
			continue
		}
		if slot.bytes == 0 {
			count++
		}
		*slot = stem{word, int32(at)}
	}
	for at := 0; at < len(text) && q.spanCount < maxSpans; {
		at = q.readSpan(at)
	}
}

// readSpan adds the spans that begin at an offset, and returns where to go on.
func (q *question) readSpan(at int) int {
	text := q.text
	if end := quotedEnd(text, at, at+1); end > at+1 {
		if byteAt(text, end+1) != ':' { // or else it is a key
			q.addSpan(at+1, end, aQuote)
		}
		return end + 1
	}
	if !isWordByte(text[at]) {
		return at + 1
	}
	end := wordEnd(text, at)
	switch {
	case isDigit(text[at]):
		start, digitsEnd := at, numberEnd(text, at)
		if byteAt(text, at-1) == '-' && !isWordByte(byteAt(text, at-2)) {
			start--
		}
		if end > digitsEnd && !isWordByte(text[digitsEnd]) && isDigit(byteAt(text, digitsEnd+1)) { // such as a date
			q.addSpan(at, end, aName)
			return end
		}
		q.addSpan(start, digitsEnd, aNumber)
		return max(end, digitsEnd)
	case isUpper(text[at]) && end > at+1 && (!beginsSentence(text, at) || nameEnd(text, end) > end && !isOpener(q.lower[at:end])):
		end = nameEnd(text, end)
		q.addSpan(at, end, aName)
	case bytes.ContainsAny(text[at:end], "_.@/0123456789"):
		q.addSpan(at, end, aName)
	}
	return end
}

func beginsSentence(text []byte, at int) bool {
	before := bytes.TrimRight(text[:at], " ")
	return len(before) == 0 || bytes.IndexByte([]byte(".?!\n"), before[len(before)-1]) >= 0
}

func (q *question) addSpan(start, end int, kind spanKind) {
	q.spans[q.spanCount] = span{int32(start), int32(end), kind}
	q.spanCount++
}

// stemsOf yields the offset and the stem of each word of three letters or more. A capital after a small letter begins a word.
func stemsOf[T string | []byte](text T) iter.Seq2[int, uint32] {
	return func(yield func(int, uint32) bool) {
		for at := 0; at < len(text); at++ {
			start, word := at, uint32(0)
			for at < len(text) && isWordByte(text[at]) && !isDigit(text[at]) {
				if at-start < stemBytes {
					word = word<<8 | uint32(toLower(text[at]))
				}
				if at+1 < len(text) && isLower(text[at]) && isUpper(text[at+1]) {
					break
				}
				at++
			}
			if at-start >= 3 && !yield(start, word) {
				return
			}
		}
	}
}

func (q *question) slotOf(word uint32) *stem {
	for i := word * 0x9E3779B1 >> 16; ; i++ {
		if slot := &q.stems[i%stemSlots]; slot.bytes == 0 || slot.bytes == word {
			return slot
		}
	}
}

// mentions returns how many of a name's first words the question has, and how many it lacks.
func mentions[T string | []byte](q *question, name T) (has, lacks int) {
	const mostWords = 6
	for _, word := range stemsOf(name) {
		if q.slotOf(word).bytes != 0 {
			has++
		} else {
			lacks++
		}
		if has+lacks == mostWords {
			break
		}
	}
	return has, lacks
}

// locate returns where a word of the question begins with a text, in any case, or -1. It prefers a place after the
// output's last value.
func (q *question) locate(text []byte, f *found) int {
	var room [maxMatch]byte
	if len(text) > len(room) {
		return -1
	}
	lower := room[:len(text)]
	for i, b := range text {
		lower[i] = toLower(b)
	}
	if at := indexWord(q.lower, lower, f.end); at >= 0 || f.end == 0 {
		return at
	}
	return indexWord(q.lower, lower, 0)
}

// indexWord returns the first offset from another at which a word of a text begins with some bytes, or -1.
func indexWord(text, start []byte, from int) int {
	for range maxTries {
		i := bytes.Index(text[from:], start)
		if i < 0 {
			break
		}
		// Some scripts have no spaces between their words.
		if before := byteAt(text, from+i-1); !isWordByte(before) || before >= 0x80 {
			return from + i
		}
		from += i + 1
	}
	return -1
}

// appendNumber appends a span of digits as JSON spells it.
func (q *question) appendNumber(text []byte, s span) []byte {
	for _, b := range q.text[s.start:s.end] {
		if b != ',' {
			text = append(text, b)
		}
	}
	return text
}

// find notes that the output has a value.
func (q *question) find(value []byte, isNumber bool, f *found) {
	start, end := -1, 0
	if !isNumber {
		start = q.locate(value, f)
		end = start + len(value)
	} else if s := q.spanOfNumber(value, f); s != nil {
		start = int(s.start)
		end = int(s.end)
	}
	f.isLast = start >= 0
	if start < 0 {
		f.misses = min(f.misses+1, maxMisses)
		return
	}
	f.misses = 0
	f.end = end
	for i, s := range q.spans[:q.spanCount] {
		if int(s.start) < end && int(s.end) > start {
			f.spans |= 1 << i
		}
	}
}

// spanOfNumber returns an unused span with a number's value, or nil. It prefers one after the output's last value.
func (q *question) spanOfNumber(number []byte, f *found) (first *span) {
	var room [maxMatch]byte
	number = bytes.TrimSuffix(number, []byte(".0"))
	for i := range q.spanCount {
		s := &q.spans[i]
		isUnused := s.kind == aNumber && f.spans>>i&1 == 0
		if !isUnused || !bytes.Equal(bytes.TrimSuffix(q.appendNumber(room[:0], *s), []byte(".0")), number) {
			continue
		}
		if int(s.start) >= f.end {
			return s
		}
		first = cmp.Or(first, s)
	}
	return first
}

// listGoesOn reports whether the question has another item after the output's last value.
func (q *question) listGoesOn(f *found) bool {
	rest := bytes.TrimLeft(q.text[f.end:], `"'`)
	return bytes.HasPrefix(rest, []byte(",")) || bytes.HasPrefix(rest, []byte(" and "))
}

// hasUnused reports whether the output has left some span of the question unused.
func (q *question) hasUnused(f *found) bool { return f.spans != 1<<q.spanCount-1 }

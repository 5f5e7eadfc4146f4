package regular

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// A passage is a text that is cut into chunks, with an index of its suffixes.
type passage struct {
	text    string
	starts  []int32 // the offset of each chunk, in the order of the text from there on
	toCut   []int32 // by offset: the characters up to the next cut. It is nil if each character is a chunk.
	endings Endings
	salt    uint64 // keeps the hashes of different passages apart
}

// A quote is the places in a passage where what has been read occurs. They are neighbours in its index, so a state
// costs nothing until it is visited, and then a few binary searches.
type quote struct {
	*passage
	places   []int32 // a part of starts
	read     int32   // bytes
	shortest int32
}

// Substrings returns the expression for any run of chunks of a text, the empty one too. The text is UTF-8. Cuts are
// the offsets at which its chunks begin, ascending from 0. With none, each character is a chunk.
//
// The Longest of the result is only a bound, so it must not be given a least length.
func (s *Store) Substrings(text string, cuts []int32) *Expr {
	if text == "" {
		return s.empty
	}
	p := &passage{text: strings.Clone(text), salt: rand.Uint64()}
	if len(cuts) > 0 {
		p.measureChunks(cuts)
	}
	order := sortSuffixes([]byte(text), 256, s.Charge)
	p.starts = slices.Clone(slices.DeleteFunc(order, func(at int32) bool { return !p.isCut(at) }))
	s.lock()
	defer s.unlock()
	return s.intern(form{op: opQuote, quote: &quote{passage: p, places: p.starts}})
}

// measureChunks fills toCut and endings.
func (p *passage) measureChunks(cuts []int32) {
	p.toCut = make([]int32, len(p.text)+1)
	end := int32(len(p.text))
	for _, cut := range slices.Backward(cuts) {
		var left int32
		for at := end - 1; at > cut; at-- {
			if utf8.RuneStart(p.text[at]) {
				left++
				p.endings = p.endings.with(Endings{int(left), p.text[at] >= utf8.RuneSelf})
			}
			p.toCut[at] = left
		}
		end = cut
	}
}

func (p *passage) isCut(at int32) bool {
	return utf8.RuneStart(p.text[at]) && (p.toCut == nil || p.toCut[at] == 0)
}

// next returns the next character at place i, or -1 at the end of the text.
func (q *quote) next(i int) rune {
	c, size := utf8.DecodeRuneInString(q.text[q.places[i]+q.read:])
	if size == 0 {
		return -1
	}
	return c
}

// from returns the index of the first place whose next character is at least c.
func (q *quote) from(c rune) int {
	return sort.Search(len(q.places), func(i int) bool { return q.next(i) >= c })
}

// initials returns the distinct next characters, in order.
func (q *quote) initials() []rune {
	var initials []rune
	for i := q.from(0); i < len(q.places); i = q.from(q.next(i) + 1) {
		initials = append(initials, q.next(i))
	}
	return initials
}

// quoteAfter returns the derivative of a quote.
func (s *Store) quoteAfter(q *quote, c rune) *Expr {
	s.work += 2 * bits.Len(uint(len(q.places))) // two binary searches
	places := q.places[q.from(c):q.from(c+1)]
	if len(places) == 0 {
		return s.nothing
	}
	next := &quote{passage: q.passage, places: places, read: q.read + int32(utf8.RuneLen(c))}
	if q.toCut != nil {
		next.shortest = Unbounded
		scanned := 0
		for ; scanned < len(places) && next.shortest > 0; scanned++ {
			next.shortest = min(next.shortest, q.toCut[places[scanned]+next.read])
		}
		s.work += scanned / 8
	}
	return s.intern(form{op: opQuote, quote: next})
}

// offset returns where the first place has got to.
func (q *quote) offset() int32 { return q.places[0] + q.read }

// longest returns a bound on the characters that may follow.
func (q *quote) longest() int32 {
	if len(q.places) == 1 {
		return int32(len(q.text)) - q.offset()
	}
	return int32(len(q.text))
}

// key tells the quotes of a passage apart. All that go on from one place alone are the same, wherever they began.
func (q *quote) key() uint64 {
	if len(q.places) == 1 {
		return uint64(q.offset())
	}
	return uint64(q.read+1)<<32 | uint64(q.offset())
}

func (q *quote) hash() uint64 { return mix(q.salt, q.key()) }

func (q *quote) equal(r *quote) bool { return q.passage == r.passage && q.key() == r.key() }

// bytes returns what q keeps alive, charging the passage to the root.
func (q *quote) bytes() int64 {
	if q == nil {
		return 0
	}
	size := int64(unsafe.Sizeof(*q))
	if q.read == 0 {
		size += int64(len(q.text) + 4*len(q.starts) + 4*len(q.toCut))
	}
	return size
}

package propose

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// keyBytes is how many bytes before an offset the index files it under, and so the shortest match that it finds.
	keyBytes = 4
	// maxMatch is the length from which a match is as good as any.
	maxMatch = 48
	// maxTries bounds the offsets that one search compares, the latest first.
	maxTries = 32

	leastHeads = 1 << 9

	// maxSource bounds the bytes that are kept of a prompt, and those of an output that more are added to.
	maxSource = 512 << 10
)

// A source is a text to copy from, with an index that finds where it has ended as another text does.
type source struct {
	text    []byte
	heads   []int32 // by the hash of a key: the last offset that follows it, or 0
	earlier []int32 // by offset: the one before it with the same hash, or 0
}

// TextBytes returns about how much memory a text of so many bytes takes with its index.
func TextBytes(length int) int64 { return 7 * int64(length) }

func (s *source) bytes() int64 { return int64(cap(s.text) + 4*cap(s.heads) + 4*cap(s.earlier)) }

func (s *source) headOf(key []byte) *int32 {
	hash := binary.LittleEndian.Uint32(key) * 0x9E3779B1
	return &s.heads[uint64(hash)*uint64(len(s.heads))>>32]
}

// index files the offsets that have a byte after them, and are not filed yet.
func (s *source) index() {
	if len(s.text) > 8*len(s.heads) {
		s.heads = make([]int32, max(leastHeads, 1<<bits.Len(uint(len(s.text)/4))))
		s.earlier = s.earlier[:0]
	}
	from := len(s.earlier)
	s.earlier = slices.Grow(s.earlier, len(s.text)-from)[:len(s.text)]
	for at := max(from, keyBytes); at < len(s.text); at++ {
		head := s.headOf(s.text[at-keyBytes:])
		s.earlier[at] = *head
		*head = int32(at)
	}
}

// truncate keeps the first n bytes.
func (s *source) truncate(n int) {
	for at := len(s.earlier) - 1; at >= max(n, keyBytes); at-- {
		*s.headOf(s.text[at-keyBytes:]) = s.earlier[at]
	}
	s.text = s.text[:n]
	s.earlier = s.earlier[:min(n, len(s.earlier))]
}

// A match is a place in a source that follows the same bytes as the end of an output does.
type match struct {
	text   []byte // the source's
	at     int
	length int // of those bytes
}

// longestMatch returns the latest of the longest matches for the end of a text. Its length is 0 if there is none.
func (s *source) longestMatch(text []byte) (best match) {
	if len(text) < keyBytes || len(s.heads) == 0 {
		return match{}
	}
	at := int(*s.headOf(text[len(text)-keyBytes:]))
	for tries := 0; at > 0 && tries < maxTries && best.length < maxMatch; tries++ {
		length, most := 0, min(at, len(text), maxMatch)
		for length < most && s.text[at-1-length] == text[len(text)-1-length] {
			length++
		}
		if length >= keyBytes && length > best.length {
			best = match{s.text, at, length}
		}
		at = int(s.earlier[at])
	}
	return best
}

// Package split turns short texts into tokens as a model's tokenizer would.
//
// The tokenizers library is exact, but one call of it takes longer than a whole proposal may, and some builds lack it.
// So this package works from the vocabulary alone. It cuts a text into words by the rule that byte-level tokenizers
// share, and asks the vocabulary about the points on which they differ (words.go). A word that is a token stays whole.
// Any other is merged from its bytes, the pair with the lowest id first, since BPE numbers its tokens as it learns them.
//
// The tokens always spell the text. Where they differ from the model's own, a draft is rejected and nothing else is lost.
package split

import (
	"bytes"
	"hash/maphash"
	"math"
	"math/bits"
	"slices"
	"unicode/utf8"
	"unsafe"

	"logitgate/vocab"
)

const (
	// idBits is the part of a table's entry that holds a token's id plus one. The rest is a part of its hash.
	idBits = 23
	idMask = 1<<idBits - 1

	none = math.MaxInt32 // in place of a token, and after every id
)

// A Splitter is immutable, and safe for concurrent use.
type Splitter struct {
	vocabulary *vocab.Vocabulary
	seed       maphash.Seed
	table      []uint32 // of the text tokens by their bytes, with open addressing
	rules
}

// New indexes a vocabulary, which takes 1 MiB for 128,000 tokens.
func New(v *vocab.Vocabulary) *Splitter {
	s := &Splitter{vocabulary: v, seed: maphash.MakeSeed(), table: make([]uint32, 1<<bits.Len(uint(v.Size()*3/2)))}
	for token := range int32(v.Size()) {
		// Of equal tokens the last one stays: SentencePiece numbers its fallback bytes before the pieces.
		if !v.IsControl(token) {
			entry, tag := s.entryFor(v.Bytes(token))
			*entry = tag | uint32(token+1)
		}
	}
	s.rules = s.findRules()
	return s
}

// entryFor returns the entry that has a text's token, or the empty one where it belongs.
func (s *Splitter) entryFor(text []byte) (entry *uint32, tag uint32) {
	hash := maphash.Bytes(s.seed, text)
	tag = uint32(hash>>32) &^ idMask
	for at := uint32(hash); ; at++ {
		entry = &s.table[at&uint32(len(s.table)-1)]
		if *entry == 0 || *entry&^idMask == tag && bytes.Equal(s.vocabulary.Bytes(int32(*entry&idMask)-1), text) {
			return entry, tag
		}
	}
}

// find returns the text token with just these bytes, or none.
func (s *Splitter) find(text []byte) int32 {
	if entry, _ := s.entryFor(text); *entry != 0 {
		return int32(*entry&idMask) - 1
	}
	return none
}

// addedAt returns the added token whose spelling starts a text, and its length, or else a length of 0.
func (s *Splitter) addedAt(text []byte) (token int32, length int) {
	if len(text) == 0 || isASCIILetter(text[0]) {
		return 0, 0
	}
	return s.vocabulary.AddedPrefix(unsafe.String(&text[0], len(text))) // which keeps no text
}

// Joins reports whether the vocabulary has a token for a short text and one more byte.
func (s *Splitter) Joins(text []byte, b byte) bool {
	var room [16]byte
	return len(text) < len(room) && s.find(append(append(room[:0], text...), b)) != none
}

// Append appends the tokens of a text. It stops at a byte that the vocabulary cannot spell.
func (s *Splitter) Append(tokens []int32, text []byte) []int32 {
	for ok := true; ok && len(text) > 0; {
		length := s.Word(text)
		tokens, ok = s.AppendWord(tokens, text[:length])
		text = text[length:]
	}
	return tokens
}

// AppendWord appends the tokens of a word that Word has found, and reports whether they spell all of it.
func (s *Splitter) AppendWord(tokens []int32, word []byte) (_ []int32, ok bool) {
	if token, length := s.addedAt(word); length == len(word) {
		return append(tokens, token), true
	}
	if token := s.find(word); token != none {
		return append(tokens, token), true
	}
	var room [maxWord + utf8.UTFMax]piece
	for _, p := range s.merge(word, room[:0]) {
		if p.token == unknown {
			p.token = s.find(word[p.start:p.end])
		}
		if p.token == none {
			return tokens, false
		}
		tokens = append(tokens, p.token)
	}
	return tokens, true
}

// A piece is a part of a word that is being merged.
type piece struct {
	start, end uint8
	token      int32
	merged     int32 // the token for it and the next piece together
}

// unknown is the token of a piece that has not been looked up.
const unknown = -1

func (s *Splitter) merge(word []byte, pieces []piece) []piece {
	for start := 0; start < len(word); {
		_, size := utf8.DecodeRune(word[start:])
		if size > 1 && (s.mergesBytes || s.find(word[start:start+size]) == none) {
			size = 1
		}
		pieces = append(pieces, piece{start: uint8(start), end: uint8(start + size), token: unknown})
		start += size
	}
	pair := func(i int) {
		if i >= 0 && i+1 < len(pieces) {
			pieces[i].merged = s.find(word[pieces[i].start:pieces[i+1].end])
		} else if i >= 0 {
			pieces[i].merged = none
		}
	}
	for i := range pieces {
		pair(i)
	}
	for {
		best := 0
		for i := range pieces {
			if pieces[i].merged < pieces[best].merged {
				best = i
			}
		}
		if pieces[best].merged == none {
			return pieces
		}
		pieces[best].token = pieces[best].merged
		pieces[best].end = pieces[best+1].end
		pieces = slices.Delete(pieces, best+1, best+2)
		pair(best - 1)
		pair(best)
	}
}

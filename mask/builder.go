package mask

import (
	"math/bits"
	"slices"
)

// A Builder makes masks from lists of tokens, in time that goes by the tokens and not by the vocabulary.
// It is reused from mask to mask, by one goroutine at a time.
type Builder struct {
	words   []uint32
	touched []uint64 // a bit for each word that may not be zero
	tokens  []int32  // scratch space for Mask
}

// NewBuilder returns a builder that holds the empty set, for masks of so many words.
func NewBuilder(words int) *Builder {
	return &Builder{words: make([]uint32, words), touched: make([]uint64, (words+63)/64)}
}

// Allow adds tokens.
func (b *Builder) Allow(tokens []int32) {
	for _, token := range tokens {
		index := uint32(token) / 32
		b.words[index] |= 1 << (uint32(token) % 32)
		b.touched[index/64] |= 1 << (index % 64)
	}
}

// Forbid removes tokens.
func (b *Builder) Forbid(tokens []int32) {
	for _, token := range tokens {
		b.words[uint32(token)/32] &^= 1 << (uint32(token) % 32)
	}
}

// Mask returns the set, and leaves the builder empty.
func (b *Builder) Mask() *Mask {
	defer clear(b.touched)
	defer clear(b.words)
	tokens := b.tokens[:0]
	for i, touched := range b.touched {
		for ; touched != 0; touched &= touched - 1 {
			index := 64*i + bits.TrailingZeros64(touched)
			for word := b.words[index]; word != 0; word &= word - 1 {
				tokens = append(tokens, int32(32*index+bits.TrailingZeros32(word)))
			}
		}
		if len(tokens) > maxExceptions {
			return New(b.words, nil) // too many for a list
		}
	}
	b.tokens = tokens
	return &Mask{words: int32(len(b.words)), exceptions: slices.Clone(tokens), count: int32(len(tokens))}
}

// Package mask holds sets of allowed tokens, and the slot table that mirrors them to a device or a client.
//
// The dense layout is the one that inference engines use: 32-bit words, token t at bit t%32 of word t/32,
// 1 for allowed.
//
// A [Mask] is seldom stored that way. One that allows few tokens is a list of them. One that allows most, as
// inside a string, shares the words of a similar mask and lists where it differs. [Mask.Fill] writes the dense form.
package mask

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"sync"
	"unsafe"
)

// maxExceptions is where setting bits one by one starts to cost more than copying a dense mask.
const maxExceptions = 2048

// A Mask is an immutable set of tokens: a dense base, possibly empty, and a sorted list of tokens
// that differ from it. It is safe for concurrent use.
type Mask struct {
	base       []uint32 // shared between masks; nil for the empty set
	exceptions []int32
	words      int32 // the length of the dense form
	count      int32 // of the allowed tokens
	borrowed   bool  // base belongs to another mask

	identify sync.Once
	id       ID
}

// An ID names a mask's content within one process: equal sets have equal IDs, however they were built.
// It is a keyed 128-bit hash, so nobody outside the process can aim for a collision.
type ID [2]uint64

var (
	sparseSeeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	denseSeeds  = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	scratch     = sync.Pool{New: func() any { return new([]uint32) }}
)

// Words returns the length of the dense form for a vocabulary of the given size.
func Words(tokens int) int { return (tokens + 31) / 32 }

// New returns the set that words holds, which it does not keep. When the set is close to near, which may
// be nil, the two share their memory.
func New(words []uint32, near *Mask) *Mask {
	m := &Mask{words: int32(len(words))}
	allowed := 0
	for _, word := range words {
		allowed += bits.OnesCount32(word)
	}
	m.count = int32(allowed)

	// Take the first form that fits: a list, exceptions to near's base, or a base of its own.
	var tokens [maxExceptions]int32
	if allowed <= maxExceptions {
		differences(&tokens, nil, words)
		m.exceptions = slices.Clone(tokens[:allowed])
		return m
	}
	if near != nil && len(near.base) == len(words) {
		if count, ok := differences(&tokens, near.base, words); ok {
			m.base = near.base
			m.borrowed = true
			m.exceptions = slices.Clone(tokens[:count])
			return m
		}
	}
	m.base = slices.Clone(words)
	return m
}

// Of returns the set of the given tokens, in a vocabulary of the given size.
func Of(size int, tokens ...int32) *Mask {
	empty := &Mask{words: int32(Words(size))}
	return empty.With(tokens, nil)
}

// With returns m with the tokens of allow added, then those of forbid removed.
func (m *Mask) With(allow, forbid []int32) *Mask {
	words := m.dense()
	for _, token := range allow {
		words[token/32] |= 1 << (token % 32)
	}
	for _, token := range forbid {
		words[token/32] &^= 1 << (token % 32)
	}
	return New(words, m)
}

// Count returns the number of allowed tokens.
func (m *Mask) Count() int { return int(m.count) }

// Has reports whether the token is allowed. Tokens outside the vocabulary never are.
func (m *Mask) Has(token int32) bool {
	_, excepted := slices.BinarySearch(m.exceptions, token)
	inBase := token >= 0 && int(token/32) < len(m.base) && m.base[token/32]>>(token%32)&1 != 0
	return inBase != excepted
}

// Sparse returns the allowed tokens in order if there are at most 2,048. The caller must not change them.
func (m *Mask) Sparse() (tokens []int32, ok bool) {
	if m.base != nil {
		return nil, false
	}
	return m.exceptions, true
}

// Parts returns the dense base, nil when it is empty, and the sorted tokens whose bits differ from it.
// The caller must not change either.
func (m *Mask) Parts() (base []uint32, exceptions []int32) { return m.base, m.exceptions }

// AppendTokens appends the allowed tokens to dst, in order.
func (m *Mask) AppendTokens(dst []int32) []int32 {
	if m.base == nil {
		return append(dst, m.exceptions...)
	}
	return appendSet(dst, m.dense())
}

// Fill writes the dense form to dst, which must cover the vocabulary. Words past it are cleared,
// so the padding of wide logits is always masked.
func (m *Mask) Fill(dst []uint32) {
	_ = dst[:m.words:len(dst)] // panics if dst is too short, whichever tokens the mask has
	copied := copy(dst, m.base)
	clear(dst[copied:])
	for _, token := range m.exceptions {
		dst[uint32(token)/32] ^= 1 << (uint32(token) % 32)
	}
}

// ID returns the name of the mask's content.
func (m *Mask) ID() ID {
	m.identify.Do(func() {
		// The size of a set decides whether it has a base, so equal sets take the same branch.
		if m.base == nil {
			m.id = hash(sparseSeeds, m.exceptions)
			return
		}
		words := scratch.Get().(*[]uint32)
		*words = slices.Grow((*words)[:0], len(m.base))[:len(m.base)]
		m.Fill(*words)
		m.id = hash(denseSeeds, *words)
		scratch.Put(words)
	})
	return m.id
}

func hash[T int32 | uint32](seeds [2]maphash.Seed, values []T) ID {
	content := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), 4*len(values))
	return ID{maphash.Bytes(seeds[0], content), maphash.Bytes(seeds[1], content)}
}

// Footprint returns the bytes that the mask holds and shares with no other.
func (m *Mask) Footprint() int {
	size := int(unsafe.Sizeof(*m)) + 4*cap(m.exceptions)
	if !m.borrowed {
		size += 4 * len(m.base)
	}
	return size
}

func (m *Mask) dense() []uint32 {
	words := make([]uint32, m.words)
	m.Fill(words)
	return words
}

// appendSet appends the tokens whose bits are set.
func appendSet(dst []int32, words []uint32) []int32 {
	for i, word := range words {
		for ; word != 0; word &= word - 1 {
			dst = append(dst, int32(i*32+bits.TrailingZeros32(word)))
		}
	}
	return dst
}

// differences lists the tokens on which words differs from base, which may be nil, unless they do not fit.
func differences(tokens *[maxExceptions]int32, base, words []uint32) (count int, ok bool) {
	const block = 64 // most blocks are equal, and are passed over with one comparison
	var empty [block]uint32
	for i := 0; i < len(words); i += block {
		these, those := words[i:min(i+block, len(words))], empty[:]
		if base != nil {
			those = base[i:]
		}
		if len(these) == block && [block]uint32(these) == [block]uint32(those) {
			continue
		}
		for unequal := unequalWords(these, those); unequal != 0; unequal &= unequal - 1 {
			j := bits.TrailingZeros64(unequal)
			for changed := these[j] ^ those[j]; changed != 0; changed &= changed - 1 {
				if count == len(tokens) {
					return 0, false
				}
				tokens[count] = int32((i+j)*32 + bits.TrailingZeros32(changed))
				count++
			}
		}
	}
	return count, true
}

// unequalWords returns a bit for each of up to 64 words that differs. It has no branch for the processor to guess wrong.
func unequalWords(these, those []uint32) (unequal uint64) {
	those = those[:len(these)]
	for j := len(these) - 1; j >= 0; j-- {
		differs := -uint64(these[j]^those[j]) >> 63 // negating any 32-bit number but 0 sets the top bit
		unequal = unequal<<1 | differs
	}
	return unequal
}

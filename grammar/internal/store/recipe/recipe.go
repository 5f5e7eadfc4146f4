// Package recipe turns a walk of the vocabulary into a mask.
//
// A walk does not set bits. It notes which summaries and trie nodes it allowed, and that short list
// names the mask: nearly every one has been made before, in some grammar, and is found without touching a token.
package recipe

import (
	"hash/maphash"
	"slices"
	"sync"
	"unsafe"

	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
	"logitgate/mask"
)

// A Recipe is a list of changes to the empty set. It is reused from mask to mask, by one goroutine at a time.
type Recipe struct {
	steps []step
	names []uint64 // of the steps

	words, other []uint32
	lists        *mask.Builder
}

type step struct {
	tokens []int32
	dense  *mask.Mask
	remove bool
}

// The top bits of a name say what the rest numbers.
const (
	ownTokens uint64 = iota << 61
	removedSubtree
	summary
	oneToken
	removedToken
	wholeMask // its ID follows
)

// Reset empties the recipe.
func (r *Recipe) Reset() {
	r.steps = r.steps[:0]
	r.names = r.names[:0]
}

func (r *Recipe) note(name uint64, s step) {
	r.steps = append(r.steps, s)
	r.names = append(r.names, name)
}

// Add allows the tokens that end at node.
func (r *Recipe) Add(node trie.Node) {
	if tokens := node.Own(); len(tokens) == 1 {
		r.note(oneToken|uint64(tokens[0]), step{tokens: tokens})
	} else if len(tokens) > 1 {
		r.note(ownTokens|node.ID(), step{tokens: tokens})
	}
}

// AddTokens allows a few tokens.
func (r *Recipe) AddTokens(tokens []int32) {
	for i, token := range tokens {
		r.note(oneToken|uint64(token), step{tokens: tokens[i : i+1]})
	}
}

// RemoveTokens takes back a few tokens.
func (r *Recipe) RemoveTokens(tokens []int32) {
	for i, token := range tokens {
		if only := r.onlyMask(); only == nil || only.Has(token) {
			r.note(removedToken|uint64(token), step{tokens: tokens[i : i+1], remove: true})
		}
	}
}

// onlyMask returns the mask that is the whole recipe, if there is one.
func (r *Recipe) onlyMask() *mask.Mask {
	if len(r.steps) != 1 {
		return nil
	}
	return r.steps[0].dense
}

// AddMask allows the tokens of a mask.
func (r *Recipe) AddMask(m *mask.Mask) {
	r.note(wholeMask, step{dense: m})
	id := m.ID()
	r.names = append(r.names, id[:]...)
}

// AddInside allows the tokens that stay inside a leaf.
func (r *Recipe) AddInside(s *leaf.Summary) {
	if s.Dense != nil || len(s.Sparse) > 0 {
		r.note(summary|s.ID, step{tokens: s.Sparse, dense: s.Dense})
	}
}

// Remove takes back the tokens at and below node.
func (r *Recipe) Remove(node trie.Node) {
	r.note(removedSubtree|node.ID(), step{tokens: node.All(), remove: true})
}

// A Store interns the masks of one vocabulary by recipe. It is safe for concurrent use, and forgets
// everything when it passes its budget.
type Store struct {
	words  int
	budget int64
	seeds  [2]maphash.Seed

	mu    sync.RWMutex
	masks map[[2]uint64]*mask.Mask // by a keyed 128-bit hash of the recipe
	size  int64
}

// NewStore returns a store of about budget bytes, for a vocabulary of so many tokens.
func NewStore(tokens int, budget int64) *Store {
	return &Store{words: mask.Words(tokens), budget: budget, seeds: [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}}
}

// Usage returns about how many bytes the store has, and its budget.
func (s *Store) Usage() (bytes, budget int64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.size, s.budget
}

// Mask returns the mask that r describes.
func (s *Store) Mask(r *Recipe) *mask.Mask {
	if only := r.onlyMask(); only != nil {
		return only
	}
	names := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(r.names))), 8*len(r.names))
	key := [2]uint64{maphash.Bytes(s.seeds[0], names), maphash.Bytes(s.seeds[1], names)}
	s.mu.RLock()
	m := s.masks[key]
	s.mu.RUnlock()
	if m != nil {
		return m
	}
	m = r.build(s.words)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.size += int64(m.Footprint() + 40)
	if s.size > s.budget || s.masks == nil {
		s.masks = map[[2]uint64]*mask.Mask{}
		s.size = 0
	}
	s.masks[key] = m
	return m
}

func (r *Recipe) build(size int) *mask.Mask {
	if len(r.words) != size {
		r.words = make([]uint32, size)
		r.other = make([]uint32, size)
		r.lists = mask.NewBuilder(size)
	}
	if !slices.ContainsFunc(r.steps, func(s step) bool { return s.dense != nil }) {
		return r.buildFromLists()
	}
	words := r.words
	clear(words)
	var near *mask.Mask
	for _, s := range r.steps {
		switch {
		case s.dense != nil:
			s.dense.Fill(r.other)
			for i, word := range r.other[:len(words)] {
				words[i] |= word
			}
			if near == nil || s.dense.Count() > near.Count() {
				near = s.dense
			}
		case s.remove:
			for _, token := range s.tokens {
				words[uint32(token)/32] &^= 1 << (uint32(token) % 32)
			}
		default:
			for _, token := range s.tokens {
				words[uint32(token)/32] |= 1 << (uint32(token) % 32)
			}
		}
	}
	return mask.New(words, near)
}

// buildFromLists makes the usual new mask, which allows a few hundred tokens, without a pass over the vocabulary.
func (r *Recipe) buildFromLists() *mask.Mask {
	for _, s := range r.steps {
		if s.remove {
			r.lists.Forbid(s.tokens)
		} else {
			r.lists.Allow(s.tokens)
		}
	}
	return r.lists.Mask()
}

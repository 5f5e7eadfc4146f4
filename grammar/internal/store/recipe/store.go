package recipe

import (
	"hash/maphash"
	"sync"
	"unsafe"

	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// A Store interns the masks of one vocabulary by recipe. It is safe for concurrent use, and forgets
// everything when it passes its budget.
type Store struct {
	words int
	seeds [2]maphash.Seed

	mu     sync.RWMutex
	masks  map[[2]uint64]*mask.Mask // by a keyed 128-bit hash of the recipe
	size   int64
	budget int64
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

// SetBudget changes the budget, and forgets everything if that is passed.
func (s *Store) SetBudget(budget int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.budget = budget
	if s.size > budget {
		s.masks = nil
		s.size = 0
	}
}

// Mask returns the mask that r describes. It may panic with work.Exhausted.
func (s *Store) Mask(r *Recipe, budget *work.Budget) *mask.Mask {
	if only := r.onlyMask(); only != nil {
		return only
	}
	budget.Spend(8 + len(r.names)/4)
	// The seeds are secret, so nobody can aim for a collision, and a chance one is too rare to matter.
	names := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(r.names))), 8*len(r.names))
	key := [2]uint64{maphash.Bytes(s.seeds[0], names), maphash.Bytes(s.seeds[1], names)}
	s.mu.RLock()
	m := s.masks[key]
	s.mu.RUnlock()
	if m != nil {
		return m
	}
	budget.Spend(r.buildWork(s.words))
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

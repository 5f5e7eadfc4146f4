package regular

import (
	"math/bits"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode"
	"unsafe"
)

const (
	// exprBytes is what an expression costs with its entry in the intern table.
	exprBytes = int64(unsafe.Sizeof(Expr{})) + 40

	// evictionSlack is how far a store may pass its budget while a proof runs. An eviction makes a proof meet its own
	// states anew, so it waits, but overlapping proofs must not put it off for ever.
	evictionSlack = 256 << 20

	// clearedAtOnce is how many evicted expressions are cleared in about 0.2 ms.
	clearedAtOnce = 2048
)

// A Store interns expressions and caches their derivatives. It is safe for concurrent use: its mutex is held for one
// construction or a short part of a state's expansion, and what has been published is read without it.
//
// Past its budget a store forgets what it has interned and the derivatives that no proof rests on. Expressions stay
// valid; equal ones made later are just no longer the same pointer.
type Store struct {
	*contents
	spend func(steps int) // nil unless the store came from Metered
	tally *Tally          // nil unless it came from Tallied
}

// contents is what a store shares with those that Metered makes from it.
type contents struct {
	nothing, empty, anyChar, anything, wordChar *Expr

	budget atomic.Int64
	size   atomic.Int64

	waiting atomic.Int32 // how many goroutines wait for the mutex

	mu sync.Mutex
	operation
	table    map[uint64]*Expr             // by hash; a collision takes the next free key
	meets    map[[2]*partition]*partition // the results of meet
	named    map[Name]*Expr
	expanded []*Expr    // those with something cached
	evicted  []*Expr    // those whose caches are still to be dropped
	whole    *partition // has one block, of all characters
	lastID   uint64
	visits   uint64 // how many unions have been derived
	proofs   int    // how many are running
}

// NewStore returns a store that keeps about budget bytes.
func NewStore(budget int64) *Store {
	s := &Store{contents: &contents{
		table: map[uint64]*Expr{}, meets: map[[2]*partition]*partition{}, named: map[Name]*Expr{},
	}}
	s.budget.Store(budget)
	s.nothing = s.intern(form{op: opNothing})
	s.empty = s.intern(form{op: opEmpty})
	s.anyChar = s.class([]Range{{0, unicode.MaxRune}})
	s.wordChar = s.class([]Range{{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}})
	s.anything = s.intern(form{op: opRepeat, head: s.anyChar, max: Unbounded})
	s.whole = s.partitionBy(nil)
	return s
}

// Metered returns the same store for one caller, and tells spend the steps of each operation. It does so with the
// mutex free and the store whole, so spend may panic to stop the caller.
func (s *Store) Metered(spend func(steps int)) *Store {
	return &Store{contents: s.contents, spend: spend}
}

// Charge tells the store's meter of steps that were taken outside the mutex.
func (s *Store) Charge(steps int) {
	if s.spend != nil {
		s.spend(steps)
	}
}

// Footprint returns about how many bytes the store keeps alive.
func (s *Store) Footprint() int64 { return s.size.Load() }

// Usage returns the footprint and the budget.
func (s *Store) Usage() (bytes, budget int64) { return s.Footprint(), s.budget.Load() }

// SetBudget changes the budget, and evicts if that is passed.
func (s *Store) SetBudget(budget int64) {
	s.budget.Store(budget)
	for more := true; more; {
		s.lock()
		more = len(s.evicted) > 0
		s.mu.Unlock()
	}
}

// A Name says what text an expression was built from, and how it was read.
type Name struct{ Kind, Text string }

// Named returns what build returned for the same name before, or else calls it. Errors are not remembered.
func (s *Store) Named(name Name, build func() (*Expr, error)) (*Expr, error) {
	s.lock()
	e := s.named[name]
	s.mu.Unlock()
	if e != nil {
		s.tally.reuse(e)
		return e, nil
	}
	before := s.tally.madeSoFar()
	e, err := build()
	if err != nil {
		return nil, err
	}
	name.Text = strings.Clone(name.Text) // it may be part of a large document
	s.lock()
	defer s.mu.Unlock()
	s.named[name] = e
	s.tally.weigh(e, before)
	s.size.Add(int64(64 + len(name.Text)))
	return e, nil
}

// evict forgets all that can be made again. It leaves what the expressions have cached to clearEvicted.
func (s *Store) evict() {
	s.expanded = append(s.expanded, s.evicted...)
	s.evicted = s.expanded
	s.expanded = nil
	s.table = map[uint64]*Expr{}
	s.meets = map[[2]*partition]*partition{}
	s.named = map[Name]*Expr{}
	s.size.Store(0)
	// The rules of simplification know these by their pointers.
	for _, e := range []*Expr{s.anyChar, s.wordChar, s.anything} {
		key, _ := s.find(&e.form)
		s.table[key] = e
	}
}

// clearEvicted drops what some of the evicted expressions have cached. All at once would hold the mutex for long.
func (s *Store) clearEvicted() {
	kept := max(len(s.evicted)-clearedAtOnce, 0)
	for _, e := range s.evicted[kept:] {
		e.alphabet = nil
		e.begun = nil
		e.edges.Store(nil)
		if !e.pinned {
			e.row.Store(nil)
		}
	}
	clear(s.evicted[kept:])
	s.evicted = s.evicted[:kept]
}

// finishEviction clears all that is left, for a caller that has the time. Those who wait get their turns.
func (s *Store) finishEviction() {
	for len(s.evicted) > 0 {
		s.clearEvicted()
		s.giveTurn()
	}
}

// cached records that e holds so many more bytes, for the next eviction to drop.
func (s *Store) cached(e *Expr, bytes int) {
	s.expanded = append(s.expanded, e)
	s.size.Add(int64(bytes) + 8)
}

// intern returns the one expression of a form. It keeps the form's slices.
func (s *Store) intern(f form) *Expr {
	s.work += lookupWork + len(f.subs) + len(f.ranges)
	key, e := s.find(&f)
	if e != nil {
		return e
	}
	s.lastID++
	e = &Expr{form: f, id: s.lastID}
	e.analyse()
	s.table[key] = e
	s.work += creationWork
	s.size.Add(e.OwnBytes() + f.words.bytes() + f.quote.bytes())
	return e
}

// find returns the expression of a form, or else the key at which it belongs.
func (s *Store) find(f *form) (uint64, *Expr) {
	for key := f.hash(); ; key++ {
		if e := s.table[key]; e == nil || e.equal(f) {
			return key, e
		}
	}
}

func (f *form) hash() uint64 {
	h := mix(uint64(f.op), uint64(f.min)<<32|uint64(f.max))
	if f.head != nil {
		h = mix(h, f.head.id)
	}
	if f.tail != nil {
		h = mix(h, f.tail.id)
	}
	for _, sub := range f.subs {
		h = mix(h, sub.id)
	}
	for _, r := range f.ranges {
		h = mix(h, uint64(r.Lo)<<32|uint64(r.Hi))
	}
	if f.words != nil {
		h = mix(h, f.words.hash)
	}
	if f.quote != nil {
		h = mix(h, f.quote.hash())
	}
	return h
}

func (f *form) equal(g *form) bool {
	return f.op == g.op && f.min == g.min && f.max == g.max && f.head == g.head && f.tail == g.tail &&
		slices.Equal(f.subs, g.subs) && slices.Equal(f.ranges, g.ranges) &&
		(f.words == nil || f.words.equal(g.words)) && (f.quote == nil || f.quote.equal(g.quote))
}

// mix hashes two numbers into one.
func mix(a, b uint64) uint64 {
	hi, lo := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xd6e8feb86659fd93)
	return hi ^ lo
}

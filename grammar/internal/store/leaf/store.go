package leaf

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"logitgate/grammar/internal/regex/number"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/trie"
	"logitgate/mask"
)

// Blanks are the bytes that JSON allows between its tokens.
const Blanks = " \t\n\r"

// NumberBytes are the bytes that a number is spelled with.
const NumberBytes = "0123456789+-.eE"

// stateBytes is about what a state and its entry in the store take.
const stateBytes = 200

// A Store holds the leaves of one vocabulary. It is safe for concurrent use.
//
// Past its budget it forgets everything that is not held. States that are still in use stay valid, and find
// their edges and summaries again.
type Store struct {
	Exprs      *regular.Store
	Vocabulary *trie.Vocabulary

	budget    int64
	size      atomic.Int64
	blanks    *State
	plainText *mask.Mask // what stays inside a plain string; most dense summaries are close to it
	scratch   sync.Pool  // of *summariser

	mu      sync.Mutex // guards these four, for one state's expansion at a time
	strings map[stringKey]*State
	numbers map[string]*State
	lastID  uint64
	touched []*State // those with edges or a summary to forget

	summariesMu sync.RWMutex
	summaries   map[summaryKey]*Summary
	exits       map[exitsKey][]trie.Node
}

// NewStore returns a store that holds about budget bytes, with the summaries that most grammars need.
func NewStore(v *trie.Vocabulary, exprs *regular.Store, budget int64) *Store {
	s := &Store{
		Exprs: exprs, Vocabulary: v, budget: budget, blanks: &State{accepting: true, stringKey: stringKey{mode: inBlanks}},
		strings: map[stringKey]*State{}, numbers: map[string]*State{}, summaries: map[summaryKey]*Summary{},
		exits: map[exitsKey][]trie.Node{},
	}
	s.scratch.New = func() any { return &summariser{store: s, words: make([]uint32, mask.Words(v.Size()))} }
	inside, _ := s.Step(s.String(exprs.Anything(), 0, unbounded, false), '"')
	plain := s.Summary(inside, v.Root)
	s.plainText = plain.Dense
	for inside.Max = 0; inside.Max < min(plain.reach, 256); inside.Max++ {
		s.Summary(inside, v.Root)
	}
	return s
}

// String returns the start of a JSON string, before its quote. The expression is proved for the bounds.
// In a terse string, printable ASCII has no \u escape.
func (s *Store) String(expr *regular.Expr, least, most int, terse bool) Cursor {
	if least <= expr.Shortest() {
		least = 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return Cursor{s.stringState(stringKey{expr: expr, mode: opening, terse: terse}), int32(least), int32(most)}
}

// Number returns the start of a number of a set that is not empty.
func (s *Store) Number(set number.Set) Cursor {
	start := set.Start()
	s.mu.Lock()
	defer s.mu.Unlock()
	return Cursor{s.numberState(start), 0, unbounded}
}

// Blanks returns the start of a run of at most so many blanks.
func (s *Store) Blanks(most int32) Cursor { return Cursor{s.blanks, 0, most} }

func (s *Store) numberState(prefix number.Prefix) *State {
	key := prefix.Key()
	state := s.numbers[key]
	if state == nil {
		kept := prefix
		state = &State{accepting: prefix.Accepting(), stringKey: stringKey{mode: inNumber}, number: &kept}
		s.numbers[key] = state
		s.size.Add(int64(2*stateBytes + len(key)))
	}
	return state
}

func (s *Store) expand(state *State) *edges {
	s.trim()
	var next [256]*State
	s.mu.Lock()
	defer s.mu.Unlock()
	switch state.mode {
	case inBlanks:
		for _, b := range []byte(Blanks) {
			next[b] = state
		}
	case inNumber:
		for _, b := range []byte(NumberBytes) {
			if prefix, ok := state.number.Step(b); ok {
				next[b] = s.numberState(prefix)
			}
		}
	default:
		s.expandString(state.stringKey, &next)
	}
	e := &edges{next: make([]*State, 1, 4)}
	if state.mode == body {
		e.runs = s.bestRuns(state)
	}
	plain := make([]byte, 0, 256)
	for b, target := range &next {
		if target == nil {
			continue
		}
		if target != e.next[len(e.next)-1] {
			e.next = append(e.next, target) // at most 243, since 13 bytes are never UTF-8
		}
		e.index[b] = uint8(len(e.next) - 1)
		if b != '\\' {
			plain = append(plain, byte(b))
		}
	}
	if next['\\'] != nil && (state.mode != body || state.bare || s.needsEscape(state.expr)) {
		plain = append(plain, '\\') // last, since it takes longest to follow
	}
	e.plain = slices.Clone(plain)
	state.edges.Store(e)
	s.touched = append(s.touched, state)
	s.size.Add(int64(350 + 8*cap(e.next) + len(plain)))
	return e
}

func (s *Store) bestRuns(state *State) (best [2]run) {
	for _, r := range s.Exprs.Runs(state.expr) {
		kinds := trie.KindsIn(r)
		if !state.bare {
			kinds &^= escapedKinds
		}
		if widest := &best[0]; cmp.Or(kinds.Count()-widest.kinds.Count(), r.Length-widest.length) > 0 {
			*widest = run{kinds, r.Length, r.Shortest}
		}
		if longest := &best[1]; kinds != 0 && cmp.Or(r.Length-longest.length, kinds.Count()-longest.kinds.Count()) > 0 {
			*longest = run{kinds, r.Length, r.Shortest}
		}
	}
	return best
}

// Usage returns about how many bytes the store has beyond those that are held, and its budget.
func (s *Store) Usage() (bytes, budget int64) { return s.size.Load(), s.budget }

// trim forgets what is not held if the store has passed its budget.
func (s *Store) trim() {
	if s.size.Load() <= s.budget {
		return
	}
	s.size.Store(0)
	s.mu.Lock()
	touched, held := s.touched, map[*State]bool{}
	s.strings, s.numbers, s.touched = map[stringKey]*State{}, map[string]*State{}, nil
	for _, state := range touched {
		if !state.holders.Any() {
			state.edges.Store(nil)
			state.summary.Store(nil)
		} else if !held[state] {
			held[state] = true
			s.restore(state)
		}
	}
	s.mu.Unlock()

	s.summariesMu.Lock()
	s.summaries = map[summaryKey]*Summary{}
	s.exits = map[exitsKey][]trie.Node{}
	s.summariesMu.Unlock()
}

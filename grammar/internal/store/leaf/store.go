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

const (
	// stateBytes is about what a state and its entry in the store take.
	stateBytes = 200
	// maxPreparedLength bounds the lengths of a plain string for which a new store makes summaries.
	maxPreparedLength = 256
)

// A Store holds the leaves of one vocabulary. It is safe for concurrent use.
//
// Past its budget it forgets everything that is not held. States that are still in use stay valid, and find
// their edges and summaries again.
type Store struct {
	Exprs      *regular.Store
	Vocabulary *trie.Vocabulary

	budget      int64
	size        atomic.Int64
	blanks      *State
	plainString *mask.Mask // what stays inside a string that may be anything; most dense summaries are close to it
	summarisers sync.Pool  // of *summariser

	mu      sync.Mutex // guards these four, for one state's expansion at a time
	strings map[stringKey]*State
	numbers map[string]*State // by the key of the prefix
	lastID  uint64
	cached  []*State // those with edges or a summary to forget

	summariesMu sync.RWMutex
	summaries   map[summaryKey]*Summary // all but those that a State keeps itself
	exits       map[exitsKey][]trie.Node
}

// NewStore returns a store that holds about budget bytes, with the summaries that most grammars need.
func NewStore(v *trie.Vocabulary, exprs *regular.Store, budget int64) *Store {
	s := &Store{
		Exprs:      exprs,
		Vocabulary: v,
		budget:     budget,
		blanks:     &State{accepting: true, stringKey: stringKey{mode: inBlanks}},
		strings:    map[stringKey]*State{},
		numbers:    map[string]*State{},
		summaries:  map[summaryKey]*Summary{},
		exits:      map[exitsKey][]trie.Node{},
	}
	s.summarisers.New = func() any { return &summariser{store: s, words: make([]uint32, mask.Words(v.Size()))} }

	// Summarise a string that may be anything, with no bound and with each bound that a token can reach.
	inside, _ := s.Step(s.String(exprs.Anything(), 0, unbounded, false), '"')
	plain := s.Summary(inside, v.Root)
	s.plainString = plain.Dense
	for most := range min(plain.longest, maxPreparedLength) {
		inside.Max = most
		s.Summary(inside, v.Root)
	}
	return s
}

// String returns the start of a JSON string of least to most characters, before its quote. The expression must be
// proved for those bounds. In a terse string, printable ASCII has no \u escape.
func (s *Store) String(expr *regular.Expr, least, most int, terse bool) Cursor {
	if least <= expr.Shortest() {
		least = 0 // the expression sees to it, and a cursor without bounds is cheaper
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.stringState(stringKey{expr: expr, mode: beforeQuote, terse: terse})
	return Cursor{state, int32(least), int32(most)}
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

// numberState returns the state of a prefix, which all prefixes with the same continuations share.
// The caller holds s.mu.
func (s *Store) numberState(prefix number.Prefix) *State {
	key := prefix.Key()
	state := s.numbers[key]
	if state == nil {
		kept := prefix // a copy, so that only a new state costs an allocation
		state = &State{accepting: prefix.Accepting(), stringKey: stringKey{mode: inNumber}, number: &kept}
		s.numbers[key] = state
		s.size.Add(int64(2*stateBytes + len(key)))
	}
	return state
}

// expand works out the edges of a state, and gives them to it.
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
	e := s.packEdges(state, &next)
	state.edges.Store(e)
	s.cached = append(s.cached, state)
	s.size.Add(int64(350 + 8*cap(e.next) + len(e.plain)))
	return e
}

// packEdges turns a table of next states into edges, where neighbouring bytes with one target share its pointer.
func (s *Store) packEdges(state *State, next *[256]*State) *edges {
	e := &edges{next: make([]*State, 1, 4)}
	if state.mode == betweenChars {
		e.runs = s.bestRuns(state)
	}
	plain := make([]byte, 0, 256)
	for b, target := range next {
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
	if next['\\'] != nil {
		beginsEscape := state.mode == betweenChars && !state.isText
		if !beginsEscape || s.needsEscape(state.expr) {
			plain = append(plain, '\\') // last, since it takes longest to follow
		}
	}
	e.plain = slices.Clone(plain)
	return e
}

// bestRuns returns two of a state's runs: the one with the most kinds, and the longest.
func (s *Store) bestRuns(state *State) [2]run {
	var widest, longest run
	for _, r := range s.Exprs.Runs(state.expr) {
		candidate := run{trie.KindsIn(r), r.Length, r.Shortest}
		if !state.isText {
			candidate.kinds &^= escapedKinds
		}
		width := candidate.kinds.Count()
		if cmp.Or(width-widest.kinds.Count(), r.Length-widest.length) > 0 {
			widest = candidate
		}
		if width > 0 && cmp.Or(r.Length-longest.length, width-longest.kinds.Count()) > 0 {
			longest = candidate
		}
	}
	return [2]run{widest, longest}
}

// Usage returns about how many bytes the store has beyond those that are held, and its budget.
func (s *Store) Usage() (bytes, budget int64) { return s.size.Load(), s.budget }

// trim forgets what is not held, if the store has passed its budget.
func (s *Store) trim() {
	if s.size.Load() <= s.budget {
		return
	}
	s.size.Store(0)

	s.mu.Lock()
	cached := s.cached
	s.cached = nil
	s.strings = map[stringKey]*State{}
	s.numbers = map[string]*State{}
	restored := map[*State]bool{} // a state is listed once for its edges, and once for its summary
	for _, state := range cached {
		if !state.holders.Any() {
			// Without its edges, a state in use keeps no others alive.
			state.edges.Store(nil)
			state.summary.Store(nil)
		} else if !restored[state] {
			restored[state] = true
			s.restore(state)
		}
	}
	s.mu.Unlock()

	s.summariesMu.Lock()
	s.summaries = map[summaryKey]*Summary{}
	s.exits = map[exitsKey][]trie.Node{}
	s.summariesMu.Unlock()
}

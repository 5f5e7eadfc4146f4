package leaf

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"logitgate/grammar/internal/regex/number"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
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
	// clearedAtOnce is how many forgotten states are cleared in about 0.2 ms.
	clearedAtOnce = 2048
)

// What the parts of the work take, in the units of work.Budget.
const (
	lookupWork    = 4   // to find a summary or exits
	keepWork      = 80  // to allocate and keep new ones
	nodeWork      = 5   // to walk one node of a trie
	remainderWork = 40  // to copy one remainder, and sort it into a trie
	mergeWork     = 20  // to merge one exit with others
	edgesWork     = 150 // to pack the edges of a state
	stateWork     = 25  // to find or make one of their targets
	runWork       = 50  // to find the kinds of bytes in a run
)

// A Store holds the leaves of one vocabulary. It is safe for concurrent use.
//
// Past its budget it forgets everything that is not held. States that are still in use stay valid, and find
// their edges and summaries again.
//
// The methods that take a work.Budget charge it for what they have to build, and panic with work.Exhausted when it is
// spent. The store keeps only what was finished by then.
type Store struct {
	Exprs      *regular.Store
	Vocabulary *trie.Vocabulary

	budget              atomic.Int64
	size                atomic.Int64
	clearing            atomic.Bool // forgotten is not empty
	blanks              *State
	blanksWithoutReturn *State
	plainString         *mask.Mask // what stays inside a string that may be anything; most dense summaries are close to it
	summarisers         sync.Pool  // of *summariser

	mu        sync.Mutex // guards these five; it is held only to find or add an entry
	strings   map[stringKey]*State
	numbers   map[string]*State // by the key of the prefix
	lastID    uint64
	cached    []*State // those with edges or a summary to forget
	forgotten []*State // those that are still to be cleared

	summariesMu sync.RWMutex
	summaries   map[summaryKey]*Summary // all but those that a State keeps itself
	parts       map[summaryKey]*part
	exits       map[exitsKey][]trie.Node
}

// NewStore returns a store that holds about so many bytes, with the summaries that most grammars need.
func NewStore(v *trie.Vocabulary, exprs *regular.Store, bytes int64) *Store {
	s := &Store{
		Exprs:               exprs,
		Vocabulary:          v,
		blanks:              &State{accepting: true, stringKey: stringKey{mode: inBlanks}},
		blanksWithoutReturn: &State{accepting: true, stringKey: stringKey{mode: inBlanks, form: Form{Never: "\r"}}},
		strings:             map[stringKey]*State{},
		numbers:             map[string]*State{},
		summaries:           map[summaryKey]*Summary{},
		parts:               map[summaryKey]*part{},
		exits:               map[exitsKey][]trie.Node{},
	}
	s.budget.Store(bytes)
	s.summarisers.New = func() any { return &summariser{store: s, words: make([]uint32, mask.Words(v.Size()))} }

	// Summarise a string that may be anything, with no bound and with each bound that a token can reach.
	budget := work.Unlimited()
	inside, _ := s.Step(s.String(exprs.Anything(), 0, unbounded, false), '"', budget)
	plain := s.Summary(inside, v.Root, budget)
	s.plainString = plain.Dense
	for most := range min(plain.longest, maxPreparedLength) {
		inside.Max = most
		s.Summary(inside, v.Root, budget)
	}
	return s
}

// String returns the start of a JSON string of least to most characters, before its quote. The expression must be
// proved for those bounds. In a terse string, printable ASCII has no \u escape.
func (s *Store) String(expr *regular.Expr, least, most int, terse bool) Cursor {
	if least <= expr.Shortest() {
		least = 0 // the expression sees to it, and a cursor without bounds is cheaper
	}
	state := s.intern(stringKey{expr: expr, mode: beforeQuote, terse: terse}, nil)
	return Cursor{state, int32(least), int32(most)}
}

// Number returns the start of a number of a set that is not empty.
func (s *Store) Number(set number.Set) Cursor {
	return Cursor{s.numberState(set.Start()), 0, unbounded}
}

// Blanks returns the start of a run of at most so many blanks.
func (s *Store) Blanks(most int32) Cursor { return Cursor{s.blanks, 0, most} }

// intern returns the one state of a string or a text that has this key.
func (s *Store) intern(key stringKey, afterChar []*regular.Expr) *State {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.strings[key]
	if state == nil {
		s.lastID++
		textMayEnd := key.isText && key.mode == betweenChars && key.expr.Accepts()
		state = &State{id: s.lastID, stringKey: key, accepting: key.mode == afterQuote || textMayEnd}
		state.afterChar = append(state.afterChar, afterChar...)
		s.strings[key] = state
		s.size.Add(int64(stateBytes + 8*len(afterChar)))
		if key.mode == betweenChars || key.decided {
			s.size.Add(key.expr.OwnBytes()) // the state keeps that alive when the expressions' store has evicted it
		}
		if key.mode == beforeQuote || key.isText && key.mode == betweenChars {
			s.size.Add(key.expr.Weight()) // the state keeps that alive when its grammar has gone
		}
	}
	return state
}

// numberState returns the state of a prefix, which all prefixes with the same continuations share.
func (s *Store) numberState(prefix number.Prefix) *State {
	key := prefix.Key()
	s.mu.Lock()
	state := s.numbers[key]
	s.mu.Unlock()
	if state != nil {
		return state
	}
	state = &State{accepting: prefix.Accepting(), stringKey: stringKey{mode: inNumber}, number: new(prefix)}
	s.mu.Lock()
	defer s.mu.Unlock()
	if first := s.numbers[key]; first != nil {
		return first
	}
	s.numbers[key] = state
	s.size.Add(int64(2*stateBytes + len(key)))
	return state
}

// expand works out the edges of a state, and gives them to it.
func (s *Store) expand(state *State, budget *work.Budget) *edges {
	budget.Spend(edgesWork)
	s.trim()
	if e := s.literalEdges(state); e != nil {
		e = s.keepEdges(state, e)
		budget.Spend(2 * keepWork) // for the next state and its expression
		return e
	}
	var next [256]*State
	x := expander{store: s}
	switch state.mode {
	case inBlanks:
		for _, b := range []byte(Blanks) {
			next[b] = state
		}
	case inNumber:
		for _, b := range []byte(NumberBytes) {
			if prefix, ok := state.number.Step(b, budget.Spend); ok {
				budget.Spend(keepWork + stateWork + 2*prefix.Work())
				next[b] = s.numberState(prefix)
			}
		}
	default:
		if state.mode != beforeQuote && state.mode != afterQuote && !state.decided {
			chars, steps := s.Exprs.EdgesWithin(state.expr, budget.Steps())
			budget.SpendSteps(steps)
			x.chars = chars
		}
		x.expandString(state.stringKey, &next)
	}
	for _, b := range []byte(state.form.Never + state.form.NotFirst) {
		next[b] = nil
	}
	e := s.keepEdges(state, x.packEdges(state, &next))
	budget.Spend(x.work) // last, so that the edges are kept even if this passes the limit
	return e
}

// keepEdges gives a state its edges, and returns them.
func (s *Store) keepEdges(state *State, e *edges) *edges {
	s.mu.Lock()
	state.edges.Store(e)
	s.cached = append(s.cached, state)
	s.mu.Unlock()
	s.size.Add(int64(350 + 8*cap(e.next) + len(e.plain)))
	return e
}

// packEdges turns a table of next states into edges, where neighbouring bytes with one target share its pointer.
func (x *expander) packEdges(state *State, next *[256]*State) *edges {
	e := &edges{next: make([]*State, 1, 4)}
	if state.mode == betweenChars {
		e.runs = x.bestRuns(state)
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
		if !beginsEscape || needsEscape(x.chars) {
			plain = append(plain, '\\') // last, since it takes longest to follow
		}
	}
	e.plain = slices.Clone(plain)
	return e
}

// bestRuns returns two of a state's runs: the one with the most kinds, and the longest.
func (x *expander) bestRuns(state *State) [2]run {
	var widest, longest run
	for _, r := range state.expr.Runs(x.chars) {
		x.work += runWork
		candidate := run{trie.KindsIn(r) &^ state.kindsOutsideRuns(), r.Length, r.Shortest}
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
func (s *Store) Usage() (bytes, budget int64) { return s.size.Load(), s.budget.Load() }

// SetBudget changes the budget, and forgets what is not held if that is passed.
func (s *Store) SetBudget(bytes int64) {
	s.budget.Store(bytes)
	s.trim()
	for s.clearing.Load() { // no step may come to do it
		s.trim()
	}
}

// trim forgets what is not held, if the store has passed its budget. Each call clears only some of the forgotten
// states, so that no step pays for them all.
func (s *Store) trim() {
	if s.size.Load() <= s.budget.Load() && !s.clearing.Load() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.size.Load() > s.budget.Load() {
		s.forget()
	}
	kept := max(len(s.forgotten)-clearedAtOnce, 0)
	for _, state := range s.forgotten[kept:] {
		if state.holders.Any() {
			s.restore(state)
		} else {
			// Without its edges, a state in use keeps no others alive.
			state.edges.Store(nil)
			state.summary.Store(nil)
			state.unquoted.Store(nil)
		}
	}
	clear(s.forgotten[kept:])
	s.forgotten = s.forgotten[:kept]
	s.clearing.Store(kept > 0)
}

// forget empties the tables. The caller holds s.mu.
func (s *Store) forget() {
	s.size.Store(0)
	s.cached = append(s.cached, s.forgotten...)
	s.forgotten = s.cached
	s.cached = nil
	s.strings = map[stringKey]*State{}
	s.numbers = map[string]*State{}

	s.summariesMu.Lock()
	defer s.summariesMu.Unlock()
	s.summaries = map[summaryKey]*Summary{}
	s.parts = map[summaryKey]*part{}
	s.exits = map[exitsKey][]trie.Node{}
}

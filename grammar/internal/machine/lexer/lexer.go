package lexer

import (
	"encoding/binary"
	"math"
	"slices"
	"sync/atomic"

	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// Lazy is the rank of a lexeme that ends all its rivals as soon as it matches.
const Lazy = math.MaxInt32

// What the tables take, in the units of work.Budget.
const (
	lookupWork = 4
	keepWork   = 60
)

// A Lexeme is a terminal that takes the longest match. It is known by its index in Lexer.Lexemes.
type Lexeme struct {
	Start     leaf.Cursor
	Starts    trie.ByteSet // the bytes with which it can begin
	Rank      int32        // its priority, or Lazy
	Separator int32        // an ignored lexeme that may follow each use of this one, or -1

	// These hold the bytes with which a lexeme can begin after this one, and those with which another terminal can.
	Following, Unguarded trie.ByteSet

	Ignored, Skipped, Capped, Escaped bool // as in cfg.Lexeme

	Filter leaf.Cursor  // the start of its cfg.Filter, or the zero cursor
	Risky  trie.ByteSet // the bytes with which markup begins, or none if it cannot hold them
}

// A Lexer is the lexemes of one grammar, with the states that they have been in. It is safe for concurrent use.
type Lexer struct {
	Lexemes []Lexeme

	leaves  *leaf.Store
	escapes bool // some lexeme is escaped

	// The tables may be emptied at any time. States in use stay valid, and fill them again.
	account *memo.Account
	states  memo.Table[string, State]
	edges   memo.Table[*State, edges]
	splits  memo.Table[splitKey, Split]
	effects memo.Table[string, Split]
	parts   memo.Table[splitKey, part]
	merges  memo.Table[mergeKey, []trie.Node]
}

// New returns a lexer whose tables take their memory from a pool. Only they are charged for splits, so when they
// are emptied it calls dropSplits, for the caller to let go of those that it keeps.
func New(lexemes []Lexeme, leaves *leaf.Store, memos *memo.Pool, dropSplits func()) *Lexer {
	l := &Lexer{Lexemes: lexemes, leaves: leaves}
	l.escapes = slices.ContainsFunc(lexemes, func(lexeme Lexeme) bool { return lexeme.Escaped })
	l.account = memos.Open(func() {
		l.forget()
		dropSplits()
	})
	return l
}

func (l *Lexer) forget() {
	l.states.Clear()
	l.edges.Clear()
	l.splits.Clear()
	l.effects.Clear()
	l.parts.Clear()
	l.merges.Clear()
}

// A Scan is a lexeme in progress.
type Scan struct {
	Cursor  leaf.Cursor
	Lexeme  int32
	Trusted bool // the parser knows that the output can be finished after it
}

// A State is the lexemes that began at one point of the output, as far as they have been read. It is immutable.
type State struct {
	ID      uint64
	Scans   []Scan       // those that can go on, in the order in which Start was given them
	Guard   trie.ByteSet // the bytes that they take
	Winners []int32      // the lexemes that can end here
	Sure    bool         // one of the scans or winners is trusted, and no markup has begun

	key    string
	covers []Scan // the trusted scans that no other can put out, so that all which stays inside them is allowed

	filter  leaf.Cursor // after these lexemes and those before them; the zero cursor if they have none
	escaped bool        // one of the scans is
	escapes []escape    // within an escape: the ways to finish it
}

// The key of a state begins with its kind.
const (
	startKind = iota
	begunKind
	narrowedKind
	escapeKind
)

var lastStateID atomic.Uint64

// Start returns the state of some rivals before their first byte. None wins there, since a lexeme is never empty.
func (l *Lexer) Start(scans []Scan, budget *work.Budget) *State {
	var filter leaf.Cursor
	if len(scans) > 0 {
		filter = l.Lexemes[scans[0].Lexeme].Filter
	}
	return l.intern(scans, filter, startKind, budget)
}

// After returns a start as it is after the winners of a state, which may be nil. It is for the caller to heed Barred.
func (l *Lexer) After(ended, start *State, budget *work.Budget) *State {
	switch {
	case ended == nil:
		return start
	case ended.escaped:
		return l.withoutEscapes(start, &ended.Guard, budget)
	case ended.filter != start.filter:
		return l.intern(start.Scans, ended.filter, startKind, budget)
	}
	return start
}

// Where manyScans go on, most of the rest will, and their list grows only once more.
const manyScans = 4

// intern returns the one state of some scans. If they have begun, those that match put out others.
func (l *Lexer) intern(scans []Scan, filter leaf.Cursor, kind byte, budget *work.Budget) *State {
	budget.Spend(lookupWork + 2*len(scans))
	var filterID uint64
	if filter.State != nil {
		filterID = filter.ID()
	}
	key := append(slices.Grow(make([]byte, 0, 64), 16+5*len(scans)), kind)
	key = binary.AppendUvarint(key, filterID)
	key = appendKey(key, scans)
	if known := l.states.Find(string(key)); known != nil {
		return known
	}
	budget.Spend(keepWork + 20*len(scans))
	s := &State{ID: lastStateID.Add(1), key: string(key), filter: filter}
	begun := kind == begunKind
	best := int32(math.MinInt32)
	if begun {
		best = l.bestMatch(scans)
	}
	ignored := l.ignoredMatches(scans, best)
	for i, scan := range scans {
		lexeme := &l.Lexemes[scan.Lexeme]
		wins := begun && lexeme.Rank == best && scan.Cursor.Accepting() && lexeme.Ignored == ignored
		goesOn := lexeme.Rank >= best && best != Lazy && l.addBytes(&s.Guard, scan, budget)
		if wins {
			s.Winners = append(s.Winners, scan.Lexeme)
		}
		if goesOn {
			if len(s.Scans) == manyScans {
				s.Scans = slices.Grow(s.Scans, len(scans)-i)
			}
			s.Scans = append(s.Scans, scan)
			s.escaped = s.escaped || lexeme.Escaped
		}
		s.Sure = s.Sure || scan.Trusted && (wins || goesOn)
	}
	s.Sure = s.Sure && !l.inMarkup(filter, scans)
	if s.Sure {
		s.covers = l.coversOf(s.Scans)
	}
	return l.states.Keep(l.account, s.key, s, s.Footprint())
}

// inMarkup reports whether the filter of some scans may have read the start of markup. No proof holds there.
func (l *Lexer) inMarkup(filter leaf.Cursor, scans []Scan) bool {
	if filter.State == nil {
		return false
	}
	start := l.Lexemes[scans[0].Lexeme].Filter
	return start.State == nil || !filter.BetweenCharacters() || filter.Expr() != start.Expr()
}

// appendKey appends what tells some scans from all others.
func appendKey(key []byte, scans []Scan) []byte {
	for _, scan := range scans {
		number := 2 * uint64(scan.Lexeme)
		if scan.Trusted {
			number++
		}
		key = binary.AppendUvarint(key, number)
		key = binary.AppendUvarint(key, scan.Cursor.ID())
	}
	return key
}

// Footprint returns about how many bytes the state takes.
func (s *State) Footprint() int {
	return 208 + len(s.key) + 24*(cap(s.Scans)+cap(s.covers)+cap(s.escapes))
}

// Hold keeps a state in its table when that is emptied.
func (l *Lexer) Hold(h *memo.Hold, s *State) {
	if !l.states.Hold(h, l.account, s.key, s, s.Footprint()) {
		return
	}
	for _, scan := range s.Scans {
		l.leaves.Hold(h, scan.Cursor)
	}
	if s.filter.State != nil {
		l.leaves.Hold(h, s.filter)
	}
	for _, e := range s.escapes {
		l.Hold(h, e.next)
	}
}

// bestMatch returns the highest rank of a scan that matches, or the lowest of all ranks if none does.
func (l *Lexer) bestMatch(scans []Scan) int32 {
	best := int32(math.MinInt32)
	for _, scan := range scans {
		if scan.Cursor.Accepting() {
			best = max(best, l.Lexemes[scan.Lexeme].Rank)
		}
	}
	return best
}

// ignoredMatches reports whether an ignored lexeme of a rank matches. It wins every tie.
func (l *Lexer) ignoredMatches(scans []Scan, rank int32) bool {
	return slices.ContainsFunc(scans, func(scan Scan) bool {
		lexeme := &l.Lexemes[scan.Lexeme]
		return lexeme.Ignored && lexeme.Rank == rank && scan.Cursor.Accepting()
	})
}

// addBytes adds to a guard the bytes that a scan takes, and reports whether there are any. A run keeps its bytes at
// its cap, so that nothing else begins with them.
func (l *Lexer) addBytes(guard *trie.ByteSet, scan Scan, budget *work.Budget) bool {
	lexeme := &l.Lexemes[scan.Lexeme]
	if lexeme.Capped && scan.Cursor.Accepting() {
		guard.AddAll(&lexeme.Starts)
		return true
	}
	bytes := l.leaves.PlainBytes(scan.Cursor, budget)
	budget.Spend(len(bytes) / 4)
	var taken trie.ByteSet
	for _, b := range bytes {
		taken.Add(b)
	}
	if lexeme.Escaped {
		taken = Decoded(l.leaves, scan.Cursor, taken, budget)
	}
	guard.AddAll(&taken)
	return len(bytes) > 0
}

// coversOf returns State.covers.
func (l *Lexer) coversOf(scans []Scan) (covers []Scan) {
	highest := int32(math.MinInt32)
	var enders []int32 // those that can end all others of their rank
	for _, scan := range scans {
		lexeme := &l.Lexemes[scan.Lexeme]
		highest = max(highest, lexeme.Rank)
		if lexeme.Rank == Lazy || lexeme.Capped {
			enders = append(enders, scan.Lexeme)
		}
	}
	for _, scan := range scans {
		lexeme := &l.Lexemes[scan.Lexeme]
		ends := func(other int32) bool {
			rival := &l.Lexemes[other]
			return other != scan.Lexeme && rival.Rank == highest && lexeme.Starts.Intersects(&rival.Starts)
		}
		isTrusted := scan.Trusted && lexeme.Risky.IsEmpty() // or else its summaries could hold markup
		if isTrusted && lexeme.Rank == highest && scan.Cursor.Spelling() == "" && !slices.ContainsFunc(enders, ends) {
			covers = append(covers, scan)
		}
	}
	return covers
}

// A Branch is a state that can come next, and the bytes that lead to it.
type Branch struct {
	Bytes trie.ByteSet
	Byte  byte // the one that is best to write
	Next  *State
}

// edges are the transitions from one state.
type edges struct {
	index    [256]uint8 // by byte: an index into branches, where 0 is no edge
	branches []Branch   // the first has no state
}

// add gives a byte an edge.
func (e *edges) add(b byte, next *State) {
	at := len(e.branches) - 1 // most bytes lead where the one before does
	if e.branches[at].Next != next {
		at = slices.IndexFunc(e.branches, func(known Branch) bool { return known.Next == next })
	}
	if at < 0 {
		at = len(e.branches) // at most 243, since 13 bytes are never UTF-8
		e.branches = append(e.branches, Branch{Byte: b, Next: next})
	}
	e.index[b] = uint8(at)
	e.branches[at].Bytes.Add(b)
}

// Step returns the state after a written byte, or nil if no scan takes it.
func (l *Lexer) Step(s *State, b byte, budget *work.Budget) *State {
	if !s.Guard.Has(b) && !s.escaped {
		return nil
	}
	e := l.edgesOf(s, budget)
	return e.branches[e.index[b]].Next
}

// Branches returns the states that can come after s, with the bytes that are best to write first.
func (l *Lexer) Branches(s *State, budget *work.Budget) []Branch {
	return l.edgesOf(s, budget).branches[1:]
}

func (l *Lexer) edgesOf(s *State, budget *work.Budget) *edges {
	budget.Spend(lookupWork)
	if known := l.edges.Find(s); known != nil {
		return known
	}
	e := &edges{branches: make([]Branch, 1, 4)}
	escapes := s.escapes
	if escapes == nil {
		l.eachNext(s, budget, func(b byte, next *State) {
			if s.escaped && escapeOf[b] != "" {
				escapes = append(escapes, escape{escapeOf[b], next})
			} else {
				e.add(b, next)
			}
		})
	}
	l.addEscapes(e, s.Scans, escapes, budget)
	return l.edges.Keep(l.account, s, e, 300+48*cap(e.branches))
}

// eachNext calls visit with each decoded byte that a state takes and its filter allows, and the state after it.
func (l *Lexer) eachNext(s *State, budget *work.Budget, visit func(b byte, next *State)) {
	l.eachStep(s.Scans, budget, func(bytes []byte, scans []Scan) {
		var next *State
		for _, b := range bytes {
			filter, ok := s.filter, s.Guard.Has(b)
			if ok && filter.State != nil {
				filter, ok = l.leaves.Step(filter, b, budget)
			}
			if !ok {
				continue
			}
			if next == nil || next.filter != filter {
				next = l.intern(scans, filter, begunKind, budget)
			}
			visit(b, next)
		}
	})
}

// eachStep calls visit with what some scans become after the bytes that they take, in the order of leaf.Preferred. It
// passes neighbours that have the same effect together. Both slices are reused.
func (l *Lexer) eachStep(scans []Scan, budget *work.Budget, visit func(bytes []byte, scans []Scan)) {
	var guard trie.ByteSet
	for _, scan := range scans {
		l.addBytes(&guard, scan, budget)
	}
	budget.Spend(keepWork)
	var bytes []byte
	var after, last []Scan
	for _, b := range leaf.Preferred {
		if !guard.Has(b) {
			continue
		}
		budget.Spend(1 + len(scans))
		after = l.appendStepped(after[:0], scans, b, budget)
		if len(after) == 0 {
			continue
		}
		if len(bytes) > 0 && !slices.Equal(after, last) {
			visit(bytes, last)
			bytes = bytes[:0]
		}
		bytes = append(bytes, b)
		after, last = last, after
	}
	if len(bytes) > 0 {
		visit(bytes, last)
	}
}

// appendStepped appends what some scans become after a byte. A run that the byte takes past its cap fails, and with it
// the scans that it could have beaten.
func (l *Lexer) appendStepped(after, scans []Scan, b byte, budget *work.Budget) []Scan {
	var failed *Lexeme
	for _, scan := range scans {
		if cursor, ok := l.stepScan(scan, b, budget); ok {
			after = append(after, Scan{cursor, scan.Lexeme, scan.Trusted})
		} else if lexeme := &l.Lexemes[scan.Lexeme]; lexeme.Capped && scan.Cursor.Accepting() && lexeme.Starts.Has(b) {
			failed = lexeme
		}
	}
	if failed == nil {
		return after
	}
	return slices.DeleteFunc(after, func(scan Scan) bool { return l.Lexemes[scan.Lexeme].Rank <= failed.Rank })
}

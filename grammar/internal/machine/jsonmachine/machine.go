package jsonmachine

import (
	"sync/atomic"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/recipe"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/invariants"
)

// A model that wants to write prose takes every blank that it may, so a run is only as long as indentation needs.
const (
	MaxOuterBlanks = 8 // around a whole value
	blanksPerLevel = 8
	MaxBlanks      = 128 // thirty levels of four-space indents
)

// MaxNesting is how many containers may be open. There the machine refuses one more if anything else can come.
// If nothing can, it goes deeper, and its caller must stop.
const MaxNesting = 1000

// Spacing says which blanks may stand between JSON's tokens.
type Spacing uint8

// The spacings.
const (
	Flexible Spacing = iota // any, in runs of limited length
	Compact                 // none
	Spaced                  // one space after each comma and colon
)

// Shared is the stores that the machines of one vocabulary have in common.
type Shared struct {
	Leaves *leaf.Store
	Masks  *recipe.Store
	Memos  *memo.Pool
}

// A Machine matches one schema. It is safe for concurrent use.
type Machine struct {
	*Shared
	memos
	spacing  Spacing
	embedded bool
	styling  Styling
	route    *route // nil for JSON
	root     *frame // its one thread expects the whole value

	masksChecked atomic.Int64 // by checkMask
}

// New returns a machine for a set of values. An embedded one is part of a larger grammar, so it
// takes no blanks around the value, and no stop token.
func New(shared *Shared, values *normal.Value, spacing Spacing, embedded bool) *Machine {
	m := &Machine{Shared: shared, spacing: spacing, embedded: embedded}
	m.account = shared.Memos.Open(m.forget)
	m.root = newFrame(nil, nil, nil, nil, []thread{{pending: newExpectation(expectationKey{value: values})}})
	return m
}

// Start returns the state before any text.
func (m *Machine) Start() State {
	var s State
	m.enterGap(&s, m.root, beforeValue)
	if m.IsStyled() {
		m.moveTo(&s, m.route.start)
	}
	return s
}

// Starts returns the bytes that a value can begin with.
func (m *Machine) Starts() trie.ByteSet {
	if m.IsStyled() {
		return m.route.start.starts
	}
	return m.root.starts
}

// Feed moves s past text, and reports whether a valid value can still come of it. If not, s is undefined.
func (m *Machine) Feed(s *State, text []byte, budget *work.Budget) (ok bool, err error) {
	defer work.Recover(&err)
	t := stepper{Machine: m, work: *budget}
	defer t.settle(budget)
	t.work.Spend(20 + 4*len(text)) // what a call takes beyond its steps, which tells in a long replay
	ok = t.feed(s, text)
	if invariants.Enabled && ok {
		checkState(s)
	}
	return ok, nil
}

// Accepting reports whether the text so far is a whole value.
func (m *Machine) Accepting(s *State) bool {
	if m.IsStyled() {
		_, whole := m.unwritten(s)
		return whole
	}
	if !s.frame.isRoot() {
		return false
	}
	// A number at the root is whole as soon as it may end, since no byte has to follow it.
	for r := &s.reading; s.phase == inValue && r != nil; r = r.next {
		if r.inLeaf() && r.cursor.Accepting() {
			return true
		}
	}
	return s.phase == afterValue
}

// AppendAwaited appends the sets of values of which one may begin at s, after any blanks.
// It may panic with work.Exhausted.
func (m *Machine) AppendAwaited(values []*normal.Value, s *State, budget *work.Budget) []*normal.Value {
	if !s.AwaitsValue() {
		return values
	}
	f := s.frame
	if s.phase == opened {
		t := stepper{Machine: m, work: *budget}
		defer t.settle(budget)
		f = t.follow(f, nextItem)
	}
	for _, e := range f.pending {
		values = append(values, e.value)
	}
	return values
}

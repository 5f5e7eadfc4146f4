// Package jsonmachine matches JSON text against a normalised schema, and computes its masks.
//
// All alternatives of a value open and close on the same byte, so there is one stack. Its frames are
// immutable and interned, and each holds the alternatives that are still alive (frame.go). The rest of a
// state is a small value: where in the container it is, and how far into a key or scalar (step.go).
// A mask is a walk of the vocabulary's trie that hands over to leaf summaries wherever it can (walk.go).
package jsonmachine

import (
	"sync"
	"unsafe"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/recipe"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// A model that wants to write prose takes every blank that it may, so a run is only as long as indentation needs.
const (
	MaxOuterBlanks = 8 // around a whole value
	blanksPerLevel = 8
	MaxBlanks      = 128 // thirty levels of four-space indents
)

// Spacing says which blanks may stand between JSON's tokens.
type Spacing uint8

// The spacings.
const (
	Flexible Spacing = iota // any, in runs of limited length
	Compact                 // none
	Spaced                  // one space after each comma and colon
)

// Shared is what the machines of one vocabulary have in common.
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
	top      *frame
}

// New returns a machine for the values of root. An embedded one is part of a larger grammar, so it
// takes no blanks around the value, and no stop token.
func New(shared *Shared, root *normal.Value, spacing Spacing, embedded bool) *Machine {
	m := &Machine{Shared: shared, spacing: spacing, embedded: embedded}
	m.account = shared.Memos.Open(m.forget)
	m.top = m.newFrame(nil, nil, nil, []thread{{pending: newChoice(choiceKey{value: root})}})
	return m
}

// A State is a place in a text. It is a value: a copy goes on by itself.
type State struct {
	frame  *frame
	scalar scalar // in a key or a value: the first of the ways to read it
	typed  typed  // what has been read of it, if it must differ from others
	blanks int32  // how many more may come here
	phase  phase
	space  bool // the space of the spaced style comes next
}

type phase uint8

const (
	opened    phase = iota // after [ or {
	beforeKey              // after a comma in an object
	inKey
	afterKey
	beforeValue // at the start, after a colon, or after a comma in an array
	inValue     // in a string, number or literal
	afterValue
)

// Start returns the state before any text.
func (m *Machine) Start() State {
	var s State
	m.enter(&s, m.top, beforeValue)
	return s
}

// Starts returns the bytes that a value can begin with.
func (m *Machine) Starts() trie.ByteSet { return m.top.starts }

// Feed moves s past text, and reports whether a valid value can still come of it. If not, s is spoiled.
func (m *Machine) Feed(s *State, text []byte) (ok bool, err error) {
	defer work.Recover(&err)
	t := stepper{Machine: m, work: work.PerStep}
	return t.feed(s, text), nil
}

// Accepting reports whether the text so far is a whole value.
func (m *Machine) Accepting(s *State) bool {
	if s.frame.parent != nil {
		return false
	}
	for way := &s.scalar; s.phase == inValue && way != nil; way = way.other {
		if way.cursor.State != nil && way.cursor.Accepting() {
			return true
		}
	}
	return s.phase == afterValue
}

// InString reports whether the state is within a key or a string that is not one of a list.
func (s *State) InString() bool {
	return s.scalar.cursor.State != nil && !s.scalar.cursor.IsNumber()
}

// An Allowed is what can come next in a state.
type Allowed struct {
	// Mask has the vocabulary's stop tokens if the state is accepting, unless the machine is embedded.
	Mask *mask.Mask

	// For an embedded machine, Ends are the trie nodes at which the value is complete, and tokens go on.
	// If EndsInexact is set, there may be others, and some may be wrong.
	Ends        []trie.Node
	EndsInexact bool
}

// Allowed returns the tokens that can come next.
func (m *Machine) Allowed(s *State) (*Allowed, error) {
	key := m.memoKey(*s)
	if known := m.masks.Find(key); known != nil {
		return known, nil
	}
	return m.computeAllowed(*s, key)
}

// memoKey returns a state with the same mask as s, from which all is dropped that cannot reach it.
func (m *Machine) memoKey(s State) State {
	if s.typed.suspect {
		return s // whether it can still be fresh depends on the text and its exact bounds
	}
	if s.scalar.cursor.State != nil {
		s.scalar.cursor = m.Leaves.Clamp(s.scalar.cursor, m.Leaves.Vocabulary.Root)
	}
	if s.typed.tail != "" {
		s.typed = typed{anonymous: true}
	}
	return s
}

var walkers = sync.Pool{New: func() any { return new(walker) }}

func (m *Machine) computeAllowed(s, key State) (_ *Allowed, err error) {
	defer work.Recover(&err)
	w := walkers.Get().(*walker)
	w.reset(m)
	w.walk(&key, m.Leaves.Vocabulary.Root)
	w.settleDoubts(&s)
	if !m.embedded && m.Accepting(&s) {
		w.recipe.AddTokens(m.Leaves.Vocabulary.Stops())
	}
	outlook := &Allowed{Mask: m.Masks.Mask(&w.recipe), Ends: append([]trie.Node(nil), w.ends...)}
	// A scalar at the top can be followed by anything, which the summaries of leaves do not expect.
	outlook.EndsInexact = w.patchedEnd || len(w.doubtful) > 0 || w.sawScalar
	if len(w.doubtful) == 0 || !key.typed.anonymous {
		// Masks are shared between grammars, so each entry answers for a part of one.
		m.masks.Keep(m.account, key, outlook, int(unsafe.Sizeof(s))+len(key.typed.tail)+outlook.Mask.Footprint()/4)
	}
	w.Machine = nil
	walkers.Put(w)
	return outlook, nil
}

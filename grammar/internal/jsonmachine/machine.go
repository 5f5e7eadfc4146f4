// Package jsonmachine matches JSON text against a normalised schema, and computes its masks.

// All alternatives of a value open and close on the same byte, so there is one stack. Its frames are
// immutable and interned, and each holds the alternatives that are still alive (frame.go). The rest of a
// state is a small value: where in the container it is, and how far into a key or scalar (step.go).
// A mask is a walk of the vocabulary's trie that hands over to leaf summaries wherever it can (walk.go).
package jsonmachine

import (
	"errors"
	"sync"

	"logitgate/grammar/internal/leaf"
	"logitgate/grammar/internal/normal"
	"logitgate/grammar/internal/recipe"
	"logitgate/grammar/internal/work"
	"logitgate/mask"
)

const (
	// MaxBlanks caps a run of blanks. It allows thirty levels of four-space indents, and no endless loop.
	MaxBlanks = 128
	// maxStepWork bounds one mask or one token to some tens of milliseconds.
	maxStepWork = 4_000_000
)

// ErrWorkBudget reports a step that took too much work.
var ErrWorkBudget = errors.New("the grammar needs more than the work budget of one step here")

// Spacing says which blanks may stand between JSON's tokens.
type Spacing uint8

// The spacings.
const (
	Flexible Spacing = iota // any, up to MaxBlanks in a row
	Compact                 // none
	Spaced                  // one space after each comma and colon
)

// Shared is what the machines of one vocabulary have in common.
type Shared struct {
	Leaves *leaf.Store
	Masks  *recipe.Store
	Memos  *Pool

	walkers sync.Pool
}

// A Machine matches one schema. It is safe for concurrent use.
type Machine struct {
	*Shared
	spacing Spacing
	root    *frame
	memo    memo
}

// New returns a machine for the values of root.
func New(shared *Shared, root *normal.Value, spacing Spacing) *Machine {
	m := &Machine{Shared: shared, spacing: spacing}
	m.root = m.newFrame(nil, nil, nil, []thread{{pending: m.choiceOf(root, false)}})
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
	m.enter(&s, m.root, beforeValue)
	return s
}

// Feed returns the state after text, and whether that can still become a valid value.
func (m *Machine) Feed(s State, text []byte) (_ State, ok bool, err error) {
	defer recoverBudget(&err)
	t := stepper{Machine: m, work: maxStepWork}
	ok = t.feed(&s, text)
	return s, ok, nil
}

// Accepting reports whether the text so far is a whole value.
func (m *Machine) Accepting(s State) bool {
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

// Mask returns the tokens that can come next, with the vocabulary's stop tokens if the state is accepting.
func (m *Machine) Mask(s State) (*mask.Mask, error) {
	key := m.memoKey(s)
	if known := m.memo.mask(&key); known != nil {
		return known, nil
	}
	return m.computeMask(s, key)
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

func (m *Machine) computeMask(s, key State) (_ *mask.Mask, err error) {
	defer recoverBudget(&err)
	w, _ := m.walkers.Get().(*walker)
	if w == nil {
		w = new(walker)
	}
	w.reset(m)
	w.walk(&key, m.Leaves.Vocabulary.Root)
	general := len(w.doubtful) == 0 || !key.typed.anonymous
	w.settleDoubts(&s)
	if m.Accepting(s) {
		stops := m.Leaves.Vocabulary.Stops()
		for i := range stops {
			w.recipe.AddToken(stops[i : i+1])
		}
	}
	result := m.Masks.Mask(&w.recipe)
	w.Machine = nil
	m.walkers.Put(w)
	if general {
		m.keepMask(&key, result)
	}
	return result, nil
}

func recoverBudget(err *error) {
	if failure := recover(); failure == (work.Exhausted{}) {
		*err = ErrWorkBudget
	} else if failure != nil {
		panic(failure)
	}
}

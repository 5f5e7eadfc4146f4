package jsonmachine

import (
	"encoding/binary"
	"sync/atomic"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
)

// An expectation is a set of values that a thread waits for, with the lexemes of its scalars. A machine has one
// for each key, so they are compared by address.
type expectation struct {
	expectationKey
	starts  trie.ByteSet              // the bytes that a value can begin with
	lexemes atomic.Pointer[[]*lexeme] // made when a scalar first begins
}

type expectationKey struct {
	value    *normal.Value
	unique   bool // the value must differ from the array's earlier items
	compared bool // it lies in a container that must differ from others
}

func (e *expectation) isUnique() bool { return e.unique }

// A lexeme is one way to spell a scalar or a key: one of a list of literals, or a text of a leaf.
type lexeme struct {
	literals []string    // sorted, and with their quotes
	start    leaf.Cursor // of the leaf, if there are no literals
	unique   bool        // the text is compared with others, by itself or as part of an item
	integers bool        // it is a unique number, and never a fraction

	expectation *expectation // that it meets, or nil for a key
	keys        normal.Text  // for a free key, the keys of the regions that it stands for
}

// mustDiffer reports whether the text of a unique lexeme must itself differ from those that are taken in the frame.
func (l *lexeme) mustDiffer() bool { return l.expectation == nil || l.expectation.unique }

var numberStarts = trie.SetOf("-0123456789")

// expect returns the machine's expectation of a set of values.
func (m *Machine) expect(key expectationKey) *expectation {
	if known := m.expectations.Find(key); known != nil {
		return known
	}
	return m.expectations.Keep(m.account, key, newExpectation(key), 0)
}

func newExpectation(key expectationKey) *expectation {
	e, v := &expectation{expectationKey: key}, key.value
	// Only false, null and true are not strings, and they sort last. So the last four have every first byte.
	for _, literal := range v.Literals[max(len(v.Literals)-4, 0):] {
		e.starts.Add(literal[0])
	}
	if len(v.Texts) > 0 {
		e.starts.Add('"')
	}
	if len(v.Numbers) > 0 {
		e.starts.AddAll(&numberStarts)
	}
	if len(v.Arrays) > 0 {
		e.starts.Add('[')
	}
	if len(v.Objects) > 0 {
		e.starts.Add('{')
	}
	return e
}

// appendKey appends bytes that name the expectation, which may be nil, within its machine.
func (e *expectation) appendKey(key []byte) []byte {
	if e == nil {
		return append(key, 0)
	}
	id := uint64(e.value.ID) << 2
	if e.unique {
		id |= 1
	}
	if e.compared {
		id |= 2
	}
	return binary.AppendUvarint(key, id)
}

// lexemesOf returns the ways to spell the scalars that meet an expectation.
func (t *stepper) lexemesOf(e *expectation) []*lexeme {
	if known := e.lexemes.Load(); known != nil {
		return *known
	}
	var all []*lexeme
	unique := e.unique || e.compared
	if len(e.value.Literals) > 0 {
		all = append(all, &lexeme{literals: e.value.Literals, expectation: e, unique: unique})
	}
	for _, text := range e.value.Texts {
		t.work.Spend(40)
		all = append(all, &lexeme{start: t.stringLeaf(text), expectation: e, unique: unique})
	}
	for _, set := range e.value.Numbers {
		if unique {
			set.NoExponent = true // so that equal numbers differ only by trailing zeros
		}
		integers := unique && set.OnlyIntegers()
		t.work.Spend(set.StartWork())
		all = append(all, &lexeme{start: t.Leaves.Number(set), expectation: e, unique: unique, integers: integers})
	}
	// States compare lexemes by address, so all goroutines must use the list that was stored first.
	e.lexemes.CompareAndSwap(nil, &all)
	return *e.lexemes.Load()
}

func (m *Machine) stringLeaf(text normal.Text) leaf.Cursor {
	start := m.Leaves.String(text.Expr, text.Min, text.Max, text.Terse)
	if text.Roomy {
		return m.Leaves.Roomy(start)
	}
	return start
}

// freeKey returns the machine's lexeme for a set of free keys.
func (m *Machine) freeKey(keys normal.Text) *lexeme {
	if known := m.freeKeys.Find(keys); known != nil {
		return known
	}
	return m.freeKeys.Keep(m.account, keys, &lexeme{start: m.stringLeaf(keys), unique: true, keys: keys}, 0)
}

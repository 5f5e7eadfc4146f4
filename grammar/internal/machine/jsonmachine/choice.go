package jsonmachine

import (
	"slices"
	"sync/atomic"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/regex/number"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
	"logitgate/internal/spec/decimal"
)

// A choice is a value that a thread waits for, with the ways to spell its scalars.
type choice struct {
	choiceKey
	starts  trie.ByteSet
	lexemes atomic.Pointer[[]*lexeme] // made when a scalar first begins
}

type choiceKey struct {
	value *normal.Value
	fresh bool // it must differ from the container's earlier items
}

// A lexeme is one way to spell a scalar or a key: one of a sorted list of literals, or a leaf.
type lexeme struct {
	literals []string
	start    leaf.Cursor
	fresh    bool // it must differ from what the frame has used
	integers bool // it is a fresh number, and never a fraction

	choice *choice     // the value that it is, or nil for a key
	keys   normal.Text // for a free key, the regions that it belongs to
}

var numberStarts = trie.SetOf("-0123456789")

func (m *Machine) choiceOf(v *normal.Value, fresh bool) *choice {
	key := choiceKey{v, fresh}
	if c := m.choices.Find(key); c != nil {
		return c
	}
	return m.choices.Keep(m.account, key, newChoice(key), 0)
}

func newChoice(key choiceKey) *choice {
	c, v := &choice{choiceKey: key}, key.value
	for _, literal := range v.Literals[max(len(v.Literals)-4, 0):] { // at most three are not strings, and they sort last
		c.starts.Add(literal[0])
	}
	if len(v.Texts) > 0 {
		c.starts.Add('"')
	}
	if len(v.Numbers) > 0 {
		c.starts.AddAll(&numberStarts)
	}
	if len(v.Arrays) > 0 {
		c.starts.Add('[')
	}
	if len(v.Objects) > 0 {
		c.starts.Add('{')
	}
	return c
}

func (c *choice) appendKey(key []byte) []byte {
	if c == nil {
		return append(key, 0)
	}
	id := uint64(c.value.ID) << 1
	if c.fresh {
		id |= 1
	}
	return appendNumber(key, id)
}

func (m *Machine) lexemesOf(c *choice) []*lexeme {
	if known := c.lexemes.Load(); known != nil {
		return *known
	}
	var all []*lexeme
	if len(c.value.Literals) > 0 {
		all = append(all, &lexeme{literals: c.value.Literals, choice: c, fresh: c.fresh})
	}
	for _, t := range c.value.Texts {
		all = append(all, &lexeme{start: m.Leaves.String(t.Expr, t.Min, t.Max, t.Terse), choice: c, fresh: c.fresh})
	}
	for _, set := range c.value.Numbers {
		set.NoExponent = set.NoExponent || c.fresh // so that equal numbers differ only by trailing zeros
		all = append(all, &lexeme{start: m.Leaves.Number(set), choice: c, fresh: c.fresh, integers: c.fresh && onlyIntegers(set)})
	}
	c.lexemes.CompareAndSwap(nil, &all)
	return *c.lexemes.Load()
}

func onlyIntegers(set number.Set) bool {
	if set.Values != nil {
		return !slices.ContainsFunc(set.Values, func(d decimal.Decimal) bool { return !d.IsInteger() })
	}
	return set.MultipleOf != nil && set.MultipleOf.IsInteger()
}

func (m *Machine) freeKey(keys normal.Text) *lexeme {
	if known := m.freeKeys.Find(keys); known != nil {
		return known
	}
	return m.freeKeys.Keep(m.account, keys, &lexeme{start: m.Leaves.String(keys.Expr, keys.Min, keys.Max, keys.Terse), fresh: true, keys: keys}, 0)
}

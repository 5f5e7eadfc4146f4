// Package earley matches any context-free grammar, and computes its masks.
//
// Terminals are leaves, control tokens and JSON machines, and a text may be split between them in any way.
// Rows of Earley items are interned (row.go), and so are the sets of terminals in progress (step.go), so
// a grammar that is in use turns into an automaton whose states remember their masks (walk.go).
package earley

import (
	"slices"

	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// A Machine matches one grammar. It is safe for concurrent use.
type Machine struct {
	*jsonmachine.Shared
	symbols []symbol
	// bodies holds every production: its symbols, then the complement of the symbol that it defines.
	// An index into it is a dotted production.
	bodies  []int32
	control []int32 // the tokens that the grammar names, sorted
	watched int32

	account   *memo.Account
	rows      memo.Table[string, row]
	afters    memo.Table[completion, []item]
	nextRows  memo.Table[completion, row]
	positions memo.Table[string, position]
	steps     memo.Table[edge, position]
}

// A symbol is a terminal, with one of text, tokens and value, or else has productions.
type symbol struct {
	productions []int32
	nullable    bool

	text   leaf.Cursor
	tokens []int32
	value  *jsonmachine.Machine
	starts trie.ByteSet // of a text or a value
}

// The end of the output is symbol 0, which nothing matches.
const endSymbol = 0

func (m *Machine) forget() {
	m.rows.Clear()
	m.afters.Clear()
	m.nextRows.Clear()
	m.positions.Clear()
	m.steps.Clear()
}

// A State is a place in a text. It is a value: a copy goes on by itself.
type State struct {
	at     *position
	values []valueScan // JSON values in progress; never changed in place
}

// A stepper moves states of one machine, for the length of one call.
type stepper struct {
	*Machine
	work work.Budget
}

// Feed returns the state after text, and whether that can still become a whole output.
func (m *Machine) Feed(s State, text []byte) (_ State, ok bool, err error) {
	defer work.Recover(&err)
	t := stepper{m, work.PerStep}
	for _, b := range text {
		s, ok = t.step(s, b)
		if !ok {
			return s, false, nil
		}
	}
	return s, true, nil
}

// IsControl reports whether the grammar names the token, which then never matches as text.
func (m *Machine) IsControl(token int32) bool {
	_, named := slices.BinarySearch(m.control, token)
	return named
}

// FeedControl is Feed for a token that the grammar names.
func (m *Machine) FeedControl(s State, token int32) (_ State, ok bool, err error) {
	defer work.Recover(&err)
	t := stepper{m, work.PerStep}
	s, ok = t.stepControl(s, token)
	return s, ok, nil
}

func (t *stepper) stepControl(s State, token int32) (State, bool) {
	var kernel []item
	for _, id := range s.at.row.tokens {
		if slices.Contains(t.symbols[id].tokens, token) {
			kernel = append(kernel, t.after(s.at.row, id)...)
		}
	}
	return State{at: t.position(nil, t.row(kernel))}, kernel != nil
}

// Accepting reports whether the text so far is a whole output.
func (s State) Accepting() bool { return s.at.row.accepting }

// Forced returns up to limit bytes with which every output goes on, or as many as one step's budget finds.
func (m *Machine) Forced(s State, limit int) (text []byte) {
	defer work.Recover(new(error))
	t := stepper{m, work.PerStep}
	for len(text) < limit && !s.Accepting() && len(s.at.row.tokens) == 0 {
		from, only := s, -1
		for b := range 256 {
			if next, ok := t.step(from, byte(b)); ok && only >= 0 {
				return text
			} else if ok {
				s = next
				only = b
			}
		}
		text = append(text, byte(only)) // no state is a dead end
	}
	return text
}

// Watching reports whether the watched terminal is being read, and whether the state is between its characters.
func (m *Machine) Watching(s State) (inside, between bool) {
	for _, scan := range s.at.scans {
		if scan.symbol == m.watched {
			return true, scan.cursor.BetweenCharacters()
		}
	}
	inside = slices.Contains(s.at.row.texts, m.watched)
	return inside, inside
}

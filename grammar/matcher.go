package grammar

import (
	"errors"

	"logitgate/grammar/internal/jsonmachine"
	"logitgate/mask"
)

var (
	// ErrNotAllowed reports a token that is not in the matcher's mask.
	ErrNotAllowed = errors.New("the grammar does not allow the token here")
	// ErrWorkBudget reports a step that would take too long. The output cannot go on.
	ErrWorkBudget = jsonmachine.ErrWorkBudget
)

// A Matcher is a place in an output. It is an immutable value, so a copy is a fork, and an old copy is
// a rollback. It is safe for concurrent use.
type Matcher struct {
	grammar  *Grammar
	state    jsonmachine.State
	finished bool
}

// Mask returns the tokens that may come next. It has the vocabulary's stop tokens if the matcher is
// accepting, and nothing else once it has finished.
func (m Matcher) Mask() (*mask.Mask, error) {
	if m.finished {
		return m.grammar.compiler.stops, nil
	}
	return m.grammar.machine.Mask(m.state)
}

// Advance returns the matcher after a token. On an error it returns m.
func (m Matcher) Advance(token int32) (Matcher, error) {
	c := m.grammar.compiler
	if token < 0 || int(token) >= c.vocabulary.Size() {
		return m, ErrNotAllowed
	}
	text := c.vocabulary.Bytes(token)
	if m.finished || len(text) == 0 || c.vocabulary.IsControl(token) {
		if !c.stops.Has(token) || !m.Accepting() {
			return m, ErrNotAllowed
		}
		m.finished = true
		return m, nil
	}
	state, ok, err := m.grammar.machine.Feed(m.state, text)
	if err != nil {
		return m, err
	} else if !ok {
		return m, ErrNotAllowed
	}
	m.state = state
	return m, nil
}

// Accepting reports whether the text so far is a whole output.
func (m Matcher) Accepting() bool { return m.grammar.machine.Accepting(m.state) }

// Finished reports whether a stop token has been taken.
func (m Matcher) Finished() bool { return m.finished }

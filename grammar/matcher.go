package grammar

import (
	"errors"

	"logitgate/grammar/internal/machine/earley"
	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

var (
	// ErrNotAllowed reports a token that is not in the matcher's mask.
	ErrNotAllowed = errors.New("the grammar does not allow the token here")
	// ErrWorkBudget reports a step that would take too long. The output cannot go on.
	ErrWorkBudget = work.ErrStep
)

// A Matcher is a place in an output. It is an immutable value, so a copy is a fork, and an old copy is
// a rollback. It is safe for concurrent use.
type Matcher struct {
	grammar  *Grammar
	json     jsonmachine.State // the grammar uses one of these two
	general  earley.State
	thoughts int // tokens of reasoning, if it has a budget
	finished bool
	budget   *budget // nil unless Within has set one
}

// Mask returns the tokens that may come next. It has the vocabulary's stop tokens if the matcher is
// accepting, and nothing else once it has finished.
func (m Matcher) Mask() (*mask.Mask, error) {
	if m.budget != nil && !m.finished {
		m.narrow()
		return m.budget.mask, m.budget.err
	}
	return m.grammarMask()
}

func (m Matcher) grammarMask() (*mask.Mask, error) {
	g := m.grammar
	if m.finished {
		return g.compiler.stops, nil
	}
	if g.general != nil {
		return g.general.Mask(m.general)
	}
	outlook, err := g.json.Allowed(&m.json)
	if err != nil {
		return nil, err
	}
	return outlook.Mask, nil
}

// Advance returns the matcher after a token. On an error it returns m.
func (m Matcher) Advance(token int32) (Matcher, error) {
	g, next := m.grammar, m
	var ok bool
	var err error
	switch v := g.compiler.vocabulary; {
	case g.general != nil && !m.finished && g.general.IsControl(token):
		next.general, ok, err = g.general.FeedControl(m.general, token)
	case m.finished || v.IsControl(token):
		ok = g.compiler.stops.Has(token) && m.Accepting()
		next.finished = true
	default:
		ok, err = next.feed(v.Bytes(token))
	}
	if err != nil {
		return m, err
	}
	if !ok {
		return m, ErrNotAllowed
	}
	if m.budget != nil && !m.finished {
		return m.spend(token, next)
	}
	if g.think.MaxTokens > 0 {
		return next.countThought(m), nil
	}
	return next, nil
}

// feed moves m past text, and reports whether an output can still come of it. If not, m is spoiled.
func (m *Matcher) feed(text []byte) (ok bool, err error) {
	if g := m.grammar; g.general != nil {
		m.general, ok, err = g.general.Feed(m.general, text)
		return ok, err
	}
	return m.grammar.json.Feed(&m.json, text)
}

// Accepting reports whether the text so far is a whole output.
func (m Matcher) Accepting() bool {
	if m.grammar.general != nil {
		return m.general.Accepting()
	}
	return m.grammar.json.Accepting(&m.json)
}

// Finished reports whether a stop token has been taken.
func (m Matcher) Finished() bool { return m.finished }

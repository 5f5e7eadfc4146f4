package grammar

import (
	"errors"
	"fmt"

	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

var (
	// ErrNotAllowed reports a token that is not in the matcher's mask.
	ErrNotAllowed = errors.New("the grammar does not allow the token here")
	// ErrWorkBudget reports a call that has passed the limit of its Meter, or CallWork if it has none.
	ErrWorkBudget = work.ErrStep
	// ErrTooDeep reports a token that nests the output past MaxNesting or MaxOpenRules.
	ErrTooDeep = errors.New("the output is nested too deeply")

	errTooManyContainers = fmt.Errorf("%w: more than %d arrays and objects are open", ErrTooDeep, MaxNesting)
	errTooManyRules      = fmt.Errorf("%w: more than %d rules are open", ErrTooDeep, MaxOpenRules)
)

const (
	// MaxNesting is how many arrays and objects may be open in a JSON value. At that depth a mask has no token that
	// opens one more, unless nothing else can come. Such a token then fails with ErrTooDeep.
	MaxNesting = jsonmachine.MaxNesting
	// MaxOpenRules is how many rules of a grammar may have begun inside one another. A round of a rule that ends
	// with itself counts if something may follow that use, which is why this is so high.
	MaxOpenRules = 100_000
)

// A Matcher is a position in an output. It is an immutable value, so a copy is a fork, and an old copy is
// a rollback. It is safe for concurrent use, unless it has a Meter.
type Matcher struct {
	grammar  *Grammar
	state    state
	thoughts int  // tokens of reasoning, counted only if Think.MaxTokens limits them
	finished bool // a stop token has been taken

	dropsSpace bool  // the next token is the output's first, and loses a leading space
	start      phase // in which the output begins, if so

	budget *tokenBudget // nil unless Within has set one
	effort *work.Budget // nil unless Metered has set one
}

// Mask returns the tokens that may come next. It has the vocabulary's stop tokens if the matcher is
// accepting, and nothing else once it has finished.
func (m Matcher) Mask() (*mask.Mask, error) {
	switch {
	case m.finished:
		return m.grammar.compiler.stops, nil
	case m.budget != nil:
		return m.maskWithin()
	case m.dropsSpace:
		return m.plainMask(m.effort)
	}
	return m.grammar.machine.mask(m.state, m.effort)
}

// Advance returns the matcher after a token. On an error it returns m.
func (m Matcher) Advance(token int32) (Matcher, error) {
	g, next := m.grammar, m
	next.dropsSpace = false
	var ok bool
	var err error
	switch v := g.compiler.vocabulary; {
	case !m.finished && g.machine.names(token):
		next.state, ok, err = g.machine.feedNamed(m.state, token, m.effort)
	case m.finished || v.IsControl(token):
		// Only a stop token will do. It may come again, as engines pad a finished output with it.
		ok = g.compiler.stops.Has(token) && m.Accepting()
		next.finished = true
	case m.dropsSpace:
		next.state, ok, err = g.feedFirst(m.state, token, m.effort)
	case g.feedToken != nil:
		next.state, ok, err = g.feedToken(m.state, token, v.Bytes(token), m.effort)
	default:
		next.state, ok, err = g.machine.feed(m.state, v.Bytes(token), m.effort)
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

// Accepting reports whether the text so far is a whole output.
func (m Matcher) Accepting() bool { return m.grammar.machine.accepting(m.state) }

// Finished reports whether a stop token has been taken.
func (m Matcher) Finished() bool { return m.finished }

// feed moves m past text, and reports whether an output can still come of it. If not, m is undefined.
func (m *Matcher) feed(text []byte) (ok bool, err error) {
	m.dropsSpace = false
	m.state, ok, err = m.grammar.machine.feed(m.state, text, m.effort)
	return ok, err
}

// everyByte has each byte at its own index.
var everyByte = func() (all [256]byte) {
	for b := range all {
		all[b] = byte(b)
	}
	return all
}()

// feedByte is feed for one byte, with any error taken as a refusal. It slices a table, because a new slice would
// escape through the machine's interface.
func (m *Matcher) feedByte(b byte) bool {
	ok, err := m.feed(everyByte[b:][:1])
	return ok && err == nil
}

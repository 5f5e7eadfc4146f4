package grammar

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// This file makes an output end within a number of tokens. A matcher with such a budget always has a witness:
// a run of tokens that finishes the output, and that fits in what is left together with a stop token. Its mask
// keeps only the tokens after which that is still so. Package witness finds the witnesses.

// ErrTokenBudget reports a budget of tokens in which no output is known to fit.
var ErrTokenBudget = errors.New("the token budget is too small")

// A tokenBudget is what is left of an output's tokens at one matcher.
type tokenBudget struct {
	planner        planner
	left           int32 // with the stop token
	witness        *witness.Witness
	narrowedBefore bool // an earlier mask lost a token

	// The mask here is computed once, since Advance needs it too.
	once         sync.Once
	mask         *mask.Mask
	narrowedHere bool
	err          error
}

// room returns how long a witness may be after the next token: what is left, less that and the stop token.
func (b *tokenBudget) room() int32 { return b.left - 2 }

// Within returns m with a budget: the output ends within so many more tokens, its stop token included.
// The masks lose the tokens after which no ending is known to fit, and are never empty. The endings do
// without extraStops, the tokens that the caller takes as stop tokens beside the vocabulary's.
// The error is ErrTokenBudget or ErrWorkBudget, and then it returns m.
func (m Matcher) Within(tokens int, extraStops ...int32) (Matcher, error) {
	if m.finished {
		return m, nil
	}
	p, err := m.grammar.plannerAvoiding(extraStops)
	if err != nil {
		return m, err
	}
	w, err := p.from(m.state)
	switch {
	case err != nil:
		return m, err
	case w.Tokens == witness.Never:
		return m, fmt.Errorf("%w: no output of at most %d bytes was found", ErrTokenBudget, witness.MaxLength)
	case tokens <= int(w.Tokens):
		return m, fmt.Errorf("%w: the grammar needs %d tokens with the stop token, and has %d", ErrTokenBudget, w.Tokens+1, tokens)
	}
	m.budget = &tokenBudget{
		planner:        p,
		left:           int32(min(tokens, witness.Never)),
		witness:        w,
		narrowedBefore: m.budget != nil && m.budget.narrowedBefore,
	}
	return m, nil
}

// ForceClosed reports whether the budget has taken a token from this mask or an earlier one. If not, the
// output is just what it would have been without one.
func (m Matcher) ForceClosed() bool {
	if m.budget == nil {
		return false
	}
	if m.budget.narrowedBefore || m.finished {
		return m.budget.narrowedBefore
	}
	m.narrow()
	return m.budget.narrowedHere
}

// Needed returns how many more tokens the shortest known ending takes, with its stop token. It is 0 if
// the matcher has no budget, or has finished.
func (m Matcher) Needed() int {
	if m.budget == nil || m.finished {
		return 0
	}
	return int(m.budget.witness.Tokens) + 1
}

// narrow computes the budget's mask, unless that has been done. The matcher has not finished.
func (m *Matcher) narrow() {
	b := m.budget
	b.once.Do(func() {
		var allowed *mask.Mask
		allowed, b.err = m.grammar.machine.mask(m.state, m.effort)
		if b.err != nil {
			return
		}
		b.mask = b.planner.narrow(m.state, allowed, b.room())
		// The planner may not find this witness again from the next state. Its first token always fits.
		if b.witness.Tokens > 0 && !b.mask.Has(b.witness.First) {
			b.mask = b.mask.With([]int32{b.witness.First}, nil)
		}
		b.narrowedHere = b.mask.Count() < allowed.Count()
		if !b.narrowedHere {
			b.mask = allowed
		}
	})
}

// spend returns next, which follows m by a token of the grammar, with what is left of the budget.
func (m Matcher) spend(token int32, next Matcher) (Matcher, error) {
	b := m.budget
	next.budget = &tokenBudget{planner: b.planner, left: b.left - 1, narrowedBefore: m.ForceClosed()}
	if next.finished {
		return next, nil
	}
	w, err := b.planner.after(m.state, token)
	// If the token is the first of the old witness, the rest of that serves too. Keep the shorter.
	followsWitness := b.witness.Tokens > 0 && b.witness.First == token
	if followsWitness && (err != nil || b.witness.Rest.Tokens < w.Tokens) {
		w = b.witness.Rest
		err = nil
	}
	if err != nil {
		return m, err
	}
	if w.Tokens > b.room() {
		return m, fmt.Errorf("%w: the output could not end within its token budget", ErrNotAllowed)
	}
	next.budget.witness = w
	if m.grammar.think.MaxTokens > 0 {
		return next.countThoughtWithin(m), nil
	}
	return next, nil
}

// countThoughtWithin is countThought under a budget. It lets an end marker that has begun go on, if there is
// no room to begin it again. It changes m's budget, which nobody else has seen yet.
func (m Matcher) countThoughtWithin(before Matcher) Matcher {
	counted := m.countThought(before)
	if counted.thoughts == m.thoughts || counted.thoughts < m.grammar.think.MaxTokens {
		return counted
	}
	// The state may have jumped to the start of the end marker, from where the witness is another.
	if w, err := m.budget.planner.from(counted.state); err == nil && w.Tokens < m.budget.left {
		counted.budget.witness = w
		return counted
	}
	m.thoughts = counted.thoughts
	m.budget.narrowedBefore = true
	return m
}

// A planner is a witness.Planner for any machine.
type planner interface {
	from(s state) (*witness.Witness, error)
	after(s state, token int32) (*witness.Witness, error)
	narrow(s state, allowed *mask.Mask, room int32) *mask.Mask
}

// plannerOf is the planner of a machine whose own states are S.
type plannerOf[S any, K comparable] struct {
	*witness.Planner[S, K]
	own func(state) S
}

func (p plannerOf[S, K]) from(s state) (*witness.Witness, error) { return p.From(p.own(s)) }

func (p plannerOf[S, K]) after(s state, token int32) (*witness.Witness, error) {
	return p.After(p.own(s), token)
}

func (p plannerOf[S, K]) narrow(s state, allowed *mask.Mask, room int32) *mask.Mask {
	return p.Narrow(p.own(s), allowed, room)
}

// plannerAvoiding returns the grammar's own planner, or a new one if that might use one of the tokens.
func (g *Grammar) plannerAvoiding(tokens []int32) (planner, error) {
	usable := func(token int32) bool { return !g.compiler.vocabulary.IsControl(token) || g.machine.names(token) }
	if slices.ContainsFunc(tokens, usable) {
		return g.newPlanner(slices.Clone(tokens))
	}
	return g.planner()
}

func (g *Grammar) newPlanner(avoided []int32) (_ planner, err error) {
	defer work.Recover(&err)
	effort := work.Budget(work.PerCall)
	return g.machine.newPlanner(g.compiler, avoided, &effort), nil
}

package grammar

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"logitgate/grammar/internal/machine/earley"
	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// ErrTokenBudget reports a budget of tokens in which no output is known to fit.
var ErrTokenBudget = errors.New("the token budget is too small")

// A budget is what is left of an output's tokens at one matcher. Its witness and a stop token always fit.
type budget struct {
	planner  planner
	left     int32
	witness  *witness.Witness
	narrowed bool // an earlier mask lost a token

	// The mask here, which Advance needs too.
	once    sync.Once
	mask    *mask.Mask
	narrows bool
	err     error
}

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
	w, err := p.from(m)
	switch {
	case err != nil:
		return m, err
	case w.Tokens == witness.Never:
		return m, fmt.Errorf("%w: no output of at most %d bytes was found", ErrTokenBudget, witness.MaxLength)
	case tokens <= int(w.Tokens):
		return m, fmt.Errorf("%w: the grammar needs %d tokens with the stop token, and has %d", ErrTokenBudget, w.Tokens+1, tokens)
	}
	m.budget = &budget{planner: p, left: int32(min(tokens, witness.Never)), witness: w, narrowed: m.budget != nil && m.budget.narrowed}
	return m, nil
}

// ForceClosed reports whether the budget has taken a token from this mask or an earlier one. If not, the
// output is just what it would have been without one.
func (m Matcher) ForceClosed() bool {
	if m.budget == nil || m.budget.narrowed || m.finished {
		return m.budget != nil && m.budget.narrowed
	}
	m.narrow()
	return m.budget.narrows
}

// Needed returns how many more tokens the shortest known ending takes, with its stop token. It is 0 if
// the matcher has no budget, or has finished.
func (m Matcher) Needed() int {
	if m.budget == nil || m.finished {
		return 0
	}
	return int(m.budget.witness.Tokens) + 1
}

// room returns how long a witness may be after the next token.
func (b *budget) room() int32 { return b.left - 2 }

func (m *Matcher) narrow() {
	b := m.budget
	b.once.Do(func() {
		var allowed *mask.Mask
		allowed, b.err = m.grammarMask()
		if b.err != nil {
			return
		}
		b.mask = b.planner.narrow(*m, allowed, b.room())
		if b.witness.Tokens > 0 && !b.mask.Has(b.witness.First) {
			b.mask = b.mask.With([]int32{b.witness.First}, nil)
		}
		b.narrows = b.mask.Count() < allowed.Count()
		if !b.narrows {
			b.mask = allowed
		}
	})
}

// spend returns next, which follows m by a token of the grammar, with what is left of the budget.
func (m Matcher) spend(token int32, next Matcher) (Matcher, error) {
	b := m.budget
	next.budget = &budget{planner: b.planner, left: b.left - 1, narrowed: m.ForceClosed()}
	if next.finished {
		return next, nil
	}
	w, err := b.planner.after(m, token)
	if known := b.witness; known.Tokens > 0 && known.First == token && (err != nil || known.Rest.Tokens < w.Tokens) {
		w = known.Rest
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
// no room to begin it again.
func (m Matcher) countThoughtWithin(before Matcher) Matcher {
	counted := m.countThought(before)
	if counted.thoughts == m.thoughts || counted.thoughts < m.grammar.think.MaxTokens {
		return counted
	}
	if w, err := m.budget.planner.from(counted); err == nil && w.Tokens < m.budget.left {
		counted.budget.witness = w
		return counted
	}
	m.thoughts = counted.thoughts
	m.budget.narrowed = true
	return m
}

// A planner is a witness.Planner for either machine.
type planner interface {
	from(m Matcher) (*witness.Witness, error)
	after(m Matcher, token int32) (*witness.Witness, error)
	narrow(m Matcher, allowed *mask.Mask, room int32) *mask.Mask
}

type plannerOf[S any, K comparable] struct {
	*witness.Planner[S, K]
	state func(Matcher) S
}

func (p plannerOf[S, K]) from(m Matcher) (*witness.Witness, error) { return p.From(p.state(m)) }

func (p plannerOf[S, K]) after(m Matcher, token int32) (*witness.Witness, error) {
	return p.After(p.state(m), token)
}

func (p plannerOf[S, K]) narrow(m Matcher, allowed *mask.Mask, room int32) *mask.Mask {
	return p.Narrow(p.state(m), allowed, room)
}

// plannerAvoiding returns the grammar's own planner, unless that might use one of the tokens.
func (g *Grammar) plannerAvoiding(tokens []int32) (planner, error) {
	usable := func(token int32) bool {
		return !g.compiler.vocabulary.IsControl(token) || g.general != nil && g.general.IsControl(token)
	}
	if slices.ContainsFunc(tokens, usable) {
		return g.newPlanner(slices.Clone(tokens))
	}
	return g.planner()
}

func (g *Grammar) newPlanner(avoided []int32) (_ planner, err error) {
	defer work.Recover(&err)
	v := g.compiler.vocabulary
	pool := g.compiler.shared.Memos
	effort := work.Budget(work.PerStep)
	if g.general != nil {
		p := witness.NewPlanner(earley.NewFinisher(g.general, &effort), v, pool, avoided)
		return plannerOf[earley.State, earley.Key]{p, func(m Matcher) earley.State { return m.general }}, nil
	}
	p := witness.NewPlanner(jsonmachine.NewFinisher(g.json, &effort), v, pool, avoided)
	return plannerOf[jsonmachine.State, jsonmachine.State]{p, func(m Matcher) jsonmachine.State { return m.json }}, nil
}

package grammar

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// This file makes an output end within a number of tokens. A matcher with such a budget always has a witness:
// a run of tokens that finishes the output, and that fits in what is left together with a stop token. Its mask
// keeps only the tokens after which that is still so. Package witness finds the witnesses.
//
// While what is left is above a ceiling on the witness after any token, the limit is far. Then the mask is the plain
// one, and no witness is looked for.

// ErrTokenBudget reports a budget of tokens in which no output is known to fit.
var ErrTokenBudget = errors.New("the token budget is too small")

// A tokenBudget is what is left of an output's tokens at one matcher.
type tokenBudget struct {
	planner        planner
	left           int32            // with the stop token
	witness        *witness.Witness // nil if the limit was far at the token before
	ceiling        int32            // on the tokens of the witness, if that is nil
	narrowedBefore bool             // an earlier mask lost a token

	// What is allowed here is worked out once, since Advance needs it too. A call that runs out of work keeps nothing.
	here atomic.Pointer[narrowing]
}

// A narrowing is what a budget makes of one mask.
type narrowing struct {
	mask     *mask.Mask // nil if the limit is far
	narrowed bool
	ceiling  int32
	witness  *witness.Witness // nil if the limit is far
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
	effort := m.effort.OrNew()
	p, err := m.grammar.plannerAvoiding(extraStops, effort)
	if err != nil {
		return m, err
	}
	w, err := p.from(m.state, effort)
	if err != nil {
		return m, err
	}
	if m.dropsSpace {
		w = m.grammar.asFirst(w)
	}
	switch {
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
	here, err := m.narrow()
	return err == nil && here.narrowed
}

// Needed returns how many more tokens the shortest known ending takes, with its stop token. It is 0 if
// the matcher has no budget, or has finished. While the limit is far and the output still lacks many
// distinct keys or items, it is an upper bound on that.
func (m Matcher) Needed() int {
	switch b := m.budget; {
	case b == nil || m.finished:
		return 0
	case b.witness == nil:
		return int(b.planner.estimate(m.state, b.ceiling, m.effort.OrNew())) + 1
	default:
		return int(b.witness.Tokens) + 1
	}
}

// maskWithin is Mask under a budget. The matcher has not finished.
func (m Matcher) maskWithin() (*mask.Mask, error) {
	here, err := m.narrow()
	if err != nil {
		return nil, err
	}
	if here.mask == nil {
		return m.plainMask(m.effort)
	}
	return here.mask, nil
}

// narrow returns what the budget makes of the mask. The matcher has not finished.
func (m Matcher) narrow() (*narrowing, error) {
	b := m.budget
	if known := b.here.Load(); known != nil {
		return known, nil
	}
	effort := m.effort.OrNew()
	ceiling, err := b.planner.ceiling(m.state, effort)
	here := &narrowing{ceiling: ceiling}
	if err == nil && ceiling > b.room() {
		here, err = m.narrowNearLimit(effort)
	}
	if err != nil {
		return nil, err
	}
	b.here.Store(here)
	return here, nil
}

func (m Matcher) narrowNearLimit(effort *work.Budget) (*narrowing, error) {
	b := m.budget
	allowed, err := m.grammar.machine.mask(m.state, effort)
	if err != nil {
		return nil, err
	}
	w := b.witness
	if w == nil {
		w, err = b.planner.from(m.state, effort)
		if err != nil {
			return nil, err
		}
		if w.Tokens >= b.left {
			return nil, fmt.Errorf("%w: an ending takes %d tokens, above its ceiling of %d", ErrTokenBudget, w.Tokens, b.ceiling)
		}
	}
	fitting, err := b.planner.narrow(m.state, allowed, b.room(), effort)
	if err != nil {
		return nil, err
	}
	if m.dropsSpace {
		allowed, err = m.plainMask(effort)
		if err == nil {
			fitting, err = m.narrowFirst(fitting, effort)
		}
		if err != nil {
			return nil, err
		}
	}
	// The planner may not find this witness again from the next state. Its first token always fits.
	if w.Tokens > 0 && !fitting.Has(w.First) {
		fitting = fitting.With([]int32{w.First}, nil)
	}
	if fitting.Count() == allowed.Count() {
		return &narrowing{mask: allowed, witness: w}, nil
	}
	return &narrowing{mask: fitting, narrowed: true, witness: w}, nil
}

// spend returns next, which follows m by a token of the grammar, with what is left of the budget.
func (m Matcher) spend(token int32, next Matcher) (Matcher, error) {
	b := m.budget
	here, err := m.narrow()
	if err != nil {
		return m, err
	}
	next.budget = &tokenBudget{
		planner:        b.planner,
		left:           b.left - 1,
		ceiling:        here.ceiling,
		narrowedBefore: b.narrowedBefore || here.narrowed,
	}
	if next.finished {
		return next, nil
	}
	if here.mask != nil {
		next.budget.witness, err = m.witnessAfter(token, next.state, here)
	}
	if err == nil && m.grammar.think.MaxTokens > 0 {
		next, err = next.countThoughtWithin(m)
	}
	if err != nil {
		return m, err
	}
	return next, nil
}

// witnessAfter returns the witness after a token of the grammar, which leads to next, near the limit.
func (m Matcher) witnessAfter(token int32, next state, here *narrowing) (w *witness.Witness, err error) {
	if !here.mask.Has(token) {
		return nil, fmt.Errorf("%w: the output could not end within its token budget", ErrNotAllowed)
	}
	if m.dropsSpace && m.grammar.losesSpace(token) { // the planner would read its space too
		w, err = m.budget.planner.from(next, m.effort.OrNew())
	} else {
		w, err = m.budget.planner.after(m.state, token, m.effort.OrNew())
	}
	if err != nil {
		return nil, err
	}
	// If the token is the first of the old witness, the rest of that serves too. Keep the shorter.
	if old := here.witness; old.Tokens > 0 && old.First == token && old.Rest.Tokens < w.Tokens {
		w = old.Rest
	}
	if w.Tokens > m.budget.room() {
		return nil, fmt.Errorf("%w: no ending was found after a token of the mask", ErrTokenBudget)
	}
	return w, nil
}

// countThoughtWithin is countThought under a budget. It lets an end marker that has begun go on, if there is
// no room to begin it again. It changes m's budget, which nobody else has seen yet.
func (m Matcher) countThoughtWithin(before Matcher) (Matcher, error) {
	counted := m.countThought(before)
	if counted.thoughts == m.thoughts || counted.thoughts < m.grammar.think.MaxTokens {
		return counted, nil
	}
	// The state may have jumped to the start of the end marker, from where the witness is another.
	w, err := m.budget.planner.from(counted.state, m.effort.OrNew())
	if err != nil {
		return m, err
	}
	if w.Tokens < m.budget.left {
		counted.budget.witness = w
		return counted, nil
	}
	m.thoughts = counted.thoughts
	m.budget.narrowedBefore = true
	return m, nil
}

// A planner is a witness.Planner for any machine.
type planner interface {
	ceiling(s state, effort *work.Budget) (int32, error)
	estimate(s state, ceiling int32, effort *work.Budget) int32
	from(s state, effort *work.Budget) (*witness.Witness, error)
	after(s state, token int32, effort *work.Budget) (*witness.Witness, error)
	narrow(s state, allowed *mask.Mask, room int32, effort *work.Budget) (*mask.Mask, error)
}

// plannerOf is the planner of a machine whose own states are S.
type plannerOf[S any, K comparable] struct {
	*witness.Planner[S, K]
	own func(state) S
}

func (p plannerOf[S, K]) ceiling(s state, effort *work.Budget) (int32, error) {
	return p.Ceiling(p.own(s), effort)
}

func (p plannerOf[S, K]) estimate(s state, ceiling int32, effort *work.Budget) int32 {
	return p.Estimate(p.own(s), ceiling, effort)
}

func (p plannerOf[S, K]) from(s state, effort *work.Budget) (*witness.Witness, error) {
	return p.From(p.own(s), effort)
}

func (p plannerOf[S, K]) after(s state, token int32, effort *work.Budget) (*witness.Witness, error) {
	return p.After(p.own(s), token, effort)
}

func (p plannerOf[S, K]) narrow(s state, allowed *mask.Mask, room int32, effort *work.Budget) (*mask.Mask, error) {
	return p.Narrow(p.own(s), allowed, room, effort)
}

// plannerAvoiding returns the grammar's own planner, or a new one if that might use one of the tokens.
func (g *Grammar) plannerAvoiding(tokens []int32, effort *work.Budget) (_ planner, err error) {
	defer work.Recover(&err)
	usable := func(token int32) bool { return !g.compiler.vocabulary.IsControl(token) || g.machine.names(token) }
	if slices.ContainsFunc(tokens, usable) {
		return g.machine.newPlanner(g.compiler, slices.Clone(tokens), effort), nil
	}
	if g.planner.Load() == nil {
		g.planner.CompareAndSwap(nil, new(g.machine.newPlanner(g.compiler, nil, effort)))
	}
	return *g.planner.Load(), nil
}

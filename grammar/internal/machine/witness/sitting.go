package witness

import (
	"bytes"

	"logitgate/grammar/internal/store/work"
)

// The bytes of fillers that a sitting may plan. A survey is remembered, but tokens are judged again at each step.
const (
	surveyAllowance = 5000
	judgeAllowance  = 1500
)

// A sitting makes the plans for the tokens of one state: those of its survey, or those that are judged one by one.
//
// Plans that write fillers after different texts share nothing with each other, so a sitting makes only so many. It
// counts what they would cost if nothing were remembered, so where it stops follows from the state alone.
type sitting[S any, K comparable] struct {
	*Planner[S, K]
	effort *work.Budget

	allowance int
	paid      map[uint64]bool // by the taken texts
	oneToken  bool            // it has no limit, and must find whatever a sitting with any allowance does
	texts     map[*Witness][]byte
}

// planOf returns the plan of a state, which is longer or has no witness if the sitting has planned too many fillers.
func (g *sitting[S, K]) planOf(s S) plan {
	taken, length := g.machine.Fillers(s, g.effort)
	if length == 0 {
		return g.planFrom(s, g.effort)
	}
	if w := g.borrow(s); w != nil {
		return plan{Witness: w}
	}
	if !g.paid[taken] && length <= g.allowance {
		g.allowance -= length
		g.pay(taken)
	}
	if g.paid[taken] {
		return g.planFrom(s, g.effort)
	}
	longer := g.borrowLonger(s)
	if g.oneToken {
		if exact := g.planFrom(s, g.effort); exact.Tokens <= longer.Tokens {
			return exact
		}
	}
	return plan{Witness: longer}
}

// pay lets the states that have these taken texts be planned.
func (g *sitting[S, K]) pay(taken uint64) {
	if g.paid == nil {
		g.paid = map[uint64]bool{}
	}
	g.paid[taken] = true
}

// borrow returns a witness that ends the text in progress, and then goes on as after any other text. There is none
// if that would write the text again.
func (g *sitting[S, K]) borrow(s S) *Witness {
	d, ok := g.machine.Detach(s, g.effort)
	if !ok {
		return nil
	}
	w := g.planFrom(d.Next, g.effort).Witness
	rest := g.textOf(w)
	g.effort.Spend(128 + 16*len(d.Ending) + len(rest)/32)
	if w.Tokens == Never || bytes.Contains(rest, []byte(d.Text)) {
		return nil
	}
	return g.prependAll(AppendText(nil, d.Ending), w)
}

// borrowLonger is borrow for a text that is itself a filler, and so is made longer first. It returns unknown if that
// does not help.
func (g *sitting[S, K]) borrowLonger(s S) *Witness {
	for _, more := range []string{"zz", "99"} {
		symbols := AppendText(nil, more)
		if next, ok, unsure := g.stepAll(s, symbols, g.effort); ok && !unsure {
			if w := g.borrow(next); w != nil {
				return g.prependAll(symbols, w)
			}
		}
	}
	return unknown
}

// textOf returns the bytes of a witness.
func (g *sitting[S, K]) textOf(w *Witness) []byte {
	text, known := g.texts[w]
	if !known {
		if g.texts == nil {
			g.texts = map[*Witness][]byte{}
		}
		g.effort.Spend(int(w.length))
		text = w.bytes()
		g.texts[w] = text
	}
	return text
}

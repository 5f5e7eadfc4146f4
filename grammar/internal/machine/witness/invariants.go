package witness

import (
	"fmt"
	"slices"

	"logitgate/grammar/internal/store/work"
)

// maxCheckedLength bounds the witnesses that are checked. An output asks for one at each token, so checking the
// long ones would take quadratic time.
const maxCheckedLength = 256

// checkFinishes panics unless the symbols before, and then the tokens of w, lead from s to a whole output.
func (p *Planner[S, K]) checkFinishes(s S, before []Symbol, w *Witness) {
	if w.Tokens == Never || w.length > maxCheckedLength {
		return
	}
	symbols := before
	tokens := int32(0)
	for at := w; at != empty; at = at.Rest {
		if slices.Contains(p.avoided, at.First) {
			panic(fmt.Sprintf("witness: the avoided token %d is used", at.First))
		}
		symbols = p.appendToken(symbols, at.First)
		tokens++
	}
	if tokens != w.Tokens {
		panic(fmt.Sprintf("witness: %d tokens are counted as %d", tokens, w.Tokens))
	}
	defer work.Recover(new(error)) // running out of work shows nothing, and must not change the caller's result
	effort := work.Budget(work.PerCall)
	ok := true
	for i := 0; ok && i < len(symbols); i++ {
		if p.judgeOf(s, &effort).takesWhole {
			return // a token's symbols do not say that it was taken whole
		}
		s, ok, _ = p.stepAll(s, symbols[i:i+1], &effort)
	}
	if !ok || !p.machine.Accepts(s) {
		panic(fmt.Sprintf("witness: %q does not finish the output", w.bytes()))
	}
}

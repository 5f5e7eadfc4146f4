package witness

import (
	"bytes"
	"slices"
	"strings"

	"logitgate/grammar/internal/store/work"
)

// A judge finds the witnesses after single tokens, from one real state.
type judge[S any, K comparable] struct {
	sitting[S, K]
	state      S
	takesWhole bool   // the state may take an ordinary token whatever its bytes, which no survey sees
	rest       []byte // a buffer for afterUnsure
}

func (p *Planner[S, K]) judgeOf(s S, effort *work.Budget) *judge[S, K] {
	effort.Spend(96) // with what a budget allocates for the token
	isOrdinary := func(token int32) bool { return !p.machine.IsControl(token) }
	takesWhole := slices.ContainsFunc(p.machine.Controls(s, effort), isOrdinary)
	return &judge[S, K]{sitting: sitting[S, K]{Planner: p, effort: effort}, state: s, takesWhole: takesWhole}
}

// after returns the witness after a token: the one that a survey finds, if that is sure to hold for the real state.
func (j *judge[S, K]) after(token int32) *Witness {
	w := j.afterSymbols(token)
	if j.takesWhole {
		if whole := j.afterWhole(token); whole.Tokens < w.Tokens {
			return whole
		}
	}
	return w
}

// afterWhole returns the witness after a token that is taken as one symbol.
func (j *judge[S, K]) afterWhole(token int32) *Witness {
	next, ok, _ := j.machine.Step(j.state, FirstControl+token, j.effort)
	if !ok {
		return unknown
	}
	return j.planOf(next).Witness
}

// wholeTokensFit reports whether there is room after every ordinary token that the state takes whole.
func (j *judge[S, K]) wholeTokensFit(room int32) bool {
	return !slices.ContainsFunc(j.machine.Controls(j.state, j.effort), func(token int32) bool {
		return !j.machine.IsControl(token) && j.afterWhole(token).Tokens > room
	})
}

// afterSymbols is after for the token's bytes, or for a control token.
func (j *judge[S, K]) afterSymbols(token int32) *Witness {
	if !j.machine.IsControl(token) {
		text := j.vocabulary.Bytes(token)
		if found, ok := j.afterRelaxed(text); ok && (!found.unsure || j.holds(found.Witness, text)) {
			return found.Witness
		}
	}
	var buffer [32]Symbol // keeps the symbols of most tokens off the heap
	next, ok, _ := j.stepAll(j.state, j.appendToken(buffer[:0], token), j.effort)
	if !ok {
		return unknown
	}
	return j.planOf(next).Witness
}

// afterUnsure is after for a token of a survey, given the texts that the survey has dropped. It mostly takes no step.
func (j *judge[S, K]) afterUnsure(unsure unsureToken, dropped []string) *Witness {
	if unsure.witness != nil && !j.takesWhole {
		j.rest = append(j.rest[:0], j.vocabulary.Bytes(unsure.token)...)
		j.rest = append(j.rest, j.textOf(unsure.witness)...)
		j.effort.Spend(8 + len(j.rest)/16)
		if absentFrom(j.rest, dropped) {
			return unsure.witness
		}
	}
	return j.after(unsure.token)
}

// afterRelaxed returns the plan after a token's text as a survey finds it. That is unsure if any step was.
func (j *judge[S, K]) afterRelaxed(text []byte) (found plan, ok bool) {
	j.effort.Spend(16 + 12*len(text))
	relaxed := j.machine.Relax(j.state)
	anyUnsure := false
	for _, b := range text {
		next, ok, unsure := j.machine.Step(relaxed, Symbol(b), j.effort)
		if !ok {
			return plan{}, false
		}
		anyUnsure = anyUnsure || unsure
		relaxed = j.machine.Relax(next)
	}
	found = j.planOf(relaxed)
	found.unsure = found.unsure || anyUnsure
	return found, found.Tokens != Never || !found.unsure
}

// holds reports whether an unsure witness after a token's text finishes the real state too. It does if no text that
// was dropped on the way comes again after it.
func (j *judge[S, K]) holds(w *Witness, text []byte) bool {
	ending := j.textOf(w)
	j.effort.Spend(16 + 32*len(text) + len(ending)/32)
	if j.machine.Verbatim(j.state) && makesDistinct(text, ending) {
		return true
	}
	exact, relaxed := j.state, j.machine.Relax(j.state)
	dropped := j.dropped(exact, relaxed)
	for i, b := range text {
		var ok bool
		exact, ok, _ = j.machine.Step(exact, Symbol(b), j.effort)
		if !ok {
			return false
		}
		relaxed, _, _ = j.machine.Step(relaxed, Symbol(b), j.effort)
		relaxed = j.machine.Relax(relaxed)
		next := j.dropped(exact, relaxed)
		ended := dropped
		if len(dropped) == 1 && len(next) == 1 && strings.HasPrefix(next[0], dropped[0]) {
			ended = nil // it goes on
		}
		// An escape in the rest of the token could spell the text in another way.
		if rest := text[i:]; len(ended) > 0 && (bytes.Contains(rest, []byte(`\`)) || !absentFrom(slices.Concat(rest, ending), ended)) {
			return false
		}
		dropped = next
	}
	return absentFrom(ending, dropped)
}

// dropped returns the texts in progress that a real state has, and its relaxed one has not.
func (j *judge[S, K]) dropped(exact, relaxed S) []string {
	if len(j.machine.Dropped(nil, relaxed)) == 0 {
		return nil
	}
	return j.machine.Dropped(nil, exact)
}

// absentFrom reports whether none of the texts occurs in an ending.
func absentFrom(ending []byte, texts []string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return bytes.Contains(ending, []byte(text)) })
}

// makesDistinct reports whether a token makes the string that it is added to differ from every string in a witness's
// text. It does if it stays inside the string, as itself, and occurs nowhere in that text.
func makesDistinct(token, witnessText []byte) bool {
	if bytes.ContainsAny(token, "[,:") && bytes.ContainsAny(token, "0123456789") {
		return false // it may begin a number, which has other spellings
	}
	return bytes.IndexByte(token, '"') < 0 && bytes.IndexByte(token, '\\') < 0 && !bytes.Contains(witnessText, token)
}

package witness

import (
	"slices"

	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// A maskKey identifies a mask that has been narrowed by a survey.
type maskKey struct {
	survey  *survey
	allowed *mask.Mask
	fitting int // how many of the survey's costs there is room for; all rooms between two costs share a mask
}

// Narrow returns the tokens of allowed, which is the mask of s, after which a witness of at most room tokens is
// known. Stop tokens stay. If it removes none, it returns allowed itself. Its only error is work.ErrStep.
func (p *Planner[S, K]) Narrow(s S, allowed *mask.Mask, room int32, effort *work.Budget) (_ *mask.Mask, err error) {
	defer work.Recover(&err)
	surveyed := p.surveyOf(s, effort)
	narrowed := allowed
	fitting, _ := slices.BinarySearch(surveyed.costs, room+1)
	if fitting < len(surveyed.costs) {
		key := maskKey{surveyed, allowed, fitting}
		narrowed = p.masks.Find(key)
		if narrowed == nil {
			effort.Spend(p.vocabulary.Size() / 4)
			narrowed = p.withoutCostly(surveyed, allowed, room)
			// The key keeps allowed alive. That mask is shared, so this entry answers for a part of it.
			p.masks.Keep(p.account, key, narrowed, allowed.Footprint()/4+narrowed.Footprint())
		}
	}
	var costly []int32
	judge := p.judgeOf(s, effort)
	judge.allowance = judgeAllowance
	effort.Spend(len(surveyed.unsure))
	if judge.takesWhole && !judge.wholeTokensFit(room) {
		// The survey cannot tell those tokens from the rest, so only the ones that are judged below may stay.
		kept := slices.Clone(p.vocabulary.Stops())
		for _, unsure := range surveyed.unsure {
			kept = append(kept, unsure.token)
		}
		narrowed = mask.Of(p.vocabulary.Size(), slices.DeleteFunc(kept, func(t int32) bool { return !allowed.Has(t) })...)
	}
	dropped := p.machine.Dropped(nil, s)
	for _, unsure := range surveyed.unsure {
		if allowed.Has(unsure.token) && judge.afterUnsure(unsure, dropped).Tokens > room {
			costly = append(costly, unsure.token)
		}
	}
	if len(costly) > 0 {
		return narrowed.With(nil, costly), nil
	}
	return narrowed, nil
}

// withoutCostly removes the tokens that the survey is sure cost too much.
func (p *Planner[S, K]) withoutCostly(surveyed *survey, allowed *mask.Mask, room int32) *mask.Mask {
	words := make([]uint32, mask.Words(p.vocabulary.Size()))
	allowed.Fill(words)
	// Going backward, a span is the tail of the tokens that are left.
	tokens := p.vocabulary.Root.All()
	for _, s := range slices.Backward(surveyed.spans) {
		if s.cost > room {
			for _, token := range tokens[s.offset:] {
				words[uint32(token)/32] &^= 1 << (uint32(token) % 32)
			}
		}
		tokens = tokens[:s.offset]
	}
	// An unsure token lies in some span too, whose cost is not its own.
	for _, unsure := range surveyed.unsure {
		if token := unsure.token; allowed.Has(token) {
			words[token/32] |= 1 << (token % 32)
		}
	}
	if narrowed := mask.New(words, allowed); narrowed.Count() < allowed.Count() {
		return narrowed
	}
	return allowed
}

package witness

import (
	"slices"

	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

type maskKey struct {
	survey  *survey
	allowed *mask.Mask
	level   int // how many of the survey's costs there is room for
}

// Narrow returns the tokens of allowed, which is the mask of s, after which a witness of at most so many
// tokens is known. Stop tokens stay. If it removes none, it returns allowed itself.
func (p *Planner[S, K]) Narrow(s S, allowed *mask.Mask, room int32) *mask.Mask {
	found := p.surveyOf(s)
	narrowed := allowed
	if level, _ := slices.BinarySearch(found.costs, room+1); level < len(found.costs) {
		key := maskKey{found, allowed, level}
		narrowed = p.masks.Find(key)
		if narrowed == nil {
			narrowed = p.without(found, allowed, room)
			p.masks.Keep(p.account, key, narrowed, allowed.Footprint()/4+narrowed.Footprint())
		}
	}
	if costly := p.settle(s, found.doubtful, allowed, room); len(costly) > 0 {
		return narrowed.With(nil, costly)
	}
	return narrowed
}

// without removes the tokens that the survey is sure cost too much.
func (p *Planner[S, K]) without(found *survey, allowed *mask.Mask, room int32) *mask.Mask {
	words := make([]uint32, mask.Words(p.vocabulary.Size()))
	allowed.Fill(words)
	tokens := p.vocabulary.Root.All()
	for _, s := range slices.Backward(found.spans) {
		if s.cost > room {
			for _, token := range tokens[s.offset:] {
				words[uint32(token)/32] &^= 1 << (uint32(token) % 32)
			}
		}
		tokens = tokens[:s.offset]
	}
	for _, token := range found.doubtful {
		if allowed.Has(token) {
			words[token/32] |= 1 << (token % 32)
		}
	}
	if narrowed := mask.New(words, allowed); narrowed.Count() < allowed.Count() {
		return narrowed
	}
	return allowed
}

// settle judges tokens one by one. It returns those that cost too much, and those that it had no work left for.
func (p *Planner[S, K]) settle(s S, tokens []int32, allowed *mask.Mask, room int32) (costly []int32) {
	defer func() { costly = append(costly, tokens...) }()
	defer work.Recover(new(error))
	for budget := work.Budget(work.PerStep); len(tokens) > 0; tokens = tokens[1:] {
		if allowed.Has(tokens[0]) && p.exactlyAfter(s, tokens[0], &budget).Tokens > room {
			costly = append(costly, tokens[0])
		}
	}
	return costly
}

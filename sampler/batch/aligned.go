package batch

import (
	"errors"
	"math"
	"slices"

	"logitgate/mask"
	"logitgate/sampler"
	"logitgate/sampler/internal/futures"
)

// lowestBias keeps a biased logit finite, so that no estimate can ban a token or empty a row.
const lowestBias = -1e30

// A place is a prefix in one group's tree.
type place struct {
	tree   *futures.Tree
	prefix futures.Prefix
}

// An alignedDraw is a position that is drawn at a known prefix.
type alignedDraw struct {
	place
	position int
}

// A lesson is what one step has to measure at one prefix, however many members drew there.
type lesson struct {
	alignedDraw                  // the first of them, whose logits are read
	children    []futures.Prefix // drawn for the first time
	tokens      []int32          // beside children
}

// sampleAligned draws the device rows, those of groups by what earlier steps have learned, and then learns from them.
// The members of a group share its tree, so none of this runs in parallel.
func (b *Batch) sampleAligned(logits sampler.Buffer) error {
	if len(b.groups.byID) == 0 {
		return logits.Sample(b.deviceRows, b.draws)
	}
	var aligned []alignedDraw
	for i := range b.rows {
		if r := &b.rows[i]; r.Err == nil && r.sequence.member.active() {
			aligned = r.appendAligned(aligned)
		}
	}
	for _, draw := range aligned {
		b.deviceRows[draw.position].Adjustments = draw.bias()
	}
	if err := logits.Sample(b.deviceRows, b.draws); err != nil {
		return err
	}
	return b.learn(b.lessons(aligned), logits)
}

// appendAligned appends the row's positions that lie in its group's tree. What follows a stop token is no part of the output.
func (r *row) appendAligned(draws []alignedDraw) []alignedDraw {
	q := r.sequence
	if q.history.state.stopped {
		return draws
	}
	q.member.catchUp(&q.history)
	for i, at := 0, q.member; !at.beyond; i++ {
		draws = append(draws, alignedDraw{place{at.group.tree, at.prefix}, r.first + i})
		if i == r.AcceptedDrafts || q.isStop(r.Drafts[i]) {
			break
		}
		at.follow(r.Drafts[i])
	}
	return draws
}

// bias multiplies the probability of each next token by the valid mass that is thought to lie beyond it.
func (p place) bias() (adjustments []sampler.Adjustment) {
	for child, token := range p.tree.Children(p.prefix) {
		if valid := p.tree.Valid(child); valid < 0 {
			adjustments = append(adjustments, sampler.Adjustment{Token: token, Bias: float32(max(valid, lowestBias)), Repetition: 1})
		}
	}
	return adjustments
}

// lessons gathers the draws that found something new.
func (b *Batch) lessons(draws []alignedDraw) (lessons []*lesson) {
	byPlace := map[place]*lesson{}
	for _, draw := range draws {
		drawn := &b.draws[draw.position]
		if drawn.Err != nil {
			continue
		}
		child, fits := draw.tree.Extend(draw.prefix, drawn.Token)
		unweighed := fits && !draw.tree.Weighed(child)
		if !unweighed && draw.tree.Visited(draw.prefix) {
			continue
		}
		l := byPlace[draw.place]
		if l == nil {
			l = &lesson{alignedDraw: draw}
			byPlace[draw.place] = l
			lessons = append(lessons, l)
		}
		if unweighed && !slices.Contains(l.children, child) {
			l.children = append(l.children, child)
			l.tokens = append(l.tokens, drawn.Token)
		}
	}
	return lessons
}

// learn has the device weigh each lesson's new tokens, and the rest of those allowed there. A device reports the
// mass that a mask removes, so a probe is a row that blocks what it weighs. Unlike one minus the others' mass,
// that stays precise however small it is.
func (b *Batch) learn(lessons []*lesson, logits sampler.Buffer) error {
	if len(lessons) == 0 {
		return nil
	}
	var probes []sampler.Row
	for _, l := range lessons {
		index := b.deviceRows[l.position].Index
		probes = append(probes, sampler.Row{Index: index, Mask: b.withoutRest(l), Removed: true})
		for _, token := range l.tokens {
			probes = append(probes, sampler.Row{Index: index, Mask: b.tokens.all.With(nil, []int32{token}), Removed: true})
		}
	}
	results := make([]sampler.Result, len(probes))
	if err := logits.Sample(probes, results); err != nil {
		return err
	}
	for _, l := range lessons {
		rest, tokens := results[0], results[1:][:len(l.tokens)]
		results = results[1+len(l.tokens):]
		if errors.Is(rest.Err, sampler.ErrNotFinite) { // every probe reads the whole row
			b.draws[l.position].Err = rest.Err
			continue
		}
		for i, child := range l.children {
			l.tree.Weigh(child, logRemoved(tokens[i]))
		}
		l.tree.Visit(l.prefix, logRemoved(rest))
	}
	return nil
}

// withoutRest returns the mask that blocks the allowed tokens which will be unweighed after the lesson.
func (b *Batch) withoutRest(l *lesson) *mask.Mask {
	words := make([]uint32, mask.Words(b.tokens.size))
	b.result.Masks[l.position].Fill(words)
	for i := range words {
		words[i] = ^words[i]
	}
	words[len(words)-1] &= ^uint32(0) >> (32*len(words) - b.tokens.size)
	for child, token := range l.tree.Children(l.prefix) {
		if l.tree.Weighed(child) || slices.Contains(l.children, child) {
			words[token/32] |= 1 << (token % 32)
		}
	}
	return mask.New(words, nil)
}

// logRemoved returns the logarithm of a probe's removed mass. Where float32 cannot hold the mass, the likeliest token stands for it.
func logRemoved(probe sampler.Result) float32 {
	const smallestPrecise = 1e-36
	switch {
	case probe.Err != nil: // no token was left
		return 0
	case probe.Blocked.Token < 0:
		return float32(math.Inf(-1))
	case probe.RemovedMass < smallestPrecise:
		return probe.Blocked.Logprob
	}
	return float32(math.Log(float64(probe.RemovedMass)))
}

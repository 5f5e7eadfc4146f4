package batch

import (
	"errors"
	"math"
	"slices"

	"logitgate/mask"
	"logitgate/sampler"
	"logitgate/sampler/internal/futures"
)

// Masking alone distorts the model: a token that leads mostly to invalid outputs is drawn as often as one that leads to
// valid ones. An aligned group corrects that. It keeps a tree of the prefixes that its members have drawn, with an estimate
// of how likely the model is to go on validly from each (package futures).
//
// Say that the model gives a and b 0.5 each, and that after a the mask leaves only 0.1 of its probability. Once a member has
// been there, the estimate for a is 0.1. Later members then draw a and b in the ratio 0.5 × 0.1 to 0.5.
//
// A step therefore biases each member's logits by the estimates, draws, and then measures what was new to the tree.

// lowestBias keeps a biased logit finite, so that no estimate can ban a token or empty a row.
const lowestBias = -1e30

// A node is a prefix in one group's tree.
type node struct {
	tree   *futures.Tree
	prefix futures.Prefix
}

// An alignedDraw is a position that is drawn at a known prefix.
type alignedDraw struct {
	node
	position int
}

// A visit is what one step has to measure at one prefix, however many members drew there.
type visit struct {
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
		r := &b.rows[i]
		if r.Err != nil || !featureOf[*member](r.sequence).active() {
			continue
		}
		if err := featureOf[*member](r.sequence).reserve(r.sequence.history.length() + r.AcceptedDrafts + 1); err != nil {
			r.fail(err)
			continue
		}
		aligned = r.appendAligned(aligned)
	}
	for _, draw := range aligned {
		b.deviceRows[draw.position].Adjustments = draw.bias()
	}
	if err := logits.Sample(b.deviceRows, b.draws); err != nil {
		return err
	}
	return b.learn(b.newVisits(aligned), logits)
}

// appendAligned appends the row's positions that lie in its group's tree. What follows a stop token is no part of the output.
func (r *row) appendAligned(draws []alignedDraw) []alignedDraw {
	q := r.sequence
	if q.history.state.stopped {
		return draws
	}
	m := featureOf[*member](q)
	m.catchUp(&q.history)
	at := *m // a copy follows the drafts, which do not join the sequence
	for i := 0; !at.beyond; i++ {
		draws = append(draws, alignedDraw{node{at.group.tree, at.prefix}, r.first + i})
		if i == r.AcceptedDrafts || q.isStop(r.Drafts[i]) {
			break
		}
		at.follow(r.Drafts[i])
	}
	return draws
}

// bias multiplies the probability of each next token by the valid mass that is thought to lie beyond it.
func (n node) bias() (adjustments []sampler.Adjustment) {
	for child, token := range n.tree.Children(n.prefix) {
		if valid := n.tree.Valid(child); valid < 0 {
			bias := float32(max(valid, lowestBias)) // the estimate is a logarithm, so to add it is to multiply
			adjustments = append(adjustments, sampler.Adjustment{Token: token, Bias: bias, Repetition: 1})
		}
	}
	return adjustments
}

// newVisits gathers, by prefix, the draws that found something which the tree lacks.
func (b *Batch) newVisits(draws []alignedDraw) (visits []*visit) {
	byNode := map[node]*visit{}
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
		v := byNode[draw.node]
		if v == nil {
			v = &visit{alignedDraw: draw}
			byNode[draw.node] = v
			visits = append(visits, v)
		}
		if unweighed && !slices.Contains(v.children, child) {
			v.children = append(v.children, child)
			v.tokens = append(v.tokens, drawn.Token)
		}
	}
	return visits
}

// learn has the device weigh each visit's new tokens, and the rest of those allowed there. A device reports the
// mass that a mask removes, so a probe is a row that blocks what it weighs. Unlike one minus the others' mass,
// that stays precise however small it is.
func (b *Batch) learn(visits []*visit, logits sampler.Buffer) error {
	if len(visits) == 0 {
		return nil
	}
	var probes []sampler.Row
	for _, v := range visits {
		index := b.deviceRows[v.position].Index
		probes = append(probes, sampler.Row{Index: index, Mask: b.withoutRest(v), Removed: true})
		for _, token := range v.tokens {
			probes = append(probes, sampler.Row{Index: index, Mask: b.tokens.all.With(nil, []int32{token}), Removed: true})
		}
	}
	results := make([]sampler.Result, len(probes))
	if err := logits.Sample(probes, results); err != nil {
		return err
	}
	for _, v := range visits {
		rest, tokens := results[0], results[1:][:len(v.tokens)]
		results = results[1+len(v.tokens):]
		if errors.Is(rest.Err, sampler.ErrNotFinite) { // every probe reads the whole row
			b.draws[v.position].Err = rest.Err
			continue
		}
		for i, child := range v.children {
			v.tree.Weigh(child, logRemoved(tokens[i]))
		}
		v.tree.Visit(v.prefix, logRemoved(rest))
	}
	return nil
}

// withoutRest returns the mask that blocks the allowed tokens which will be unweighed after the visit.
func (b *Batch) withoutRest(v *visit) *mask.Mask {
	words := make([]uint32, mask.Words(b.tokens.size))
	b.result.Masks[v.position].Fill(words)
	for i := range words {
		words[i] = ^words[i]
	}
	padding := 32*len(words) - b.tokens.size // bits of the last word that are no tokens
	words[len(words)-1] &= ^uint32(0) >> padding
	for child, token := range v.tree.Children(v.prefix) {
		if v.tree.Weighed(child) || slices.Contains(v.children, child) {
			words[token/32] |= 1 << (token % 32)
		}
	}
	return mask.New(words, nil)
}

// logRemoved returns the logarithm of a probe's removed mass. Where float32 cannot hold the mass,
// the likeliest token stands for it.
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

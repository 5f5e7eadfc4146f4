package receipt

import (
	"math"
	"slices"

	"logitgate/grammar"
	"logitgate/mask"
	"logitgate/sampler"
)

// A measure is what a mask took at one position.
type measure struct {
	structure, value removed
	alternatives     []sampler.TokenLogprob
}

// removed is some blocked mass, and the likeliest token in it.
type removed struct {
	mass, tokenMass float64
	token           int32
}

func (m *measure) mass() float64 { return min(m.structure.mass+m.value.mass, 1) }

// A Probe is the rows with which a device weighs one position. Each has a mask that blocks just what it weighs,
// so the figures are over the whole vocabulary, and the logits never leave the device.
type Probe struct {
	// Rows lack their Index. The first weighs structure.
	Rows []sampler.Row
}

func (l *Ledger) probe(at place, allowed *mask.Mask) Probe {
	words := make([]uint32, mask.Words(l.lexicon.vocabulary.Size()))
	allowed.Fill(words)
	p := Probe{Rows: []sampler.Row{{Mask: allowed, Removed: true}}}
	if values := l.blockedValues(at, allowed, words); slices.ContainsFunc(values, func(w uint32) bool { return w != 0 }) {
		for i := range words {
			words[i], values[i] = words[i]|values[i], ^values[i]
		}
		values[len(values)-1] &= ^uint32(0) >> (32*len(values) - l.lexicon.vocabulary.Size())
		p.Rows = []sampler.Row{{Mask: mask.New(words, nil), Removed: true}, {Mask: mask.New(values, nil), Removed: true}}
	}
	if _, sparse := allowed.Sparse(); sparse { // as it is wherever an enum is near
		p.Rows = append(p.Rows, sampler.Row{Mask: allowed, Logprobs: true, Alternatives: sampler.MaxAlternatives})
	}
	return p
}

// blockedValues returns, as a dense mask, the blocked tokens that are good JSON and first break the grammar in a value.
func (l *Ledger) blockedValues(at place, allowed *mask.Mask, allowedWords []uint32) []uint32 {
	var w *writers
	lexer := at.entered()
	switch {
	case l.plain:
		w = l.lexicon.everyText()
	case lexer.mode == outside:
		return nil
	case lexer.awaitsValue() && lexer.container == nil && takesAny(at.matcher, "{["):
		return nil // a digit, a dash or a quote in place of the whole document begins prose
	default:
		w = l.lexicon.writersAt(lexer)
	}
	// Where no value at all may begin, as before a blank that the style demands, it is not the value that is wrong.
	isReady := func(m grammar.Matcher) bool { return l.plain || lexer.inScalar() || takesAny(m, valueStarts) }
	values := make([]uint32, len(w.whole))
	if isReady(at.matcher) {
		for i := range values {
			values[i] = w.whole[i] &^ allowedWords[i]
		}
	}
	for _, p := range w.partial {
		if allowed.Has(p.token) {
			continue
		}
		text := l.lexicon.text(p.token)
		before, ok := at.matcher.AfterText(text[:p.from])
		if !ok || !isReady(before) {
			continue
		}
		if after, ok := before.AfterText(text[p.from:p.to]); !ok || p.endsNumber && !after.Accepting() && !takesAny(after, numberEnds) {
			values[p.token/32] |= 1 << (p.token % 32)
		}
	}
	return values
}

func (p Probe) read(results []sampler.Result) (*measure, error) {
	m := new(measure)
	for i, r := range results {
		weight := removed{float64(r.RemovedMass), math.Exp(float64(r.Blocked.Logprob)), r.Blocked.Token}
		switch {
		case r.Err != nil:
			return nil, r.Err
		case p.Rows[i].Logprobs:
			m.alternatives = slices.Clone(r.Alternatives)
		case r.Blocked.Token < 0:
		case i == 0:
			m.structure = weight
		default:
			m.value = weight
		}
	}
	return m, nil
}

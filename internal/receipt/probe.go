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

// A Probe says what to weigh at one position. The figures are over the whole vocabulary.
type Probe struct {
	Allowed *mask.Mask
	// Values has the blocked tokens that would have made a value, or is nil. The other blocked tokens are structure.
	Values *mask.Mask
	// Rank asks for the likeliest allowed tokens too.
	Rank bool
	// Open is the mass that has been removed so far from the open value.
	Open float64
}

func (l *Ledger) probe(after *entry, allowed *mask.Mask) Probe {
	p := Probe{Allowed: allowed, Open: after.open}
	_, p.Rank = allowed.Sparse() // as it is wherever an enum is near
	words := make([]uint32, mask.Words(l.lexicon.vocabulary.Size()))
	allowed.Fill(words)
	values := l.blockedValues(after.place, allowed, words)
	if slices.ContainsFunc(values, func(w uint32) bool { return w != 0 }) {
		p.Values = mask.New(values, nil)
	}
	return p
}

// Rows returns the rows with which a device weighs the position, without their Index. The first weighs structure.
// Each has a mask that blocks just what it weighs, so the logits never leave the device.
func (p Probe) Rows(vocabulary int) []sampler.Row {
	rows := []sampler.Row{{Mask: p.Allowed, Removed: true}}
	if p.Values != nil {
		notStructure, notValues := make([]uint32, mask.Words(vocabulary)), make([]uint32, mask.Words(vocabulary))
		p.Allowed.Fill(notStructure)
		p.Values.Fill(notValues)
		for i, values := range notValues {
			notStructure[i] |= values
			notValues[i] = ^values
		}
		notValues[len(notValues)-1] &= ^uint32(0) >> (32*len(notValues) - vocabulary)
		rows = []sampler.Row{{Mask: mask.New(notStructure, nil), Removed: true}, {Mask: mask.New(notValues, nil), Removed: true}}
	}
	if p.Rank {
		rows = append(rows, sampler.Row{Mask: p.Allowed, Logprobs: true, Alternatives: sampler.MaxAlternatives})
	}
	return rows
}

// RowCount returns the length of Rows.
func (p Probe) RowCount() int {
	count := 1
	if p.Values != nil {
		count++
	}
	if p.Rank {
		count++
	}
	return count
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
		case p.Rank && i == len(results)-1:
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

package receipt

import (
	"bytes"
	"math"
	"slices"

	"logitgate/grammar"
	"logitgate/mask"
	"logitgate/sampler"
)

const (
	valueStarts = `{["-0123456789tfn`
	numberEnds  = ",]} \t\r\n"
)

// A Probe says what to measure at one position. The figures are over the whole vocabulary.
type Probe struct {
	Allowed *mask.Mask
	// Values has the blocked tokens that would have made a value, or is nil. The other blocked tokens are structure.
	Values *mask.Mask
	// Rank asks for the likeliest allowed tokens too.
	Rank bool
	// Open is the mass that has been removed so far from the value that is being written.
	Open float64
	// Skip is set if there is nothing to measure: no value can lose mass here, and the receipt wants nothing else.
	Skip bool
}

// probe returns the probe of the position after an entry.
func (l *Ledger) probe(e *entry, allowed *mask.Mask) Probe {
	p := Probe{Allowed: allowed, Open: e.openMass}
	at := e.after.Metered(l.Meter)
	overfull := l.overfullTokens(e, at)
	if l.Options.FlaggedOnly && overfull == nil && l.inFreeString(at, allowed) {
		p.Skip = true
		return p
	}
	values := l.blockedValues(at, allowed)
	for _, token := range overfull {
		if values != nil && !allowed.Has(token) {
			setBit(values, token)
		}
	}
	if slices.ContainsFunc(values, func(word uint32) bool { return word != 0 }) {
		p.Values = mask.New(values, nil)
	}
	if l.Options.FlaggedOnly {
		p.Skip = p.Values == nil
	} else {
		_, p.Rank = allowed.Sparse() // only splits need the ranking, and the masks of an enum are sparse
	}
	return p
}

// inFreeString reports whether a string is open that may end here, or go on with any text. All that the mask blocks
// there is broken characters and escapes, on which no model puts much.
func (l *Ledger) inFreeString(at grammar.JSONPosition, allowed *mask.Mask) bool {
	if l.singleValue || !at.InScalar() || at.InNumber() || !takesAny(at.Matcher(), `"`) {
		return false
	}
	candidates := l.valueTokensAt(at)
	if candidates == nil {
		return false
	}
	words := make([]uint32, len(candidates.plain))
	allowed.Fill(words)
	for i, plain := range candidates.plain {
		if plain&^words[i] != 0 {
			return false
		}
	}
	return true
}

// blockedValues returns, as a dense mask, the blocked tokens that are good JSON and first break the grammar in a value.
func (l *Ledger) blockedValues(at grammar.JSONPosition, allowed *mask.Mask) []uint32 {
	candidates := l.valueTokensAt(at)
	if candidates == nil {
		return nil
	}
	// Where no value at all may begin, as before a blank that the style demands, it is not the value that is wrong.
	takesValue := func(m grammar.Matcher) bool { return l.singleValue || at.InScalar() || takesAny(m, valueStarts) }

	blocked := make([]uint32, len(candidates.whole))
	if takesValue(at.Matcher()) {
		allowed.Fill(blocked)
		for i, allowedWord := range blocked {
			blocked[i] = candidates.whole[i] &^ allowedWord
		}
	}

	isBlocked := func(token int32) bool { return !allowed.Has(token) }

	// A token that lies only partly in the value may break the grammar before that part, or after it.
	for _, alike := range candidates.partial {
		if l.Meter != nil && l.Meter.Err() != nil {
			break // the caller sees that, and drops the probe
		}
		if !slices.ContainsFunc(alike.tokens, isBlocked) {
			continue
		}
		lead := alike.text[:alike.part.From]
		if at.Matcher().DropsSpace() {
			lead = bytes.TrimPrefix(lead, []byte(" "))
		}
		before, ok := at.Matcher().AfterText(lead)
		if !ok || !takesValue(before) || !breaksValue(before, alike.text, alike.part) {
			continue
		}
		for _, token := range alike.tokens {
			if isBlocked(token) {
				setBit(blocked, token)
			}
		}
	}
	return blocked
}

// valueTokensAt returns the tokens that would write a value at a position, or nil if all tokens are structure there.
func (l *Ledger) valueTokensAt(at grammar.JSONPosition) *valueTokens {
	if l.singleValue {
		return l.index.inSingleValue()
	}
	syntax, inJSON := at.Syntax()
	if !inJSON {
		return nil
	}
	if at.AwaitsValue() && at.Depth() == 0 && takesAny(at.Matcher(), "{[") {
		return nil // a digit, a dash or a quote in place of the whole document begins prose
	}
	return l.index.inJSON(syntax)
}

// breaksValue reports whether the grammar, standing at the start of a token's value part, refuses that part.
func breaksValue(before grammar.Matcher, text []byte, part grammar.ValuePart) bool {
	after, ok := before.AfterText(text[part.From:part.To])
	if !ok {
		return true
	}
	// Good digits may still end too soon, as 1 does under a minimum of 10.
	return part.EndsNumber && !after.Accepting() && !takesAny(after, numberEnds)
}

// takesAny reports whether one of the bytes may come next.
func takesAny(m grammar.Matcher, next string) bool {
	for i := range len(next) {
		if _, ok := m.AfterText([]byte{next[i]}); ok {
			return true
		}
	}
	return false
}

// Rows returns the rows with which a device measures the position, without their Index: one for structure, one for
// Values if there are any, and one for Rank. A device reports the mass that a row's mask removes, so each mask blocks
// just the tokens to add up, and the logits never leave the device.
func (p Probe) Rows(vocabulary int) []sampler.Row {
	if p.Skip {
		return nil
	}
	rows := []sampler.Row{{Mask: p.Allowed, Removed: true}}
	if p.Values != nil {
		notStructure := make([]uint32, mask.Words(vocabulary))
		notValues := make([]uint32, mask.Words(vocabulary))
		p.Allowed.Fill(notStructure)
		p.Values.Fill(notValues)
		for i, values := range notValues {
			notStructure[i] |= values
			notValues[i] = ^values
		}
		padding := 32*len(notValues) - vocabulary // bits of the last word that are no tokens
		notValues[len(notValues)-1] &= ^uint32(0) >> padding

		rows[0].Mask = mask.New(notStructure, nil)
		rows = append(rows, sampler.Row{Mask: mask.New(notValues, nil), Removed: true})
	}
	if p.Rank {
		rows = append(rows, sampler.Row{Mask: p.Allowed, Logprobs: true, Alternatives: sampler.MaxAlternatives})
	}
	return rows
}

// RowCount returns the length of Rows.
func (p Probe) RowCount() int {
	if p.Skip {
		return 0
	}
	count := 1
	if p.Values != nil {
		count++
	}
	if p.Rank {
		count++
	}
	return count
}

// read makes a measurement from the results of Rows, or none if the probe is skipped.
func (p Probe) read(results []sampler.Result) (*measurement, error) {
	if p.Skip {
		return nil, nil
	}
	for _, r := range results {
		if r.Err != nil {
			return nil, r.Err
		}
	}
	m := &measurement{structure: removedBy(results[0])}
	if p.Values != nil {
		m.value = removedBy(results[1])
	}
	if p.Rank {
		m.alternatives = slices.Clone(results[len(results)-1].Alternatives)
	}
	return m, nil
}

func removedBy(r sampler.Result) removed {
	if r.Blocked.Token < 0 {
		return removed{}
	}
	return removed{mass: float64(r.RemovedMass), token: r.Blocked.Token, tokenMass: math.Exp(float64(r.Blocked.Logprob))}
}

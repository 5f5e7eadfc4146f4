package propose

import (
	"bytes"

	"logitgate/grammar"
)

// This file guesses the text that is the model's own, by copying from the question, the prompt and the output.

const (
	// longMatch is the length from which a copy is taken for a passage, which goes on to the end of its sentence.
	longMatch = 20
	// maxCopy bounds the bytes of one piece.
	maxCopy = 96
	// nearPrompt is how much of the prompt's end is searched for a value that is too short for the index.
	nearPrompt = 8 << 10
	// spanTries bounds the spans that the grammar is asked about for one value.
	spanTries = 3
)

// bestMatch returns the longest match for the end of the text. Of two that are as long it returns the output's.
func (d *draft) bestMatch() match {
	own, prompt := d.own.longestMatch(d.text), d.prompt.longestMatch(d.text)
	if prompt.length > own.length {
		return prompt
	}
	return own
}

// isString reports whether a free way is the text of a string. A grammar may spell strings itself.
func (d *draft) isString(free *grammar.Way) bool {
	if free.Role != grammar.WayProse {
		return free.Role == grammar.WayCharacters
	}
	for i := range d.outlook.Ways {
		if text := d.outlook.Ways[i].Text; len(text) > 0 && isQuote(text[0]) {
			return true
		}
	}
	return false
}

// beginValue writes a value of which the model has written nothing, after the blanks before it.
func (d *draft) beginValue(free *grammar.Way, chance float32) bool {
	if d.outlook.Reasons || free.Role == grammar.WayProse && d.outlook.Accepting {
		return false
	}
	// A source that has the same key in the same markup may well have the value too.
	m := d.bestMatch()
	if d.outlook.InKey {
		return m.length >= 2*keyBytes && d.addRepeat(free, m, 0.3*chance)
	}
	isRepeat := d.cursor.key != "" && m.length > len(d.cursor.key)
	isInQuestion := isRepeat && bytes.Contains(d.prompt.question.text, m.text[m.at-m.length:m.at+1])
	switch {
	case isInQuestion && d.addRepeat(free, m, 0.75*chance):
		return true
	case d.addSpan(free, chance):
		return true
	}
	return isRepeat && d.addRepeat(free, m, 0.3*chance)
}

// addRepeat writes the whole value that follows a match.
func (d *draft) addRepeat(free *grammar.Way, m match, chance float32) bool {
	end := quotedEnd(m.text, m.at-1, m.at)
	if free.Role == grammar.WayDigits {
		end = numberEnd(m.text, m.at+1)
	} else if end < 0 {
		end = nameEnd(m.text, wordEnd(m.text, m.at))
	}
	return end > m.at && d.addCopy(free, m.text[m.at:end], chance, true)
}

// addSpan writes the span of the question that best suits the last key, of those that the grammar allows.
func (d *draft) addSpan(free *grammar.Way, chance float32) bool {
	q := &d.prompt.question
	var weights [maxSpans]float32
	// The value may be none of them, the more so if earlier ones were not.
	misses := d.cursor.found.misses
	total := d.weighSpans(free, nil, &weights) + 1 + 3*float32(misses*misses)
	for range spanTries {
		best := heaviest(weights[:q.spanCount])
		if best < 0 {
			break
		}
		s, share := q.spans[best], weights[best]/total
		var room [maxMatch]byte
		text, sureness := q.text[s.start:s.end], float32(0.7)
		if s.kind == aNumber {
			text = q.appendNumber(room[:0], s)
			sureness = 0.95
		}
		if d.addCopy(free, text, chance*share*sureness, true) {
			return true
		}
		total -= weights[best]
		weights[best] = 0
	}
	return false
}

// weighSpans weighs the spans as the value at the cursor, which begins with some digits or is empty. It returns the sum.
func (d *draft) weighSpans(free *grammar.Way, digits []byte, weights *[maxSpans]float32) (total float32) {
	q, f := &d.prompt.question, &d.cursor.found
	isString, isFirst := d.isString(free), true
	for i, s := range q.spans[:q.spanCount] {
		var room [maxMatch]byte
		isUsed := f.spans>>i&1 != 0
		switch {
		case s.kind == aNumber && isString, s.kind != aNumber && free.Role == grammar.WayDigits:
			continue
		case len(digits) > 0 && !bytes.HasPrefix(q.appendNumber(room[:0], s), digits), len(digits) == 0 && isUsed:
			continue
		case isUsed:
			weights[i] = unlikely
		case isFirst && int(s.start) >= f.end: // values tend to come in the question's order
			weights[i] = 3
			if !d.cursor.hasNewKey && f.isLast && q.listGoesOn(f) {
				weights[i] = 24
			}
			isFirst = false
		default:
			weights[i] = 1
		}
		if s.kind == aQuote {
			weights[i] *= 2
		}
	}
	for _, word := range stemsOf(d.cursor.key) {
		if slot := q.slotOf(word); slot.bytes != 0 {
			favourNearest(q.spans[:q.spanCount], slot.at, weights)
		}
	}
	for _, weight := range weights[:q.spanCount] {
		total += weight
	}
	return total
}

// favourNearest raises the weight of the span that is closest to a word of the key, as in "height of 5" and "5 nights".
func favourNearest(spans []span, word int32, weights *[maxSpans]float32) {
	const wordBytes, farthest = 10, 20
	nearest, least := -1, int32(farthest)
	for i, s := range spans {
		distance := max(s.start-word-wordBytes, 0)
		if s.start <= word {
			distance = 2 * max(word-s.end, 0)
		}
		if weights[i] > 0 && distance < least {
			nearest = i
			least = distance
		}
	}
	if nearest >= 0 {
		weights[nearest] *= 4
	}
}

// heaviest returns the index of the first of the greatest weights, or -1 if none is above 0.
func heaviest(weights []float32) int {
	best := -1
	for i, weight := range weights {
		if weight > 0 && (best < 0 || weight > weights[best]) {
			best = i
		}
	}
	return best
}

// continueValue writes more of a value that has begun, or decides that it is whole.
func (d *draft) continueValue(free *grammar.Way) bool {
	value := d.text[d.cursor.value:]
	switch {
	case free.Role == grammar.WayDigits:
		return d.continueNumber(free, value)
	case d.isString(free):
		return d.continueString(free, value)
	}
	m := d.bestMatch()
	if m.length <= keyBytes {
		return false
	}
	return d.addPassage(free, m)
}

func (d *draft) continueNumber(free *grammar.Way, digits []byte) bool {
	q := &d.prompt.question
	var weights [maxSpans]float32
	total := d.weighSpans(free, digits, &weights)
	if best := heaviest(weights[:q.spanCount]); best >= 0 {
		var room [maxMatch]byte
		if d.addCopy(free, q.appendNumber(room[:0], q.spans[best])[len(digits):], 0.85*weights[best]/total, true) {
			return true
		}
	}
	if m := d.bestMatch(); m.length > len(digits) && d.addCopy(free, m.text[m.at:numberEnd(m.text, m.at)], 0.5, true) {
		return true
	}
	if digits[len(digits)-1] == '.' {
		return d.addCopy(free, []byte("0"), 0.4, true)
	}
	return d.addCopy(free, nil, 0.35, true)
}

func (d *draft) continueString(free *grammar.Way, value []byte) bool {
	const keyContext = 6 // a match that reaches so far before the value has the end of its key too
	m := d.bestMatch()
	sureness := float32(1)
	if m.length < len(value)+keyContext {
		m, sureness = d.matchValue(value, m)
	}
	if m.length >= len(value) && d.addRest(free, m, value, sureness) {
		return true
	}
	if m.length >= 2*keyBytes && d.addPassage(free, m) {
		return true
	}
	// Nothing is known of it, and a short string ends sooner than a long one.
	if !isWordByte(value[len(value)-1]) && value[len(value)-1] != '.' {
		return false
	}
	if isDigit(value[len(value)-1]) {
		return d.addCopy(free, nil, 0.12, true)
	}
	return d.addCopy(free, nil, 5/float32(len(value)+12), true)
}

// matchValue returns where the start of a string is likeliest to come from, given its best match, and how sure that is.
func (d *draft) matchValue(value []byte, best match) (_ match, sureness float32) {
	q, f := &d.prompt.question, &d.cursor.found
	if at := q.locate(value, f); at >= 0 {
		return match{q.text, at + len(value), len(value)}, 3 / float32(3+f.misses)
	}
	if near := d.prompt.text[max(len(d.prompt.text)-nearPrompt, 0):]; best.length < len(value) && len(value) < keyBytes {
		if at := indexWord(near, value, 0); at >= 0 {
			return match{near, at + len(value), len(value)}, 0.4
		}
	}
	return best, 0.7
}

// addRest writes the rest of a string, all of which so far a match has.
func (d *draft) addRest(free *grammar.Way, m match, value []byte, sureness float32) bool {
	if end := quotedEnd(m.text, m.at-len(value)-1, m.at); end >= 0 {
		return d.addCopy(free, m.text[m.at:end], 0.85*sureness, true)
	}
	if len(value) >= longMatch {
		return false
	}
	end, chance := wordEnd(m.text, m.at), float32(0.75)
	if !isLower(m.text[m.at-len(value)]) {
		end = nameEnd(m.text, end)
	} else if longer := phraseEnd(m.text, end); longer > end && !d.outlook.InKey {
		end = longer
		chance = 0.45
	}
	return d.addCopy(free, m.text[m.at:end], chance*sureness, true)
}

// addPassage writes the next word after a match, which is the likelier the longer that is.
func (d *draft) addPassage(free *grammar.Way, m match) bool {
	chance := min(float32(m.length)/float32(m.length+12), 0.9)
	if m.length >= longMatch {
		chance = 0.9
	}
	next, after := byteAt(m.text, m.at), byteAt(m.text, m.at+1)
	if d.isString(free) {
		switch {
		case next == 0, next == '"' && !isWordByte(after), (next == '.' || next == '?') && (after == '\n' || after == 0):
			return d.addCopy(free, nil, 0.7*chance, true)
		case next == '\n' && d.outlook.Escapes:
			return d.addCopy(free, []byte(`\n`), chance/2, false)
		}
	}
	return next != 0 && d.addCopy(free, m.text[m.at:wordEnd(m.text, m.at+1)], chance, false)
}

// addCopy writes some text of a value if the grammar allows it, and notes whether the value is then whole.
func (d *draft) addCopy(free *grammar.Way, text []byte, chance float32, isWhole bool) bool {
	if len(text) > maxCopy {
		text = text[:maxCopy]
		isWhole = false
	}
	length := len(d.text)
	for _, b := range text {
		// A quote that the source has not escaped would end the string.
		if b == '"' && d.outlook.Escapes && free.Role == grammar.WayCharacters && byteAt(d.text, len(d.text)-1) != '\\' {
			d.text = append(d.text, '\\')
		}
		d.text = append(d.text, b)
	}
	// The rest of a value that fills the draft is left to the masks, which then pay for no more of it than is proposed.
	isLast := d.cursor.value != noValue && len(text) > longWay && d.isFull()
	if len(text) > 0 && !isLast && !d.take(free, length-d.cursor.end) {
		d.cut(length)
		return false
	}
	d.addChance(chance)
	d.hasEnded = isWhole
	return true
}

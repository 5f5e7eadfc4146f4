package propose

import (
	"bytes"

	"logitgate/grammar"
)

// This file weighs the ways of an outlook. The figures are rough shares from tool calls and JSON documents.

const (
	// unlikely is the weight of a way that is allowed, but that models seldom take.
	unlikely = 0.03
	// endWeight is that of ending an output which is whole, where a way has about 1.
	endWeight = 12
	// optionalShare is the chance that a key which is not required comes in its turn.
	optionalShare = 0.6
)

// choose returns the likeliest way that begins with the pending text, and its chance, or nil.
func (d *draft) choose(pending []byte) (best *grammar.Way, chance float32) {
	outlook := d.outlook
	w := weigher{draft: d, keyShare: 1, moreChance: d.moreChance()}
	var bestWeight, total float32
	for i := range outlook.Ways {
		way := &outlook.Ways[i]
		blanks := d.blanksBefore(way, pending)
		if !bytes.HasPrefix(way.Text, pending[blanks:]) || way.Role.IsFree() && d.cursor.value != noValue {
			continue
		}
		weight := float32(1)
		if len(outlook.Ways) > 1 {
			weight = w.weigh(way) * d.fit(way, pending[:blanks]) * d.fitLastToken(way, pending, blanks)
		}
		total += weight
		if weight > bestWeight {
			best = way
			bestWeight = weight
		}
	}
	if len(pending) == leadingBlanks(pending) {
		total += float32(outlook.Left)
	}
	if len(pending) == 0 && outlook.Accepting && d.cursor.hasContent {
		total += endWeight
	}
	if best == nil {
		return nil, 0
	}
	return best, bestWeight / total
}

// fit returns how well the blanks that the model has written suit a way.
func (d *draft) fit(way *grammar.Way, blanks []byte) float32 {
	if len(blanks) == 0 {
		return 1
	}
	var room [maxWidth]byte
	if likely, _ := d.appendBlanks(room[:0], way); bytes.HasPrefix(likely, blanks) {
		return 1
	}
	return unlikely
}

// fitLastToken returns how well a way suits the end of the model's last token. Had it meant </ it would not have
// stopped after <, since the vocabulary has a token for both.
func (d *draft) fitLastToken(way *grammar.Way, pending []byte, blanks int) float32 {
	rest := way.Text[len(pending)-blanks:]
	if len(d.text) != d.start || len(pending) == blanks || len(rest) == 0 || !d.splitter.Joins(d.lastToken(), rest[0]) {
		return 1
	}
	return unlikely
}

// A weigher weighs the ways of one outlook, in their order.
type weigher struct {
	*draft
	keyShare   float32 // what the keys so far have left
	moreChance float32

	earlier     match // where the output has been at a place like the cursor's
	hasSearched bool
}

func (w *weigher) weigh(way *grammar.Way) float32 {
	c, outlook := &w.cursor, w.outlook
	// In a style a name ends with the next markup, so a longer name is still on offer after one that was chosen.
	isLongerName := outlook.Styled && way.Role == c.role && (c.role == grammar.WayKey || c.role == grammar.WayMember)
	if way.Rare || isLongerName && way.Name != "" {
		return unlikely * unlikely
	}
	switch way.Role {
	case grammar.WayMore:
		return w.moreChance
	case grammar.WayClose:
		return 1 - w.moreChance
	case grammar.WayKey:
		return w.weighKey(way)
	case grammar.WayMember:
		return w.weighMember(way)
	case grammar.WayReasoning:
		if reasons, chance := w.usual(placeOfReasoning); chance > 0 && reasons == 0 {
			return 1 - chance
		}
		return 8
	case grammar.WayMarker:
		if outlook.Reasons {
			return unlikely
		}
	case grammar.WayProse:
		return 0.5
	case grammar.WayCharacters:
		if outlook.InKey {
			return unlikely
		}
	case grammar.WayEndString:
		if c.value == noValue {
			return unlikely * unlikely
		}
	case grammar.WayOpenString:
		return w.weighQuote(way)
	}
	return 1
}

// moreChance returns how likely the container at the cursor is to have another entry.
func (d *draft) moreChance() float32 {
	c, q := &d.cursor, &d.prompt.question
	more := offers(d.outlook, grammar.WayMore)
	if more == nil || offers(d.outlook, grammar.WayClose) == nil {
		return 0.9
	}
	if d.outlook.Object == 0 { // an array, or an object that names no key
		switch {
		case !c.found.isLast:
			return 0.55
		case q.listGoesOn(&c.found):
			return 0.8
		}
		return 0.2
	}
	if role, chance := d.usual(d.keyPlace(c, placeOfClose)); chance > 0 {
		if grammar.WayRole(role) == grammar.WayClose {
			return 1 - chance
		}
		return chance
	}
	has, lacks := mentions(q, more.Name)
	switch {
	case more.Name == "" || more.Skipped:
		return 0.1
	case more.Required || d.outlook.IsEmpty:
		return 0.9
	case has > 0 && lacks == 0:
		return 0.8
	case has > 0 || q.hasUnused(&c.found) || len(q.text) == 0:
		return 0.65
	}
	return 0.45
}

// weighKey gives each key a share of what those before it have left. A habit outweighs that.
func (w *weigher) weighKey(way *grammar.Way) float32 {
	share := float32(optionalShare)
	if way.Required {
		share = 0.97
	} else if has, _ := mentions(&w.prompt.question, way.Name); has > 0 {
		share = 0.85
	}
	weight := max(share*w.keyShare, unlikely*unlikely)
	w.keyShare *= 1 - share
	if key, chance := w.usual(w.keyPlace(&w.cursor, placeOfKey)); chance > 0 && key == uint16(hashOf(way.Name)) {
		weight += chance / (1 - chance)
	}
	return weight
}

// weighQuote weighs one of the ways in which a string may begin.
func (w *weigher) weighQuote(way *grammar.Way) float32 {
	switch {
	case offers(w.outlook, grammar.WayCharacters) != nil: // the style needs no quote
		return 0.1
	case w.cursor.quote != 0 && w.cursor.quote != way.Text[0]:
		return 0.3
	}
	return 2
}

// weighMember favours the listed values whose words the question has, and the one that this output had here before.
func (w *weigher) weighMember(way *grammar.Way) float32 {
	switch way.Name {
	case "true":
		return 0.5
	case "false":
		return 0.3
	case "null":
		return 0.1
	}
	weight := float32(1)
	if !w.hasSearched {
		w.earlier = w.own.longestMatch(w.text[:w.cursor.end])
		w.hasSearched = true
	}
	if w.earlier.length >= 2*keyBytes && bytes.HasPrefix(w.earlier.text[w.earlier.at:], way.Text) {
		weight = 4
	}
	has, lacks := mentions(&w.prompt.question, way.Text)
	for range has {
		weight *= 5
	}
	for range lacks {
		weight *= 0.8
	}
	return weight
}

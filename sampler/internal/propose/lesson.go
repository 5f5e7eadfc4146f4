package propose

import "logitgate/grammar"

// A lesson is what one piece shows of an output's structure. Nothing else is ever learned.
type lesson struct {
	// The choice of a key, of an object's end, or of reasoning. The place is 0 if there was none.
	place  uint64
	choice uint16

	// The blanks before the piece. The spacing is 0 if they show nothing.
	spacing spacing
	gap     gap
	inJSON  bool
	styled  bool
}

// lessonOf returns the lesson of a piece of a text that follows a cursor, whose outlook the output has.
func (o *Output) lessonOf(c *cursor, p piece, text []byte) (l lesson) {
	outlook := o.outlook
	if p.way == &otherWay {
		return l
	}
	// Blanks within a value are no spacing, and in a style those before a string may be a part of it.
	mayBeData := p.way.Role == grammar.WayCharacters || p.way.Role.IsFree() && c.value != noValue
	if isSpaced(c, outlook, p.way) && !mayBeData {
		l.gap = gapBefore(c, p.way)
		l.spacing = shownSpacing(text[c.end:][:p.blanks], l.gap, outlook)
		l.inJSON = outlook.InJSON
		l.styled = outlook.Styled
	}
	switch role := p.way.Role; {
	case outlook.InUnion: // which of its objects an output takes is a value
	case outlook.Object != 0 && role == grammar.WayKey:
		l.place = o.keyPlace(c, placeOfKey)
		l.choice = uint16(hashOf(p.way.Name))
	case outlook.Object != 0 && (role == grammar.WayMore || role == grammar.WayClose):
		l.place = o.keyPlace(c, placeOfClose)
		l.choice = uint16(role)
	case c.end == 0 && offers(outlook, grammar.WayReasoning) != nil:
		l.place = placeOfReasoning
		l.choice = toChoice(role == grammar.WayReasoning)
	}
	return l
}

// learn takes in the lesson of a piece that the model has written.
func (o *Output) learn(l lesson) {
	if l.place != 0 {
		o.noteOnce(l.place, l.choice)
	}
	if l.spacing == 0 {
		return
	}
	o.layout.add(l.gap, l.spacing, l.styled)
	if l.inJSON { // in another grammar blanks may be data
		o.noteOnce(spacingPlace(o.grammar, l.gap, l.styled), uint16(l.spacing))
		o.noteOnce(spacingPlace(o.kind, l.gap, l.styled), uint16(l.spacing))
	}
}

// A placeSet has a bit for each place in it. Places may share one, which only loses a lesson.
type placeSet [64]uint64

// noteOnce notes the output's first choice at a place. If every choice counted, a habit's sureness would tell how many
// items an array had.
func (o *Output) noteOnce(place uint64, choice uint16) {
	word, bit := &o.noted[place/64%uint64(len(o.noted))], uint64(1)<<(place%64)
	if *word&bit == 0 {
		*word |= bit
		o.note(place, choice)
	}
}

package propose

import (
	"bytes"

	"logitgate/grammar"
)

const (
	// maxBehind is the most text that the cursor follows at once. After a longer replay it begins anew at the end.
	maxBehind = 2 << 10
	// keptDepths is for how many open objects the cursor knows the last key.
	keptDepths = 8
	// noValue is cursor.value outside one.
	noValue = -1
)

// A cursor stands after a whole piece of a text. It is a value: a copy goes on by itself.
type cursor struct {
	at    grammar.Matcher
	end   int // of the piece, in the text
	value int // where the text of the model's own began that it stands in, or noValue

	role       grammar.WayRole // of the piece
	mark       mark            // with which the piece ends
	quote      byte            // the first byte of the last string's opening
	hasContent bool            // the output has more than reasoning and blanks

	hasNewKey bool               // no value has ended since the last named key
	key       string             // the last named key, with its quotes
	keys      [keptDepths]uint64 // by depth: the hash of the last named key
	found     found
}

func newCursor(at grammar.Matcher, end int) cursor {
	return cursor{at: at, end: end, value: noValue, hasContent: end > 0}
}

// shift makes the cursor's offsets those of a text that has so many more bytes at its start. A value whose start is cut
// off begins with that text.
func (c *cursor) shift(bytes int) {
	c.end += bytes
	if c.value != noValue {
		c.value = max(c.value+bytes, 0)
	}
}

// A piece is what the cursor takes in one move.
type piece struct {
	way    *grammar.Way
	blanks int // before the way's text, or the model's own
	end    int // in the text
}

// take moves the cursor past a piece of a text, if the grammar allows that. The outlook is the cursor's.
func (c *cursor) take(p piece, text []byte, outlook *grammar.Outlook, q *question) bool {
	if !c.at.Write(text[c.end:p.end]) {
		return false
	}
	role := p.way.Role
	switch {
	case role.IsFree() || role == grammar.WayInside:
		if c.value == noValue {
			c.value = c.end + p.blanks
		}
	case c.value != noValue:
		q.find(text[c.value:c.end], c.role == grammar.WayDigits, &c.found)
		c.value = noValue
		c.hasNewKey = false
	}
	if role == grammar.WayKey {
		c.hasNewKey = true
		c.key = p.way.Name
		c.keys[outlook.Depth%keptDepths] = hashOf(c.key)
	}
	if role == grammar.WayOpenString {
		c.quote = p.way.Text[0]
	}
	c.role = role
	c.mark = markAfter(p.way, outlook)
	c.hasContent = !outlook.Reasons && role != grammar.WayReasoning
	c.end = p.end
	return true
}

// takesBlanks reports whether blanks at the cursor are spacing, and no part of a value.
func (c *cursor) takesBlanks(outlook *grammar.Outlook) bool {
	return outlook.Blanks && (c.value == noValue || c.role == grammar.WayDigits)
}

// maxGuessed bounds the pieces that are kept of a draft.
const maxGuessed = 16

// A guessedPiece is a piece of a draft, as the cursor after it and what it would teach.
type guessedPiece struct {
	after  cursor
	lesson lesson
}

// skipGuessed moves the cursor over the pieces of the last draft that the model has written.
func (o *Output) skipGuessed() {
	if o.isLost {
		return
	}
	text, agreed := o.own.text[o.cursor.end:], 0
	for agreed < min(len(text), len(o.guessedText)) && text[agreed] == o.guessedText[agreed] {
		agreed++
	}
	agreed += o.cursor.end
	// Only the byte after a piece shows that the model has not written a longer one.
	for i := 0; i < len(o.guessed) && o.guessed[i].after.end < agreed; i++ {
		o.learn(o.guessed[i].lesson)
		o.cursor = o.guessed[i].after
	}
}

// follow moves the output's cursor over the text that the model has written, and learns from it. The matcher is the one
// at the end of that text.
func (o *Output) follow(at grammar.Matcher) {
	c, text := &o.cursor, o.own.text
	isLost := o.isLost || len(text)-c.end > maxBehind
	for !isLost && c.end < len(text) {
		if !c.at.Look(o.outlook) {
			isLost = true
			break
		}
		p, isWhole := o.readPiece()
		if !isWhole {
			break
		}
		o.learn(o.lessonOf(c, p, text))
		isLost = !c.take(p, text, o.outlook, &o.prompt.question)
	}
	o.isLost = false
	if isLost {
		*c = newCursor(at, len(text))
	}
	if c.end == len(text) {
		c.at = at // which also knows what only tokens show, such as a limit on reasoning
	}
}

// otherWay stands for a byte that no way of the outlook begins with.
var otherWay = grammar.Way{Role: grammar.WayMember}

// readPiece returns the piece that the text has at the cursor, unless that has only begun.
func (o *Output) readPiece() (p piece, isWhole bool) {
	c := &o.cursor
	rest := o.own.text[c.end:]
	blanks := 0
	if c.takesBlanks(o.outlook) {
		blanks = leadingBlanks(rest)
	}
	var free *grammar.Way
	for i := range o.outlook.Ways {
		way := &o.outlook.Ways[i]
		if way.Role.IsFree() {
			free = way
			continue
		}
		before := blanks
		if isBlank(way.Text[0]) {
			before = 0
		}
		switch written, end := rest[before:], c.end+before+len(way.Text); {
		case len(written) < len(way.Text) && bytes.HasPrefix(way.Text, written):
			return piece{}, false
		case end > p.end && bytes.HasPrefix(written, way.Text):
			p = piece{way: way, blanks: before, end: end}
		}
	}
	switch {
	case p.way != nil:
		return p, true
	case blanks == len(rest):
		return piece{}, false
	case free == nil:
		return piece{way: &otherWay, blanks: blanks, end: c.end + blanks + 1}, true
	}
	return piece{way: free, blanks: blanks, end: c.end + blanks + o.freeLength(free, rest[blanks:])}, true
}

// freeLength returns how much of a text is surely the model's own: its first byte, and the others up to one at which
// another way might begin.
func (o *Output) freeLength(free *grammar.Way, text []byte) int {
	for i := 1; i < len(text); i++ {
		if !isWordByte(text[i]) && (text[i] != ' ' || free.Role == grammar.WayDigits) {
			return i
		}
	}
	return len(text)
}

// offers returns the outlook's first way with a role, or nil.
func offers(outlook *grammar.Outlook, role grammar.WayRole) *grammar.Way {
	for i := range outlook.Ways {
		if outlook.Ways[i].Role == role {
			return &outlook.Ways[i]
		}
	}
	return nil
}

package propose

import (
	"bytes"
	"slices"

	"logitgate/grammar"
	"logitgate/sampler/internal/split"
)

// A draft is the text that is being proposed. It is written after the output's own, in a copy of that text's end.
type draft struct {
	*Output
	cursor   cursor // in text
	text     []byte
	start    int  // where the output ends in text
	hasEnded bool // the value at the cursor is whole

	chance  float32 // that the model writes all of the text
	chances []chanceAt

	splitter *split.Splitter
	tokens   []int32
	split    int // where they end in text
}

// A chanceAt is the chance of a draft's text up to an offset.
type chanceAt struct {
	end    int
	chance float32
}

const (
	// context is how much of the output before its cursor a draft has, which is enough for any match.
	context = 2 * maxMatch
	// lookahead is how many bytes must follow a word before its end is certain.
	lookahead = 2
	// piecesPerToken bounds the pieces of a draft. A token such as "}]}," has several.
	piecesPerToken = 6
)

// write returns the tokens of a new draft.
func (d *draft) write(o *Output, limit int, leastChance float32) []int32 {
	dropped := max(o.cursor.end-context, 0)
	*d = draft{
		Output: o, cursor: o.cursor, text: append(d.text[:0], o.own.text[dropped:]...),
		chance: 1, chances: d.chances[:0], splitter: o.splitter(), tokens: d.tokens[:0],
	}
	d.cursor.end -= dropped
	if d.cursor.value != noValue {
		d.cursor.value = max(d.cursor.value-dropped, 0)
	}
	d.start = len(d.text)
	d.split = d.start

	for range piecesPerToken * limit {
		if d.chance < leastChance || len(d.tokens) >= limit || !d.addPiece() {
			break
		}
		if len(d.text)-d.start > 2*limit { // or else it is too short to have enough tokens
			d.splitWords(lookahead, limit)
		}
	}
	d.splitWords(0, limit)
	return d.likelyTokens(limit, leastChance)
}

// splitWords adds the tokens of the words that have at least so many bytes after them, until there are enough.
func (d *draft) splitWords(spare, limit int) {
	for d.split < len(d.text) && len(d.tokens) < limit {
		rest := d.text[d.split:]
		length := d.splitter.Word(rest)
		if length+spare > len(rest) {
			return
		}
		tokens, ok := d.splitter.AppendWord(d.tokens, rest[:length])
		if !ok {
			return
		}
		d.tokens = tokens
		d.split += length
	}
}

// likelyTokens returns the first tokens, as far as their chance is high enough.
func (d *draft) likelyTokens(limit int, leastChance float32) []int32 {
	end, chances := d.start, d.chances
	for i, token := range d.tokens {
		end += len(d.vocabulary.Bytes(token))
		for chances[0].end < end {
			chances = chances[1:]
		}
		if i == limit || chances[0].chance < leastChance {
			return d.tokens[:i]
		}
	}
	return d.tokens
}

// addChance notes that the text's last bytes have a chance, given those before them.
func (d *draft) addChance(chance float32) {
	d.chance *= chance
	d.chances = append(d.chances, chanceAt{len(d.text), d.chance})
}

// addPiece writes the likeliest next piece, and reports whether the draft can go on.
func (d *draft) addPiece() bool {
	c := &d.cursor
	if !c.at.Look(&d.outlook) {
		return false
	}
	pending := d.text[c.end:]
	if free := d.freeWay(); free != nil && c.value != noValue && len(pending) == 0 && !d.hasEnded {
		return d.continueValue(free)
	}
	way, chance := d.choose(pending)
	if way == nil {
		return false
	}
	d.hasEnded = false
	if way.Role.IsFree() {
		d.addChance(d.addBlanks(way, pending))
		return d.beginValue(way, chance)
	}
	return d.addWay(way, pending, chance)
}

func (d *draft) freeWay() *grammar.Way {
	if i := slices.IndexFunc(d.outlook.Ways, func(w grammar.Way) bool { return w.Role.IsFree() }); i >= 0 {
		return &d.outlook.Ways[i]
	}
	return nil
}

// addWay writes what is not yet written of a way and the blanks before it.
func (d *draft) addWay(way *grammar.Way, pending []byte, chance float32) bool {
	c, length := &d.cursor, len(d.text)
	blanks := d.blanksBefore(way, pending)
	if blanks == len(pending) {
		chance *= d.addBlanks(way, pending)
	}
	added := len(d.text) - length
	d.text = append(d.text, way.Text[len(pending)-blanks:]...)
	ok := d.take(way, blanks+added)
	// The grammar may forbid these blanks, or demand a space.
	for _, other := range [...]string{"", " "} {
		if !ok && len(pending) == 0 && c.takesBlanks(&d.outlook) {
			d.text = append(append(d.text[:length], other...), way.Text...)
			ok = d.take(way, len(other))
		}
	}
	if !ok {
		d.text = d.text[:length]
		return false
	}
	d.addChance(chance)
	return true
}

// take moves the cursor to the end of the text, which is a piece with so many blanks, if the grammar allows that.
func (d *draft) take(way *grammar.Way, blanks int) bool {
	return d.cursor.take(piece{way: way, blanks: blanks, end: len(d.text)}, d.text, &d.outlook, &d.prompt.question)
}

// isSpaced reports whether blanks may come between the cursor and a way.
func (d *draft) isSpaced(way *grammar.Way) bool {
	return d.cursor.takesBlanks(&d.outlook) && (len(way.Text) == 0 || !isBlank(way.Text[0]))
}

// blanksBefore returns how much of the pending text would be blanks before a way.
func (d *draft) blanksBefore(way *grammar.Way, pending []byte) int {
	if !d.isSpaced(way) {
		return 0
	}
	return leadingBlanks(pending)
}

// appendBlanks appends the likely blanks before a way, and returns their chance too.
func (d *draft) appendBlanks(text []byte, way *grammar.Way) ([]byte, float32) {
	if !d.isSpaced(way) {
		return text, 1
	}
	g := gapBefore(&d.cursor, way)
	s, chance := d.likelySpacing(g)
	return s.appendTo(text, g.level(&d.outlook)), chance
}

// addBlanks writes the likely blanks before a way, less those that are pending, and returns their chance.
func (d *draft) addBlanks(way *grammar.Way, pending []byte) float32 {
	length := len(d.text)
	text, chance := d.appendBlanks(d.text, way)
	// After a line break that was not expected, the usual indents are the next best guesses.
	level := gapBefore(&d.cursor, way).level(&d.outlook)
	for _, width := range [...]spacing{2, 4} {
		if len(pending) > 0 && !bytes.HasPrefix(text[length:], pending) {
			text = (newLine | perLevel | width).appendTo(text[:length], level)
			chance = 0.7
		}
	}
	if bytes.HasPrefix(text[length:], pending) {
		d.text = slices.Delete(text, length, length+len(pending))
	}
	return chance
}

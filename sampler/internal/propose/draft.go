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
	dropped  int  // how much of the output's text it lacks, or -1 if it has a dropped space before that
	start    int  // where the output ends in text
	hasEnded bool // the value at the cursor is whole

	chance  float32 // that the model writes all of the text
	chances []chanceAt

	splitter *split.Splitter
	limit    int // of tokens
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
	// longWay is the length above which following a way costs more than splitting it.
	longWay = 4
)

// write returns the tokens of a new draft.
func (d *draft) write(o *Output, limit int, leastChance float32) []int32 {
	dropped := max(o.cursor.end-context, 0)
	*d = draft{
		Output: o, cursor: o.cursor, dropped: dropped, limit: limit,
		text:   append(d.text[:0], o.own.text[dropped:]...),
		chance: 1, chances: d.chances[:0], splitter: o.splitter(), tokens: d.tokens[:0],
	}
	d.cursor.shift(-dropped)
	clear(o.guessed)
	o.guessed = slices.Grow(o.guessed[:0], maxGuessed)
	d.start = len(d.text)
	d.split = d.start
	if o.Len() == 0 && o.first.DropsSpace() {
		d.addDroppedSpace()
	}

	for range piecesPerToken * limit {
		if d.chance < leastChance || d.isFull() || !d.addPiece() {
			break
		}
	}
	o.guessedText = append(o.guessedText[:0], d.text[o.cursor.end-d.dropped:]...)
	if len(d.chances) == 0 {
		return nil
	}
	d.splitWords(0)
	return d.likelyTokens(leastChance)
}

// addDroppedSpace begins an empty draft with the space that the model writes, and that the grammar never sees.
func (d *draft) addDroppedSpace() {
	d.text = append(d.text, ' ')
	d.dropped--
	d.cursor.shift(1)
}

// isFull reports whether the text has all the tokens that are wanted, however it goes on.
func (d *draft) isFull() bool {
	d.splitWords(lookahead)
	return len(d.tokens) >= d.limit
}

// splitWords adds the tokens of the words that have at least so many bytes after them, until there are enough.
func (d *draft) splitWords(spare int) {
	for d.split+spare < len(d.text) && len(d.tokens) < d.limit {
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
func (d *draft) likelyTokens(leastChance float32) []int32 {
	end, chances := d.start, d.chances
	for i, token := range d.tokens {
		end += len(d.vocabulary.Bytes(token))
		for chances[0].end < end {
			chances = chances[1:]
		}
		if i == d.limit || chances[0].chance < leastChance {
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
	if !c.at.Look(d.outlook) {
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
	if added == 0 && len(way.Text) > longWay && d.isFull() {
		d.addChance(chance)
		return false // nothing follows it, so the cursor need not
	}
	ok := d.take(way, blanks+added)
	// The grammar may forbid these blanks, or demand a space.
	for _, other := range [...]string{"", " "} {
		if !ok && len(pending) == 0 && c.takesBlanks(d.outlook) {
			d.cut(length)
			d.text = append(append(d.text, other...), way.Text...)
			ok = d.take(way, len(other))
		}
	}
	if !ok {
		d.cut(length)
		return false
	}
	d.addChance(chance)
	return true
}

// cut takes back the text beyond a length.
func (d *draft) cut(length int) {
	d.text = d.text[:length]
	if d.split+lookahead > length {
		d.tokens = d.tokens[:0]
		d.split = d.start
	}
}

// take moves the cursor to the end of the text, which is a piece with so many blanks, if the grammar allows that.
func (d *draft) take(way *grammar.Way, blanks int) bool {
	p := piece{way: way, blanks: blanks, end: len(d.text)}
	l := d.lessonOf(&d.cursor, p, d.text)
	if !d.cursor.take(p, d.text, d.outlook, &d.prompt.question) {
		return false
	}
	if len(d.guessed) < maxGuessed {
		d.guessed = append(d.guessed, guessedPiece{d.cursor, l})
		d.guessed[len(d.guessed)-1].after.shift(d.dropped)
	}
	return true
}

// blanksBefore returns how much of the pending text would be blanks before a way.
func (d *draft) blanksBefore(way *grammar.Way, pending []byte) int {
	if !isSpaced(&d.cursor, d.outlook, way) {
		return 0
	}
	return leadingBlanks(pending)
}

// appendBlanks appends the likely blanks before a way, and returns their chance too.
func (d *draft) appendBlanks(text []byte, way *grammar.Way) ([]byte, float32) {
	if !isSpaced(&d.cursor, d.outlook, way) {
		return text, 1
	}
	g := gapBefore(&d.cursor, way)
	s, chance := d.likelySpacing(g)
	return s.appendTo(text, g.level(d.outlook)), chance
}

// addBlanks writes the likely blanks before a way, less those that are pending, and returns their chance.
func (d *draft) addBlanks(way *grammar.Way, pending []byte) float32 {
	length := len(d.text)
	text, chance := d.appendBlanks(d.text, way)
	// After a line break that was not expected, the usual indents are the next best guesses.
	level := gapBefore(&d.cursor, way).level(d.outlook)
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

package propose

import (
	"bytes"

	"logitgate/grammar"
)

// A mark is what stands on one side of some blanks, as far as that decides them.
type mark uint8

const (
	atStart mark = iota
	aValue
	aKey
	aBrace
	aBracket
	aComma
	aColon
	aTag
	aThought // the end of reasoning
	marks
)

// A gap is the room for blanks between two marks.
type gap struct{ before, after mark }

// markAfter returns the mark with which a way ends.
func markAfter(way *grammar.Way, outlook *grammar.Outlook) mark {
	switch {
	case len(way.Text) == 0:
		return aValue
	case outlook.Reasons && way.Role != grammar.WayReasoning:
		return aThought
	}
	switch way.Text[len(way.Text)-1] {
	case '{':
		return aBrace
	case '[':
		return aBracket
	case ',':
		return aComma
	case ':':
		return aColon
	case '>':
		return aTag
	case ' ', '\n', '(', '=':
		return atStart
	}
	return aValue
}

// gapBefore returns the gap between the cursor and a way.
func gapBefore(c *cursor, way *grammar.Way) gap {
	g := gap{c.mark, aValue}
	if way.Role == grammar.WayKey {
		g.after = aKey
	}
	if len(way.Text) == 0 || way.Role == grammar.WayOpenString || way.Role == grammar.WayKey {
		return g
	}
	switch way.Text[0] {
	case '"':
		g.after = aKey
	case '}':
		g.after = aBrace
	case ']':
		g.after = aBracket
	case ',':
		g.after = aComma
	case ':':
		g.after = aColon
	case '<':
		g.after = aTag
	}
	return g
}

func (g gap) opens() bool {
	return (g.before == aBrace || g.before == aBracket) && (g.after == aKey || g.after == aValue)
}

func (g gap) closes() bool { return g.before == aValue && (g.after == aBrace || g.after == aBracket) }

// level returns how many indents a line has that begins in the gap.
func (g gap) level(outlook *grammar.Outlook) int {
	switch {
	case outlook.Styled:
		return 0
	case g.closes():
		return max(outlook.Depth-1, 0)
	}
	return outlook.Depth
}

// A spacing is some line breaks, and then some spaces or tabs. It is packed to serve as a habit's choice.
type spacing uint16

const (
	maxWidth = 1<<6 - 1 // the lowest bits: how many spaces or tabs there are

	perLevel spacing = 1 << 6 // there are so many for each level of nesting
	inTabs   spacing = 1 << 7
	isKnown  spacing = 1 << 8 // every spacing has this bit
	oneLine  spacing = 1 << 9 // the highest bits: how many line breaks there are

	noBlanks = isKnown
	oneSpace = isKnown | 1
	newLine  = isKnown | oneLine

	maxLines = 3
)

// spacingOf returns the spacing of some blanks at a level, or 0 if they have another form.
func spacingOf(blanks []byte, level int) spacing {
	indent := bytes.TrimLeft(blanks, "\n")
	lines, width := len(blanks)-len(indent), len(indent)
	s := isKnown + spacing(lines)*oneLine
	if lines > 0 && level > 0 && width%level == 0 {
		s |= perLevel
		width /= level
	}
	if lines > maxLines || width > maxWidth || width > 0 && (indent[0] == '\r' || bytes.Count(indent, indent[:1]) != len(indent)) {
		return 0
	}
	if width > 0 && indent[0] == '\t' {
		s |= inTabs
	}
	return s | spacing(width)
}

// appendTo appends the blanks of the spacing at a level.
func (s spacing) appendTo(text []byte, level int) []byte {
	for range s / oneLine {
		text = append(text, '\n')
	}
	width, blank := int(s&maxWidth), byte(' ')
	if s&perLevel != 0 {
		width *= level
	}
	if s&inTabs != 0 {
		blank = '\t'
	}
	for range width {
		text = append(text, blank)
	}
	return text
}

// A layout is the spacings that one output has shown. Those that it has not are 0.
type layout struct {
	gaps        [marks][marks]spacing
	open, colon spacing // the first after an opening bracket, and the last after a colon
}

// implied returns the spacing that a gap has if the output's JSON is laid out in one way throughout, or 0.
func (l *layout) implied(g gap) spacing {
	switch {
	case g.before == aColon && l.open >= newLine:
		return oneSpace
	case g.before == aComma && l.open < newLine:
		return l.colon
	case g.before == aComma || g.opens() || g.closes():
		return l.open
	case g.before == aColon:
		return l.colon
	}
	return 0
}

// add notes the spacing of a gap.
func (l *layout) add(g gap, s spacing, styled bool) {
	l.gaps[g.before][g.after] = s
	if g.before == aColon {
		l.colon = s
	}
	if g.opens() && l.open == 0 && !styled {
		l.open = s
	}
}

// shownSpacing returns the spacing that some blanks show for a gap, or 0.
func shownSpacing(blanks []byte, g gap, outlook *grammar.Outlook) spacing {
	if len(blanks) == 0 {
		return noBlanks
	}
	level := g.level(outlook)
	s := spacingOf(blanks, level)
	if s >= newLine && level == 0 && outlook.Depth > 0 && !outlook.Styled {
		return 0 // the last line of indented JSON does not show the indent
	}
	return s
}

// isSpaced reports whether blanks may come between a cursor and a way of its outlook.
func isSpaced(c *cursor, outlook *grammar.Outlook, way *grammar.Way) bool {
	return c.takesBlanks(outlook) && (len(way.Text) == 0 || !isBlank(way.Text[0]))
}

func spacingPlace(owner uint64, g gap, styled bool) uint64 {
	return mix(owner, placeOfSpacing|uint64(g.before)<<8|uint64(g.after)<<16|uint64(toChoice(styled))<<24)
}

// The chances of a spacing, by what speaks for it.
const (
	shownChance   = 0.98
	impliedChance = 0.96
	usualChance   = 0.92
	layoutChance  = 0.65 // that a model writes a JSON document on one line
)

// likelySpacing returns the spacing of a gap at the output's outlook, and its chance. The output's own layout comes
// first, then the habits of its grammar, those of the model, and what most chat templates write.
func (o *Output) likelySpacing(g gap) (spacing, float32) {
	if s := o.layout.gaps[g.before][g.after]; s != 0 {
		return s, shownChance
	}
	if s := o.layout.implied(g); s != 0 {
		return s, impliedChance
	}
	common, chance := o.commonSpacing(g)
	for _, owner := range [...]uint64{o.grammar, o.kind} {
		// How many outputs have had a gap tells of their values, such as empty arrays. So the sureness is not used.
		switch s, known := o.usual(spacingPlace(owner, g, o.outlook.Styled)); {
		case known == 0:
		case spacing(s) == common:
			return common, max(chance, usualChance)
		default:
			return spacing(s), usualChance
		}
	}
	return common, chance
}

// commonSpacing returns what most chat templates write in a gap, and its chance.
func (o *Output) commonSpacing(g gap) (spacing, float32) {
	switch {
	case g.before == aThought:
		return newLine + oneLine, usualChance
	case g.before == aColon || g.before == aComma:
		return oneSpace, usualChance
	case g == gap{aTag, aTag}, o.outlook.Lines && (g == gap{aTag, aValue} || g == gap{aValue, aTag}):
		return newLine, usualChance
	case g == gap{aBrace, aKey} && o.kind == uint64(grammar.JSONSchema):
		return noBlanks, layoutChance
	}
	return noBlanks, shownChance
}

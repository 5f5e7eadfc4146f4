package jsonmachine

import (
	"slices"
	"strings"

	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
)

// This file keeps a unique text, which is a free key or an item of a unique array, apart from the texts that are
// taken: those used before in its container, and for a key, those of the table. Texts are compared in their
// canonical spelling.
//
// It is not enough to refuse a repeat at its last byte. If the only keys are "a" and "b", and "a" is taken, then
// "a without its closing quote is already a dead end. So while a text is the start of a taken one, each byte is
// followed by a search for an ending that is not taken.

// A uniqueText is the unique text in progress, as it was written.
type uniqueText struct {
	tail string
	head *chunk // what came before tail, once the text is long and unlike any taken one

	mayCollide bool // it is the start of a taken text, or may be; then tail is all of it
	anonymous  bool // it stands for any text that is not taken, and is not kept
}

// A chunk is a part of a long text.
type chunk struct {
	text   string
	before *chunk
	length int // with those before it
}

// maxTail bounds what is copied for each byte, which keeps the cost of a long text linear.
const maxTail = 128

func (u *uniqueText) length() int {
	if u.head == nil {
		return len(u.tail)
	}
	return u.head.length + len(u.tail)
}

func (u uniqueText) String() string {
	parts := []string{u.tail}
	for c := u.head; c != nil; c = c.before {
		parts = append(parts, c.text)
	}
	slices.Reverse(parts)
	return strings.Join(parts, "")
}

// extendText adds b to the unique text of s, if one of the readings needs it. They have just read b. It returns
// them without those that could only lead to taken texts.
func (t *stepper) extendText(s *State, readings []reading, b byte) []reading {
	keeper := 0
	for keeper < len(readings) && !readings[keeper].keepsText() {
		keeper++
	}
	if keeper == len(readings) {
		s.text = uniqueText{}
		return readings
	}
	f, text := s.frame, &s.text
	if text.anonymous {
		return readings
	}
	// A text that has parted from all taken ones never meets them again.
	mayHaveCollided := text.tail == "" || text.mayCollide
	if !text.mayCollide && len(text.tail) >= maxTail {
		text.head = &chunk{text.tail, text.head, text.length()}
		text.tail = ""
	}
	if named := &readings[0]; s.phase == inKey && !named.inLeaf() {
		// The text is the start of a named key. Slicing that saves an allocation.
		text.tail = named.lexeme.literals[named.lo][:named.offset]
		text.mayCollide = true
	} else {
		t.work.Spend(16 + len(text.tail)/8)
		text.tail += string([]byte{b})
		if mayHaveCollided {
			// A number is never cleared, since 1.0 equals 1 and is not the start of it.
			isNumber := readings[keeper].cursor.IsNumber()
			text.mayCollide = isNumber || f.mustDifferFromUnknown() || f.startsTaken(canonical(text.tail))
		}
	}
	if !text.mayCollide {
		return readings
	}
	return slices.DeleteFunc(readings, func(r reading) bool {
		return r.keepsText() && !t.hasUntakenEnding(f, r.lexeme, r.cursor, text.tail)
	})
}

// hasUntakenValue reports whether a value that is not taken in the frame meets the expectation.
func (t *stepper) hasUntakenValue(f *frame, e *expectation) bool {
	hasScalar := slices.ContainsFunc(t.lexemesOf(e), func(l *lexeme) bool {
		if l.literals != nil {
			return t.anyLiteral(f, l, 0, int32(len(l.literals)))
		}
		return t.hasUntakenEnding(f, l, l.start, "")
	})
	return hasScalar || t.hasUntakenContainer(f, e)
}

// hasUntakenEnding reports whether the leaf, which is at c after text, can finish it so that it is not taken.
func (t *stepper) hasUntakenEnding(f *frame, l *lexeme, c leaf.Cursor, text string) bool {
	return c.Endless() || t.searchEnding(f, l, c, text, map[string]bool{})
}

// searchEnding is hasUntakenEnding by a depth-first search. The prefixes that it has been through are in tried,
// so that it follows each only in the first of its spellings.
func (t *stepper) searchEnding(f *frame, l *lexeme, c leaf.Cursor, text string, tried map[string]bool) bool {
	t.work.Spend(8 + len(text)/4)
	prefix := canonical(text)
	switch {
	case c.Accepting() && !t.isRuledOut(f, l, prefix):
		return true
	case c.Closed() || c.BetweenCharacters() && tried[prefix]:
		return false
	case !c.IsNumber() && !f.startsTaken(prefix):
		// A leaf can always be finished, and here any ending will do.
		t.noteUntaken(f)
		return true
	case c.BetweenCharacters():
		tried[prefix] = true
	}
	t.work.Spend(64)
	for _, b := range t.Leaves.PlainBytes(c, &t.work) {
		if b == '.' && l.integers {
			continue // only zeros can follow, and they make no other number
		}
		next, ok := t.Leaves.Step(c, b, &t.work)
		if ok && t.searchEnding(f, l, next, text+string([]byte{b}), tried) {
			return true
		}
	}
	return false
}

// wholeText returns the canonical text that a unique reading has just ended, or unknownText.
func (t *stepper) wholeText(s *State, r *reading) string {
	switch {
	case !r.inLeaf():
		return r.lexeme.literals[r.lo]
	case s.text.anonymous:
		return unknownText
	}
	t.work.Spend(s.text.length() / 4)
	written := s.text.String()
	t.work.Spend(3 * strings.Count(written, `\`))
	return canonical(written)
}

// useText returns the frame's used set with a whole text, unless that is taken.
func (t *stepper) useText(f *frame, text string) (_ *usedSet, ok bool) {
	if text == unknownText {
		t.noteUntaken(f)
		return f.used.withAnonymous(), true
	}
	if t.isTaken(f, text) {
		return nil, false
	}
	return t.use(f, text), true
}

// use returns the frame's used set with one more text.
func (t *stepper) use(f *frame, text string) *usedSet {
	used := f.used.with(text)
	t.work.Spend(20 + 2*len(used.run))
	return used
}

// isTaken reports whether a canonical text is taken in the frame.
func (t *stepper) isTaken(f *frame, text string) bool {
	t.work.Spend(20)
	taken := f.taken()
	if taken.has(text) {
		return true
	}
	t.noteUntaken(f)
	return false
}

// noteUntaken is called whenever a text is judged not to be taken. That may be wrong if the frame has used an
// anonymous one.
func (t *stepper) noteUntaken(f *frame) {
	if f.mustDifferFromUnknown() {
		t.unsure = true
	}
}

// mustDifferFromUnknown reports whether the next text is compared with an anonymous one.
func (f *frame) mustDifferFromUnknown() bool {
	return f.taken().older.isAnonymous() || f.draft.isBlind()
}

// taken returns the texts that a unique one must differ from in the frame. The result is only for searching.
func (f *frame) taken() usedSet {
	switch {
	case f.table == nil:
		return usedSet{older: f.used}
	case f.draft != nil && len(f.pending) > 0: // a value of a compared object
		return usedSet{}
	}
	return usedSet{run: f.table.named.literals, older: f.used}
}

// startsTaken reports whether a text that is taken, or may lead to a taken item, begins with the canonical prefix.
func (f *frame) startsTaken(prefix string) bool {
	taken := f.taken()
	return taken.hasPrefix(prefix) || f.draft.isFamiliar() && f.draft.facts.hasPrefix(f.draft.next+prefix)
}

// inClearNumber reports whether s is in a unique number that cannot become a taken one, however it goes on.
func (s *State) inClearNumber() bool {
	if !s.text.mayCollide || !s.InNumber() || s.frame.mustDifferFromUnknown() {
		return false
	}
	mayBeZero := strings.Trim(s.text.tail, "-0.") == "" // whose sign is not in its canonical spelling
	return !mayBeZero && !s.frame.startsTaken(canonical(s.text.tail))
}

// collidingBytes returns a superset of the bytes after which an unfinished string is still the start of a taken one.
func collidingBytes(f *frame, text string) (set trie.ByteSet) {
	prefix := canonical(text)
	switch unfinishedEscape(text) {
	case "":
		set.Add('\\') // an escape can spell any character
	case `\`:
		// These two escapes have another canonical spelling. The rest show in the taken texts as they are written.
		set = trie.SetOf("u/")
		prefix += `\`
	default:
		return trie.AllBytes
	}
	taken := f.taken()
	taken.addNextBytes(&set, prefix)
	if f.draft.isFamiliar() {
		f.draft.facts.addNextBytes(&set, f.draft.next+prefix)
	}
	return set
}

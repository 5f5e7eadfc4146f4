package jsonmachine

import (
	"slices"
	"strings"

	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
)

// This file keeps a fresh text, which is a free key or an item of a unique array, apart from the texts
// that are taken: those used before in its container, and for a key, those of the table.

// typed is the fresh text in progress.
type typed struct {
	tail string
	head *chunk // what came before tail, once the text is long and unlike any taken one

	suspect   bool // it is the start of a taken text, or may be
	anonymous bool // it stands for any text that is not taken, and is not kept
}

type chunk struct {
	text   string
	before *chunk
}

// maxTail keeps the cost of a long text linear.
const maxTail = 128

func (t typed) String() string {
	parts := []string{t.tail}
	for c := t.head; c != nil; c = c.before {
		parts = append(parts, c.text)
	}
	slices.Reverse(parts)
	return strings.Join(parts, "")
}

// keepFresh notes a byte of a fresh text, and drops the ways that could only lead to taken ones.
func (t *stepper) keepFresh(s *State, ways []scalar, b byte) []scalar {
	i := 0
	for i < len(ways) && !ways[i].tracksText() {
		i++
	}
	if i == len(ways) {
		s.typed = typed{}
		return ways
	}
	f, text := s.frame, &s.typed
	if text.anonymous {
		return ways
	}
	first := text.tail == ""
	if !text.suspect && len(text.tail) >= maxTail {
		text.head = &chunk{text.tail, text.head}
		text.tail = ""
	}
	if named := &ways[0]; named.cursor.State == nil && s.phase == inKey {
		text.tail = named.lexeme.literals[named.lo][:named.depth]
		text.suspect = true
	} else if text.tail += string([]byte{b}); first || text.suspect {
		text.suspect = ways[i].cursor.IsNumber() || f.used.isAnonymous() || startsTaken(f, canonical(text.tail))
	}
	if !text.suspect {
		return ways
	}
	return slices.DeleteFunc(ways, func(way scalar) bool { return way.tracksText() && !t.canBeFresh(f, way.lexeme, way.cursor, text.tail) })
}

// canBeFresh reports whether the leaf can finish the text so that it is not a taken one.
func (t *stepper) canBeFresh(f *frame, l *lexeme, c leaf.Cursor, text string) bool {
	return c.Endless() || t.searchFresh(f, l, c, text, map[string]bool{})
}

// searchFresh tries the continuations of text. Tried holds the prefixes that it has been through, so that
// it follows each only in the first of its spellings.
func (t *stepper) searchFresh(f *frame, l *lexeme, c leaf.Cursor, text string, tried map[string]bool) bool {
	prefix := canonical(text)
	switch {
	case c.Accepting() && !t.isUsed(f, prefix):
		return true
	case c.Closed() || c.BetweenCharacters() && tried[prefix]:
		return false
	case !c.IsNumber() && !startsTaken(f, prefix):
		t.unsure = t.unsure || f.used.isAnonymous()
		return true
	case c.BetweenCharacters():
		tried[prefix] = true
	}
	t.work.Spend(32)
	for _, b := range t.Leaves.PlainBytes(c) {
		if b == '.' && l.integers {
			continue // only zeros can follow, and they make no other number
		}
		if next, ok := t.Leaves.Step(c, b); ok && t.searchFresh(f, l, next, text+string([]byte{b}), tried) {
			return true
		}
	}
	return false
}

// hasUnused reports whether the choice has a value that the frame has not used.
func (t *stepper) hasUnused(f *frame, c *choice) bool {
	return slices.ContainsFunc(t.lexemesOf(c), func(l *lexeme) bool {
		if l.literals != nil {
			return t.anyLiteral(f, l, 0, int32(len(l.literals)))
		}
		return t.canBeFresh(f, l, l.start, "")
	})
}

// use returns the frame's used set with the text that the way has read, unless that is taken.
func (t *stepper) use(s *State, way *scalar) (*usedSet, bool) {
	f := s.frame
	if way.cursor.State == nil {
		return f.used.with(way.lexeme.literals[way.lo]), true
	}
	if s.typed.anonymous {
		t.unsure = t.unsure || f.used.isAnonymous()
		return f.used.withAnonymous(), true
	}
	text := canonical(s.typed.String())
	if t.isUsed(f, text) {
		return nil, false
	}
	return f.used.with(text), true
}

func (t *stepper) isUsed(f *frame, text string) bool {
	t.work.Spend(2)
	if taken := f.taken(); taken.has(text) {
		return true
	}
	t.unsure = t.unsure || f.used.isAnonymous()
	return false
}

// taken returns the texts that a fresh one must differ from in the frame.
func (f *frame) taken() usedSet {
	if f.table == nil {
		return usedSet{older: f.used}
	}
	return usedSet{run: f.table.named.literals, older: f.used}
}

func startsTaken(f *frame, prefix string) bool {
	taken := f.taken()
	for u := &taken; u != nil; u = u.older {
		run := u.run
		if i, _ := slices.BinarySearch(run, prefix); i < len(run) && strings.HasPrefix(run[i], prefix) {
			return true
		}
	}
	return false
}

// suspectBytes returns a superset of the bytes after which a suspect string is still suspect.
func suspectBytes(f *frame, text string) (set trie.ByteSet) {
	prefix := canonical(text)
	switch rest := unfinished(text); {
	case rest == `\`:
		set = trie.SetOf("u/")
		prefix = prefix + rest
	case rest != "":
		return trie.AllBytes
	default:
		set.Add('\\')
	}
	depth := int32(len(prefix))
	taken := f.taken()
	for u := &taken; u != nil; u = u.older {
		run := u.run
		lo, _ := slices.BinarySearch(run, prefix)
		hi, _ := slices.BinarySearch(run[lo:], prefix+"\xff")
		for at, end := int32(lo), int32(lo+hi); at < end; {
			b := run[at][depth]
			set.Add(b)
			at = firstFrom(run, at, end, depth, int(b)+1)
		}
	}
	return set
}

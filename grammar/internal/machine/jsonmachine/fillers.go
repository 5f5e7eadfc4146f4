package jsonmachine

import (
	"slices"
	"strings"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/leaf"
)

// A filler is a key or an item that an ending writes only to make its container large enough, and that must differ
// from the others. This file lists them ahead of use, in their canonical spelling. A list as long as the container
// must be always has one that is not taken, so its longest entry bounds them all.

const (
	// maxFillers bounds a list. Past it an ending searches for each filler.
	maxFillers = 2048
	// shortFillers is how many entries before the first that is sure to be free are tried, since they are shorter.
	shortFillers = 16
)

// plainFirst is the printable bytes that need no escape, with those that make long tokens first.
const plainFirst = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ-._ !#$%&'()*+,/:;<=>?@[]^`{|}~"

// filler returns an entry of the list that is not taken in the frame, or "".
func (t *suggester) filler(f *frame, fillers []string) string {
	taken, _ := f.used.extent()
	for i := range fillers {
		if text := fillers[(max(taken-shortFillers, 0)+i)%len(fillers)]; !t.isTaken(f, text) {
			return text
		}
	}
	return ""
}

// listItems returns up to count distinct scalars of a value, the shortest first.
func (t *suggester) listItems(v *normal.Value, count int) (all []string) {
	for _, l := range t.lexemesOf(t.expect(expectationKey{value: v, unique: true})) {
		if l.literals != nil {
			t.work.Spend(len(l.literals))
			all = append(all, l.literals...)
		} else {
			all = append(all, t.listTexts(l, count)...)
		}
	}
	return shortestOf(all, count)
}

// shortestOf returns up to count distinct texts, the shortest first.
func shortestOf(texts []string, count int) []string {
	seen := map[string]bool{}
	texts = slices.DeleteFunc(texts, func(text string) bool {
		repeats := seen[text]
		seen[text] = true
		return repeats
	})
	slices.SortStableFunc(texts, func(a, b string) int { return len(a) - len(b) })
	return slices.Clone(texts[:min(count, len(texts))])
}

// A variant is a whole text of a leaf, which has been made to differ from an earlier one in its first fixed bytes.
type variant struct {
	text   string
	fixed  int
	cursor leaf.Cursor // after those
}

// listTexts returns up to count distinct short texts of a leaf. It begins with the shortest, and gets more by
// changing one byte of a text that it has, and ending as soon as it can from there.
func (t *suggester) listTexts(l *lexeme, count int) []string {
	var texts []string
	var variants []variant
	seen := map[string]bool{}
	add := func(start string, c leaf.Cursor) {
		ending, ok := t.endLeaf(c)
		if !ok {
			return
		}
		t.work.Spend(32 + len(start)/8)
		variants = append(variants, variant{start + ending, len(start), c})
		if text := canonical(start + ending); !seen[text] {
			seen[text] = true
			texts = append(texts, text)
		}
	}
	// The order is only roughly by length, and many spellings of a number are equal.
	enough := func() bool { return len(texts) >= count+shortFillers || len(variants) >= 4*(count+shortFillers) }

	add("", l.start)
	for i := 0; i < len(variants) && !enough(); i++ {
		v := variants[i]
		for offset, c := range slices.Backward(t.cursorsAlong(v)) {
			offset += v.fixed
			for _, b := range t.fillerBytes(l, c) {
				if enough() || offset < len(v.text) && b == v.text[offset] {
					continue
				}
				if next, ok := t.Leaves.Step(c, b, &t.work); ok {
					add(v.text[:offset]+string([]byte{b}), next)
				}
			}
			if enough() {
				break
			}
		}
	}
	return shortestOf(texts, count)
}

// cursorsAlong returns the cursor after the fixed bytes of a variant, and after each later one.
func (t *suggester) cursorsAlong(v variant) []leaf.Cursor {
	t.work.Spend(2 * len(v.text))
	cursors := []leaf.Cursor{v.cursor}
	for _, b := range []byte(v.text[v.fixed:]) {
		next, _ := t.Leaves.Step(cursors[len(cursors)-1], b, &t.work)
		cursors = append(cursors, next)
	}
	return cursors
}

// fillerBytes returns the bytes with which a text may be varied at a cursor: printable ones, if it takes any.
func (t *suggester) fillerBytes(l *lexeme, c leaf.Cursor) []byte {
	t.work.Spend(64)
	plain := string(t.Leaves.PlainBytes(c, &t.work))
	bytes := slices.DeleteFunc([]byte(plainFirst), func(b byte) bool {
		return strings.IndexByte(plain, b) < 0 || b == '.' && l.integers
	})
	if len(bytes) > 0 || c.IsNumber() {
		return bytes
	}
	return slices.DeleteFunc([]byte(plain), func(b byte) bool { return b == '"' || b == '\\' })
}

// endLeaf returns the ending of a string or a number that need not differ from any other.
func (t *suggester) endLeaf(c leaf.Cursor) (_ string, ok bool) {
	var best cheapest
	whole := &lexeme{expectation: t.root.pending[0]}
	t.offerValue(&best, State{frame: t.root, phase: inValue, reading: reading{lexeme: whole, cursor: c}})
	return best.text, best.found
}

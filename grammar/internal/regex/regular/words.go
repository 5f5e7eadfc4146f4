package regular

import (
	"hash/maphash"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"
	"unsafe"
)

var wordSeed = maphash.MakeSeed()

// words is a node of the trie that a sorted list of texts implies. Derivatives share the list, so a set of texts costs
// nothing per character until it is read.
type words struct {
	texts  []string // sorted and distinct, with the same first offset bytes
	counts []int32  // the characters in each text
	offset int      // the bytes read
	depth  int32    // the characters read
	hash   uint64
	folds  bool // see Expr.Folds
}

// Literal returns the expression for exactly text.
func (s *Store) Literal(text string) *Expr { return s.OneOf([]string{text}) }

// Spelling returns the one text that e matches, if e is what is left of a literal, and otherwise "".
func (e *Expr) Spelling() string {
	if e.op != opWords || len(e.words.texts) != 1 {
		return ""
	}
	return e.words.texts[0][e.words.offset:]
}

// AfterFirst returns what is left of an expression with a Spelling after its first character.
func (s *Store) AfterFirst(e *Expr) *Expr {
	s.lock()
	defer s.unlock()
	return s.oneOf(e.words.after(e.words.next(0)))
}

// OneOf returns the expression for any one of texts. A text that is not UTF-8 matches nothing.
func (s *Store) OneOf(texts []string) *Expr {
	texts = slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !utf8.ValidString(text) })
	slices.Sort(texts)
	texts = slices.Compact(texts)
	w := &words{texts: texts, counts: make([]int32, len(texts)), folds: true}
	for i, text := range texts {
		s.Charge(creationWork/2 + len(text))
		texts[i] = strings.Clone(text) // it may be part of a large document
		w.counts[i] = int32(utf8.RuneCountInString(text))
		w.hash = mix(w.hash, maphash.String(wordSeed, text))
		for _, c := range text {
			w.folds = w.folds && folds([]Range{{c, c}})
		}
	}
	s.lock()
	defer s.unlock()
	return s.oneOf(w)
}

func (s *Store) oneOf(w *words) *Expr {
	switch {
	case len(w.texts) == 0:
		return s.nothing
	case len(w.texts) == 1 && w.counts[0] == w.depth:
		return s.empty
	case len(w.texts) == 1 && w.counts[0] == w.depth+1:
		// As a class, one character can be fused with others.
		return s.class([]Range{{w.next(0), w.next(0)}})
	}
	s.work += len(w.texts)
	return s.intern(form{op: opWords, words: w})
}

// next returns the next character of text i, or -1 at its end.
func (w *words) next(i int) rune {
	if len(w.texts[i]) == w.offset {
		return -1
	}
	c, _ := utf8.DecodeRuneInString(w.texts[i][w.offset:])
	return c
}

// from returns the index of the first text whose next character is at least c.
func (w *words) from(c rune) int {
	return sort.Search(len(w.texts), func(i int) bool { return w.next(i) >= c })
}

// after returns the node that c leads to, or nil.
func (w *words) after(c rune) *words {
	lo, hi := w.from(c), w.from(c+1)
	if lo == hi {
		return nil
	}
	return &words{
		texts:  w.texts[lo:hi],
		counts: w.counts[lo:hi],
		offset: w.offset + utf8.RuneLen(c),
		depth:  w.depth + 1,
		hash:   mix(w.hash, uint64(c)),
		folds:  w.folds,
	}
}

// initials returns the distinct next characters, in order.
func (w *words) initials() []rune {
	var initials []rune
	for i := w.from(0); i < len(w.texts); i = w.from(w.next(i) + 1) {
		initials = append(initials, w.next(i))
	}
	return initials
}

func (w *words) lengths() (shortest, longest int32) {
	return slices.Min(w.counts) - w.depth, slices.Max(w.counts) - w.depth
}

func (w *words) equal(v *words) bool { return w.offset == v.offset && slices.Equal(w.texts, v.texts) }

// bytes returns what w keeps alive, charging the shared list to the root.
func (w *words) bytes() int64 {
	if w == nil {
		return 0
	}
	size := int64(unsafe.Sizeof(*w))
	if w.offset == 0 {
		for _, text := range w.texts {
			size += int64(len(text)) + 20
		}
	}
	return size
}

package split

import (
	"unicode"
	"unicode/utf8"
)

// maxWord bounds a word, whose merging takes quadratic time. A longer run is cut.
const maxWord = 64

// rules are the points on which tokenizers differ. Each shows in the tokens that a vocabulary has.
type rules struct {
	digits          int  // the most in a word
	spacedNumbers   bool // a space joins the number after it
	indentsNewlines bool // a line break and the indent after it are one word
	wholeIndents    bool // the last space of an indent does not join the word after it
	mergesBytes     bool // merging begins from bytes, and not from characters
}

func (s *Splitter) findRules() rules {
	has := func(text string) bool { return s.find([]byte(text)) != none }
	r := rules{digits: 3, spacedNumbers: has(" 1"), indentsNewlines: has("\n   "), mergesBytes: has("\xe2\x80")}
	if has("2000") {
		r.digits = maxWord
	}
	_, r.wholeIndents = s.vocabulary.Added("▁▁")
	return r
}

// A class is a kind of character.
type class uint8

const (
	nothing class = iota // the end of the text, or an added token
	letter
	digit
	sign
	space
	newline
)

func isASCIILetter(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' }

// classAt returns the class and the length of a text's first character.
func (s *Splitter) classAt(text []byte) (class, int) {
	if len(text) == 0 {
		return nothing, 0
	}
	if isASCIILetter(text[0]) {
		return letter, 1
	}
	if _, length := s.addedAt(text); length > 0 {
		return nothing, length
	}
	switch r, size := utf8.DecodeRune(text); {
	case r == '\n' || r == '\r':
		return newline, size
	case unicode.IsSpace(r):
		return space, size
	case unicode.IsNumber(r):
		return digit, size
	case unicode.IsLetter(r) || r == utf8.RuneError: // a text may begin inside a character
		return letter, size
	default:
		return sign, size
	}
}

// skip returns the end of the run of one class that begins at an offset, or the first character's end past limit.
func (s *Splitter) skip(text []byte, at int, c class, limit int) int {
	for at < limit {
		next, size := s.classAt(text[at:])
		if next != c {
			break
		}
		at += size
	}
	return at
}

// Word returns the length of a text's first word. No token reaches across the end of a word. A word that ends less than
// two characters before the end of the text may change if the text goes on.
func (s *Splitter) Word(text []byte) int {
	first, size := s.classAt(text)
	if first == nothing {
		return size
	}
	if length := contraction(text); length > 0 {
		return length
	}
	second, _ := s.classAt(text[size:])
	switch {
	case first == letter, second == letter && (first == sign || first == space):
		return s.skip(text, size, letter, maxWord)
	case first == digit:
		return s.skip(text, size, digit, s.digits)
	case text[0] == ' ' && second == digit && s.spacedNumbers:
		return s.skip(text, size, digit, maxWord)
	case first == sign, text[0] == ' ' && second == sign:
		end := s.skip(text, size, sign, maxWord)
		if s.indentsNewlines {
			return end
		}
		return s.skip(text, end, newline, maxWord)
	}
	return s.blankWord(text)
}

// contraction returns the length of an English ending such as 's or 'll at the start of a text, or 0.
func contraction(text []byte) int {
	if len(text) < 2 || text[0] != '\'' {
		return 0
	}
	for _, ending := range [...]string{"s", "t", "m", "d", "re", "ve", "ll"} {
		if len(text) > len(ending) && text[1]|0x20 == ending[0] && text[len(ending)]|0x20 == ending[len(ending)-1] {
			return 1 + len(ending)
		}
	}
	return 0
}

// blankWord is Word for a text that begins with blanks.
func (s *Splitter) blankWord(text []byte) int {
	var end, last, afterNewline int
	c, size := s.classAt(text)
	for (c == space || c == newline) && end < maxWord {
		last = end
		end += size
		if c == newline {
			afterNewline = end
		}
		c, size = s.classAt(text[end:])
	}
	switch {
	case afterNewline > 0 && !s.indentsNewlines:
		return afterNewline
	case c == nothing || last == 0 || s.wholeIndents:
		return end
	}
	return last // the last blank goes with what follows
}

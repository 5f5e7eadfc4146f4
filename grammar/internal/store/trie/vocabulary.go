package trie

import (
	"strings"
	"unicode/utf8"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/mask"
	"logitgate/vocab"
)

// A Vocabulary is the tokens that match as text, arranged in the ways that masks are computed from.
type Vocabulary struct {
	*vocab.Vocabulary

	Root   Node       // every such token, filed under its bytes
	Folded Node       // the same tokens, filed under their folded bytes
	Quoted Node       // only the tokens that hold a quote, so the only ones that can end a string
	Text   *mask.Mask // the set of the tokens of Root

	MostOpeners int // the most opening brackets and braces in one token
}

// NewVocabulary builds the tries of v.
func NewVocabulary(v *vocab.Vocabulary) *Vocabulary {
	var plain, folded, quoted []Entry
	openers := 0
	words := make([]uint32, mask.Words(v.Size()))
	for token := range int32(v.Size()) {
		text := string(v.Bytes(token))
		if text == "" || v.IsControl(token) {
			continue
		}
		words[token/32] |= 1 << (token % 32)
		openers = max(openers, strings.Count(text, "[")+strings.Count(text, "{"))
		plain = append(plain, Entry{text, token})
		folded = append(folded, Entry{fold(text), token})
		if strings.Contains(text, `"`) {
			quoted = append(quoted, Entry{text, token})
		}
	}
	return &Vocabulary{
		Vocabulary:  v,
		Root:        New(plain),
		Folded:      New(folded),
		Quoted:      New(quoted),
		Text:        mask.New(words, nil),
		MostOpeners: openers,
	}
}

// fold replaces letters, digits and most characters beyond ASCII by a stand-in for their group. It stops at
// a quote, a backslash or a broken character, after which the exact bytes matter to a JSON string.
func fold(text string) string {
	var folded strings.Builder
	folded.Grow(len(text))
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == '"' || r == '\\' || r == utf8.RuneError && size == 1:
			return folded.String() + text
		case 'a' <= r && r <= 'z':
			r = 'a'
		case 'A' <= r && r <= 'Z':
			r = 'A'
		case '0' <= r && r <= '9':
			r = '0'
		case r >= utf8.RuneSelf && regular.IsOther(r):
			r = 'é'
		}
		folded.WriteRune(r)
		text = text[size:]
	}
	return folded.String()
}

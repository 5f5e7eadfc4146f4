package vocab

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"
)

// Encode returns tokens whose bytes are exactly text, none of them a control
// token. With the build tag "tokenizers", a loaded vocabulary splits text as
// the model's tokenizer does, wherever that split is exact. Otherwise each
// token is the longest match.
func (v *Vocabulary) Encode(text string) ([]int32, error) {
	if v.tokenize != nil {
		tokens, err := v.tokenize(text)
		if err != nil || v.spells(tokens, text) {
			return tokens, err
		}
	}
	return v.encodeLongest(text)
}

// SplitsLikeModel reports whether Encode uses the model's tokenizer, and not the longest match.
func (v *Vocabulary) SplitsLikeModel() bool { return v.tokenize != nil }

// spells reports whether tokens are all text, and their bytes are exactly text.
func (v *Vocabulary) spells(tokens []int32, text string) bool {
	for _, token := range tokens {
		var ok bool
		text, ok = strings.CutPrefix(text, string(v.Bytes(token)))
		if !ok || v.IsControl(token) {
			return false
		}
	}
	return text == ""
}

// encodeLongest takes the longest token after which the rest can be encoded.
// It works from the end, because a vocabulary may lack some single bytes.
func (v *Vocabulary) encodeLongest(text string) ([]int32, error) {
	const none = -1
	best := make([]int32, len(text)+1) // by offset: the first token of the rest
	for start := len(text) - 1; start >= 0; start-- {
		best[start] = none
		v.eachPrefix(text[start:], func(token int32, length int) {
			if best[start+length] != none {
				best[start] = token
			}
		})
	}
	if best[0] == none {
		stuck := slices.IndexFunc(best, func(token int32) bool { return token != none }) - 1
		return nil, fmt.Errorf("the vocabulary cannot spell byte 0x%02X at offset %d", text[stuck], stuck)
	}
	var tokens []int32
	for start := 0; start < len(text); start += len(v.Bytes(best[start])) {
		tokens = append(tokens, best[start])
	}
	return tokens, nil
}

// eachPrefix visits the text tokens with which text starts, shortest first.
func (v *Vocabulary) eachPrefix(text string, visit func(token int32, length int)) {
	candidates := v.byBytes() // those that share the first depth bytes of text, sorted
	for depth := 0; depth < len(text) && len(candidates) > 0; depth++ {
		firstFrom := func(b int) int {
			return sort.Search(len(candidates), func(i int) bool {
				token := v.Bytes(candidates[i])
				return len(token) > depth && int(token[depth]) >= b
			})
		}
		candidates = candidates[firstFrom(int(text[depth])):firstFrom(int(text[depth])+1)]
		if len(candidates) > 0 && len(v.Bytes(candidates[0])) == depth+1 {
			visit(candidates[0], depth+1)
		}
	}
}

// Prefixes returns how many different texts begin a token that matches as text. An index of the tokens grows with it.
func (v *Vocabulary) Prefixes() (count int) {
	var last []byte
	for _, token := range v.byBytes() {
		text, shared := v.Bytes(token), 0
		for shared < min(len(text), len(last)) && text[shared] == last[shared] {
			shared++
		}
		count += len(text) - shared
		last = text
	}
	return count
}

// sortTextTokens puts the highest id first among equal tokens: SentencePiece
// numbers its fallback bytes before the pieces that the model knows better.
func (v *Vocabulary) sortTextTokens() []int32 {
	var tokens []int32
	for token := range int32(v.Size()) {
		if !v.IsControl(token) {
			tokens = append(tokens, token)
		}
	}
	slices.SortFunc(tokens, func(a, b int32) int {
		return cmp.Or(bytes.Compare(v.Bytes(a), v.Bytes(b)), cmp.Compare(b, a))
	})
	return tokens
}

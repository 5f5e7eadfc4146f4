package casefile

import "slices"

// tokenize splits a text as a model writes it, with each added token as itself. It also records how to spell
// those in ordinary tokens, for places where the grammar takes them only as text.
func (r *Runner) tokenize(text string) ([]int32, error) {
	var tokens []int32
	for at := 0; at < len(text); at++ {
		marker, length := r.vocabulary.AddedPrefix(text[at:])
		if length < 2 { // one byte has no other spelling
			continue
		}
		before, err := r.vocabulary.Encode(text[:at])
		if err != nil {
			return nil, err
		}
		if r.spellings[marker] == nil {
			r.spellings[marker] = r.spell(marker)
		}
		tokens = append(append(tokens, before...), marker)
		text = text[at+length:]
		at = -1
	}
	rest, err := r.vocabulary.Encode(text)
	return append(tokens, rest...), err
}

// spell returns other tokens with a marker's bytes, or nil if the vocabulary has none.
func (r *Runner) spell(marker int32) []int32 {
	text := string(r.vocabulary.Bytes(marker))
	if tokens, _ := r.vocabulary.Encode(text); !slices.Contains(tokens, marker) {
		return tokens
	}
	head, headErr := r.vocabulary.Encode(text[:1])
	rest, restErr := r.vocabulary.Encode(text[1:])
	if headErr != nil || restErr != nil {
		return nil
	}
	return append(head, rest...)
}

package casefile

import (
	"fmt"
	"slices"
)

// A tokenizedCase is a case whose texts have been split, so that no clock runs while they are.
type tokenizedCase struct {
	Case
	prompt []int32
	tokens [][]int32 // for each test
}

func (r *Runner) tokenizeCase(c Case) (tokenizedCase, error) {
	prompt, err := r.tokenize(c.Prompt)
	if err != nil {
		return tokenizedCase{}, fmt.Errorf("prompt: %w", err)
	}
	tokens := make([][]int32, len(c.Tests))
	for i, test := range c.Tests {
		tokens[i], err = r.tokenize(test.Text)
		if err != nil {
			return tokenizedCase{}, fmt.Errorf("test %d: %w", i, err)
		}
	}
	return tokenizedCase{Case: c, prompt: prompt, tokens: tokens}, nil
}

// tokenize splits a text as a model writes it, with each marker (an added token, such as </think>) as itself.
// It also records how to spell those in ordinary tokens, for places where the grammar takes them only as text.
func (r *Runner) tokenize(text string) ([]int32, error) {
	var tokens []int32
	plain := 0 // where the text since the last marker begins
	for at := 0; at < len(text); {
		marker, length := r.vocabulary.AddedPrefix(text[at:])
		if length < 2 { // one byte has no other spelling
			at++
			continue
		}
		before, err := r.vocabulary.Encode(text[plain:at])
		if err != nil {
			return nil, err
		}
		if r.spellings[marker] == nil {
			r.spellings[marker] = r.spell(marker)
		}
		tokens = append(tokens, before...)
		tokens = append(tokens, marker)
		at += length
		plain = at
	}
	rest, err := r.vocabulary.Encode(text[plain:])
	return append(tokens, rest...), err
}

// spell returns other tokens with a marker's bytes, or nil if the vocabulary has none.
func (r *Runner) spell(marker int32) []int32 {
	text := string(r.vocabulary.Bytes(marker))
	if tokens, _ := r.vocabulary.Encode(text); !slices.Contains(tokens, marker) {
		return tokens
	}
	// The tokenizer knows the whole text as the marker, so it gets two parts.
	head, headErr := r.vocabulary.Encode(text[:1])
	rest, restErr := r.vocabulary.Encode(text[1:])
	if headErr != nil || restErr != nil {
		return nil
	}
	return append(head, rest...)
}

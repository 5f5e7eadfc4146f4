package randomwalk

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"logitgate/grammar"
	"logitgate/vocab"
)

// Within returns a walk whose outputs have at most so many tokens before their stop token. It writes what
// another walk suggests for as long as the budget allows, and then draws at random until it may stop.
func Within(v *vocab.Vocabulary, start grammar.Matcher, tokens int, seed uint64, suggest Source) (Source, error) {
	tokens = min(tokens, maxTokens-1)
	widest, err := start.Within(maxTokens)
	if err != nil {
		return nil, err
	}
	fewest := widest.Needed() - 1
	if tokens < fewest {
		return nil, fmt.Errorf("%w: the grammar needs %d tokens, and has %d", grammar.ErrTokenBudget, fewest, tokens)
	}
	w := &Walker{vocabulary: v, random: rand.New(rand.NewPCG(seed, 0))}
	return func() (string, error) {
		suggested, err := suggest()
		if err != nil && !errors.Is(err, ErrUnfinished) {
			return "", err
		}
		// A tokenizer may split a text into more tokens than it was written with. Such a text is drawn again, shorter.
		for attempt, budget := 0, tokens; attempt < maxAttempts; attempt++ {
			m, err := start.Within(budget + 1)
			if err != nil {
				return "", err
			}
			w.finishAfter(m, suggested)
			if w.err != nil || len(w.split(string(w.text))) <= tokens {
				break
			}
			if budget > fewest {
				budget--
			} else {
				suggested = suggested[:len(suggested)/2]
			}
		}
		return string(w.text), w.err
	}, nil
}

// finishAfter writes as much of a text as the masks allow, and then random tokens up to an end.
func (w *Walker) finishAfter(start grammar.Matcher, text string) {
	w.err = nil
	w.text = nil
	w.tokens = 0
	w.enter(start)
	for _, token := range w.split(text) {
		if !w.take(token) {
			break
		}
	}
	for w.err == nil && !w.canStop() {
		w.take(w.draw())
	}
}

// split returns the tokens of a text as a model writes it, with each added token as itself.
func (w *Walker) split(text string) (tokens []int32) {
	plain := func(text string) {
		more, _ := w.vocabulary.Encode(text) // it was written in tokens
		tokens = append(tokens, more...)
	}
	from := 0
	for at := 0; at < len(text); at++ {
		if marker, length := w.vocabulary.AddedPrefix(text[at:]); length > 1 {
			plain(text[from:at])
			tokens = append(tokens, marker)
			from = at + length
			at = from - 1
		}
	}
	plain(text[from:])
	return tokens
}

// Package propose guesses how an output goes on, so that an engine can verify several tokens in one forward pass.
package propose

import (
	"slices"

	"logitgate/grammar"
	"logitgate/vocab"
)

const maxPrompt = 1 << 16

// A Proposer holds what the outputs of one vocabulary share. It is safe for concurrent use.
type Proposer struct{ vocabulary *vocab.Vocabulary }

// New returns a proposer for a vocabulary.
func New(v *vocab.Vocabulary) *Proposer { return &Proposer{v} }

// An Output is what the proposer knows of one sequence.
type Output struct {
	*Proposer
	prompt, tokens []int32
}

// Start returns an empty output of a grammar.
func (p *Proposer) Start(string) *Output { return &Output{Proposer: p} }

// Fork returns a copy that goes on by itself.
func (o *Output) Fork() *Output { return &Output{o.Proposer, o.prompt, slices.Clone(o.tokens)} }

// SetPrompt gives the output the text that it may copy from.
func (o *Output) SetPrompt(tokens []int32) {
	o.prompt = slices.Clone(tokens[max(len(tokens)-maxPrompt, 0):])
}

// Len returns the number of the output's tokens.
func (o *Output) Len() int { return len(o.tokens) }

// Truncate keeps at most n tokens.
func (o *Output) Truncate(n int) { o.tokens = o.tokens[:min(n, len(o.tokens))] }

// Append adds tokens.
func (o *Output) Append(tokens []int32) { o.tokens = append(o.tokens, tokens...) }

// Bytes returns about how much memory the output holds.
func (o *Output) Bytes() int64 { return 4 * int64(cap(o.prompt)+cap(o.tokens)) }

// Propose returns at most limit tokens that are likely to follow. The caller checks that they are allowed.
func (o *Output) Propose(at grammar.Matcher, limit int, _ float32) []int32 {
	if text, _, _ := at.Forced(); len(text) > 0 {
		tokens, _ := o.vocabulary.Encode(string(text))
		return tokens[:min(limit, len(tokens))]
	}
	for n := min(3, len(o.tokens)); n > 0; n-- {
		tail := o.tokens[len(o.tokens)-n:]
		for _, source := range [][]int32{o.tokens, o.prompt} {
			for end := len(source) - 1; end >= n; end-- {
				if slices.Equal(source[end-n:end], tail) {
					return source[end:min(end+limit, len(source))]
				}
			}
		}
	}
	return nil
}

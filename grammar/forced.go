package grammar

import (
	"slices"
	"unicode/utf8"

	"logitgate/grammar/internal/store/work"
)

// maxForced bounds the work of one call. A longer continuation is returned in parts.
const maxForced = 1024

// Forced returns the bytes with which every output goes on from here, and the tokens that the model's
// tokenizer gives them. The tokens may stop short of the text: a tail is held back if it could merge with
// what follows, and a vocabulary that does not split like its model gives none.
//
// Nothing depends on finding all of them, so it uses at most half of what the meter has left, and returns what it
// has found by then.
func (m Matcher) Forced() (text []byte, tokens []int32, err error) {
	effort := m.effort.OrNew()
	share := max(min(*effort/2, work.PerStep), 0)
	m.effort = new(share)
	defer func() { *effort -= share - max(*m.effort, 0) }()

	text = m.grammar.machine.forced(m.state, maxForced, m.effort)
	// A tokenizer takes only whole characters.
	whole := len(text)
	for !utf8.Valid(text[:whole]) {
		whole--
	}
	v := m.grammar.compiler.vocabulary
	if whole == 0 || !v.SplitsLikeModel() {
		return text, nil, nil
	}
	lead := ""
	if m.dropsSpace {
		lead = " "
	}
	tokens, err = v.Encode(lead + string(text[:whole]))
	if err != nil {
		return nil, nil, err
	}
	return text, m.holdBack(append([]byte(lead), text...), tokens), nil
}

// holdBack cuts the tokens of text at the first point from which an allowed token could reach past its end.
func (m Matcher) holdBack(text []byte, tokens []int32) []int32 {
	v := m.grammar.compiler.vocabulary
	for i, token := range tokens {
		if m.mayReachPast(text) {
			return tokens[:i]
		}
		var err error
		m, err = m.Advance(token)
		if err != nil { // the tokenizer chose a token that the grammar keeps for a marker, or that cannot come first
			return tokens[:i]
		}
		text = text[len(v.Bytes(token)):]
	}
	return tokens
}

// mayReachPast reports whether an allowed token begins with all of text and goes on. Without a mask, one may.
func (m Matcher) mayReachPast(text []byte) bool {
	node := m.grammar.compiler.vocabulary.Root
	for _, b := range text {
		child, found := node.Child(b)
		if !found {
			return false
		}
		node = child
	}
	allowed, err := m.Mask()
	return err != nil || slices.ContainsFunc(node.Below(), allowed.Has)
}

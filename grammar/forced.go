package grammar

import (
	"slices"
	"unicode/utf8"
)

// maxForced bounds the work of one call. A longer continuation is returned in parts.
const maxForced = 1024

// Forced returns the bytes with which every output goes on from here, and the tokens that the model's
// tokenizer gives them. The tokens may stop short of the text: a tail is held back if it could merge with
// what follows, and a vocabulary that does not split like its model gives none.
func (m Matcher) Forced() (text []byte, tokens []int32, err error) {
	text, err = m.forcedText()
	if err != nil {
		return nil, nil, err
	}
	v := m.grammar.compiler.vocabulary
	whole := len(text)
	for !utf8.Valid(text[:whole]) {
		whole--
	}
	if whole == 0 || !v.SplitsLikeModel() {
		return text, nil, nil
	}
	tokens, err = v.Encode(string(text[:whole]))
	if err != nil {
		return nil, nil, err
	}
	return text, m.holdBack(text, tokens), nil
}

func (m Matcher) forcedText() (text []byte, err error) {
	if general := m.grammar.general; general != nil {
		return general.Forced(m.general, maxForced), nil
	}
	for at := m; len(text) < maxForced; {
		b, ok, err := at.onlyByte()
		if err != nil {
			return nil, err
		}
		if !ok {
			break
		}
		text = append(text, b)
		if _, err := at.feed(text[len(text)-1:]); err != nil {
			return nil, err
		}
	}
	return text, nil
}

// onlyByte returns the next byte, if nothing else can come next.
func (m Matcher) onlyByte() (only byte, found bool, err error) {
	if m.Accepting() {
		return 0, false, nil
	}
	for b := range 256 {
		next := m
		if ok, err := next.feed([]byte{byte(b)}); err != nil || ok && found {
			return 0, false, err
		} else if ok {
			only = byte(b)
			found = true
		}
	}
	return only, found, nil
}

// holdBack cuts the tokens of text at the first place where an allowed token could reach past its end.
func (m Matcher) holdBack(text []byte, tokens []int32) []int32 {
	v := m.grammar.compiler.vocabulary
	for i, token := range tokens {
		node, found := v.Root, true
		for j := 0; found && j < len(text); j++ {
			node, found = node.Child(text[j])
		}
		if found {
			if allowed, err := m.Mask(); err != nil || slices.ContainsFunc(node.Below(), allowed.Has) {
				return tokens[:i]
			}
		}
		var err error
		m, err = m.Advance(token)
		if err != nil { // the tokenizer chose a token that the grammar keeps for a marker
			return tokens[:i]
		}
		text = text[len(v.Bytes(token)):]
	}
	return tokens
}

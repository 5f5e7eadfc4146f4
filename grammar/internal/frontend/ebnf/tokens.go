package ebnf

import (
	"slices"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

// Token reads <spelling>, <[ids]>, <[^ids]> or <[*]>.
func (r *Reader) Token() *Node {
	at := r.At
	if !r.Take("<[") {
		spelling := r.Until(">\n") + ">"
		r.Expect(">")
		return r.Node(Node{Op: Token, At: at, Text: spelling})
	}
	var n *Node
	switch {
	case r.Take("*"):
		n = r.Node(Node{Op: OtherToken, At: at})
	case r.Take("^"):
		n = r.OtherTokens(r.TokenIDs(at))
	default:
		n = r.TokenIDs(at)
	}
	r.Expect("]>")
	return n
}

// OtherTokens turns a Token node into one for all tokens but its own.
func (r *Reader) OtherTokens(n *Node) *Node {
	if n.Op != Token {
		r.Fail(n.At, refusal.Malformed, "only a token, or a list of ids, can be negated")
	}
	n.Op = OtherToken
	return n
}

// TokenIDs reads token ids and ranges of them, with commas between.
func (r *Reader) TokenIDs(at int) *Node {
	n := r.Node(Node{Op: Token, At: at})
	for more := true; more; more = r.Take(",") {
		lo := r.Number()
		hi := lo
		if r.Take("-") {
			hi = r.Number()
		}
		n.Ranges = append(n.Ranges, r.Range(at, rune(lo), rune(hi)))
	}
	return n
}

// token lowers a Token or an OtherToken.
func (l *lowering) token(n *Node) *cfg.Node {
	listed := l.tokens(n)
	if n.Op == OtherToken {
		return l.tokenSets.AnyBut(listed)
	}
	if slices.ContainsFunc(n.Ranges, l.spansText) {
		// To name these would take them all away from the grammar's text.
		return l.tokenSets.AnyBut(l.unlisted(listed))
	}
	if len(listed) == 1 && slices.Contains(l.Vocabulary.Stops(), listed[0]) {
		l.fail(n, refusal.Unsupported,
			"a stop token cannot be part of a grammar; leave it out, since one follows every output")
	}
	l.tokenSets.Name(listed...)
	return cfg.Token(listed...)
}

// spansText reports whether a range has several ids, and a token among them that is not an added one.
func (l *lowering) spansText(span regular.Range) bool {
	v := l.Vocabulary
	for token := span.Lo; token <= span.Hi && span.Lo < span.Hi && l.err == nil; token++ {
		if added, found := v.Added(string(v.Bytes(token))); !v.IsControl(token) && (!found || added != token) {
			return true
		}
	}
	return false
}

// tokens returns those that a node lists.
func (l *lowering) tokens(n *Node) []int32 {
	if n.Text != "" {
		token, found := l.Vocabulary.Added(n.Text)
		if !found {
			l.fail(n, refusal.Malformed, "the vocabulary has no added token %.100s; put plain text in quotes", n.Text)
		}
		return []int32{token}
	}
	var tokens []int32
	for _, span := range n.Ranges {
		if int(span.Hi) >= l.Vocabulary.Size() {
			l.fail(n, refusal.Malformed, "the vocabulary has no token %d", span.Hi)
			return nil
		}
		l.Meter.Spend(1 + int(span.Hi-span.Lo)/2)
		for token := span.Lo; token <= span.Hi; token++ {
			tokens = append(tokens, token)
		}
	}
	return tokens
}

// unlisted returns the rest of the vocabulary.
func (l *lowering) unlisted(listed []int32) (others []int32) {
	l.Meter.Spend(l.Vocabulary.Size() / 2)
	isListed := make([]bool, l.Vocabulary.Size())
	for _, token := range listed {
		isListed[token] = true
	}
	for token, found := range isListed {
		if !found {
			others = append(others, int32(token))
		}
	}
	return others
}

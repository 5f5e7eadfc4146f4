package grammar

import (
	"bytes"
	"slices"

	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// This file serves an output whose first token loses its leading space, as it does in SentencePiece's decoder. The
// machines know nothing of that. They read the token without the space, and the first mask is made here from theirs,
// and from the spaced tokens that spaced.go finds.
//
// With the choices "yes" and " no", the first token may be "yes", " yes" or " ". The last is no text at all, and is
// the way to " no". That token itself cannot come first, since it would give the text "no".

// StartDroppingSpace is StartAfter for a caller that decodes the output by itself, as the tokenizer does. If the
// vocabulary's decoder drops a leading space, the first token may have one, and that space is no part of the output.
// A caller that joins the tokens' bytes takes each token's text from [Matcher.Text].
func (g *Grammar) StartDroppingSpace(prompt []int32) Matcher {
	start := g.phaseAfter(prompt)
	return Matcher{grammar: g, state: g.starts[start], start: start, dropsSpace: g.compiler.firstTokens != nil}
}

// DropsSpace reports whether the next token would lose a leading space. Only an output's first can.
func (m Matcher) DropsSpace() bool { return m.dropsSpace }

// Text returns the bytes that a token would add to the output here. The caller must not change them.
func (m Matcher) Text(token int32) []byte {
	text := m.grammar.compiler.vocabulary.Bytes(token)
	if m.dropsSpace && m.grammar.losesSpace(token) {
		return text[1:]
	}
	return text
}

func (g *Grammar) isText(token int32) bool {
	return !g.compiler.vocabulary.IsControl(token) && !g.machine.names(token)
}

func (g *Grammar) losesSpace(token int32) bool {
	return g.isText(token) && g.compiler.vocabulary.Bytes(token)[0] == ' '
}

// firstTokens are the tokens of a vocabulary that are special at the start of an output.
type firstTokens struct {
	spaced trie.Node // has all that begin with a space
	space  int32     // the piece that is one space
	// unclear has those on which decoders disagree. One drops every space of a first token, and another
	// only the first. One drops a space that is written as a fallback byte, and another keeps it.
	unclear *mask.Mask
	special *mask.Mask // the spaced and the unclear
}

// newFirstTokens returns nil for a vocabulary that drops no space.
func newFirstTokens(v *trie.Vocabulary) *firstTokens {
	spaced, found := v.Root.Child(' ')
	if !v.DropsLeadingSpace() || !found || len(spaced.Own()) == 0 {
		return nil
	}
	// SentencePiece numbers its fallback bytes before its pieces.
	f := &firstTokens{spaced: spaced, space: slices.Max(spaced.Own())}
	var unclear []int32
	for _, token := range v.Root.All() {
		text := v.Bytes(token)
		if bytes.IndexByte(text[1:], ' ') >= 0 || string(text) == " " && token != f.space {
			unclear = append(unclear, token)
		}
	}
	f.unclear = mask.Of(v.Size(), unclear...)
	f.special = f.unclear.With(spaced.All(), nil)
	return f
}

// feedFirst returns the state after an output's first token, which is text.
func (g *Grammar) feedFirst(s state, token int32, effort *work.Budget) (next state, ok bool, err error) {
	first := g.compiler.firstTokens
	text := bytes.TrimPrefix(g.compiler.vocabulary.Bytes(token), []byte(" "))
	switch {
	case token == first.space:
		return s, true, nil
	case first.unclear.Has(token):
		return s, false, nil
	case g.feedToken != nil:
		return g.feedToken(s, token, text, effort)
	}
	return g.machine.feed(s, text, effort)
}

// plainMask returns the mask that no token budget has narrowed. The matcher has not finished.
func (m Matcher) plainMask(effort *work.Budget) (*mask.Mask, error) {
	g := m.grammar
	if !m.dropsSpace {
		return g.machine.mask(m.state, effort)
	}
	remembered := &g.beginnings.masks[m.start]
	if known := remembered.Load(); known != nil {
		return known, nil
	}
	effort = effort.OrNew()
	unspaced, err := g.machine.mask(m.state, effort)
	if err != nil {
		return nil, err
	}
	groups, err := m.spacedGroups(effort)
	if err != nil {
		return nil, err
	}
	remembered.CompareAndSwap(nil, g.withSpaced(unspaced, groups, true))
	return remembered.Load(), nil
}

// withSpaced returns a machine's mask as that of a first token, with other spaced tokens in place of its own.
func (g *Grammar) withSpaced(m *mask.Mask, groups []spacedGroup, spaceAlone bool) *mask.Mask {
	first := g.compiler.firstTokens
	words := make([]uint32, mask.Words(g.compiler.vocabulary.Size()))
	special := make([]uint32, len(words))
	m.Fill(words)
	first.special.Fill(special)
	for _, token := range g.beginnings.named() {
		special[token/32] &^= 1 << (token % 32)
	}
	for i := range words {
		words[i] &^= special[i]
	}
	allow := func(tokens ...int32) {
		for _, token := range tokens {
			words[token/32] |= 1 << (token % 32)
		}
	}
	if spaceAlone && g.isText(first.space) {
		allow(first.space)
	}
	inOrder := first.spaced.Root().All()
	for _, group := range groups {
		for _, run := range group.runs {
			allow(inOrder[run.from:run.to]...)
		}
	}
	return mask.New(words, m)
}

// asFirst returns a witness from the start of an output whose first token keeps its text.
func (g *Grammar) asFirst(w *witness.Witness) *witness.Witness {
	first := g.compiler.firstTokens
	if w.Tokens == 0 || w.Tokens == witness.Never || !g.isText(w.First) {
		return w
	}
	if !g.losesSpace(w.First) && !first.unclear.Has(w.First) {
		return w
	}
	return &witness.Witness{Tokens: w.Tokens + 1, First: first.space, Rest: w}
}

// narrowFirst returns the tokens of the first mask that fit in the budget. Of the machine's mask, those of fitting do.
func (m Matcher) narrowFirst(fitting *mask.Mask, effort *work.Budget) (*mask.Mask, error) {
	groups, err := m.spacedGroups(effort)
	if err != nil {
		return nil, err
	}
	fits := map[*state]bool{}
	afterSpace := spacedGroup{next: new(m.state)}
	for _, group := range append(groups, afterSpace) {
		if _, known := fits[group.next]; !known {
			w, err := m.budget.planner.from(*group.next, effort)
			if err != nil {
				return nil, err
			}
			fits[group.next] = w.Tokens <= m.budget.room()
		}
	}
	groups = slices.DeleteFunc(groups, func(group spacedGroup) bool { return !fits[group.next] })
	return m.grammar.withSpaced(fitting, groups, fits[afterSpace.next]), nil
}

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
// machines know nothing of that. They read the token without the space, and the first mask is made here from theirs.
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
	// unclear is sorted, and has those on which decoders disagree. One drops every space of a first token, and another
	// only the first. One drops a space that is written as a fallback byte, and another keeps it.
	unclear []int32
}

// newFirstTokens returns nil for a vocabulary that drops no space.
func newFirstTokens(v *trie.Vocabulary) *firstTokens {
	spaced, found := v.Root.Child(' ')
	if !v.DropsLeadingSpace() || !found || len(spaced.Own()) == 0 {
		return nil
	}
	// SentencePiece numbers its fallback bytes before its pieces.
	f := &firstTokens{spaced: spaced, space: slices.Max(spaced.Own())}
	for _, token := range v.Root.All() {
		text := v.Bytes(token)
		if bytes.IndexByte(text[1:], ' ') >= 0 || string(text) == " " && token != f.space {
			f.unclear = append(f.unclear, token)
		}
	}
	slices.Sort(f.unclear)
	return f
}

func (f *firstTokens) isUnclear(token int32) bool {
	_, found := slices.BinarySearch(f.unclear, token)
	return found
}

// feedFirst returns the state after an output's first token, which is text.
func (g *Grammar) feedFirst(s state, token int32, effort *work.Budget) (next state, ok bool, err error) {
	first := g.compiler.firstTokens
	text := bytes.TrimPrefix(g.compiler.vocabulary.Bytes(token), []byte(" "))
	switch {
	case token == first.space:
		return s, true, nil
	case first.isUnclear(token):
		return s, false, nil
	case g.feedToken != nil:
		return g.feedToken(s, token, text, effort)
	}
	return g.machine.feed(s, text, effort)
}

// A firstMask is the mask of an output's first token, or as much of it as a call's work has found.
type firstMask struct {
	mask   *mask.Mask // nil until it is whole
	judged int        // how many of the spaced tokens have been judged, in the trie's order
	spaced []int32    // those of them that may come first
}

// firstTokenWork is what trying one token costs, beside what the machine charges.
const firstTokenWork = 4

// plainMask returns the mask that no token budget has narrowed. The matcher has not finished.
func (m Matcher) plainMask(effort *work.Budget) (*mask.Mask, error) {
	if !m.dropsSpace {
		return m.grammar.machine.mask(m.state, effort)
	}
	remembered := &m.grammar.firstMasks[m.start]
	before := remembered.Load()
	var found firstMask
	if before != nil {
		found = *before
	}
	if found.mask != nil {
		return found.mask, nil
	}
	found.spaced = slices.Clone(found.spaced)
	err := found.complete(m.grammar, m.state, effort.OrNew())
	if err == nil {
		remembered.Store(&firstMask{mask: found.mask})
	} else {
		remembered.CompareAndSwap(before, new(found))
	}
	return found.mask, err
}

// complete tries the spaced tokens that are left, and makes the mask.
func (f *firstMask) complete(g *Grammar, s state, effort *work.Budget) (err error) {
	defer work.Recover(&err)
	first := g.compiler.firstTokens
	unspaced, err := g.machine.mask(s, effort)
	if err != nil {
		return err
	}
	if err := f.tryUpTo(len(first.spaced.Own()), g, s, effort); err != nil {
		return err
	}
	// Most outputs begin with one of a few bytes, which rules out most tokens untried.
	for i, label := range first.spaced.Labels() {
		child := first.spaced.ChildAt(i)
		end := child.Offset() - first.spaced.Offset() + len(child.All())
		if end <= f.judged {
			continue
		}
		_, ok, err := g.machine.feed(s, everyByte[label:][:1], effort)
		if err == nil && (ok || g.feedToken != nil) { // which may take a token whatever its bytes
			err = f.tryUpTo(end, g, s, effort)
		}
		if err != nil {
			return err
		}
		f.judged = end
	}
	f.mask = g.withSpaced(unspaced, f.spaced)
	return nil
}

// tryUpTo judges the spaced tokens before an index, one by one.
func (f *firstMask) tryUpTo(end int, g *Grammar, s state, effort *work.Budget) error {
	for tokens := g.compiler.firstTokens.spaced.All(); f.judged < end; f.judged++ {
		effort.Spend(firstTokenWork)
		token := tokens[f.judged]
		_, ok, err := g.feedFirst(s, token, effort)
		if err != nil {
			return err
		}
		if ok && g.isText(token) {
			f.spaced = append(f.spaced, token)
		}
	}
	return nil
}

// withSpaced returns a machine's mask as that of a first token, with other spaced tokens in place of its own.
func (g *Grammar) withSpaced(m *mask.Mask, spaced []int32) *mask.Mask {
	first := g.compiler.firstTokens
	words := make([]uint32, mask.Words(g.compiler.vocabulary.Size()))
	m.Fill(words)
	for _, token := range slices.Concat(first.spaced.All(), first.unclear) {
		if g.isText(token) {
			words[token/32] &^= 1 << (token % 32)
		}
	}
	for _, token := range spaced {
		words[token/32] |= 1 << (token % 32)
	}
	return mask.New(words, m)
}

// asFirst returns a witness from the start of an output whose first token keeps its text.
func (g *Grammar) asFirst(w *witness.Witness) *witness.Witness {
	first := g.compiler.firstTokens
	if w.Tokens == 0 || w.Tokens == witness.Never || !g.isText(w.First) {
		return w
	}
	if !g.losesSpace(w.First) && !first.isUnclear(w.First) {
		return w
	}
	return &witness.Witness{Tokens: w.Tokens + 1, First: first.space, Rest: w}
}

// narrowFirst returns the tokens of the first mask that fit in the budget. Of the machine's mask, those of fitting do.
func (m Matcher) narrowFirst(allowed, fitting *mask.Mask, effort *work.Budget) (*mask.Mask, error) {
	var spaced []int32
	for _, token := range m.grammar.compiler.firstTokens.spaced.All() {
		if !allowed.Has(token) || !m.grammar.isText(token) {
			continue
		}
		next, _, err := m.grammar.feedFirst(m.state, token, effort)
		if err != nil {
			return nil, err
		}
		w, err := m.budget.planner.from(next, effort)
		if err != nil {
			return nil, err
		}
		if w.Tokens <= m.budget.room() {
			spaced = append(spaced, token)
		}
	}
	return m.grammar.withSpaced(fitting, spaced), nil
}

package casefile

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"logitgate/grammar"
)

// A walk is one test's way through the masks.
type walk struct {
	tokens   []int32         // the test's, with the markers that the grammar takes only as text spelled out
	taken    int             // how many of them the masks allowed
	steps    []time.Duration // for each token that was taken, and for the one that was masked
	accepted bool            // all were taken, and the output could then stop
}

// feed takes tokens for as long as the masks allow.
func (r *Runner) feed(m grammar.Matcher, tokens []int32) (walk, error) {
	w := walk{tokens: tokens, steps: make([]time.Duration, 0, len(tokens))}
	// time.Since reads only the monotonic clock, and one reading both ends a step and starts the next.
	start := time.Now()
	before := time.Since(start)
	for w.taken < len(w.tokens) {
		next, allowed, err := r.step(m, &w)
		now := time.Since(start)
		w.steps = append(w.steps, now-before)
		if !allowed || err != nil {
			return w, err
		}
		before = now
		m = next
		w.taken++
	}
	if err := r.fill(m); err != nil {
		return w, err
	}
	w.accepted = slices.ContainsFunc(r.vocabulary.Stops(), r.allows)
	return w, nil
}

// step writes the mask and takes the walk's next token. If that is a masked marker, it tries the marker's spelling.
func (r *Runner) step(m grammar.Matcher, w *walk) (next grammar.Matcher, allowed bool, err error) {
	if err := r.fill(m); err != nil {
		return m, false, err
	}
	token := w.tokens[w.taken]
	next, allowed, err = r.take(m, token)
	if allowed || err != nil || r.spellings[token] == nil {
		return next, allowed, err
	}
	w.tokens = slices.Concat(w.tokens[:w.taken], r.spellings[token], w.tokens[w.taken+1:])
	return r.take(m, w.tokens[w.taken])
}

// firstVisits says, for each step of the walks in turn, whether no mask had been found after the same tokens before.
// The mask at the start counts as found, since it is timed as the first mask.
func firstVisits(walks []walk) []bool {
	// The prefixes that have been walked form a tree, whose root has the number 0.
	type edge struct {
		prefix int
		token  int32
	}
	longer := map[edge]int{}
	var firsts []bool
	for _, w := range walks {
		prefix, known := 0, true
		for i := range w.steps {
			firsts = append(firsts, !known)
			if i == w.taken {
				break // a masked token leads nowhere
			}
			next := edge{prefix, w.tokens[i]}
			prefix, known = longer[next]
			if !known {
				prefix = len(longer) + 1
				longer[next] = prefix
			}
		}
	}
	return firsts
}

// take takes a token that is in the dense mask. One that would end the output is not part of its text.
func (r *Runner) take(m grammar.Matcher, token int32) (next grammar.Matcher, allowed bool, err error) {
	if !r.allows(token) {
		return m, false, nil
	}
	next, err = m.Advance(token)
	return next, !next.Finished(), err
}

// fill finds the next mask and writes it densely.
func (r *Runner) fill(m grammar.Matcher) error {
	allowed, err := m.Mask()
	if err == nil {
		allowed.Fill(r.dense)
	}
	return err
}

func (r *Runner) allows(token int32) bool { return r.dense[token/32]>>(token%32)&1 != 0 }

// rejection says where a text was rejected, and by which token.
func (r *Runner) rejection(w walk) string {
	var text strings.Builder
	for _, token := range w.tokens[:w.taken] {
		text.Write(r.vocabulary.Bytes(token))
	}
	if w.taken == len(w.tokens) {
		return fmt.Sprintf("cannot stop after %#q", tail(text.String()))
	}
	return fmt.Sprintf("%#q is masked after %#q", r.vocabulary.Bytes(w.tokens[w.taken]), tail(text.String()))
}

// tail returns as much of the end of a text as fits in a one-line message.
func tail(text string) string {
	const length = 60
	if len(text) <= length {
		return text
	}
	return "…" + strings.ToValidUTF8(text[len(text)-length:], "")
}

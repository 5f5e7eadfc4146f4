package leaf

import (
	"cmp"
	"math/bits"
	"slices"

	"logitgate/grammar/internal/store/work"
	"logitgate/mask"
)

// InString reports whether the cursor is between two characters of a JSON string.
func (c Cursor) InString() bool {
	return c.State.expr != nil && c.State.mode == betweenChars && !c.State.isText && c.State.form == Form{}
}

// Covering returns some of the cursors, which are all InString, such that the others add only tokens with a quote.
// It reorders them.
//
// A key under five patterns is in one of 32 regions, and each would walk the whole vocabulary. But the first
// mostly takes nearly every token that any string can take without ending.
func (s *Store) Covering(cursors []Cursor, budget *work.Budget) []Cursor {
	root := s.Vocabulary.Root
	words := mask.Words(s.Vocabulary.Size())
	budget.Spend(work.Sorting(len(cursors)) + words + len(s.Vocabulary.Quoted.All()))
	// The one that lacks the most characters must still match the most patterns, and so has the fewest to avoid.
	slices.SortStableFunc(cursors, func(a, b Cursor) int { return cmp.Compare(b.State.shortest(), a.State.shortest()) })

	terse := !slices.ContainsFunc(cursors, func(c Cursor) bool { return !c.State.terse })
	free := s.intern(stringKey{expr: s.Exprs.Anything(), mode: betweenChars, terse: terse}, nil)
	missing, taken := make([]uint32, words), make([]uint32, words)
	s.Summary(Cursor{free, 0, unbounded}, root, budget).fill(missing)
	for _, token := range s.Vocabulary.Quoted.All() {
		missing[token/32] &^= 1 << (token % 32)
	}

	var covering []Cursor
	few, areFew := fewTokens(missing)
	for _, c := range cursors {
		if areFew && !slices.ContainsFunc(few, func(token int32) bool { return s.takes(c, token, budget) }) {
			continue
		}
		covering = append(covering, c)
		budget.Spend(words / 2)
		s.Summary(c, root, budget).fill(taken)
		for i := range missing {
			missing[i] &^= taken[i]
		}
		few, areFew = fewTokens(missing)
	}
	return covering
}

// fewTokens lists a set of tokens, unless they are too many to try one by one.
func fewTokens(words []uint32) (tokens []int32, ok bool) {
	const most = 256
	for i, word := range words {
		for ; word != 0; word &= word - 1 {
			if len(tokens) == most {
				return nil, false
			}
			tokens = append(tokens, int32(32*i+bits.TrailingZeros32(word)))
		}
	}
	return tokens, true
}

// takes reports whether a token stays inside the leaf.
func (s *Store) takes(c Cursor, token int32, budget *work.Budget) bool {
	for _, b := range s.Vocabulary.Bytes(token) {
		budget.Spend(nodeWork)
		next, ok := s.Step(c, b, budget)
		if !ok {
			return false
		}
		c = next
	}
	return true
}

// fill writes the tokens that stay inside as bits.
func (s *Summary) fill(words []uint32) {
	if s.Dense != nil {
		s.Dense.Fill(words)
		return
	}
	clear(words)
	flip(words, s.Sparse)
}

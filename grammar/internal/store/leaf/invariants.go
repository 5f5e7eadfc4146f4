package leaf

import (
	"fmt"
	"slices"

	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// checkedTokens is how many tokens of each summary are checked. The sample differs from one summary to the next.
const checkedTokens = 16

// checkSummary panics unless a new summary agrees with stepping through tokens byte by byte, with no run and
// no folding.
func (s *Store) checkSummary(summary *Summary, c Cursor, node trie.Node) {
	sample := func(total int, check func(i int)) {
		stride := max(total/checkedTokens, 1)
		for i := int(summary.ID*7919) % stride; i < total; i += stride {
			check(i)
		}
	}
	below := node.Below()
	first := node.Offset() + len(node.Own())
	sample(len(below), func(i int) {
		// A trie of remainders may hold one token several times, and then any of them may be the one inside.
		s.checkToken(summary, c, below[i], pathTo(node, first+i), node.Root() == s.Vocabulary.Root)
	})
	// Where few tokens stay inside, a sample of the whole vocabulary would miss them.
	if node == s.Vocabulary.Root {
		sample(len(summary.Sparse), func(i int) {
			s.checkToken(summary, c, summary.Sparse[i], s.Vocabulary.Bytes(summary.Sparse[i]), true)
		})
	}
}

// checkToken checks one token, which has the given text below the summary's node, and no other if it is unique.
func (s *Store) checkToken(summary *Summary, c Cursor, token int32, text []byte, unique bool) {
	listed := slices.Contains(summary.Sparse, token) || summary.Dense != nil && summary.Dense.Has(token)
	for _, b := range text {
		next, ok := s.Step(c, b, work.NewCall())
		if ok {
			c = next
			continue
		}
		if listed && unique {
			panic(fmt.Sprintf("leaf: a summary has %q, which does not stay inside", text))
		}
		mayFollow := c.State.mode == inBlanks || jsonFollowers.Has(b)
		leaves := c.Accepting() && !c.State.isText && next.State == nil && mayFollow
		holdsToken := func(exit trie.Node) bool { return slices.Contains(exit.Below(), token) }
		if leaves && !slices.ContainsFunc(summary.Exits, holdsToken) {
			panic(fmt.Sprintf("leaf: a summary has no exit for %q", text))
		}
		return
	}
	if !listed {
		panic(fmt.Sprintf("leaf: a summary lacks %q, which stays inside", text))
	}
}

// pathTo returns the bytes that lead from node to the token at an offset.
func pathTo(node trie.Node, offset int) (path []byte) {
	for offset >= node.Offset()+len(node.Own()) {
		i := len(node.Labels()) - 1
		for node.ChildAt(i).Offset() > offset {
			i--
		}
		path = append(path, node.Labels()[i])
		node = node.ChildAt(i)
	}
	return path
}

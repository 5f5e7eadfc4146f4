// Package regulartest draws random strings from regular expressions, for tests.
package regulartest

import (
	"math/rand/v2"

	"logitgate/grammar/internal/regex/regular"
)

// Sample returns a random string of least to most characters that e accepts. The bounds must be proved and must fit.
// Where it may stop, it does so one time in patience.
func Sample(random *rand.Rand, s *regular.Store, e *regular.Expr, least, most, patience int) string {
	var text []rune
	for {
		// Choosing among states, not characters, takes the rare turns as often as the common ones.
		var states []*regular.Expr
		edges := map[*regular.Expr][]regular.Edge{}
		for _, edge := range s.Edges(e) {
			if edge.Next.Fits(least-len(text)-1, most-len(text)-1) {
				if edges[edge.Next] == nil {
					states = append(states, edge.Next)
				}
				edges[edge.Next] = append(edges[edge.Next], edge)
			}
		}
		if len(text) >= least && e.Accepts() && (len(states) == 0 || random.IntN(patience) == 0) {
			return string(text)
		}
		e = states[random.IntN(len(states))]
		edge := edges[e][random.IntN(len(edges[e]))]
		text = append(text, []rune{edge.Lo, edge.Hi, edge.Lo + random.Int32N(edge.Hi-edge.Lo+1)}[random.IntN(3)])
	}
}

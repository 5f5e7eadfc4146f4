package regular_test

import (
	"fmt"

	"logitgate/grammar/internal/regex/regular"
)

// The automaton of the package's comment: the strings of (ab)+ that have no "aba" in them.
func Example() {
	s := regular.NewStore(1 << 20)
	pairs := s.Repeat(s.Literal("ab"), 1, regular.Unbounded)
	state := s.And(pairs, s.Not(s.Concat(s.Anything(), s.Literal("aba"), s.Anything())))
	if err := s.Prove(state, 0, regular.Unbounded); err != nil {
		panic(err)
	}
	for len(s.Edges(state)) > 0 {
		edge := s.Edges(state)[0]
		fmt.Printf("%d edge, on %c; accepting after it: %t\n", len(s.Edges(state)), edge.Lo, edge.Next.Accepts())
		state = edge.Next
	}
	// Output:
	// 1 edge, on a; accepting after it: false
	// 1 edge, on b; accepting after it: true
}

// The lengths of an expression can have gaps, so bounds need a proof even where the expression is plain.
func ExampleExpr_Fits() {
	s := regular.NewStore(1 << 20)
	triples := s.Repeat(s.Literal("abc"), 0, regular.Unbounded)
	for _, bounds := range [][2]int{{4, 5}, {5, 6}} {
		if err := s.Prove(triples, bounds[0], bounds[1]); err != nil {
			panic(err)
		}
		fmt.Println(bounds, triples.Fits(bounds[0], bounds[1]))
	}
	// Output:
	// [4 5] false
	// [5 6] true
}

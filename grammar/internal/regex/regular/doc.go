// Package regular holds regular expressions over Unicode characters, and makes their automata on demand.
//
// The derivative of an expression by a character is the expression for what may follow that character
// (J. Brzozowski, "Derivatives of regular expressions", 1964; S. Owens, J. Reppy and A. Turon, "Regular-expression
// derivatives re-examined", 2009). So an expression is also a state of its own automaton, and its derivatives are
// the next states. Only those that an output visits are ever made. Intersection and complement, which JSON Schema
// needs for allOf and not, have derivatives as simple as those of union.
//
// A mask needs more than matching does. It must never allow a character after which no match is possible.
//
// # Terms
//
// A character is a Unicode scalar value: any code point but a surrogate. Package leaf turns characters into bytes.
//
// A [Store] interns expressions, and simplifies them as they are built. Equal ones are then one pointer, which is how
// a derivative is recognised as a state that is already known.
//
// A state is live if it accepts some string, and dead if it does not.
//
// An expression is plain if it has no And, Not or assertion. Its lengths follow from its structure, so it is live
// unless it is Nothing. Any other can be dead without looking it, as a+ and b+ are together.
//
// A proof, by [Store.Prove], explores the automaton of an expression to find which lengths each state can still
// accept. It has a budget, and an expression that passes that is refused. After it, [Store.Edges] leads only to live
// states, and [Expr.Fits] tells whether a state has an ending within given bounds.
//
// The alphabet of a state is a partition of the characters into blocks that it treats alike. Its row is its
// derivative by each block.
//
// # An example
//
// Take the strings of (ab)+ that have no "aba" in them, and write ¬ for Not and .* for Anything. The states are:
//
//	S0 = (ab)+   and ¬(.*aba.*)
//	S1 = b(ab)*  and ¬(.*aba.* | ba.*)          after a
//	S2 = (ab)*   and ¬(.*aba.* | a.*)           after ab; it accepts
//
// By a, the derivative of S2 has ¬(.*) in it, which is Nothing. So S2 has no edge, and "ab" is the only string. Here
// simplification finds the dead end. Where it does not, the proof does.
//
// # Files
//
//   - expr.go has the form of an expression, and analyse.go what follows from it
//   - build.go, sets.go, class.go and words.go build and simplify expressions, and store.go interns them
//   - substring.go matches the parts of a long text, by the index that suffixes.go sorts and quoting.go walks
//   - derive.go takes derivatives, by the blocks of partition.go, and effort.go bounds that work
//   - behind.go keeps lookbehinds in step with those
//   - prove.go explores an automaton, and lengths.go and endings.go measure it
//   - run.go finds the classes of characters that are safe to repeat
package regular

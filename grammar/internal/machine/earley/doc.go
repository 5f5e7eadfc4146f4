// Package earley follows an output through any context-free grammar, and computes its masks.
//
// It is an Earley recogniser (J. Earley, "An efficient context-free parsing algorithm", 1970), with the handling of
// empty rules from J. Aycock and R. N. Horspool, "Practical Earley parsing", 2002. It departs from the textbook in
// two ways. No lexer runs ahead of it: each terminal that may come next is read at once, byte by byte, so an output
// may be split in any way between terminals that are not lexemes. And its sets of items do not know where in the
// output they are, so equal sets are one object. A grammar in use thus turns into an automaton, whose states remember
// their edges and, outside JSON values, their masks.
//
// # Terms
//
// A terminal is of one of three kinds. A text is a regular language, which package leaf reads. A control token is a
// token that the grammar names, and that never matches as text. A value is JSON or an object in another style, which
// package jsonmachine reads. It takes no control token, but for those that are its style's markup.
//
// A lexeme is a text that takes the longest match, and so cannot end anywhere. Package lexer reads all those of a row
// together, and a place is that row with the lexer's state.
//
// An item is a production with a dot that shows how far it has been matched, and an origin: the row in which it began.
//
// A row is an Earley set: the items that wait for a symbol at a point where a terminal has just ended. Its kernel is
// the items that began in earlier rows. Prediction adds the rest, so the kernel identifies the row.
//
// A scan is a terminal in progress, with the row that will follow it.
//
// A configuration is the scans of texts, the places and the row at one point of the output. Within a terminal, where
// none can end, its row is noRow. A [State] is a configuration and the scans of values.
//
// # An example
//
// Take the grammar list = "[" list "]" | [a-z]+ and the output "[ab]". The start has no scans, and this row:
//
//	R0:  start = • list END       the kernel
//	     list  = • "[" list "]"   predicted, origin R0
//	     list  = • [a-z]+         predicted, origin R0
//
// The byte "[" begins the text "[" and ends it too. Completion moves the dot in the items of R0 that wait for it:
//
//	R1:  list = "[" • list "]"    the kernel, origin R0
//	     list = • "[" list "]"    predicted, origin R1
//	     list = • [a-z]+          predicted, origin R1
//
// The byte "a" begins [a-z]+. That text could end here, which completes a list with the origin R1, and so gives
//
//	R2:  list = "[" list • "]"    the kernel, origin R0
//
// It could also go on, so the configuration has the row R2 and one scan, which R2 will follow. The byte "b" leads
// to the very same configuration. The byte "]" drops the scan and completes the outer list. The kernel of the
// last row is start = list • END, so the output is whole.
//
// The mask after "[a" is a union. The scan allows the tokens that stay inside [a-z]+, which the leaf's summary lists.
// A token such as "b]" leaves the text part way, and is allowed because R2 takes the rest of it. R2 itself allows "]".
//
// # Files
//
//   - compile.go turns a cfg grammar into symbols and productions, with regular.go, loops.go and prune.go
//   - predict.go and row.go make rows, and scan.go moves a state past one byte
//   - merge.go drops the readings of an output that add nothing to its future, with proofs from future.go
//   - lexeme.go follows the lexemes, local.go shares their masks between rows, and strand.go keeps them out of dead
//     ends, with a proof from prove.go and neighbours.go
//   - characters.go lets a lexeme of one character take a run, and counted.go refuses what the lexer cannot end
//   - history.go tells how deep a state is nested, and how much memory it keeps alive
//   - token.go has the terminals that count tokens, or take any one
//   - mask.go walks the vocabulary to find a state's mask, and deep.go the tokens that have many readings
//   - finisher.go suggests short endings to package witness, by the lengths from cost.go, and ceiling.go bounds them
//   - outlook.go lists the ways to go on from a state, for proposals
//   - moves.go and hold.go let a caller visit a grammar's states ahead of use, and keep their masks
package earley

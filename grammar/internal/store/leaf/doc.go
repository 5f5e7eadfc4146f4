// Package leaf reads the regular pieces of every grammar, and sorts the vocabulary by what each token does to them.
//
// Most of an output is inside strings and numbers, and there most of the vocabulary is allowed. To try 100,000 tokens
// at each step would be too slow. But whether a token stays inside a string depends on that string alone, and not on
// the grammar around it. So it is worked out once, and shared by all grammars. Only the few tokens that run past the
// string's end are left for the grammar to judge. XGrammar (Dong and others, 2024) makes a like division, into
// context-independent and context-dependent tokens.
//
// # Terms
//
// A leaf is one of four things: a JSON string, a JSON number, a run of blanks, or a text. A text is a terminal of a
// grammar, in plain UTF-8 with no quotes or escapes.
//
// A [State] is a state of a leaf's automaton over bytes. States are made as they are visited. Those of strings and
// texts lay UTF-8 and escapes over an automaton of characters from package regular. Those of numbers are the
// prefixes of package number.
//
// A [Cursor] is a state, and the least and most characters that may still come.
//
// A token stays inside a leaf if the leaf takes all its bytes and can still be finished.
//
// An exit is a trie node at which the leaf can end while tokens go on. The rest of such a token is its remainder.
// After a JSON string or number, a node counts only if some remainder begins with a byte that JSON allows there, and
// many exits are merged into one small trie of their remainders. A text's exits are found apart, by TextExits.
//
// A [Summary] is the tokens that stay inside from one cursor, and the exits of the others.
//
// # An example
//
// Take a JSON string of at most three lower-case letters, after its opening quote. The cursor is the state of [a-z]*
// with a Max of 3. These tokens fare as follows:
//
//	a  abc  a"   stay inside; the closing quote is part of the string
//	abcd         is refused: the state takes it, but the count does not
//	1            is refused: the state has no edge for it
//	a",  "}      leave the string, with the remainders , and }
//
// The summary lists the first three, and has exits that hold the last two. A machine for JSON allows the list as it
// is, and walks the exits: in an array it takes the comma, and refuses the brace.
//
// # Files
//
//   - cursor.go steps a cursor, and store.go makes states and forgets them
//   - string.go builds the states of strings and texts, byte by byte
//   - summary.go makes summaries, and text.go finds the exits of a text, which any byte may follow
//   - part.go shares the walks of large subtrees between summaries, and safe.go finds subtrees that need no walk
//   - unquoted.go reads a JSON string as a text, for the styles that write it without its quotes
//   - ending.go finds the bytes that lead soonest to a leaf's end
//   - hold.go keeps chosen states when the store forgets the rest
package leaf

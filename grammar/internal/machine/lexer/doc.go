// Package lexer reads the terminals that take the longest match, as those of Lark do.
//
// # Terms
//
// A lexeme is such a terminal. Those that may begin at one point of the output are rivals, and are read together until
// none takes the next byte. The lexer never goes back, so a byte that some rival takes is never the start of what
// follows.
//
// A [State] is the rivals that are still being read. Its guard is the bytes that they take, and its winners are the
// lexemes that end there if the next byte is not in the guard. A lexeme that matches puts those of a lower priority
// out, and a lazy one ends them all.
//
// Longest match can strand an output: after INT, another INT can never begin. A [Proof] finds where it cannot. A
// lexeme is clean if it can be written so that each clean lexeme which may follow can begin, if need be after a
// separator such as a blank. So any sequence of clean lexemes that the grammar has can be written. A lexeme is safe if
// it can be ended in that way from each of its states.
//
// The parser trusts a lexeme that is safe, where the output can be finished after it with clean ones. A state is
// sure if it has a trusted lexeme. From any other state, the parser has to search for an ending.
//
// A grammar may stand inside a quoted string. If that has escapes, the lexer works on the decoded text. If it has
// none, a filter reads all the lexemes beside the lexer, and stops markup such as </parameter>, which may span several.
// The proof then writes no byte with which markup begins, and holds only where none has begun.
//
// # An example
//
// Take the rivals "if", NAME = [a-z]+ and "(". After "i" the state has "f" and [a-z]*, its guard is the letters, and
// NAME is its winner. After "if" both "if" and NAME win, and the parser follows both. After "ifx" only NAME does.
//
// The [Split] of the start has the summary of NAME, which holds the tokens i, if and ifx. The token if( leaves
// the lexer at the node "if", which is an exit of the state with two winners.
//
// # Files
//
//   - lexer.go makes states and their edges
//   - escape.go spells the edges of a string that has escapes
//   - split.go sorts the vocabulary by what each token does to a state
//   - proof.go finds the clean and the safe lexemes, from the graphs of graph.go
package lexer

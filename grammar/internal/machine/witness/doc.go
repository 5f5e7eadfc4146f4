// Package witness keeps an output within a number of tokens, by always knowing a way to finish it in time.
//
// A mask says which tokens can lead to a valid output, but not how long that will be. Under a token budget, a token
// is allowed only if an ending that fits is known after it. That ending is the proof, which gives the package its name.
//
// # Terms
//
// A symbol is a byte or a control token. A [Machine] reads symbols, and suggests those that bring its output nearer
// to the end.
//
// A [Witness] of a state is a short text that finishes the output from there, split into the fewest tokens. The
// [Planner] makes one by feeding the machine its own suggestions, so a bad suggestion can lose a witness but never
// give a false one. It is short, but not always the shortest.
//
// The cost of a token is the number of tokens in the witness after it. The room is the greatest cost that fits.
//
// A relaxed state is one without what makes similar states differ, such as the text so far of a key that may be any
// string. The many tokens that stay inside such a key then lead to one relaxed state, and share its witness.
//
// A step or a witness is unsure if it depends on what was dropped. A witness that adds the key "a", say, fails if
// the dropped key was "a" too. A token with an unsure cost is judged again on the real state.
//
// A survey is the cost of every token in one relaxed state. It takes one walk of the vocabulary, and is remembered.
//
// A ceiling is an upper bound on the cost of every token in a state. A machine works it out from its grammar's
// structure, with no search. While the room is at least the ceiling, nothing else in this package is needed.
//
// A filler is a key or an item that a witness writes only to make a container large enough, and that must differ from
// the others. A witness with fillers depends on all the texts before it, so few tokens can share one. Most borrow
// the witness that follows a dropped text. Of the rest only so many are planned, and the others are taken not to fit.
//
// Every result follows from the state alone. A call that runs out of work fails, and never gives a narrower mask.
//
// # An example
//
// Take the language of balanced brackets, the tokens ( (( ) and )), and the output "((" so far. The machine suggests
// ")" until nothing is open. So the text of the witness is "))", which is one token. The survey of this state is:
//
//	token   output after it   its witness   cost
//	(       (((               ))  )         2
//	((      ((((              ))  ))        2
//	)       (()               )             1
//	))      (())                            0
//
// With room for one token, [Planner.Narrow] takes ( and (( out of the mask. With room for none, only )) is left.
//
// # Files
//
//   - witness.go splits a text into the fewest tokens
//   - planner.go finds the witness of one state
//   - ceiling.go bounds the costs of all tokens
//   - survey.go finds those costs, and judge.go those that depend on a dropped text
//   - sitting.go shares and counts the witnesses that have fillers
//   - narrow.go takes the tokens that cost too much out of a mask
package witness

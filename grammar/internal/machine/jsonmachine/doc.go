// Package jsonmachine matches JSON text against a normalised schema, and computes its masks.
//
// # The idea
//
// A token is allowed if the machine can read all its bytes and still finish a valid value. Feeding every token
// of the vocabulary would give the right mask, and the tests do just that, but it takes milliseconds. Three
// things make it fast:
//
//  1. The tokens are arranged in a trie, which is walked with the state in hand. A byte that the state refuses
//     rules out every token below it. Between JSON's tokens, and in a listed key, that leaves very few.
//  2. In a string, a number or a run of blanks, many tokens are allowed, and which ones does not depend on the
//     rest of the schema. Package leaf has worked that out once for all grammars, in a summary. The walk takes
//     the summary whole, and goes on only for the few tokens that run past the end of the string or number.
//  3. The mask is remembered, under a key that leaves out of the state whatever no token can notice.
//
// # Terms
//
// An alternative is one of the shapes that package normal gives an array or an object, such as a branch of an
// anyOf. All alternatives of a value open and close on the same bytes, so they share one stack.
//
//   - A frame is one entry of that stack: an open array or object, or the root, which holds the whole value.
//     Frames are immutable and interned, so equal stacks are the same pointer.
//   - A thread is an alternative that is still alive in a frame, with its progress: the keys or items so far.
//     Threads run side by side, as in a regular expression's NFA, and nothing is ever tried again.
//   - An expectation is the set of values that a thread waits for, after a key or before an item.
//   - A scalar is a string, a number, true, false or null. A gap is the room for blanks between JSON's tokens.
//   - A lexeme is one way to spell a key or a scalar. It is either a sorted list of literals, such as the
//     declared keys or an enum's members, or a leaf: an automaton over bytes, for a string or a number.
//   - A reading is a position in a lexeme. A key or scalar has one for each lexeme that it could still be.
//   - A State is the innermost frame, a phase such as "after a key", and the readings if there are any.
//   - A summary tells, for one position in a leaf, which tokens stay inside the leaf. Its exits are the trie
//     nodes at which the leaf ends while tokens go on.
//   - A recipe is the list of summaries and trie nodes that a walk has allowed. Package recipe turns it into a
//     mask, and most often finds that the same list has been turned into one before.
//
// # One mask, step by step
//
// This is ExampleMachine_Allowed. The schema is
//
//	{"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]}
//
// with no blanks and no other keys allowed. The vocabulary has the tokens
//
//	{"    id    ":"    a    ab    b"    "}    ",
//
// and the output so far is {"id":" . Reading that (step.go) went as follows. The brace opened a frame with one
// thread. The key was read as a literal, and led to a frame whose thread expects a string. The last quote began
// that string, so the state has one reading, in the leaf of all strings. Now Machine.Allowed (mask.go) is called:
//
//  1. It finds nothing under the state's MaskKey, and starts a walker (walk.go) at the root of the trie.
//  2. The state is in a leaf, so walker.leaf asks for the summary. The tokens id, a and ab stay in the string.
//     So do {" and b", whose last byte closes it. The recipe gets these five as one entry.
//  3. The summary has one exit, the node of the quote. Below it lie ":" and "} and ", which close the string
//     and go on. The walker ends the string in a copy of the state, and walks on from that node.
//  4. After a value in an object, only a comma or a brace can come, so the colon is not tried. The comma is
//     tried and fails, since no key is left. The brace closes the object, and the recipe gets the token "} .
//  5. The recipe becomes the mask, of six tokens. Stop tokens would be added if the value were complete.
//
// After the token ab the state is the same again, so the next mask costs one lookup. With a real vocabulary the
// steps are the same, but the summary holds over a hundred thousand tokens.
//
// Two things vary this. A subtree of only a few tokens is walked byte by byte, which is cheaper than a summary. And a
// machine that is embedded in a larger grammar adds no stop tokens: it reports the trie nodes at which its value ends,
// and package earley walks on from there.
//
// # Texts that must not repeat
//
// A free key is one that the schema does not name. It must differ from the object's other keys, as an item of a
// uniqueItems array must differ from the other items. We call both a unique text, and the texts that it must
// differ from taken. No automaton that is shared can know those, so the state keeps the text (unique.go).
//
// A mask that depended on the text could never be used twice. So the walk treats it as anonymous: it stands for
// any text that is not taken. That is exact but for two cases, and the walk corrects each:
//
//   - The text so far is the start of a taken one, so it may collide. walker.removeCollisions follows the taken
//     texts through the trie, and takes back the tokens that would repeat one. The mask is remembered for this
//     text alone.
//   - One token ends the anonymous text and goes on into another unique text, which might equal it. The stepper
//     then says that it is unsure, and walker.settleUndecided feeds those tokens to the real state one by one.
//     Such a mask is not remembered for other texts.
//
// # Styles
//
// A machine can also read an object in a style, such as <parameter=id>4</parameter>. Its states are still those of
// JSON, with one more field: a point in the style's route (route.go), which is a graph that reads the style's text and
// writes JSON. So frames, readings and unique texts serve every style as they are. A string without quotes has no
// certain end, so one byte can lead to several states, and package earley keeps them side by side.
//
// An item that is an array or an object is compared by a digest of its entries (draft.go). Every key and scalar in it
// is a unique text too. The texts that it may collide with are those that earlier items had in its place, and one is
// ruled out if only taken items could follow from it (differ.go).
//
// # Files
//
//	machine.go, state.go            the machine and its states
//	step.go, reading.go             one byte, in a gap and in a key or scalar
//	frame.go, transition.go         frames and threads, and how brackets, commas and values change them
//	keytable.go, keys.go            which keys may come next, and the frame after one
//	expectation.go                  expectations and lexemes
//	unique.go, used.go, spelling.go texts that must not repeat
//	draft.go, differ.go             arrays and objects that must not repeat
//	mask.go, walk.go                masks
//	memo.go                         what is remembered, and how warm-up holds it
//	moves.go                        the likely ways to go on, for warm-up
//	outlook.go                      the ways to go on with their roles, for proposals
//	finisher.go, suggest.go         short ways to finish, for token budgets
//	fillers.go, ceiling.go          distinct keys and items for those, and a bound on their length
//	forced.go, syntax.go            the bytes that must come next, and the position in JSON's syntax
//	route.go, styled.go             a style as a graph, and one byte along it
//	styledwalk.go, styledsuggest.go masks and endings in a style
//	transcript.go                   the JSON that a text in a style stands for, for receipts
//	invariants.go                   the checks under the build tag "invariants"
package jsonmachine

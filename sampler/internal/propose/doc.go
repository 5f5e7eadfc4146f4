// Package propose guesses how an output goes on, so that an engine can verify several tokens in one forward pass.
//
// # The idea
//
// Little of a tool call is forced, since blanks are free and keys may be left out. Most of it is likely all the same.
// So the proposer writes the likeliest text, piece by piece, with the grammar's state in hand. It multiplies the
// chances of the pieces, stops when the product is too low, and splits the text into tokens.
//
// # Terms
//
//   - A way is a text with which the grammar lets an output go on, up to its next choice. It has a role, such as a key
//     or a closing bracket. An outlook is the ways from one state; see grammar.Outlook.
//   - A piece is a way with the blanks before it, or some text of the model's own.
//   - The cursor stands after the last whole piece of an output. What the model has written beyond it is pending.
//   - A source is a text to copy from: the prompt, or the output so far. The question is the prompt's last message.
//   - A span is a part of the question that looks like a value: a number, a name, or something in quotes.
//   - A habit is what earlier outputs did at some place: the key that came next, or the blanks between two marks.
//
// # An example
//
// The question is "Weather in Oslo?", the schema requires a city, and the output is {"ci so far.
//
//  1. The cursor follows the output (cursor.go). It takes the pieces { and ", and notes that no blanks came between
//     them (lesson.go). Then ci is pending, because it is the start of the way city".
//  2. A draft goes on from a copy of the cursor (draft.go). It weighs the ways (choose.go). Only one begins with
//     ci, so it writes ty" for certain.
//  3. The colon is the only way. A space after it is the usual spacing (spacing.go). Then a quote opens the string.
//  4. The span Oslo is the question's only name (copy.go), and the grammar takes it. The chance falls to about a half.
//  5. The string ends, and the only way is the brace. The text ty": "Oslo"} is split into tokens.
//
// # What outputs share
//
// Habits are all that passes from one output to another (habits.go). They hold the order of the keys that a schema
// names, the blanks of JSON and of a style, and whether the model reasons first. They hold nothing of a string, a
// number, a listed value, a free key, a tool's name or an array's length, since a proposal's length shows in timing. So an
// output counts once at each place, and not at all where it chooses between the objects of a union (lesson.go).
//
// What does show is that some output has been at a place: it has had an optional key, or a tool's arguments.
package propose

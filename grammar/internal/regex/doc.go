// Package regex is the lowest layer of the grammar engine: the languages of single strings and numbers.
//
//   - regular holds regular expressions over characters, and makes their automata on demand
//   - pattern reads ECMAScript patterns, and dialect the other dialects that grammars are written in
//   - format holds the expressions of JSON Schema's formats
//   - number decides which digits can still lead to a number in a range
//
// It imports nothing else of the engine.
package regex

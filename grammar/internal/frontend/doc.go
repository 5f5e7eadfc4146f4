// Package frontend is the layer that reads specs other than a bare JSON Schema, and lowers each to a cfg grammar.
//
//   - gbnf and lark read those two languages, with ebnf for what they share
//   - simple reads a regular expression or a list of choices
//   - structural reads structural tags
//   - tools writes a tool list as a structural tag, in a model's format
//
// It stands on the layer lowered, and does not import the machines.
package frontend

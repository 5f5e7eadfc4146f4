// Package frontend is the layer that reads specs other than a bare JSON Schema, and lowers each to a cfg grammar.
//
//   - gbnf and lark read those two languages, with ebnf for what they share
//   - simple reads a regular expression or a list of choices
//   - structural reads structural tags
//   - tools writes a tool list as a structural tag, in a model's format
//
// A front end is a function from a spec's text to a cfg.Source, which package grammar lists by kind.
// cfgtest.FrontEnd tests one without a machine. A new model's tool format is no front end, but a file in
// internal/spec/toolformat.
//
// The layer stands on the layer lowered, and does not import the machines.
package frontend

// Package grammar compiles a spec, such as a JSON Schema, and says which tokens may come next.
//
// Parse reads a Spec into a Source. A Compiler turns that into a Grammar for one vocabulary. A Matcher then
// follows one output: Mask returns the tokens that may come next, and Advance takes one of them. A finished
// output is valid, and every token that a mask allows leads to a finished output.
//
// The rest is optional:
//
//   - Matcher.Within makes an output end within a number of tokens.
//   - Matcher.Forced returns the text with which every output goes on, so that it need not be sampled.
//   - Matcher.Look lists the ways to go on, for a caller that guesses the next text.
//   - Matcher.JSONPosition tells where in JSON an output stands.
//   - Matcher.Metered puts one limit on the work of many calls, and Matcher.Bytes tells what a position holds.
//   - Grammar.Warm computes likely masks ahead of use.
//
// # Inside
//
// The matching is done by a machine. A JSON Schema by itself runs on internal/machine/jsonmachine. Everything
// else, and any spec with reasoning before it, is lowered to a context-free grammar and runs on
// internal/machine/earley, which has JSON machines among its terminals. This package sees both through the one
// interface in machine.go, and adds what they have in common: stop tokens, token budgets and warm-up.
package grammar

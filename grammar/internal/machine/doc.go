// Package machine is the layer that follows an output through a lowered grammar, and says which tokens may come next.
//
//   - jsonmachine follows the normal form of a JSON Schema
//   - earley follows a cfg grammar, and hands the JSON inside it to jsonmachine
//   - lexer reads the terminals of such a grammar that take the longest match
//   - outlook is where they list the ways to go on from a state, for proposals
//   - witness finds a short way to finish an output, for token budgets
//
// It stands on the layers lowered and store, and does not import the front ends.
package machine

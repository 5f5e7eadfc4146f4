// Package store is the layer of the grammar engine that finds masks and remembers them, for all grammars at once.
//
//   - trie holds the vocabulary as a tree of bytes
//   - leaf sorts the tokens by what they do to one string or number
//   - recipe describes a mask as shared masks and a few single tokens
//   - memo keeps results under one limit on memory, and work counts effort against a limit
//
// It stands on the layer regex, and knows nothing of schemas or rules.
package store

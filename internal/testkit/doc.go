// Package testkit is the layer that only tests and benchmarks import. It may import any other.
//
//   - testvocab holds small vocabularies, and finds the real ones among the corpora
//   - devicetest and alignedtest are the suites that every sampling device must pass
package testkit

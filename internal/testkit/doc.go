// Package testkit is the layer that only tests and benchmarks import. It may import any other.
//
//   - corpus reads MaskBench and the JSON Schema Test Suite
//   - validator judges JSON texts with code that shares nothing with the engine
//   - testvocab holds small vocabularies, and finds the real ones among the corpora
//   - hostile holds specs and outputs that are made to cost too much
//   - devicetest and alignedtest are the suites that every sampling device must pass
package testkit

// Package sidecar is the layer of `logitgate serve`, which gives masks and tokens to an inference engine.
//
//   - server is the gRPC service and the step channel: listeners, readiness and the drain
//   - vocabularies holds those that are served, each with its grammars, and admits or evicts them
//   - lanes decides when each compile runs, by the work that it has counted
//   - session carries out the steps of one stream, whichever transport brought them
//   - limits says how much a sidecar accepts, and watches its memory
//   - receipts keeps and counts the receipts of released sequences
//   - warm holds the pins: grammars that are compiled, with their masks found, before any request needs them
//   - rulesservice checks values against a policy, for callers with no gateway
//
// It stands on the grammar cache and the sampler. It does not import the gateway, nor the gateway it.
package sidecar

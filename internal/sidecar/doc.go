// Package sidecar is the layer of `logitgate serve`, which gives masks and tokens to an inference engine.
//
//   - server is the gRPC service
//   - warm compiles grammars and finds their masks before any request needs them
//   - rulesservice checks values against a policy, for callers with no gateway
//
// It stands on the grammar cache and the sampler. It does not import the gateway, nor the gateway it.
package sidecar

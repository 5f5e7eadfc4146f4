// Package rules is the layer that checks a finished answer or tool call.
//
//   - validate checks a JSON text against its schema
//   - policy reads policy files, and checks values against their rules
//
// It stands on the grammar engine, and serves both the sidecar and the gateway.
package rules

// Package transport is the layer that clients and servers share: how bytes get from one process to another.
//
//   - access holds TLS and bearer tokens
//   - chatclient is the client of a backend with the Chat Completions API
//   - embedded is the folder in which an engine meets the sidecar that it has started
//   - memory admits what a server's requests hold, and fails the costliest when it runs short
//   - stepchannel is the plain socket that carries a stream's steps without gRPC
//   - wire turns the proto's specs and errors into the engine's, and back
//
// It stands on the grammar engine, and below the client, the sidecar and the gateway.
package transport

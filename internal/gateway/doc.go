// Package gateway is the layer that serves HTTP in front of an engine: a proxy that holds the model's tool calls and
// answers to their schemas and to a policy's rules. It never runs a tool. It stands on the grammar engine and on
// internal/rules, beside the sidecar and below the commands.
//
// # The idea
//
// A request is decoded from its API into neutral types, served by one or more passes over the backend, and encoded
// again. A pass is one request to the backend. Only the two ends know an API's fields:
//
//   - neutral has the types, and the interfaces Codec and Backend
//   - passes applies the policy, asks the backend, judges the reply, and asks again
//   - chat is Chat Completions: a Codec toward the client, and the Backend toward the engine. It also has Completions
//   - responses is OpenAI's Responses: a Codec
//   - messages is Anthropic's Messages: a Codec
//   - wire parses a body and writes a response or its events, for the codecs of all APIs
//   - constraint writes the schemas and grammars that the backend masks by
//   - guard searches a body of any API for what would get round a check
//   - allowance holds a request to its share of memory, and to a time for the gateway's own work
//
// This package has the server, the routes, the metrics, and the proxy for what is not checked.
//
// A request's context has its id, which package tracing puts in each line, span and pass. record.go logs how it has ended.
//
// # One request
//
// A client posts to /v1/chat/completions with the tool query, and the policy has the rule value.days <= 30.
//
//  1. ServeHTTP finds the route in apis, and makes a codec for the request.
//  2. The codec decodes the body into a neutral.Request. With no tools and no schema, a chat request would be relayed
//     as it is, unless the policy refused it.
//  3. passes.NewPlan finds the tool's mode and rules, and compiles its schema.
//  4. Plan.Run composes a neutral.Pass, which chat.Backend sends. The model calls query with {"days": 2191}.
//  5. The call fails the rule. A second pass shows the model its call and the rule's message, and gets {"days": 7}.
//  6. The codec encodes that call, with a report of the retry. The client never sees the first.
//
// # A new API
//
// To serve another API to clients, write a package beside chat that implements neutral.Codec, and add its route to apis.
// The passes and the backend stay as they are. api_test.go does this for a small API. A dialect in
// dialect_test.go then holds the new API to the cases of all the others.
package gateway

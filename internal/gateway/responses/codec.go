// Package responses is OpenAI's Responses API, toward the client. Its passes go to the backend as chat completions, so
// the backend need not serve the API, and never stores a failed attempt.
//
// A request with no tools and no schema is relayed to the backend's own route. Any other is put in chat's terms:
// its settings (decode.go), its input (input.go) and its tools (tools.go). What has no such terms is refused, or is
// named in a note if the request means the same without it.
//
// The response is built item by item (output.go), and each step is an event if the client streams (encode.go).
package responses

import (
	"net/http"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/wire"
	"logitgate/internal/spec/jsonvalue"
)

// Path is the API's route.
const Path = "/v1/responses"

// idPrefix marks the ids of the gateway's own responses, which the backend has never seen.
const idPrefix = "resp_logitgate_"

// A codec serves one request.
type codec struct {
	out wire.Writer

	// Decode sets these.
	request *neutral.Request
	body    *jsonvalue.Value

	head   *jsonvalue.Value // the members of the response that never change, once it has begun
	events int              // sent so far

	items              []*jsonvalue.Value // the output
	reasoning, message *textItem          // those that are open, or nil
	reasoningChannel   *neutral.Channel   // the first on which reasoning has come
}

// NewCodec returns the codec for the request that w answers.
func NewCodec(w http.ResponseWriter) neutral.Codec { return &codec{out: wire.Writer{W: w}} }

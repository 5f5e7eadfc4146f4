// Package messages is Anthropic's Messages API, toward the client.
//
// A request with no tools and no schema is relayed to the backend's own route. Any other is put in the terms of chat
// completions (decode.go, tools.go, conversation.go), since vLLM's route for Messages has no place for a structural tag,
// a seed or a second constraint. The model reads the prompt that this route would have given it. What has no place in
// chat is refused, or named in the report's notes.
//
// The response is a list of content blocks (encode.go), which a stream sends one after the other (stream.go).
package messages

import (
	"net/http"
	"path"
	"strings"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/wire"
)

// Path is the API's route.
const Path = "/v1/messages"

// A codec serves one request.
type codec struct {
	out     wire.Writer
	request *neutral.Request // set by Decode

	// reasoning is the first channel on which there was some. An engine may repeat it on the other.
	reasoning *neutral.Channel

	open  string // the type of the block that a stream has begun and not ended, or empty
	index int    // of that block, or else of the next
}

// NewCodec returns the codec for the request that w answers.
func NewCodec(w http.ResponseWriter) neutral.Codec {
	if id := w.Header().Get("X-Request-Id"); id != "" {
		w.Header().Set("Request-Id", id) // where Anthropic's clients look for it
	}
	return &codec{out: wire.Writer{W: w}}
}

// Owns reports whether a route belongs to the API, as /v1/messages/count_tokens does.
func Owns(route string) bool { return strings.HasPrefix(path.Clean(route)+"/", Path+"/") }

// TranslateKey repeats the key of Anthropic's clients in the one header that vLLM reads, unless that is taken.
func TranslateKey(header http.Header) {
	if key := header.Get("X-Api-Key"); key != "" && header.Get("Authorization") == "" {
		header.Set("Authorization", "Bearer "+key)
	}
}

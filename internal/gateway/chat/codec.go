// Package chat is OpenAI's Chat Completions API, with the members that vLLM adds to it. The gateway speaks it on both
// sides, and none of its other packages knows the fields.
//
// Toward the client, a Codec decodes a request (decode.go, tools.go, answer.go) and encodes the response or the error
// (encode.go). Toward the engine, a Backend encodes each pass (pass.go) and decodes its reply (reply.go). A request
// with nothing to check is relayed, and a Watcher follows its response (relay.go). The older Completions API is
// served by the same code, apart from completions.go.
//
// Bodies stay trees of values, which keep key order, the text of numbers, and unknown members. A request's turns share
// them, so an edit makes a copy. A member that is null counts as absent. What is only passed on stays folded
// (body.go), and a pass is written straight from the tree, so all choices and retries share one copy of a body.
//
// Tools and constraints are read only from the very members that the backend reads. Package envelope, which finds them
// in any provider's spelling, serves to look inside a schema's wrapper, and to refuse a schema in the wrong place.
package chat

import (
	"net/http"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/wire"
	"logitgate/internal/spec/jsonvalue"
)

// Path is the API's route.
const Path = "/v1/chat/completions"

// The options of the plugin, which go in the member xargsKey. SGLang's place for them is in sglang.go.
const (
	xargsKey         = "vllm_xargs"
	closedObjectsKey = "logitgate_closed_objects"
	strictOnlyKey    = "logitgate_strict_only" // mask only the tools that are strict, as stock vLLM does
)

// channelKeys are the members of a message that hold each channel's text.
var channelKeys = [neutral.Channels]string{
	neutral.Reasoning:    "reasoning",
	neutral.AltReasoning: "reasoning_content",
	neutral.Content:      "content",
}

// callModeNames are the values of tool_choice that are words.
var callModeNames = map[neutral.CallMode]string{
	neutral.MayCall: "auto", neutral.MustCall: "required", neutral.MustNotCall: "none",
}

// A codec serves one request.
type codec struct {
	out wire.Writer

	// Decode sets these.
	request       *neutral.Request
	usesFunctions bool // the tools came as the older functions, so a call goes back as function_call

	chunkHead *jsonvalue.Value // the members that every chunk has, once the stream has begun
}

// NewCodec returns the codec for the request that w answers.
func NewCodec(w http.ResponseWriter) neutral.Codec { return &codec{out: wire.Writer{W: w}} }

package chat

import (
	"slices"

	"logitgate/internal/gateway/guard"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/wire"
	"logitgate/internal/spec/jsonvalue"
)

// This file is for the codecs of other APIs, whose passes go to the backend as chat completions.

// SharedKeys are the members that DecodeShared reads at every depth, so a codec must not fold them.
var SharedKeys = slices.Concat(unreadKeys, answerKeys, []string{"stream", "stream_options", xargsKey, paramsKey, neutral.OwnKey})

// passKeys are the members that each pass writes for itself.
var passKeys = []string{"messages", "n", "tools", "tool_choice", "functions", "function_call"}

// FunctionTool returns the tool of a function, such as {"name": "ping", "parameters": {}}, at some place in a request.
func FunctionTool(function *jsonvalue.Value, at, parametersAt string) (*neutral.Tool, error) {
	tool := &neutral.Tool{Raw: functionTool(function), At: at, ParametersAt: parametersAt}
	return tool, decodeTool(tool)
}

// DecodeShared takes the members of a request that its own codec does not read, and any that the codec has put in chat's
// terms. It reads the options of the gateway and of the plugin, vLLM's constraints, and what the passes depend on, such
// as stream and max_tokens. The rest becomes the request's Raw. The API's own tools and answer are set first.
func DecodeShared(rest *jsonvalue.Value, r *neutral.Request, admit func(values int) error) error {
	if err := guard.Unambiguous(rest, slices.Concat(readKeys, passKeys)...); err != nil {
		return err
	}
	for _, key := range passKeys {
		if member := rest.At(key); member != nil {
			return wire.RefuseAt(member, " belongs to %s, and not to this route", Path)
		}
	}
	if err := decodeOptions(rest, r); err != nil {
		return err
	}
	own := r.Answer
	if err := decodeAnswer(rest, r, admit); err != nil {
		return err
	}
	if own != nil && own != r.Answer {
		return twoConstraints(own.At, r.Answer.At)
	}
	if r.UnreadConstraint == "" && !r.Checkable() {
		// These members go to the backend, and nothing would judge what they make the model write.
		r.UnreadConstraint, _ = guard.FindConstraint(rest.Compact(), answerKeys...) // the text is JSON
	}
	r.Raw = rest.Without(passKeys...).Without(neutral.OwnKey)
	if r.UnreadConstraint == "" {
		r.Raw = r.Raw.Without(answerKeys...)
	}
	return decodeGeneration(r.Raw, r)
}

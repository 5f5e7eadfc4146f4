package chat

import (
	"cmp"
	"slices"

	"logitgate/internal/gateway/guard"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/wire"
	"logitgate/internal/spec/jsonvalue"
)

// readKeys are the members of a request that a check depends on.
var readKeys = slices.Concat(unreadKeys, answerKeys, toolKeys, []string{"n", "stream", xargsKey, paramsKey, neutral.OwnKey})

// Decode implements neutral.Codec.
func (c *codec) Decode(text string, admit func(values int) error) (*neutral.Request, error) {
	body, err := wire.ParseBody(text, isUnread, admit, readKeys...)
	if err != nil {
		return nil, err
	}
	r := &neutral.Request{Raw: body.Without(neutral.OwnKey)}
	c.request = r
	c.usesFunctions = len(body.At("functions").AsItems()) > 0

	if err := decodeOptions(body, r); err != nil {
		return nil, err
	}
	if err := decodeAnswer(body, r, admit); err != nil {
		return nil, err
	}
	if err := decodeTools(body, r); err != nil {
		return nil, err
	}
	// The rest of a request with nothing to check is for the backend to judge.
	if r.Checkable() {
		if err := DecodeToolChoice(body, r); err != nil {
			return nil, err
		}
	}
	r.Conflict = findConflict(body, r)
	if !r.Checkable() {
		if r.UnreadConstraint == "" {
			r.UnreadConstraint, _ = guard.FindConstraint(text, slices.Concat(answerKeys, toolKeys)...) // the text is JSON
		}
		r.Relay = &neutral.Relay{Path: Path, Body: text, MayCall: r.UnreadConstraint != "" || r.Tools != nil}
		if r.Raw != body {
			r.Relay.Body = r.Raw.Compact()
		}
		return r, nil
	}

	// Each pass writes its own constraint and tool choice.
	if r.Unread() == "" {
		r.Raw = r.Raw.Without(answerKeys...)
	}
	if r.ToolChoice.Mode != neutral.Unspecified {
		r.Raw = r.Raw.Without("function_call")
	}
	if c.usesFunctions {
		r.Raw = functionsAsTools(r.Raw)
	}
	if err := decodeMessages(r.Raw, r); err != nil {
		return nil, err
	}
	if err := decodeGeneration(r.Raw, r); err != nil {
		return nil, err
	}
	return r, nil
}

// decodeOptions reads what a request says to the gateway, and to the plugin.
func decodeOptions(body *jsonvalue.Value, r *neutral.Request) (err error) {
	r.Options, err = neutral.ReadOptions(body.At(neutral.OwnKey))
	if err != nil {
		return err
	}
	if option := cmp.Or(body.At(xargsKey, closedObjectsKey), body.At(paramsKey, closedObjectsKey)); option != nil {
		closed, isFlag := guard.ReadFlag(option)
		if !isFlag {
			return neutral.Refuse(neutral.Pointer(option), "%s must be 0 or 1", closedObjectsKey)
		}
		r.OpenObjects = !closed
		r.OpenObjectsAt = neutral.Pointer(option)
	}
	return nil
}

// findConflict returns the error of a request that goes to the backend as it is, if it has members that would then
// be ignored.
func findConflict(body *jsonvalue.Value, r *neutral.Request) *neutral.Error {
	unread := r.Unread()
	isFunction := func(tool *neutral.Tool) bool { return !tool.Opaque }
	if r.Tools != nil && r.Answer == nil && !slices.ContainsFunc(r.Tools, isFunction) {
		unread = r.Tools[0].At
	}
	if unread != "" && (body.At(neutral.OwnKey) != nil || hasGuidedKey(body)) {
		const message = "the gateway cannot check %s, so the request can have no %s or guided_ member"
		return neutral.Refuse(unread, message, unread, neutral.OwnKey)
	}
	return nil
}

func decodeMessages(body *jsonvalue.Value, r *neutral.Request) error {
	messages := body.At("messages").AsItems()
	if len(messages) == 0 {
		return neutral.Refuse("/messages", "messages must be an array of at least one message")
	}
	r.Messages = make([]neutral.Message, len(messages))
	for i, message := range messages {
		r.Messages[i].Raw = message
	}
	return nil
}

// decodeGeneration reads the options of generation that the passes depend on.
func decodeGeneration(body *jsonvalue.Value, r *neutral.Request) (err error) {
	if _, err := wire.Flag(body.At("parallel_tool_calls")); err != nil {
		return err
	}
	r.Stream, err = wire.Flag(body.At("stream"))
	if err != nil {
		return err
	}
	r.SingleCall = body.At("parallel_tool_calls").Is(jsonvalue.False)
	r.OmitReasoning = body.At("include_reasoning").Is(jsonvalue.False)
	r.Seed = optionalInteger(body.At("seed"))
	r.MaxTokens = optionalInteger(body.At(maxTokensKey(body)))

	n, _ := cmp.Or(body.At("n"), jsonvalue.NewInteger(1)).AsInteger()
	if n < 1 || n > neutral.MaxChoices {
		return neutral.Refuse("/n", "n must be an integer from 1 to %d", neutral.MaxChoices)
	}
	if n > 1 && body.At("use_beam_search").Is(jsonvalue.True) {
		return neutral.Refuse("/n", "each choice is generated and checked by itself, so beam search needs n to be 1")
	}
	r.Choices = int(n)
	return nil
}

// maxTokensKey returns the member that limits a request's tokens. The newer of the two wins.
func maxTokensKey(body *jsonvalue.Value) string {
	if body.At("max_completion_tokens") != nil {
		return "max_completion_tokens"
	}
	return "max_tokens"
}

func optionalInteger(v *jsonvalue.Value) *int64 {
	if n, isInteger := v.AsInteger(); isInteger {
		return &n
	}
	return nil
}

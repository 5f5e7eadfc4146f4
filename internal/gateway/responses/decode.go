package responses

import (
	"maps"
	"slices"
	"strings"

	"logitgate/internal/gateway/chat"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/wire"
	"logitgate/internal/spec/jsonvalue"
)

const (
	storesNothing = "the gateway stores no conversation, and the backend's would hold the attempts that failed: " +
		"send the earlier items in input"
	logprobsItem = "message.output_text.logprobs" // of include
)

// refusedKeys are the members with which a request cannot be checked, each with the cause.
var refusedKeys = map[string]string{
	"background":              "the client would fetch the response from the backend, unchecked",
	"conversation":            storesNothing,
	"previous_response_id":    storesNothing,
	"previous_input_messages": "the gateway cannot read these messages: send them as items of input",
	"context_management":      "only a backend that serves the request by itself can compact it",
	"prompt":                  "a stored prompt can bring tools and a schema that the gateway cannot see",
}

// notedKeys are the members that have no effect on a checked request, each with the cause.
var notedKeys = map[string]string{
	"store":                    "the response is not stored",
	"truncation":               "the input is not truncated, so one that is too long is an error",
	"max_tool_calls":           "it counts only the calls of tools that a server runs",
	"enable_response_messages": "the backend's own messages could hold a call that failed",
}

// ownKeys are the members that do not go to the backend as they are.
var ownKeys = slices.Concat(slices.Sorted(maps.Keys(refusedKeys)), slices.Sorted(maps.Keys(notedKeys)), []string{
	"input", "instructions", "tools", "tool_choice", "text", "reasoning", "include", "top_logprobs", "max_output_tokens", "metadata",
})

// unfoldedKeys are the members that are read at every depth.
var unfoldedKeys = slices.Concat(chat.SharedKeys,
	[]string{"tools", "tool_choice", "text", "reasoning", "include", "truncation", "previous_response_id"})

// isUnread reports whether nothing looks inside a value of a request.
func isUnread(c *jsonvalue.Cursor) bool {
	switch {
	case len(c.Path) == 0:
		return c.Kind() != jsonvalue.Object
	case c.Path[0].Name == "input":
		return isUnreadInput(c)
	}
	return !slices.Contains(unfoldedKeys, c.Path[0].Name) || wire.IsListOfSamples(c)
}

// Decode implements neutral.Codec.
func (c *codec) Decode(text string, admit func(values int) error) (*neutral.Request, error) {
	body, err := wire.ParseBody(text, isUnread, admit, ownKeys...)
	if err != nil {
		return nil, err
	}
	r := &neutral.Request{Raw: body}
	c.request = r
	c.body = body

	if previous := body.At("previous_response_id"); strings.HasPrefix(previous.AsString(), idPrefix) {
		return nil, wire.RefuseAt(previous, " names a response of the gateway, which nobody has stored: send its items in input")
	}
	if !isSet(body.At("tools")) && !isSet(body.At("prompt")) {
		r.Relay = wire.Relay(Path, text, body)
	}
	if r.Relay != nil {
		r.Options, err = neutral.ReadOptions(body.At(neutral.OwnKey))
		return r, err
	}

	for _, decode := range []func(*jsonvalue.Value, *neutral.Request) error{decodeUnserved, decodeTools, decodeFormat, decodeInput} {
		if err := decode(body, r); err != nil {
			return nil, err
		}
	}
	settings, err := decodeSettings(body, r)
	if err != nil {
		return nil, err
	}
	if err := chat.DecodeShared(body.Without(ownKeys...).WithAll(settings), r, admit); err != nil {
		return nil, err
	}
	if at := r.UnreadConstraint; at != "" {
		return nil, neutral.CannotCheck(at, "the gateway cannot check %s: use tools or text.format", at)
	}
	return r, nil
}

// isSet reports whether a member asks for anything.
func isSet(member *jsonvalue.Value) bool {
	switch {
	case member.Is(jsonvalue.Array) && member.Folded:
		return strings.Trim(member.Text, "[] \t\r\n") != ""
	case member.Is(jsonvalue.Array):
		return len(member.Items) > 0
	}
	return member != nil && !member.Is(jsonvalue.Null) && !member.Is(jsonvalue.False)
}

// decodeUnserved refuses or notes the members that only a backend which serves the request by itself can follow.
func decodeUnserved(body *jsonvalue.Value, r *neutral.Request) error {
	for _, member := range body.Members {
		if !isSet(member.Value) || member.Name == "truncation" && member.Value.AsString() == "disabled" {
			continue
		}
		if cause := refusedKeys[member.Name]; cause != "" {
			return wire.CannotCheckAt(member.Value, " cannot go with a request that is checked, since %s", cause)
		}
		if cause := notedKeys[member.Name]; cause != "" {
			noteNoEffect(r, member.Value, cause)
		}
	}
	return nil
}

func noteNoEffect(r *neutral.Request, member *jsonvalue.Value, cause string) {
	if len(r.Notes) <= neutral.MaxNotes { // finding a pointer takes a search
		r.Notes = append(r.Notes, neutral.Note{Pointer: neutral.Pointer(member), Message: "this has no effect: " + cause})
	}
}

// decodeFormat reads the form of the answer.
func decodeFormat(body *jsonvalue.Value, r *neutral.Request) error {
	format := body.At("text", "format")
	switch kind := format.GetText("type"); {
	case format == nil || kind == "text":
	case kind == "json_object" && format.At("schema") == nil:
		r.Answer = &neutral.Answer{Schema: neutral.AnyObject, At: neutral.Pointer(format)}
		r.Answer.Raw = jsonvalue.NewObject("response_format", format)
	case kind == "json_schema" && format.At("schema") != nil:
		r.Answer = &neutral.Answer{Name: format.GetText("name"), Schema: format.At("schema"), At: neutral.Pointer(format.At("schema"))}
		wrapper := jsonvalue.NewObject("name", "answer").WithAll(format.Without("type")) // chat needs a name
		r.Answer.Raw = jsonvalue.NewObject("response_format", jsonvalue.NewObject("type", kind, kind, wrapper))
	default:
		return wire.RefuseAt(format, " must have the type text, json_object, or json_schema with a schema beside it")
	}
	return nil
}

// decodeSettings returns the settings that chat has under other names.
func decodeSettings(body *jsonvalue.Value, r *neutral.Request) (*jsonvalue.Value, error) {
	for _, group := range []struct {
		object *jsonvalue.Value
		read   []string
	}{
		{body.At("text"), []string{"format", "verbosity"}},
		{body.At("reasoning"), []string{"effort"}},
	} {
		if group.object != nil && !group.object.Is(jsonvalue.Object) {
			return nil, wire.RefuseAt(group.object, " must be an object")
		}
		for _, member := range group.object.Without(group.read...).AsMembers() {
			if isSet(member.Value) {
				noteNoEffect(r, member.Value, "the backend is asked for a chat completion, which has no such setting")
			}
		}
	}
	settings := jsonvalue.NewObject(
		"max_completion_tokens", body.At("max_output_tokens"),
		"reasoning_effort", body.At("reasoning", "effort"),
		"verbosity", body.At("text", "verbosity"))
	if limit := body.At("max_output_tokens"); limit != nil {
		if n, _ := limit.AsInteger(); n < 1 {
			return nil, wire.RefuseAt(limit, " must be a positive integer")
		}
	}
	logprobs, err := decodeInclude(body, r)
	return settings.WithAll(logprobs), err
}

// decodeInclude returns the settings that ask for logprobs, or nil.
func decodeInclude(body *jsonvalue.Value, r *neutral.Request) (*jsonvalue.Value, error) {
	include, top := body.At("include"), body.At("top_logprobs")
	if include != nil && !include.Is(jsonvalue.Array) {
		return nil, wire.RefuseAt(include, " must be an array")
	}
	wantsLogprobs := top != nil && top.Text != "0"
	for _, item := range include.AsItems() {
		if item.AsString() == logprobsItem {
			wantsLogprobs = true
		} else {
			noteNoEffect(r, item, "the response has no such part")
		}
	}
	if !wantsLogprobs {
		return nil, nil
	}
	return jsonvalue.NewObject("logprobs", jsonvalue.NewBool(true), "top_logprobs", top), nil
}

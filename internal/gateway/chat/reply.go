package chat

import (
	"cmp"
	"slices"
	"strings"

	"logitgate/internal/gateway/allowance"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/transport/chatclient"
)

// The member of a choice that holds the model's output, in a whole completion and in a chunk.
const (
	wholeKey = "message"
	chunkKey = "delta"
)

// bytesPerKeptChunk is about the text and the tree of a chunk, which a member that is kept keeps alive.
const bytesPerKeptChunk = 2 << 10

// messageKeys are the members of a message that the gateway reads. The others are extras.
var messageKeys = append([]string{"role", "tool_calls", "function_call", "refusal"}, channelKeys[:]...)

// A replyDecoder puts the reply to a pass together, from a whole completion or from chunks.
type replyDecoder struct {
	pass     *neutral.Pass
	reply    *neutral.Reply
	progress func(neutral.Piece)

	extras  extras
	refusal strings.Builder
	calls   []*partialCall

	size, limit int64 // of all that has been kept or handed on
	kept        int64 // the memory that this needs, as far as the caller has yet to take it
}

// A partialCall is a call whose arguments may still grow.
type partialCall struct {
	neutral.Call
	index     int64
	arguments strings.Builder
}

func newReplyDecoder(pass *neutral.Pass, reply *neutral.Reply, progress func(neutral.Piece), limit int64) *replyDecoder {
	d := &replyDecoder{pass: pass, reply: reply, progress: progress, limit: limit}
	alternatives, _ := pass.Request.Raw.At("top_logprobs").AsInteger()
	d.extras.hasAlternatives = alternatives > 0
	reply.Extras = &d.extras
	return d
}

// take reads a completion or a chunk, whose choice has the model's output under key.
func (d *replyDecoder) take(text, key string) error {
	part, err := jsonvalue.Parse(text)
	if err != nil {
		return errNotJSON()
	}
	if failure := part.At("error"); failure != nil {
		return embeddedError(text, failure)
	}
	d.extras.top = d.extras.top.WithAll(part.Without("choices", "usage"))
	d.reply.Model = d.extras.top.GetText("model")
	if usage := part.At("usage"); usage != nil {
		d.reply.Usage = decodeUsage(usage)
	}

	choices := part.At("choices").AsItems()
	if len(choices) == 0 {
		return nil
	}
	if index, _ := choices[0].At("index").AsInteger(); index != 0 || len(choices) > 1 {
		return neutral.BadGateway("the backend's reply has more choices than were asked for")
	}
	return d.takeChoice(choices[0], key)
}

func errNotJSON() error { return neutral.BadGateway("the backend's reply is not JSON") }

func decodeUsage(written *jsonvalue.Value) neutral.Usage {
	usage := neutral.Usage{Raw: written}
	usage.InputTokens, _ = written.At("prompt_tokens").AsInteger()
	usage.OutputTokens, _ = written.At("completion_tokens").AsInteger()
	return usage
}

func (d *replyDecoder) takeChoice(choice *jsonvalue.Value, key string) error {
	if d.pass.Prompt != nil {
		choice = asChatChoice(choice, key)
	}
	message := choice.At(key)
	if content := message.At("content"); content != nil && content.Kind != jsonvalue.String {
		return neutral.BadGateway("the backend's reply has content that is not a string")
	}
	d.extras.choice = d.keep(d.extras.choice, choice.Without("index", "finish_reason", chunkKey, wholeKey))
	d.extras.message = d.keep(d.extras.message, message.Without(messageKeys...))
	d.refusal.WriteString(d.count(message.GetText("refusal")))

	if finish := choice.GetText("finish_reason"); finish != "" {
		d.reply.Finish = decodeFinish(finish)
	} else if key == wholeKey && message != nil {
		d.reply.Finish = neutral.Finish{Reason: neutral.Stopped} // some backends give no reason
	}
	if err := d.takeCalls(message, key); err != nil {
		return err
	}

	// Nothing of a part is handed on unless all of it is within the limit.
	var texts [neutral.Channels]string
	for channel := range neutral.Channels {
		texts[channel] = d.count(message.GetText(channelKeys[channel]))
	}
	if d.size > d.limit {
		return &chatclient.TooLargeError{Limit: d.limit}
	}
	for channel := range neutral.Channels {
		if texts[channel] != "" {
			d.progress(neutral.Piece{Channel: channel, Text: texts[channel]})
		}
	}
	return nil
}

func decodeFinish(word string) neutral.Finish {
	finish := neutral.Finish{Reason: neutral.Stopped, Raw: word}
	switch word {
	case "", "error":
		finish.Reason = neutral.Failed
	case "tool_calls":
		finish.Reason = neutral.Called
	case "length", "abort", "server_interrupted", "repetition":
		finish.Reason = neutral.CutOff
	case "content_filter":
		finish.Reason = neutral.Filtered
	}
	return finish
}

// isForceClosed reports whether the plugin says of a choice that a budget has closed its output.
func isForceClosed(choice *jsonvalue.Value) bool {
	return slices.ContainsFunc(stopKeys, func(key string) bool { return choice.GetText(key) == "force_closed" })
}

func (d *replyDecoder) takeCalls(message *jsonvalue.Value, key string) error {
	for i, part := range message.At("tool_calls").AsItems() {
		if key == wholeKey {
			part = part.With("index", jsonvalue.NewInteger(i)) // each is a call of its own
		}
		d.takeCall(part)
		if len(d.calls) > neutral.MaxCalls {
			return neutral.BadGateway("the backend's reply has too many calls")
		}
	}
	if older := message.At("function_call"); older != nil {
		d.takeCall(jsonvalue.NewObject("index", jsonvalue.NewInteger(-1), "function", older))
	}
	return nil
}

// takeCall reads a call, or a part of one.
func (d *replyDecoder) takeCall(part *jsonvalue.Value) {
	call := d.callFor(part)
	call.ID = cmp.Or(call.ID, part.GetText("id"))
	call.Raw = d.keep(call.Raw, part.Without("index", "id", "type", "function", "custom"))

	isOpaque := part.At("custom") != nil
	call.Opaque = call.Opaque || isOpaque
	kind, argumentsKey := callKeys(isOpaque)
	// Some backends send a name in parts, and others repeat it in each.
	if name := part.At(kind).GetText("name"); name != call.Name {
		call.Name += d.count(name)
	}
	if arguments := part.At(kind, argumentsKey); arguments.Is(jsonvalue.String) {
		call.arguments.WriteString(d.count(arguments.Text))
	} else if arguments != nil {
		call.arguments.WriteString(d.count(arguments.Compact()))
	}
}

// callFor returns the call that a part continues, or a new one. Some backends give no index, and start each call with a
// new id.
func (d *replyDecoder) callFor(part *jsonvalue.Value) *partialCall {
	index, _ := part.At("index").AsInteger()
	id := part.GetText("id")
	for _, known := range slices.Backward(d.calls) {
		if known.index == index && (part.At("index") != nil || id == "" || id == known.ID) {
			return known
		}
	}
	call := &partialCall{index: index}
	d.calls = append(d.calls, call)
	return call
}

// count adds a text to the reply's size, and returns a copy, which does not keep its whole chunk alive.
func (d *replyDecoder) count(text string) string {
	d.size += int64(len(text))
	d.kept += allowance.ReplyBytes(text)
	return strings.Clone(text)
}

// keep counts members that the gateway passes on unread, and merges them into those of earlier chunks.
func (d *replyDecoder) keep(kept, part *jsonvalue.Value) *jsonvalue.Value {
	for _, member := range part.AsMembers() {
		if member.Value.Kind != jsonvalue.Null {
			d.count(member.Value.Compact())
			d.kept += bytesPerKeptChunk
		}
	}
	return merge(kept, part)
}

// merge folds a later part of a stream into an earlier one, which it changes: lists grow, and the last scalar wins.
func merge(into, part *jsonvalue.Value) *jsonvalue.Value {
	switch {
	case into.Is(jsonvalue.Array) && part.Is(jsonvalue.Array):
		into.Items = append(into.Items, part.Items...)
	case into.Is(jsonvalue.Object) && part.Is(jsonvalue.Object):
		for _, member := range part.Members {
			into.Set(member.Name, merge(into.Get(member.Name), member.Value))
		}
	case into == nil || part != nil && part.Kind != jsonvalue.Null:
		return part
	}
	return into
}

// finish is called after the last part.
func (d *replyDecoder) finish() {
	d.reply.Refusal = d.refusal.String()
	d.reply.ForceClosed = isForceClosed(d.extras.choice)
	for _, partial := range d.calls {
		call := &partial.Call
		call.Arguments = partial.arguments.String()
		if isBlank(call.Arguments) && !call.Opaque {
			call.Arguments = "{}"
		}
		if call.ID == "" {
			call.ID = neutral.NewCallID()
		}
		d.reply.Calls = append(d.reply.Calls, call)
	}
	if d.pass.Added != nil {
		d.extras.top = d.extras.top.Without(promptKeys...)
		d.extras.choice = d.extras.choice.Without(promptKeys...)
	}
}

func isBlank(text string) bool { return strings.TrimLeft(text, " \t\r\n") == "" }

package chat

import (
	"cmp"
	"io"
	"maps"
	"net/http"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/wire"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/transport/chatclient"
)

var null = jsonvalue.NewNull()

// finishReasons are for a finish that the passes have set.
var finishReasons = map[neutral.Reason]string{
	neutral.Stopped: "stop", neutral.Called: "tool_calls", neutral.CutOff: "length", neutral.Filtered: "content_filter",
}

// Stream implements neutral.Codec.
func (c *codec) Stream(choice int, piece neutral.Piece, from *neutral.Reply) {
	c.beginStream(from)
	c.sendDelta(choice, jsonvalue.NewObject(channelKeys[piece.Channel], piece.Text))
}

// Finish implements neutral.Codec.
func (c *codec) Finish(response *neutral.Response) {
	if c.request.Stream {
		c.finishStream(response)
		return
	}
	choices := jsonvalue.NewArray()
	for i, choice := range response.Choices {
		message := jsonvalue.NewObject("role", "assistant", "content", null, "refusal", null)
		if choice.Calls == nil && choice.Refusal == "" {
			message.Set("content", jsonvalue.NewString(""))
		}
		message = message.WithAll(c.unsentMessage(choice))
		choices.Items = append(choices.Items, c.finishedChoice(i, choice, "message", message))
	}
	first := response.Choices[0].Reply
	body := extrasOf(first).top.WithAll(jsonvalue.NewObject(
		"object", c.objectName("chat.completion"), "choices", choices, "usage", response.Usage.Raw,
		neutral.OwnKey, response.Report.JSON()))
	c.out.Whole(http.StatusOK, first.Header, body)
}

// finishStream sends all that was held back. No call leaves before every choice has been accepted.
func (c *codec) finishStream(response *neutral.Response) {
	first := response.Choices[0].Reply
	c.beginStream(first)
	for i, choice := range response.Choices {
		if rest := c.unsentMessage(choice); len(rest.Members) > 0 {
			c.sendDelta(i, rest)
		}
		finished := c.finishedChoice(i, choice, "delta", jsonvalue.NewObject())
		chunk := extrasOf(choice.Reply).top.WithAll(c.chunkHead).With("choices", jsonvalue.NewArray(finished))
		if i == len(response.Choices)-1 {
			chunk.Set(neutral.OwnKey, response.Report.JSON())
		}
		c.out.Event("", chunk.Compact())
	}
	if response.Usage.Raw != nil && c.request.Raw.At("stream_options", "include_usage").Is(jsonvalue.True) {
		fingerprint := extrasOf(first).top.At("system_fingerprint")
		usage := jsonvalue.NewObject("choices", jsonvalue.NewArray(), "usage", response.Usage.Raw, "system_fingerprint", fingerprint)
		c.out.Event("", c.chunkHead.WithAll(usage).Compact())
	}
	c.out.Event("", chatclient.EndOfStream)
}

// finishedChoice returns an item of choices that has a finish reason, with a message or a delta under key.
func (c *codec) finishedChoice(index int, choice neutral.Choice, key string, message *jsonvalue.Value) *jsonvalue.Value {
	finish := cmp.Or(choice.Finish.Raw, finishReasons[choice.Finish.Reason])
	if c.usesFunctions && choice.Finish.Reason == neutral.Called {
		finish = "function_call"
	}
	return c.newChoice(index, key, message, jsonvalue.NewString(finish)).WithAll(extrasOf(choice.Reply).choice)
}

func (c *codec) newChoice(index int, key string, message, finish *jsonvalue.Value) *jsonvalue.Value {
	choice := jsonvalue.NewObject("index", jsonvalue.NewInteger(index), key, message, "logprobs", null, "finish_reason", finish)
	if c.request.Prompts != nil {
		return asCompletionChoice(choice, key)
	}
	return choice
}

// objectName returns what a response or a chunk is called, given its name in chat.
func (c *codec) objectName(inChat string) string {
	if c.request.Prompts != nil {
		return "text_completion"
	}
	return inChat
}

// unsentMessage returns the members of a choice's message that the client has not been sent.
func (c *codec) unsentMessage(choice neutral.Choice) *jsonvalue.Value {
	message := jsonvalue.NewObject()
	for _, piece := range choice.Unsent {
		message.Set(channelKeys[piece.Channel], jsonvalue.NewString(piece.Text))
	}
	if choice.Refusal != "" {
		message.Set("refusal", jsonvalue.NewString(choice.Refusal))
	}
	switch {
	case choice.Calls == nil:
	case c.usesFunctions:
		message.Set("function_call", encodeCall(choice.Calls[0]).At("function"))
	default:
		calls := encodeCalls(choice.Calls)
		if c.request.Stream {
			for i, call := range calls.Items {
				calls.Items[i] = jsonvalue.NewObject("index", jsonvalue.NewInteger(i)).WithAll(call)
			}
		}
		message.Set("tool_calls", calls)
	}
	return message.WithAll(extrasOf(choice.Reply).message)
}

func encodeCalls(calls []*neutral.Call) *jsonvalue.Value {
	list := jsonvalue.NewArray()
	for _, call := range calls {
		list.Items = append(list.Items, encodeCall(call))
	}
	return list
}

func encodeCall(call *neutral.Call) *jsonvalue.Value {
	kind, argumentsKey := callKeys(call.Opaque)
	made := jsonvalue.NewObject("name", call.Name, argumentsKey, call.Arguments)
	return jsonvalue.NewObject("id", call.ID, "type", kind, kind, made).WithAll(call.Raw)
}

// callKeys returns the type of a call, which is also the key of its name and arguments, and the key of the arguments.
func callKeys(isOpaque bool) (kind, argumentsKey string) {
	if isOpaque {
		return "custom", "input"
	}
	return "function", "arguments"
}

// beginStream does nothing if the stream has begun. The client gets one sequence of chunks, with the id of this
// reply, whatever passes lie behind it.
func (c *codec) beginStream(from *neutral.Reply) {
	if c.out.Begun() {
		return
	}
	c.out.Begin(from.Header)
	top := extrasOf(from).top
	c.chunkHead = jsonvalue.NewObject(
		"id", top.At("id"), "object", c.objectName("chat.completion.chunk"), "created", top.At("created"), "model", top.At("model"))
	// OpenAI's client needs to meet the choices in order.
	for i := range c.request.Choices {
		c.sendDelta(i, jsonvalue.NewObject("role", "assistant"))
	}
}

func (c *codec) sendDelta(index int, delta *jsonvalue.Value) {
	choice := c.newChoice(index, "delta", delta, null)
	c.out.Event("", c.chunkHead.With("choices", jsonvalue.NewArray(choice)).Compact())
}

// Fail implements neutral.Codec.
func (c *codec) Fail(e *neutral.Error) { Fail(&c.out, e) }

// Fail ends a response with an error in OpenAI's form. The backend's own error passes as it came.
func Fail(out *wire.Writer, e *neutral.Error) {
	switch {
	case out.Begun():
		out.Event("", EncodeError(e).Compact())
	case e.Upstream != nil && e.Upstream.Header != nil:
		maps.Copy(out.W.Header(), e.Upstream.Header)
		out.W.WriteHeader(e.Status)
		_, _ = io.WriteString(out.W, e.Upstream.Body)
	default:
		out.Whole(e.Status, nil, EncodeError(e))
	}
}

// EncodeError returns an error in OpenAI's form, which is an object with the one member "error".
func EncodeError(e *neutral.Error) *jsonvalue.Value {
	if e.Upstream != nil {
		if theirs := chatclient.ErrorIn(e.Upstream.Body); theirs != nil {
			return jsonvalue.NewObject("error", theirs)
		}
	}
	kind := "invalid_output_error"
	switch e.Outcome {
	case neutral.BadRequest, neutral.TooCostly:
		kind = "invalid_request_error"
	case neutral.BackendError, neutral.Overloaded, neutral.InternalError:
		kind = "server_error"
	}
	param := null
	if e.At != "" {
		param = jsonvalue.NewString(e.At)
	}
	return jsonvalue.NewObject("error", jsonvalue.NewObject(
		"message", "logitgate: "+e.Message, "type", kind, "param", param, "code", e.Code, neutral.OwnKey, e.ReportJSON()))
}

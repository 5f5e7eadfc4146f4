package messages

import (
	"cmp"
	"crypto/rand"
	"net/http"

	"logitgate/internal/gateway/chat"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
)

// The types of the blocks that hold a text, which is under a member of the same name.
const textBlock, thinkingBlock = "text", "thinking"

var null = jsonvalue.NewNull()

// errorTypes are for the statuses that have a type of their own. Anthropic's clients know no other words.
var errorTypes = map[int]string{
	http.StatusUnauthorized:          "authentication_error",
	http.StatusForbidden:             "permission_error",
	http.StatusNotFound:              "not_found_error",
	http.StatusRequestEntityTooLarge: "request_too_large",
	http.StatusTooManyRequests:       "rate_limit_error",
	http.StatusServiceUnavailable:    "overloaded_error",
}

// Finish implements neutral.Codec.
func (c *codec) Finish(response *neutral.Response) {
	choice := response.Choices[0]
	blocks, ok := c.unsentBlocks(choice)
	if !ok {
		// Only the mode off lets such a call come this far.
		const why = "the arguments of a call are not a JSON object, which a tool_use block must have"
		e := neutral.Reject(neutral.Invalid, why)
		response.Report.Outcome = e.Outcome
		response.Report.Diagnosis = neutral.Diagnosis{Cause: why}
		e.Report = response.Report
		e.Usage = response.Usage
		c.Fail(e)
		return
	}
	if c.request.Stream {
		c.finishStream(response, blocks)
		return
	}
	message := newMessage(choice.Reply, blocks, response.Usage).WithAll(encodeStop(choice.Reply))
	c.out.Whole(http.StatusOK, choice.Header, message.WithAll(additions(response)))
}

func newMessage(from *neutral.Reply, blocks []*jsonvalue.Value, usage neutral.Usage) *jsonvalue.Value {
	return jsonvalue.NewObject(
		"id", "msg_"+rand.Text(), "type", "message", "role", "assistant", "model", from.Model, "content", jsonvalue.NewArray(blocks...),
		"stop_reason", null, "stop_sequence", null, "usage", encodeUsage(usage))
}

// additions returns the members of a response that are not Anthropic's.
func additions(response *neutral.Response) *jsonvalue.Value {
	top := chat.TopExtras(response.Choices[0].Reply)
	return jsonvalue.NewObject(
		"kv_transfer_params", top.At("kv_transfer_params"), "ec_transfer_params", top.At("ec_transfer_params"),
		neutral.OwnKey, response.Report.JSON())
}

// unsentBlocks returns the blocks that the client has not been sent, unless a call cannot be written as one.
func (c *codec) unsentBlocks(choice neutral.Choice) (blocks []*jsonvalue.Value, ok bool) {
	for _, piece := range choice.Unsent {
		if kind := c.blockFor(piece.Channel); kind != "" {
			blocks = append(blocks, newBlock(kind, piece.Text))
		}
	}
	if choice.Refusal != "" {
		blocks = append(blocks, newBlock(textBlock, choice.Refusal))
	}
	for _, call := range choice.Calls {
		input := jsonvalue.Fold(call.Arguments) // the very text that was checked
		if !input.Is(jsonvalue.Object) {
			return nil, false
		}
		blocks = append(blocks, jsonvalue.NewObject("type", "tool_use", "id", call.ID, "name", call.Name, "input", input))
	}
	if blocks == nil && !c.out.Begun() {
		blocks = append(blocks, newBlock(textBlock, "")) // many clients read the first block without looking
	}
	return blocks, true
}

// blockFor returns the type of block for a channel's text, or "" if that only repeats the other channel of reasoning.
func (c *codec) blockFor(channel neutral.Channel) string {
	if channel == neutral.Content {
		return textBlock
	}
	c.reasoning = cmp.Or(c.reasoning, &channel)
	if channel != *c.reasoning {
		return ""
	}
	return thinkingBlock
}

func newBlock(kind, text string) *jsonvalue.Value {
	block := jsonvalue.NewObject("type", kind, kind, text)
	if kind == thinkingBlock {
		block.Set("signature", newSignature())
	}
	return block
}

// newSignature returns a signature that nothing verifies. Some clients drop thinking that has none.
func newSignature() *jsonvalue.Value { return jsonvalue.NewString(rand.Text()) }

// encodeStop returns the members that say why a reply has ended.
func encodeStop(reply *neutral.Reply) *jsonvalue.Value {
	reason, sequence := "end_turn", null
	switch stop := chat.StopString(reply); {
	case reply.Outcome() == neutral.Truncated:
		reason = "max_tokens"
	case reply.Outcome() == neutral.Refusal:
		reason = "refusal"
	case reply.Calls != nil:
		reason = "tool_use"
	case stop != "":
		reason = "stop_sequence"
		sequence = jsonvalue.NewString(stop)
	}
	return jsonvalue.NewObject("stop_reason", reason, "stop_sequence", sequence)
}

// encodeUsage counts the tokens that were read from a cache, or written to it, apart from the other input.
func encodeUsage(usage neutral.Usage) *jsonvalue.Value {
	details := usage.Raw.At("prompt_tokens_details")
	read, written := details.At("cached_tokens"), details.At("created_cache_tokens")
	readTokens, _ := read.AsInteger()
	writtenTokens, _ := written.AsInteger()
	return jsonvalue.NewObject(
		"input_tokens", jsonvalue.NewInteger(max(0, usage.InputTokens-readTokens-writtenTokens)),
		"output_tokens", jsonvalue.NewInteger(usage.OutputTokens),
		"cache_read_input_tokens", read, "cache_creation_input_tokens", written)
}

// Fail implements neutral.Codec. The backend's own error keeps its status, its headers and its words.
func (c *codec) Fail(e *neutral.Error) {
	message := "logitgate: " + e.Message
	var header http.Header
	if e.Upstream != nil {
		message = cmp.Or(e.Upstream.Message, e.Upstream.Body, message)
		header = e.Upstream.Header
	}
	var param *jsonvalue.Value
	if e.At != "" {
		param = jsonvalue.NewString(e.At)
	}
	failure := jsonvalue.NewObject("error", jsonvalue.NewObject(
		"type", errorType(e.Status), "message", message, "code", e.Code, "param", param, neutral.OwnKey, e.ReportJSON()))
	if e.At == "/"+threadKey {
		// At this code, the tool runner of Anthropic's SDK goes on without a thread.
		failure.At("error").Set("details", jsonvalue.NewObject("error_code", "thread_unsupported_request"))
	}
	if c.out.Begun() {
		c.send("error", failure)
		return
	}
	c.out.Whole(e.Status, header, jsonvalue.NewObject("type", "error").WithAll(failure))
}

func errorType(status int) string {
	if status >= http.StatusInternalServerError {
		return cmp.Or(errorTypes[status], "api_error")
	}
	return cmp.Or(errorTypes[status], "invalid_request_error")
}

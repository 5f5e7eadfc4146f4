package responses

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"time"

	"logitgate/internal/gateway/chat"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
)

// echoed are the members of a request that its response repeats, with the values that stand for absent ones.
var echoed = jsonvalue.MustParse(`{"instructions": null, "tools": [], "tool_choice": "auto", "parallel_tool_calls": true,
	"text": {"format": {"type": "text"}}, "reasoning": null, "max_output_tokens": null, "temperature": null, "top_p": null,
	"top_logprobs": 0, "metadata": {}, "user": null}`)

// fixed are the members that every response begins with, whatever the request has asked for.
var fixed = jsonvalue.MustParse(`{"object": "response", "store": false, "background": false, "previous_response_id": null,
	"truncation": "disabled", "error": null, "incomplete_details": null, "usage": null}`)

// incompleteReasons are for the finishes that leave a response incomplete.
var incompleteReasons = map[neutral.Reason]string{neutral.CutOff: "max_output_tokens", neutral.Filtered: "content_filter"}

// Stream implements neutral.Codec.
func (c *codec) Stream(_ int, piece neutral.Piece, from *neutral.Reply) {
	c.begin(from)
	c.addPiece(piece)
}

// Finish implements neutral.Codec.
func (c *codec) Finish(response *neutral.Response) {
	choice := response.Choices[0]
	status := completed
	var details *jsonvalue.Value
	if reason := incompleteReasons[choice.Finish.Reason]; reason != "" {
		status = incomplete
		details = jsonvalue.NewObject("reason", reason)
	}

	c.begin(choice.Reply)
	c.endOutput(choice, status)
	body := c.response(status,
		"incomplete_details", details, "usage", encodeUsage(response.Usage), neutral.OwnKey, response.Report.JSON())
	if c.request.Stream {
		c.send("response."+status, "response", body)
	} else {
		c.out.Whole(http.StatusOK, choice.Header, body)
	}
}

// endOutput adds all that was held back.
func (c *codec) endOutput(choice neutral.Choice, status string) {
	for _, piece := range choice.Unsent {
		c.addPiece(piece)
	}
	c.closeReasoning(status)
	if c.message == nil && choice.Calls == nil && choice.Outcome() == neutral.OK {
		c.message = c.openText(messageKind) // an agent takes a response with no message and no call for unfinished
	}
	c.closeText(c.message, status, chat.Logprobs(choice.Reply))
	if choice.Refusal != "" {
		c.addRefusal(choice.Refusal)
	}
	for _, call := range choice.Calls {
		c.addCall(call)
	}
}

// Fail implements neutral.Codec. A stream ends with both of the events by which clients know a failure.
func (c *codec) Fail(e *neutral.Error) {
	if !c.out.Begun() {
		chat.Fail(&c.out, e)
		return
	}
	c.closeReasoning(incomplete)
	c.closeText(c.message, incomplete, nil)
	problem := chat.EncodeError(e).At("error")
	message := problem.GetText("message")
	// OpenAI's clients raise an exception only for an event with the member "error".
	c.send("error", "code", e.Code, "message", message, "param", cmp.Or(problem.At("param"), jsonvalue.NewNull()), "error", problem)
	cause := jsonvalue.NewObject("code", e.Code, "message", message)
	body := c.response(failed, "error", cause, "usage", encodeUsage(e.Usage), neutral.OwnKey, e.ReportJSON())
	c.send("response.failed", "response", body)
}

// begin does nothing if the response has begun.
func (c *codec) begin(from *neutral.Reply) {
	if c.head != nil {
		return
	}
	now := jsonvalue.NewInteger(time.Now().Unix())
	c.head = jsonvalue.NewObject("id", idPrefix+rand.Text(), "created_at", now, "model", from.Model).WithAll(fixed)
	for _, member := range echoed.Members {
		c.head.Set(member.Name, cmp.Or(c.body.At(member.Name), member.Value))
	}
	if c.request.Stream {
		c.out.Begin(from.Header)
		c.send("response.created", "response", c.response(inProgress))
		c.send("response.in_progress", "response", c.response(inProgress))
	}
}

// response returns the response as it stands, with more members as names and values in turn.
func (c *codec) response(status string, members ...any) *jsonvalue.Value {
	state := jsonvalue.NewObject("status", status, "output", jsonvalue.NewArray(c.items...))
	return c.head.WithAll(state).WithAll(jsonvalue.NewObject(members...))
}

// send sends an event, if the client streams. It takes the members as names and values in turn.
func (c *codec) send(name string, members ...any) {
	if !c.request.Stream {
		return
	}
	event := jsonvalue.NewObject(append([]any{"type", name, "sequence_number", jsonvalue.NewInteger(c.events)}, members...)...)
	c.events++
	c.out.LargeEvent(name, event)
}

// encodeUsage returns nil if the backend has counted nothing.
func encodeUsage(usage neutral.Usage) *jsonvalue.Value {
	if usage.Raw == nil {
		return nil
	}
	count := func(path ...string) *jsonvalue.Value { return cmp.Or(usage.Raw.At(path...), jsonvalue.NewInteger(0)) }
	return jsonvalue.NewObject(
		"input_tokens", jsonvalue.NewInteger(usage.InputTokens),
		"input_tokens_details", jsonvalue.NewObject(
			"cached_tokens", count("prompt_tokens_details", "cached_tokens"),
			"cache_write_tokens", count("prompt_tokens_details", "cache_write_tokens")),
		"output_tokens", jsonvalue.NewInteger(usage.OutputTokens),
		"output_tokens_details", jsonvalue.NewObject("reasoning_tokens", count("completion_tokens_details", "reasoning_tokens")),
		"total_tokens", jsonvalue.NewInteger(usage.InputTokens+usage.OutputTokens))
}

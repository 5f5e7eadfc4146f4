package gateway

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/transport/chatclient"
)

const messagesPath = "/v1/messages"

var messagesDialect = dialect{"messages", messagesPath, writeMessages, readMessages}

func writeMessages(chat *value) *value {
	for _, key := range []string{"n", "functions", "function_call", "logprobs", "stream_options"} {
		if chat.At(key) != nil {
			return nil
		}
	}
	request := chat.Without("tools", "tool_choice", "parallel_tool_calls", "response_format")
	for _, tool := range chat.At("tools").AsItems() {
		function := tool.At("function")
		if function == nil {
			return nil
		}
		schema := cmp.Or(function.At("parameters"), constant(`{"type":"object","properties":{},"additionalProperties":false}`))
		declared := function.Without("parameters").With("input_schema", schema)
		request = request.With("tools", array(append(request.At("tools").AsItems(), declared)...))
	}

	var choice *value
	switch written := chat.At("tool_choice"); {
	case written.Is(jsonvalue.String):
		choice = object("type", strings.Replace(written.Text, "required", "any", 1))
	case written.At("function") != nil:
		choice = object("type", "tool", "name", written.At("function", "name"))
	case written != nil:
		return nil
	}
	if chat.At("parallel_tool_calls").Is(jsonvalue.False) {
		choice = cmp.Or(choice, object("type", "auto")).With("disable_parallel_tool_use", jsonvalue.NewBool(true))
	}

	if format := chat.At("response_format"); format != nil {
		schema := format.At("json_schema", "schema")
		if !schema.Is(jsonvalue.Object) {
			return nil
		}
		titled := schema.With("title", format.At("json_schema", "name"))
		request = request.With("output_config", object("format", object("type", "json_schema", "schema", titled)))
	}
	return request.With("tool_choice", choice)
}

// untitled returns a pass as chat would have sent it. Only the title of its schema can name a format of Messages.
func untitled(pass string) string {
	if before, after, isTitled := strings.Cut(pass, `,"title":"count"`); isTitled {
		return strings.Replace(before+after, `"name":"answer"`, `"name":"count"`, 1)
	}
	return pass
}

// stopReasons are in chat's words.
var stopReasons = map[string]string{
	"end_turn": "stop", "stop_sequence": "stop", "refusal": "stop", "tool_use": "tool_calls", "max_tokens": "length",
}

func readMessages(r *rig, response *http.Response) result {
	r.Helper()
	wire, err := io.ReadAll(response.Body)
	if err != nil {
		r.Fatal(err)
	}
	got := result{Response: response, wire: string(wire)}
	var message *value
	if chatclient.IsStream(response) {
		message = gatherMessage(r, &got)
	} else {
		isInput := func(c *jsonvalue.Cursor) bool { return c.Name(0) == "input" }
		message, err = jsonvalue.ParseFolded(got.wire, isInput, func(int) error { return nil })
		same(r.T, "the error in parsing", err, nil)
		got.parts = []*value{message}
	}

	got.problem = message.At("error")
	same(r.T, "type", message.GetText("type"), map[bool]string{true: "message", false: "error"}[got.problem == nil])
	got.report = cmp.Or(message.At(neutral.OwnKey), got.problem.At(neutral.OwnKey))
	got.usage = message.At("usage")
	got.tokens = tokensOf(got.usage, "input_tokens", "output_tokens")
	got.finish = stopReasons[message.GetText("stop_reason")]
	for _, block := range message.At("content").AsItems() {
		got.text += block.GetText("text")
		got.reasoning += block.GetText("thinking")
		if block.GetText("type") == "tool_use" {
			got.calls = append(got.calls, block.GetText("name")+" "+block.At("input").Compact())
		}
		if block.GetText("type") == "thinking" && got.problem == nil && block.GetText("signature") == "" {
			r.Error("a block of thinking has no signature")
		}
	}
	if message.GetText("stop_reason") == "refusal" {
		got.refusal, got.text = got.text, ""
	}
	return got
}

// eventsAfter lists the events that may follow each, and those that may begin a stream.
var eventsAfter = map[string][]string{
	"":                    {"message_start"},
	"message_start":       {"content_block_start"},
	"content_block_start": {"content_block_delta"},
	"content_block_delta": {"content_block_delta", "content_block_stop", "error"},
	"content_block_stop":  {"content_block_start", "message_delta"},
	"message_delta":       {"message_stop"},
}

// gatherMessage puts a message together from its events, as Anthropic's clients do.
func gatherMessage(r *rig, got *result) (message *value) {
	r.Helper()
	var last string
	var blocks []*value
	for text := range strings.SplitSeq(strings.TrimSuffix(got.wire, "\n\n"), "\n\n") {
		name, data, _ := strings.Cut(strings.TrimPrefix(text, "event: "), "\ndata: ")
		part := constant(data)
		got.parts = append(got.parts, part)
		if part.GetText("type") != name || !slices.Contains(eventsAfter[last], name) {
			r.Fatalf("after %q comes %s", last, text)
		}
		last = name
		switch name {
		case "message_start":
			message = part.At("message")
		case "content_block_start":
			blocks = append(blocks, part.At("content_block"))
		case "content_block_delta":
			block := blocks[len(blocks)-1]
			for _, member := range part.At("delta").Without("type").Members {
				block.Set(member.Name, quoted(block.GetText(member.Name)+member.Value.Text))
			}
		case "content_block_stop":
			if block := blocks[len(blocks)-1]; block.At("partial_json") != nil {
				block.Set("input", jsonvalue.Fold(block.GetText("partial_json")))
			}
		case "message_delta":
			message = message.WithAll(part.At("delta")).WithAll(part.Without("type", "delta"))
		case "error":
			message = message.WithAll(part)
		}
		if index := part.At("index"); index != nil {
			same(r.T, "the index of a block", index.Text, fmt.Sprint(len(blocks)-1))
		}
	}
	got.ended = last == "message_stop"
	return message.With("content", array(blocks...))
}

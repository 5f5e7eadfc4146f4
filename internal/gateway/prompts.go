package gateway

import (
	"slices"

	"logitgate/internal/spec/jsonvalue"
)

// All that the gateway says to a model.
const (
	thinkPrompt     = "First reason about this step by step, in plain prose. Call no tool yet."
	afterThinking   = "Now give your response."
	afterDraft      = "Now give that answer in its final form."
	afterDraftCall  = "Not run yet. Make this call again, with arguments that follow the tool's parameters exactly."
	afterFailedText = "That response was not accepted. Correct it:\n"
	afterFailedCall = "This call was not run. Correct it:\n"
	afterOtherCall  = "This call was not run, because another one was not accepted. Make it again if it is still needed."

	// The second sentence is for small models, which tend to fill their values into a copy of the schema.
	schemaForm = "JSON that follows the schema below. Write the data itself, and do not repeat the schema.\n"
)

func formPrompt(a *answer, mayCall bool) string {
	if mayCall {
		return "If you do not call a tool, answer with nothing but " + a.form
	}
	return "Answer with nothing but " + a.form
}

func message(role, content string) *value { return object("role", role, "content", content) }

// instructed adds to the user's last message, since some chat templates take no system message, and others no
// two messages of one role in a row.
func instructed(messages []*value, instruction string) []*value {
	for i, m := range slices.Backward(messages) {
		if textOf(get(m, "role")) != "user" {
			continue
		}
		content := quoted(textOf(get(m, "content")) + "\n\n" + instruction)
		if parts := get(m, "content"); is(parts, jsonvalue.Array) {
			content = array(append(slices.Clone(parts.Items), object("type", "text", "text", instruction))...)
		}
		return slices.Concat(messages[:i], []*value{with(m, "content", content)}, messages[i+1:])
	}
	return append(messages, message("user", instruction))
}

// aboutText returns the messages that show a model its own text, and respond to it.
func aboutText(text, response string) []*value {
	if blank(text) {
		text = "(nothing)" // some backends refuse an empty message
	}
	return []*value{message("assistant", text), message("user", response)}
}

// aboutCalls returns the messages that show a model its own calls, each with a response in place of its result.
func aboutCalls(r *reply, response func(*call) string) []*value {
	calls, results := array(), []*value{}
	for _, c := range r.calls {
		shown, result := *c, response(c)
		// A chat template reads arguments as an object, and fails on anything else.
		if v, _ := jsonvalue.Parse(c.arguments); !c.custom && !is(v, jsonvalue.Object) {
			shown.arguments, result = "{}", result+"\nThe arguments were: "+c.arguments
		}
		calls.Items = append(calls.Items, shown.json())
		results = append(results, with(message("tool", result), "tool_call_id", quoted(c.id)))
	}
	return append([]*value{with(message("assistant", r.text), "tool_calls", calls)}, results...)
}

// feedback returns the messages that tell a model why its reply was not accepted.
func feedback(r *reply, found failures) []*value {
	found = found.detailed()
	if r.calls == nil {
		return aboutText(r.text, afterFailedText+found.lines())
	}
	return aboutCalls(r, func(c *call) string {
		own := slices.DeleteFunc(slices.Clone(found), func(f failure) bool { return f.call != nil && f.call != c })
		if len(own) == 0 {
			return afterOtherCall
		}
		return afterFailedCall + own.lines()
	})
}

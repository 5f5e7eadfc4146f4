package passes

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"logitgate/grammar"
	"logitgate/internal/gateway/constraint"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
)

// All that the gateway says to a model.
const (
	thinkPrompt     = "First reason about this step by step, in plain prose. Call no tool yet."
	afterThinking   = "Now give your response."
	afterDraft      = "Now give that answer in its final form."
	afterDraftCall  = "Not run yet. Make this call again, with arguments that follow the tool's parameters exactly."
	afterDraftInput = "Not run yet: the input does not have the tool's form. Write that input again, as plain text. "
	afterFailedText = "That response was not accepted. Correct it:\n"
	afterFailedCall = "This call was not run. Correct it:\n"
	afterOtherCall  = "This call was not run, because another one was not accepted. Make it again if it is still needed."
	overruledValue  = "the tool's parameters do not allow what you began to write here"
	overruledItem   = "you began another item, which the tool's parameters do not allow"

	// bench/enums/way_out.py compares this wording with others. A member named "other" was taken more often by mistake.
	wayOutHint = "The right value%s may be missing from %s. If none of these is right, name the right value in your own word."
)

// formPrompt tells a model what form its answer must have.
func formPrompt(answer *neutral.Answer, mayCall bool) string {
	if mayCall {
		return "If you do not call a tool, answer with nothing but " + describe(answer)
	}
	return "Answer with nothing but " + describe(answer)
}

// wayOutPrompt tells a model how to leave the enums of its answer. A tool's declaration says that itself.
func wayOutPrompt(ways []wayOut) string {
	var lines []string
	for _, way := range ways {
		name := strings.TrimPrefix(strings.TrimSuffix(way.pointer, "/"+constraint.EveryItem), "/")
		members := jsonvalue.AppendPython(nil, jsonvalue.NewArray(way.members...))
		lines = append(lines, fmt.Sprintf(wayOutHint, " of "+strconv.Quote(cmp.Or(name, "answer")), members))
	}
	return strings.Join(lines, "\n")
}

func describe(answer *neutral.Answer) string {
	switch {
	case answer.Schema != nil:
		// The second sentence is for small models, which tend to fill their values into a copy of the schema.
		return "JSON that follows the schema below. Write the data itself, and do not repeat the schema.\n" + answer.Schema.Compact()
	case answer.Spec.Kind == grammar.Choice:
		return "exactly one of these strings, without its quotes: " + answer.Spec.Text
	case answer.Spec.Kind == grammar.Regex:
		return "a text that matches this regular expression: " + answer.Spec.Text
	}
	return "a text that follows this grammar:\n" + answer.Spec.Text
}

// respondToText returns the messages that show a model its own text, and respond to it.
func respondToText(text, response string) []neutral.Message {
	if isBlank(text) {
		text = "(nothing)" // some backends refuse an empty message
	}
	return []neutral.Message{{Role: neutral.Assistant, Text: text}, {Role: neutral.User, Text: response}}
}

// respondToCalls returns the messages that show a model its own calls, each with a response in place of its result.
func respondToCalls(a *attempt, response func(*neutral.Call) string) []neutral.Message {
	own := neutral.Message{Role: neutral.Assistant, Text: a.text}
	var results []neutral.Message
	for _, call := range a.Calls {
		shown := *call
		result := neutral.Message{Role: neutral.ToolResult, CallID: call.ID, Text: response(call)}
		// A chat template reads arguments as an object, and fails on anything else.
		if arguments, _ := jsonvalue.Parse(call.Arguments); !call.Opaque && !arguments.Is(jsonvalue.Object) {
			shown.Arguments = "{}"
			result.Text += "\nThe arguments were: " + call.Arguments
		}
		own.Calls = append(own.Calls, &shown)
		results = append(results, result)
	}
	return append([]neutral.Message{own}, results...)
}

// feedback returns the messages that tell a model why its attempt was not accepted.
func feedback(a *attempt, failed failures) []neutral.Message {
	if a.Calls == nil {
		return respondToText(a.text, afterFailedText+failed.forModel())
	}
	for _, call := range a.Calls {
		call.Arguments = withWanted(call.Arguments, failed.of(call))
	}
	return respondToCalls(a, func(call *neutral.Call) string {
		own := failed.of(call)
		if len(own) == 0 {
			return afterOtherCall
		}
		return afterFailedCall + own.forModel()
	})
}

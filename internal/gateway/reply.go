package gateway

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"

	"logitgate/internal/spec/jsonvalue"
)

// maxCalls bounds the checks, and the reviews, that one reply can cause.
const maxCalls = 256

// reasoningKeys are the two names that engines give to a message's reasoning.
var reasoningKeys = []string{"reasoning", "reasoning_content"}

// A reply is the one choice of a pass, put together from a completion or from chunks.
type reply struct {
	header                    http.Header
	envelope, choice, message *value // the members at each level that the gateway does not read
	usage                     *value
	size                      int64

	splitter *splitter // nil unless reasoning is inline
	content  strings.Builder
	refusal  strings.Builder
	thoughts []thought
	parts    []*callParts
	finish   string

	// Set by close, and changed by repairs.
	text  string
	calls []*call
}

// A thought is a piece of reasoning, under its key in a message.
type thought struct{ key, text string }

// A call is what the client will get: it is written out from the very name and arguments that were checked.
type call struct {
	id, name, arguments string
	custom              bool // it calls a custom tool, whose arguments are free text
	others              *value
}

type callParts struct {
	call
	index     int64
	arguments strings.Builder
}

func (c *call) json() *value {
	if c.custom {
		return overlay(object("id", c.id, "type", "custom", "custom", object("name", c.name, "input", c.arguments)), c.others)
	}
	return overlay(object("id", c.id, "type", "function", "function", object("name", c.name, "arguments", c.arguments)), c.others)
}

func newCallID() string { return "call_" + rand.Text() }

// add takes a completion or a chunk, in whose choice the named member holds the text.
func (r *reply) add(v *value, member string) error {
	r.envelope = overlay(r.envelope, without(v, "choices", "usage"))
	r.usage = cmp.Or(get(v, "usage"), r.usage)
	choices := itemsOf(get(v, "choices"))
	if len(choices) == 0 {
		return nil
	}
	if index, _ := integerOf(get(choices[0], "index")); index != 0 || len(choices) > 1 {
		return errors.New("has more choices than were asked for")
	}
	choice, message := choices[0], get(choices[0], member)
	r.choice = r.keep(r.choice, without(choice, "index", "finish_reason", "delta", "message"))
	r.message = r.keep(r.message, without(message, "role", "content", "tool_calls", "function_call", "refusal", reasoningKeys[0], reasoningKeys[1]))
	r.finish = cmp.Or(textOf(get(choice, "finish_reason")), r.finish)
	if member == "message" && message != nil {
		r.finish = cmp.Or(r.finish, "stop")
	}

	for _, key := range reasoningKeys {
		r.think(key, textOf(get(message, key)))
	}
	content := get(message, "content")
	if content != nil && content.Kind != jsonvalue.String {
		return errors.New("has content that is not a string")
	}
	r.write(textOf(content), false)
	r.refusal.WriteString(r.counted(textOf(get(message, "refusal"))))

	for i, part := range itemsOf(get(message, "tool_calls")) {
		if member == "message" {
			part = with(part, "index", number(int64(i)))
		}
		r.addCall(part)
		if len(r.parts) > maxCalls {
			return errors.New("has too many calls")
		}
	}
	if legacy := get(message, "function_call"); legacy != nil {
		r.addCall(object("index", number(-1), "function", legacy))
	}
	return nil
}

func (r *reply) counted(text string) string {
	r.size += int64(len(text))
	return text
}

// keep merges members that the gateway passes on unread, such as logprobs.
func (r *reply) keep(kept, part *value) *value {
	for _, m := range membersOf(part) {
		if m.Value.Kind != jsonvalue.Null {
			r.counted(compact(m.Value))
		}
	}
	return merge(kept, part)
}

func (r *reply) think(key, text string) {
	if text != "" {
		r.thoughts = append(r.thoughts, thought{key, r.counted(text)})
	}
}

func (r *reply) write(text string, last bool) {
	r.counted(text)
	if r.splitter != nil {
		var reasoning string
		reasoning, text = r.splitter.split(text, last)
		if reasoning != "" {
			r.thoughts = append(r.thoughts, thought{reasoningKeys[0], reasoning})
		}
	}
	r.content.WriteString(text)
}

// addCall takes a call or a piece of one. Some backends give no index, and start each call with a new id.
func (r *reply) addCall(part *value) {
	index, _ := integerOf(get(part, "index"))
	id := textOf(get(part, "id"))
	var c *callParts
	for _, known := range slices.Backward(r.parts) {
		if known.index == index && (get(part, "index") != nil || id == "" || id == known.id) {
			c = known
			break
		}
	}
	if c == nil {
		c = &callParts{index: index}
		r.parts = append(r.parts, c)
	}
	c.id = cmp.Or(c.id, id)
	c.others = r.keep(c.others, without(part, "index", "id", "type", "function", "custom"))
	made, argumentsKey := get(part, "function"), "arguments"
	if custom := get(part, "custom"); custom != nil {
		c.custom = true
		made = custom
		argumentsKey = "input"
	}
	if name := textOf(get(made, "name")); name != c.name {
		c.name += r.counted(name)
	}
	if arguments := get(made, argumentsKey); is(arguments, jsonvalue.String) {
		c.arguments.WriteString(r.counted(arguments.Text))
	} else if arguments != nil {
		c.arguments.WriteString(r.counted(compact(arguments)))
	}
}

// close is called after the last part.
func (r *reply) close() {
	r.write("", true)
	r.text = r.content.String()
	for _, c := range r.parts {
		arguments := c.arguments.String()
		if blank(arguments) && !c.custom {
			arguments = "{}"
		}
		r.calls = append(r.calls, &call{id: cmp.Or(c.id, newCallID()), name: c.name, arguments: arguments, custom: c.custom, others: c.others})
	}
}

// dropTokens goes with withholding a part of the reply, which logprobs and token ids would spell out.
func (r *reply) dropTokens() {
	r.choice = nil
	r.message = nil
}

// ending returns what a finish reason says of an output.
func ending(finish string, refused bool) outcome {
	switch {
	case finish == "" || finish == "error":
		return backendError
	case refused || finish == "content_filter":
		return refusal
	case finish == "length" || finish == "abort" || finish == "repetition":
		return truncated
	}
	return ok
}

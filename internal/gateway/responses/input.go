package responses

import (
	"cmp"
	"slices"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/wire"
	"logitgate/internal/spec/jsonvalue"
)

// partListKeys are the members of an item that can hold a list of parts.
var partListKeys = []string{"content", "output", "summary"}

// isUnreadInput reports whether nothing looks inside a value under input. Items and their parts are read, but not
// their texts.
func isUnreadInput(c *jsonvalue.Cursor) bool {
	switch depth := len(c.Path); {
	case depth == 1:
		return c.Kind() != jsonvalue.Array
	case depth == 2 || depth == 4:
		return c.Kind() != jsonvalue.Object
	case depth == 3 && slices.Contains(partListKeys, c.Name(0)):
		return c.Kind() != jsonvalue.Array
	}
	return c.Kind() != jsonvalue.String || !slices.Contains([]string{"type", "role", "status"}, c.Name(0))
}

// A message is a message of chat, which several items can make up.
type message struct {
	role         string
	parts, calls []*jsonvalue.Value
	reasoning    []string
	callID       *jsonvalue.Value // of a tool's result
}

// A conversation turns items into messages.
type conversation struct {
	request  *neutral.Request
	messages []*message
}

// decodeInput reads the instructions and the input.
func decodeInput(body *jsonvalue.Value, r *neutral.Request) error {
	c := conversation{request: r}
	if instructions := body.At("instructions"); instructions != nil {
		if err := c.current("system").addContent(instructions); err != nil {
			return err
		}
	}
	input := body.At("input")
	if input.Is(jsonvalue.String) {
		c.current("user").parts = []*jsonvalue.Value{textPart(input)}
	} else if len(input.AsItems()) == 0 {
		return neutral.Refuse("/input", "input must be a string, or an array of at least one item")
	}
	for _, item := range input.Items {
		if err := c.add(item); err != nil {
			return err
		}
	}
	if n := len(input.Items); n > 0 && isUnfinished(input.Items[n-1]) {
		noteNoEffect(r, input.Items[n-1].At("status"), "the model begins a new message, and does not continue this one")
	}
	for _, m := range c.messages {
		r.Messages = append(r.Messages, neutral.Message{Raw: m.encode()})
	}
	return nil
}

func isUnfinished(item *jsonvalue.Value) bool {
	status := item.GetText("status")
	return item.GetText("role") == "assistant" && (status == inProgress || status == incomplete)
}

// current returns the message to which an item of a role belongs. Chat has one message for all that the model wrote
// in a turn, and many templates take only one system message.
func (c *conversation) current(role string) *message {
	merges := role == "assistant" || role == "system"
	if n := len(c.messages); merges && n > 0 && c.messages[n-1].role == role {
		return c.messages[n-1]
	}
	m := &message{role: role}
	c.messages = append(c.messages, m)
	return m
}

func (c *conversation) add(item *jsonvalue.Value) error {
	switch kind := item.GetText("type"); {
	case kind == "message" || kind == "" && item.At("role") != nil:
		return c.addMessage(item)
	case kind == "reasoning":
		return c.addReasoning(item)
	case kind == "function_call":
		return c.addCall(item, "arguments")
	case kind == "custom_tool_call":
		return c.addCall(item, "input")
	case kind == "function_call_output" || kind == "custom_tool_call_output":
		if err := needStrings(item, "call_id"); err != nil {
			return err
		}
		m := c.current("tool")
		m.callID = item.At("call_id")
		return m.addContentOf(item, "output")
	case kind == "item_reference" || kind == "" && item.At("id") != nil:
		return wire.CannotCheckAt(item, " refers to a stored item, and the gateway stores none: send the item itself")
	}
	return wire.CannotCheckAt(item, " must be a message, reasoning, or the call or the output of a function or a custom tool")
}

func (c *conversation) addMessage(item *jsonvalue.Value) error {
	if tools := item.At("tools"); isSet(tools) {
		return wire.CannotCheckAt(tools, " is not read: declare tools at the top of the request")
	}
	switch role := item.GetText("role"); role {
	case "user", "assistant", "system":
		return c.current(role).addContentOf(item, "content")
	case "developer":
		return c.current("system").addContentOf(item, "content") // a template that does not know a role may skip it
	}
	return wire.RefuseAt(item, " must have the role user, assistant, system or developer")
}

func (c *conversation) addReasoning(item *jsonvalue.Value) error {
	parts := item.At("content").AsItems()
	if len(parts) == 0 {
		parts = item.At("summary").AsItems()
	}
	if encrypted := item.At("encrypted_content"); encrypted != nil && len(parts) == 0 {
		noteNoEffect(c.request, encrypted, "the gateway cannot read encrypted reasoning")
	}
	for _, part := range parts {
		if err := needStrings(part, "text"); err != nil {
			return err
		}
		m := c.current("assistant")
		if m.reasoning != nil {
			m.reasoning = append(m.reasoning, "\n\n")
		}
		m.reasoning = append(m.reasoning, jsonvalue.MustParse(part.At("text").Text).Text) // it is folded
	}
	return nil
}

// addCall takes a call whose arguments are under a key.
func (c *conversation) addCall(item *jsonvalue.Value, key string) error {
	if err := needStrings(item, "call_id", "name", key); err != nil {
		return err
	}
	if namespace := item.At("namespace"); namespace != nil {
		noteNoEffect(c.request, namespace, "the model sees only the tool's name")
	}
	arguments := item.At(key)
	if key == "input" {
		arguments = jsonvalue.NewString(jsonvalue.NewObject(neutral.InputKey, arguments).Compact())
	}
	function := jsonvalue.NewObject("name", item.At("name"), "arguments", arguments)
	m := c.current("assistant")
	m.calls = append(m.calls, jsonvalue.NewObject("id", item.At("call_id"), "type", "function", "function", function))
	return nil
}

func needStrings(object *jsonvalue.Value, keys ...string) error {
	for _, key := range keys {
		if !object.At(key).Is(jsonvalue.String) {
			return wire.RefuseAt(object, " needs a string as its %s", key)
		}
	}
	return nil
}

func (m *message) addContentOf(item *jsonvalue.Value, key string) error {
	if item.At(key) == nil {
		return wire.RefuseAt(item, " has no %s", key)
	}
	return m.addContent(item.At(key))
}

func (m *message) addContent(content *jsonvalue.Value) error {
	if content.Is(jsonvalue.String) {
		m.parts = append(m.parts, textPart(content))
		return nil
	}
	if !content.Is(jsonvalue.Array) || content.Folded {
		return wire.RefuseAt(content, " must be a string or, in an item, an array of parts")
	}
	for _, written := range content.Items {
		part, err := decodePart(written)
		if err != nil {
			return err
		}
		m.parts = append(m.parts, part)
	}
	return nil
}

// decodePart returns a part of a message as chat has it.
func decodePart(part *jsonvalue.Value) (*jsonvalue.Value, error) {
	if stored := cmp.Or(part.At("file_id"), part.At("file_url")); stored != nil {
		return nil, wire.CannotCheckAt(stored, " names a file that the gateway cannot fetch: send its data")
	}
	switch part.GetText("type") {
	case "input_text", "output_text":
		return textPart(part.At("text")), needStrings(part, "text")
	case "refusal":
		return textPart(part.At("refusal")), needStrings(part, "refusal")
	case "input_image":
		image := jsonvalue.NewObject("url", part.At("image_url"), "detail", part.At("detail"))
		return jsonvalue.NewObject("type", "image_url", "image_url", image), needStrings(part, "image_url")
	case "input_file":
		file := jsonvalue.NewObject("filename", part.At("filename"), "file_data", part.At("file_data"))
		return jsonvalue.NewObject("type", "file", "file", file), needStrings(part, "file_data")
	case "input_audio":
		return part, nil
	}
	return nil, wire.RefuseAt(part, " must have the type input_text, output_text, refusal, input_image, input_file or input_audio")
}

func textPart(text *jsonvalue.Value) *jsonvalue.Value {
	return jsonvalue.NewObject("type", "text", "text", text)
}

func (m *message) encode() *jsonvalue.Value {
	content := jsonvalue.NewArray(m.parts...)
	if len(m.parts) == 0 {
		content = jsonvalue.NewString("")
	} else if len(m.parts) == 1 && m.parts[0].GetText("type") == "text" {
		content = m.parts[0].At("text") // which every backend takes
	}
	encoded := jsonvalue.NewObject("role", m.role, "content", content, "tool_call_id", m.callID)
	if m.reasoning != nil {
		// Each engine reads one of the two.
		reasoning := jsonvalue.NewJoined(m.reasoning...)
		encoded.Set("reasoning", reasoning)
		encoded.Set("reasoning_content", reasoning)
	}
	if m.calls != nil {
		encoded.Set("tool_calls", jsonvalue.NewArray(m.calls...))
	}
	return encoded
}

package messages

import (
	"cmp"
	"slices"
	"strings"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/wire"
	"logitgate/internal/spec/jsonvalue"
)

// This file turns a conversation of content blocks into chat messages. It copies no text: see jsonvalue.NewJoined.

const (
	// billingPrefix begins a line that some clients put in the system prompt. It differs in each request, and would
	// make every prompt miss the engine's cache.
	billingPrefix = "x-anthropic-billing-header"
	// errorPrefix stands for is_error, which chat has no member for.
	errorPrefix = "Error: "
)

// blockKeys are the members that are read of each type of block.
var blockKeys = map[string][]string{
	"text":           {"type", "text"},
	"image":          {"type", "source"},
	"thinking":       {"type", "thinking", "signature"}, // the signature is the gateway's own, and proves nothing
	"tool_use":       {"type", "id", "name", "input"},
	"tool_result":    {"type", "tool_use_id", "content", "is_error"},
	"tool_reference": {"type", "tool_name", "name"},
}

func (d *decoder) decodeConversation(body *jsonvalue.Value) error {
	messages := body.At("messages").AsItems()
	if len(messages) == 0 {
		return neutral.Refuse("/messages", "messages must be an array of at least one message")
	}
	if err := d.decodeSystem(body.At("system"), messages); err != nil {
		return err
	}
	for _, message := range messages {
		d.noteOthers(message, "role", "content")
		role := message.GetText("role")
		if role == "system" {
			continue
		}
		if role != "user" && role != "assistant" || message.At("content") == nil {
			return wire.RefuseAt(message, " needs content, and the role user, assistant or system")
		}
		if err := d.decodeTurn(role, message.At("content")); err != nil {
			return err
		}
	}
	if last := messages[len(messages)-1]; last.GetText("role") == "assistant" {
		d.note(last, "the model begins a new message, and does not continue this one")
	}
	return nil
}

func (d *decoder) addMessage(pairs ...any) {
	d.Messages = append(d.Messages, neutral.Message{Raw: jsonvalue.NewObject(pairs...)})
}

// blocksOf returns the blocks of some content, for which a string is short. The content may be nil.
func (d *decoder) blocksOf(content *jsonvalue.Value) ([]*jsonvalue.Value, error) {
	if content.Is(jsonvalue.String) {
		return []*jsonvalue.Value{textPart(content)}, nil
	}
	if content != nil && !content.Is(jsonvalue.Array) {
		return nil, wire.RefuseAt(content, " must be a string or an array of blocks")
	}
	for _, block := range content.AsItems() {
		kind := block.GetText("type")
		holdsText := kind == "text" || kind == "thinking"
		if kind == "" || holdsText && block.At(kind) != nil && !block.At(kind).Is(jsonvalue.String) {
			return nil, wire.RefuseAt(block, " must be a block with a type, and a string as any text")
		}
		if read := blockKeys[kind]; read != nil {
			d.noteOthers(block, read...)
		}
	}
	return content.AsItems(), nil
}

// leaveOut is for a block that vLLM's own route also takes, and does not show to the model.
func (d *decoder) leaveOut(block *jsonvalue.Value) {
	d.note(block, "the model is not shown a block of type "+neutral.CutPointer(block.GetText("type"))+" in this place")
}

// decodeSystem makes one system message of all that there are, since many chat templates take one only at the start.
func (d *decoder) decodeSystem(system *jsonvalue.Value, messages []*jsonvalue.Value) error {
	contents := []*jsonvalue.Value{system}
	for i, message := range messages {
		if message.GetText("role") != "system" {
			continue
		}
		contents = append(contents, message.At("content"))
		if i > 0 {
			d.note(message, "the text of a system message is moved to the start of the conversation")
		}
	}
	var texts []string
	for _, content := range contents {
		more, err := d.systemTexts(content)
		if err != nil {
			return err
		}
		if texts != nil && more != nil {
			texts = append(texts, "\n\n")
		}
		texts = append(texts, more...)
	}
	if texts != nil {
		d.addMessage("role", "system", "content", jsonvalue.NewJoined(texts...))
	}
	return nil
}

func (d *decoder) systemTexts(content *jsonvalue.Value) (texts []string, err error) {
	blocks, err := d.blocksOf(content)
	for _, block := range blocks {
		switch text := block.GetText("text"); {
		case changesTools(block):
		case block.GetText("type") != "text":
			d.leaveOut(block)
		case strings.HasPrefix(text, billingPrefix):
			d.note(content, "the model is not shown the billing header")
			if _, rest, _ := strings.Cut(text, "\n"); rest != "" {
				texts = append(texts, rest)
			}
		case text != "":
			texts = append(texts, text)
		}
	}
	return texts, err
}

// A turn is a message of the user or the assistant, while its blocks are read.
type turn struct {
	role      string
	parts     []*jsonvalue.Value // of its content
	calls     []*jsonvalue.Value
	reasoning []string
}

// decodeTurn adds a message, after one for each result of a tool that it holds.
func (d *decoder) decodeTurn(role string, content *jsonvalue.Value) error {
	if content.Is(jsonvalue.String) {
		d.addMessage("role", role, "content", content)
		return nil
	}
	blocks, err := d.blocksOf(content)
	if err != nil {
		return err
	}
	t := &turn{role: role}
	for _, block := range blocks {
		if err := d.decodeBlock(t, block); err != nil {
			return err
		}
	}
	if role == "user" && t.parts == nil {
		return nil
	}
	var reasoning, calls *jsonvalue.Value
	if t.reasoning != nil {
		reasoning = jsonvalue.NewJoined(t.reasoning...)
	}
	if t.calls != nil {
		calls = jsonvalue.NewArray(t.calls...)
	}
	d.addMessage("role", role, "content", t.content(), "reasoning", reasoning, "tool_calls", calls)
	return nil
}

// content returns a string where it can, which every chat template takes.
func (t *turn) content() *jsonvalue.Value {
	switch {
	case t.parts == nil && t.calls != nil:
		return nil
	case t.parts == nil:
		return jsonvalue.NewString("")
	case len(t.parts) == 1 && t.parts[0].At("text") != nil:
		return t.parts[0].At("text")
	}
	return jsonvalue.NewArray(t.parts...)
}

func (d *decoder) decodeBlock(t *turn, block *jsonvalue.Value) error {
	isAssistant := t.role == "assistant"
	switch kind := block.GetText("type"); {
	case kind == "text":
		if block.GetText("text") != "" {
			t.parts = append(t.parts, textPart(block.At("text")))
		}
	case kind == "image":
		return t.addImage(block)
	case kind == "thinking" && isAssistant:
		t.reasoning = append(t.reasoning, block.GetText("thinking"))
	case kind == "tool_use" && isAssistant:
		return t.addCall(block)
	case kind == "tool_result":
		return d.decodeResult(t, block)
	case blockKeys[kind] != nil || kind == "redacted_thinking":
		d.leaveOut(block)
	default:
		return wire.CannotCheckAt(block, " has the type %.128q, which a chat template has no place for", kind)
	}
	return nil
}

func textPart(text *jsonvalue.Value) *jsonvalue.Value {
	return jsonvalue.NewObject("type", "text", "text", text)
}

func (t *turn) addImage(block *jsonvalue.Value) error {
	source := block.At("source")
	var url *jsonvalue.Value
	switch {
	case source.GetText("type") == "url" && source.GetText("url") != "":
		url = source.At("url")
	case source.GetText("data") != "":
		url = jsonvalue.NewJoined("data:", cmp.Or(source.GetText("media_type"), "image/jpeg"), ";base64,", source.GetText("data"))
	default:
		return wire.CannotCheckAt(block, " needs a source with a url, or with data in base64")
	}
	t.parts = append(t.parts, jsonvalue.NewObject("type", "image_url", "image_url", jsonvalue.NewObject("url", url)))
	return nil
}

func (t *turn) addCall(block *jsonvalue.Value) error {
	arguments := "{}"
	if input := block.At("input"); input.Is(jsonvalue.Object) {
		arguments = input.Text // it is folded
	} else if input != nil {
		return wire.RefuseAt(input, " must be an object")
	}
	function := jsonvalue.NewObject("name", block.GetText("name"), "arguments", arguments)
	id := cmp.Or(block.GetText("id"), neutral.NewCallID())
	t.calls = append(t.calls, jsonvalue.NewObject("id", id, "type", "function", "function", function))
	return nil
}

// decodeResult adds the message of a tool's result. Its pictures go in the turn, since that message takes none.
func (d *decoder) decodeResult(t *turn, result *jsonvalue.Value) error {
	blocks, err := d.blocksOf(result.At("content"))
	if err != nil {
		return err
	}
	var texts []string
	var references []*jsonvalue.Value
	for _, block := range blocks {
		switch block.GetText("type") {
		case "text":
			if texts != nil {
				texts = append(texts, "\n")
			}
			texts = append(texts, block.GetText("text"))
		case "image":
			if err := t.addImage(block); err != nil {
				return err
			}
		case "tool_reference":
			name := cmp.Or(block.GetText("tool_name"), block.GetText("name"))
			references = append(references, jsonvalue.NewObject("type", "tool_reference", "name", name))
		default:
			d.leaveOut(block)
		}
	}
	isError, err := wire.Flag(result.At("is_error"))
	if err != nil {
		return err
	}
	if isError {
		texts = slices.Insert(texts, 0, errorPrefix)
	}

	if t.role == "assistant" {
		t.parts = append(t.parts, textPart(jsonvalue.NewJoined(slices.Insert(texts, 0, "Tool result: ")...)))
		return nil
	}
	content := jsonvalue.NewJoined(texts...)
	if references != nil {
		// A template that expands references looks for them in the first part.
		if texts != nil {
			references = append(references, textPart(content))
		}
		content = jsonvalue.NewArray(references...)
	}
	d.addMessage("role", "tool", "tool_call_id", result.GetText("tool_use_id"), "content", content)
	return nil
}

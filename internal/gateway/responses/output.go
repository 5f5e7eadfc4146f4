package responses

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
)

// The statuses of an item, and of a response.
const (
	inProgress = "in_progress"
	completed  = "completed"
	incomplete = "incomplete"
	failed     = "failed"
)

var none = jsonvalue.NewArray()

// A textKind is a kind of item whose one part is a text.
type textKind struct {
	idPrefix   string
	item, part *jsonvalue.Value // as they are before there is any text
	textKey    string           // of the part
}

var (
	emptyMessage = jsonvalue.MustParse(`{"type": "message", "role": "assistant"}`)

	reasoningKind = textKind{"rs_", jsonvalue.MustParse(`{"type": "reasoning", "summary": []}`),
		jsonvalue.MustParse(`{"type": "reasoning_text", "text": ""}`), "text"}
	messageKind = textKind{"msg_", emptyMessage,
		jsonvalue.MustParse(`{"type": "output_text", "text": "", "annotations": [], "logprobs": []}`), "text"}
	refusalKind = textKind{"msg_", emptyMessage, jsonvalue.MustParse(`{"type": "refusal", "refusal": ""}`), "refusal"}
)

// A textItem is an item whose text may still grow.
type textItem struct {
	textKind
	index int
	text  strings.Builder
}

// addItem appends an item to the output, and returns its index.
func (c *codec) addItem(idPrefix string, item *jsonvalue.Value) int {
	index := len(c.items)
	item = jsonvalue.NewObject("id", idPrefix+rand.Text(), "status", inProgress).WithAll(item)
	c.items = append(c.items, item)
	c.send("response.output_item.added", "output_index", jsonvalue.NewInteger(index), "item", item)
	return index
}

// endItem gives an item its status, and its last members as names and values in turn.
func (c *codec) endItem(index int, status string, members ...any) {
	c.items[index] = c.items[index].WithAll(jsonvalue.NewObject(append(members, "status", status)...))
	c.send("response.output_item.done", "output_index", jsonvalue.NewInteger(index), "item", c.items[index])
}

// sendAbout sends an event about an item.
func (c *codec) sendAbout(index int, name string, members ...any) {
	c.send(name, append([]any{"item_id", c.items[index].At("id"), "output_index", jsonvalue.NewInteger(index)}, members...)...)
}

// sendAboutPart sends an event about an item's one part.
func (c *codec) sendAboutPart(t *textItem, name string, members ...any) {
	c.sendAbout(t.index, name, append([]any{"content_index", jsonvalue.NewInteger(0)}, members...)...)
}

func (c *codec) openText(kind textKind) *textItem {
	t := &textItem{textKind: kind, index: c.addItem(kind.idPrefix, kind.item.With("content", none))}
	c.sendAboutPart(t, "response.content_part.added", "part", t.part)
	return t
}

func (c *codec) addText(t *textItem, text string) {
	t.text.WriteString(text)
	c.sendAboutPart(t, "response."+t.part.GetText("type")+".delta", "delta", text, "logprobs", t.part.At("logprobs"))
}

// closeText ends an item, which may be nil. So may the logprobs.
func (c *codec) closeText(t *textItem, status string, logprobs *jsonvalue.Value) {
	if t == nil {
		return
	}
	text := jsonvalue.NewObject(t.textKey, t.text.String(), "logprobs", cmp.Or(logprobs, t.part.At("logprobs")))
	part := t.part.WithAll(text)
	c.sendAboutPart(t, "response."+part.GetText("type")+".done", t.textKey, part.At(t.textKey), "logprobs", part.At("logprobs"))
	c.sendAboutPart(t, "response.content_part.done", "part", part)
	c.endItem(t.index, status, "content", jsonvalue.NewArray(part))
}

// addPiece adds to the message or to the reasoning. The message stays open to the end, since some clients take the last
// one for the whole answer. So does any reasoning that comes after its start.
func (c *codec) addPiece(piece neutral.Piece) {
	if piece.Channel == neutral.Content {
		if c.message == nil {
			c.closeReasoning(completed)
			c.message = c.openText(messageKind)
		}
		c.addText(c.message, piece.Text)
		return
	}
	c.reasoningChannel = cmp.Or(c.reasoningChannel, &piece.Channel)
	if piece.Channel != *c.reasoningChannel {
		return // the same again, under its other name
	}
	if c.reasoning == nil {
		c.reasoning = c.openText(reasoningKind)
	}
	c.addText(c.reasoning, piece.Text)
}

func (c *codec) closeReasoning(status string) {
	c.closeText(c.reasoning, status, nil)
	c.reasoning = nil
}

func (c *codec) addRefusal(text string) {
	t := c.openText(refusalKind)
	c.addText(t, text)
	c.closeText(t, completed, nil)
}

// addCall adds a call that has been accepted.
func (c *codec) addCall(call *neutral.Call) {
	kind, idPrefix := "function_call", "fc_"
	key, text := "arguments", call.Arguments
	if slices.ContainsFunc(c.request.Tools, func(tool *neutral.Tool) bool { return tool.Name == call.Name && tool.Input != nil }) {
		kind = "custom_tool_call"
		idPrefix = "ctc_"
		key = "input"
		text, _ = call.Input() // the passes have seen that it has one
	}
	index := c.addItem(idPrefix, jsonvalue.NewObject("type", kind, "call_id", call.ID, "name", call.Name, key, ""))
	event := "response." + kind + "_" + key
	c.sendAbout(index, event+".delta", "delta", text)
	c.sendAbout(index, event+".done", "name", call.Name, key, text)
	c.endItem(index, completed, key, text)
}

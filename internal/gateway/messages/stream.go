package messages

import (
	"slices"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
)

// Stream implements neutral.Codec.
func (c *codec) Stream(_ int, piece neutral.Piece, from *neutral.Reply) {
	if kind := c.blockFor(piece.Channel); kind != "" {
		c.beginStream(from)
		c.sendText(kind, piece.Text)
	}
}

// beginStream does nothing if the stream has begun. The tokens are counted at its end, over all passes.
func (c *codec) beginStream(from *neutral.Reply) {
	if !c.out.Begun() {
		c.out.Begin(from.Header)
		c.send("message_start", jsonvalue.NewObject("message", newMessage(from, nil, neutral.Usage{})))
	}
}

// finishStream sends the blocks that were held back.
func (c *codec) finishStream(response *neutral.Response, blocks []*jsonvalue.Value) {
	reply := response.Choices[0].Reply
	c.beginStream(reply)
	// Clients parse each block of text by itself, so reasoning that was held must not cut an answer in two.
	if c.open == textBlock && len(blocks) > 1 && blocks[0].At(thinkingBlock) != nil && blocks[1].At(textBlock) != nil {
		slices.Reverse(blocks[:2])
	}
	for _, block := range blocks {
		kind := block.GetText("type")
		if kind != "tool_use" {
			c.sendText(kind, block.GetText(kind))
			continue
		}
		c.beginBlock(block.With("input", jsonvalue.NewObject()))
		c.sendDelta("input_json_delta", "partial_json", jsonvalue.NewString(block.At("input").Compact()))
	}
	c.endBlock()
	end := jsonvalue.NewObject("delta", encodeStop(reply), "usage", encodeUsage(response.Usage))
	c.send("message_delta", end.WithAll(additions(response)))
	c.send("message_stop", nil)
}

// sendText continues the open block if that has the right type, and otherwise begins one.
func (c *codec) sendText(kind, text string) {
	if c.open != kind {
		block := jsonvalue.NewObject("type", kind, kind, "")
		if kind == thinkingBlock {
			block.Set("signature", jsonvalue.NewString(""))
		}
		c.beginBlock(block)
	}
	c.sendDelta(kind+"_delta", kind, jsonvalue.NewString(text))
}

func (c *codec) beginBlock(block *jsonvalue.Value) {
	c.endBlock()
	c.open = block.GetText("type")
	c.sendOfBlock("content_block_start", "content_block", block)
}

// endBlock does nothing if no block is open.
func (c *codec) endBlock() {
	if c.open == "" {
		return
	}
	if c.open == thinkingBlock {
		c.sendDelta("signature_delta", "signature", newSignature())
	}
	c.sendOfBlock("content_block_stop")
	c.open = ""
	c.index++
}

func (c *codec) sendDelta(kind, key string, text *jsonvalue.Value) {
	c.sendOfBlock("content_block_delta", "delta", jsonvalue.NewObject("type", kind, key, text))
}

// sendOfBlock sends an event about the open block, with names and values in turn.
func (c *codec) sendOfBlock(event string, pairs ...any) {
	c.send(event, jsonvalue.NewObject("index", jsonvalue.NewInteger(c.index)).WithAll(jsonvalue.NewObject(pairs...)))
}

// send sends an event, whose name is also its type. Its other members may be nil.
func (c *codec) send(event string, members *jsonvalue.Value) {
	c.out.Event(event, jsonvalue.NewObject("type", event).WithAll(members).Compact())
}

package chat

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/wire"
	"logitgate/internal/spec/jsonvalue"
)

// This file is the older Completions API. It differs from chat in little: a request has prompts in place of messages,
// and a choice has a text in place of a message.

// CompletionsPath is that API's route.
const CompletionsPath = "/v1/completions"

// maxCompletions bounds the choices of all a request's prompts. It is as many prompts as vLLM takes.
const maxCompletions = 1024

// promptKinds are the members that hold one prompt or a list of them.
var promptKinds = []string{"prompt", "prompt_embeds"}

// NewCompletionsCodec returns the codec for the request that w answers.
func NewCompletionsCodec(w http.ResponseWriter) neutral.Codec {
	return completionsCodec{&codec{out: wire.Writer{W: w}}}
}

// A completionsCodec has a Decode of its own. The rest of a codec knows the API by the request's prompts.
type completionsCodec struct{ *codec }

// Decode implements neutral.Codec.
func (c completionsCodec) Decode(text string, admit func(values int) error) (*neutral.Request, error) {
	body, err := wire.ParseBody(text, isUnread, admit, slices.Concat(promptKinds, []string{"echo", "best_of"})...)
	if err != nil {
		return nil, err
	}
	r := &neutral.Request{Relay: wire.Relay(CompletionsPath, text, body), Raw: body}
	c.request = r
	if r.Relay != nil {
		return r, decodeOptions(body, r)
	}

	if err := DecodeShared(body.Without("n"), r, admit); err != nil {
		return nil, err
	}
	if err := decodeGeneration(body, r); err != nil {
		return nil, err
	}
	if at := r.UnreadConstraint; at != "" {
		return nil, neutral.CannotCheck(at, "the gateway cannot check %s: use response_format or structured_outputs", at)
	}
	if echo := body.At("echo"); echo != nil && !echo.Is(jsonvalue.False) && r.Answer != nil {
		return nil, wire.CannotCheckAt(echo, " cannot go with a constraint, since the text would not be the answer that was checked")
	}
	if best := body.At("best_of"); best != nil && r.Choices > 1 {
		return nil, wire.CannotCheckAt(best, " needs n to be 1, since each choice is generated and checked by itself")
	}
	r.Raw = r.Raw.Without(promptKinds...)
	return r, decodePrompts(body, r, admit)
}

// decodePrompts gives each prompt as many choices as the request has so far.
func decodePrompts(body *jsonvalue.Value, r *neutral.Request, admit func(values int) error) error {
	prompt, embeds := body.At("prompt"), body.At("prompt_embeds")
	key := "prompt"
	if embeds != nil {
		key = "prompt_embeds"
	}
	switch hasText := prompt != nil && prompt.Text != `""`; {
	case prompt == nil && embeds == nil:
		return neutral.Refuse("/prompt", "the request has no prompt")
	case hasText && embeds != nil:
		return wire.CannotCheckAt(embeds, " cannot go with a prompt and a constraint")
	}
	prompts, err := splitPrompts(body.At(key), admit)
	if err != nil {
		return err
	}
	if len(prompts)*r.Choices > maxCompletions {
		const message = " has %d prompts of %d choices; the limit is %d in all"
		return wire.CannotCheckAt(body.At(key), message, len(prompts), r.Choices, maxCompletions)
	}
	for _, one := range prompts {
		r.Prompts = append(r.Prompts, slices.Repeat([]*jsonvalue.Value{jsonvalue.NewObject(key, one)}, r.Choices)...)
	}
	r.Choices = len(r.Prompts)
	return nil
}

// splitPrompts takes a folded value. A list of numbers is the tokens of one prompt, and stays folded.
func splitPrompts(written *jsonvalue.Value, admit func(values int) error) ([]*jsonvalue.Value, error) {
	if written.Is(jsonvalue.Array) {
		items := strings.TrimLeft(written.Text[len("["):], " \t\r\n")
		if items[0] == '"' || items[0] == '[' {
			list, err := wire.ParseFolded(written.Text, func(c *jsonvalue.Cursor) bool { return len(c.Path) > 0 }, admit)
			return list.AsItems(), err
		}
	}
	return []*jsonvalue.Value{written}, nil
}

// asChatChoice returns a choice of a completion with its text as the content of a message, which is under key.
func asChatChoice(choice *jsonvalue.Value, key string) *jsonvalue.Value {
	if choice.At("text") == nil {
		return choice
	}
	return choice.Without("text").With(key, jsonvalue.NewObject("content", choice.At("text")))
}

// asCompletionChoice is the reverse. Reasoning that the gateway has split off stays beside the text.
func asCompletionChoice(choice *jsonvalue.Value, key string) *jsonvalue.Value {
	message := choice.At(key)
	text := cmp.Or(message.At("content"), jsonvalue.NewString(""))
	return choice.Without(key).With("text", text).WithAll(message.Without("role", "content", "refusal"))
}

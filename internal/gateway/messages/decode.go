package messages

import (
	"cmp"
	"slices"

	"logitgate/internal/gateway/chat"
	"logitgate/internal/gateway/guard"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/wire"
	"logitgate/internal/spec/jsonvalue"
)

// threadKey asks a server to keep a conversation, so that a later request has only the new messages.
const threadKey = "thread"

var (
	// readKeys are the members of a request that are translated.
	readKeys = []string{
		"messages", "system", "tools", "tool_choice", "mcp_servers", "output_config", "output_format", "thinking", threadKey,
	}
	// hostedKeys are the members that speak to Anthropic's own service. Some mean another thing in chat completions.
	hostedKeys = []string{
		"metadata", "cache_control", "service_tier", "speed", "inference_geo", "container", "context_management",
		"compaction", "diagnostics", "fallbacks", "fallback_credit_token", "billing_policy", "resumption", "server_timeout_minutes",
	}
	// sameKeys are the members that vLLM reads alike in both APIs, beside chat.SharedKeys.
	sameKeys = []string{
		"model", "max_tokens", "temperature", "top_p", "top_k", "min_tokens", "cache_salt", "watermarking", templateKey,
		"kv_transfer_params", "ec_transfer_params",
	}
)

// A decoder fills in one request.
type decoder struct {
	*neutral.Request
	noted map[string]bool // the messages of the notes so far
}

// Decode implements neutral.Codec.
func (c *codec) Decode(text string, admit func(values int) error) (*neutral.Request, error) {
	body, err := wire.ParseBody(text, isOnlyRelayed, admit, readKeys...)
	if err != nil {
		return nil, err
	}
	if thread := body.At(threadKey); thread != nil {
		return nil, wire.CannotCheckAt(thread, " keeps tools and messages where the gateway cannot see them: send all in each request")
	}
	c.request = &neutral.Request{Relay: wire.Relay(Path, text, body), Raw: body}
	if c.request.Relay != nil {
		c.request.Options, err = neutral.ReadOptions(body.At(neutral.OwnKey))
		return c.request, err
	}
	body, err = wire.ParseFolded(text, isUnread, admit)
	if err != nil {
		return nil, err
	}
	d := decoder{Request: c.request, noted: map[string]bool{}}
	return c.request, d.decode(body, admit)
}

// isOnlyRelayed reports whether nothing looks inside a value of a request that passes through.
func isOnlyRelayed(c *jsonvalue.Cursor) bool {
	if len(c.Path) == 0 {
		return c.Kind() != jsonvalue.Object
	}
	return c.Path[0].Name != neutral.OwnKey && c.Path[0].Name != "model"
}

// isUnread reports whether nothing looks inside a value of a request.
func isUnread(c *jsonvalue.Cursor) bool {
	if len(c.Path) == 0 {
		return false
	}
	top := c.Path[0].Name
	isRead := slices.Contains(readKeys, top) || slices.Contains(chat.SharedKeys, top) || top == templateKey || top == "model"
	isInput := top == "messages" && len(c.Path) == 5 && c.Name(0) == "input" // as in /messages/1/content/0/input
	return !isRead || isInput || wire.IsListOfSamples(c)
}

func (d *decoder) decode(body *jsonvalue.Value, admit func(values int) error) error {
	if err := d.decodeTools(body); err != nil {
		return err
	}
	if err := d.decodeAnswer(body); err != nil {
		return err
	}
	rest, err := d.chatMembers(body)
	if err != nil {
		return err
	}
	if err := chat.DecodeShared(rest, d.Request, admit); err != nil {
		return err
	}
	if at := d.UnreadConstraint; at != "" {
		return neutral.CannotCheck(at, "the gateway cannot check %s: use tools or output_config.format", at)
	}
	if err := d.decodeToolChoice(body.At("tool_choice")); err != nil {
		return err
	}
	return d.decodeConversation(body)
}

// decodeAnswer reads output_config.format, or the older output_format.
func (d *decoder) decodeAnswer(body *jsonvalue.Value) error {
	config := body.At("output_config")
	if config != nil && !config.Is(jsonvalue.Object) {
		return wire.RefuseAt(config, " must be an object")
	}
	d.noteOthers(config, "format", "effort")
	newer, older := config.At("format"), body.At("output_format")
	if newer != nil && older != nil {
		return neutral.Refuse("/output_format", "a request has output_config.format or output_format, not both")
	}
	format := cmp.Or(newer, older)
	if format == nil {
		return nil
	}
	if err := guard.Unambiguous(format, "type", "schema"); err != nil {
		return err
	}
	schema := format.At("schema")
	if cmp.Or(format.GetText("type"), "json_schema") != "json_schema" || schema == nil {
		return wire.RefuseAt(format, " must have the type json_schema, and a schema")
	}
	d.noteOthers(format, "type", "schema")
	// A format has no name. Pydantic's title is the name of the class, which OpenAI's clients send as the name.
	d.Answer = &neutral.Answer{Name: schema.GetText("title"), Schema: schema, At: neutral.Pointer(schema)}
	return nil
}

// templateKey holds the arguments of the chat template, in vLLM.
const templateKey = "chat_template_kwargs"

// chatMembers returns the members that each pass starts from. Those that it does not know stay as they are.
func (d *decoder) chatMembers(body *jsonvalue.Value) (*jsonvalue.Value, error) {
	for _, key := range hostedKeys {
		if member := body.At(key); member != nil {
			d.noteIgnored(key, member)
		}
	}
	rest := body.Without(slices.Concat(readKeys, hostedKeys, []string{"stop_sequences"})...)
	for _, member := range rest.Without(slices.Concat(sameKeys, chat.SharedKeys)...).Members {
		d.note(member.Value, neutral.CutPointer(member.Name)+" is not known in Messages, and goes to chat completions as it is")
	}
	renamed := jsonvalue.NewObject("stop", body.At("stop_sequences"), "reasoning_effort", body.At("output_config", "effort"))
	rest = rest.WithAll(renamed)

	thinking := body.At("thinking")
	d.noteOthers(thinking, "type", "budget_tokens")
	switch kind := thinking.GetText("type"); {
	case thinking == nil || kind == "adaptive":
		return rest, nil
	case kind == "enabled":
		return rest.With("thinking_token_budget", thinking.At("budget_tokens")), nil
	case kind == "disabled" || kind == "between_tools":
		// The effort "none" would say the same, but vLLM refuses that for a model that always reasons.
		off := jsonvalue.NewObject("enable_thinking", jsonvalue.NewBool(false))
		return rest.With(templateKey, off.WithAll(rest.At(templateKey))), nil
	}
	return nil, wire.RefuseAt(thinking, " must have the type enabled, disabled, adaptive or between_tools")
}

// note tells the client of a part of its request. A long conversation repeats itself, so only the first part gets
// each message.
func (d *decoder) note(part *jsonvalue.Value, message string) {
	if !d.noted[message] && len(d.Notes) <= neutral.MaxNotes {
		d.noted[message] = true
		d.Notes = append(d.Notes, neutral.Note{Pointer: neutral.Pointer(part), Message: message})
	}
}

func (d *decoder) noteIgnored(name string, member *jsonvalue.Value) {
	d.note(member, neutral.CutPointer(name)+" has no effect")
}

// noteOthers tells of the members of an object that are not among those that are read. The object may be nil.
func (d *decoder) noteOthers(object *jsonvalue.Value, read ...string) {
	for _, member := range object.AsMembers() {
		if !slices.Contains(read, member.Name) && member.Value.Kind != jsonvalue.Null {
			d.noteIgnored(member.Name, member.Value)
		}
	}
}

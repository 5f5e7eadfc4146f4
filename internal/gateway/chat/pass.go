package chat

import (
	"cmp"
	"slices"
	"strconv"

	"logitgate/grammar"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/spec/jsonvalue"
)

var roleNames = map[neutral.Role]string{
	neutral.User: "user", neutral.Assistant: "assistant", neutral.System: "system", neutral.ToolResult: "tool",
}

// transferKey holds what a request says to vLLM's connectors for caches.
const transferKey = "kv_transfer_params"

// receiptKeys are the plugin's options with which a client asks it for a receipt.
var receiptKeys = []string{"logitgate_receipt", "logitgate_threshold", "logitgate_abstain", "logitgate_schema_name"}

// encodePass returns the body of a pass. It edits a copy of the request's own, so members keep their places.
func encodePass(pass *neutral.Pass) *jsonvalue.Value {
	body := jsonvalue.NewObject()
	body.Members = slices.Clone(pass.Request.Raw.Without(droppedKeys(pass)...).AsMembers())
	gatherOptions(body)
	setSampling(body, pass)
	setTools(body, pass)
	setConstraint(body, pass)
	if pass.Prompt != nil {
		body = body.WithAll(pass.Prompt)
	} else {
		setMessages(body, pass)
	}
	if pass.Receipt != nil {
		setReceipt(body, pass.Receipt)
	}
	repeatOptions(body)
	return body
}

// droppedKeys returns the members of the client's request that do not hold for a pass.
func droppedKeys(pass *neutral.Pass) []string {
	keys := []string{"n"}
	if pass.Tools == nil {
		keys = append(keys, toolKeys...)
	}
	if pass.Added != nil {
		// These are about the last message, which is the gateway's and not the client's.
		keys = append(keys, "continue_final_message", "add_generation_prompt", "echo")
	}
	if pass.IsLater {
		keys = append(keys, "rid") // SGLang refuses an id that a running request has
	}
	if pass.IsLater && isPrefilled(pass.Request.Raw) {
		keys = append(keys, transferKey) // the first pass has used up those blocks, which may be of another prompt too
	}
	return keys
}

// isPrefilled reports whether a router has had another engine read the prompt, and tells this one to fetch its cache.
func isPrefilled(body *jsonvalue.Value) bool {
	written := body.At(transferKey)
	if !written.Is(jsonvalue.Object) {
		return false
	}
	found := false
	_ = jsonvalue.Walk(written.Text, func(c *jsonvalue.Cursor) bool { // it is folded, and is JSON
		found = found || c.Name(0) == "do_remote_prefill" && c.Kind() == jsonvalue.True
		return len(c.Path) == 0
	})
	return found
}

func setSampling(body *jsonvalue.Value, pass *neutral.Pass) {
	if pass.Seed != nil {
		body.Set("seed", jsonvalue.NewInteger(*pass.Seed))
	}
	if pass.Request.Stream {
		// The usage of each pass is needed once, to add them up.
		options := body.At("stream_options").Without("continuous_usage_stats").With("include_usage", jsonvalue.NewBool(true))
		body.Set("stream", jsonvalue.NewBool(true))
		body.Set("stream_options", options)
	}
	if pass.MaxTokens != nil {
		body.Set(maxTokensKey(body), jsonvalue.NewInteger(*pass.MaxTokens))
	}
}

func setTools(body *jsonvalue.Value, pass *neutral.Pass) {
	if pass.Tools == nil {
		return
	}
	tools := jsonvalue.NewArray()
	for _, offer := range pass.Tools {
		tools.Items = append(tools.Items, encodeOffer(offer))
	}
	body.Set("tools", tools)
	if pass.ToolChoice.Mode != neutral.Unspecified {
		body.Set("tool_choice", encodeToolChoice(pass))
	}
	if pass.Request.SingleCall {
		body.Set("parallel_tool_calls", jsonvalue.NewBool(false))
	}

	isUnmasked := func(offer neutral.Offer) bool { return offer.Masking == neutral.Unmasked }
	if pass.ToolChoice.Mode != neutral.MustNotCall && slices.ContainsFunc(pass.Tools, isUnmasked) {
		setPluginOption(body, strictOnlyKey, jsonvalue.NewInteger(1)) // otherwise the plugin would mask these too
	}
}

// encodeOffer returns a tool as a pass declares it. The model reads this too, and one small model called a tool that did
// not fit in 20 prompts of 20, not 12, once the declarations had more members. So it gains only what the mask needs.
func encodeOffer(offer neutral.Offer) *jsonvalue.Value {
	declaration := offer.Raw
	if declaration == nil {
		function := jsonvalue.NewObject("name", offer.Name, "description", offer.Description, "parameters", offer.Parameters)
		declaration = functionTool(function)
	}
	if offer.Masking == neutral.AsDeclared {
		return declaration
	}
	function := declaration.At("function").Without("strict")
	if offer.Schema != nil {
		function = function.With("parameters", offer.Schema)
	}
	if offer.Masking == neutral.Masked {
		function = function.With("strict", jsonvalue.NewBool(true))
	}
	return declaration.With("function", function)
}

// encodeToolChoice returns the tool_choice in the form that every backend knows.
func encodeToolChoice(pass *neutral.Pass) *jsonvalue.Value {
	if named := pass.ToolChoice.Named; named != nil {
		i := slices.IndexFunc(pass.Tools, func(offer neutral.Offer) bool { return offer.Name == named.Name })
		kind := toolType(pass.Tools[i].Raw)
		return jsonvalue.NewObject("type", kind, kind, jsonvalue.NewObject("name", named.Name))
	}
	return jsonvalue.NewString(callModeNames[pass.ToolChoice.Mode])
}

func setConstraint(body *jsonvalue.Value, pass *neutral.Pass) {
	if pass.Grammar != nil {
		body.Set("response_format", pass.Grammar)
		// With any other choice, vLLM would put a tag of its own in the place of ours.
		body.Set("tool_choice", jsonvalue.NewString(callModeNames[neutral.MayCall]))
	}
	if pass.Answer == nil {
		return
	}
	members := cmp.Or(pass.Answer.Raw, plainMask(pass.Answer))
	if pass.AnswerSchema != nil {
		members = withSchema(members, pass.AnswerSchema)
	}
	members = members.WithAll(sglangMask(members.At("structured_outputs"), cmp.Or(pass.AnswerSchema, pass.Answer.Schema)))
	for _, member := range members.Members {
		body.Set(member.Name, member.Value)
	}
}

// plainMask returns the members that mask by an answer's schema, regular expression or grammar.
func plainMask(answer *neutral.Answer) *jsonvalue.Value {
	if answer.Schema != nil {
		return jsonvalue.NewObject("response_format", responseFormat(answer.Schema))
	}
	kind := "grammar"
	if answer.Spec.Kind == grammar.Regex {
		kind = "regex"
	}
	return jsonvalue.NewObject("structured_outputs", jsonvalue.NewObject(kind, answer.Spec.Text))
}

// withSchema replaces the schema in the members that mask an answer.
func withSchema(members, schema *jsonvalue.Value) *jsonvalue.Value {
	format, outputs := members.At("response_format"), members.At("structured_outputs")
	switch {
	case format.At("json_schema", "schema") != nil:
		return members.With("response_format", format.With("json_schema", format.At("json_schema").With("schema", schema)))
	case outputs.At("json") != nil:
		return members.With("structured_outputs", outputs.With("json", schema))
	}
	return members
}

func setMessages(body *jsonvalue.Value, pass *neutral.Pass) {
	var messages []*jsonvalue.Value
	for _, list := range [][]neutral.Message{pass.Request.Messages, pass.Added} {
		for _, message := range list {
			messages = append(messages, encodeMessage(message))
		}
	}
	if pass.Instruction != "" {
		messages = instruct(messages, pass.Instruction)
	}
	body.Set("messages", jsonvalue.NewArray(messages...))
}

func encodeMessage(message neutral.Message) *jsonvalue.Value {
	if message.Raw != nil {
		return message.Raw
	}
	encoded := jsonvalue.NewObject("role", roleNames[message.Role], "content", message.Text)
	if message.Calls != nil {
		encoded.Set("tool_calls", encodeCalls(message.Calls))
	}
	if message.Role == neutral.ToolResult {
		encoded.Set("tool_call_id", jsonvalue.NewString(message.CallID))
	}
	return encoded
}

// instruct adds to the user's last message, since some chat templates take no system message, and others no two
// messages of one role in a row. It changes the slice, but no message.
func instruct(messages []*jsonvalue.Value, instruction string) []*jsonvalue.Value {
	for i, message := range slices.Backward(messages) {
		if message.GetText("role") != roleNames[neutral.User] {
			continue
		}
		content := message.At("content")
		switch {
		case content.Is(jsonvalue.Array):
			content = content.Followed(jsonvalue.NewObject("type", "text", "text", instruction))
		case content.Is(jsonvalue.String):
			content = content.Followed(jsonvalue.NewString("\n\n")).Followed(jsonvalue.NewString(instruction))
		default:
			content = jsonvalue.NewString(instruction)
		}
		messages[i] = message.With("content", content)
		return messages
	}
	return append(messages, encodeMessage(neutral.Message{Role: neutral.User, Text: instruction}))
}

func setReceipt(body *jsonvalue.Value, receipt *neutral.ReceiptRequest) {
	theirs := body.At(xargsKey)
	if receipt.Optional && slices.ContainsFunc(receiptKeys, func(key string) bool { return theirs.At(key) != nil }) {
		receipt.ID = cmp.Or(theirs.GetText("logitgate_receipt"), receipt.ID)
		setPluginOption(body, "logitgate_receipt", jsonvalue.NewString(receipt.ID))
		return
	}

	threshold := strconv.FormatFloat(float64(receipt.Threshold), 'f', -1, 32)
	setPluginOption(body, "logitgate_receipt", jsonvalue.NewString(receipt.ID))
	setPluginOption(body, "logitgate_threshold", jsonvalue.NewNumber(threshold))
	if receipt.Abstain {
		setPluginOption(body, "logitgate_abstain", jsonvalue.NewInteger(1))
	}
	if receipt.FlaggedOnly {
		setPluginOption(body, "logitgate_flagged_only", jsonvalue.NewInteger(1))
	}
	if receipt.Optional {
		setPluginOption(body, "logitgate_receipt_optional", jsonvalue.NewInteger(1))
	}
	if receipt.SchemaName != "" {
		setPluginOption(body, "logitgate_schema_name", jsonvalue.NewString(receipt.SchemaName))
	}
}

func setPluginOption(body *jsonvalue.Value, name string, value *jsonvalue.Value) {
	body.Set(xargsKey, body.At(xargsKey).With(name, value))
}

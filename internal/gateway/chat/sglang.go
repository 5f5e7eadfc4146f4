package chat

import (
	"cmp"
	"slices"
	"strings"

	"logitgate/internal/spec/jsonvalue"
)

// SGLang has other names than vLLM for constraints and for the plugin's options, and each engine ignores the other's
// without a word. The gateway does not know its backend, which may even be a router over both. So whatever a request
// says in vLLM's names, it also says in SGLang's.

const (
	// paramsKey holds the plugin's options in SGLang, as xargsKey does in vLLM.
	paramsKey = "custom_params"
	// optionPrefix begins the name of each of the plugin's options.
	optionPrefix = "logitgate_"
)

// gatherOptions puts the options that a client has given in SGLang's place into vLLM's, whose own win.
func gatherOptions(body *jsonvalue.Value) {
	given := jsonvalue.NewObjectOf(optionsIn(body.At(paramsKey)))
	if len(given.Members) > 0 {
		body.Set(xargsKey, overlaid(given, body.At(xargsKey).AsMembers()))
	}
}

// repeatOptions gives SGLang the plugin's options, and the cap on reasoning.
func repeatOptions(body *jsonvalue.Value) {
	options := optionsIn(body.At(xargsKey))
	if budget := body.At("thinking_token_budget"); budget != nil {
		options = append(options, jsonvalue.Member{Name: "thinking_budget", Value: budget})
	}
	if len(options) > 0 {
		body.Set(paramsKey, overlaid(body.At(paramsKey), options))
	}
}

func optionsIn(object *jsonvalue.Value) []jsonvalue.Member {
	isOther := func(m jsonvalue.Member) bool { return !strings.HasPrefix(m.Name, optionPrefix) }
	return slices.DeleteFunc(slices.Clone(object.AsMembers()), isOther)
}

// overlaid is WithAll in linear time, since a client chooses the size of both.
func overlaid(object *jsonvalue.Value, top []jsonvalue.Member) *jsonvalue.Value {
	names := make(map[string]bool, len(top))
	for _, member := range top {
		names[member.Name] = true
	}
	kept := slices.DeleteFunc(slices.Clone(object.AsMembers()), func(m jsonvalue.Member) bool { return names[m.Name] })
	return jsonvalue.NewObjectOf(append(kept, top...))
}

// sglangMask returns the members by which SGLang masks as vLLM does by structured_outputs. The schema is the one
// that those have, if any, and is a tree even where they have its text.
func sglangMask(outputs, schema *jsonvalue.Value) *jsonvalue.Value {
	switch {
	case outputs.At("json") != nil && schema != nil:
		return jsonvalue.NewObject("response_format", responseFormat(schema))
	case outputs.At("json_object").Is(jsonvalue.True):
		return jsonvalue.NewObject("response_format", jsonvalue.NewObject("type", "json_object"))
	}
	ebnf := cmp.Or(outputs.At("grammar"), choiceGrammar(outputs.At("choice")))
	return jsonvalue.NewObject("regex", outputs.At("regex"), "ebnf", ebnf)
}

// choiceGrammar writes a list of texts as GBNF, whose strings have JSON's escapes. It returns nil for no list.
func choiceGrammar(texts *jsonvalue.Value) *jsonvalue.Value {
	var alternatives []string
	for _, text := range texts.AsItems() {
		alternatives = append(alternatives, text.Compact())
	}
	if alternatives == nil {
		return nil
	}
	return jsonvalue.NewString("root ::= " + strings.Join(alternatives, " | "))
}

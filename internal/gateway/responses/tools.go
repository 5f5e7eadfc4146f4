package responses

import (
	"slices"
	"strconv"

	"logitgate/grammar"
	"logitgate/internal/gateway/chat"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/wire"
	"logitgate/internal/spec/jsonvalue"
)

// A syntax is a language in which a custom tool's format can be written.
type syntax struct {
	kind grammar.Kind
	lead string // tells the model what the definition is
}

var syntaxes = map[string]syntax{
	"lark":  {grammar.Lark, "A text that follows this grammar:\n"},
	"regex": {grammar.Regex, "A text that matches this regular expression: "},
}

// decodeTools reads the tools, and the choice among them.
func decodeTools(body *jsonvalue.Value, r *neutral.Request) error {
	if err := wire.CheckTools(body.At("tools")); err != nil {
		return err
	}
	for i, declaration := range body.At("tools").AsItems() {
		tool, err := decodeTool(declaration, "/tools/"+strconv.Itoa(i))
		if err != nil {
			return err
		}
		r.Tools = append(r.Tools, tool)
	}
	choice := body.At("tool_choice")
	if choice.Is(jsonvalue.Object) && !slices.Contains([]string{"function", "custom", "allowed_tools"}, choice.GetText("type")) {
		return wire.CannotCheckAt(choice, " must have the type function, custom or allowed_tools")
	}
	if err := chat.DecodeToolChoice(body, r); err != nil {
		return err
	}
	if r.ToolChoice.Unread {
		return wire.RefuseAt(choice, " has no name")
	}
	return nil
}

func decodeTool(declaration *jsonvalue.Value, at string) (*neutral.Tool, error) {
	kind := declaration.GetText("type")
	switch {
	case kind != "function" && kind != "custom":
		const message = "%s has the type %.64q. The gateway checks function and custom tools, and none that a server runs"
		return nil, neutral.CannotCheck(at, message, at, kind)
	case declaration.GetText("name") == "":
		return nil, neutral.Refuse(at, "%s has no name beside its type", at)
	case kind == "custom":
		return decodeCustomTool(declaration, at)
	}
	return chat.FunctionTool(declaration.Without("type"), at, at+"/parameters")
}

// decodeCustomTool declares a tool that takes free text as a function of one string. Engines parse no other calls.
func decodeCustomTool(declaration *jsonvalue.Value, at string) (*neutral.Tool, error) {
	if parameters := declaration.At("parameters"); parameters != nil {
		return nil, wire.RefuseAt(parameters, " is not read: a custom tool has a format")
	}
	input := &neutral.Input{At: at + "/format/definition"}
	property := jsonvalue.NewObject("type", "string")

	format := declaration.At("format")
	written, definition := syntaxes[format.GetText("syntax")], format.GetText("definition")
	switch kind := format.GetText("type"); {
	case format == nil || kind == "text":
	case kind == "grammar" && written.lead != "" && definition != "":
		input.Spec = grammar.Spec{Kind: written.kind, Text: definition}
		property.Set("description", jsonvalue.NewString(written.lead+definition))
	default:
		return nil, wire.RefuseAt(format, " must have the type text, or the type grammar with a definition in the syntax lark or regex")
	}

	parameters := jsonvalue.NewObject("type", "object", "properties", jsonvalue.NewObject(neutral.InputKey, property),
		"required", jsonvalue.NewStrings(neutral.InputKey))
	tool, err := chat.FunctionTool(declaration.Without("type", "format").With("parameters", parameters), at, at)
	if err != nil {
		return nil, err
	}
	tool.Input = input
	return tool, nil
}

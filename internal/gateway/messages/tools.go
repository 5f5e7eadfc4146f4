package messages

import (
	"cmp"
	"slices"

	"logitgate/internal/gateway/guard"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/wire"
	"logitgate/internal/spec/jsonvalue"
)

// The blocks by which a system message changes the tools in the middle of a conversation.
const toolAddition, toolRemoval = "tool_addition", "tool_removal"

// callModes are the types of tool_choice.
var callModes = map[string]neutral.CallMode{
	"auto": neutral.MayCall, "any": neutral.MustCall, "tool": neutral.MustCall, "none": neutral.MustNotCall,
}

// A declaration is a tool as the client wrote it, and what the conversation has done to it since.
type declaration struct {
	*jsonvalue.Value
	isLoaded, isRemoved bool
}

// decodeTools sets the tools that are in effect at the end of the conversation.
func (d *decoder) decodeTools(body *jsonvalue.Value) error {
	if servers := body.At("mcp_servers"); servers != nil && guard.Constrains("", servers) {
		return wire.CannotCheckAt(servers, " has tools that a server runs, so the gateway would not see their calls")
	}
	declarations, err := findDeclarations(body)
	if err != nil {
		return err
	}
	for _, declared := range declarations {
		if declared.isRemoved {
			continue
		}
		if err := d.decodeTool(declared); err != nil {
			return err
		}
	}
	return nil
}

func findDeclarations(body *jsonvalue.Value) ([]declaration, error) {
	if err := wire.CheckTools(body.At("tools")); err != nil {
		return nil, err
	}
	var declarations []declaration
	for _, tool := range body.At("tools").AsItems() {
		declarations = append(declarations, declaration{Value: tool})
	}
	changes := 0
	for _, message := range body.At("messages").AsItems() {
		for _, block := range message.At("content").AsItems() {
			if !changesTools(block) {
				continue
			}
			changes++
			if changes > neutral.MaxTools || len(declarations) >= neutral.MaxTools {
				return nil, wire.RefuseAt(block, " is past the limit of %d tools, or changes of tools", neutral.MaxTools)
			}
			if message.GetText("role") != "system" {
				return nil, wire.RefuseAt(block, " changes the tools, which only a system message may do")
			}
			var err error
			declarations, err = applyChange(declarations, block)
			if err != nil {
				return nil, err
			}
		}
	}
	return declarations, nil
}

func changesTools(block *jsonvalue.Value) bool {
	kind := block.GetText("type")
	return kind == toolAddition || kind == toolRemoval
}

// applyChange adds, loads or removes the tool that a block names.
func applyChange(declarations []declaration, block *jsonvalue.Value) ([]declaration, error) {
	adds := block.GetText("type") == toolAddition
	definition := block.At("tool", "definition")
	name := cmp.Or(definition, block.At("tool")).GetText("name")
	i := slices.IndexFunc(declarations, func(known declaration) bool { return known.GetText("name") == name })
	switch {
	case adds && definition != nil && i < 0:
		return append(declarations, declaration{Value: definition}), nil
	case i < 0:
		return nil, wire.RefuseAt(block, " names %.128q, which is not among the tools", name)
	case adds && definition != nil:
		declarations[i] = declaration{Value: definition}
	default:
		declarations[i].isLoaded = adds
		declarations[i].isRemoved = !adds
	}
	return declarations, nil
}

func (d *decoder) decodeTool(declared declaration) error {
	if err := guard.Unambiguous(declared.Value, "name", "input_schema"); err != nil {
		return err
	}
	if kind := declared.GetText("type"); kind != "" && kind != "custom" {
		return wire.CannotCheckAt(declared.Value, " has the type %.64q, which a server defines, and so no input_schema", kind)
	}
	name, schema := declared.GetText("name"), declared.At("input_schema")
	if name == "" || !schema.Is(jsonvalue.Object) {
		return wire.RefuseAt(declared.Value, " needs a name, and an object as its input_schema")
	}
	d.noteOthers(declared.Value, "type", "name", "description", "input_schema", "strict", "defer_loading")

	function := jsonvalue.NewObject(
		"name", name, "description", declared.At("description"), "parameters", schema, "strict", declared.At("strict"))
	if !declared.isLoaded {
		function = function.With("defer_loading", declared.At("defer_loading"))
	}
	at := neutral.Pointer(declared.Value)
	d.Tools = append(d.Tools, &neutral.Tool{
		Name: name, Parameters: schema, At: at, ParametersAt: at + "/input_schema",
		Raw: jsonvalue.NewObject("type", "function", "function", function),
	})
	return nil
}

// decodeToolChoice reads a choice such as {"type": "tool", "name": "ping", "disable_parallel_tool_use": true}, or nil.
func (d *decoder) decodeToolChoice(written *jsonvalue.Value) error {
	if written == nil {
		return nil
	}
	kind, name := written.GetText("type"), written.GetText("name")
	d.ToolChoice = neutral.ToolChoice{Mode: callModes[kind], At: neutral.Pointer(written)}
	if d.ToolChoice.Mode == neutral.Unspecified || kind == "tool" && name == "" {
		return wire.RefuseAt(written, " must have the type auto, any or none, or the type tool and a name")
	}
	read := []string{"type", "disable_parallel_tool_use"}
	if kind == "tool" {
		d.ToolChoice.Named = &neutral.ToolName{Name: name, At: d.ToolChoice.At}
		read = append(read, "name")
	}
	d.noteOthers(written, read...)
	single, err := wire.Flag(written.At("disable_parallel_tool_use"))
	d.SingleCall = d.SingleCall || single
	return err
}

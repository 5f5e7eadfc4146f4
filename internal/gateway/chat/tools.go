package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"logitgate/internal/gateway/guard"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/wire"
	"logitgate/internal/spec/envelope"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// toolKeys are the members of a request that are about tools. The last two are the older form.
var toolKeys = []string{"tools", "tool_choice", "parallel_tool_calls", "functions", "function_call"}

// decodeTools reads tools, or the older functions.
func decodeTools(body *jsonvalue.Value, r *neutral.Request) error {
	tools, functions := body.At("tools"), body.At("functions")
	for _, list := range []*jsonvalue.Value{tools, functions} {
		if err := wire.CheckTools(list); err != nil {
			return err
		}
	}
	if len(tools.AsItems()) > 0 && len(functions.AsItems()) > 0 {
		return neutral.Refuse("/functions", "a request has tools or functions, not both")
	}

	for i, declaration := range tools.AsItems() {
		at := "/tools/" + strconv.Itoa(i)
		r.Tools = append(r.Tools, &neutral.Tool{Raw: declaration, At: at, ParametersAt: at + "/function/parameters"})
	}
	for i, function := range functions.AsItems() {
		at := "/functions/" + strconv.Itoa(i)
		r.Tools = append(r.Tools, &neutral.Tool{Raw: functionTool(function), At: at, ParametersAt: at + "/parameters"})
	}
	for _, tool := range r.Tools {
		if err := decodeTool(tool); err != nil {
			return err
		}
	}
	return nil
}

// functionTool returns the item of tools that declares a function.
func functionTool(function *jsonvalue.Value) *jsonvalue.Value {
	return jsonvalue.NewObject("type", "function", "function", function)
}

// decodeTool fills in a tool from its declaration.
func decodeTool(tool *neutral.Tool) error {
	declaration, function := tool.Raw, tool.Raw.At("function")
	if err := guard.Unambiguous(declaration, "type", "function"); err != nil {
		return err
	}
	if err := guard.Unambiguous(function, "name", "parameters", "strict"); err != nil {
		return err
	}
	tool.Name = toolName(declaration)
	if kind := declaration.At("type"); kind != nil && kind.AsString() != "function" {
		tool.Opaque = true
		return nil
	}
	if function.GetText("name") == "" {
		return neutral.Refuse(tool.At, "%s has no function with a name", tool.At)
	}
	tool.Parameters = function.At("parameters")
	if tool.Parameters == nil {
		return checkNoArguments(declaration)
	}
	return nil
}

// checkNoArguments refuses a function without parameters that has its schema elsewhere. Every call would be masked to {}.
func checkNoArguments(declaration *jsonvalue.Value) error {
	found, err := envelope.Read(declaration, schema.Asserts)
	if err != nil {
		at := neutral.CutPointer(err.Pointer)
		return neutral.Refuse(at, "%s: %s", at, err.Message)
	}
	for _, tool := range found.Tools {
		misplaced := tool.Input
		if i := slices.IndexFunc(tool.Others, schema.IsMisplacedArguments); i >= 0 {
			misplaced = tool.Others[i].Value
		}
		if misplaced != nil {
			return wire.RefuseAt(misplaced, ` is not read; the schema of a function's arguments goes under its "parameters"`)
		}
	}
	return nil
}

// toolType returns the type of a tool, or of a reference to one.
func toolType(tool *jsonvalue.Value) string { return cmp.Or(tool.GetText("type"), "function") }

// toolName returns the name in a tool or in a reference to one, which is under the member that its type names, or
// beside the type.
func toolName(tool *jsonvalue.Value) string {
	return cmp.Or(tool.At(toolType(tool), "name"), tool.At("name")).AsString()
}

// DecodeToolChoice reads tool_choice, or the older function_call. It takes the flat spellings of Responses too.
func DecodeToolChoice(body *jsonvalue.Value, r *neutral.Request) error {
	written, older := body.At("tool_choice"), body.At("function_call")
	if written != nil && older != nil {
		return neutral.Refuse("/function_call", "a request has tool_choice or function_call, not both")
	}
	written = cmp.Or(written, older)
	if written == nil {
		return nil
	}

	choice := &r.ToolChoice
	choice.At = neutral.Pointer(written)
	choice.Mode = callMode(written.AsString())
	switch {
	case choice.Mode != neutral.Unspecified:
	case written.GetText("type") == "allowed_tools":
		return decodeAllowedTools(cmp.Or(written.At("allowed_tools"), written), choice)
	case toolName(written) != "" || written.At("function") != nil:
		choice.Mode = neutral.MustCall
		choice.Named = &neutral.ToolName{Name: toolName(written), At: choice.At}
	case written.Kind == jsonvalue.Object:
		choice.Unread = true
	default:
		return wire.RefuseAt(written, " must be auto, required, none or a function")
	}
	return nil
}

// callMode returns the mode that a word names, and Unspecified for any other word.
func callMode(word string) neutral.CallMode {
	for mode, name := range callModeNames {
		if name == word {
			return mode
		}
	}
	return neutral.Unspecified
}

// decodeAllowedTools reads a choice such as {"mode": "auto", "tools": [{"type": "function", "name": "ping"}]}.
func decodeAllowedTools(written *jsonvalue.Value, choice *neutral.ToolChoice) error {
	choice.Mode = callMode(written.GetText("mode"))
	list := written.At("tools")
	if choice.Mode != neutral.MayCall && choice.Mode != neutral.MustCall || !list.Is(jsonvalue.Array) {
		return wire.RefuseAt(written, " needs a mode, which is auto or required, and an array of tools")
	}
	listAt := neutral.Pointer(list)
	switch n := len(list.Items); {
	case n > neutral.MaxTools:
		return neutral.Refuse(listAt, "there are %d allowed tools; the limit is %d", n, neutral.MaxTools)
	case n == 0 && choice.Mode == neutral.MustCall:
		return neutral.Refuse(listAt, "a call is required, but no tool is allowed")
	case n == 0:
		choice.Mode = neutral.MustNotCall
	}
	for i, item := range list.Items {
		choice.Allowed = append(choice.Allowed, neutral.ToolName{Name: toolName(item), At: listAt + "/" + strconv.Itoa(i)})
	}
	return nil
}

// functionsAsTools returns the body of a request with the older functions, for passes that declare them as tools.
// vLLM ignores functions, and chat templates know only tool calls. The older form has one call to a message.
func functionsAsTools(body *jsonvalue.Value) *jsonvalue.Value {
	messages := jsonvalue.NewArray()
	var lastID string
	for i, message := range body.At("messages").AsItems() {
		if made := message.At("function_call"); made != nil {
			lastID = fmt.Sprintf("call%05d", i) // Mistral's templates take only nine letters and digits
			call := jsonvalue.NewObject("id", lastID, "type", "function", "function", made)
			message = message.Without("function_call").With("tool_calls", jsonvalue.NewArray(call))
		} else if message.GetText("role") == "function" {
			message = message.WithAll(jsonvalue.NewObject("role", "tool", "tool_call_id", lastID))
		}
		messages.Items = append(messages.Items, message)
	}
	return body.Without("functions").With("messages", messages).With("parallel_tool_calls", jsonvalue.NewBool(false))
}

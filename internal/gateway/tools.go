package gateway

import (
	"cmp"
	"slices"
	"strings"

	"logitgate/internal/rules/policy"
	"logitgate/internal/spec/envelope"
	"logitgate/internal/spec/jsonvalue"
	jsonschema "logitgate/internal/spec/schema"
)

// readTools reads tools, or the older functions.
func (q *request) readTools(modes modes) error {
	tools, functions := get(q.body, "tools"), get(q.body, "functions")
	for _, list := range []*value{tools, functions} {
		if list != nil && list.Kind != jsonvalue.Array {
			return refuse(pointer(list), "%s must be an array", pointer(list))
		}
		if len(itemsOf(list)) > maxTools {
			return refuse(pointer(list), "there are %d tools; the limit is %d", len(list.Items), maxTools)
		}
	}
	q.legacy = len(itemsOf(functions)) > 0
	if q.legacy && len(itemsOf(tools)) > 0 {
		return refuse("/functions", "a request has tools or functions, not both")
	}
	for _, item := range slices.Concat(itemsOf(tools), itemsOf(functions)) {
		t, err := q.readTool(item, modes)
		if err != nil {
			return err
		}
		if t.tool != "" && q.tool(t.tool) != nil {
			return refuse(pointer(item), "two tools are named %.128q", t.tool)
		}
		q.tools = append(q.tools, t)
	}
	for name := range modes.tools {
		if t := q.tool(name); t == nil || t.opaque {
			return refuse("/"+ownKey+"/tools", "a mode is given for %.128q, which is not among the tools that are functions", name)
		}
	}
	return nil
}

func (q *request) readTool(item *value, modes modes) (*target, error) {
	declaration := item
	if q.legacy {
		declaration = object("type", "function", "function", item)
	}
	function := get(declaration, "function")
	if err := cmp.Or(unambiguous(declaration, "type", "function"), unambiguous(function, "name", "parameters", "strict")); err != nil {
		return nil, err
	}
	t := &target{tool: nameOf(declaration), declaration: declaration}
	if kind := get(declaration, "type"); kind != nil && textOf(kind) != "function" {
		if err := q.leaveUnchecked(item); err != nil {
			return nil, err
		}
		t.opaque = true
		return t, q.settle(t, q.policy.Tool, t.tool, policy.Off, pointer(item))
	}
	if textOf(get(function, "name")) == "" {
		return nil, refuse(pointer(item), "%s has no function with a name", pointer(item))
	}
	if get(function, "parameters") == nil {
		if err := checkNoArguments(declaration); err != nil {
			return nil, err
		}
	}
	t.schemaText = argumentsSchema(get(function, "parameters"))
	return t, q.settle(t, q.policy.Tool, t.tool, cmp.Or(modes.tools[t.tool], modes.all), pointer(function)+"/parameters")
}

// checkNoArguments refuses a function without parameters that has its schema elsewhere. Every call would be masked to {}.
func checkNoArguments(declaration *value) error {
	found, err := envelope.Read(declaration, jsonschema.Asserts)
	if err != nil {
		at := strings.ToValidUTF8(err.Pointer[:min(len(err.Pointer), maxPointer)], "")
		return refuse(at, "%s: %s", at, err.Message)
	}
	for _, tool := range found.Tools {
		misplaced := tool.Input
		if at := slices.IndexFunc(tool.Others, jsonschema.IsMisplacedArguments); at >= 0 {
			misplaced = tool.Others[at].Value
		}
		if misplaced != nil {
			return refuse(pointer(misplaced), `%s is not read; the schema of a function's arguments goes under its "parameters"`, pointer(misplaced))
		}
	}
	return nil
}

// nameOf returns the name in a tool or in a reference to one, which is under the member that its type names, or
// beside the type.
func nameOf(tool *value) string {
	kind := cmp.Or(textOf(get(tool, "type")), "function")
	return textOf(cmp.Or(get(tool, kind, "name"), get(tool, "name")))
}

// argumentsSchema reads parameters as a tools spec does: arguments are always an object.
func argumentsSchema(parameters *value) *value {
	if parameters == nil {
		return noArguments
	}
	hasNullType := parameters.Get("type") != nil && get(parameters, "type") == nil
	if hasNullType || jsonschema.OmitsType(parameters) {
		return with(parameters, "type", quoted("object"))
	}
	return parameters
}

func (q *request) tool(name string) *target {
	if at := slices.IndexFunc(q.tools, func(t *target) bool { return t.tool == name }); at >= 0 && name != "" {
		return q.tools[at]
	}
	return nil
}

// readToolChoice reads tool_choice, or the older function_call.
func (q *request) readToolChoice() error {
	v, older := get(q.body, "tool_choice"), get(q.body, "function_call")
	if v != nil && older != nil {
		return refuse("/function_call", "a request has tool_choice or function_call, not both")
	}
	v = cmp.Or(v, older)
	q.choice = "auto"
	switch word := textOf(v); {
	case v == nil:
	case word == "auto" || word == "none" || word == "required":
		q.choice = word
	case textOf(get(v, "type")) == "allowed_tools":
		if err := q.readAllowedTools(cmp.Or(get(v, "allowed_tools"), v)); err != nil {
			return err
		}
	case nameOf(v) != "" || get(v, "function") != nil:
		q.choice = "required"
		q.named = nameOf(v)
		if q.tool(q.named) == nil {
			return refuse(pointer(v), "%s names %.128q, which is not among the tools", pointer(v), q.named)
		}
	case v.Kind == jsonvalue.Object:
		return unreadable{v}
	default:
		return refuse(pointer(v), "%s must be auto, required, none or a function", pointer(v))
	}
	if q.tools == nil && q.choice == "required" {
		return refuse(pointer(v), "a call is required, but there are no tools")
	}
	if q.tools == nil {
		q.choice = "none"
	}
	if v != nil {
		q.body = with(without(q.body, "function_call"), "tool_choice", q.plainChoice())
	}
	return nil
}

// readAllowedTools takes the other tools out of the request, which works with a backend that lacks allowed_tools.
func (q *request) readAllowedTools(v *value) error {
	mode, list := textOf(get(v, "mode")), get(v, "tools")
	if mode != "auto" && mode != "required" || !is(list, jsonvalue.Array) {
		return refuse(pointer(v), "%s needs a mode, which is auto or required, and an array of tools", pointer(v))
	}
	if len(list.Items) > maxTools {
		return refuse(pointer(list), "there are %d allowed tools; the limit is %d", len(list.Items), maxTools)
	}
	allowed := map[*target]bool{}
	for _, item := range list.Items {
		t := q.tool(nameOf(item))
		if t == nil {
			return refuse(pointer(item), "%s names %.128q, which is not among the tools", pointer(item), nameOf(item))
		}
		allowed[t] = true
	}
	switch {
	case len(allowed) > 0:
		q.choice = mode
		q.tools = slices.DeleteFunc(q.tools, func(t *target) bool { return !allowed[t] })
	case mode == "required":
		return refuse(pointer(list), "a call is required, but no tool is allowed")
	default:
		q.choice = "none"
	}
	return nil
}

// plainChoice returns the tool_choice in the form that every backend knows.
func (q *request) plainChoice() *value {
	if q.named == "" {
		return quoted(q.choice)
	}
	kind := cmp.Or(textOf(get(q.tool(q.named).declaration, "type")), "function")
	return object("type", kind, kind, object("name", q.named))
}

package envelope

import (
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// isTool tells a tool from a schema that happens to have a member such as "parameters".
func (r *reader) isTool(v *jsonvalue.Value) bool {
	if v.GetText("type") == "function" {
		return true
	}
	if v.Get("properties") != nil && r.asserts(v) {
		return false
	}
	if inner := v.Get("function"); inner.Is(jsonvalue.Object) {
		return inner.Get("name") != nil || has(inner, InputKeys)
	}
	return has(v, InputKeys) && (!r.asserts(v) || v.Get("name") != nil)
}

// list reads the value of one of the listKeys, or a document that is an array.
func (r *reader) list(v *jsonvalue.Value) *refusal.Error {
	if has(v, listKeys) { // a tools spec, or one of Gemini's groups
		return r.wrapper(v)
	}
	if v.Kind != jsonvalue.Array {
		return malformed(v, "expected an array of tools, found %s", v.Kind)
	}
	for _, item := range v.Items {
		var err *refusal.Error
		switch kind := item.GetText("type"); {
		case item.Kind != jsonvalue.Object:
			err = malformed(item, "expected a tool, found %s", item.Kind)
		case r.isTool(item):
			err = r.tool(item)
		case has(item, listKeys, formatLayers, []string{"schema"}) && kind != "custom":
			err = r.wrapper(item)
		case kind != "" || len(item.Members) == 1 && item.Members[0].Value.Kind == jsonvalue.Object:
			r.BuiltIns = append(r.BuiltIns, item) // {"type": "web_search"} or {"googleSearch": {}}
		default:
			err = r.tool(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// tool reads a tool, whose members OpenAI puts one level down, under "function".
func (r *reader) tool(v *jsonvalue.Value) *refusal.Error {
	members := present(v)
	if inner := v.Get("function"); inner.Is(jsonvalue.Object) {
		members = slices.DeleteFunc(members, func(m jsonvalue.Member) bool { return m.Value == inner })
		members = append(members, present(inner)...)
		v = inner
	}
	tool := Tool{Source: v, Name: v.GetText("name"), Description: v.GetText("description")}
	for _, m := range members {
		switch {
		case slices.Contains(InputKeys, m.Name) && tool.Input != nil:
			return malformed(m.Value, "the tool already has a schema for its arguments")
		case slices.Contains(InputKeys, m.Name):
			tool.Input = m.Value
		case slices.Contains(outputKeys, m.Name) && tool.Output == nil:
			tool.Output = m.Value
		case m.Name == "description" && m.Value.Kind != jsonvalue.String:
			return malformed(m.Value, "expected a string, found %s", m.Value.Kind)
		case m.Value.Kind == jsonvalue.Object || !slices.Contains(labelKeys, m.Name):
			tool.Others = append(tool.Others, m)
		}
	}
	r.Tools = append(r.Tools, tool)
	return nil
}

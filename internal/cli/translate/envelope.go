package translate

import (
	"cmp"
	"slices"
	"strconv"

	"logitgate/internal/spec/envelope"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// document translates the file into the dialect's form of the same shape.
func (t *translator) document() *jsonvalue.Value {
	for _, v := range t.file.BuiltIns {
		t.list(v, Narrows, "tool", "a tool without a JSON schema is its provider's own, and is left out")
	}
	for _, other := range t.file.Others {
		t.list(other.Value, Ignores, "member", "only tools and schemas are translated, so this is left out")
	}
	tools := t.tools()
	switch shape := t.file.Shape; {
	case shape == envelope.Bare:
		return t.schema(t.file.Answers[0].Schema, false)
	case shape == envelope.OneTool && t.err == nil:
		return tools[0]
	case len(tools) == 0 && t.err == nil && (shape != envelope.Request || t.envelope == mcpEnvelope):
		return t.format(t.file.Answers[0])
	}

	list := jsonvalue.NewArray(tools...)
	if t.envelope == geminiEnvelope {
		list = jsonvalue.NewArray(jsonvalue.NewObject("functionDeclarations", list))
	}
	if t.file.Shape == envelope.List && len(t.file.Answers) == 0 {
		return list
	}
	request := jsonvalue.NewObject()
	if len(tools) > 0 {
		request.Set("tools", list)
	}
	for _, answer := range t.file.Answers {
		switch t.envelope {
		case openAIEnvelope:
			request.Set("response_format", t.format(answer))
		case anthropicEnvelope:
			request.Set("output_config", jsonvalue.NewObject("format", t.format(answer)))
		case geminiEnvelope:
			request.Set("generationConfig", t.format(answer))
		case mcpEnvelope:
			t.list(answer.Schema, Widens, "dropped", "mcp has no schema for an answer beside tools, so this is left out")
		}
	}
	return request
}

// format returns the dialect's response format.
func (t *translator) format(answer envelope.Answer) *jsonvalue.Value {
	result := t.schema(answer.Schema, false)
	if t.envelope == openAIEnvelope {
		name := t.toolName.fit(cmp.Or(answer.Name, "answer"), nil)
		format := described(name, answer.Description)
		format.Set("strict", jsonvalue.NewBool(true))
		format.Set("schema", result)
		return jsonvalue.NewObject("type", "json_schema", "json_schema", format)
	}
	describe(result, answer.Description) // the other wrappers have no place for it
	switch t.envelope {
	case anthropicEnvelope:
		return jsonvalue.NewObject("type", "json_schema", "schema", result)
	case geminiEnvelope:
		return jsonvalue.NewObject("responseMimeType", "application/json", "responseJsonSchema", result)
	}
	return result
}

func described(name, description string) *jsonvalue.Value {
	v := jsonvalue.NewObject("name", name)
	describe(v, description)
	return v
}

func (t *translator) tools() (tools []*jsonvalue.Value) {
	taken := map[string]bool{}
	for _, tool := range t.file.Tools {
		if taken[tool.Name] {
			t.fail(tool.Source.Get("name"), "an earlier tool is also named %.80q", tool.Name)
		}
		taken[tool.Name] = true
	}
	for _, tool := range t.file.Tools {
		name := tool.Name
		if t.toolName.fit(name, nil) != name {
			name = t.toolName.fit(name, taken)
			taken[name] = true
			t.list(tool.Source.Get("name"), Reshapes, "renamed", "%s does not take this name, so the tool is now %q", t.target, name)
		}
		tools = append(tools, t.tool(tool, name))
	}
	return tools
}

func (t *translator) tool(tool envelope.Tool, name string) *jsonvalue.Value {
	v := described(name, tool.Description)
	if t.envelope == openAIEnvelope || t.envelope == anthropicEnvelope {
		v.Set("strict", jsonvalue.NewBool(true))
	}
	input := tool.Input
	if input == nil {
		input = jsonvalue.MustParse(schema.EmptyObject)
	}
	v.Set(t.inputKey, t.schema(input, true))
	switch {
	case tool.Output != nil && t.outputKey != "":
		v.Set(t.outputKey, t.schema(tool.Output, false))
	case tool.Output != nil:
		t.list(tool.Output, Widens, "dropped", "%s has no schema for a tool's result, so this is left out", t.target)
	}
	for _, other := range tool.Others {
		if slices.Contains(t.toolMembers, other.Name) {
			v.Set(other.Name, other.Value)
		} else {
			t.list(other.Value, Ignores, "member", "this member of a tool is not translated for %s, and is left out", t.target)
		}
	}
	if t.envelope == openAIEnvelope {
		return jsonvalue.NewObject("type", "function", "function", v)
	}
	return v
}

// fit returns the nearest name that the rule allows and that is not taken.
func (r nameRule) fit(name string, taken map[string]bool) string {
	name = r.forbidden.ReplaceAllString(name, "_")
	if r.letterFirst && name[0] < 'A' { // a digit or a mark
		name = "_" + name
	}
	fitted := name[:min(len(name), r.length)]
	for n := 2; taken[fitted]; n++ {
		suffix := "_" + strconv.Itoa(n)
		fitted = name[:min(len(name), r.length-len(suffix))] + suffix
	}
	return fitted
}

// Package schemafile finds the schemas and tools in a file of any provider's dialect, for lint and translate.
package schemafile

import (
	"cmp"
	"fmt"
	"slices"

	"logitgate/internal/jsonvalue"
	"logitgate/internal/schema"
)

// maxTools is far more than a model can choose from, and keeps the comparison of all pairs quick.
const maxTools = 2000

var (
	inputKeys  = []string{"parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema"}
	outputKeys = []string{"outputSchema", "output_schema", "responseJsonSchema", "response_json_schema", "response"}
	answerKeys = []string{
		"schema", "responseSchema", "response_schema", "responseJsonSchema", "response_json_schema", "guided_json", "json",
	}
	listKeys = []string{"tools", "functions", "function", "functionDeclarations", "function_declarations"}
	// A format's layers say how to answer. A request's layers hold tools or a format among other things.
	formatLayers  = []string{"json_schema", "format"}
	requestLayers = []string{
		"response_format", "text", "output_config", "output_format", "generationConfig", "generation_config", "config",
		"structured_outputs", "extra_body", "result",
	}
	// envelopeKeys belong to a dialect's way of wrapping, and say nothing that the other dialects could lose.
	envelopeKeys = []string{"type", "name", "description", "strict", "responseMimeType", "response_mime_type", "jsonrpc", "id"}
)

// Shape is what a file holds at its top.
type Shape int

// The shapes of a file.
const (
	BareSchema Shape = iota
	Format           // a schema in a response format's wrapper
	OneTool
	List
	Request // an object with tools, a response format or both among its members
)

// A File is what was found in a document.
type File struct {
	Shape    Shape
	Tools    []Tool
	Answers  []Answer
	BuiltIns []*jsonvalue.Value // tools that a provider runs itself, which have no schema
	Others   []*jsonvalue.Value // members of a request or a format that hold no schema

	places map[*jsonvalue.Value]place
}

// A Tool is a function that a model may call.
type Tool struct {
	Source            *jsonvalue.Value // the object that has the name
	Name, Description string
	Input, Output     *jsonvalue.Value // schemas, or nil
	Others            []jsonvalue.Member
}

// An Answer is the schema of a model's reply.
type Answer struct {
	Source            *jsonvalue.Value // the wrapper, or the schema if it has none
	Name, Description string
	Schema            *jsonvalue.Value
}

// Read finds the schemas of a document, and leaves it to Parse to read them. Its errors are of type *schema.Error.
func Read(document *jsonvalue.Value) (*File, error) {
	f := &File{places: map[*jsonvalue.Value]place{}}
	f.index(document, "")
	var err error
	switch {
	case document.Kind == jsonvalue.Array:
		f.Shape, err = List, f.list(document)
	case isTool(document):
		f.Shape, err = OneTool, f.tool(document)
	case !schema.Asserts(document) || document.Get("messages") != nil:
		f.Shape = Format
		err = f.wrapper(document)
	}
	switch {
	case err != nil:
		return nil, err
	case len(f.Tools)+len(f.Answers) > 0:
		return f, nil
	case schema.Asserts(document) || onlyAnnotates(document):
		f.Shape, f.Others, f.Answers = BareSchema, nil, []Answer{{Source: document, Schema: document}}
		return f, nil
	}
	// Prose with a colon is YAML, and unknown keywords would make it the schema that allows everything.
	return nil, f.malformed(document, "the file holds no schema and no tool")
}

func onlyAnnotates(v *jsonvalue.Value) bool {
	return v.Kind == jsonvalue.True || v.Kind == jsonvalue.False || v.Kind == jsonvalue.Object &&
		!slices.ContainsFunc(v.Members, func(m jsonvalue.Member) bool {
			return !slices.Contains([]string{"$schema", "$id", "$comment", "title", "description"}, m.Name)
		})
}

func (f *File) malformed(at *jsonvalue.Value, format string, args ...any) error {
	return &schema.Error{Cause: schema.Malformed, Pointer: f.Pointer(at), Message: fmt.Sprintf(format, args...)}
}

// present returns an object's members, but for those that an SDK has written as null.
func present(v *jsonvalue.Value) []jsonvalue.Member {
	return slices.DeleteFunc(slices.Clone(v.Members), func(m jsonvalue.Member) bool { return m.Value.Kind == jsonvalue.Null })
}

func has(v *jsonvalue.Value, keys ...[]string) bool {
	names := slices.Concat(keys...)
	return slices.ContainsFunc(present(v), func(m jsonvalue.Member) bool { return slices.Contains(names, m.Name) })
}

// Text returns an object's member if that is a string.
func Text(object *jsonvalue.Value, name string) string {
	if v := object.Get(name); v != nil && v.Kind == jsonvalue.String {
		return v.Text
	}
	return ""
}

func isTool(v *jsonvalue.Value) bool {
	if inner := v.Get("function"); Text(v, "type") == "function" || inner != nil && inner.Kind == jsonvalue.Object {
		return true
	}
	if has(v, inputKeys) {
		return !schema.Asserts(v) || v.Get("name") != nil && v.Get("properties") == nil
	}
	return false
}

// wrapper reads a request, a response format or a layer of either.
func (f *File) wrapper(v *jsonvalue.Value) error {
	for _, m := range present(v) {
		var err error
		switch isObject := m.Value.Kind == jsonvalue.Object; {
		case slices.Contains(answerKeys, m.Name):
			f.Answers = append(f.Answers, Answer{v, Text(v, "name"), Text(v, "description"), m.Value})
		case slices.Contains(listKeys, m.Name):
			f.noteRequest()
			err = f.list(m.Value)
		case isObject && slices.Contains(requestLayers, m.Name):
			f.noteRequest()
			err = f.layer(m.Value)
		case isObject && slices.Contains(formatLayers, m.Name):
			err = f.layer(m.Value)
		case !slices.Contains(envelopeKeys, m.Name):
			f.Others = append(f.Others, m.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *File) noteRequest() {
	if f.Shape == Format {
		f.Shape = Request
	}
}

// layer reads what may be a wrapper, or the schema itself where a wrapper was due, or neither.
func (f *File) layer(v *jsonvalue.Value) error {
	switch {
	case has(v, answerKeys, listKeys, formatLayers, requestLayers) && v.Get("properties") == nil:
		return f.wrapper(v)
	case v.Get("properties") != nil:
		f.Answers = append(f.Answers, Answer{Source: v, Schema: v})
	default:
		f.Others = append(f.Others, v)
	}
	return nil
}

func (f *File) list(v *jsonvalue.Value) error {
	if has(v, listKeys) { // a tools spec, or one of Gemini's groups
		return f.wrapper(v)
	}
	if v.Kind != jsonvalue.Array {
		return f.malformed(v, "expected an array of tools, found %s", v.Kind)
	}
	for _, item := range v.Items {
		var err error
		switch kind := Text(item, "type"); {
		case item.Kind != jsonvalue.Object:
			err = f.malformed(item, "expected a tool, found %s", item.Kind)
		case isTool(item):
			err = f.tool(item)
		case has(item, listKeys, formatLayers, []string{"schema"}) && kind != "custom":
			err = f.wrapper(item)
		case kind != "" || len(item.Members) == 1 && item.Members[0].Value.Kind == jsonvalue.Object:
			f.BuiltIns = append(f.BuiltIns, item) // {"type": "web_search"} or {"googleSearch": {}}
		default:
			err = f.tool(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *File) tool(v *jsonvalue.Value) error {
	members := present(v)
	if inner := v.Get("function"); inner != nil && inner.Kind == jsonvalue.Object {
		members = slices.DeleteFunc(members, func(m jsonvalue.Member) bool { return m.Value == inner })
		members, v = append(members, present(inner)...), inner
	}
	tool := Tool{Source: v, Name: Text(v, "name"), Description: Text(v, "description")}
	if tool.Name == "" {
		return f.malformed(cmp.Or(v.Get("name"), v), "a tool needs a name, which is a string")
	}
	if len(f.Tools) == maxTools {
		return f.malformed(v, "a file may have at most %d tools", maxTools)
	}
	for _, m := range members {
		switch {
		case slices.Contains(inputKeys, m.Name) && tool.Input != nil:
			return f.malformed(m.Value, "the tool already has a schema for its arguments")
		case slices.Contains(inputKeys, m.Name):
			tool.Input = m.Value
		case slices.Contains(outputKeys, m.Name) && tool.Output == nil:
			tool.Output = m.Value
		case m.Name == "description" && m.Value.Kind != jsonvalue.String:
			return f.malformed(m.Value, "expected a string, found %s", m.Value.Kind)
		case !slices.Contains(envelopeKeys, m.Name):
			tool.Others = append(tool.Others, m)
		}
	}
	f.Tools = append(f.Tools, tool)
	return nil
}

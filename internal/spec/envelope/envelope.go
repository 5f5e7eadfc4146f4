// Package envelope finds the schemas and tools in a document that is written for some provider's API.
//
// In {"generationConfig": {"responseSchema": S}} it finds the answer S. In {"tools": [{"name": "f", "inputSchema": S}]}
// it finds the tool f with the input S. It reads no schema, and refuses only what has the wrong shape.
//
// It does not ask which provider a document is for. It goes by the names of members, which are listed below for all
// providers together, so a new provider's wrapper is a few more names. A wrapper is an object with such members, and
// a layer is a member that holds a further wrapper. Where an object could be a wrapper or a schema, a keyword that
// constrains makes it a schema.
package envelope

import (
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// InputKeys hold the schema of a tool's arguments.
var InputKeys = []string{"parameters", "input_schema", "inputSchema", "parametersJsonSchema", "parameters_json_schema"}

var (
	// outputKeys hold the schema of a tool's result, and answerKeys that of a model's reply.
	outputKeys = []string{"outputSchema", "output_schema", "responseJsonSchema", "response_json_schema", "response"}
	answerKeys = []string{
		"schema", "responseSchema", "response_schema", "responseJsonSchema", "response_json_schema", "guided_json", "json",
	}
	// listKeys hold tools.
	listKeys = []string{"tools", "functions", "function", "functionDeclarations", "function_declarations"}
	// A format's layers say how to answer. A request's layers hold tools or a format among other things.
	formatLayers  = []string{"json_schema", "format"}
	requestLayers = []string{
		"response_format", "text", "output_config", "output_format", "generationConfig", "generation_config", "config",
		"structured_outputs", "extra_body", "result",
	}
	// ordinaryLayers are also common names of properties. No API has a schema directly under one of them.
	ordinaryLayers = []string{"text", "config", "result"}
	// labelKeys belong to a provider's way of wrapping, and say nothing that the other providers could lose.
	labelKeys = []string{"type", "name", "description", "strict", "responseMimeType", "response_mime_type", "jsonrpc", "id"}

	wrapperTypes = []string{"json_schema", "json_object", "function", "custom"}
)

// Wraps reports whether some provider keeps a schema, a list of tools or a further wrapper under a key.
func Wraps(key string) bool {
	return !slices.Contains(ordinaryLayers, key) &&
		slices.Contains(slices.Concat(InputKeys, answerKeys, listKeys, formatLayers, requestLayers), key)
}

// IsType reports whether a value of "type" names a kind of wrapper. None of those is a JSON type.
func IsType(name string) bool { return slices.Contains(wrapperTypes, name) }

// Shape is what a document holds at its top.
type Shape int

// The shapes of a document.
const (
	Bare   Shape = iota // no wrapper: the document is a schema, or it holds none
	Format              // a response format
	OneTool
	List
	Request // an object with tools, a response format or both among its members
)

// Contents are what was found in a document.
type Contents struct {
	Shape    Shape
	Tools    []Tool
	Answers  []Answer
	JSONMode bool               // a response format asks for any object, and has no schema
	BuiltIns []*jsonvalue.Value // tools that a provider runs itself, which have no schema
	Others   []jsonvalue.Member // members of a request or a format that hold no schema
}

// A Tool is a function that a model may call.
type Tool struct {
	Source            *jsonvalue.Value // the object that has the name
	Name, Description string           // empty if absent
	Input, Output     *jsonvalue.Value // schemas, or nil
	Others            []jsonvalue.Member
}

// An Answer is the schema of a model's reply.
type Answer struct {
	Source            *jsonvalue.Value // the wrapper, or the schema if it has none
	Name, Description string
	Schema            *jsonvalue.Value
}

func malformed(at *jsonvalue.Value, format string, args ...any) *refusal.Error {
	return refusal.New(refusal.Malformed, refusal.At(at.Pointer()), format, args...)
}

// Read finds what a document wraps. The function asserts tells a schema from a wrapper: it reports whether an
// object has a keyword that constrains a value.
func Read(document *jsonvalue.Value, asserts func(*jsonvalue.Value) bool) (Contents, *refusal.Error) {
	r := reader{asserts: asserts}
	var err *refusal.Error
	switch {
	case document.Kind == jsonvalue.Array:
		r.Shape = List
		err = r.list(document)
	case r.isTool(document):
		r.Shape = OneTool
		err = r.tool(document)
	case !asserts(document) || isChat(document):
		r.Shape = Format
		err = r.wrapper(document)
	}
	if err != nil {
		return Contents{}, err
	}
	if len(r.Tools)+len(r.Answers) == 0 && !r.JSONMode && !isChat(document) {
		return Contents{Shape: Bare}, nil
	}
	return r.Contents, nil
}

// A reader adds what it finds to its contents.
type reader struct {
	Contents
	asserts func(*jsonvalue.Value) bool
}

// isChat tells a request whose members look like keywords, as Ollama's "format" does.
func isChat(v *jsonvalue.Value) bool {
	return v.Get("messages").Is(jsonvalue.Array) && v.Get("properties") == nil
}

// present returns an object's members, but for those that an SDK has written as null.
func present(v *jsonvalue.Value) []jsonvalue.Member {
	return slices.DeleteFunc(slices.Clone(v.Members), func(m jsonvalue.Member) bool { return m.Value.Kind == jsonvalue.Null })
}

// has reports whether an object has a member that is in one of the lists of keys, and is not null.
func has(v *jsonvalue.Value, keys ...[]string) bool {
	for _, m := range v.Members {
		for _, names := range keys {
			if m.Value.Kind != jsonvalue.Null && slices.Contains(names, m.Name) {
				return true
			}
		}
	}
	return false
}

// wrapper reads a request, a response format or a layer of either.
func (r *reader) wrapper(v *jsonvalue.Value) *refusal.Error {
	if v.GetText("type") == "json_object" && !has(v, answerKeys) {
		r.JSONMode = true
	}
	for _, m := range present(v) {
		var err *refusal.Error
		switch isObject := m.Value.Kind == jsonvalue.Object; {
		case slices.Contains(answerKeys, m.Name):
			r.Answers = append(r.Answers, Answer{v, v.GetText("name"), v.GetText("description"), m.Value})
		case slices.Contains(listKeys, m.Name) && !r.asserts(m.Value):
			r.noteRequest()
			err = r.list(m.Value)
		case isObject && slices.Contains(requestLayers, m.Name):
			r.noteRequest()
			err = r.layer(m)
		case isObject && slices.Contains(formatLayers, m.Name):
			err = r.layer(m)
		case isObject || !slices.Contains(labelKeys, m.Name):
			r.Others = append(r.Others, m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// noteRequest records that what looked like a response format has a member that only a request has.
func (r *reader) noteRequest() {
	if r.Shape == Format {
		r.Shape = Request
	}
}

// layer reads what may be a wrapper, or the schema itself where a wrapper was due, or neither.
func (r *reader) layer(m jsonvalue.Member) *refusal.Error {
	v := m.Value
	kind := v.GetText("type")
	holdsFormat := has(v, formatLayers) && !r.asserts(v) // "format" is a keyword too
	wraps := holdsFormat || has(v, answerKeys, listKeys, requestLayers) || kind == "json_object"
	switch {
	case wraps && v.Get("properties") == nil:
		return r.wrapper(v)
	case r.asserts(v) && kind != "text" && !slices.Contains(ordinaryLayers, m.Name):
		r.Answers = append(r.Answers, Answer{Source: v, Schema: v})
	default:
		r.Others = append(r.Others, m)
	}
	return nil
}

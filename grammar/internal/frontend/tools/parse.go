// Package tools reads a request's tools and response schema, and lowers them together to one structural tag in
// the model's format, so that neither masks the other out.
package tools

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"sync"

	"logitgate/grammar/internal/frontend/structural"
	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/internal/spec/envelope"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// maxTools is sixteen times what OpenAI takes, and more than a prompt has room for.
const maxTools = 2048

// toolName admits the names that need no escape in any format.
var toolName = regexp.MustCompile(`^[\pL\pN_.:/-]{1,128}$`)

// toolMembers are the schema of a tool's arguments, and what has no bearing on them.
var toolMembers = slices.Concat([]string{"type", "name", "description"}, envelope.InputKeys,
	[]string{"strict", "cache_control", "input_examples", "title", "annotations", "outputSchema", "icons", "execution", "_meta"})

var get = structural.Get

type tool struct {
	name       string
	parameters *structural.Schema
}

// settings are the parts of a request that are plain values.
type settings struct {
	choice          string // auto, required or none
	maxCalls        int    // 0 if there is no cap
	order           string // of the arguments
	objects         string // open or closed; empty if the options decide
	reasoningSet    bool   // or else the format and the vocabulary decide
	reasoning       bool
	reasoningTokens int
}

type request struct {
	settings
	tools    []tool // those that may be called
	response *structural.Schema
	format   *format // nil if the chat template is to decide
	digest   [32]byte
	notes    []schema.Note
}

func (q *request) Digest() [32]byte     { return q.digest }
func (q *request) Notes() []schema.Note { return q.notes }

type reader struct{ structural.Reader }

// Parse reads a tools spec, or a bare list of tools. The result also has the method Reasoning.
func Parse(text string) (cfg.Source, error) {
	q, err := parse(text)
	if err != nil {
		return nil, err
	}
	return q, nil
}

func parse(text string) (*request, error) {
	var r reader
	v := r.Document(text)
	if v != nil && v.Kind == jsonvalue.Array {
		v = &jsonvalue.Value{Kind: jsonvalue.Object, Members: []jsonvalue.Member{{Name: "tools", Value: v}}}
	}
	v = r.Object(v, "tools", "tool_choice", "parallel_tool_calls", "max_tool_calls",
		"response_schema", "response_format", "reasoning", "format", "arguments")
	q := &request{tools: r.tools(r.Need(v, "tools")), response: r.response(v)}

	q.maxCalls = r.Int(get(v, "max_tool_calls"), 1)
	if !r.Bool(get(v, "parallel_tool_calls"), true) {
		q.maxCalls = 1
	}
	r.choice(q, get(v, "tool_choice"))

	arguments := r.Object(get(v, "arguments"), "order", "objects")
	q.order = r.Word(get(arguments, "order"), structural.OrderNames...)
	if objects := get(arguments, "objects"); objects != nil {
		q.objects = r.Word(objects, "closed", "open")
	}

	reasoning := get(v, "reasoning")
	q.reasoningSet = reasoning != nil
	if q.reasoningSet && reasoning.Kind == jsonvalue.Object {
		q.reasoning, q.reasoningTokens = true, r.Int(get(r.Object(reasoning, "max_tokens"), "max_tokens"), 1)
	} else {
		q.reasoning = r.Bool(reasoning, false)
	}

	if written := get(v, "format"); written != nil && written.Kind == jsonvalue.Object {
		q.format = r.format(written)
	} else if written != nil {
		q.format = builtins()[r.Word(written, formatNames()...)]
	}
	if err := r.Err(); err != nil {
		return nil, err
	}
	q.digest = q.hash()
	q.notes = r.Notes
	return q, nil
}

func (q *request) hash() [32]byte {
	text := fmt.Appendf(nil, "%v %#v\n", q.settings, q.format)
	if q.response != nil {
		text = append(append(text, '='), q.response.Digest[:]...)
	}
	for _, t := range q.tools {
		text = append(jsonvalue.AppendQuoted(text, t.name), t.parameters.Digest[:]...)
	}
	return sha256.Sum256(text)
}

func (r *reader) tools(v *jsonvalue.Value) []tool {
	items := r.Items(v)
	if len(items) > maxTools {
		r.Fail(refusal.TooLarge, v, "there are %d tools; the limit is %d", len(items), maxTools)
		return nil
	}
	var tools []tool
	seen := map[string]bool{}
	for _, item := range items {
		function := r.Object(r.function(item), toolMembers...)
		name := r.String(r.Need(function, "name"))
		if !toolName.MatchString(name) {
			r.Fail(refusal.Malformed, get(function, "name"), "a tool's name is 1 to 128 letters, digits or any of _ . : / -")
		} else if seen[name] {
			r.Fail(refusal.Malformed, get(function, "name"), "two tools are named %q", name)
		}
		seen[name] = true
		tools = append(tools, tool{name, r.parameters(function)})
	}
	return tools
}

// function unwraps a tool or a choice of one, in the form of Chat Completions or the flat one of Responses.
func (r *reader) function(v *jsonvalue.Value) *jsonvalue.Value {
	r.Word(get(v, "type"), "function")
	if inner := get(v, "function"); inner != nil {
		return inner
	}
	return v
}

var noArguments = sync.OnceValue(func() *structural.Schema {
	var r structural.Reader
	v := r.Document(schema.NoArguments)
	return r.Schema(v, v)
})

// parameters reads the schema of a tool's arguments, which are always an object.
func (r *reader) parameters(function *jsonvalue.Value) *structural.Schema {
	written := r.writtenSchema(function)
	switch {
	case !r.Is(written, jsonvalue.Object):
		return noArguments()
	case schema.OmitsType(written):
		object := r.Document(`{"type":"object"}`)
		object.Members = append(object.Members, written.Members...)
		return r.Schema(object, written)
	}
	s := r.Schema(written, written)
	if s != nil && s.Root.Types&schema.Object == 0 {
		r.Fail(refusal.Malformed, cmp.Or(written.Get("type"), written), "the parameters of a tool must be an object")
	}
	return s
}

func (r *reader) writtenSchema(function *jsonvalue.Value) (written *jsonvalue.Value) {
	for _, name := range envelope.InputKeys {
		if v := get(function, name); v != nil && written != nil {
			r.Fail(refusal.Malformed, v, "the tool already has a schema for its arguments")
		} else if v != nil {
			written = v
		}
	}
	return written
}

func (r *reader) choice(q *request, v *jsonvalue.Value) {
	if v != nil && v.Kind == jsonvalue.Object {
		at := r.Need(r.function(v), "name")
		name := r.String(at)
		q.choice = "required"
		q.maxCalls = 1
		q.tools = slices.DeleteFunc(q.tools, func(t tool) bool { return t.name != name })
		if len(q.tools) == 0 {
			r.Fail(refusal.Malformed, at, "no tool is named %.200q", name)
		}
	} else {
		q.choice = r.Word(v, "auto", "required", "none")
	}
	switch {
	case q.choice == "none":
		q.tools = nil
	case q.choice == "required" && len(q.tools) == 0:
		r.Fail(refusal.Malformed, v, "a call is required, but there are no tools")
	}
}

// response reads the schema of the answer, given bare or as OpenAI's response_format.
func (r *reader) response(v *jsonvalue.Value) *structural.Schema {
	bare, wrapped := get(v, "response_schema"), get(v, "response_format")
	if wrapped == nil {
		return r.Schema(bare, bare)
	}
	if bare != nil {
		r.Fail(refusal.Malformed, wrapped, "give response_schema or response_format, not both")
	}
	switch r.Word(r.Need(wrapped, "type"), "text", "json_object", "json_schema") {
	case "json_object":
		return r.Schema(r.Document(`{"type":"object","additionalProperties":true}`), wrapped)
	case "json_schema":
		if inner := get(wrapped, "json_schema"); inner != nil {
			wrapped = inner
		}
		written := r.Need(wrapped, "schema")
		return r.Schema(written, written)
	}
	return nil
}

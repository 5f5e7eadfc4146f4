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
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/envelope"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// maxTools is sixteen times what OpenAI takes, and more than a prompt has room for.
const maxTools = 2048

// toolName admits the names that need no escape in any format.
var toolName = regexp.MustCompile(`^[\pL\pN_.:/-]{1,128}$`)

// toolMembers are what a tool may have: the schema of its arguments, and what is known to have no bearing on them.
var toolMembers = slices.Concat([]string{"type", "name", "description"}, envelope.InputKeys,
	[]string{"strict", "cache_control", "input_examples", "title", "annotations", "outputSchema", "icons", "execution", "_meta"})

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
	reasoningSet    bool   // the spec has "reasoning"; if not, the format and the vocabulary decide
	reasoning       bool   // the model may reason
	reasoningTokens int    // 0 if there is no cap
}

// A request is a tools spec that has been read. It is a cfg.Source.
type request struct {
	settings
	tools    []tool // those that may be called
	response *structural.Schema
	format   *format // nil if the chat template is to decide
	detector *Detector
	digest   [32]byte
	notes    []schema.Note
}

func (q *request) Digest() [32]byte     { return q.digest }
func (q *request) Notes() []schema.Note { return q.notes }

type reader struct{ structural.Reader }

// Parse reads a tools spec, or a bare list of tools. The result also has the method Reasoning.
func (d *Detector) Parse(text string, meter *work.Compile) (cfg.Source, error) {
	q, err := d.parse(text, meter)
	if err != nil {
		return nil, err
	}
	return q, nil
}

func (d *Detector) parse(text string, meter *work.Compile) (*request, error) {
	r := reader{structural.NewReader(meter)}
	v := r.Document(text)
	if v.Is(jsonvalue.Array) {
		v = jsonvalue.NewObject("tools", v)
	}
	v = r.Object(v, "tools", "tool_choice", "parallel_tool_calls", "max_tool_calls",
		"response_schema", "response_format", "reasoning", "format", "arguments")
	q := &request{detector: d, tools: r.tools(r.Need(v, "tools")), response: r.response(v)}

	q.maxCalls = r.Int(v.At("max_tool_calls"), 1)
	if !r.Bool(v.At("parallel_tool_calls"), true) {
		q.maxCalls = 1
	}
	r.choice(q, v.At("tool_choice"))

	arguments := r.Object(v.At("arguments"), "order", "objects")
	q.order = r.Word(arguments.At("order"), structural.OrderNames...)
	if objects := arguments.At("objects"); objects != nil {
		q.objects = r.Word(objects, "closed", "open")
	}

	reasoning := v.At("reasoning")
	q.reasoningSet = reasoning != nil
	if reasoning.Is(jsonvalue.Object) {
		r.Object(reasoning, "max_tokens")
		q.reasoning = true
		q.reasoningTokens = r.Int(reasoning.At("max_tokens"), 1)
	} else {
		q.reasoning = r.Bool(reasoning, false)
	}

	if written := v.At("format"); written.Is(jsonvalue.Object) {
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
		text = append(text, '=')
		text = append(text, q.response.Digest[:]...)
	}
	for _, t := range q.tools {
		text = jsonvalue.AppendQuoted(text, t.name)
		text = append(text, t.parameters.Digest[:]...)
	}
	return sha256.Sum256(text)
}

// tools reads the list of tools. Package envelope finds them. It passes over what it does not know, which a grammar
// must not, so each item has to be exactly one function.
func (r *reader) tools(list *jsonvalue.Value) []tool {
	items := r.Items(list)
	if len(items) > maxTools {
		r.Fail(refusal.TooLarge, list, "there are %d tools; the limit is %d", len(items), maxTools)
	}
	if len(items) == 0 || r.Err() != nil {
		return nil
	}
	isSchema := func(*jsonvalue.Value) bool { return false } // no item of a list of tools is a bare schema
	found, err := envelope.Read(list, isSchema)
	if err != nil {
		r.Refuse(err)
		return nil
	}
	var tools []tool
	seen := map[string]bool{}
	for i, item := range items {
		r.Word(item.At("type"), "function")
		isTool := i < len(found.Tools) && (found.Tools[i].Source == item || found.Tools[i].Source.Parent == item)
		if !isTool {
			r.Object(item, toolMembers...) // this has the better message, if it has one
			r.Fail(refusal.Malformed, item, "expected a function with a name")
			return nil
		}
		function := r.Object(found.Tools[i].Source, toolMembers...)
		name := r.String(r.Need(function, "name"))
		if !toolName.MatchString(name) {
			r.Fail(refusal.Malformed, function.At("name"), "a tool's name is 1 to 128 letters, digits or any of _ . : / -")
		} else if seen[name] {
			r.Fail(refusal.Malformed, function.At("name"), "two tools are named %q", name)
		}
		seen[name] = true
		tools = append(tools, tool{name: name, parameters: r.parameters(found.Tools[i].Input)})
	}
	return tools
}

var noArguments = sync.OnceValue(func() *structural.Schema {
	var r structural.Reader
	v := r.Document(schema.NoArguments)
	return r.Schema(v, v)
})

// parameters reads the schema of a tool's arguments, which are always an object.
func (r *reader) parameters(written *jsonvalue.Value) *structural.Schema {
	switch {
	case !r.Is(written, jsonvalue.Object):
		return noArguments()
	case schema.OmitsType(written):
		object := jsonvalue.NewObject("type", "object")
		object.Members = append(object.Members, written.Members...)
		return r.Schema(object, written)
	}
	s := r.Schema(written, written)
	if s != nil && s.Root.Types&schema.Object == 0 {
		r.Fail(refusal.Malformed, cmp.Or(written.Get("type"), written), "the parameters of a tool must be an object")
	}
	return s
}

// choice reads tool_choice, and leaves in q just the tools that it allows.
func (r *reader) choice(q *request, v *jsonvalue.Value) {
	if v.Is(jsonvalue.Object) {
		r.Word(v.At("type"), "function")
		// Chat Completions wraps the name in "function", and Responses does not.
		at := r.Need(cmp.Or(v.At("function"), v), "name")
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
	bare, wrapped := v.At("response_schema"), v.At("response_format")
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
		if inner := wrapped.At("json_schema"); inner != nil {
			wrapped = inner
		}
		written := r.Need(wrapped, "schema")
		return r.Schema(written, written)
	}
	return nil
}

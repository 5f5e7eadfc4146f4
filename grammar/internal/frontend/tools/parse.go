package tools

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"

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
	[]string{"strict", "cache_control", "input_examples", "title", "annotations", "outputSchema", "icons", "execution", "_meta"},
	[]string{"output_schema", "defer_loading", "allowed_callers"})

type tool struct {
	name       string
	parameters *structural.Schema
	input      *node // in place of parameters, the grammar of a custom tool's text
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
		if t.input != nil {
			text = append(text, structural.Print(t.input)...)
		} else {
			text = append(text, t.parameters.Digest[:]...)
		}
	}
	return sha256.Sum256(text)
}

// tools reads the list of tools.
func (r *reader) tools(list *jsonvalue.Value) []tool {
	items := r.Items(list)
	if len(items) > maxTools {
		r.Fail(refusal.TooLarge, list, "there are %d tools; the limit is %d", len(items), maxTools)
	}
	var tools []tool
	seen := map[string]bool{}
	for _, item := range items {
		if r.Err() != nil {
			return nil
		}
		if isHosted(item) {
			r.Note(item.Pointer(), fmt.Sprintf("the hosted tool %.80s is left out, so the model cannot call it", item.GetText("type")))
			continue
		}
		read := r.function
		if isCustom(item) {
			read = r.custom
		}
		t, source := read(item)
		t.name = r.String(r.Need(source, "name"))
		if !toolName.MatchString(t.name) {
			r.Fail(refusal.Malformed, source.At("name"), "a tool's name is 1 to 128 letters, digits or any of _ . : / -")
		} else if seen[t.name] {
			r.Fail(refusal.Malformed, source.At("name"), "two tools are named %q", t.name)
		}
		seen[t.name] = true
		tools = append(tools, t)
	}
	return tools
}

// function reads a tool with a schema. It also returns the object that has its name. Package envelope finds both.
// That passes over what it does not know, which a grammar must not, so the item has to be exactly one function.
func (r *reader) function(item *jsonvalue.Value) (tool, *jsonvalue.Value) {
	r.Word(item.At("type"), "function", "custom")
	isSchema := func(*jsonvalue.Value) bool { return false } // no item of a list of tools is a bare schema
	found, err := envelope.Read(&jsonvalue.Value{Kind: jsonvalue.Array, Items: []*jsonvalue.Value{item}}, isSchema)
	if err != nil {
		r.Refuse(err)
		return tool{}, nil
	}
	if len(found.Tools) != 1 || found.Tools[0].Source != item && found.Tools[0].Source.Parent != item {
		r.Object(item, toolMembers...) // this has the better message, if it has one
		r.Fail(refusal.Malformed, item, "expected a function with a name")
		return tool{}, nil
	}
	source := r.Object(found.Tools[0].Source, toolMembers...)
	return tool{parameters: r.parameters(found.Tools[0].Input)}, source
}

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

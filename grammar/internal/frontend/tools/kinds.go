package tools

import (
	"cmp"
	"regexp"
	"slices"
	"sync"

	"logitgate/grammar/internal/frontend/structural"
	"logitgate/internal/spec/envelope"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// This file reads the tools that are not functions, and the choice among tools. Chat Completions wraps the members
// of either in an object named after the type, and Responses does not.

// hostedType matches the tools that a provider defines itself, in their dated versions too. Any other type is
// refused, since it may be a slip, or hold functions.
var hostedType = regexp.MustCompile(`^(web_search|web_fetch|file_search|tool_search|code_interpreter|code_execution|` +
	`image_generation|computer|mcp|local_shell|shell|apply_patch|bash|text_editor|memory)(_\w+)?$`)

func isHosted(v *jsonvalue.Value) bool { return hostedType.MatchString(v.GetText("type")) }

// isCustom reports whether a tool takes text. Anthropic gives the same type to functions.
func isCustom(v *jsonvalue.Value) bool {
	hasSchema := slices.ContainsFunc(envelope.InputKeys, func(key string) bool { return v.At(key) != nil })
	return v.GetText("type") == "custom" && !hasSchema
}

// unwrapped returns the object that has the members of a tool, a choice or a format.
func unwrapped(v *jsonvalue.Value) *jsonvalue.Value {
	return cmp.Or(v.At(cmp.Or(v.GetText("type"), "function")), v)
}

var anyInput = sync.OnceValue(func() *structural.Schema {
	return mustSchema(`{"type": "object", "required": ["` + structural.InputKey + `"], "additionalProperties": false,
		"properties": {"` + structural.InputKey + `": {"type": "string"}}}`)
})

var noArguments = sync.OnceValue(func() *structural.Schema { return mustSchema(schema.NoArguments) })

func mustSchema(text string) *structural.Schema {
	var r structural.Reader
	v := r.Document(text)
	return r.Schema(v, v)
}

// custom reads a tool that takes any text, or that of a grammar. It also returns the object that has its name.
func (r *reader) custom(item *jsonvalue.Value) (tool, *jsonvalue.Value) {
	source := r.Object(unwrapped(item), "type", "name", "description", "format", "defer_loading", "allowed_callers")
	format := r.Object(source.At("format"), "type", "grammar", "syntax", "definition")
	if format == nil || r.Word(r.Need(format, "type"), "text", "grammar") == "text" {
		r.Object(format, "type")
		return tool{parameters: anyInput()}, source
	}
	format = r.Object(unwrapped(format), "type", "syntax", "definition")
	syntax := r.Word(r.Need(format, "syntax"), "lark", "regex")
	return tool{input: r.Embedded(r.Need(format, "definition"), syntax)}, source
}

// choice reads tool_choice, and leaves in q just the tools that it allows.
func (r *reader) choice(q *request, v *jsonvalue.Value) {
	switch {
	case !v.Is(jsonvalue.Object):
		q.choice = r.Word(v, "auto", "required", "none")
	case r.Word(v.At("type"), "function", "custom", "allowed_tools") == "allowed_tools":
		allowed := r.Object(unwrapped(v), "type", "mode", "tools")
		q.choice = r.Word(allowed.At("mode"), "auto", "required")
		r.keep(q, slices.DeleteFunc(slices.Clone(r.Items(r.Need(allowed, "tools"))), isHosted))
	default:
		q.choice = "required"
		q.maxCalls = 1
		r.keep(q, []*jsonvalue.Value{v})
	}
	switch {
	case q.choice == "none":
		q.tools = nil
	case q.choice == "required" && len(q.tools) == 0:
		r.Fail(refusal.Malformed, v, "a call is required, but there are no tools")
	}
}

// keep leaves in q the tools that the references name.
func (r *reader) keep(q *request, references []*jsonvalue.Value) {
	kept := map[string]bool{}
	for _, t := range q.tools {
		kept[t.name] = false
	}
	for _, reference := range references {
		r.Word(reference.At("type"), "function", "custom")
		at := r.Need(unwrapped(reference), "name")
		name := r.String(at)
		if _, exists := kept[name]; !exists {
			r.Fail(refusal.Malformed, at, "no tool is named %.200q", name)
		}
		kept[name] = true
	}
	q.tools = slices.DeleteFunc(q.tools, func(t tool) bool { return !kept[t.name] })
}

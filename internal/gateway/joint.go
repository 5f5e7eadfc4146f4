package gateway

import (
	"slices"
	"strings"

	"logitgate/grammar"
	"logitgate/internal/spec/jsonvalue"
)

// proseStart is the start of a text that is neither an object nor a call in any format.
var proseStart = object("type", "regex", "pattern", `[ \t\r\n]{0,4}[^ \t\r\n{\[<]`)

// sendsOneGrammar reports whether the gateway writes the grammar of the calls, which it can only for functions.
func (t *turn) sendsOneGrammar() bool {
	return t.config.Format != nil && t.unread == nil && !slices.ContainsFunc(t.tools, func(tool *target) bool { return tool.opaque })
}

// mayDecline reports whether a pass's one grammar lets the model write prose, which a second pass replaces.
// Otherwise a model that would decline in prose is left with little but a call to a tool that does not fit.
// Only an object can be told from prose by its first byte.
func (t *turn) mayDecline(p pass) bool {
	return t.calls(p) && t.answers(p) && t.answer != nil && t.answer.masks() && textOf(get(t.answer.schemaText, "type")) == "object"
}

// declines reports whether the text of a pass, or its start, is such prose.
func (t *turn) declines(p pass, text string) bool {
	head := strings.TrimLeft(text, blanks)
	return head != "" && head[0] != '{' && t.mayDecline(p)
}

// tag returns the one grammar of the tools and the answer. A tool without a mask takes any object.
func (t *turn) tag(p pass, choice *value, maskAnswer bool) (*value, error) {
	tools := array()
	for _, tool := range t.tools {
		parameters := anyObject
		if t.masksCall(tool) {
			parameters = t.maskSchema(tool)
		}
		tools.Items = append(tools.Items, object("function", object("name", tool.tool, "parameters", parameters)))
	}
	spec := object("tools", tools, "tool_choice", choice, "parallel_tool_calls", get(t.body, "parallel_tool_calls"))
	if t.openObjects {
		spec = with(spec, "arguments", object("objects", "open"))
	}
	if !maskAnswer {
		return t.config.printTag(spec)
	}
	tag, err := t.config.printTag(with(spec, "response_schema", t.maskSchema(&t.answer.target)))
	if err != nil || !t.mayDecline(p) {
		return tag, err
	}
	// Prose may still lead to calls, as it would with tools alone.
	free, err := Config{Format: t.config.Format}.printTag(spec)
	prose := object("type", "sequence", "elements", array(proseStart, get(free, "format")))
	return with(tag, "format", object("type", "or", "elements", array(get(tag, "format"), prose))), err
}

func (c Config) printTag(spec *value) (*value, error) {
	reasoning := no
	if c.InlineReasoning {
		reasoning = yes
	}
	spec = with(with(spec, "format", c.Format), "reasoning", reasoning)
	tag, err := grammar.PrintTools(compact(spec), byteVocabulary())
	if err != nil {
		return nil, err
	}
	return jsonvalue.Parse(tag)
}

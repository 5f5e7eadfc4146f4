package constraint

import (
	"logitgate/grammar"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
)

// proseStart is the start of a text that is neither an object nor a call in any format.
var proseStart = jsonvalue.NewObject("type", "regex", "pattern", `[ \t\r\n]{0,4}[^ \t\r\n{\[<]`)

// A Joint writes one grammar for a request's calls and its answer.
type Joint struct {
	format    *jsonvalue.Value
	reasoning bool
}

// NewJoint takes a model's tool-call format, as a tools spec does: a name or an object. If inlineReasoning is set, its
// grammars allow the format's reasoning first.
func NewJoint(format *jsonvalue.Value, inlineReasoning bool) (*Joint, error) {
	j := &Joint{format: format, reasoning: inlineReasoning}
	if _, err := j.Tag(Output{}); err != nil {
		return nil, err
	}
	return j, nil
}

// An Output says what a joint grammar allows.
type Output struct {
	Functions   []Function
	ToolChoice  neutral.ToolChoice
	SingleCall  bool
	OpenObjects bool

	Answer  *jsonvalue.Value // the schema of the text, or nil for free text
	OrProse bool             // the text may also be prose, if its first byte shows that it is not the answer
}

// A Function is a tool with the schema of its arguments.
type Function struct {
	Name   string
	Schema *jsonvalue.Value
}

// Tag returns the grammar of an output as a structural tag, which engines take in place of a schema.
func (j *Joint) Tag(output Output) (*jsonvalue.Value, error) {
	callsOrText := output.toolsSpec().With("format", j.format)
	tag, err := printTag(callsOrText.With("response_schema", output.Answer), j.reasoning)
	if err != nil || !output.OrProse {
		return tag, err
	}

	// Prose may still lead to calls, as it would with tools alone.
	free, err := printTag(callsOrText, false)
	if err != nil {
		return nil, err
	}
	prose := jsonvalue.NewObject("type", "sequence", "elements", jsonvalue.NewArray(proseStart, free.At("format")))
	either := jsonvalue.NewObject("type", "or", "elements", jsonvalue.NewArray(tag.At("format"), prose))
	return tag.With("format", either), nil
}

// toolsSpec writes the calls of an output in the language of grammar.Tools.
func (o Output) toolsSpec() *jsonvalue.Value {
	tools := jsonvalue.NewArray()
	for _, f := range o.Functions {
		function := jsonvalue.NewObject("name", f.Name, "parameters", f.Schema)
		tools.Items = append(tools.Items, jsonvalue.NewObject("function", function))
	}
	spec := jsonvalue.NewObject("tools", tools)
	if named := o.ToolChoice.Named; named != nil {
		spec.Set("tool_choice", jsonvalue.NewObject("type", "function", "function", jsonvalue.NewObject("name", named.Name)))
	} else if o.ToolChoice.Mode == neutral.MustCall {
		spec.Set("tool_choice", jsonvalue.NewString("required"))
	}
	if o.SingleCall {
		spec.Set("parallel_tool_calls", jsonvalue.NewBool(false))
	}
	if o.OpenObjects {
		spec.Set("arguments", jsonvalue.NewObject("objects", "open"))
	}
	return spec
}

func printTag(toolsSpec *jsonvalue.Value, reasoning bool) (*jsonvalue.Value, error) {
	toolsSpec = toolsSpec.With("reasoning", jsonvalue.NewBool(reasoning))
	tag, err := grammar.PrintTools(LeanText(toolsSpec), validate.ByteVocabulary())
	if err != nil {
		return nil, err
	}
	return jsonvalue.Parse(tag)
}

package chat

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"logitgate/grammar"
	"logitgate/internal/gateway/guard"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/gateway/wire"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// A request can constrain its answer in three ways: by OpenAI's response_format, by vLLM's structured_outputs, or by
// one of the guided fields, which vLLM has removed and ignores.
var (
	guidedKeys = []string{"guided_json", "guided_regex", "guided_choice", "guided_grammar"}
	answerKeys = slices.Concat(guidedKeys,
		[]string{"guided_whitespace_pattern", "guided_decoding_backend", "response_format", "structured_outputs"})
	// outputKeys are the constraints among the members of structured_outputs. The others are options.
	outputKeys = []string{"json", "json_object", "regex", "choice", "grammar", "structural_tag"}
	// unreadKeys declare a constraint to some other engine, in a form that the gateway does not enforce.
	unreadKeys = []string{"json_schema", "grammar", "regex", "ebnf", "structural_tag"}
)

// A constraint is a member of a request that constrains the answer.
type constraint struct {
	kind     string // the type of a response_format, or one of outputKeys; empty if it is neither
	value    *jsonvalue.Value
	isGuided bool
}

// findConstraint returns the one constraint of a request, or nil.
func findConstraint(body *jsonvalue.Value) (*constraint, error) {
	format, outputs := body.At("response_format"), body.At("structured_outputs")
	err := cmp.Or(
		guard.Unambiguous(format, "type", "json_schema", "schema"),
		guard.Unambiguous(format.At("json_schema"), "name", "schema"),
		guard.Unambiguous(outputs, outputKeys...))
	if err != nil {
		return nil, err
	}

	var found []constraint
	add := func(c constraint) {
		if c.value != nil && !c.value.Is(jsonvalue.False) {
			found = append(found, c)
		}
	}
	switch kind := format.GetText("type"); kind {
	case "text":
	case "json_schema", "json_object":
		add(constraint{kind: kind, value: format})
	default:
		add(constraint{value: format})
	}
	if !outputs.Is(jsonvalue.Object) {
		add(constraint{value: outputs})
	}
	for _, key := range outputKeys {
		add(constraint{kind: key, value: outputs.At(key)})
	}
	for _, key := range guidedKeys {
		add(constraint{kind: strings.TrimPrefix(key, "guided_"), value: body.At(key), isGuided: true})
	}

	switch len(found) {
	case 0:
		return nil, nil
	case 1:
		return &found[0], nil
	}
	return nil, twoConstraints(neutral.Pointer(found[0].value), neutral.Pointer(found[1].value))
}

func twoConstraints(first, second string) error {
	return neutral.Refuse(second, "the answer can have one constraint, but there are %s and %s", first, second)
}

// decodeAnswer sets the request's Answer or its UnreadConstraint, or neither for free text.
func decodeAnswer(body *jsonvalue.Value, r *neutral.Request, admit func(values int) error) error {
	for _, key := range unreadKeys {
		if v := body.At(key); v != nil && guard.Constrains(key, v) {
			r.UnreadConstraint = neutral.Pointer(v)
			return nil
		}
	}
	found, err := findConstraint(body)
	if found == nil {
		return err
	}
	if found.kind == "" || found.kind == "structural_tag" {
		r.UnreadConstraint = neutral.Pointer(found.value)
		return nil
	}
	r.Answer, err = found.answer(admit)
	if err != nil {
		return err
	}
	r.Answer.Raw = found.maskMembers(body, r.Answer.Schema)
	return nil
}

// answer returns the form that a constraint of a known kind asks for.
func (c *constraint) answer(admit func(values int) error) (*neutral.Answer, error) {
	at := neutral.Pointer(c.value)
	switch c.kind {
	case "json_schema":
		wrapper := c.value.At("json_schema")
		schema := wrapper.At("schema")
		if schema == nil {
			return nil, neutral.Refuse(at, "response_format has no json_schema with a schema")
		}
		return &neutral.Answer{Name: wrapper.GetText("name"), Schema: schema, At: neutral.Pointer(schema)}, nil
	case "json_object":
		if schema := c.value.At("schema"); schema != nil {
			return &neutral.Answer{Schema: schema, At: neutral.Pointer(schema)}, nil
		}
		return &neutral.Answer{Schema: neutral.AnyObject, At: at}, nil
	case "json":
		if !c.value.Is(jsonvalue.String) {
			return &neutral.Answer{Schema: c.value, At: at}, nil
		}
		schema, err := wire.ParseFolded(c.value.Text, wire.IsListOfSamples, admit)
		if why, isAboutText := errors.AsType[*refusal.Error](err); isAboutText {
			return nil, wire.RefuseAt(c.value, " is not JSON: %v", why)
		}
		return &neutral.Answer{Schema: schema, At: at}, err
	case "choice":
		return &neutral.Answer{Spec: grammar.Spec{Kind: grammar.Choice, Text: c.value.Compact()}, At: at}, nil
	}

	if !c.value.Is(jsonvalue.String) {
		return nil, wire.RefuseAt(c.value, " must be a string")
	}
	spec := grammar.Spec{Kind: grammar.Regex, Text: c.value.Text}
	if c.kind == "grammar" {
		spec.Kind = syntaxOf(spec.Text)
	}
	return &neutral.Answer{Spec: spec, At: at}, nil
}

// syntaxOf tells GBNF from Lark as vLLM does: by a definition with ::= outside a comment.
func syntaxOf(text string) grammar.Kind {
	for line := range strings.Lines(text) {
		before, _, defines := strings.Cut(line, "::=")
		if defines && !strings.Contains(before, "#") && !strings.Contains(before, "//") {
			return grammar.GBNF
		}
	}
	return grammar.Lark
}

// maskMembers returns the members of a request that make the backend mask by a constraint, whose schema may be nil.
// They are the client's own, unless the backend would ignore those.
func (c *constraint) maskMembers(body, schema *jsonvalue.Value) *jsonvalue.Value {
	format, outputs := body.At("response_format"), body.At("structured_outputs")
	if !c.isGuided {
		if c.kind == "json_object" && schema != neutral.AnyObject {
			format = responseFormat(schema) // only llama.cpp takes a schema there; vLLM would mask for any object
		}
		return jsonvalue.NewObject("response_format", format, "structured_outputs", outputs)
	}
	if pattern := body.At("guided_whitespace_pattern"); pattern != nil {
		outputs = outputs.With("whitespace_pattern", pattern)
	}
	if c.kind == "json" && outputs == nil {
		return jsonvalue.NewObject("response_format", responseFormat(schema)) // which every backend knows
	}
	return jsonvalue.NewObject("structured_outputs", outputs.With(c.kind, cmp.Or(schema, c.value)))
}

func responseFormat(schema *jsonvalue.Value) *jsonvalue.Value {
	return jsonvalue.NewObject("type", "json_schema", "json_schema", jsonvalue.NewObject("name", "answer", "schema", schema))
}

func hasGuidedKey(body *jsonvalue.Value) bool {
	return slices.ContainsFunc(guidedKeys, func(key string) bool { return body.At(key) != nil })
}

// RestateGuided keeps a guided field from being ignored on a route that the gateway does not check, such as
// /invocations. It returns the body with the same constraint in each engine's own members, or the body itself if it has
// no such field. The field stays, for a backend that knows nothing else.
func RestateGuided(text string, admit func(values int) error) (string, error) {
	isGuided := false
	err := jsonvalue.Walk(text, func(c *jsonvalue.Cursor) bool {
		isGuided = isGuided || slices.Contains(guidedKeys, c.Name(0)) && c.Kind() != jsonvalue.Null
		return len(c.Path) == 0
	})
	if isJSON := err == nil; !isJSON || !isGuided {
		return text, nil
	}
	body, err := wire.ParseFolded(text, isNotConstraint, admit)
	if err != nil {
		return "", err
	}
	c, err := findConstraint(body)
	if c == nil || !c.isGuided {
		return text, err
	}
	answer, err := c.answer(admit)
	if err != nil {
		return "", err
	}
	outputs := body.At("structured_outputs").With(c.kind, c.value)
	return body.With("structured_outputs", outputs).WithAll(sglangMask(outputs, answer.Schema)).Compact(), nil
}

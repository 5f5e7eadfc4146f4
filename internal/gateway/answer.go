package gateway

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"logitgate/grammar"
	"logitgate/internal/rules/policy"
	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/vocab"
)

// automataBytes bounds what is kept of the patterns and grammars that answers are checked against.
const automataBytes = 32 << 20

var (
	// guidedKeys are the constraints that vLLM has removed, and now ignores.
	guidedKeys = []string{"guided_json", "guided_regex", "guided_choice", "guided_grammar"}
	answerKeys = slices.Concat(guidedKeys, []string{"guided_whitespace_pattern", "guided_decoding_backend", "response_format", "structured_outputs"})
	// outputKeys are the constraints among the members of structured_outputs. The others are options.
	outputKeys = []string{"json", "json_object", "regex", "choice", "grammar", "structural_tag"}

	anyObject = constant(`{"type": "object", "additionalProperties": true}`)

	// The gateway has no tokenizer. With a token for each byte, the engine is a recogniser of text.
	byteVocabulary = sync.OnceValue(func() *vocab.Vocabulary {
		tokens := make([][]byte, 257)
		for b := range 256 {
			tokens[b] = []byte{byte(b)}
		}
		v, _ := vocab.New(tokens, nil, []int32{256}) // its stop token is in range
		return v
	})
	byteCompiler = sync.OnceValue(func() *grammar.Compiler { return grammar.NewCompiler(byteVocabulary(), automataBytes) })
)

// An answer is the form that a request gives the model's text.
type answer struct {
	target
	name     string           // as response_format gives it
	members  *value           // those of a request that make the backend mask it
	form     string           // in words, for the model
	language *grammar.Grammar // of an answer that is not JSON, unless its mode is off
}

// readAnswer leaves the request's answer nil if it is free text.
func (q *request) readAnswer(requested policy.Mode) error {
	body := q.body
	for _, key := range unreadKeys {
		if v := get(body, key); v != nil && constrains(key, v) {
			return unreadable{v}
		}
	}
	kind, at, err := findAnswer(body)
	if at == nil || err != nil {
		return err
	}
	a := &answer{members: object("response_format", get(body, "response_format"), "structured_outputs", get(body, "structured_outputs"))}
	written := at
	var spec grammar.Spec
	switch kind {
	case "json_schema":
		a.name = textOf(get(at, "json_schema", "name"))
		a.schemaText = get(at, "json_schema", "schema")
		if a.schemaText == nil {
			return refuse("/response_format", "response_format has no json_schema with a schema")
		}
	case "json_object":
		a.schemaText = cmp.Or(get(at, "schema"), anyObject)
	case "json":
		if at.Kind == jsonvalue.String {
			written, err = jsonvalue.Parse(at.Text)
			if err != nil {
				return refuse(pointer(at), "%s is not JSON: %v", pointer(at), err)
			}
		}
		a.schemaText = written
	case "choice":
		spec, a.form = grammar.Spec{Kind: grammar.Choice, Text: compact(at)}, "exactly one of these strings, without its quotes: "+compact(at)
	case "regex", "grammar":
		if at.Kind != jsonvalue.String {
			return refuse(pointer(at), "%s must be a string", pointer(at))
		}
		spec, a.form = textSpec(kind, at.Text)
	default:
		return unreadable{at}
	}
	if a.schemaText != nil {
		a.form = schemaForm + compact(a.schemaText)
	}
	if get(body, "guided_"+kind) == at {
		a.members = translateGuided(body, kind, written)
	}
	if kind == "json_object" && a.schemaText != anyObject {
		// Only llama.cpp takes a schema there. vLLM would mask for any object.
		a.members = with(a.members, "response_format", responseFormat(a.schemaText))
	}
	if kind == "json_schema" || kind == "json_object" && a.schemaText != anyObject {
		at = a.schemaText
	}
	q.answer = a
	if err := q.settle(&a.target, q.policy.Schema, a.name, requested, pointer(at)); err != nil || a.schemaText != nil || a.mode == policy.Off {
		return err
	}
	source, err := grammar.Parse(spec)
	if err == nil {
		a.language, err = byteCompiler().Compile(source)
	}
	if err != nil {
		return refuse(pointer(at), "%s: %v", pointer(at), err)
	}
	for _, n := range source.Notes() {
		q.note(pointer(at)+n.Pointer, n.Message)
	}
	return nil
}

// findAnswer returns the one member that constrains the answer, if there is one.
func findAnswer(body *value) (kind string, at *value, err error) {
	format, outputs := get(body, "response_format"), get(body, "structured_outputs")
	err = cmp.Or(unambiguous(format, "type", "json_schema", "schema"), unambiguous(get(format, "json_schema"), "name", "schema"), unambiguous(outputs, outputKeys...))
	found := func(itsKind string, v *value) {
		if v == nil || v.Kind == jsonvalue.False {
			return
		}
		if at != nil && err == nil {
			err = refuse(pointer(v), "the answer can have one constraint, but there are %s and %s", pointer(at), pointer(v))
		}
		kind = itsKind
		at = v
	}
	if word := textOf(get(format, "type")); word == "json_schema" || word == "json_object" {
		found(word, format)
	} else if word != "text" {
		found("unknown", format)
	}
	if outputs != nil && outputs.Kind != jsonvalue.Object {
		found("unknown", outputs)
	}
	for _, key := range outputKeys {
		found(key, get(outputs, key))
	}
	for _, key := range guidedKeys {
		found(strings.TrimPrefix(key, "guided_"), get(body, key))
	}
	return kind, at, err
}

func hasGuidedKey(body *value) bool {
	return slices.ContainsFunc(guidedKeys, func(key string) bool { return get(body, key) != nil })
}

// translateGuided prefers response_format, which every backend knows.
func translateGuided(body *value, kind string, constraint *value) *value {
	options := get(body, "structured_outputs")
	if pattern := get(body, "guided_whitespace_pattern"); pattern != nil {
		options = with(options, "whitespace_pattern", pattern)
	}
	if kind == "json" && options == nil {
		return object("response_format", responseFormat(constraint))
	}
	return object("structured_outputs", with(options, kind, constraint))
}

func responseFormat(schema *value) *value {
	return object("type", "json_schema", "json_schema", object("name", "answer", "schema", schema))
}

func textSpec(kind, text string) (spec grammar.Spec, form string) {
	switch {
	case kind == "regex":
		return grammar.Spec{Kind: grammar.Regex, Text: text}, "a text that matches this regular expression: " + text
	case isGBNF(text):
		spec.Kind = grammar.GBNF
	default:
		spec.Kind = grammar.Lark
	}
	spec.Text = text
	return spec, "a text that follows this grammar:\n" + text
}

// isGBNF tells the two syntaxes apart as vLLM does: by a definition outside a comment.
func isGBNF(text string) bool {
	for line := range strings.Lines(text) {
		if before, _, defines := strings.Cut(line, "::="); defines && !strings.Contains(before, "#") && !strings.Contains(before, "//") {
			return true
		}
	}
	return false
}

// mismatch returns the problem of a text that is not in the answer's language.
func (a *answer) mismatch(text string) validate.Problems {
	m, err := a.language.Start(), error(nil)
	for i := 0; i < len(text) && err == nil; i++ {
		m, err = m.Advance(int32(text[i]))
	}
	if err == nil && m.Accepting() {
		return nil
	}
	return validate.Problems{{Message: "the text does not have the form that was asked for"}}
}

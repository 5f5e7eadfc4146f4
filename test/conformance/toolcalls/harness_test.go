// Package toolcalls tests tool specs and structural tags through real masks.
package toolcalls

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/corpus"
	"logitgate/vocab"
)

const (
	twoTools = `[
		{"type": "function", "function": {"name": "weather", "description": "Gives the weather.", "parameters": {
			"type": "object", "required": ["city"], "properties": {"city": {"type": "string"}, "days": {"type": "integer"}}}}},
		{"type": "function", "function": {"name": "write", "parameters": {
			"type": "object", "required": ["files"], "properties": {"mode": {"enum": ["new", "append"]}, "files": {"type": "array",
				"items": {"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}}}}}}]`
	responseSchema = `{"type": "object", "required": ["answer"], "properties": {"answer": {"type": "string"}}, "additionalProperties": false}`
	withSchema     = `, "response_schema": ` + responseSchema
	required       = `, "tool_choice": "required"`
)

type object = map[string]any

func toolsSpec(more string) grammar.Spec {
	return grammar.Spec{Kind: grammar.Tools, Text: `{"tools": ` + twoTools + more + `}`}
}

// A model is a vocabulary with its compiler.
type model struct {
	*vocab.Vocabulary
	compiler *grammar.Compiler
}

func newModel(v *vocab.Vocabulary) model { return model{v, grammar.NewCompiler(v, 0)} }

func (m model) compile(t *testing.T, spec grammar.Spec) *grammar.Grammar {
	t.Helper()
	source, err := grammar.Parse(spec)
	if err != nil {
		t.Fatalf("%v, in %s", err, spec.Text)
	}
	g, err := m.compiler.Compile(source)
	if err != nil {
		t.Fatalf("%v, in %s", err, spec.Text)
	}
	return g
}

// tokens splits a text as a model would write it, with each marker as its own token.
func (m model) tokens(t *testing.T, text string) []int32 {
	t.Helper()
	for i := range len(text) {
		if marker, length := m.AddedPrefix(text[i:]); length > 0 {
			return slices.Concat(m.tokens(t, text[:i]), []int32{marker}, m.tokens(t, text[i+length:]))
		}
	}
	tokens, err := m.Encode(text)
	if err != nil {
		t.Fatal(err)
	}
	return tokens
}

// spelled splits a text so that no marker is its own token.
func (m model) spelled(t *testing.T, text string) (tokens []int32) {
	t.Helper()
	for piece := range strings.SplitAfterSeq(text, "<") {
		tokens = append(tokens, m.tokens(t, piece)...)
	}
	return tokens
}

// allows reports whether each token in turn is in the mask.
func allows(t *testing.T, matcher grammar.Matcher, tokens ...int32) bool {
	t.Helper()
	for _, token := range tokens {
		allowed, err := matcher.Mask()
		if err != nil {
			t.Fatal(err)
		}
		if matcher, err = matcher.Advance(token); allowed.Has(token) != (err == nil) {
			t.Fatalf("the mask and Advance disagree on token %d: %v", token, err)
		} else if err != nil {
			return false
		}
	}
	return true
}

func (m model) accepts(t *testing.T, matcher grammar.Matcher, tokens []int32) bool {
	t.Helper()
	return allows(t, matcher, append(tokens, m.Stops()[0])...)
}

// environments names the virtual environment in which the Makefile installs each module.
var environments = map[string]string{"jinja2": "venv", "xgrammar": "bench-venv"}

// ask puts questions to testdata/peer.py, or skips the test if the virtual environment lacks the module that it needs.
func ask[Answer any](t *testing.T, module, job string, questions []object) []Answer {
	t.Helper()
	python := "../../../build/" + environments[module] + "/bin/python"
	corpus.Root(t) // these tests are slow, so they run only with those of the corpora
	if exec.Command(python, "-c", "import importlib.util as u; assert u.find_spec('"+module+"')").Run() != nil {
		t.Skipf("%s has no %s", python, module)
	}
	input, err := json.Marshal(questions)
	if err != nil {
		t.Fatal(err)
	}
	var complaints bytes.Buffer
	command := exec.Command(python, "testdata/peer.py", job)
	command.Env = append(command.Environ(), "PYTHONPATH=../../../bench")
	command.Stdin = bytes.NewReader(input)
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &complaints)
	}
	var answers []Answer
	if err := json.Unmarshal(output, &answers); err != nil || len(answers) != len(questions) {
		t.Fatalf("%d answers to %d questions: %v", len(answers), len(questions), err)
	}
	return answers
}

// maxSteps is far more than a walk that leans toward long tokens needs.
const maxSteps = 5000

// wordModel returns a model with a token for each byte and each word, so that a random walk can write markers.
func wordModel(t *testing.T, words, markers []string) model {
	t.Helper()
	var tokens [][]byte
	for b := range 256 {
		tokens = append(tokens, []byte{byte(b)})
	}
	var control []int32
	for i, word := range slices.Concat(words, markers, []string{"<stop>"}) {
		if i >= len(words) {
			control = append(control, int32(len(tokens)))
		}
		tokens = append(tokens, []byte(word))
	}
	v, err := vocab.New(tokens, control, control[len(control)-1:])
	if err != nil {
		t.Fatal(err)
	}
	return newModel(v)
}

// walk draws an output through the masks, leaning toward words and what closes JSON. It fails at a dead end.
func (m model) walk(t *testing.T, matcher grammar.Matcher, random *rand.Rand) string {
	t.Helper()
	var text []byte
	for range maxSteps {
		allowed, err := matcher.Mask()
		if err != nil {
			t.Fatalf("after %q: %v", text, err)
		}
		var all, likely []int32
		for token := range int32(m.Size()) {
			if allowed.Has(token) && token != m.Stops()[0] {
				if all = append(all, token); token > 255 || strings.ContainsRune(`"}],`, token) {
					likely = append(likely, token)
				}
			}
		}
		if matcher.Accepting() && (len(all) == 0 || random.IntN(8) == 0) {
			return string(text)
		}
		if len(all) == 0 {
			t.Fatalf("dead end after %q", text)
		}
		if len(likely) > 0 && random.IntN(4) > 0 {
			all = likely
		}
		token := all[random.IntN(len(all))]
		if matcher, err = matcher.Advance(token); err != nil {
			t.Fatalf("token %d after %q: %v", token, text, err)
		}
		text = append(text, m.Bytes(token)...)
	}
	t.Fatalf("no end after %q", text)
	return ""
}

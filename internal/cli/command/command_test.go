package command

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/go-json-experiment/json"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
)

// inFolder moves the test to a new folder with the given files and a model named "model".
func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	err := testvocab.WriteSmall("model")
	for name, text := range files {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644))
	}
	if err != nil {
		t.Fatal(err)
	}
}

type runnable interface {
	run(out, messages io.Writer) error
}

func execute(t *testing.T, command runnable, args string) (out, messages string, err error) {
	t.Helper()
	if _, err := kong.Must(command).Parse(strings.Fields("--tokenizer model " + args)); err != nil {
		t.Fatal(err)
	}
	var stdout, stderr strings.Builder
	err = command.run(&stdout, &stderr)
	return stdout.String(), stderr.String(), err
}

func decodeLines[Line any](t *testing.T, out string) (lines []Line) {
	t.Helper()
	for text := range strings.Lines(out) {
		var line Line
		if err := json.Unmarshal([]byte(text), &line); err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		lines = append(lines, line)
	}
	return lines
}

func TestCheckOutcomes(t *testing.T) {
	const swapped = `"schema": {"properties": {"a": {}, "b": {}}}, "tests": [{"data": {"b": 1, "a": 2}, "valid": true}]`
	const think = `"schema": {"type": "string"}, "options": {"think": {"start": "<t>", "end": "</think>", "max_tokens": 6}}, `
	cases := []struct{ members, outcome, detail string }{
		{`"schema": {"type": "integer"}, "tests": [{"data": 1, "valid": true}, {"text": "1.5", "valid": false}]`, "pass", ""},
		{`"schema": {"const": 12}, "tests": [{"text": "1", "valid": true}]`, "rejects_valid", "cannot stop after `1`"},
		{`"schema": {"const": 1}, "tests": [{"data": 2, "valid": true}, {"data": 1, "valid": false}]`, "accepts_invalid", "test 1"},
		{swapped, "pass", ""},
		{swapped + `, "options": {"order": "declared"}`, "rejects_valid", "is masked after"},
		{swapped + `, "options": {"order": "loose"}`, "pass", ""},
		{`"schema": false, "tests": [{"data": 1, "valid": false}]`, "pass", "unsatisfiable"},
		{`"schema": false, "tests": [{"data": 1, "valid": true}]`, "refused", ""},
		{`"schema": {"minLength": "x"}, "tests": []`, "refused", "/minLength"},
		{`"regex": 1, "tests": []`, "refused", "/regex: expected a string"},
		{`"regex": "a+", "tests": [{"text": "aa", "valid": true}, {"text": "a<|end|>", "valid": false}]`, "pass", ""},
		{`"choice": ["a", "b"], "tests": [{"text": "b", "valid": true}, {"text": "ab", "valid": false}]`, "pass", ""},
		{`"gbnf": "root ::= \"a\" root?", "tests": [{"text": "aa", "valid": true}, {"text": "", "valid": false}]`, "pass", ""},
		{`"gbnf": "root ::= a\na ::= b"`, "refused", "line 2, column 7"},
		{`"lark": "start: <|begin|> \"a\"", "tests": [{"text": "<|begin|>a", "valid": true}]`, "pass", ""},
		{`"structural_tag": {"type": "structural_tag", "format": {"type": "const_string", "value": "a"}},
			"tests": [{"text": "a", "valid": true}, {"text": "b", "valid": false}]`, "pass", ""},
		{`"tools": {"format": "hermes", "tools": [{"name": "f"}], "tool_choice": "required"}, "tests": [{"text": "a", "valid": false},
			{"text": "<tool_call>\n{\"name\": \"f\", \"arguments\": {}}\n</tool_call>", "valid": true}]`, "pass", ""},
		{think + `"tests": [{"text": "<t>hm</think>\"</think><|begin|>\"", "valid": true}, {"text": "hm</think>\"\"", "valid": false}]`, "pass", ""},
		{think + `"prompt": "<|begin|><t>", "tests": [{"text": "hm</think>\"\"", "valid": true}, {"text": "7777777777</think>\"\"", "valid": false}]`, "pass", ""},
		{`"schema": {}, "options": {"think": {"max_tokens": "1"}}`, "refused", "/options/think/max_tokens"},
		{`"schema": {}, "options": {"think": {"stop": "a"}}`, "refused", "/options/think/stop"},
		{`"schema": {}, "prompt": [1]`, "refused", "/prompt"},
		{`"tests": []`, "refused", "one grammar"},
		{`"schema": {}, "options": {"order": "sorted"}`, "refused", "/options/order"},
		{`"schema": {}, "tests": [{"data": 1}]`, "refused", `"valid"`},
		{`"schema": {}, "tests": [{"text": 1, "valid": true}]`, "refused", `"text"`},
	}
	var file []string
	for _, c := range cases {
		file = append(file, "{"+c.members+"}")
	}
	inFolder(t, map[string]string{"a.json": "\ufeff[" + strings.Join(file, ",\r\n") + "]\r\n"})
	out, messages, err := execute(t, &Check{}, "--json --order any a.json")
	lines := decodeLines[checkLine](t, out)
	if !errors.Is(err, ErrFindings) || len(lines) != len(cases) || messages != "" {
		t.Fatalf("got %v\n%s%s", err, out, messages)
	}
	if want := `{"file": "a.json", "index": 0, "outcome": "pass", "detail": ""}` + "\n"; !strings.HasPrefix(out, want) {
		t.Errorf("the first line is not %s%s", want, out)
	}
	for i, c := range cases {
		if line := lines[i]; line.Index != i || line.Outcome != c.outcome || !strings.Contains(line.Detail, c.detail) {
			t.Errorf("%s: got %+v, want %s with %q", c.members, line, c.outcome, c.detail)
		}
	}
}

func TestCheckFolders(t *testing.T) {
	inFolder(t, map[string]string{
		"d/b.yaml": "schema: {type: 'null'}\ntests: [{data: null, valid: true}]", "d/a/c.json": `{"schema": }`, "d/c.json": `[]`,
		"d/.hidden/e.json": "", "d/notes.txt": "", "empty/notes.txt": "",
	})
	out, _, err := execute(t, &Check{}, "d")
	want := "d/a/c.json[0]: refused: line 1, column 12: expected a value, found '}'\n" +
		"d/c.json[0]: refused: the file holds no case\n" +
		"1 of 3 cases pass; 2 refused, 0 rejects_valid, 0 accepts_invalid\n"
	if !errors.Is(err, ErrFindings) || out != want {
		t.Errorf("got %v\n%s", err, out)
	}
	for _, path := range []string{"missing.json", "empty"} {
		if _, _, err := execute(t, &Check{}, path); !errors.Is(err, ErrUsage) || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}

func TestCheckTimesEachToken(t *testing.T) {
	inFolder(t, map[string]string{"a.json": `[{"schema": {}},
		{"schema": {}, "tests": [{"text": "[7,7]", "valid": true}, {"text": "7x7", "valid": false}]}]`})
	for _, stores := range []string{"shared", "empty", "warmed"} {
		out, _, err := execute(t, &Check{}, "--json --timings a.json --stores "+stores)
		lines := decodeLines[checkLine](t, out)
		if err != nil || len(lines) != 2 || lines[0].Steps == nil || lines[1].FirstMask == nil || len(lines[1].Steps) != 5+2 {
			t.Fatalf("%s: got %v\n%s", stores, err, out)
		}
		if len(lines[1].FirstVisits) != 5+2 || (lines[1].Warming > 0) != (stores == "warmed") {
			t.Errorf("%s: got %s", stores, out)
		}
	}
	if out, _, err := execute(t, &Check{}, "--timings a.json"); err != nil || !strings.Contains(out, "of 7\n") || !strings.Contains(out, "of 5\n") {
		t.Errorf("got %v\n%s", err, out)
	}
}

func TestSample(t *testing.T) {
	inFolder(t, map[string]string{
		"d/a.yaml": "const: [1, 2]\nminLenght: 1",
		"d/b.json": `{"name": "tool", "input_schema": {"const": "b"}}`,
		"d/c.json": `[{"schema": {"const": true}, "tests": []}, {"schema": {"type": "text"}}]`,
		"any.json": `{"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "any"}`,
	})
	out, messages, err := execute(t, &Sample{}, "-n 2 --whitespace compact d")
	lines := strings.Split(out, "\n")
	if !errors.Is(err, ErrFindings) || len(lines) != 4*2+1 || !strings.Contains(messages, `did you mean "minLength"`) {
		t.Fatalf("got %v\n%s%s", err, out, messages)
	}
	for i, want := range []string{
		`{"file": "d/a.yaml", "text": "[1`, `{"file": "d/b.json", "text": "\"b\""}`,
		`{"file": "d/c.json", "index": 0, "text": "true"}`, `{"file": "d/c.json", "index": 1, "error": "`,
	} {
		if !strings.HasPrefix(lines[2*i], want) || !strings.HasPrefix(lines[2*i+1], want) {
			t.Errorf("got %s, want %s", lines[2*i], want)
		}
	}

	var outs []string
	for _, seed := range []string{"1", "1", "2"} {
		out, _, err := execute(t, &Sample{}, "-n 10 any.json --seed "+seed)
		if outs = append(outs, out); err != nil {
			t.Fatal(err)
		}
	}
	if len(slices.Compact(outs)) != 2 {
		t.Error("outputs must be equal exactly when seeds are")
	}
	if _, _, err := execute(t, &Sample{}, "-n 0 any.json"); !errors.Is(err, ErrUsage) {
		t.Errorf("got %v", err)
	}
	if out, _, err := execute(t, &Sample{}, "d/a.yaml any.json"); err != nil || len(decodeLines[sampleLine](t, out)) != 2 {
		t.Errorf("got %v\n%s", err, out)
	}
}

func TestSampleOtherKinds(t *testing.T) {
	inFolder(t, map[string]string{
		"d/a.gbnf": "\ufeffroot ::= \"a\"\r\n", "d/b.lark": `start: "b"`, "d/c.yaml": "regex: c{3}",
		"d/d.json": `{"choice": ["d"], "options": {"think": {"end": "</think>"}}, "prompt": "</think>"}`,
	})
	out, _, err := execute(t, &Sample{}, "d")
	var texts []string
	for _, line := range decodeLines[sampleLine](t, out) {
		texts = append(texts, *cmp.Or(line.Text, &line.Error))
	}
	if err != nil || !slices.Equal(texts, []string{"a", "b", "ccc", "d"}) {
		t.Errorf("got %v\n%s", err, out)
	}
}

func TestJunkIsNoSchema(t *testing.T) {
	for _, junk := range []string{"", "?", "Some prose.", "Note: this is prose", "# a heading", "- a\n- b", "[]", "7", "\x00\xff", `{"a": 1}`} {
		t.Run(junk, func(t *testing.T) {
			inFolder(t, map[string]string{"a.yaml": junk})
			for _, command := range []runnable{&Sample{}, &Check{}, &Tag{}} {
				if out, _, err := execute(t, command, "a.yaml"); err == nil || strings.Contains(out, `"text"`) {
					t.Errorf("%T: got %v\n%s", command, err, out)
				}
			}
		})
	}
}

func TestTag(t *testing.T) {
	inFolder(t, map[string]string{"a.yaml": "format: hermes\ntools: [{name: look_up}]", "b.json": `[{"name": "look_up"}]`})
	tag, _, err := execute(t, &Tag{}, "a.yaml")
	if _, parseErr := grammar.Parse(grammar.Spec{Kind: grammar.StructuralTag, Text: tag}); err != nil || parseErr != nil || !strings.Contains(tag, "look_up") {
		t.Errorf("got %v, %v\n%s", err, parseErr, tag)
	}
	if _, _, err := execute(t, &Tag{}, "b.json"); err == nil || !strings.Contains(err.Error(), "hermes") {
		t.Errorf("without a chat template the error must list the formats: %v", err)
	}
}

func TestAnEmptyTokenizerIsAWrongCall(t *testing.T) {
	if _, err := loadVocabulary(""); !errors.Is(err, ErrUsage) {
		t.Errorf("got %v", err)
	}
}

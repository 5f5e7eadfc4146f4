package command

import (
	"errors"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/go-json-experiment/json"

	"logitgate/internal/cli/translate"
)

// exitWith runs a command that takes no tokenizer, and returns its status as main would, with its error among its messages.
func exitWith(t *testing.T, command runnable, args string) (status int, out, messages string) {
	t.Helper()
	if _, err := kong.Must(command).Parse(strings.Fields(args)); err != nil {
		return 2, "", err.Error()
	}
	var stdout, stderr strings.Builder
	if err := command.run(&stdout, &stderr); errors.Is(err, ErrUsage) {
		return 2, stdout.String(), err.Error()
	} else if err != nil {
		return 1, stdout.String(), stderr.String() + err.Error()
	}
	return 0, stdout.String(), stderr.String()
}

var schemaFiles = map[string]string{
	"clean.json":  `{"type": "boolean"}`,
	"number.json": `{"type": "integer", "multipleOf": 2}`,
	"number.yaml": "type: integer\r\n\r\nmultipleOf: 2\r\n",
	"marked.json": "\ufeff{\"type\": \"integer\",\r\n\r\n\"multipleOf\": 2}\r\n",
	"broken.json": `{"type": `,
	"prose.yaml":  "Note: no schema",
	"deep.json":   strings.Repeat(`{"properties": {"a": `, 11) + "{}" + strings.Repeat("}}", 11),
	"sly.json":    `{"properties": {"a\n\u001b[2J\u202e": {"type": "integer", "multipleOf": 2}}}`,
}

func TestLintStatus(t *testing.T) {
	inFolder(t, schemaFiles)
	for _, c := range []struct {
		args   string
		status int
		says   string
	}{
		{"clean.json", 0, "0 findings in 1 file"},
		{"number.json clean.json", 1, "number.json: #: unbounded-number: the number has no bounds, so an absurd value is valid\n    fix: "},
		{"--disable open-object,unbounded-number number.json", 0, "0 findings"},
		{"broken.json number.json", 1, "2 findings in 2 files"},
		{"prose.yaml", 1, "is not a keyword"},
		{"sly.json", 1, `#/properties/a\u000a\u001b[2J\u202e: `},
		{"--disable invalid broken.json", 2, "--disable takes"},
		{"absent.json", 2, "absent.json"},
		{"", 2, "path"},
	} {
		if status, out, messages := exitWith(t, &Lint{}, c.args); status != c.status || !strings.Contains(out+messages, c.says) {
			t.Errorf("lint %s: status %d, want %d and %q in:\n%s%s", c.args, status, c.status, c.says, out, messages)
		}
	}
}

func TestLintJSON(t *testing.T) {
	inFolder(t, schemaFiles)
	_, out, _ := exitWith(t, &Lint{}, "--json --disable open-object,missing-required clean.json sly.json")
	lines := decodeLines[lintLine](t, out)
	if len(lines) != 1 || lines[0].File != "sly.json" || lines[0].Pointer != "/properties/a\n\x1b[2J\u202e" ||
		lines[0].Rule != "unbounded-number" || lines[0].Fix == "" {
		t.Errorf("got %q", lines)
	}
}

func TestTranslateStatus(t *testing.T) {
	inFolder(t, schemaFiles)
	for _, c := range []struct {
		args   string
		status int
		prints bool
		says   string
	}{
		{"--to gemini --exact clean.json", 0, true, ""},
		{"--to gemini number.json", 0, true, "number.json: #/multipleOf: widens: gemini cannot hold multipleOf\n"},
		{"--to gemini --exact number.json", 1, true, "widens"},
		{"--to gemini sly.json", 0, true, `#/properties/a\u000a\u001b[2J\u202e/multipleOf`},
		{"--to openai deep.json", 1, true, "at most 10 levels"},
		{"--to openai broken.json", 1, false, "broken.json: "},
		{"--to openai prose.yaml", 1, false, "is not a keyword"},
		{"--to openai absent.json", 2, false, "absent.json"},
		{"--to openai .", 2, false, "folder"},
		{"--to other clean.json", 2, false, "--to"},
		{"clean.json", 2, false, "--to"},
	} {
		status, out, messages := exitWith(t, &Translate{}, c.args)
		if printed := json.Unmarshal([]byte(out), new(any)) == nil; status != c.status || printed != c.prints || !strings.Contains(messages, c.says) {
			t.Errorf("translate %s: status %d, want %d and %q in:\n%s%s", c.args, status, c.status, c.says, out, messages)
		}
	}
}

func TestTranslateReadsEachSpellingAlike(t *testing.T) {
	inFolder(t, schemaFiles)
	const want = "{\n  \"type\": \"integer\",\n  \"description\": \"Also: {\\\"multipleOf\\\":2}\"\n}\n"
	for _, file := range []string{"number.json", "number.yaml", "marked.json"} {
		_, out, messages := exitWith(t, &Translate{}, "--to vllm --json "+file)
		changes := decodeLines[translate.Change](t, messages)
		if out != want || len(changes) != 1 || changes[0].Pointer != "/multipleOf" || changes[0].Cause != "dropped" {
			t.Errorf("%s: %s%s", file, out, messages)
		}
	}
}

func TestSchemaExamples(t *testing.T) {
	t.Chdir("../../../examples/schemas")
	for args, want := range map[string]string{"ticket.json": "5 findings", "ticket-fixed.json mcp-tools.json": "0 findings"} {
		if _, out, _ := exitWith(t, &Lint{}, args); !strings.Contains(out, want) {
			t.Errorf("lint %s: want %s in:\n%s", args, want, out)
		}
	}
	if status, _, messages := exitWith(t, &Translate{}, "--to anthropic mcp-tools.json"); status != 0 || strings.Count(messages, "\n") != 5 {
		t.Errorf("status %d:\n%s", status, messages)
	}
}

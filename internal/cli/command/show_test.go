package command

import (
	"errors"
	"strings"
	"testing"
)

func TestShow(t *testing.T) {
	inFolder(t, map[string]string{
		"d/list.gbnf":   "\ufeffroot ::= [0-9]+ (\",\" root)?\r\n",
		"d/record.yaml": "type: object\nproperties:\n  id: {type: integer}\nrequired: [id]\n",
		"cases.json":    `[{"regex": "a+", "tests": []}, {"choice": ["x", "\u001b"], "tests": []}]`,
	})
	const want = `# d/list.gbnf
start = [0-9]+ ("," start)?

# d/record.yaml
json =
  | object
      "id": integer

# cases.json[0]
start = "a"+

# cases.json[1]
start = "\x1b" | "x"
`
	if out, messages, err := execute(t, &Show{}, "d cases.json"); err != nil || out != want || messages != "" {
		t.Errorf("got %v\n%s%s", err, out, messages)
	}
	if out, _, err := execute(t, &Show{}, "--objects open d/record.yaml"); err != nil || !strings.Contains(out, "other string: any") {
		t.Errorf("open objects give %v\n%s", err, out)
	}
	if _, _, err := execute(t, &Show{}, "absent.json"); !errors.Is(err, ErrUsage) {
		t.Errorf("an absent file gives %v", err)
	}
}

func TestShowToolsWithTheirReasoning(t *testing.T) {
	inFolder(t, map[string]string{"tools.json": `{"tools": {"format": "qwen3", "tools": [{"name": "weather"}]}, "tests": []}`})
	out, _, err := execute(t, &Show{}, "tools.json")
	for _, want := range []string{`start = "<think>"`, `weather`, "json1 =\n  | object\n"} {
		if err != nil || !strings.Contains(out, want) {
			t.Errorf("no %q in %v\n%s", want, err, out)
		}
	}
}

func TestShowGoesOnAfterARefusal(t *testing.T) {
	inFolder(t, map[string]string{"d/a.json": `{"type": 1}`, "d/b.json": `false`, "d/endless.gbnf": `root ::= "a" root`})
	out, messages, err := execute(t, &Show{}, "d")
	if !errors.Is(err, ErrFindings) || out != "# d/endless.gbnf\nstart = \"a\" start\n" {
		t.Errorf("got %v\n%s", err, out)
	}
	for _, want := range []string{"d/a.json: malformed at /type", "d/b.json: unsatisfiable", "d/endless.gbnf: unsatisfiable"} {
		if !strings.Contains(messages, want) {
			t.Errorf("no %q in\n%s", want, messages)
		}
	}
}

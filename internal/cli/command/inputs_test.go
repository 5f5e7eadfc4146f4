package command

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

var splitFiles = map[string]string{
	"s/api.yaml": "\ufeff" + strings.ReplaceAll(`openapi: 3.0.3
paths: {/pets: {$ref: paths/pets.yaml}}

components:
  schemas:
    Age: {type: integer, minimum: 0, exclusiveMinimum: true, maximum: 1}
    Nothing: {type: string, nullable: true, enum: [null]}
    Odd: {$ref: 'defs.json#/$defs/odd'}
`, "\n", "\r\n"),
	"s/paths/pets.yaml": "parameters: [{name: id, in: path}]\nget: {}",
	"s/defs.json":       `{"type": "object", "$defs": {"yes": {"const": true, "maxLenght": 1}, "odd": {"type": "string", "pattern": "(a)\\1"}}}`,
	"s/one.json":        `{"$ref": "defs.json#/$defs/yes", "title": "One"}`,
	"s/two.json":        `{"$ref": "one.json", "title": "Two"}`,
	"case.json":         `{"schema": {"$ref": "s/two.json"}, "tests": [{"data": true, "valid": true}, {"data": false, "valid": false}]}`,
	"lost.json":         `[{"schema": {"items": {"$ref": "gone.json"}}}]`,
	"alone/defs.json":   `{"$defs": {"a": {}}}`,
	"alone/other.json":  `{"type": "null"}`,
}

func TestSampleTakesComponentsAndParts(t *testing.T) {
	inFolder(t, splitFiles)
	_, out, _ := exitWith(t, &Sample{}, "--tokenizer model --whitespace compact s s/api.yaml#Age s/defs.json#/$defs/yes")
	var got []string
	for _, line := range decodeLines[sampleLine](t, out) {
		if line.Text != nil {
			line.Error = *line.Text
		}
		got = append(got, line.File+" "+line.Error)
	}
	want := []string{
		"s/api.yaml#Age 1", "s/api.yaml#Nothing null",
		"s/api.yaml#Odd unsupported at s/defs.json#/$defs/odd/pattern: unsupported backreference at `\\1`",
		"s/one.json true", "s/two.json true", "s/api.yaml#Age 1", "s/defs.json#/$defs/yes true",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
	if status, out, _ := exitWith(t, &Check{}, "--tokenizer model case.json"); status != 0 {
		t.Error(out)
	}
	_, out, _ = exitWith(t, &Check{}, "--tokenizer model lost.json")
	wantAll(t, out, `refused: unsupported at /items/$ref: "gone.json" cannot be followed: gone.json: no such file`)
}

func TestLintReportsAPartOnceAndWhereItIs(t *testing.T) {
	inFolder(t, splitFiles)
	_, out, _ := exitWith(t, &Lint{}, "--json s alone")
	var got []string
	for _, line := range decodeLines[lintLine](t, out) {
		got = append(got, line.File+"#"+line.Pointer+" "+line.Rule)
	}
	want := []string{"s/defs.json#/$defs/odd/pattern refused", "s/defs.json#/$defs/yes/maxLenght misspelt-keyword", "alone/defs.json# invalid"}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestTranslateTakesComponents(t *testing.T) {
	inFolder(t, splitFiles)
	_, all, messages := exitWith(t, &Translate{}, "--to gemini --json s/api.yaml")
	wantAll(t, messages, `"pointer": "/$defs/odd/pattern"`, `"file": "s/defs.json"`)
	_, one, _ := exitWith(t, &Translate{}, "--to gemini s/api.yaml#Odd")
	if all := jsonvalue.MustParse(all); len(all.Members) != 3 || !jsonvalue.Equal(all.Get("Odd"), jsonvalue.MustParse(one)) {
		t.Errorf("got %s and %s", all.Compact(), one)
	}
	_, _, messages = exitWith(t, &Translate{}, "--to gemini s/api.yaml#odd")
	wantAll(t, messages, "there are Age, Nothing, Odd")
}

func TestWarmPinsEachComponent(t *testing.T) {
	inFolder(t, splitFiles)
	files, err := (&Warm{OptionFlags: OptionFlags{"loose", "closed", "flexible"}, Paths: []string{"s", "s/api.yaml#Age"}}).read()
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, request := range files.requests {
		names = append(names, request.Name)
	}
	if want := []string{"api.yaml#Age", "api.yaml#Nothing", "api.yaml#Odd", "one.json", "two.json"}; !slices.Equal(names, want) || files.unusable != nil {
		t.Errorf("got %q and %v, want %q", names, files.unusable, want)
	}
}

func TestAPinViaTheGatewayIsWhatTheEngineGets(t *testing.T) {
	inFolder(t, map[string]string{"prompts.jsonl": sums(1), "sum.json": "{" + sumSchema + "}"})
	sent := make(chan string, 1)
	url, _ := scriptedEngine(t, func(body string) map[string]any {
		sent <- jsonvalue.MustParse(body).At("response_format").Compact()
		return says(`{"sum": 7}`)
	})
	if out, err := evaluate(t.Context(), t, "--modes strict --backend "+url); err != nil {
		t.Fatal(err, out)
	}
	got, err := schema.Parse(<-sent)
	if err != nil {
		t.Fatal(err)
	}
	for _, viaGateway := range []bool{false, true} {
		var warm Warm
		parseFlags(t, &warm, fmt.Sprintf("--address unix:///unused --via-gateway=%t sum.json", viaGateway))
		files, err := warm.read()
		if err != nil {
			t.Fatal(err)
		}
		pinned, err := schema.Parse(files.requests[0].Specs[0].GetJsonSchema())
		if err != nil || (pinned.Digest == got.Digest) != viaGateway {
			t.Errorf("with --via-gateway=%t, the pin is %v: %v", viaGateway, files.requests[0].Specs[0], err)
		}
	}
}

func TestAFileOfTheWrongKindIsNamed(t *testing.T) {
	for _, c := range []struct{ name, text, says string }{
		{"models.py", "type: string", "python -m logitgate.dump"},
		{"zod.ts", "export const a = z.string()", "z.toJSONSchema"},
		{"a.json", "{\n  \"é\": 1 // why\n}", "line 2, column 10: expected ',' or '}', found '/'; JSON has no comments"},
		{"a.json", "/* why */ {}", "JSON has no comments"},
		{"a.json", "\ufeff{\"enum\": [1,\r\n]}", "no comma after the last item"},
		{"a.json", "{'type': 'string'}", "plain double quotes"},
		{"a.json", `{"nullable": True}`, "json.dump"},
		{"a.json", `{"minimum": -Infinity}`, "no NaN or Infinity"},
		{"a.json", "{}\n{}\n", "JSON Lines"},
		{"a.json", "{\x00}\x00", "UTF-16 without a byte-order mark"},
		{"a.yaml", "properties:\n\ta: {}", "line 2 has a tab: indent with spaces"},
		{"a.yaml", "properties:\n  a: {}\n\n  'a': {}", `line 4, column 3: the key "a" is also on line 2`},
		{"a.yaml", "openapi: 3.1.0\npaths: {}", "no components.schemas"},
	} {
		inFolder(t, map[string]string{c.name: c.text})
		for flags, command := range map[string]runnable{"": &Lint{}, "--to mcp": &Translate{}, "--tokenizer model": &Show{}} {
			if status, out, messages := exitWith(t, command, flags+" "+c.name); status != 1 || !strings.Contains(out+messages, c.says) {
				t.Errorf("%T of %q: status %d, and no %q in:\n%s%s", command, c.text, status, c.says, out, messages)
			}
		}
	}
	inFolder(t, map[string]string{"app/README.md": "", "app/models.py": ""})
	_, _, messages := exitWith(t, &Lint{}, "app")
	wantAll(t, messages, "as for models.py, this is Python")
}

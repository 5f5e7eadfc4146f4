package validate_test

import (
	"fmt"
	"strings"
	"testing"

	"logitgate/internal/rules/validate"
)

const editor = `{"type": "object", "required": ["path"], "properties": {
	"path": {"type": "string"},
	"mode": {"enum": ["insert", "replace"]},
	"dry_run": {"type": "boolean"},
	"limit": {"type": "number"},
	"options": {"type": "object"},
	"edits": {"type": "array", "items": {"$ref": "#/$defs/edit"}}},
	"$defs": {"edit": {"allOf": [{"properties": {"old": {"type": "string"}}}, {"properties": {"new": {"type": "string"}}}]}}}`

var editorHints = validate.Hints{Tool: "edit", Aliases: []validate.Alias{
	{Path: []string{"edits", "*"}, Name: "before", Key: "old"},
	{Name: "changes", Key: "edits"},
	{Name: "file", Key: "path"},
	{Name: "filename", Key: "path"},
}}

func describe(repairs []validate.Repair) string {
	var words []string
	for _, r := range repairs {
		words = append(words, string(r.Kind)+r.Pointer)
	}
	return strings.Join(words, " ")
}

func TestRepairs(t *testing.T) {
	const plain = `{"path": "a"}`
	for _, c := range []struct{ text, want, repairs string }{
		{" {\"path\" : \"\\u0061</tool_call>\"}\n", " {\"path\" : \"\\u0061</tool_call>\"}\n", ""},

		{"```json\r\n" + plain + "\r\n```\r\n", plain, "code_fence"},
		{"```" + plain + "```", plain, "code_fence"},
		{"```JSON\n" + plain, plain, "code_fence"},
		{"Here it is:\n```json\n" + plain + "\n```\nAnything else?", plain, "code_fence"},
		{"```json\n" + plain + "\n```\nAnything else?", plain, "code_fence"},
		{"```json\n{\"path\": \"```\"}\n```", "{\"path\": \"```\"}", "code_fence"},

		{plain + "\n</tool_call>", plain, "call_markup"},
		{"<tool_call>\n" + `{"name": "edit", "arguments": ` + plain + "}\n</tool_call>", `{"path":"a"}`, "call_markup"},
		{`<|python_tag|>{"name": "edit", "parameters": ` + plain + `}<|eom_id|>`, `{"path":"a"}`, "call_markup"},
		{"<tool_call>\n<function=edit>\n" + plain + "\n</function>\n</tool_call>", plain, "call_markup"},
		{"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>edit\n```json\n" + plain + "\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>", plain, "call_markup code_fence"},
		{"<｜tool▁call▁begin｜>edit<｜tool▁sep｜>" + plain + "<｜tool▁call▁end｜>", plain, "call_markup"},
		{"<|channel|>commentary to=functions.edit <|constrain|>json<|message|>" + plain + "<|call|>", plain, "call_markup"},
		{" to=functions.edit<|channel|>commentary json<|message|>" + plain, plain, "call_markup"},
		{`{"path": "a</function>", "mode": "insert\n</parameter>\n</function>\n"}`, `{"path":"a</function>","mode":"insert"}`, "call_markup/mode"},

		{`{"path": "\u{1F600}\U0001F600\U00E9 \u+00e9"}`, `{"path": "😀😀é é"}`, "unicode_escape/path"},
		{`{"edits": [{"old": "\"\\u{41}", "new": "\ud83dude00\ud83d\\ude00"}], "p\u{61}th": "\u{22}"}`,
			`{"edits": [{"old": "\"\\u{41}", "new": "😀😀"}], "path": "\""}`, "unicode_escape/edits/0/new unicode_escape/path"},
		{`{"name": "edit", "arguments": {"path": "\u{e9}"}}`, `{"path":"é"}`, "call_markup unicode_escape/path"},

		{`{"limit": 1.50e0, "file": "a", "changes": [{}, {"before": "x"}]}`, `{"limit":1.50e0,"path":"a","edits":[{},{"old":"x"}]}`,
			"alias/edits alias/path alias/edits/1/old"},
		{`{"file": "a", "path": "a"}`, `{"path":"a"}`, "invented_key/file"},
		{`{"edits": [{"new": "y", "old": "x", "unique": true}], "before": 1, "path": "a"}`, `{"edits":[{"new":"y","old":"x"}],"path":"a"}`,
			"invented_key/edits/0/unique invented_key/before"},
	} {
		got := compile(t, editor, validate.Closed).Receive(t.Context(), c.text, editorHints)
		if got.Text != c.want || describe(got.Repairs) != c.repairs || got.Problems != nil {
			t.Errorf("%s\n got %+v\nwant %s with %s", c.text, got, c.want, c.repairs)
		}
	}
}

func TestNothingIsGuessed(t *testing.T) {
	for name, text := range map[string]string{
		"a type":                   `{"path": "a", "limit": "3"}`,
		"a near member of an enum": `{"path": "a", "mode": "Insert"}`,
		"a missing value":          `{}`,
		"the rest of a text":       `{"path": "a"`,
		"the end of a string":      `{"path": "a</tool_call>`,
		"a repeated key":           `{"path": "a", "path": "b"}`,
		"one of two fences":        "```json\n{\"path\": \"a\"}\n```\nor\n```json\n{\"path\": \"b\"}\n```",
		"a fence or the prose":     "{\"path\": \"b\"} or\n```json\n{\"path\": \"a\"}\n```",
		"a loop of fences":         "Here:\n```json\n{\"path\": \"a\"}" + strings.Repeat("\n```", 5000),
		"one of two calls":         `<tool_call>{"path": "a"}</tool_call><tool_call>{"path": "b"}</tool_call>`,
		"another tool's markup":    `<function=edit2>{"path": "a"}</function>`,
		"another tool's fence":     "<｜tool▁call▁begin｜>function<｜tool▁sep｜>remove\n```json\n{\"path\": \"a\"}\n```",
		"an alias or its key":      `{"file": "a", "path": "b"}`,
		"one of two aliases":       `{"file": "a", "filename": "b"}`,
		"a misspelt key":           `{"path": "a", "dryRun": true}`,
		"a wrapped key":            `{"path": "a", "settings": {"dry_run": true}}`,
		"a swallowed parameter":    `{"path": "a", "mode": "insert</parameter><parameter=limit>3"}`,
		"half a pair":              `{"path": "\ud83d"}`,
		"missing digits":           `{"path": "\ue9"}`,
		"a byte or a character":    `{"path": "\xc3\xa9"}`,
		"a backslash":              `{"path": "C:\Users"}`,
		"no character":             `{"path": "\u{110000}"}`,
	} {
		got := compile(t, editor, validate.Closed).Receive(t.Context(), text, editorHints)
		if got.Problems == nil || got.Repairs != nil || got.Text != text {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestInventedKeysUnderChoices(t *testing.T) {
	const either = `{"anyOf": [{"properties": {"a": {"type": "integer"}}}, {"properties": {"b": {}}}, {"type": "null"}]}`
	for _, c := range []struct {
		schema, text, want string
		valid              bool
	}{
		{pets, `{"tricks":[],"kind":"cat","x":1}`, `{"kind":"cat"}`, true},
		{pets, `{"kind":"owl","lives":1}`, `{"kind":"owl","lives":1}`, false},
		{either, `{"a":1,"x":1}`, `{"a":1}`, true},
		{either, `{"a":1,"b":1}`, `{"a":1,"b":1}`, false},
		{either, `{"a":"wrong"}`, `{"a":"wrong"}`, false},
		{`{"properties": {"a": false}}`, `{"a":1}`, `{"a":1}`, false},
		{`{"properties": {"a": {}}, "unevaluatedProperties": false}`, `{"a":1,"x":1}`, `{"a":1}`, true},
		{`{"properties": {"a": {}}}`, `{"name":"other","arguments":{"b":1}}`, `{"name":"other","arguments":{"b":1}}`, false},
		{`{"properties": {"name": {}, "arguments": {"type": "array"}}}`, `{"name":"f","arguments":{}}`, `{"name":"f","arguments":{}}`, false},
	} {
		got := compile(t, c.schema, validate.Closed).Receive(t.Context(), c.text, validate.Hints{Tool: "f"})
		if got.Text != c.want || (got.Problems == nil) != c.valid {
			t.Errorf("%s against %s: got %+v, want %s", c.text, c.schema, got, c.want)
		}
	}
}

func TestAnAliasNeverOverrulesTheSchema(t *testing.T) {
	for _, c := range []struct{ schema, text, want, repairs string }{
		{`{"properties": {"file": {}}}`, `{"file":"a","x":1}`, `{"file":"a"}`, "invented_key/x"},
		{`{"properties": {"file": {}, "path": {}}}`, `{"file":"a","x":1}`, `{"file":"a"}`, "invented_key/x"},
		{`{"properties": {"url": {}}}`, `{"file":"a"}`, `{}`, "invented_key/file"},
		{`{"properties": {"edits": {"items": {"properties": {"before": {}, "old": {}}}}}}`,
			`{"changes":[{"before":1}]}`, `{"edits":[{"before":1}]}`, "alias/edits"},
	} {
		got := compile(t, c.schema, validate.Closed).Receive(t.Context(), c.text, editorHints)
		if got.Text != c.want || describe(got.Repairs) != c.repairs || got.Problems != nil {
			t.Errorf("%s against %s: got %+v, want %s with %s", c.text, c.schema, got, c.want, c.repairs)
		}
	}
}

func TestAnswers(t *testing.T) {
	s := compile(t, `{"properties": {"inner": {"additionalProperties": false}}}`, validate.Open)
	got := s.Receive(t.Context(), `<|channel|>final<|message|>{"free": 1, "inner": {"x": 1}}<|return|>`, validate.Hints{})
	if got.Text != `{"free":1,"inner":{}}` || describe(got.Repairs) != "call_markup invented_key/inner/x" {
		t.Errorf("got %+v", got)
	}
	if got := s.Receive(t.Context(), `<tool_call>{"name": "f", "arguments": {}}</tool_call>`, validate.Hints{}); got.Problems == nil {
		t.Errorf("a call became an answer: %+v", got)
	}
}

func TestTooManyRepairs(t *testing.T) {
	for count, valid := range map[int]bool{1000: true, 1001: false} {
		text := fmt.Sprintf(`{"path": "a", "edits": [%s{}]}`, strings.Repeat(`{"x": 1},`, count))
		got := compile(t, editor, validate.Closed).Receive(t.Context(), text, editorHints)
		if (got.Problems == nil) != valid || valid && len(got.Repairs) != count || !valid && got.Text != text {
			t.Errorf("%d keys: %d repairs, and %v", count, len(got.Repairs), got.Problems)
		}
	}
}

package randomwalk

import (
	"regexp"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
)

func TestExplorerFinishes(t *testing.T) {
	const tools = `"tool_choice": "required", "tools": [{"name": "f", "parameters": {"properties": {"a": {"type": "string"},
		"b": {"items": {"type": "integer"}, "type": "array"}}, "required": ["a", "b"]}}]}`
	think := grammar.Options{Think: grammar.Think{End: "[done]"}}
	v := testvocab.Small()
	for _, c := range []struct {
		spec grammar.Spec
		want string
	}{
		{grammar.Spec{Kind: grammar.Regex, Text: `[a-z ]*THE_END`}, `^[a-z ]*THE_END$`},
		{grammar.Spec{Kind: grammar.Regex, Text: `[a-z]{600}[一-龥]{3}`}, `^[a-z]{600}[一-龥]{3}$`},
		{grammar.Spec{Kind: grammar.Choice, Text: `["", "é", "no"]`}, `^(|é|no)$`},
		{grammar.Spec{Kind: grammar.GBNF, Text: `root ::= "a" root root root "b" | "c"`}, `^(c|a[abc]*b)$`},
		{grammar.Spec{Kind: grammar.GBNF, Text: `root ::= "(" root ")" | root "+" root | "[" root "," root "]" | [0-9]+`}, `[])0-9]$`},
		{grammar.Spec{Kind: grammar.Lark, Text: `start: /[a-z]+/ <|begin|> /[0-9]+/`}, `^[a-z]+<\|begin\|>[0-9]+$`},
		{grammar.Spec{Kind: grammar.JSONSchema, Text: `{"type": "object", "required": ["key"]}`, Options: think}, `(?s)\[done\].*"key"`},
		{grammar.Spec{Kind: grammar.Tools, Text: `{"format": "hermes", ` + tools}, `</tool_call>$`},
		{grammar.Spec{Kind: grammar.Tools, Text: `{"format": "qwen3-coder", ` + tools}, `</tool_call>$`},
	} {
		source, err := grammar.Parse(c.spec)
		if err != nil {
			t.Fatal(err)
		}
		g, err := grammar.NewCompiler(v, 0).Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		explorer, outputs := NewExplorer(v, g.Start(), c.spec, 1), map[string]bool{}
		for range 10 {
			text, err := explorer.Walk()
			if outputs[text] = true; err != nil || !regexp.MustCompile(c.want).MatchString(text) {
				t.Fatalf("%s: got %q, %v", c.spec.Text, text, err)
			}
		}
		if len(outputs) < 2 {
			t.Errorf("%s: every walk gave the same output", c.spec.Text)
		}
	}
}

func TestHowAGrammarIsSavedDoesNotChangeItsOutputs(t *testing.T) {
	v, outputs := testvocab.Small(), map[string]bool{}
	for _, text := range []string{"root ::= x x\nx ::= [a-z]{9}", "\uFEFFroot ::= x x \r\n\r\nx ::= [a-z]{9}\r\n"} {
		spec := grammar.Spec{Kind: grammar.GBNF, Text: text}
		source, err := grammar.Parse(spec)
		if err != nil {
			t.Fatal(err)
		}
		g, err := grammar.NewCompiler(v, 0).Compile(source)
		if err != nil {
			t.Fatal(err)
		}
		output, err := NewExplorer(v, g.Start(), spec, 1).Walk()
		if err != nil {
			t.Fatal(err)
		}
		outputs[output] = true
	}
	if len(outputs) != 1 {
		t.Errorf("got %v, want one output", outputs)
	}
}

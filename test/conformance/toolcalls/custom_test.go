package toolcalls

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/spec/toolformat"
	"logitgate/internal/testkit/testvocab"
)

// customSpec has one custom tool, whose calls are its bare arguments in a style, after "@t".
func customSpec(style, syntax, definition string) grammar.Spec {
	text, _ := json.Marshal(object{ // maps of strings always have a JSON form
		"tools":       []object{{"type": "custom", "name": "t", "format": object{"type": "grammar", "syntax": syntax, "definition": definition}}},
		"format":      object{"triggers": []string{"@"}, "call": object{"begin": "@{name}", "style": style}},
		"tool_choice": "required",
	})
	return grammar.Spec{Kind: grammar.Tools, Text: string(text)}
}

const nestedQuotes = `start: "(" start ")" | "\"" /[a-z\n]*/ "\""`

func TestCustomTools(t *testing.T) {
	m := newModel(testvocab.Small())
	for _, c := range []struct {
		style, syntax, definition string
		valid, invalid            []string
	}{
		{
			"json", "lark", nestedQuotes,
			[]string{`{"input": "((\"a\nb\"))"}`, `{"input":"\"\""}`},
			[]string{`{"input": "(\"a\""}`, `{"input": ""a""}`, "{\"input\": \"\\\"\n\\\"\"}", `{}`},
		},
		{"json", "regex", `^\\[^a]$`, []string{`{"input": "\\\t"}`, `{"input": "\\é"}`}, []string{`{"input": "\\a"}`, `{"input": "\\\"}`}},
		{"pythonic", "lark", nestedQuotes, []string{`input="(\"a\n\")"`}, []string{`input="("a")"`}},
		{
			"qwen_xml", "lark", "start: \"#\" line+\nline: /.*/ \"\\n\"",
			[]string{"<parameter=input>\n#\"a\"\n<b>\n\n</parameter>\n"},
			[]string{"<parameter=input>\n#a\n</parameter>\n", "<parameter=input>\n#</parameter>\n\n</parameter>"},
		},
		{
			"json", "lark", `start: %regex {"substring_chars": "a\"b\n"}`,
			[]string{`{"input": "\"b\n"}`}, []string{`{"input": "a"b"}`, `{"input": "n"}`, `{"input": "a\"}`},
		},
		{
			"qwen_xml", "lark", nestedQuotes,
			[]string{"<parameter=input>\n((\"a\n\"))\n</parameter>"}, []string{"<parameter=input>\n((\"a\")\n</parameter>"},
		},
		{"glm_xml", "regex", "[0-9]+", []string{"\n<arg_key>input</arg_key>\n<arg_value>12</arg_value>"}, []string{""}},
		{"gemma", "regex", ".*", []string{`{input:<|"|>a"<|"|>}`}, []string{`{input:<|"|>a<|"|><|"|>}`}},
		{"cohere_xml", "regex", "a", []string{`<cofl:value name="input" type="raw">a</cofl:value>`}, nil},
	} {
		spec := customSpec(c.style, c.syntax, c.definition)
		tag, err := grammar.PrintTools(spec.Text, m.Vocabulary)
		if err != nil {
			t.Fatal(err)
		}
		for _, spec := range []grammar.Spec{spec, {Kind: grammar.StructuralTag, Text: tag}} {
			start := m.compile(t, spec).Start()
			for i, text := range append(c.valid, c.invalid...) {
				if valid := i < len(c.valid); m.accepts(t, start, m.tokens(t, "@t"+text)) != valid {
					t.Errorf("%s: the verdict on %q is not %v", spec.Text, text, valid)
				}
			}
		}
	}
}

func TestCustomInputsMatchOnceTheyAreUnescaped(t *testing.T) {
	m, random := wordModel(t, []string{`\n`, `\"`, `\\`, `\u0001`, "é"}, nil), rand.New(rand.NewPCG(1, 2))
	for _, pattern := range []string{`[^a-z]{1,4}`, `(?s).{2}"\\`, `("|\\n|\n)+`, `[\x00-\x22]{3}`} {
		start, whole := m.compile(t, customSpec("json", "regex", pattern)).Start(), regexp.MustCompile("^(?:"+pattern+")$")
		for range 30 {
			text := strings.TrimPrefix(m.walk(t, start, random), "@t")
			var arguments struct{ Input string }
			if err := json.Unmarshal([]byte(text), &arguments); err != nil || !whole.MatchString(arguments.Input) {
				t.Errorf("%s: got %s, %v", pattern, text, err)
			}
		}
	}
}

// The object around a grammar is spelled apart from those of schemas, and must agree with them.
func TestCustomInputsAreArgumentsInEveryFormat(t *testing.T) {
	m, random := wordModel(t, nil, nil), rand.New(rand.NewPCG(1, 2))
	for _, format := range toolformat.All() {
		start := func(more string) grammar.Matcher {
			return m.compile(t, grammar.Spec{Kind: grammar.Tools, Text: `{"format": "` + format.Name + `", "tool_choice": "required",
				"max_tool_calls": 1, "reasoning": false, "tools": [{"type": "custom", "name": "t"` + more + `}]}`}).Start()
		}
		narrow, anyText := start(`, "format": {"type": "grammar", "syntax": "regex", "definition": "a[\"<\\n]{0,3}b"}`), start("")
		for range 3 {
			text := m.walk(t, narrow, random)
			if end, ok := anyText.AfterText([]byte(text)); !ok || !end.Accepting() {
				t.Errorf("%s: %q is no call with one string", format.Name, text)
			}
		}
	}
}

func TestCustomGrammarsThatAStringCannotHold(t *testing.T) {
	m := newModel(testvocab.Small())
	for want, spec := range map[string]grammar.Spec{
		"no max_tokens": customSpec("qwen_xml", "lark", "start: a \"!\"\na[max_tokens=3]: /.+/"),
		"longest match": customSpec("glm_xml", "lark", "start: /a+/ /a+/"),
		"%json":         customSpec("json", "lark", `start: %json {"type": "null"}`),
		`\b`:            customSpec("json", "regex", `a\b\s`),
	} {
		source, err := grammar.Parse(spec)
		if err == nil {
			_, err = m.compiler.Compile(source)
		}
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "/tools/0/format/definition") {
			t.Errorf("%s: got %v", spec.Text, err)
		}
	}
}

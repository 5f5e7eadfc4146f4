package tools

import (
	"fmt"
	"strings"
	"testing"

	"logitgate/grammar/internal/frontend/structural"
	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/cfg/cfgtest"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/testkit/testvocab"
)

// Detection needs a machine, so test/conformance/toolcalls tests it.
var (
	detector = NewDetector(nil)
	frontEnd = cfgtest.FrontEnd(detector.Parse)
)

const (
	twoTools = `"tools": [{"type": "function", "name": "g"},
		{"type": "function", "function": {"name": "f", "parameters": {"properties": {"a": {"type": "integer"}}}}}]`
	terse = `{"triggers": ["@"], "calls": {"separator": ";"}, "call": {"begin": "@{name}", "end": "."}}`
)

func spec(format, more string) string { return `{` + twoTools + `, "format": ` + format + more + `}` }

func language(more string, valid []string, invalid ...string) cfgtest.Language {
	return cfgtest.Language{Spec: spec(terse, more), Valid: valid, Invalid: invalid}
}

var languages = []cfgtest.Language{
	language("", []string{"", "hi", `hi@f{"a":1}.;@g{}.`}, "@", "@h{}.", "@g{}.hi", `@f{"b":1}.`, "@f1.", `@g{"a":1}.`),
	language(`, "tool_choice": "required"`, []string{"@g{}.", "@g{}.;@g{}."}, "", "hi@g{}."),
	language(`, "tool_choice": "none"`, []string{"hi"}, "@g{}."),
	language(`, "tool_choice": {"type": "function", "function": {"name": "g"}}`, []string{"@g{}."}, "", "@f{}.", "@g{}.;@g{}."),
	language(`, "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "function", "name": "g"}, {"type": "mcp"}]}`,
		[]string{"hi", "@g{}.;@g{}."}, "@f{}."),
	language(`, "tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [{"function": {"name": "f"}}]}}`,
		[]string{"@f{}.;@f{}."}, "hi", "@g{}."),
	{
		Spec: `{"format": ` + terse + `, "tools": [{"type": "web_search_preview"}, {"type": "custom", "custom": {"name": "t"}},
			{"type": "custom", "name": "s", "input_schema": {"properties": {"a": {}}}}]}`,
		Valid:   []string{`@t{"input":"a\n"}.`, `@s{"a":1}.`},
		Invalid: []string{"@t{}.", `@t{"input":1}.`, "@web_search_preview{}."},
	},
	{
		Spec: `{"tools": [{"name": "g"}], "format": {"triggers": [], "opening": "!",
			"calls": {"first": true, "begin": "[", "separator": [",", ";"], "end": "]"},
			"call": {"begin": "{index}{name}:{id}={name}", "id": "[a-c]", "end": "{blanks}"}}}`,
		Valid:   []string{"", "a [b]", "[1g:a=g{}]", "![12g:a=g{} \n;3g:c=g{},4g:b=g{}]"},
		Invalid: []string{"[b]", " [b]", "[g:a=g{}]", "[1g:d=g{}]", "[1g:a=g{},]"},
	},
	language(`, "parallel_tool_calls": false`, []string{"@g{}."}, "@g{}.;@g{}."),
	language(`, "max_tool_calls": 2`, []string{"@g{}.", "@g{}.;@f{}."}, "@g{}.;@g{}.;@g{}."),
	language(`, "arguments": {"objects": "open"}`, []string{`@f{"b":1}.`}, `@g{"b":1}.`),
	language(`, "response_schema": {"type": "integer"}`, []string{"1", "@g{}."}, "", "hi", "hi@g{}.", "@g{}.1"),
	language(`, "response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": {"const": 1}}}, "tool_choice": "none"`,
		[]string{"1"}, "2", "@g{}."),
	language(`, "response_format": {"type": "json_object"}`, []string{`{"x":1}`, "@g{}."}, "1"),
	language(`, "response_format": {"type": "text"}`, []string{"hi"}, "@"),
}

func ExampleDetector_Parse() {
	fmt.Print(frontEnd.Print(`{"format": "hermes", "parallel_tool_calls": false, "response_schema": {"type": "boolean"},
		"tools": [{"name": "f", "parameters": {"properties": {"a": {"type": "integer"}}}}]}`))
	// Output:
	// start = "<tool_call>\n{\"name\": \"f\", \"arguments\": " json1 "" "}\n</tool_call>" [\t\n\r ]{0,12} | json2
	//
	// json1 =
	//   | object
	//       "a"?: integer
	//
	// json2 = false | true
}

func TestLanguages(t *testing.T) { frontEnd.CheckLanguages(t, languages) }

func TestPrintedTagMeansTheSame(t *testing.T) {
	thinking := cfgtest.Language{
		Spec:    spec(`"qwen3"`, `, "response_schema": {"const": 1}`),
		Valid:   []string{"1", "<think>hm</think>\n\n1"},
		Invalid: []string{"<think>1", "hm</think>1"},
	}
	for _, l := range append([]cfgtest.Language{thinking}, languages...) {
		var err error
		if l.Spec, err = detector.Print(l.Spec, testvocab.Small()); err != nil {
			t.Fatal(err)
		}
		cfgtest.FrontEnd(structural.Parse).CheckLanguages(t, []cfgtest.Language{l})
	}
}

func TestRefusals(t *testing.T) {
	var refusals []cfgtest.Refusal
	add := func(cause refusal.Cause, spec, message string) {
		refusals = append(refusals, cfgtest.Refusal{Spec: spec, Cause: cause, Message: message})
	}
	add(refusal.Malformed, `{}`, `"tools" is missing`)
	add(refusal.Malformed, `[{"name": "f"}]`, "no chat template: set \"format\" to one of apertus, ")
	add(refusal.Unsupported, spec(`"morse"`, ""), `/format: "morse" is not one of apertus,`)
	add(refusal.Unsupported, spec(terse, `, "toolchoice": "none"`), "/toolchoice: unknown member")
	add(refusal.Malformed, spec(terse, `, "tool_choice": {"name": "h"}`), `/tool_choice/name: no tool is named "h"`)
	add(refusal.Malformed, spec(terse, `, "max_tool_calls": 0`), "/max_tool_calls: expected an integer from 1")
	add(refusal.Malformed, spec(terse, `, "response_schema": {"type": 1}`), "/response_schema/type: ")
	add(refusal.Unsupported, spec(terse, `, "reasoning": true`), "/reasoning: the format has no markers")
	add(refusal.Unsupported, spec(`"harmony"`, `, "reasoning": {"max_tokens": 9}`), "/reasoning/max_tokens: ")
	add(refusal.Malformed, `{"tools": [], "tool_choice": "required"}`, "there are no tools")
	add(refusal.Malformed, `{"tools": [{"name": "f"}, {"name": "f"}]}`, `/tools/1/name: two tools are named "f"`)
	add(refusal.Malformed, `{"tools": [{"name": "a\"b"}]}`, "/tools/0/name: a tool's name")
	add(refusal.Unsupported, `{"tools": [{"type": "funtion", "name": "f"}]}`, `/tools/0/type: "funtion"`)
	add(refusal.Malformed, `{"tools": [{"name": "f", "parameters": {"type": "string"}}]}`, "must be an object")
	add(refusal.Malformed, `{"tools": [{"name": "f", "parameters": {"days": "how many"}}]}`, `"days" is not a keyword`)
	add(refusal.Malformed, `[{"name": "f", "parameters": {}, "inputSchema": {}}]`, "already has a schema")
	add(refusal.Malformed, spec(`{"triggers": ["@"], "call": {"begin": "@"}}`, ""), "/format/call/begin: the begin of a call must hold {name}")
	add(refusal.Malformed, spec(`{"triggers": ["#"], "call": {"begin": "@{name}"}}`, ""), "starts with no trigger")
	add(refusal.Malformed, spec(`{"triggers": ["@@"], "call": {"begin": "@@{name}"}}`, ""), "would overlap")
	add(refusal.Unsupported, `[{"name": "f"}, {"type": "namespace", "tools": []}]`, `/1/type: "namespace"`)
	add(refusal.Malformed, `{"tools": [{"type": "web_search"}], "tool_choice": "required"}`, "there are no tools")
	add(refusal.Unsupported, `{"tools": [{"type": "web_search"}], "tool_choice": {"type": "web_search"}}`, "/tool_choice/type: ")
	add(refusal.Malformed, spec(terse, `, "tool_choice": {"type": "allowed_tools", "tools": [{"name": "h"}]}`), "/tool_choice/tools/0/name: no tool")
	add(refusal.Malformed, `[{"type": "custom", "name": "f", "format": {"type": "grammar", "syntax": "regex", "definition": "("}}]`,
		"/0/format/definition: ")
	add(refusal.Unsupported, `[{"type": "custom", "name": "f", "format": {"type": "text", "definition": "a"}}]`, "/0/format/definition: unknown")
	add(refusal.Unsupported, `[{"googleSearch": {}}, {"name": "f"}]`, "/0/googleSearch: unknown member")
	add(refusal.Unsupported, `[{"name": "f", "schema": {"type": "object"}}]`, "/0/schema: unknown member")
	add(refusal.Unsupported, `[{"functionDeclarations": [{"name": "f"}]}]`, "/0/functionDeclarations: unknown member")
	add(refusal.Unsupported, `[{"function": {"name": "f", "params": {}}}]`, "/0/function/params: unknown member")
	add(refusal.Malformed, `[1]`, "/0: expected a tool")
	add(refusal.Malformed, `[{"parameters": {}}]`, `/0: "name" is missing`)
	add(refusal.Unsupported, spec(`{"triggers": ["@"], "call": {"begin": "@{name}"}, "markup": {"sign": []}}`, ""), "/format/markup/sign: unknown member")
	add(refusal.TooLarge, manyTools(maxTools+1), "the limit is")
	frontEnd.CheckRefusals(t, refusals)
}

func TestHostedToolsAreNoted(t *testing.T) {
	q, err := detector.parse(`[{"name": "f"}, {"type": "web_search_20250305", "name": "web_search"}]`, nil)
	if err != nil || len(q.tools) != 1 || len(q.notes) != 1 || !strings.HasSuffix(q.notes[0].Pointer, "/1") {
		t.Errorf("got %+v, %v", q, err)
	}
}

func TestDigests(t *testing.T) {
	frontEnd.CheckDigests(t, [][]string{
		{`[{"name": "f"}]`, `{"tools": [{"function": {"name": "f", "description": "d", "strict": true}}], "tool_choice": "auto"}`},
		{`[{"name": "g"}]`},
		{
			`[{"name": "f", "parameters": {"required": ["a"]}}]`,
			`[{"name": "f", "input_schema": {"required": ["a"]}, "cache_control": {"type": "ephemeral"}}]`,
			`[{"name": "f", "title": "F", "inputSchema": {"required": ["a"]}, "outputSchema": {}, "annotations": {"readOnlyHint": true}}]`,
		},
		{spec(terse, ""), spec(terse, `, "reasoning": null`)},
		{spec(terse, `, "reasoning": false`)},
		{spec(terse, `, "response_schema": {}`)},
		{spec(terse, `, "arguments": {"order": "declared"}`)},
		{spec(`"qwen3"`, "")},
		{spec(`"hermes"`, "")},
	})
}

func TestReasoning(t *testing.T) {
	for text, want := range map[string]string{
		spec(`"qwen3"`, ""): "<think> </think> 0",
		spec(`"qwen3"`, `, "reasoning": {"max_tokens": 9}`): "<think> </think> 9",
		spec(`"qwen3"`, `, "reasoning": false`):             "  0",
		spec(`"hermes"`, ""):                                "  0",
		spec(`"harmony"`, ""):                               "  0",
	} {
		q, err := detector.parse(text, nil)
		if err != nil {
			t.Fatal(err)
		}
		if start, end, most := q.Reasoning(testvocab.Small()); fmt.Sprint(start+" "+end+" ", most) != want {
			t.Errorf("%s: got %q, %q, %d", text, start, end, most)
		}
	}
}

func manyTools(count int) string {
	var tools []string
	for i := range count {
		tools = append(tools, fmt.Sprintf(`{"name": "tool_%d", "parameters": {"type": "object", "required": ["a%[1]d"],
			"properties": {"a%[1]d": {"type": "string"}, "b": {"type": "integer"}, "c": {"enum": ["x", "y"]}}}}`, i))
	}
	return `{"tools": [` + strings.Join(tools, ",") + `], "format": "qwen3"}`
}

func BenchmarkHundredTools(b *testing.B) {
	builder := &cfg.Builder{Exprs: regular.NewStore(64 << 20), Vocabulary: testvocab.Small()}
	for _, name := range []string{"qwen3", "qwen3-coder", "harmony"} {
		text := strings.Replace(manyTools(100), "qwen3", name, 1)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				source, err := detector.Parse(text, nil)
				if err == nil {
					_, err = source.Lower(builder)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func FuzzParse(f *testing.F) {
	for _, name := range formatNames() {
		f.Add(spec(`"`+name+`"`, `, "reasoning": true`))
	}
	frontEnd.Fuzz(f, languages)
}

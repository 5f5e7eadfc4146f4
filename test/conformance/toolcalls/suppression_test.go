package toolcalls

import (
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
)

func TestSuppressionAndItsCure(t *testing.T) {
	t.Run("qwen3", func(t *testing.T) { checkCure(t, newModel(testvocab.Corpus(t, "qwen3")), "<tool_call>", "") })
	t.Run("small", func(t *testing.T) {
		format := `, "format": {"triggers": ["<|begin|>"], "call": {"begin": "<|begin|>{name}"}}`
		checkCure(t, newModel(testvocab.Small()), testvocab.Special, format)
	})
}

func checkCure(t *testing.T, m model, spelling, format string) {
	marker, ok := m.Added(spelling)
	if !ok {
		t.Fatalf("%s is not a token", spelling)
	}
	if allows(t, m.compile(t, grammar.Spec{Kind: grammar.JSONSchema, Text: responseSchema}).Start(), marker) {
		t.Errorf("the response schema alone allows %s", spelling)
	}
	start := m.compile(t, toolsSpec(withSchema+format)).Start()
	if !allows(t, start, marker) || !allows(t, start, m.tokens(t, "{")...) {
		t.Errorf("tools with a response schema must allow both %s and {", spelling)
	}
	allowed, err := start.Mask()
	if err != nil {
		t.Fatal(err)
	}
	const thinkStart = "<think>"
	for token := range int32(m.Size()) {
		text := string(m.Bytes(token))
		if allowed.Has(token) && text[0] != '{' && !strings.HasPrefix(spelling, text) && !strings.HasPrefix(thinkStart, text) {
			t.Errorf("%q is allowed, which starts no call, answer or reasoning", text)
		}
	}
}

func TestThePromptDecidesWhetherReasoningHasBegun(t *testing.T) {
	m := newModel(testvocab.Small())
	g := m.compile(t, toolsSpec(withSchema+`, "format": "qwen3", "reasoning": {"max_tokens": 4}`))
	for _, test := range []struct {
		prompt, output string
		valid          bool
	}{
		{"assistant\n", `<think>hm</think> {"answer": ""}`, true},
		{"assistant\n", `hm</think> {"answer": ""}`, false},
		{"<think>\n", `hm</think> {"answer": ""}`, true},
		{"<think>\n", `hmhmhm</think> {"answer": ""}`, false},
		{"<think></think>\n\n", `{"answer": ""}`, true},
		{"<think></think>\n\n", `<think>hm</think> {"answer": ""}`, false},
	} {
		if m.accepts(t, g.StartAfter(m.tokens(t, test.prompt)), m.tokens(t, test.output)) != test.valid {
			t.Errorf("%+v", test)
		}
	}
}

func TestExcludesInJSON(t *testing.T) {
	m := newModel(testvocab.Small())
	start := m.compile(t, grammar.Spec{Kind: grammar.StructuralTag, Text: `{"type": "json_schema", "excludes": ["<|", "x.y"],
		"closed_objects": true, "json_schema": {"properties": {"a": {"type": "string"}, 
			"b": {"additionalProperties": true, "items": {"additionalProperties": true}}, "d": {"items": {"properties": {"e": {}}}}}}}`}).Start()
	for text, valid := range map[string]bool{
		`{"a": "x-y<", "b": [{"k": "|"}, 1]}`: true,
		`{"a": "x.y"}`:                        false,
		`{"b": [{"k": "<|"}]}`:                false,
		`{"b": {"<|": 1}}`:                    false,
		`{"d": [{"e": 1}]}`:                   true,
		`{"d": [{"c": 1}]}`:                   false,
		`{"c": 1}`:                            false,
	} {
		if m.accepts(t, start, m.tokens(t, text)) != valid {
			t.Errorf("the verdict on %s is not %v", text, valid)
		}
	}
}

func TestMarkers(t *testing.T) {
	m := newModel(testvocab.Small())
	start := func(tag string) grammar.Matcher {
		return m.compile(t, grammar.Spec{Kind: grammar.StructuralTag, Text: tag}).Start()
	}
	triggered := start(`{"type": "dispatch", "rules": [["</think>", {"type": "json_schema", "json_schema": {"type": "string"}}]]}`)
	for _, split := range []func(*testing.T, string) []int32{m.tokens, m.spelled} {
		if !m.accepts(t, triggered, split(t, `a</think>"b"c`)) || m.accepts(t, triggered, split(t, "a</think>b")) {
			t.Error("a marker must trigger, as a token or spelled")
		}
	}
	if inString := `</think>"</think>"`; !m.accepts(t, triggered, m.spelled(t, inString)) || m.accepts(t, triggered, m.tokens(t, inString)) {
		t.Error("in a JSON string a spelled marker must be data, and its token masked")
	}

	anyTokens := start(`{"type": "any_tokens", "exclude_tokens": ["</think>"]}`)
	if !m.accepts(t, anyTokens, m.tokens(t, "a<|begin|>")) || m.accepts(t, anyTokens, m.tokens(t, "a</think>")) ||
		!m.accepts(t, anyTokens, m.spelled(t, "a</think>")) {
		t.Error("any_tokens must exclude the token and nothing else")
	}

	stopped := start(`{"type": "tag", "begin": "a", "content": {"type": "const_string", "value": "b"}, "end": "<|end|>"}`)
	if !allows(t, stopped, m.tokens(t, "ab<|end|>")...) || allows(t, stopped, m.tokens(t, "a<|end|>")...) {
		t.Error("a tag must be able to end with a stop token, and only at its end")
	}
}

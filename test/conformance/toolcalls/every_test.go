package toolcalls

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/toolformat"
)

var (
	markerInFormat    = regexp.MustCompile(`<[|｜][^<>{]*>|</?[a-z_]+>|\[/?[A-Z_]+\]`)
	holdsCallOrAnswer = regexp.MustCompile(`(?s)weather.*city|write.*files|"answer"\s*:`)
)

// formatModel returns a small model in which the markers of a format are special tokens.
func formatModel(t *testing.T, format toolformat.Format) model {
	t.Helper()
	markers := markerInFormat.FindAllString(string(jsonvalue.AppendCompact(nil, format.Definition)), -1)
	markers = slices.Compact(slices.Sorted(slices.Values(markers)))
	return wordModel(t, append([]string{`{"name": `, "assistant", "\n</", "\"}", "é", "'", ")", "<escape>", "</param>", "</atem:parameter>",
		"</steptml:parameter>", "</arg_value:opensource>", "</ifm|arg_value>", "]]>"}, closers...), markers)
}

// TestWalks checks that random outputs meet no dead end, and that the printed tag accepts them.
func TestWalks(t *testing.T) {
	walks := 10
	if testing.Short() {
		walks = 2
	}
	for _, format := range toolformat.All() {
		m, random := formatModel(t, format), rand.New(rand.NewPCG(1, 2))
		for _, request := range []string{"", withSchema, required + `, "max_tool_calls": 2`} {
			spec := toolsSpec(`, "format": "` + format.Name + `"` + request)
			tag, err := grammar.PrintTools(spec.Text, m.Vocabulary)
			if err != nil {
				t.Fatal(err)
			}
			g, printed := m.compile(t, spec), m.compile(t, grammar.Spec{Kind: grammar.StructuralTag, Text: tag})
			for range walks {
				text := m.walk(t, g.Start(), random)
				if end, ok := printed.Start().AfterText([]byte(text)); !ok || !end.Accepting() {
					t.Errorf("%s%s: the printed tag rejects %q", format.Name, request, text)
				}
				if request != "" && !holdsCallOrAnswer.MatchString(text) {
					t.Errorf("%s: %q is neither a call nor the answer", format.Name, text)
				}
			}
		}
	}
}

// peerFormats gives our format for each of xgrammar's models. Harmony's tag ends with a stop token, and is left out.
var peerFormats = [][2]string{
	{"llama", "llama3"}, {"kimi", "kimi-k2"}, {"kimi_k3", "kimi-k3"}, {"deepseek_r1", "deepseek"}, {"deepseek_v3_1", "deepseek-v3.1"},
	{"deepseek_v3_2", "deepseek-v3.2"}, {"deepseek_v4", "deepseek-v4"}, {"deepseek_v4_1", "deepseek-v4.1"}, {"qwen_3", "qwen3"},
	{"qwen_3_5", "qwen3-coder"}, {"qwen_3_coder", "qwen3-coder"}, {"mimo", "mimo"}, {"minimax", "minimax"}, {"minimax_m3", "minimax-m3"},
	{"glm_4_7", "glm"}, {"gemma_4", "gemma"}, {"cohere", "cohere"}, {"exaone", "exaone"},
}

// TestFormatsTakeXGrammarsCalls draws calls from xgrammar's built-in tags, which say independently what the markers
// are. It also has xgrammar read our printed tags, as a backend of the gateway may.
func TestFormatsTakeXGrammarsCalls(t *testing.T) {
	choice := object{"type": "function", "function": object{"name": "weather"}}
	var questions []object
	for _, pair := range peerFormats {
		questions = append(questions, object{"model": pair[0], "tools": json.RawMessage(twoTools), "tool_choice": choice, "reasoning": false})
	}
	shortened := strings.NewReplacer(`"max_whitespace_cnt":null`, `"max_whitespace_cnt":0`, `"\\d+"`, `"[0-9]"`)
	for i, tag := range ask[string](t, "xgrammar", "builtin", questions) {
		m, random := wordModel(t, slices.Concat(closers, literals(t, tag)), nil), rand.New(rand.NewPCG(1, 2))
		options := grammar.Options{Order: grammar.DeclaredOrder}
		theirs := m.compile(t, grammar.Spec{Kind: grammar.StructuralTag, Text: shortened.Replace(tag), Options: options})
		spec := toolsSpec(`, "format": "` + peerFormats[i][1] + `"`)
		ours := m.compile(t, spec)
		var texts []string
		for range 10 {
			// MiniMax's prompt has opened the reasoning, and the tag closes it.
			text := strings.TrimPrefix(m.walk(t, theirs.Start(), random), "\n</think>\n\n\n\n")
			if end, ok := ours.Start().AfterText([]byte(text)); !ok || !end.Accepting() {
				t.Errorf("%s rejects %q", peerFormats[i][1], text)
			}
			if !spelledOnlyByUs.MatchString(text) {
				texts = append(texts, text)
			}
		}
		printed, err := grammar.PrintTools(spec.Text, m.Vocabulary)
		if err != nil {
			t.Fatal(err)
		}
		// xgrammar has no style of its own for MiMo.
		questions[i] = object{"tag": strings.ReplaceAll(printed, "mimo_xml", "qwen_xml"), "texts": texts}
	}
	for i, verdicts := range ask[[]bool](t, "xgrammar", "judge", questions) {
		if at := slices.Index(verdicts, false); at >= 0 {
			t.Errorf("%s: by our tag, xgrammar rejects %q", peerFormats[i][1], questions[i]["texts"].([]string)[at])
		}
	}
}

// Qwen's template writes null as None, which vLLM's parser would read as a string.
func TestNoneIsNullExceptInATagForAnEngine(t *testing.T) {
	const spec = `{"format": "qwen3-coder", "tools": [{"name": "f", "parameters": {"properties": {"n": {"type": ["integer", "null"]}}}}]}`
	const call = "<tool_call>\n<function=f>\n<parameter=n>\nNone\n</parameter>\n</function>\n</tool_call>"
	m := wordModel(t, closers, nil)
	tag, err := grammar.PrintTools(spec, m.Vocabulary)
	if err != nil {
		t.Fatal(err)
	}
	if _, ok := m.compile(t, grammar.Spec{Kind: grammar.Tools, Text: spec}).Start().AfterText([]byte(call)); !ok {
		t.Error("the tools spec refuses None")
	}
	if _, ok := m.compile(t, grammar.Spec{Kind: grammar.StructuralTag, Text: tag}).Start().AfterText([]byte(call)); ok {
		t.Error("the printed tag takes None")
	}
}

func TestAParameterThatCannotBeSpelledGetsANote(t *testing.T) {
	const tools = `"tools": [{"name": "send", "parameters": {"properties": {"from": {}, "to": {}}, "required": ["from"]}}]`
	m := wordModel(t, closers, nil)
	notes := m.compile(t, grammar.Spec{Kind: grammar.Tools, Text: `{"format": "pythonic", ` + tools + `}`}).Notes()
	if len(notes) == 0 || !strings.Contains(notes[0].Message, `cannot spell the parameter "from"`) {
		t.Errorf("the notes are %v", notes)
	}
	if notes := m.compile(t, grammar.Spec{Kind: grammar.Tools, Text: `{"format": "glm", ` + tools + `}`}).Notes(); notes != nil {
		t.Errorf("a style that can spell it has the notes %v", notes)
	}
}

func TestAToolWhoseValuesCannotBeSpelledGetsANote(t *testing.T) {
	const tools = `"tools": [{"name": "ping"}, {"name": "send", "parameters": {"properties": {"k": {"const": "</parameter>"}}, "required": ["k"]}}]`
	notes := wordModel(t, closers, nil).compile(t, grammar.Spec{Kind: grammar.Tools, Text: `{"format": "qwen3-coder", ` + tools + `}`}).Notes()
	if len(notes) != 1 || !strings.HasPrefix(notes[0].Pointer, "/tools/1") || !strings.Contains(notes[0].Message, "never called") {
		t.Errorf("the notes are %v", notes)
	}
}

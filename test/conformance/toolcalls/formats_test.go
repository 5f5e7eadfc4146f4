package toolcalls

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
)

// Why our verdict on a text is not that of xgrammar's built-in tag.
const (
	anyOrder      = "we take arguments in any order, and xgrammar by default in the declared one"
	callsAreLast  = "our output ends with its calls, and xgrammar lets free text follow"
	markerIsACall = "for us <tool_call> always starts a call, and for xgrammar only with <function= after it"
	enumNewlines  = "we read the newlines around an enum's string as the template writes them, and xgrammar any blanks"
	oneCall       = "Llama 3's template takes one call a turn, and xgrammar allows several"
	spaceInHeader = "gpt-oss writes a space before <|constrain|>, which xgrammar takes only with the recipient first"
	preamble      = "Harmony allows commentary for the user before a call, which xgrammar lacks"
	mustAnswer    = "we need an answer or a call after the analysis, and xgrammar may stop"
)

// A sample is an output under tool_choice auto without reasoning (but for Harmony), with our verdict.
type sample struct {
	text    string
	valid   bool
	differs string // from xgrammar's verdict, for this reason
}

// A family is one of our formats and xgrammar's name for it.
type family struct {
	format, peer string
	samples      []sample
	stop         string // what xgrammar's tag has at the end of a call, where we have a stop token
}

// jsonSamples are the samples of a format whose arguments are JSON.
func jsonSamples(template string, more ...sample) []sample {
	call := func(name, arguments string) string {
		return strings.NewReplacer("NAME", name, "ARGUMENTS", arguments).Replace(template)
	}
	good := call("weather", `{"city": "Zürich", "days": 2}`)
	unclosed, _, _ := strings.Cut(good, "}")
	return append(more,
		sample{good, true, ""},
		sample{call("write", `{"mode": "new", "files": [{"text": "a"}]}`), true, ""},
		sample{call("weather", weatherArguments), true, anyOrder},
		sample{call("wether", `{"city": "a"}`), false, ""},
		sample{call("weather", `{}`), false, ""},
		sample{call("weather", `{"city": 1}`), false, ""},
		sample{call("write", `{"files": [{"text": "a", "path": "b"}]}`), false, ""},
		sample{unclosed, false, ""},
	)
}

func hermesSamples() []sample {
	const call = "<tool_call>\n{\"name\": \"weather\", \"arguments\": {\"city\": \"a\"}}\n</tool_call>"
	return jsonSamples("<tool_call>\n{\"name\": \"NAME\", \"arguments\": ARGUMENTS}\n</tool_call>",
		sample{"Sunny.", true, ""}, sample{"Wait.\n" + call + "\n" + call, true, ""},
		sample{"<tool_call>?", false, ""}, sample{call + " Done.", false, callsAreLast})
}

func coderCall(name string, parameters ...string) string {
	text := "<tool_call>\n<function=" + name + ">\n"
	for pair := range slices.Chunk(parameters, 2) {
		text += "<parameter=" + pair[0] + ">\n" + pair[1] + "\n</parameter>\n"
	}
	return text + "</function>\n</tool_call>"
}

const (
	llamaCall     = `{"name": "weather", "parameters": {"city": "a"}}`
	analysis      = "<|channel|>analysis<|message|>Hm.<|end|>"
	again         = "<|start|>assistant"
	harmonyHeader = "<|channel|>commentary to=functions.weather"
	harmonyBody   = `<|message|>{"city": "a"}`
)

var families = []family{
	{format: "hermes", peer: "qwen_3", samples: hermesSamples()},
	{format: "qwen3", peer: "qwen_3", samples: hermesSamples()},
	{format: "qwen3-coder", peer: "qwen_3_coder", samples: []sample{
		{"Sunny.", true, ""},
		{"Wait.\n\n" + coderCall("weather", "city", "a \"b\"\n<c>", "days", "2"), true, ""},
		{coderCall("write", "mode", "new", "files", `[{"text": "a"}]`) + "\n" + coderCall("weather", "city", "a"), true, ""},
		{coderCall("weather", "days", "2", "city", "a"), true, anyOrder},
		{coderCall("write", "mode", " new", "files", "[]"), false, enumNewlines},
		{coderCall("write", "mode", "old", "files", "[]"), false, ""},
		{coderCall("weather", "city", "a", "days", "two"), false, ""},
		{coderCall("weather", "city", "a", "city", "b"), false, ""},
		{coderCall("weather", "city", "a", "town", "b"), false, ""},
		{coderCall("weather"), false, ""},
		{coderCall("weather", "city", "a") + " Done.", false, callsAreLast},
		{"<tool_call>?", false, markerIsACall},
	}},
	{format: "llama3", peer: "llama", samples: jsonSamples(`{"name": "NAME", "parameters": ARGUMENTS}`,
		sample{"Sunny.", true, ""}, sample{"<|python_tag|>" + llamaCall, true, ""}, sample{llamaCall + llamaCall, false, oneCall})},
	{format: "deepseek", peer: "deepseek_r1", samples: jsonSamples(
		"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>NAME\n```json\nARGUMENTS\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
		sample{"Sunny.", true, ""}, sample{"<｜tool▁calls▁begin｜><｜tool▁calls▁end｜>", false, ""})},
	{format: "deepseek-v3.1", peer: "deepseek_v3_1", samples: jsonSamples(
		"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>NAME<｜tool▁sep｜>ARGUMENTS<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
		sample{"Sunny.", true, ""})},
	{format: "harmony", peer: "harmony", stop: "<|call|>", samples: jsonSamples(
		analysis+again+"<|channel|>commentary to=functions.NAME<|constrain|>json<|message|>ARGUMENTS",
		sample{analysis + again + "<|channel|>final<|message|>Sunny.<|return|>", true, ""},
		sample{" to=functions.weather<|channel|>commentary json" + harmonyBody, true, ""},
		sample{" to=functions.weather<|channel|>commentary <|constrain|>json" + harmonyBody, true, ""},
		sample{harmonyHeader + " <|constrain|>json" + harmonyBody, true, spaceInHeader},
		sample{"<|channel|>commentary<|message|>Wait.<|end|>" + again + harmonyHeader + "<|constrain|>json" + harmonyBody, true, preamble},
		sample{"<|channel|>analysis<|message|>Hm.<|return|>", false, mustAnswer},
		sample{"Sunny.<|return|>", false, ""})},
}

var markerPattern = regexp.MustCompile(`<[|｜][^<>]*>|</?(tool_call|think)>`)

// model returns a small model in which the markers of the family's samples are special tokens.
func (f family) model(t *testing.T) model {
	markers := map[string]bool{"<think>": true, "</think>": true}
	for _, s := range f.samples {
		for _, marker := range markerPattern.FindAllString(s.text, -1) {
			markers[marker] = true
		}
	}
	return wordModel(t, []string{"</parameter>", `{"name": `, "assistant", "\n</", "\"}", "é"}, slices.Sorted(maps.Keys(markers)))
}

func (f family) spec(more string) grammar.Spec {
	return toolsSpec(`, "format": "` + f.format + `"` + more)
}

func TestFormats(t *testing.T) {
	for _, f := range families {
		t.Run(f.format, func(t *testing.T) {
			m := f.model(t)
			start := m.compile(t, f.spec("")).Start()
			for _, s := range f.samples {
				text := strings.TrimSuffix(s.text, "<|return|>") // a stop token
				if m.accepts(t, start, m.tokens(t, text)) != s.valid || m.accepts(t, start, m.spelled(t, text)) != s.valid {
					t.Errorf("the verdict on %q is not %v", s.text, s.valid)
				}
			}
		})
	}
}

func TestHarmonyAnswersInJSON(t *testing.T) {
	m := newModel(testvocab.Small())
	start := m.compile(t, toolsSpec(`, "format": "harmony"`+withSchema)).Start()
	for text, valid := range map[string]bool{
		"<|channel|>final<|message|>" + answer:                                      true,
		analysis + again + "<|channel|>final <|constrain|>json<|message|>" + answer: true,
		harmonyHeader + " <|constrain|>json" + harmonyBody:                          true,
		"<|channel|>final<|message|>Sunny.":                                         false,
	} {
		if m.accepts(t, start, m.spelled(t, text)) != valid {
			t.Errorf("the verdict on %q is not %v", text, valid)
		}
	}
}

func TestFormatsBesideXGrammar(t *testing.T) {
	var questions []object
	for _, f := range families {
		questions = append(questions, object{"model": f.peer, "tools": json.RawMessage(twoTools), "reasoning": f.format == "harmony"})
	}
	for i, tag := range ask[string](t, "xgrammar", "builtin", questions) {
		var texts []string
		for _, s := range families[i].samples {
			if !strings.HasSuffix(s.text, "<|return|>") {
				s.text += families[i].stop
			}
			texts = append(texts, s.text)
		}
		questions[i] = object{"tag": tag, "texts": texts}
	}
	for i, verdicts := range ask[[]bool](t, "xgrammar", "judge", questions) {
		for j, s := range families[i].samples {
			if (verdicts[j] != s.valid) != (s.differs != "") {
				t.Errorf("%s: xgrammar's verdict is %v on %+v", families[i].format, verdicts[j], s)
			}
		}
	}
}

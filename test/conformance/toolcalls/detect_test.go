package toolcalls

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/spec/toolformat"
	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/testvocab"
	"logitgate/vocab"
)

// withTemplate returns the small vocabulary with a chat template.
func withTemplate(t *testing.T, template string) *vocab.Vocabulary {
	t.Helper()
	dir := t.TempDir()
	if err := testvocab.WriteSmall(dir); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "chat_template.jinja"), []byte(template), 0o600); err != nil {
		t.Fatal(err)
	}
	v, err := vocab.Load(dir)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// detected returns the name of the format whose tag is that of a spec with no format, or else the refusal.
func detected(t *testing.T, v *vocab.Vocabulary) (string, error) {
	t.Helper()
	tag, err := grammar.PrintTools(toolsSpec("").Text, v)
	if err != nil {
		return "", err
	}
	for _, format := range toolformat.All() {
		if named, _ := grammar.PrintTools(toolsSpec(`, "format": "`+format.Name+`"`).Text, v); named == tag {
			return format.Name, nil
		}
	}
	t.Fatalf("no format has the tag %s", tag)
	return "", nil
}

// chatML returns a template that writes a call as given, with NAME and ARGUMENTS in it, and what surrounds all calls.
func chatML(before, call, separator, after string) string {
	call = strings.NewReplacer("NAME", "{{ c.function.name }}", "ARGUMENTS", "{{ c.function.arguments | tojson }}").Replace(call)
	return "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}{% if m.tool_calls %}" + before +
		"{% for c in m.tool_calls %}" + call + "{% if not loop.last %}{{ '" + separator + "' }}{% endif %}{% endfor %}" + after +
		"{% endif %}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
}

func TestDetection(t *testing.T) {
	const (
		item     = `{"name": "NAME", "arguments": ARGUMENTS}`
		hermes   = "<tool_call>\n" + item + "\n</tool_call>"
		kimi     = "<|tool_call_begin|>{{ c.id }}<|tool_call_argument_begin|>ARGUMENTS<|tool_call_end|>"
		pythonic = "NAME({% for k, v in c.function.arguments.items() %}{{ k }}={{ v | tojson }}{{ '' if loop.last else ', ' }}{% endfor %})"
		// Only a template that is handed the arguments as text makes JSON of this.
		pasted = `<function=NAME>{{ c.function.arguments }}</function>`
	)
	demanding := func(condition string) string {
		return "{% if not (" + condition + ") %}{{ raise_exception('No') }}{% endif %}" + chatML("", hermes, `\n`, "")
	}
	inParts := strings.Replace(demanding("messages[0].content is not string"), "m.content", "m.content | map(attribute='text') | join", 1)
	for template, want := range map[string]string{
		demanding("messages[0].role == 'system'"): "hermes",
		demanding("not messages[-1].tool_calls"):  "hermes",
		inParts:                                   "hermes",

		chatML("", hermes, `\n`, ""):                                                   "hermes",
		chatML("<think>\n\n</think>\n\n", hermes, `\n`, ""):                            "qwen3",
		chatML("", "<tool_call>"+item+"</tool_call>", "", ""):                          "exaone",
		chatML("", pasted, "", "<|eom_id|>"):                                           "functionary-v3.1",
		chatML("[TOOL_CALLS] [", item, ", ", "]"):                                      "mistral-nemo",
		chatML("<tool_calls>\n[\n    ", item, `,\n    `, "\n]\n</tool_calls>"):         "hunyuan",
		chatML("<tool_calls>\n", item, `\n`, "\n</tool_calls>"):                        "minimax-m1",
		chatML("<|tool_call|>[", item, ", ", "]"):                                      "granite",
		chatML("<|tools_prefix|>[", `{"NAME": ARGUMENTS}`, ", ", "]<|tools_suffix|>"):  "apertus",
		chatML("[", pythonic, ", ", "]"):                                               "pythonic",
		chatML("<function_calls>", pythonic, `\n`, "</function_calls>"):                "olmo3",
		chatML("[", item, ", ", "]"):                                                   "xlam",
		chatML("", `{"name": "NAME", "parameters": ARGUMENTS}`, "; ", ""):              "llama4",
		chatML("<|tool_calls_section_begin|>", kimi, "", "<|tool_calls_section_end|>"): "kimi-k2",

		// These hold a known format's markers, or a known call inside something else.
		"<tool_call></think>": "does not write calls",
		chatML("", "<tool_call>NAME: ARGUMENTS</tool_call>", "", ""): "no known format",
		chatML("<calls>", hermes, "", "</calls>"):                    "no known format",
		chatML("", hermes, "", "<done>"):                             "no known format",
		chatML("", hermes, " and ", ""):                              "no known format",

		"{% if %}":                          "cannot be read",
		"{{ raise_exception('No tools') }}": "fails on a call (No tools)",
	} {
		name, err := detected(t, withTemplate(t, template))
		if name != want && (err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "hermes, ")) {
			t.Errorf("%s: got %q, %v, want %s", template, name, err, want)
		}
	}
}

// corpusTemplates returns, by name, the chat templates of the corpora that speak of tools.
func corpusTemplates(t *testing.T) map[string]string {
	t.Helper()
	templates := map[string]string{}
	files, _ := filepath.Glob(filepath.Join(corpus.Root(t), "chat-templates", "*.jinja")) // the pattern is well-formed
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		templates[filepath.Base(file)] = string(text)
	}
	for _, name := range []string{"qwen3", "deepseek-v3"} {
		templates[name] = testvocab.Corpus(t, name).ChatTemplate()
	}
	maps.DeleteFunc(templates, func(_, template string) bool { return !strings.Contains(template, "tool") })
	return templates
}

// These match what templates put before and after a model's output: the markers of turns and roles, and
// empty reasoning.
var (
	beforeOutput = regexp.MustCompile(`(?s)^.*?(` + strings.Join([]string{
		`</(ifm\||mm:)?think(:\w+)?>\s*`, `<\|END_THINKING\|>`,
	}, "|") + `)|^.*?(` + strings.Join([]string{
		`assistant(<\|end_header_id\|>\s*(>>>)?|<\|im_middle\|>|<\|end_of_role\|>)`, `(?i:assistant)([|｜]?>|:|\n|\b)`, `\[/INST\]`, `<\|turn>model\n`, `\]~b\]ai\n`,
		`<\|CHATBOT_TOKEN\|>`, `<\|end_message\|>`,
	}, "|") + `)`)
	afterOutput = regexp.MustCompile(`(?s)(<\|(ifm\|)?(im_end|calls|eot_id|eot|call|end|end_of_text|(START|END)_OF_TURN_TOKEN|content_model_end_sampling)\|>|` +
		`<｜(end▁of▁sentence|hy_eos:\w+)｜>|</s>|<sep>|\[e~\[|</assistant>|<SPECIAL_12>|<\|tool_response>).*`)
)

// TestCorpusTemplates has Python's Jinja render other calls than those with which a format is detected.
func TestCorpusTemplates(t *testing.T) {
	weather := call("weather", `{"days": 41, "city": "São Paulo 東京"}`)
	write := call("write", `{"files": [{"text": "à la\ncarte"}, {"text": "b"}], "mode": "append"}`)
	turns := [][]object{{weather}, {write}, {write, weather}}
	broken := [][2]string{{"weather", "wether"}, {"write", "wrote"}, {"city", "town"}, {"41", "4.5"}, {"append", "prepend"}}

	// Some templates need a description of every tool and parameter.
	tools := regexp.MustCompile(`"type": "(string|integer|array)"|"enum"|"name": "write"`).ReplaceAllString(twoTools, `"description": "d", $0`)
	tools = strings.Replace(tools, `"enum"`, `"type": "string", "enum"`, 1)

	templates := corpusTemplates(t)
	var names []string
	var models []model
	var questions []object
	for _, name := range slices.Sorted(maps.Keys(templates)) {
		v := withTemplate(t, templates[name])
		format, err := detected(t, v)
		t.Logf("%s: %s %.150v", name, format, err)
		if err == nil {
			names = append(names, name)
			models = append(models, newModel(v))
			questions = append(questions, object{"template": templates[name], "tools": json.RawMessage(tools), "turns": turns})
		}
	}
	t.Logf("%d of %d are recognised", len(names), len(templates))
	if len(names)*100 < len(templates)*85 {
		t.Errorf("only %d of %d are recognised", len(names), len(templates))
	}

	for i, conversations := range ask[[]string](t, "jinja2", "calls", questions) {
		m := models[i]
		start := m.compile(t, toolsSpec("")).Start()
		if strings.Join(conversations, "") == "" {
			t.Logf("%s: transformers cannot render it", names[i])
		}
		for _, conversation := range conversations {
			output := afterOutput.ReplaceAllString(beforeOutput.ReplaceAllString(conversation, ""), "")
			// DeepSeek-V3's template leaves a list of one call open, and the turn with it.
			if output == "" || names[i] == "deepseek-v3" && strings.HasSuffix(conversation, output) {
				continue
			}
			if !m.accepts(t, start, m.tokens(t, output)) {
				t.Errorf("%s: rejected %q", names[i], output)
			}
			for _, breakage := range broken {
				text := strings.ReplaceAll(output, breakage[0], breakage[1])
				if text != output && m.accepts(t, start, m.tokens(t, text)) {
					t.Errorf("%s: accepted %q", names[i], text)
				}
			}
		}
	}
}

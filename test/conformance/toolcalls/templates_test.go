package toolcalls

import (
	"encoding/json"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
)

const (
	weatherArguments = `{"days": 2, "city": "Zürich"}`
	writeArguments   = `{"files": [{"text": "a \"quoted\"\nline"}], "mode": "new"}`
	answer           = `{"answer": "Sunny"}`
)

// breakages each spoil any valid output in which their first text occurs.
var breakages = [][2]string{
	{"weather", "wether"},
	{`"city"`, `"town"`},
	{`"days": 2`, `"days": "2"`},
	{`"days": 2`, `"days": 2, "days": 3`},
	{`, "city": "Zürich"`, ""},
	{`line"}`, `line", "path": "a"}`},
	{`"new"`, `"old"`},
	{`"answer"`, `"reply"`},
	{`{"answer"`, `Here: {"answer"`},
	{"</tool_call>", ""},
	{"</tool_call>", "</tool_call> Done."},
	{"</think>", ""},
	{"<｜tool▁calls▁end｜>", ""},
	{"<｜tool▁sep｜>", ""},
	{"```json", "```"},
}

func call(name, arguments string) object {
	return object{"type": "function", "function": object{"name": name, "arguments": arguments}}
}

// A turn is an assistant's message, with the request that it answers.
type turn struct {
	request  string
	message  object
	settings object
}

func TestRealTemplates(t *testing.T) {
	one := []object{call("weather", weatherArguments)}
	two := append([]object{call("write", writeArguments)}, one...)
	for name, turns := range map[string][]turn{
		"qwen3": {
			{withSchema, object{"content": "", "reasoning_content": "I need a tool.", "tool_calls": one}, object{}},
			{required, object{"content": "", "reasoning_content": "Two {tools}.", "tool_calls": two}, object{}},
			{withSchema, object{"content": "", "tool_calls": two}, object{"enable_thinking": false}},
			{"", object{"content": "Let me look.", "tool_calls": one}, object{"enable_thinking": false}},
			{withSchema, object{"content": answer, "reasoning_content": "I know it."}, object{}},
			{"", object{"content": "It is sunny."}, object{"enable_thinking": false}},
		},
		// This template closes the list of calls only after a second one, so it has no case of one call.
		"deepseek-v3": {
			{withSchema, object{"content": nil, "tool_calls": two}, object{}},
			{required, object{"content": nil, "tool_calls": two}, object{}},
			{withSchema, object{"content": answer}, object{}},
			{"", object{"content": "It is sunny."}, object{}},
		},
		// This template has no calls, so its format has to be named.
		"llama3.1": {{withSchema + `, "format": "llama3"`, object{"content": answer}, object{}}},
	} {
		t.Run(name, func(t *testing.T) { checkTurns(t, newModel(testvocab.Corpus(t, name)), turns) })
	}
}

func checkTurns(t *testing.T, m model, turns []turn) {
	var questions []object
	for _, turn := range turns {
		turn.message["role"], turn.settings["tools"], turn.settings["bos_token"] = "assistant", json.RawMessage(twoTools), ""
		messages := []object{{"role": "user", "content": "What is the weather in Zürich?"}, turn.message}
		questions = append(questions, object{"template": m.ChatTemplate(), "messages": messages, "settings": turn.settings})
	}
	for i, rendered := range ask[[2]string](t, "jinja2", "render", questions) {
		output, follows := strings.CutPrefix(rendered[1], rendered[0])
		if !follows {
			t.Fatalf("%q does not follow the prompt %q", rendered[1], rendered[0])
		}
		// The output ends with the template's own stop token.
		output = strings.TrimSuffix(output, "\n")
		start := m.compile(t, toolsSpec(turns[i].request)).StartAfter(m.tokens(t, rendered[0]))
		if !allows(t, start, m.tokens(t, output)...) {
			t.Errorf("rejected %q", output)
		}
		for _, breakage := range breakages {
			broken := strings.Replace(output, breakage[0], breakage[1], 1)
			if broken != output && allows(t, start, m.tokens(t, broken)...) {
				t.Errorf("accepted %q", broken)
			}
		}
	}
}

package tools

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"logitgate/internal/spec/chattemplate"
	"logitgate/internal/spec/jsonvalue"
)

// This file has a chat template render probes: turns with known calls, from which it cuts what the model would write.

const (
	probeTools = `[
		{"type": "function", "function": {"name": "probe_trip", "description": "Plans a trip.", "parameters": {
			"type": "object", "required": ["probe_city"], "properties": {
				"probe_city": {"type": "string", "description": "Where to."},
				"direct": {"type": "boolean", "description": "No changes."},
				"route": {"type": "object", "description": "The way.", "additionalProperties": {"type": "array", "items": {"type": "string"}},
					"properties": {"via": {"type": "array", "description": "Stops.", "items": {"type": "string"}}}},
				"seats": {"type": "integer", "description": "How many."}}}}},
		{"type": "function", "function": {"name": "probe_wait", "description": "Waits.", "parameters": {
			"type": "object", "required": ["minutes"], "properties": {"minutes": {"type": "integer", "description": "How long."}}}}}]`
	probeQuestion = "Probe question"
	probeAnswer   = "Probe answer"
	probeStop     = "<probe_stop>"
)

// A probeCall is a call of a probe. Its mark shows that a template has rendered its arguments.
type probeCall struct{ name, arguments, mark string }

var probeCalls = []probeCall{
	{"probe_trip", `{"probe_city": "Zürich 東京", "direct": true, "route": {"via": ["Olten", "Aarau"]}, "seats": 7391}`, "7391"},
	{"probe_wait", `{"minutes": 5824}`, "5824"},
}

// breakages each make the first call invalid: an unknown tool, a missing argument, and one of the wrong type.
var breakages = [][2]string{{"probe_trip", "probe_other"}, {"probe_city", "probe_town"}, {"7391", "73.91"}}

// A convention is one way to hand calls to a template. Templates differ in which they take.
type convention struct {
	textArguments bool   // the arguments are JSON text, and not an object
	content       string // of a message with calls, as JSON
	namedIDs      bool   // the id of a call holds the tool's name, and is all that the template writes of it
	functions     bool   // the tools are also given as JSON text, under the name "functions"
	system        bool   // the conversation opens with a system message
	parts         bool   // the content of a message is a list of parts
	results       bool   // the tools' results follow the calls
}

var conventions = []convention{
	{content: `""`},
	{content: `""`, textArguments: true},
	{content: `""`, namedIDs: true},
	{content: "null"},
	{content: "null", textArguments: true},
	{content: `""`, textArguments: true, functions: true},
	{content: `""`, system: true, results: true},
	{content: `""`, system: true, results: true, textArguments: true},
	{content: "null", system: true, results: true},
	{content: "null", system: true, results: true, textArguments: true},
	{content: "[]", system: true, parts: true},
	{content: "[]", system: true, parts: true, textArguments: true},
}

// message returns a message with a text, and with more members if any are given.
func (c convention) message(role, text, more string) string {
	content := strconv.Quote(text)
	if c.parts {
		content = fmt.Sprintf(`[{"type": "text", "text": %s}]`, content)
	}
	return fmt.Sprintf(`{"role": %q, "content": %s%s}`, role, content, more)
}

// turn returns the assistant's message with the first calls.
func (c convention) turn(count int) string {
	var calls []string
	var results string
	for i, call := range probeCalls[:count] {
		id, arguments := fmt.Sprint("probeid0", i), call.arguments
		if c.namedIDs {
			id = fmt.Sprintf("functions.%s:%d", call.name, i)
		}
		if c.textArguments {
			arguments = string(jsonvalue.AppendQuoted(nil, arguments))
		}
		calls = append(calls, fmt.Sprintf(`{"id": %q, "type": "function", "function": {"name": %q, "arguments": %s}}`,
			id, call.name, arguments))
		if c.results {
			results += "," + c.message("tool", "Done", fmt.Sprintf(`, "tool_call_id": %q, "name": %q`, id, call.name))
		}
	}
	return fmt.Sprintf(`{"role": "assistant", "content": %s, "reasoning_content": "", "tool_calls": [%s]}`,
		c.content, strings.Join(calls, ",")) + results
}

// render returns what a template writes after the question: the given turn, or with none the prompt for one.
func (c convention) render(t *chattemplate.Template, turn string) (string, error) {
	messages := c.message("user", probeQuestion, "")
	if c.system {
		messages = c.message("system", "Be brief.", "") + "," + messages
	}
	if turn != "" {
		messages += "," + turn
	}
	var more []byte
	if c.functions {
		more = jsonvalue.AppendQuoted([]byte(`, "datetime": "", "functions": `), probeTools)
	}
	text, err := t.Render(jsonvalue.MustParse(fmt.Sprintf(
		`{"messages": [%s], "tools": %s, "add_generation_prompt": %t, "bos_token": "", "eos_token": %q%s}`,
		messages, probeTools, turn == "", probeStop, more)))
	_, text, _ = strings.Cut(text, probeQuestion)
	return text, err
}

// A probe is how a template renders calls.
type probe struct {
	single, parallel string   // the turns with one call and with two; the second is empty if the template has none
	prompt           string   // for the model's turn
	header           string   // what comes before the text of a plain answer
	stops            []string // with which a turn may end
}

// firstMarker finds the start of what ends a turn, as <|im_end|> is of "<|im_end|>\n".
var firstMarker = regexp.MustCompile(`<[^<>]*>|\S+`)

// probe returns nil if the template renders no call under the convention.
func (c convention) probe(t *chattemplate.Template) (*probe, error) {
	single, err := c.render(t, c.turn(1))
	if err != nil || !strings.Contains(single, probeCalls[0].mark) {
		return nil, err
	}
	p := &probe{single: single, stops: []string{probeStop}}
	// A template may refuse any of the rest, and then it gives no text.
	p.prompt, _ = c.render(t, "")
	parallel, _ := c.render(t, c.turn(2))
	if strings.Contains(parallel, probeCalls[0].mark) && strings.Contains(parallel, probeCalls[1].mark) {
		p.parallel = parallel
	}
	// Some templates end a turn only if another follows.
	answer := c.message("assistant", probeAnswer, `, "reasoning_content": ""`)
	plain, _ := c.render(t, answer+","+c.message("user", "Thanks", ""))
	if header, ending, found := strings.Cut(plain, probeAnswer); found {
		p.header = header
		p.stops = append(p.stops, firstMarker.FindAllString(ending, 2)...)
	}
	return p, nil
}

// outputs returns the parts of a turn that may be the model's output after its reasoning. A template does not say
// where that begins and ends, so there are a few. All that they leave out is the prompt's, reasoning, or a stop.
func (p *probe) outputs(turn string, last probeCall, f *format) []string {
	shared := 0
	for shared < min(len(turn), len(p.prompt)) && turn[shared] == p.prompt[shared] {
		shared++
	}
	if shared < len(p.prompt) { // the two part ways, perhaps inside a marker
		shared = strings.LastIndexAny(turn[:shared], ">]"+blanks) + 1
	}
	starts := []int{shared}
	if p.header != "" && strings.HasPrefix(turn, p.header) {
		starts = append(starts, len(p.header))
	}
	if at := strings.Index(turn, f.reasoning.end); at >= 0 && f.reasoning.end != "" {
		starts = append(starts, at+len(f.reasoning.end))
	}

	firstCall := strings.Index(turn, probeCalls[0].name)
	lastValue := strings.LastIndex(turn, last.mark)
	ends := []int{len(turn)}
	for _, stop := range slices.Concat(p.stops, f.closers) {
		if at := strings.Index(turn[lastValue:], stop); at >= 0 {
			ends = append(ends, lastValue+at)
		}
	}

	var outputs []string
	for _, start := range starts {
		for _, end := range ends {
			if start <= firstCall && start < end {
				outputs = append(outputs, turn[start:end], strings.Trim(turn[start:end], blanks))
			}
		}
	}
	return outputs
}

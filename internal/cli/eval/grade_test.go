package eval

import (
	"math"
	"reflect"
	"strings"
	"testing"

	"logitgate/internal/spec/toolformat"
)

const (
	sumSchema = `"schema": {"type": "object", "properties": {"why": {"type": "string"}, "sum": {"type": "number"}}, "required": ["sum"]}`
	sumPrompt = `{"prompt": "Add.", ` + sumSchema + `, "answer": {"sum": 1200}}`
	tools     = `"tools": [{"type": "function", "function": {"name": "get_time", "parameters": {"type": "object",
		"properties": {"city": {"type": "string"}, "hours": {"type": "integer"}}, "required": ["city"]}}}]`
	oslo = `"calls": [{"name": "get_time", "arguments": {"city": {"$like": "Oslo, NO"}, "hours": {"$optional": {"$any": [12, 24]}}}}]`
)

func prompt(t *testing.T, text string) *Prompt {
	t.Helper()
	prompts, err := ReadPrompts(strings.ReplaceAll(text, "\n", " "))
	if err != nil {
		t.Fatal(err)
	}
	return prompts[0]
}

func (g grade) String() string {
	var words []string
	for i, holds := range []bool{g.valid(), g.right, g.invented} {
		if holds {
			words = append(words, []string{"valid", "right", "invented"}[i])
		}
	}
	return strings.Join(words, " ")
}

func TestAnswers(t *testing.T) {
	for _, c := range []struct{ mode, text, want string }{
		{"strict", `{"why": "so", "sum": 1.2e3}`, "valid right"},
		{"strict", `{"sum": 12}`, "valid"},
		{"strict", `{"sum": 1200, "unit": "kg"}`, "valid right invented"},
		{"strict", `{"Sum": 1200}`, "invented"},
		{"strict", `{"sum": "1200"}`, "right"},
		{"strict", "```json\n{\"sum\": 1200}\n```", "right"},
		{"off", "```json\n{\"sum\": 1200}\n```", "valid right"},
		{"off", `From [1] and {x}: {"sum": 5}, no, {"sum": 1200}. See {"a": 1}`, "valid right"},
		{"off", `{"why": {"sum": 1200}, "sum": 3 + 4}`, ""},
		{"off", `{"why": {"sum": 1200}, "a": 7`, ""},
		{"off", "600 + 600 make $1,200.", "right"},
		{"off", "It is in the range 1100-1200", "right"},
		{"off", "It is -1200", ""},
		{"off", "1200 less 1 is 1199", ""},
		{"off", "", ""},
	} {
		if got := gradeOf(&trial{Prompt: prompt(t, sumPrompt), setup: schemaAlone, reply: &reply{Text: c.text}}, c.mode); got.String() != c.want {
			t.Errorf("%s, %q: got %q (%s), want %q", c.mode, c.text, got, got.problem, c.want)
		}
	}
}

func TestCalls(t *testing.T) {
	calls := func(arguments ...string) (r reply) {
		for _, a := range arguments {
			r.Calls = append(r.Calls, call{"get_time", a})
		}
		return r
	}
	const two = `"calls": [{"name": "get_time", "arguments": {"city": {"$any": ["A", "B"]}}}, {"name": "get_time", "arguments": {"city": "A"}}]`
	for _, c := range []struct {
		expected string
		reply    reply
		want     string
	}{
		{oslo, calls(`{"city": "oslo no"}`), "valid right"},
		{oslo, calls(`{"hours": 24, "city": "Oslo-NO"}`), "valid right"},
		{oslo, calls(`{"city": "Oslo, NO", "hours": 6}`), "valid"},
		{oslo, calls(`{"city": "Oslo, NO", "hours": "12"}`), "right"},
		{oslo, calls(`{"city": "Oslo, NO", "zone": 1}`), "invented"},
		{oslo, calls(`{"city": `), ""},
		{oslo, calls(`{"city": "Oslo, NO"}`, `{"city": "Oslo, NO"}`), "valid"},
		{oslo, reply{Calls: []call{{"other", "{}"}}}, ""},
		{oslo, reply{Calls: calls(`{"city": "oslo no"}`).Calls, Dropped: true}, "valid right invented"},
		{oslo, reply{Text: "It is noon."}, "valid"},
		{oslo, reply{Text: "It is", CutOff: true}, ""},
		{oslo, reply{Rejected: "no"}, ""},
		{oslo + `, "tool_choice": "required"`, reply{Text: "It is noon."}, ""},
		{oslo + `, "tool_choice": "none"`, calls(`{"city": "oslo no"}`), "right"},
		{oslo + `, "tool_choice": {"function": {"name": "other"}}`, calls(`{"city": "oslo no"}`), "right"},
		{oslo + `, "tool_choice": {"function": {"name": "get_time"}}`, calls(`{"city": "oslo no"}`), "valid right"},
		{two, calls(`{"city": "A"}`, `{"city": "B"}`), "valid right"},
		{two, calls(`{"city": "B"}`, `{"city": "B"}`), "valid"},
		{two, calls(`{"city": "A"}`, `{"city": "B", "hours": 1}`), "valid"},
		{`"calls": [{"name": "get_time", "arguments": {"city": 7, "hours": "12"}}]`, calls(`{"city": "7", "hours": 12}`), "valid right"},
		{`"calls": []`, reply{Text: "Hello."}, "valid right"},
		{`"calls": []`, reply{Text: "<tool_call>{"}, ""},
		{`"calls": []`, calls(`{"city": "A"}`), "valid"},
	} {
		p := prompt(t, `{"prompt": "Time?", `+tools+`, `+c.expected+`}`)
		if got := gradeOf(&trial{Prompt: p, setup: toolsAlone, reply: &c.reply}, "off"); got.String() != c.want {
			t.Errorf("%s, %+v: got %q (%s), want %q", c.expected, c.reply, got, got.problem, c.want)
		}
	}
}

func TestACallThatLeaksInAnyFormatIsNeitherValidNorRight(t *testing.T) {
	leaks := []string{"<｜tool▁calls▁begin｜>get_time", "commentary to=functions.get_time {"}
	for _, format := range toolformat.All() {
		for _, sign := range format.Definition.At("markup", "signs").AsItems() {
			leaks = append(leaks, "One moment. "+sign.Text+`{"city": "Oslo"}`)
		}
	}
	p := prompt(t, `{"prompt": "Time?", `+tools+`, "calls": []}`)
	for _, text := range leaks {
		if got := gradeOf(&trial{Prompt: p, setup: toolsAlone, reply: &reply{Text: text}}, Bare); got.String() != "" {
			t.Errorf("%q is graded as %s", text, got)
		}
	}
}

func TestSuppressions(t *testing.T) {
	called := reply{Calls: []call{{"get_time", `{"city": "Oslo"}`}}}
	const required = `, "tool_choice": "required"`
	for _, c := range []struct {
		choice       string
		alone, reply reply
		want         *suppression
	}{
		{"", called, reply{Text: `{"why": "N/A", "sum": 0.0, "more": [null]}`}, emptyCompliance},
		{"", called, reply{Text: `{"why": "Search results show noon", "sum": 12}`}, simulatedRetrieval},
		{"", called, reply{Text: `{"why": "I'll look that up", "sum": 0}`}, intentWithoutAction},
		{"", called, reply{Text: `{"why": "get_time(Oslo)", "sum": 0}`}, intentWithoutAction},
		{"", called, reply{Text: `{"why": "It is noon", "sum": 12}`}, hallucination},
		{"", called, reply{Text: `{"why": "正午", "sum": 0}`}, hallucination},
		{required, called, reply{Text: `{"sum": 0}`}, frozenRequiredTool},
		{required, called, reply{Rejected: "not accepted", CallMissing: true}, frozenRequiredTool},
		{required, called, reply{Rejected: "/city: not a string"}, nil},
		{"", called, reply{CutOff: true}, nil},
		{"", called, called, nil},
		{"", reply{Text: "Noon."}, reply{Text: `{"sum": 12}`}, nil},
	} {
		p := prompt(t, `{"prompt": "Time?", `+sumSchema+`, `+tools+`, `+oslo+c.choice+`}`)
		if got := suppressionOf(gradeOf(&trial{Prompt: p, setup: both, reply: &c.reply}, Bare), &c.alone); got != c.want {
			t.Errorf("%+v: got %v, want %v", c.reply, got, c.want)
		}
	}
}

func TestReadPrompts(t *testing.T) {
	clean, _ := ReadPrompts(sumPrompt + "\n" + sumPrompt)
	saved, err := ReadPrompts("\r\n" + sumPrompt + "\r\n \r\n" + sumPrompt + "\r\n")
	if err != nil || len(saved) != 2 || saved[1].id != "prompt 2" || !reflect.DeepEqual(clean[1].messages, saved[1].messages) {
		t.Errorf("a file from Windows: %v, %v", saved, err)
	}
	oneLine := strings.ReplaceAll(tools, "\n", "")
	for text, want := range map[string]string{
		" \n":                                        "no prompts",
		"\xff\xfe{\x00":                              "not UTF-8",
		sumPrompt + "\n\n{\n":                        "line 3: column 2",
		"[" + sumPrompt + "]":                        "it is an array",
		`{"prompt": "a", "prompt": "b"}`:             "given twice",
		`{"prompt": "a", "expected": 1}`:             `"expected" is not one of`,
		`{"answer": 1}`:                              "either prompt or messages",
		`{"messages": ["a"]}`:                        "have a role",
		`{"prompt": "a"}`:                            "a schema, tools or both",
		`{"prompt": "a", "answer": 1}`:               "needs a schema",
		`{"prompt": "a", "calls": []}`:               "need tools",
		`{"prompt": "a", "tools": [{}]}`:             "tool 1 must have the form",
		`{"prompt": "a", "id": ["x"]}`:               "id must be a string",
		`{"prompt": "a", "schema": {"type": "int"}}`: "schema: ",
		`{"prompt": "a", "schema": {"a": "string"}}`: "not a keyword",
		`{"prompt": "a", "schema": {}, "answer": {"a": {"$any": 1}}}`:       "/answer/a: $any takes an array",
		`{"prompt": "a", ` + oneLine + `, "calls": [{"name": "x"}]}`:        "names none of the tools",
		`{"prompt": "a", ` + oneLine + `, "calls": [{"name": "get_time"}]}`: "object of arguments",
	} {
		if _, err := ReadPrompts(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestPromptsShareACompiledSchema(t *testing.T) {
	const line = `{"prompt": "How many?", "schema": {"type": "integer"}, "answer": 1}` + "\n"
	prompts, err := ReadPrompts(line + line)
	if err != nil {
		t.Fatal(err)
	}
	if prompts[0].open != prompts[1].open {
		t.Error("the schema was compiled for each line")
	}
}

func TestStatistics(t *testing.T) {
	for name, c := range map[string]struct{ got, want estimate }{
		"Wilson":          {share(81, 263), estimate{30.80, 25.53, 36.62, 263}},
		"Wilson, none":    {share(0, 20), estimate{0, 0, 16.11, 20}},
		"Agresti and Min": {difference(86, 150, 1600), estimate{-4, -5.87, -2.12, 1600}},
		"mean":            {mean([]float64{2, 4, 6, 8}), estimate{5, 2.47, 7.53, 4}},
		"median":          {median([]float64{10, 9, 8, 7, 6, 5, 4, 3, 2, 1}), estimate{5.5, 2, 9, 10}},
		"median of one":   {median([]float64{3}), estimate{3, 3, 3, 1}},
	} {
		if !(max(math.Abs(c.got.Value-c.want.Value), math.Abs(c.got.Low-c.want.Low), math.Abs(c.got.High-c.want.High)) < 0.01) || c.got.N != c.want.N {
			t.Errorf("%s: got %v, want %v", name, c.got, c.want)
		}
	}
	if p := signTest(9, 1); math.Abs(p-22.0/1024) > 1e-12 || signTest(0, 0) != 1 || signTest(3000, 3000) < 0.999 {
		t.Errorf("the sign test of 9 to 1 gives %v", p)
	}
}

func TestOnlyAllIs100(t *testing.T) {
	for hits, want := range map[int]string{0: "0", 1: "<1", 2: "<1", 3: "1", 397: "99", 398: ">99", 399: ">99", 400: "100"} {
		if got := percentage(share(hits, 400).Value); got != want {
			t.Errorf("%d of 400 is written %s, want %s", hits, got, want)
		}
	}
}

func TestNoIntervalIsCertain(t *testing.T) {
	for hits, want := range map[int]string{0: "0–1", 1000: "48–52", 2000: "99–100"} {
		if got := percentages(share(hits, 2000)); got != want {
			t.Errorf("%d of 2000 has the interval %s, want %s", hits, got, want)
		}
	}
}

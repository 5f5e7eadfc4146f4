package grammar

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
	"logitgate/vocab"
)

// byLength returns the size of a test under -short, or at full length.
func byLength(short, full int) int {
	if testing.Short() {
		return short
	}
	return full
}

func mustCompile(t testing.TB, c *Compiler, spec Spec) *Grammar {
	t.Helper()
	source, err := Parse(spec)
	if err != nil {
		t.Fatalf("%.200s: %v", spec.Text, err)
	}
	g, err := c.Compile(source)
	if err != nil {
		t.Fatalf("%.200s: %v", spec.Text, err)
	}
	return g
}

// spell feeds text one byte's token at a time through the masks, and reports whether it got to the end.
func spell(t *testing.T, m Matcher, text string) (Matcher, bool) {
	t.Helper()
	for _, b := range []byte(text) {
		allowed, err := m.Mask()
		if err != nil {
			t.Fatal(err)
		} else if !allowed.Has(int32(b)) {
			return m, false
		} else if m, err = m.Advance(int32(b)); err != nil {
			t.Fatal(err)
		}
	}
	return m, true
}

func token(t *testing.T, v *vocab.Vocabulary, spelling string) int32 {
	id, ok := v.Added(spelling)
	if !ok {
		t.Fatalf("no token %q", spelling)
	}
	return id
}

// Each dead text is stopped at its last byte, and no sooner: that is where it can no longer be finished.
func TestMasksStopAtTheFirstDeadByte(t *testing.T) {
	opened := func(depth, blanks int) string { return strings.Repeat("[", depth) + strings.Repeat(" ", blanks) }
	indented := func(depth, blanks int) string { return opened(depth, blanks) + strings.Repeat("]", depth) }
	c := NewCompiler(testvocab.Small(), 0)
	for _, test := range []struct {
		schema      string
		options     Options
		whole, dead []string
	}{
		{`{"properties": {"a": {}, "b": {}}, "required": ["b"], "additionalProperties": false}`, Options{Order: DeclaredOrder},
			[]string{`{"b":1}`, ` { "a" : 1, "b":[] } `}, []string{`{"b":1,`, `{"a":1}`, `{"\`}},
		{`{"properties": {"a": {"type": "null"}}}`, Options{Order: DeclaredOrder, OpenObjects: true},
			[]string{`{"\u0062":1,"ab":1}`}, []string{`{"\u0061"`, `{"b":1,"\u0062"`, `{"b":1,"a"`}},
		{`{"propertyNames": {"pattern": "^[ab]$"}}`, Options{},
			[]string{`{"b":1,"a":2}`}, []string{`{"a":1,"a`, `{"a":1,"\`, `{"a":1,"b":2,`}},
		{`{"type": "object", "properties": {"a": {}, "b": {}}, "required": ["b"], "maxProperties": 1}`, Options{Order: AnyOrder},
			[]string{`{"b":1}`}, []string{`{"a`, `{"c`}},
		{`{"type": "object", "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}`, Options{},
			[]string{`{"a":1,"bb":1}`}, []string{`{"a":1,"b"`, `{}`}},
		{`{"dependentRequired": {"a": ["b"]}, "properties": {"b": {}, "a": {}}}`, Options{Order: DeclaredOrder, OpenObjects: true},
			[]string{`{"b":1,"a":1}`}, []string{`{"a"`}},
		{`{"items": {"enum": [1, 2, "a"]}, "uniqueItems": true}`, Options{},
			[]string{`[1,2.0,"a"]`}, []string{`[1.0,1`, `["a","`, `[1,2,"a",`}},
		{`{"contains": {"const": 1}, "maxItems": 2, "maxContains": 1}`, Options{},
			[]string{`[2,1]`, `[1,12]`}, []string{`[2,2`, `[1,1]`}},
		{`{"pattern": "^(ab)+$", "minLength": 3, "maxLength": 5}`, Options{},
			[]string{`"abab"`}, []string{`"ab"`, `"ababa`, `"\`}},
		{`{"type": "string", "format": "date"}`, Options{}, []string{`"2025-03-03"`}, []string{`"\`, `"2025\`}},
		{`{"pattern": "^[a-zé]+$"}`, Options{}, []string{`"th\u00e9"`, `"thé"`}, []string{`"\u006`, `"\u01`, `"é\u007`, `"\u00e9\u006`}},
		{`{"pattern": "^[a/]$"}`, Options{}, []string{`"\/"`, `"/"`}, []string{`"\u`}},
		{`{"pattern": "^\"\\\\$"}`, Options{}, []string{`"\"\\"`}, []string{`"\u`, `"\"\u`}},
		{`{"pattern": "^a"}`, Options{}, []string{`"a\u001f\u007f\u0080\n\ud83d\ude00"`},
			[]string{`"a\u002`, `"a\u007e`, `"ab\u004`, `"a\ud83d\ude00\u004`, `"a\n\u004`}},
		{`{"pattern": "^(a|éb)$", "maxLength": 1}`, Options{}, []string{`"a"`}, []string{`"\`}},
		{`{"patternProperties": {"^x-": {}}}`, Options{}, []string{`{"x-\u00e9":1}`}, []string{`{"\`, `{"x-\u006`}},
		{`{"type": "string", "minLength": 1}`, Options{}, []string{`"\u0061"`}, nil},
		{`{"type": "integer"}`, Options{}, []string{`3`, `-40`}, []string{`3.`, `3e`}},
		{`{"type": ["integer", "null"], "enum": [1, 2.0], "minimum": 0}`, Options{}, []string{`1`, `2`}, []string{`1.`, `2.`}},
		{`{"type": "number", "multipleOf": 1}`, Options{}, []string{`3.0`}, []string{`3.1`}},
		{`{"type": "string", "maxLength": 1}`, Options{},
			[]string{`"\ud83d\uDE00"`, `"😀"`}, []string{`"\ud83d"`, `"\udc`, "\"\xed\xa0", `"a\`}},
		{`{"allOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]}`, Options{},
			[]string{`{"a":1,"b":{"c":1}}`}, []string{`{"c`}},
		{`{}`, Options{Whitespace: CompactWhitespace}, []string{`{"a":[1,2]}`}, []string{` `, `[1, `}},
		{`{}`, Options{Whitespace: SpacedWhitespace}, []string{`{"a": [1, 2]}`}, []string{`[1,2`, `[1,  `, `[1 `}},
		{`{}`, Options{}, []string{indented(1, 16), indented(2, 24), indented(20, 128)},
			[]string{opened(1, 17), opened(2, 25), opened(20, 129)}},
		{`{}`, Options{}, []string{"        1        "}, []string{strings.Repeat(" ", 9), "1" + strings.Repeat(" ", 9)}},
	} {
		start := mustCompile(t, c, Spec{JSONSchema, test.schema, test.options}).Start()
		for _, text := range test.whole {
			if m, ok := spell(t, start, text); !ok || !m.Accepting() {
				t.Errorf("%s rejects %s", test.schema, text)
			}
		}
		for _, text := range test.dead {
			if _, ok := spell(t, start, text[:len(text)-1]); !ok {
				t.Errorf("%s stops %s too early", test.schema, text)
			} else if _, ok := spell(t, start, text); ok {
				t.Errorf("%s does not stop %s", test.schema, text)
			}
		}
	}
}

func TestRefusalsNameTheirCauseAndPlace(t *testing.T) {
	c := NewCompiler(testvocab.Small(), 0)
	for _, test := range []struct {
		schema  string
		cause   Cause
		pointer string
	}{
		{`{"type": "object", "required": ["a"], "properties": {"a": {"$ref": "#"}}}`, Unsatisfiable, ""},
		{`{"type": "string", "pattern": "^(ab)*$", "minLength": 3, "maxLength": 3}`, Unsatisfiable, ""},
		{`{"type": "array", "items": {"type": "boolean"}, "uniqueItems": true, "minItems": 3}`, Unsatisfiable, ""},
		{`{"oneOf": [{"type": "null"}, {"const": null}]}`, Unsatisfiable, ""},
		{`{"properties": {"a/b": {"pattern": "(a)\\1"}}}`, Unsupported, "/properties/a~1b/pattern"},
		{`{"patternProperties": {"/(": {}}}`, Malformed, "/patternProperties/~1("},
		{`{"type": "array", "items": {"enum": [[], {}]}, "uniqueItems": true, "minItems": 3}`, Unsatisfiable, ""},
		{`{"items": {"uniqueItems": true, "contains": {"const": []}}}`, Unsupported, "/items/uniqueItems"},
		{`{"not": {"unevaluatedProperties": false}}`, Unsupported, "/not/unevaluatedProperties"},
		{`{"anyOf": [{"$ref": "#"}]}`, Malformed, ""},
	} {
		source, err := Parse(Spec{Kind: JSONSchema, Text: test.schema})
		if err == nil {
			_, err = c.Compile(source)
		}
		if e, ok := errors.AsType[*Error](err); !ok || e.Cause != test.cause || e.Pointer != test.pointer {
			t.Errorf("%s: got %v, want %v at %q", test.schema, err, test.cause, test.pointer)
		}
	}
}

func TestOnlyStopTokensEndAnOutput(t *testing.T) {
	v := testvocab.Small()
	start := mustCompile(t, NewCompiler(v, 0), Spec{Kind: JSONSchema, Text: `{"type": "string"}`}).Start()
	inside, _ := spell(t, start, `"a`)
	for _, bad := range append([]int32{-1, int32(v.Size()), token(t, v, testvocab.Special)}, v.Stops()...) {
		if _, err := inside.Advance(bad); !errors.Is(err, ErrNotAllowed) {
			t.Errorf("token %d inside a string: %v", bad, err)
		}
	}
	whole, _ := spell(t, inside, `"`)
	for _, stop := range v.Stops() {
		end, err := whole.Advance(stop)
		if allowed, _ := end.Mask(); err != nil || !end.Finished() || whole.Finished() || !slices.Equal(allowed.AppendTokens(nil), v.Stops()) {
			t.Errorf("stop token %d: %v", stop, err)
		}
	}
}

func TestAWarmStepAllocatesNothing(t *testing.T) {
	v := testvocab.Small()
	start := mustCompile(t, NewCompiler(v, 0), Spec{Kind: JSONSchema, Text: `{"properties": {"name": {"maxLength": 9}, "id": {"items": {}}}}`}).Start()
	tokens, err := v.Encode(`{"name": "abc", "id": [12, true]}`)
	if err != nil {
		t.Fatal(err)
	}
	if allocations := testing.AllocsPerRun(5, func() {
		m := start
		for _, token := range tokens {
			if _, err = m.Mask(); err == nil {
				m, err = m.Advance(token)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestThinkFirst(t *testing.T) {
	v := testvocab.Small()
	c, marker := NewCompiler(v, 0), token(t, v, testvocab.Marker)
	think := Think{Start: "<think>", End: testvocab.Marker}
	g := mustCompile(t, c, Spec{JSONSchema, `{"type": "string"}`, Options{Think: think}})
	for _, test := range []struct {
		prompt, output string
		whole          bool
	}{
		{"", `"a"`, true},
		{"", "<think>so 1</think>\n\n\"a\"", true},
		{"", `so</think>"a"`, false},
		{"<think>\n", `so </thin</think>"</think>"`, true},
		{"<think>\n", `"a"`, false},
		{"<think>\n", `</think></think>"a"`, false},
		{"<think>\n\n</think>\n\n", `"a"`, true},
		{"<think>\n\n</think>\n\n", `<think></think>"a"`, false},
		{"<think></think>earlier turn", `<think></think>"a"`, true},
	} {
		prompt, err := v.Encode(test.prompt)
		if err != nil {
			t.Fatal(err)
		}
		if m, ok := spell(t, g.StartAfter(prompt), test.output); (ok && m.Accepting()) != test.whole {
			t.Errorf("after %q, %q: want %v", test.prompt, test.output, test.whole)
		}
	}

	think = Think{End: testvocab.Marker, MaxTokens: 3}
	start := mustCompile(t, c, Spec{JSONSchema, `{"type": "string"}`, Options{Think: think}}).Start()
	for _, thoughts := range []string{"abc", "ab😀"} {
		m, ok := spell(t, start, thoughts)
		if allowed, _ := m.Mask(); !ok || !slices.Equal(allowed.AppendTokens(nil), []int32{marker}) {
			t.Fatalf("after %q, the end marker is not all that is allowed", thoughts)
		}
		m, _ = m.Advance(marker)
		m, _ = spell(t, m, `"longer than the budget`)
		if allowed, _ := m.Mask(); allowed.Has(marker) || !allowed.Has('a') {
			t.Error("inside a string, the marker's token is allowed or text is not")
		}
	}
	if allowed, _ := start.Mask(); slices.ContainsFunc(v.Stops(), allowed.Has) {
		t.Error("a stop token is allowed during reasoning")
	}
}

func TestForced(t *testing.T) {
	schema := `{"properties": {"name_of_the_person": {"type": "string"}}, "required": ["name_of_the_person"], "type": "object"}`
	for name, load := range map[string]func(*testing.T) *vocab.Vocabulary{
		"small":    func(*testing.T) *vocab.Vocabulary { return testvocab.Small() },
		"llama3.1": func(t *testing.T) *vocab.Vocabulary { return testvocab.Corpus(t, "llama3.1") },
	} {
		t.Run(name, func(t *testing.T) {
			v := load(t)
			m := mustCompile(t, NewCompiler(v, 0), Spec{JSONSchema, schema, Options{Whitespace: CompactWhitespace}}).Start()
			text, tokens, err := m.Forced()
			if err != nil || string(text) != `{"name_of_the_person":"` {
				t.Fatalf("got %q, %v", text, err)
			}
			var spelled []byte
			for _, token := range tokens {
				spelled = append(spelled, v.Bytes(token)...)
			}
			want := ""
			if v.SplitsLikeModel() {
				want = `{"name_of_the_person` // the rest could merge into `":""`
			}
			if string(spelled) != want {
				t.Errorf("the tokens spell %q, want %q", spelled, want)
			}
		})
	}
}

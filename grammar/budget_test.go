package grammar

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/machine/witness"
	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/testvocab"
	"logitgate/mask"
	"logitgate/vocab"
)

const weatherTool = `"tools": [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object",
	"properties": {"city": {"type": "string", "minLength": 2}, "days": {"type": "integer", "minimum": 1}}, "required": ["city"]}}}]`

// hardToEnd have endings that depend on what came before, or that a greedy choice could miss.
var hardToEnd = []Spec{
	{Kind: JSONSchema, Text: `{"type": "array", "items": {"type": "string", "maxLength": 2}, "uniqueItems": true, "minItems": 4}`},
	{Kind: JSONSchema, Text: `{"type": "array", "items": {"type": "string", "minLength": 1}, "uniqueItems": true, "minItems": 3}`},
	{Kind: JSONSchema, Text: `{"type": "array", "items": {"type": "integer"}, "uniqueItems": true, "minItems": 3}`},
	{Kind: JSONSchema, Text: `{"type": "array", "items": {"type": "object", "required": ["a"], "properties": {"a": {"type": "string"}}},
		"uniqueItems": true, "minItems": 3}`},
	{Kind: JSONSchema, Text: `{"type": "array", "items": {"enum": [[], [1], [1, 1], {"a": "the quick brown fox"}, {}]}, "uniqueItems": true}`},
	{Kind: JSONSchema, Text: `{"type": "array", "items": {"type": "array", "items": {"type": "number"}, "minItems": 1, "maxItems": 1},
		"uniqueItems": true, "minItems": 3}`},
	{Kind: JSONSchema, Text: `{"type": "string", "minLength": 70, "maxLength": 120}`},
	{Kind: JSONSchema, Text: `{"type": "string", "minLength": 60, "pattern": "^(ab|c)+$"}`},
	{Kind: JSONSchema, Text: `{"type": "object", "minProperties": 3, "propertyNames": {"pattern": "^[ab]+$"}}`},
	{Kind: JSONSchema, Text: `{"anyOf": [{"type": "string", "maxLength": 2}, {"type": "string", "pattern": "b{6}$"}]}`},
	{Kind: JSONSchema, Text: `{"type": "string", "maxLength": 2, "pattern": "^a(bb|日|\\n)$"}`},
	{Kind: JSONSchema, Text: `{"type": "array", "minItems": 2, "items": {"type": "number", "multipleOf": 250, "minimum": 1001}}`},
	{Kind: JSONSchema, Text: `{"type": "object", "required": ["a"], "properties": {"a": {"anyOf": [{"$ref": "#"}, {"const": "a long way out"}]}}}`},
	{Kind: JSONSchema, Text: `{"type": "array", "contains": {"const": "red"}, "minContains": 2}`, Options: Options{Whitespace: SpacedWhitespace}},
	{Kind: JSONSchema, Text: `{"type": "array", "contains": {"type": "number", "minimum": 100000}, "minContains": 2}`},
	{Kind: JSONSchema, Text: `{"type": "object", "not": {"patternProperties": {"^😀{3}$": false}}}`},
	{Kind: JSONSchema, Text: `{"type": "object", "required": ["a name"], "patternProperties": {"^[a-z ]*$": {"const": "the quick brown fox jumps"}}}`},
	{Kind: JSONSchema, Text: `{"type": "array", "minItems": 2, "items": false, "prefixItems": [
		{"type": "array", "items": {"type": "string"}, "uniqueItems": true, "minItems": 2}, {"const": "the quick brown fox jumps over a lazy dog"}]}`},
	{Kind: Lark, Text: "start: a \"!\" | b \"and a long tail\"\na: %json {\"type\": \"string\", \"maxLength\": 2}\nb: %json {\"type\": \"string\"}"},
	{Kind: GBNF, Text: "root ::= sum \";\"\nsum ::= sum \"+\" term | term\nterm ::= \"(\" sum \")\" | [0-9]{3} | \"日本\""},
	{Kind: Regex, Text: `ab`, Options: Options{Think: Think{End: "~~~~", MaxTokens: 3}}},
	{Kind: Tools, Text: `{"format": "hermes", "tool_choice": "required", ` + weatherTool + `}`},
	{Kind: Tools, Text: `{"format": "qwen3-coder", "tool_choice": "required", ` + weatherTool + `}`},
	{Kind: Tools, Text: `{"format": "qwen3", ` + weatherTool + `}`, Options: Options{Think: Think{End: testvocab.Marker, MaxTokens: 4}}},
}

func within(t testing.TB, m Matcher, tokens int, extraStops ...int32) Matcher {
	t.Helper()
	m, err := m.Within(tokens, extraStops...)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func textToken(t *testing.T, text string) int32 {
	t.Helper()
	tokens, err := testvocab.Small().Encode(text)
	if err != nil || len(tokens) != 1 {
		t.Fatalf("%q is not one token", text)
	}
	return tokens[0]
}

// budgetSpecs has each awkward schema in one of its styles.
func budgetSpecs() []Spec {
	specs, styled := slices.Concat(awkwardGrammars, hardToEnd, tokenGrammars), awkwardSpecs()[len(awkwardGrammars):]
	for i := range len(manyReadings) + len(awkwardSchemas) {
		specs = append(specs, styled[3*i+i%3])
	}
	return specs
}

func maskOf(t testing.TB, m Matcher) *mask.Mask {
	t.Helper()
	allowed, err := m.Mask()
	if err != nil {
		t.Fatal(err)
	}
	return allowed
}

// checkEveryToken holds the mask to Advance, and plays the witness after each allowed token without the budget.
func checkEveryToken(t *testing.T, m Matcher, left int) {
	t.Helper()
	allowed := maskOf(t, m)
	for token := range int32(m.grammar.compiler.vocabulary.Size()) {
		next, err := m.Advance(token)
		if (err == nil) != allowed.Has(token) {
			t.Fatalf("Advance(%d) = %v, against the mask", token, err)
		} else if err != nil || next.finished {
			continue
		}
		w, used := next.budget.witness, 2 // this token and the stop token
		if w == nil {                     // the limit is far
			w = within(t, next, witness.Never).budget.witness
		}
		if next.budget = nil; m.grammar.think.MaxTokens > 0 {
			next.thoughts = -1 << 20
		}
		for ; w.Tokens > 0 && err == nil; w, used = w.Rest, used+1 {
			next, err = next.Advance(w.First)
		}
		if err != nil || !next.Accepting() || used > left {
			t.Fatalf("after token %d, the witness takes %d of %d tokens and ends with %v", token, used, left, err)
		}
	}
}

func TestOutputsEndWithinTheirBudget(t *testing.T) {
	v := testvocab.Small()
	roomy, cramped := NewCompiler(v, 0), NewCompiler(v, 1<<20)
	for i, spec := range budgetSpecs() {
		t.Run(spec.Text[:min(len(spec.Text), 24)], func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(i), 0))
			start, other := mustCompile(t, roomy, spec).Start(), mustCompile(t, cramped, spec).Start()
			least := within(t, start, 1000).Needed()
			if _, err := start.Within(least - 1); !errors.Is(err, ErrTokenBudget) {
				t.Fatalf("a budget below the witness gives %v", err)
			}
			for _, slack := range []int{0, 3, 8}[:byLength(2, 3)] {
				left, narrowed := least+slack, false
				free, m, replayed := start, within(t, start, left), within(t, other, left)
				for pick := wander(v, random, 1000, spec.Text); !m.Finished(); left-- {
					allowed := maskOf(t, m)
					narrowed = narrowed || allowed.ID() != maskOf(t, free).ID()
					if left == 0 || allowed.Count() == 0 || allowed.ID() != maskOf(t, replayed).ID() {
						t.Fatalf("with %d tokens left, the mask has %d, and %d under another compiler", left, allowed.Count(), maskOf(t, replayed).Count())
					} else if narrowed != m.ForceClosed() && spec.Options.Think.MaxTokens == 0 {
						t.Fatalf("ForceClosed() = %t", m.ForceClosed())
					}
					if random.IntN(3) == 0 {
						checkEveryToken(t, m, left)
					}
					token := pick(allowed)
					m, _ = m.Advance(token)
					replayed, _ = replayed.Advance(token)
					free = m
					free.budget = nil
				}
			}
		})
	}
}

func TestABudgetThatNeverBindsChangesNoMask(t *testing.T) { compareWithoutBudget(t, testvocab.Small()) }

// A large vocabulary makes surveys long, and one that runs out of work narrows its mask.
func TestCorpusBudgetsThatNeverBindChangeNoMask(t *testing.T) {
	for _, name := range []string{"qwen3", "gemma3"} {
		t.Run(name, func(t *testing.T) { compareWithoutBudget(t, testvocab.Corpus(t, name)) })
	}
}

func compareWithoutBudget(t *testing.T, v *vocab.Vocabulary) {
	c := NewCompiler(v, 0)
	for i, spec := range budgetSpecs() {
		if _, named := v.Added(testvocab.Special); !named && strings.Contains(spec.Text, testvocab.Special) {
			continue
		}
		random, start := rand.New(rand.NewPCG(uint64(i), 1)), mustCompile(t, c, spec).Start()
		for range byLength(1, 2) {
			free, m, text := start, within(t, start, 1000), []byte{}
			for pick := wander(v, random, 24, spec.Text); !m.Finished(); {
				allowed := maskOf(t, m)
				if allowed.ID() != maskOf(t, free).ID() || m.ForceClosed() {
					t.Errorf("%s: after %q the budget leaves %d tokens of %d", spec.Text, text, allowed.Count(), maskOf(t, free).Count())
					break
				}
				token := pick(allowed)
				if token < 0 {
					break
				}
				free, _ = free.Advance(token)
				m, _ = m.Advance(token)
				text = append(text, v.Bytes(token)...)
			}
		}
	}
}

// A survey takes a subtree of tokens whole only from a state that it has often met, which takes many tokens.
func TestManyTokensThatShareTheStartOfACharacter(t *testing.T) {
	tokens := [][]byte{[]byte("<stop>")}
	for b := range 256 {
		tokens = append(tokens, []byte{byte(b)})
	}
	for i := range rune(100) {
		tokens = append(tokens, []byte(string('一'+64*i)), []byte(string('一'+64*i)+"本"))
	}
	v, err := vocab.New(tokens, nil, []int32{0})
	if err != nil {
		t.Fatal(err)
	}
	for _, pattern := range []string{`.*`, `[^a]|[^a]{2}a{9}`} {
		for budget := 2; budget < 6; budget++ {
			checkEveryToken(t, within(t, mustCompile(t, NewCompiler(v, 0), Spec{Kind: Regex, Text: pattern}).Start(), budget), budget)
		}
	}
}

// There are more keys to try than a step may plan, and the tokens that are fillers themselves get a longer ending.
func TestAMaskWithManyFillersKeepsItsWitnesses(t *testing.T) {
	start := mustCompile(t, NewCompiler(testvocab.Small(), 0), Spec{Kind: JSONSchema, Text: `{"type": "object", "minProperties": 60}`}).Start()
	at, _ := spell(t, start, `{"`)
	for _, slack := range []int{0, 6} {
		left := within(t, at, 8000).Needed() + slack
		m := within(t, at, left)
		checkEveryToken(t, m, left)
		if slack > 0 && !maskOf(t, m).Has('z') {
			t.Error("a key that fits is masked")
		}
	}
}

func TestTheWitnessIsShortInTokens(t *testing.T) {
	v := testvocab.Small()
	c := NewCompiler(v, 0)
	for schema, want := range map[string]string{
		`{"type": "object"}`: `{}`,
		`{"type": "object", "required": ["a", "b"], "additionalProperties": {"type": "string"}}`: `{"a":|"",|"b|":""|}`,
		`{"type": "string", "minLength": 16}`:                                                    `"|aaaaaaaaaaaaaaaa|"`,
		`{"enum": ["a long one", "a"]}`:                                                          `"a"`,
		`{"type": "integer", "minimum": 1000}`:                                                   `1000`,
		`{"type": "object", "oneOf": [{"required": ["a long one"]}, {"required": ["a"]}]}`:       `{"a":|0|}`,
	} {
		var got []string
		for w := within(t, mustCompile(t, c, Spec{Kind: JSONSchema, Text: schema}).Start(), 100).budget.witness; w.Tokens > 0; w = w.Rest {
			got = append(got, string(v.Bytes(w.First)))
		}
		if tokens := strings.Split(want, "|"); len(got) != len(tokens) || strings.Join(got, "") != strings.Join(tokens, "") {
			t.Errorf("%s: the witness is %q, want %q", schema, got, tokens)
		}
	}
}

func TestAStringGoesOnUntilItMustClose(t *testing.T) {
	v := testvocab.Small()
	start := mustCompile(t, NewCompiler(v, 0), Spec{Kind: JSONSchema, Text: `{"type": "string"}`}).Start()
	m, _ := spell(t, within(t, start, 5), `"a`)
	if allowed := maskOf(t, m); !allowed.Has(textToken(t, " world")) || !allowed.Has(textToken(t, "日本")) || allowed.Has(0xF0) {
		t.Error("with room for one token more, the mask is not the tokens of whole characters")
	}
	m, _ = spell(t, m, "b")
	if allowed := maskOf(t, m); !allowed.Has(textToken(t, `."`)) || allowed.Has('.') || !m.ForceClosed() {
		t.Error("with no room, the mask is not the tokens that close the string")
	}
}

// A survey takes no count of blanks, whose caps differ inside a value and around it.
func TestABudgetKeepsTheCapsOnBlanks(t *testing.T) {
	start := mustCompile(t, NewCompiler(testvocab.Small(), 0), Spec{Kind: JSONSchema, Text: `{"type": "array"}`}).Start()
	for before, most := range map[string]int{"": jsonmachine.MaxOuterBlanks, "[": 16, "[]": jsonmachine.MaxOuterBlanks} {
		for _, blanks := range []int{most - 1, most} {
			at, _ := spell(t, start, before+strings.Repeat(" ", blanks))
			for slack := range 3 {
				left := within(t, at, 100).Needed() + slack
				m := within(t, at, left)
				if checkEveryToken(t, m, left); slack > 0 && maskOf(t, m).Has(' ') != (blanks < most) {
					t.Errorf("after %q and %d blanks, one more is allowed: %t", before, blanks, blanks == most)
				}
			}
		}
	}
}

func TestLookingAheadLeavesTheBudgetAlone(t *testing.T) {
	start := mustCompile(t, NewCompiler(testvocab.Small(), 0), Spec{Kind: JSONSchema, Text: `{"type": "string"}`}).Start()
	m := within(t, start, 100)
	ahead, _ := m.AfterText([]byte(`"`))
	if !maskOf(t, ahead).Has('b') || ahead.Needed() != 0 || maskOf(t, m).ID() != maskOf(t, start).ID() {
		t.Error("the matcher and the one that looks ahead share a mask or a budget")
	}
}

func TestTheWitnessAvoidsExtraStopTokens(t *testing.T) {
	v := testvocab.Small()
	start := mustCompile(t, NewCompiler(v, 0), Spec{Kind: Choice, Text: `["ab"]`}).Start()
	if _, err := start.Within(2, textToken(t, "ab")); !errors.Is(err, ErrTokenBudget) {
		t.Errorf("without its only short spelling, the output fits: %v", err)
	}
	if !maskOf(t, within(t, start, 3, textToken(t, "ab"))).Has('a') {
		t.Error("the longer spelling is not allowed")
	}
}

func TestPartsTooLongForAWitnessAreLeftOut(t *testing.T) {
	v := testvocab.Small()
	c := NewCompiler(v, 0)
	for opener, schema := range map[int32]string{
		'"': `{"type": ["string", "null"], "minLength": 1000000}`,
		'[': `{"type": ["array", "null"], "minItems": 1000000}`,
	} {
		m := within(t, mustCompile(t, c, Spec{Kind: JSONSchema, Text: schema}).Start(), 50)
		if allowed := maskOf(t, m); allowed.Has(opener) || !allowed.Has(textToken(t, "null")) || !allowed.Has(textToken(t, " null")) {
			t.Errorf("%s: the mask is not that of null", schema)
		}
	}
	if _, err := mustCompile(t, c, Spec{Kind: JSONSchema, Text: `{"type": "string", "minLength": 1000000}`}).Start().Within(50); !errors.Is(err, ErrTokenBudget) {
		t.Errorf("a schema with only long outputs gives %v", err)
	}
}

// BenchmarkBudget times a step without a budget and with one that never binds, in a new grammar and in a used one.
func BenchmarkBudget(b *testing.B) {
	v := testvocab.Corpus(b, "llama3.1")
	c := NewCompiler(v, 0)
	schema, instance := readMaskBench(b, corpus.MaskBench+"/BFCL_java_0.json")
	tokens, err := v.Encode(instance)
	if err != nil {
		b.Fatal(err)
	}
	for _, name := range []string{"free/new", "free/used", "budget/new", "budget/used"} {
		b.Run(name, func(b *testing.B) {
			var g *Grammar
			for b.Loop() {
				if g == nil || strings.HasSuffix(name, "new") {
					g = mustCompile(b, c, Spec{Kind: JSONSchema, Text: schema})
				}
				m := g.Start()
				if strings.HasPrefix(name, "budget") {
					m = within(b, m, 1<<20)
				}
				for _, token := range tokens {
					if _, err = m.Mask(); err == nil {
						m, err = m.Advance(token)
					}
					if err != nil {
						b.Fatal(err)
					}
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(tokens)), "ns/step")
		})
	}
}

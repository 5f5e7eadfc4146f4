package grammar

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
)

const (
	ticketSchema = `{"type": "object", "additionalProperties": false, "required": ["id", "tags"], "properties": {
		"id": {"type": "integer"}, "name": {"type": "string", "maxLength": 20}, "color": {"enum": ["red", "green", "blue"]},
		"day": {"type": "string", "pattern": "^[0-9]{2}-[a-z]+$"}, "done": {"type": "boolean"}, "score": {"type": "number"},
		"tags": {"type": "array", "items": {"type": "object", "properties": {"key": {"type": "string"}}}}}}`
	ticket = `{"id": 1234, "name": "Hello world", "color": "green", "day": "12-abc", "done": false, "score": -0.25, "tags": [{"key": "a"}, {"key": "b"}]}`
)

func mustWarm(t *testing.T, g *Grammar, budget int64) *Warmth {
	t.Helper()
	w, err := g.Warm(t.Context(), budget)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

// coldSteps returns the texts after which an output finds no mask. It computes none.
func coldSteps(t *testing.T, g *Grammar, output string) (cold []string) {
	t.Helper()
	v := g.compiler.Vocabulary()
	var tokens []int32
	for i, part := range strings.Split(output, `"`) { // a real tokenizer splits there, and the longest match may not
		if i > 0 {
			tokens = append(tokens, '"')
		}
		more, err := v.Encode(part)
		if err != nil {
			t.Fatal(err)
		}
		tokens = append(tokens, more...)
	}
	m, text := g.Start(), ""
	for _, token := range append(tokens, v.Stops()[0]) {
		if !m.grammar.machine.knowsMask(m.state) {
			cold = append(cold, text)
		}
		var err error
		if m, err = m.Advance(token); err != nil {
			t.Fatalf("after %q: %v", text, err)
		}
		text += string(v.Bytes(token))
	}
	return cold
}

// churn makes every store of a small compiler forget, many times over.
func churn(t *testing.T, c *Compiler) {
	t.Helper()
	for i := range 600 {
		g := mustCompile(t, c, Spec{Kind: JSONSchema, Text: fmt.Sprintf(`{"type": "array", "items": {"type": "string", "pattern": "^(x%d|[a-f]{9})+$"}}`, i)})
		m := g.Start()
		for _, b := range []byte(fmt.Sprintf(`["x%dabcabcabc", "`, i)) {
			_, err := m.Mask()
			if m, _ = m.Advance(int32(b)); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestWarmMasksOutliveTheStores(t *testing.T) {
	var tickets []string
	for _, layout := range layouts {
		var text bytes.Buffer
		if err := layout.rewrite(&text, []byte(ticket)); err != nil {
			t.Fatal(err)
		}
		tickets = append(tickets, text.String())
	}
	cases := []struct {
		spec    Spec
		outputs []string
	}{
		{Spec{JSONSchema, ticketSchema, Options{Order: DeclaredOrder}}, append(tickets, `{"id":0,"done":true,"tags":[]}`)},
		{Spec{JSONSchema, ticketSchema, Options{Whitespace: SpacedWhitespace}}, tickets[:1]},
		{Spec{JSONSchema, ticketSchema, Options{Order: AnyOrder}}, tickets},
		{Spec{JSONSchema, ticketSchema, Options{Order: LooseOrder}}, append(tickets, `{"id":0,"done":true,"score":0,"tags":[]}`)},
		{Spec{JSONSchema, ticketSchema, Options{Think: Think{End: testvocab.Marker}}}, []string{"Hello 日本." + testvocab.Marker + "\n\n" + ticket}},
		{Spec{Kind: JSONSchema, Text: `{"type": "array", "prefixItems": [{"type": "string", "minLength": 500}, {"const": "end"}]}`},
			[]string{`["` + strings.Repeat("a", 500) + `", "end"]`}},
		{Spec{Kind: Regex, Text: `[a-z]+@(é|example)\.com`}, []string{"abc@example.com", "a@é.com"}},
		{Spec{Kind: Choice, Text: `["red", "green", "日本語"]`}, []string{"green", "日本語"}},
		{Spec{Kind: GBNF, Text: `root ::= [0-9]+ | "[" root ("," root)* "]"`}, []string{"[1,[23,4]]"}},
		{Spec{Kind: Lark, Text: "start: \"id \" value\nvalue: %json " + ticketSchema}, []string{"id " + ticket}},
		{Spec{Kind: StructuralTag, Text: `{"type": "structural_tag", "format": {"type": "tag", "begin": "<a>", "end": "</a>",
			"content": {"type": "json_schema", "json_schema": ` + ticketSchema + `}}}`}, []string{"<a>" + ticket + "</a>"}},
		{Spec{Kind: Tools, Text: `{"format": "hermes", "tools": [{"name": "file", "parameters": ` + ticketSchema + `}]}`},
			[]string{"Hello.<tool_call>\n" + `{"name": "file", "arguments": ` + ticket + "}\n</tool_call>"}},
		{styledSpec("qwen_xml", twoKeys, Options{}), []string{"<parameter=s>\nHello.\n</parameter>\n<parameter=n>\n[1, 2]\n</parameter>\n)"}},
		{styledSpec("gemma", twoKeys, Options{}), []string{`{s:<|"|>Hello.<|"|>,n:[1,2]})`}},
		{styledSpec("pythonic", twoKeys, Options{}), []string{`s='Hello.', n=[1, 2])`}},
	}
	c := NewCompiler(testvocab.Small(), 0)
	var warmths []*Warmth
	for _, test := range cases {
		warmths = append(warmths, mustWarm(t, mustCompile(t, c, test.spec), 2<<20))
	}
	control := mustCompile(t, c, Spec{Kind: JSONSchema, Text: ticketSchema})
	if len(coldSteps(t, control, ticket)) == 0 {
		t.Fatal("a grammar that was never warmed has every mask")
	}
	for i, test := range cases {
		w := warmths[i]
		for _, output := range test.outputs {
			if cold := coldSteps(t, w.grammar, output); len(cold) > 0 {
				t.Errorf("case %d: %d cold steps, the first after %q", i, len(cold), cold[0])
			}
		}
	}

	c = NewCompiler(testvocab.Small(), 1<<20)
	for i, test := range cases {
		warmths[i] = mustWarm(t, mustCompile(t, c, test.spec), 2<<20)
	}
	released := mustWarm(t, mustCompile(t, c, Spec{Kind: JSONSchema, Text: ticketSchema}), 2<<20)
	released.Release()
	churn(t, c)
	for i, w := range warmths {
		if w.States() == 0 || w.Resident() != w.States() {
			t.Errorf("case %d: %d of %d states are resident after churn", i, w.Resident(), w.States())
		}
		for _, output := range cases[i].outputs {
			if cold := coldSteps(t, w.grammar, output); len(cold) > 0 {
				t.Errorf("case %d: %d cold steps after churn, the first after %q", i, len(cold), cold[0])
			}
		}
		w.Release()
	}
	if released.Resident() != 0 || c.WarmBytes() != 0 {
		t.Errorf("after release, %d states are resident and %d bytes are held", released.Resident(), c.WarmBytes())
	}
}

// Held entries live beside others that are forgotten and made again, which must not change a mask.
func TestWarmedMasksEqualTheOracle(t *testing.T) {
	v := withLongTokens(t, testvocab.Small())
	c := newComparison(v, 256<<10)
	random := rand.New(rand.NewPCG(3, 3))
	for _, spec := range awkwardSpecs() {
		starts, err := c.compile(spec)
		if err != nil {
			t.Fatal(err)
		}
		w := mustWarm(t, starts[0].grammar, 200<<10)
		for range byLength(1, 2) {
			c.follow(t, spec.Text, starts, wander(v, random, 30, `{}[],:"ab1`))
		}
		w.Release()
	}
}

func TestSharedSchemasStayWarmForTheirLastGrammar(t *testing.T) {
	c := NewCompiler(testvocab.Small(), 4<<20)
	after := func(word string) *Warmth {
		return mustWarm(t, mustCompile(t, c, Spec{Kind: Lark, Text: `start: "` + word + `" %json {"enum": ["red", "green"]}`}), 1<<20)
	}
	first, second := after("a"), after("b")
	first.Release()
	if second.Resident() != second.States() {
		t.Errorf("%d of %d states are resident", second.Resident(), second.States())
	}
}

func TestWarmIsBounded(t *testing.T) {
	const budget = 256 << 10
	c := NewCompiler(testvocab.Small(), 0)
	endless := mustCompile(t, c, Spec{Kind: GBNF, Text: `root ::= "(" root ")" | "[" root "]" | ""`})
	w := mustWarm(t, endless, budget)
	if !w.Partial() || w.Footprint() > budget*5/4 {
		t.Errorf("an endless grammar took %d bytes of %d, and partial is %v", w.Footprint(), budget, w.Partial())
	}
	w.Release()

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := endless.Warm(ctx, budget); !errors.Is(err, context.Canceled) || c.WarmBytes() != 0 {
		t.Errorf("a cancelled warm-up gave %v, and holds %d bytes", err, c.WarmBytes())
	}
	if mustWarm(t, mustCompile(t, c, Spec{Kind: JSONSchema, Text: ticketSchema}), 8<<20).Partial() {
		t.Error("a plain schema has no end of states")
	}
}

// A store forgets when it is full, which may be just after it took the mask that warm-up is about to hold.
func TestWarmMasksDoNotDependOnWhenStoresForget(t *testing.T) {
	specs := []Spec{
		{JSONSchema, ticketSchema, Options{}},
		{Kind: Lark, Text: "start: \"id \" value\nvalue: %json " + ticketSchema},
		{Kind: Regex, Text: `[a-z]{1,40}@(é|example)\.com`},
	}
	for _, spec := range specs {
		want := mustWarm(t, mustCompile(t, NewCompiler(testvocab.Small(), 0), spec), 8<<20)
		for kib := int64(128); kib <= 1024; kib += 128 {
			got := mustWarm(t, mustCompile(t, NewCompiler(testvocab.Small(), kib<<10), spec), 8<<20)
			if got.Resident() < want.States() || got.Partial() != want.Partial() {
				t.Errorf("%v with stores of %d KiB: %d of %d states are resident, and partial is %v",
					spec.Kind, kib, got.Resident(), want.States(), got.Partial())
			}
		}
	}
}

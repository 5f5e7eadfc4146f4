package grammar

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
	"logitgate/vocab"
)

// tokenGrammars see where tokens end, and not only their bytes.
var tokenGrammars = []Spec{
	{Kind: GBNF, Text: `root ::= <|begin|> !</think>* </think> ("yes" | "no")`},
	{Kind: GBNF, Text: `root ::= !<[97]>{2} "a" | ExcludeToken(98, 99) "b" | "abc"`},
	{Kind: Lark, Text: `start: (<[48-57]> "1" | <[^0-200]>)+ "," <[*]>`},
	{Kind: GBNF, Text: "root ::= (word \",\")+\nword[max_tokens=2] ::= [a-z]+"},
	{Kind: Lark, Text: "start: text \"1\"\ntext[max_tokens=3, suffix=\"aba\"]: /.*/"},
}

func TestMasksOfTokenGrammarsEqualTheOracle(t *testing.T) {
	v := testvocab.Small()
	c := newComparison(v, 0, 64<<10)
	c.markers = slices.Concat(c.markers, c.tokens) // each token goes in whole
	c.tokens = nil
	random := rand.New(rand.NewPCG(5, 5))
	for _, spec := range tokenGrammars {
		starts, err := c.compile(spec)
		if err != nil {
			t.Fatalf("%s: %v", spec.Text, err)
		}
		for range byLength(3, 10) {
			c.follow(t, spec.Text, starts, wander(v, random, 12, "ab1,"))
		}
	}
}

func TestTokenGrammars(t *testing.T) {
	v := testvocab.Small()
	compiler := NewCompiler(v, 0)
	for _, test := range []struct {
		grammar int
		tokens  string // with blanks between them
		valid   bool
	}{
		{0, "<|begin|> a <|begin|> </think> n o", true},
		{0, "<|begin|> </think> </think> n o", false},
		{0, "<|begin|> <|end|> </think> n o", false},
		{1, "b </think> a", true},
		{1, "a b", true},
		{1, "a a a", false},
		{1, "c b", false},
		{2, "1 1 true , a", true}, // a token of a range is still text
		{2, "a , a", false},
		{3, "true true , a ,", true},
		{3, "a b c ,", false},
		{4, "x y z a b a 1", true},
		{4, "x a b a 1", true},
		{4, "x y z z a b a 1", false},
		{4, "a b a b a 1", false},
	} {
		m := mustCompile(t, compiler, tokenGrammars[test.grammar]).Start()
		var err error
		for _, text := range strings.Fields(test.tokens) {
			token, added := v.Added(text)
			if !added {
				token = textToken(t, text)
			}
			if err == nil {
				m, err = m.Advance(token)
			}
		}
		if valid := err == nil && m.Accepting(); valid != test.valid {
			t.Errorf("grammar %d takes %q: %t (%v)", test.grammar, test.tokens, valid, err)
		}
	}
}

func TestAQuoteEndsWhereItsTextGoesOnAsTheGrammarDoes(t *testing.T) {
	v := testvocab.Small()
	spec := Spec{Kind: Lark, Text: `start: "'" Q "'."` + "\n" + `Q: %regex {"substring_words": "say 'no' twice"}`}
	m := mustCompile(t, NewCompiler(v, 0), spec).Start()
	for _, b := range []byte("'say '.") {
		var err error
		if m, err = m.Advance(int32(b)); err != nil {
			t.Fatalf("%c: %v", b, err)
		}
	}
	if !m.Accepting() {
		t.Error("the output cannot end")
	}
}

func TestTheFirstMaskOfAQuoteFitsAStep(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	tokens := [][]byte{[]byte("<stop>")}
	for b := range 256 {
		tokens = append(tokens, []byte{byte(b)})
	}
	var text strings.Builder
	for range 5000 {
		word := fmt.Sprintf("%xé ", random.Uint32())
		text.WriteString(word)
		cut := 2 + random.IntN(len(word)-1)
		tokens = append(tokens, []byte(word[:cut]), []byte(word[:cut]+"]"))
	}
	v, err := vocab.New(tokens, nil, []int32{0})
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range []string{"words", "chars"} {
		lark := fmt.Sprintf(`start: %%regex {"substring_%s": %q} "]"`, kind, text.String())
		start := mustCompile(t, NewCompiler(v, 0), Spec{Kind: Lark, Text: lark}).Start()
		var meter Meter
		meter.Reset(StepWork / 4)
		allowed := maskOf(t, start.Metered(&meter))
		for token := range int32(v.Size()) {
			if _, err := start.Advance(token); (err == nil) != allowed.Has(token) {
				t.Fatalf("%s: the mask is wrong about %q: %v", kind, v.Bytes(token), err)
			}
		}
	}
}

func TestAQuoteOfALongTextIsCheap(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 6))
	words := strings.Fields(`the red fox ran "home" and, being tired, slept in a café until noon.`)
	var text strings.Builder
	for text.Len() < byLength(1<<17, 1<<20) {
		text.WriteString(words[random.IntN(len(words))] + " ")
	}
	quoted, _ := json.Marshal(text.String())
	v := testvocab.Small()
	for _, kind := range []string{"words", "chars"} {
		var work int64
		ctx := WithCompileTrace(t.Context(), CompileTrace{Done: func(total int64) { work = total }})
		source, err := ParseContext(ctx, Spec{Kind: Lark, Text: `start: "[" %regex {"substring_` + kind + `": ` + string(quoted) + `} "]"`})
		if err != nil {
			t.Fatal(err)
		}
		g, err := NewCompiler(v, 0).CompileContext(ctx, source)
		if err != nil || work > int64(4*text.Len()) {
			t.Fatalf("%s: %d units for %d bytes, and %v", kind, work, text.Len(), err)
		}
		tokens, err := v.Encode("[" + text.String()[:2000+strings.Index(text.String()[2000:], " ")] + "]")
		if err != nil {
			t.Fatal(err)
		}
		var meter Meter
		m := g.Start().Metered(&meter)
		for _, token := range tokens {
			meter.Reset(StepWork)
			if !maskOf(t, m).Has(token) {
				t.Fatalf("%s: %q is masked", kind, v.Bytes(token))
			}
			m, _ = m.Advance(token)
		}
		if !m.Accepting() {
			t.Errorf("%s: the quote does not end", kind)
		}
	}
}

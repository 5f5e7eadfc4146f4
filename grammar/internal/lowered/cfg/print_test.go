package cfg

import (
	"fmt"
	"strings"
	"testing"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
	"logitgate/internal/testkit/testvocab"
)

func newBuilder() *Builder {
	return &Builder{Exprs: regular.NewStore(1 << 20), Vocabulary: testvocab.Small()}
}

func jsonOf(text string) *Node {
	document, err := schema.Parse(text)
	if err != nil {
		panic(err)
	}
	return JSON(document, JSONOptions{}, refusal.Place{})
}

func ExamplePrint() {
	b := newBuilder()
	list := Rule()
	item := Choice(Token('x'), jsonOf(`{"type": "integer"}`), jsonOf(`{"type": "integer"}`))
	list.Define(Sequence(item, Repeat(Sequence(Text(b.Exprs.OneOf([]string{",", "\n"})), list), 0, 1)))
	fmt.Print(Print(b, Sequence(list, item)))
	// Output:
	// start = rule1 rule2
	// rule1 = rule2 (("\n" | ",") rule1)?
	// rule2 = <token 120 "x"> | json1 | json1
	//
	// json1 = integer
}

func TestPrintShowsSchemasWithoutAValue(t *testing.T) {
	got := Print(newBuilder(), Choice(Choice(), Sequence(), jsonOf(`false`), jsonOf(`{"uniqueItems": true, "contains": {"const": 1}}`)))
	const want = "start = [] | \"\" | json1 | json2\n\njson1 = never\n\njson2 = refused(\"/uniqueItems: "
	if !strings.HasPrefix(got, want) {
		t.Errorf("got\n%s", got)
	}
}

func TestPrintIsLinear(t *testing.T) {
	const levels = 5000
	b := newBuilder()
	doubling, deep := Token('a'), Token('b')
	for range levels {
		doubling = Sequence(doubling, doubling)
		deep = Repeat(deep, 0, 1)
	}
	for line := range strings.Lines(Print(b, Choice(doubling, deep))) {
		if len(line) > 80 {
			t.Fatalf("got the line %.200s", line)
		}
	}
}

package grammar

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
)

// advanceBy takes each byte's token, with no masks.
func advanceBy(t *testing.T, m Matcher, text string) Matcher {
	t.Helper()
	for i, b := range []byte(text) {
		var err error
		m, err = m.Advance(int32(b))
		if err != nil {
			t.Fatalf("byte %d: %v", i, err)
		}
	}
	return m
}

func TestTheDeepestContainerTakesNoOther(t *testing.T) {
	c := NewCompiler(testvocab.Small(), 0)
	for _, schema := range []string{`{}`, `{"type": "array", "items": {"$ref": "#"}}`} {
		for prefix, think := range map[string]Think{"": {}, "</t>": {End: "</t>"}} {
			start := mustCompile(t, c, Spec{JSONSchema, schema, Options{Think: think}}).Start()
			m := advanceBy(t, start, prefix+strings.Repeat("[", MaxNesting))
			if allowed := maskOf(t, m); allowed.Has('[') || allowed.Has('{') {
				t.Errorf("%s: one more container may open", schema)
			}
			if _, err := m.Advance('['); !errors.Is(err, ErrNotAllowed) {
				t.Errorf("%s: one more gives %v", schema, err)
			}
			if !advanceBy(t, m, strings.Repeat("]", MaxNesting)).Accepting() {
				t.Errorf("%s: the output cannot end", schema)
			}
		}
	}
}

func TestNestingThatCannotBeMaskedIsAnError(t *testing.T) {
	c := NewCompiler(testvocab.Small(), 0)
	const objects = `{"type": "object", "properties": {"a": {"$ref": "#"}}}`
	deepest := strings.Repeat(`{"a":`, MaxNesting)
	for _, deep := range []struct {
		spec Spec
		text string
	}{
		{Spec{Kind: JSONSchema, Text: objects}, deepest},
		{Spec{JSONSchema, objects, Options{Think: Think{End: "</t>"}}}, "</t>" + deepest},
		{Spec{Kind: GBNF, Text: `root ::= "{" root "}" | "x"`}, strings.Repeat("{", MaxOpenRules-1)},
	} {
		m := advanceBy(t, mustCompile(t, c, deep.spec).Start(), deep.text)
		if _, err := m.Advance('{'); !errors.Is(err, ErrTooDeep) || !maskOf(t, m).Has('{') {
			t.Errorf("%s: got %v, want ErrTooDeep for an allowed token", deep.spec.Text, err)
		}
	}
}

func TestBytesFollowsWhatAStateKeepsAlive(t *testing.T) {
	items := func(format string) string {
		return joined(3000, ",", func(i int) string { return fmt.Sprintf(format, i) })
	}
	// Each of these rules counts the brackets in a way of its own, so their rows have nothing in common.
	apart := `root ::= a | "(" b | "((" c | "(((" d` + "\n" + joined(4, "\n", func(i int) string {
		return fmt.Sprintf(`%c ::= "((((" %[1]c ")" | "%[1]c"`, 'a'+i)
	})
	for _, c := range []struct {
		spec Spec
		text string
	}{
		{Spec{Kind: JSONSchema, Text: `{}`}, strings.Repeat(`[{"a":`, 490)},
		{Spec{Kind: JSONSchema, Text: `{}`}, "{" + items(`"key %d":1`)},
		{Spec{Kind: JSONSchema, Text: `{}`}, `{"` + strings.Repeat("k", 200_000)},
		{Spec{Kind: JSONSchema, Text: `{"items": {"type": "string"}, "uniqueItems": true}`}, "[" + items(`"item %d"`)},
		{Spec{Kind: GBNF, Text: `root ::= "[" root "]" | "x"`}, strings.Repeat("[", 3000)},
		{Spec{Kind: GBNF, Text: apart}, strings.Repeat("(", 3000)},
		{Spec{Kind: GBNF, Text: `root ::= "a" root root | "[" root "]" | "a"`}, strings.Repeat("a", 120)},
		{Spec{Kind: GBNF, Text: `root ::= ([^*]+ | "**" root "**" | "*" root "*")+`}, strings.Repeat("a *b* **c** ", 300)},
	} {
		compiler := NewCompiler(testvocab.Small(), 32<<20)
		m := advanceBy(t, mustCompile(t, compiler, c.spec).Start(), c.text)
		// Two newer accounts push out the grammar's memos, which would keep the state alive too.
		_, budget := compiler.shared.Memos.Usage()
		for range 2 {
			compiler.shared.Memos.Open(func() {}).Charge(budget / 2)
		}
		estimate, with, g := m.Bytes(), liveBytes(), m.grammar
		runtime.KeepAlive(m)
		held := with - liveBytes()
		runtime.KeepAlive(g)
		if estimate < held*2/3 || estimate > 2*held {
			t.Errorf("%.40q after %.20q: Bytes is %d, and the state holds %d", c.spec.Text, c.text, estimate, held)
		}
	}
}

func TestBytesStaysSmallInALongFlatOutput(t *testing.T) {
	spec := Spec{Kind: GBNF, Text: `root ::= "[" (root | [0-9]+) ("," (root | [0-9]+))* "]"`}
	m := advanceBy(t, mustCompile(t, NewCompiler(testvocab.Small(), 0), spec).Start(), "[1"+strings.Repeat(",[12,[3]]", 5000))
	if m.Bytes() > 16<<10 {
		t.Errorf("Bytes is %d", m.Bytes())
	}
}

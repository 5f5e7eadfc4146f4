package grammar

import (
	"errors"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
)

// trace follows text one byte's token at a time. It returns a letter for each byte's role, in upper case at a boundary.
func trace(t *testing.T, g *Grammar, text string) (JSONPosition, string) {
	t.Helper()
	letters := map[JSONRole]string{
		NotJSON: "x", Punctuation: "p", KeyStart: "j", KeyByte: "k", ScalarStart: "r", ScalarByte: "s", ContainerStart: "o", ContainerEnd: "c",
	}
	var roles strings.Builder
	p := g.Start().JSONPosition()
	for _, b := range []byte(text) {
		var err error
		p, err = p.Advance(int32(b), func(b JSONByte) {
			letter := letters[b.Role]
			if b.Boundary {
				letter = strings.ToUpper(letter)
			}
			roles.WriteString(letter)
		})
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
	}
	return p, roles.String()
}

func TestEachByteHasItsRole(t *testing.T) {
	c := NewCompiler(testvocab.Small(), 0)
	const everything = `{}`
	for _, test := range []struct {
		spec       Spec
		text, want string
	}{
		{Spec{Kind: JSONSchema, Text: everything}, ` {"a": [1,2],"b":"\"", "c":null} `, `xOjkkppOrPrCpjkkprssSppjkkprssSCx`},
		{Spec{Kind: JSONSchema, Text: everything}, `12 `, `rsX`},
		{Spec{Kind: JSONSchema, Text: everything, Options: Options{Think: Think{End: "!"}}}, `{"a"}! [true] `, `xxxxxxxOrssSCx`},
		{Spec{Kind: GBNF, Text: `root ::= "f" "{\"a\":1,\"a\":-01}" "{\"b\"}"`}, `f{"a":1,"a":-01}{"b"}`, `xOjkkprPjkkprssCOjkkx`},
	} {
		if _, got := trace(t, mustCompile(t, c, test.spec), test.text); got != test.want {
			t.Errorf("%s\n%s, want\n%s", test.text, got, test.want)
		}
	}
}

func TestARefusedTokenLeavesThePosition(t *testing.T) {
	g := mustCompile(t, NewCompiler(testvocab.Small(), 0), Spec{Kind: JSONSchema, Text: `{"items": {"type": "integer"}}`})
	p, _ := trace(t, g, `[1`)
	after, err := p.Advance('"', func(JSONByte) { t.Error("a refused token was visited") })
	if !errors.Is(err, ErrNotAllowed) || !after.InNumber() || !after.InScalar() || after.AwaitsValue() || after.Depth() != 1 {
		t.Errorf("got %v at depth %d", err, after.Depth())
	}
}

func TestTheTokensPartInAValueIsFound(t *testing.T) {
	const none = "no part"
	compiler := NewCompiler(testvocab.Small(), 0)
	alone := mustCompile(t, compiler, Spec{Kind: JSONSchema, Text: `{}`})
	embedded := mustCompile(t, compiler, Spec{Kind: JSONSchema, Text: `{}`, Options: Options{Think: Think{Start: "<", End: ">"}}})
	for _, c := range []struct{ before, token, want string }{
		{``, ` 1`, `1`}, {`{`, `"a":1`, `1`}, {`{"a":1,`, `}`, none}, {`{"a"`, `:t`, `t`}, {`[1,`, `]`, none},
		{`{"a`, `":"b`, `"b`}, {`{"a`, `":`, none}, {`{"a":`, ` "`, `"`}, {`{"a":`, ` [{`, `[`},
		{`{"a":`, ` the`, none}, {`{"a":`, ` tr`, `tr`}, {`{"a":`, `null}`, `null`}, {`{"a":`, "```", none},
		{`["a`, `b","c`, `b"`}, {`["a`, "b\n", none}, {`["a`, `\"b`, `\"b`}, {`["a\`, `x`, none}, {`["\u00`, `e"`, none},
		{`["\u00`, `e9"`, `e9"`}, {`["\\`, `x`, `x`}, {`["\ud83d`, `\ude00`, `\ude00`}, {"[\"\xc3", "\xa9", "\xa9"},
		{`[fa`, `lse]`, `lse`}, {`[fa`, `st`, none}, {`[2024`, `-01`, `-01`},
		{`[1`, `2,`, `2`}, {`[1`, `]`, ``}, {`[1`, `st`, none}, {`[[1]`, `,2`, `2`}, {`[[1`, `],2`, ``}, {`[[`, `],2`, none},
	} {
		for _, g := range []*Grammar{alone, embedded} {
			p, _ := trace(t, g, c.before)
			syntax, ok := p.Syntax()
			if !ok {
				t.Fatalf("%s is outside JSON", c.before)
			}
			got := none
			if part, ok := syntax.ValuePart([]byte(c.token)); ok {
				got = c.token[part.From:part.To]
			}
			if got != c.want {
				t.Errorf("%s (as %s) then %q: got %q, want %q", c.before, syntax, c.token, got, c.want)
			}
		}
	}
	p, _ := trace(t, embedded, `<{"a`)
	if syntax, ok := p.Syntax(); ok {
		t.Errorf("reasoning has the syntax %s", syntax)
	}
}

package grammar

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
)

func TestTokensThatWouldMakeDeadEndsAreRefused(t *testing.T) {
	v := testvocab.Small()
	c := NewCompiler(v, 0)
	for message, spec := range map[string]Spec{
		"token 97":   {GBNF, `root ::= <[97]> "a"`, Options{}},
		"stop token": {Choice, `["a"]`, Options{Think: Think{End: string(v.Bytes(v.Stops()[0]))}}},
	} {
		source, err := Parse(spec)
		if err != nil {
			t.Fatal(err)
		}
		_, err = c.Compile(source)
		if e, ok := errors.AsType[*Error](err); !ok || e.Cause != Unsupported || !strings.Contains(e.Message, message) {
			t.Errorf("%s: got %v, want a refusal that says %q", spec.Text, err, message)
		}
	}
	mustCompile(t, c, Spec{GBNF, `root ::= <[97]>+`, Options{}})
}

func TestALongRunOfOptionalRulesSpendsTheBudget(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles a huge grammar and spends a whole step")
	}
	g := mustCompile(t, NewCompiler(testvocab.Small(), 0), Spec{GBNF, "root ::= x{30000}\nx ::= (\"(\" x \")\")?", Options{}})
	m := g.Start()
	if _, err := m.feed([]byte("()")); !errors.Is(err, ErrWorkBudget) {
		t.Errorf("got %v, want ErrWorkBudget", err)
	}
}

func TestForcedHasOneBudget(t *testing.T) {
	g := mustCompile(t, NewCompiler(testvocab.Small(), 0), Spec{GBNF, "root ::= s \"a\"{2000}\ns ::= s s s | \"a\"", Options{}})
	text, _, err := g.Start().Forced()
	if err != nil || len(text) == 0 || len(text) == maxForced || strings.Trim(string(text), "a") != "" {
		t.Errorf("got %q, %v; want a part of the run", text, err)
	}
}

func TestManyFreeTextsSpendTheBudget(t *testing.T) {
	rules := `root ::= "."`
	for i := range 300 {
		rules += fmt.Sprintf(` | [^e\u4%03d]* "e%[1]d" root "."`, i)
	}
	g := mustCompile(t, NewCompiler(testvocab.Corpus(t, "llama3.1"), 0), Spec{GBNF, rules, Options{}})
	if _, err := g.Start().Mask(); !errors.Is(err, ErrWorkBudget) {
		t.Errorf("got %v, want ErrWorkBudget", err)
	}
}

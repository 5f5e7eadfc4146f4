package batch

import (
	"slices"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
	pb "logitgate/proto/logitgate/v1"
)

// newDroppingBatch returns a batch with one grammar, for a vocabulary that drops a leading space.
func newDroppingBatch(t *testing.T, spec grammar.Spec) *Batch {
	t.Helper()
	source, err := grammar.Parse(spec)
	if err != nil {
		t.Fatal(err)
	}
	g, err := grammar.NewCompiler(testvocab.DroppingSpace(), 0).Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	return New(testvocab.DroppingSpace(), func(string) (*grammar.Grammar, bool) { return g, true })
}

var compactFlag = grammar.Spec{
	Kind: grammar.JSONSchema, Text: `{"required": ["a"], "properties": {"a": {"const": true}}, "type": "object"}`,
	Options: grammar.Options{Whitespace: grammar.CompactWhitespace},
}

func TestALeadingSpaceHasWorkOfItsOwn(t *testing.T) {
	spent := func(row Row) int {
		b := newDroppingBatch(t, grammar.Spec{Kind: grammar.Regex, Text: `.+`})
		masks(t, b, row)
		return b.rows[0].effort.spent
	}
	dropping := &Start{Origin: FromGrammar, DropLeadingSpace: true}
	credit := spent(Row{Start: dropping, MayWait: true}) - spent(Row{Start: dropping})
	if want := 6 * testvocab.DroppingSpace().Size(); credit != want {
		t.Errorf("a row that cannot wait got %d units more, want %d", credit, want)
	}
}

func TestOnlyTheFirstTokenLosesASpace(t *testing.T) {
	b := newDroppingBatch(t, grammar.Spec{Kind: grammar.Regex, Text: `(true)+`})
	spaced := tokensOf(" true")
	dropping := &Start{Origin: FromGrammar, DropLeadingSpace: true}
	for _, step := range []struct {
		name string
		row  Row
		want State
	}{
		{"not asked for", Row{Start: under(""), Tokens: spaced}, Failed},
		{"a replay", Row{Start: dropping, Tokens: tokensOf(" truetrue")}, Accepting},
		{"a second token", Row{Keep: 1, Tokens: spaced}, Failed},
		{"a rollback", Row{}, Open},
		{"a fork", Row{Sequence: 1, Start: &Start{Origin: FromFork}, Tokens: spaced}, Accepting},
		{"a fork that asks", Row{Sequence: 2, Start: &Start{Origin: FromFork, DropLeadingSpace: true}}, Failed},
		{"a budget", Row{Start: &Start{Origin: FromGrammar, DropLeadingSpace: true, MaxTokens: 2}, Tokens: spaced}, Accepting},
	} {
		if got := masks(t, b, step.row).Rows[0]; got.State != step.want {
			t.Errorf("%s: the state is %d, want %d: %v", step.name, got.State, step.want, got.Err)
		}
	}
	if got := masks(t, b, Row{Start: dropping, Drafts: slices.Repeat(spaced, 2)}).Rows[0]; got.AcceptedDrafts != 1 {
		t.Errorf("%d drafts were accepted", got.AcceptedDrafts)
	}
}

func TestProposalsFollowADroppedSpace(t *testing.T) {
	b := newDroppingBatch(t, compactFlag)
	for _, output := range []string{``, ` {"`, `{"`} {
		want := `a":true}`
		if output == "" {
			want = ` {"a":true}`
		}
		row := Row{Start: &Start{Origin: FromGrammar, DropLeadingSpace: true}, Tokens: tokensOf(output), Propose: MaxProposals}
		if got := masks(t, b, row).Rows[0]; got.Err != nil || textOf(got.Proposals) != want {
			t.Errorf("%#q is proposed after %#q: %v", textOf(got.Proposals), output, got.Err)
		}
	}
}

func TestAReceiptLacksTheDroppedSpace(t *testing.T) {
	for output, spec := range map[string]grammar.Spec{`{"a":true}`: compactFlag, `true`: {Kind: grammar.Choice, Text: `["true"]`}} {
		b := newDroppingBatch(t, spec)
		masks(t, b, Row{Start: &Start{Origin: FromGrammar, DropLeadingSpace: true, Receipt: new(pb.ReceiptOptions)}, Tokens: tokensOf(" " + output)})
		receipt := b.Receipt(new(pb.ReceiptQuery))
		text := ""
		for _, span := range receipt.Spans {
			text += span.Text
		}
		if text != output || !slices.ContainsFunc(receipt.Fields, func(f *pb.Field) bool { return f.Text == "true" }) {
			t.Errorf("the receipt of %#q is %v", output, receipt)
		}
	}
}

func TestAValueThatIsBlockedAfterADroppedSpaceCountsAsOne(t *testing.T) {
	b := newDroppingBatch(t, grammar.Spec{Kind: grammar.JSONSchema, Text: `{"const": true}`, Options: compactFlag.Options})
	start := &Start{Origin: FromGrammar, DropLeadingSpace: true, Receipt: new(pb.ReceiptOptions)}
	result, err := b.Masks(&Request{Rows: []Row{{Start: start}}, WantProbes: true})
	if err != nil {
		t.Fatal(err)
	}
	if values := result.Probes[0].Values; !values.Has(tokensOf(" false")[0]) || values.Has(tokensOf(" true")[0]) {
		t.Errorf("the blocked values are %q", textOf(values.AppendTokens(nil)))
	}
}

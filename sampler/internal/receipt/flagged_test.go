package receipt_test

import (
	"fmt"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
	"logitgate/mask"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler/internal/receipt"
	"logitgate/vocab"
)

const noteTool = `{"format": "hermes", "tools": [{"function": {"name": "note", "parameters": {"type": "object",
	"properties": {"text": {"type": "string"}, "limit": {"type": "integer", "maximum": 1000}}}}}]}`

// An output is a reply with its masks, which a sequence has whether or not it keeps a receipt.
type output struct {
	grammar *grammar.Grammar
	index   *receipt.ValueIndex
	tokens  []int32
	masks   []*mask.Mask
}

func noteCall(v *vocab.Vocabulary, prose, text string) output {
	source := must(grammar.Parse(grammar.Spec{Kind: grammar.Tools, Text: noteTool}))
	o := output{grammar: must(grammar.NewCompiler(v, 0).Compile(source)), index: receipt.NewValueIndex(v)}
	o.tokens = must(v.Encode(prose + "<tool_call>\n" + `{"name": "note", "arguments": {"text": "` + text + `", "limit": 500}}`))
	matcher := o.grammar.Start()
	for _, token := range o.tokens {
		o.masks = append(o.masks, must(matcher.Mask()))
		matcher = must(matcher.Advance(token))
	}
	return o
}

// probed follows the output, and returns at how many positions logits would be read.
func (o output) probed(flaggedOnly bool) (positions int) {
	neverStops := func(int32) bool { return false }
	ledger := receipt.NewLedger(o.index, o.grammar, "", o.grammar.Start())
	ledger.Options = &pb.ReceiptOptions{Threshold: 0.5, FlaggedOnly: flaggedOnly}
	for i, token := range o.tokens {
		if probes := must(ledger.Probes(nil, o.masks[i:], neverStops)); probes[0].RowCount() > 0 {
			positions++
		}
		must(0, ledger.Rewrite(i, []int32{token}, nil, neverStops))
	}
	ledger.Receipt(false)
	return positions
}

func TestProseAndFreeStringsAreNotMeasuredForFlaggedFields(t *testing.T) {
	words := strings.Repeat("so it goes, ", 20)
	short, long := noteCall(testvocab.Small(), "", "a").probed(true), noteCall(testvocab.Small(), words, words+"a").probed(true)
	if short == 0 || long != short {
		t.Errorf("%d positions are measured in a short call, and %d with more text", short, long)
	}
}

func TestACommaInAFullArrayCountsAgainstTheArray(t *testing.T) {
	v := testvocab.Small()
	neverStops := func(int32) bool { return false }
	spec := grammar.Spec{Kind: grammar.JSONSchema, Text: `{"properties": {"a": {"items": {"type": "string"}, "maxItems": 2}}}`}
	g := must(grammar.NewCompiler(v, 0).Compile(must(grammar.Parse(spec))))
	for _, c := range []struct{ before, wanted, after, flagged string }{
		{`{"a":["x","y"`, `,`, `]}`, "/a"},
		{`{"a":["x","y`, `", "`, `"]}`, "/a"},
		{`{"a":["x`, `", "`, `"]}`, ""},
		{`{"a":[`, `,`, `]}`, ""},
		{`{"a":["x","y"]`, `,`, `}`, ""},
	} {
		ledger := receipt.NewLedger(receipt.NewValueIndex(v), g, "", g.Start())
		ledger.Options = &pb.ReceiptOptions{Threshold: 0.5, FlaggedOnly: true}
		before, after := must(v.Encode(c.before)), must(v.Encode(c.after))
		must(0, ledger.Rewrite(0, before, nil, neverStops))
		matcher, _ := g.Start().AfterText([]byte(c.before))
		probes := must(ledger.Probes(nil, []*mask.Mask{must(matcher.Mask())}, neverStops))
		wanted := map[int32]float64{must(v.Encode(c.wanted))[0]: 0.9, after[0]: 0.1}
		must(0, ledger.Record(nil, probes, measure(wanted, probes[0].Rows(v.Size()), v.Size())))
		must(0, ledger.Rewrite(len(before), after, nil, neverStops))

		flagged := ""
		for _, field := range ledger.Receipt(false).Fields {
			flagged += field.Path
		}
		if flagged != c.flagged {
			t.Errorf("%s after %s flags %q, not %q", c.wanted, c.before, flagged, c.flagged)
		}
	}
}

func BenchmarkLedger(b *testing.B) {
	words := strings.Repeat("The quarterly report is late again, and nobody knows why. ", 20)
	v := testvocab.Corpus(b, "llama3.1")
	for name, o := range map[string]output{"call": noteCall(v, "", "Late"), "prose": noteCall(v, words, ""), "string": noteCall(v, "", words)} {
		for _, flaggedOnly := range []bool{false, true} {
			b.Run(fmt.Sprint(name, "/flagged_only=", flaggedOnly), func(b *testing.B) {
				positions := o.probed(flaggedOnly)
				for b.Loop() {
					o.probed(flaggedOnly)
				}
				b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*len(o.tokens)), "µs/token")
				b.ReportMetric(float64(positions)/float64(len(o.tokens)), "measured/token")
			})
		}
	}
}

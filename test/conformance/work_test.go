package conformance

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/testvocab"
	"logitgate/sampler/batch"
	"logitgate/vocab"
)

// The sidecar fails a row that passes the limit on work, so every honest mask must fit it. The largest vocabulary has
// the costliest masks.
func TestMaskBenchStepsFitTheLimitOnWork(t *testing.T) {
	vocabulary := testvocab.Corpus(t, "gemma3")
	compiler := grammar.NewCompiler(vocabulary, 512<<20)
	walkers := grammar.NewCompiler(testvocab.Small(), 0)
	var costliest []costlyStep
	for c := range corpus.Sample(t, corpus.MaskBench) {
		source, err := grammar.Parse(grammar.Spec{Kind: grammar.JSONSchema, Text: c.SchemaWithDraft()})
		if err != nil {
			continue
		}
		g, err := compiler.Compile(source)
		if err != nil {
			continue
		}
		step := costliestStep(vocabulary, g.Start(), instanceOf(c, walkers))
		step.file = c.File
		costliest = append(costliest, step)
	}

	slices.SortFunc(costliest, func(a, b costlyStep) int { return cmp.Compare(b.work, a.work) })
	for i, step := range costliest {
		if step.work > batch.MostRowWork {
			t.Errorf("%s: %d units after %#q", step.file, step.work, step.after)
		} else if i < 20 {
			t.Logf("%s: %d units after %#q", step.file, step.work, step.after)
		}
	}
}

// instanceOf returns a valid instance of the case, or else a random one. The compiler's masks are not those measured.
func instanceOf(c corpus.Case, walkers *grammar.Compiler) string {
	if text := c.FirstValid(); text != "" {
		return text
	}
	spec := grammar.Spec{Kind: grammar.JSONSchema, Text: c.SchemaWithDraft()}
	g, err := compile(walkers, spec)
	if err != nil {
		return ""
	}
	outputs, _ := walk(walkers.Vocabulary(), g, spec, nil, 1) // TestCorpusWalks judges the walks
	return strings.Join(outputs, "")
}

// A costlyStep is the step of one output that took the most work.
type costlyStep struct {
	file  string
	work  int
	after string // the last bytes before it
}

// costliestStep follows a text for as long as the masks allow it.
func costliestStep(vocabulary *vocab.Vocabulary, m grammar.Matcher, text string) costlyStep {
	var meter grammar.Meter
	m = m.Metered(&meter)
	var costliest costlyStep
	tokens, _ := vocabulary.Encode(text)
	read := 0
	for _, token := range tokens {
		meter.Reset(grammar.CallWork)
		_, err := m.Mask()
		if err == nil {
			m, err = m.Advance(token)
		}
		if meter.Spent() > costliest.work {
			costliest = costlyStep{work: meter.Spent(), after: text[max(read-40, 0):read]}
		}
		if err != nil {
			break
		}
		read += len(vocabulary.Bytes(token))
	}
	return costliest
}

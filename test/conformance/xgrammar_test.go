package conformance

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/cli/randomwalk"
	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/testvocab"
	"logitgate/internal/testkit/validator"
)

var (
	xgrammarPython  = flag.String("xgrammar-python", "", "a Python that has the packages of bench/requirements.txt")
	xgrammarSchemas = flag.Int("xgrammar-schemas", 500, "how many of MaskBench's schemas to compare with xgrammar")
	xgrammarSeed    = flag.Uint64("xgrammar-seed", 0, "picks the schemas, and xgrammar's random outputs")
	xgrammarLog     = flag.Bool("xgrammar-log", false, "show xgrammar's standard error")
)

// drawsPerEngine is how many random outputs of a schema each engine is asked for.
const drawsPerEngine = 4

// TestAgainstXGrammar compares the defaults of both engines. Every text that only one allows, and every schema that
// only xgrammar compiles, must be of a named kind.
func TestAgainstXGrammar(t *testing.T) {
	if *xgrammarPython == "" {
		t.Skip("make test-xgrammar runs this")
	}
	files := corpus.Files(t, corpus.MaskBench)
	rand.New(rand.NewPCG(*xgrammarSeed, 0)).Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })

	c := comparison{t: t, ours: newOurEngine(), theirs: startXGrammar(t, *xgrammarPython), counts: map[string]int{}, examples: map[string]string{}}
	for _, file := range files[:min(*xgrammarSchemas, len(files))] {
		drawn := corpus.First(t, file)
		c.compare(drawn.File, runnable(drawn, grammar.Options{}))
	}
	for _, name := range slices.Sorted(maps.Keys(c.counts)) {
		t.Logf("%6d %s  %s", c.counts[name], name, c.examples[name])
	}
	if c.counts[bothAllow] < *xgrammarSchemas {
		t.Error("the engines hardly agree on any text, so one of them is not being asked properly")
	}
}

func TestEveryKindIsInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/xgrammar.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range kindNames() {
		if !strings.Contains(string(page), "| `"+name+"` |") {
			t.Errorf("%s has no row", name)
		}
	}
}

const bothAllow = "texts that both allow"

type comparison struct {
	t        *testing.T
	ours     *ourEngine
	theirs   *xgrammarEngine
	counts   map[string]int
	examples map[string]string // the shortest of each kind
}

func (c *comparison) compare(name string, corpusCase casefile.Case) {
	schema := corpusCase.Spec.Text
	answer, err := c.theirs.ask(trial{schema: schema}, drawsPerEngine)
	if err != nil {
		c.counts["schemas that xgrammar refuses, or fails on"]++
		return
	}
	g, err := c.ours.compile(trial{schema: schema})
	if refusal, refused := errors.AsType[*grammar.Error](err); refused {
		c.record("we refuse", refusalKind(refusal), name, refusal.Error())
		return
	}
	oracle, err := validator.Compile(schema)
	if err != nil {
		c.counts["schemas that the validator cannot read"]++
		return
	}
	c.counts["schemas compared"]++

	texts, err := walk(testvocab.Small(), g, corpusCase.Spec, oracle, drawsPerEngine)
	if err != nil && !errors.Is(err, randomwalk.ErrUnfinished) {
		c.t.Errorf("%s: %v", name, err)
	}
	for _, output := range answer.Outputs {
		texts = append(texts, string(output))
	}
	for _, test := range corpusCase.Tests {
		texts = append(texts, test.Text)
	}
	for _, text := range texts {
		c.compareText(name, trial{schema: schema, text: text}, oracle)
	}
}

func (c *comparison) compareText(name string, q trial, oracle *validator.Schema) {
	ours, err := c.ours.allows(q)
	if err != nil {
		c.t.Errorf("%s: %v", name, err)
		return
	}
	theirs, err := c.theirs.allows(q)
	switch {
	case err != nil:
		c.counts["texts that xgrammar fails on"]++
	case ours && theirs:
		c.counts[bothAllow]++
	case ours:
		c.record("only we allow", onlyOursKind(q, oracle, c.theirs), name, q.text)
	case theirs:
		c.record("only xgrammar allows", onlyTheirsKind(q, oracle, c.ours), name, q.text)
	default:
		c.counts["texts that neither allows"]++
	}
}

func (c *comparison) record(side, kind, name, text string) {
	example := fmt.Sprintf("%s %.2000q", name, text)
	if kind == unsorted {
		c.t.Errorf("%s, for no known reason: %s", side, example)
	}
	key := side + ": " + kind
	c.counts[key]++
	if shortest := c.examples[key]; shortest == "" || len(example) < len(shortest) {
		c.examples[key] = example
	}
}

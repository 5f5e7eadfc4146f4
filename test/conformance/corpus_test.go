package conformance

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/testvocab"
)

var update = flag.Bool("update", false, "rewrite the files of expected outcomes")

const corpusTokenizer = "llama3.1"

// eachCase visits the cases of a corpus, or a sample under -short, each with a name like "a/b.json[0]".
func eachCase(t *testing.T, folder string, options grammar.Options, visit func(name string, c casefile.Case)) {
	t.Helper()
	for c := range corpus.Sample(t, folder) {
		visit(c.Name(), runnable(c, options))
	}
}

// runnable returns a case of a corpus as logitgate check would run it.
func runnable(c corpus.Case, options grammar.Options) casefile.Case {
	result := casefile.Case{Spec: grammar.Spec{Kind: grammar.JSONSchema, Text: c.SchemaWithDraft(), Options: options}}
	for _, test := range c.Tests {
		result.Tests = append(result.Tests, casefile.Test{Text: test.Text(), Valid: test.Valid})
	}
	return result
}

func TestMaskBench(t *testing.T) {
	everything := func(string) bool { return true }
	t.Run("declared", func(t *testing.T) {
		checkCorpus(t, corpus.MaskBench, grammar.DeclaredOrder, "maskbench-declared.tsv", everything, 0.95)
	})
	t.Run("loose", func(t *testing.T) {
		checkCorpus(t, corpus.MaskBench, grammar.LooseOrder, "maskbench-loose.tsv", everything, 0.96)
	})
	t.Run("any", func(t *testing.T) {
		checkCorpus(t, corpus.MaskBench, grammar.AnyOrder, "maskbench-any.tsv", everything, 0.998)
	})
}

func TestJSONSchemaTestSuite(t *testing.T) {
	// format.json wants formats left unchecked, and the other two files want documents fetched.
	isCore := func(name string) bool {
		file, _, _ := strings.Cut(name, "[")
		folder, base := filepath.Split(file)
		return folder == "draft2020-12/" && base != "format.json" && base != "refRemote.json" && base != "vocabulary.json"
	}
	checkCorpus(t, corpus.TestSuite, grammar.AnyOrder, "test-suite.tsv", isCore, 0.88)
}

// checkCorpus fails for each case that does worse than its line in the file of expected outcomes, where a case
// without a line must pass. Of the cases that count, none may accept an invalid text, and a share must pass.
func checkCorpus(t *testing.T, folder string, order grammar.Order, file string, counts func(name string) bool, share float64) {
	runner := casefile.NewRunner(testvocab.Corpus(t, corpusTokenizer), casefile.SharedStores)
	path := filepath.Join("testdata", file)
	var expected map[string]casefile.Outcome
	if !*update {
		expected = readOutcomes(t, path)
	} else if testing.Short() {
		t.Fatal("-update needs the whole corpus: leave out -short")
	}

	var lines strings.Builder
	var passed, total, improved int
	eachCase(t, folder, grammar.Options{Order: order, OpenObjects: true}, func(name string, c casefile.Case) {
		result := runner.Run(c)
		if counts(name) {
			total++
		}
		if result.Outcome != casefile.Pass {
			fmt.Fprintf(&lines, "%s\t%s\t%s\n", name, result.Outcome, strings.Join(strings.Fields(result.Detail), " "))
		} else if counts(name) {
			passed++
		}
		if !*update && result.Outcome > expected[name] || counts(name) && result.Outcome == casefile.AcceptsInvalid {
			t.Errorf("%s: %s: %s", name, result.Outcome, result.Detail)
		} else if result.Outcome < expected[name] {
			improved++
		}
	})

	t.Logf("%d of %d pass; %d do better than expected, which -update records", passed, total, improved)
	if !testing.Short() && float64(passed) < share*float64(total) {
		t.Errorf("%d of %d pass, want %.1f%%", passed, total, 100*share)
	}
	if *update {
		if err := os.WriteFile(path, []byte(lines.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// readOutcomes reads lines of a case's name, its outcome and the cause, separated by tabs.
func readOutcomes(t *testing.T, path string) map[string]casefile.Outcome {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("%v; -update writes it", err)
	}
	outcomes := map[string]casefile.Outcome{}
	for line := range strings.Lines(string(text)) {
		name, rest, _ := strings.Cut(line, "\t")
		for outcome := casefile.Refused; outcome <= casefile.AcceptsInvalid; outcome++ {
			if strings.HasPrefix(rest, outcome.String()+"\t") {
				outcomes[name] = outcome
			}
		}
	}
	return outcomes
}

package conformance

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/testkit/testvocab"
)

var update = flag.Bool("update", false, "rewrite the files of expected outcomes")

const (
	corpusTokenizer = "llama3.1"
	shortStride     = 20 // -short takes one file in so many
)

// suiteDrafts gives the meta-schema of each folder of the JSON Schema Test Suite.
var suiteDrafts = map[string]string{
	"draft4":       "http://json-schema.org/draft-04/schema#",
	"draft6":       "http://json-schema.org/draft-06/schema#",
	"draft7":       "http://json-schema.org/draft-07/schema#",
	"draft2019-09": "https://json-schema.org/draft/2019-09/schema",
	"draft2020-12": "https://json-schema.org/draft/2020-12/schema",
}

// eachCase visits the cases under a folder of the corpora, in order, each with a name like "a/b.json[0]".
func eachCase(t *testing.T, folder string, options grammar.Options, visit func(name string, c casefile.Case)) {
	t.Helper()
	root := filepath.Join(os.Getenv("LOGITGATE_CORPORA"), folder)
	seen := 0
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, _ fs.DirEntry, err error) error {
		if seen++; err != nil || filepath.Ext(path) != ".json" || testing.Short() && seen%shortStride != 0 {
			return err
		}
		draft, _, _ := strings.Cut(path, "/")
		for i, c := range readCases(t, filepath.Join(root, path), options) {
			// The suite leaves the draft to the folder's name. A schema's own $schema comes later, and so wins.
			if uri, ok := suiteDrafts[draft]; ok && strings.HasPrefix(c.Spec.Text, `{"`) {
				c.Spec.Text = `{"$schema":"` + uri + `",` + c.Spec.Text[1:]
			}
			visit(fmt.Sprintf("%s[%d]", path, i), c)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestMaskBench(t *testing.T) {
	everything := func(string) bool { return true }
	t.Run("declared", func(t *testing.T) {
		checkCorpus(t, "maskbench", grammar.DeclaredOrder, "maskbench-declared.tsv", everything, 0.95)
	})
	t.Run("loose", func(t *testing.T) {
		checkCorpus(t, "maskbench", grammar.LooseOrder, "maskbench-loose.tsv", everything, 0.96)
	})
	t.Run("any", func(t *testing.T) {
		checkCorpus(t, "maskbench", grammar.AnyOrder, "maskbench-any.tsv", everything, 0.97)
	})
}

func TestJSONSchemaTestSuite(t *testing.T) {
	// format.json wants formats left unchecked, and the other two files want documents fetched.
	isCore := func(name string) bool {
		file, _, _ := strings.Cut(name, "[")
		folder, base := filepath.Split(file)
		return folder == "draft2020-12/" && base != "format.json" && base != "refRemote.json" && base != "vocabulary.json"
	}
	checkCorpus(t, "json-schema-test-suite", grammar.AnyOrder, "test-suite.tsv", isCore, 0.88)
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
		t.Errorf("%d of %d pass, want %.0f%%", passed, total, 100*share)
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

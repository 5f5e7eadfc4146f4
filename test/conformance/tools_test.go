package conformance

import (
	"testing"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/testkit/testvocab"
	"logitgate/vocab"
)

func checkCases(t *testing.T, v *vocab.Vocabulary, path string) {
	t.Helper()
	runner := casefile.NewRunner(v, casefile.SharedStores)
	for _, c := range readCases(t, path, grammar.Options{}) {
		if result := runner.Run(c); result.Outcome != casefile.Pass {
			t.Errorf("%s: %s: %s", c.Description, result.Outcome, result.Detail)
		}
	}
}

func TestToolCases(t *testing.T) {
	checkCases(t, testvocab.Small(), "testdata/tools.json")
	t.Run("qwen3", func(t *testing.T) { checkCases(t, testvocab.Corpus(t, "qwen3"), "testdata/tools.json") })
}

// This template has Llama 3's headers, and writes its calls in another way.
func TestAFormatIsNotDetectedByItsMarkers(t *testing.T) {
	v, err := vocab.Load("testdata/wrong-format/tokenizer")
	if err != nil {
		t.Fatal(err)
	}
	checkCases(t, v, "testdata/wrong-format/case.json")
}

//go:build tokenizers

package vocab_test

import (
	"slices"
	"testing"

	"logitgate/internal/testkit/testvocab"
)

// Each text's longest match differs from the model's split.
func TestEncodeSplitsAsTheModelDoesWithoutChangingTheText(t *testing.T) {
	for _, test := range []struct {
		model files
		text  string
		want  []int32
	}{
		{byteLevelModel, "b Ab", []int32{1, 2, 3}},
		{sentencePieceModel, "aa a\n", []int32{4, 4, 5, 1}},
		{unigramModel, "aa a", []int32{3, 3, 2}},
	} {
		got, err := load(t, writeModel(t, test.model)).Encode(test.text)
		if err != nil || !slices.Equal(got, test.want) {
			t.Errorf("Encode(%q) = %v, %v, want %v", test.text, got, err, test.want)
		}
	}
}

func TestCorpusTokenizersSplitDigitsAsTrained(t *testing.T) {
	for name, want := range map[string]int{"llama3.1": 3, "deepseek-v3": 3, "qwen3": 7, "gemma3": 7} {
		if got, err := testvocab.Corpus(t, name).Encode("1234567"); err != nil || len(got) != want {
			t.Errorf("%s: Encode = %v, %v, want %d tokens", name, got, err, want)
		}
	}
}

package split

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/testvocab"
	"logitgate/vocab"
)

func spellings(v *vocab.Vocabulary, tokens []int32) (texts []string) {
	for _, token := range tokens {
		texts = append(texts, string(v.Bytes(token)))
	}
	return texts
}

// learned returns a vocabulary of all bytes, a stop token, and some tokens in the order in which BPE learned them.
func learned(t *testing.T, merges ...string) *vocab.Vocabulary {
	t.Helper()
	var tokens [][]byte
	for b := range 256 {
		tokens = append(tokens, []byte{byte(b)})
	}
	for _, token := range append([]string{"<|end|>"}, merges...) {
		tokens = append(tokens, []byte(token))
	}
	v, err := vocab.New(tokens, nil, []int32{256})
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestSplits(t *testing.T) {
	for _, c := range []struct{ merges, text, want string }{
		{"bc|ab", "abc", "a|bc"}, // the longest match would be ab|c
		{"ab|bc", "abc", "ab|c"},
		{`"a| "|":`, `x "a": `, `x| "|a|":| `},
		{"  |   |    | \"", `    "`, `   | "`},
		{"12|123|34|45", "12345", "123|45"},
		{",\n|  ", ",\n   a", ",\n|  | |a"},
		{",\n|\n |\n  |\n   ", ",\n    a", ",|\n   | |a"},
		{"'s|sa", "it'sa", "i|t|'s|a"},
		{".<|><", ".<|end|><", ".|<|end|>|<"},
	} {
		v := learned(t, strings.Split(c.merges, "|")...)
		if got := strings.Join(spellings(v, New(v).Append(nil, []byte(c.text))), "|"); got != c.want {
			t.Errorf("%q is split as %q, want %q", c.text, got, c.want)
		}
	}
}

func TestTokensSpellAnyText(t *testing.T) {
	v := testvocab.Small()
	s, random := New(v), rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var text []byte
		for range random.IntN(12) {
			text = append(text, bytes.Repeat(v.Bytes(random.Int32N(int32(v.Size()))), 1+random.IntN(2)*random.IntN(40))...)
		}
		if got := strings.Join(spellings(v, s.Append(nil, text)), ""); got != string(text) {
			t.Fatalf("the tokens of %q spell %q", text, got)
		}
	}
}

// corpusTexts returns parts of MaskBench's instances, on one line and indented, that are as long as a proposal.
func corpusTexts(t *testing.T) (texts []string) {
	t.Helper()
	for c := range corpus.OneIn(t, 40, corpus.MaskBench) {
		for _, test := range c.Tests {
			var indented bytes.Buffer
			if err := json.Indent(&indented, []byte(test.Text()), "", "  "); err != nil {
				continue
			}
			for _, text := range [][]byte{[]byte(test.Text()), indented.Bytes()} {
				for part := range slices.Chunk(text[:min(len(text), 400)], 40) {
					texts = append(texts, strings.ToValidUTF8(string(part), ""))
				}
			}
		}
	}
	return texts
}

func TestSplitsLikeTheModels(t *testing.T) {
	for _, name := range testvocab.CorpusNames {
		v := testvocab.Corpus(t, name)
		if !v.SplitsLikeModel() {
			t.Skip("this build lacks the tokenizers library")
		}
		s, texts, wrong := New(v), corpusTexts(t), 0
		for _, text := range texts {
			want, err := v.Encode(text)
			if err != nil {
				t.Fatal(err)
			}
			if !slices.Equal(s.Append(nil, []byte(text)), want) {
				wrong++
			}
		}
		if wrong*50 > len(texts) {
			t.Errorf("%s: %d of %d texts are split otherwise", name, wrong, len(texts))
		}
	}
}

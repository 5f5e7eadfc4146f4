package command

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/testkit/testvocab"
)

func TestSampleWithinMaxTokens(t *testing.T) {
	inFolder(t, map[string]string{
		"d/record.json": `{"type": "object", "required": ["a", "id"], "properties": {"a": {"type": "string"}, "id": {"type": "array"}}}`,
		"d/nest.gbnf":   `root ::= "[" root "]" | "[" [1-9] [0-9]{3,} "]"`,
		"empty.json":    `{"const": {}}`,
	})
	// A record can be written in 9 tokens, but the model's tokenizer splits even the shortest into 14.
	counts := map[int]func(string) int{9: encodedTokens}
	if testvocab.Small().SplitsLikeModel() {
		counts = map[int]func(string) int{9: fewestTokens, 18: encodedTokens}
	}
	for budget, count := range counts {
		out, _, err := execute(t, &Sample{}, fmt.Sprintf("-n 20 --max-tokens %d d", budget))
		lines, texts := decodeLines[sampleLine](t, out), map[string]bool{}
		if err != nil || len(lines) != 40 {
			t.Fatalf("got %v\n%s", err, out)
		}
		for _, line := range lines {
			if tokens := count(*line.Text); tokens > budget || !jsontext.Value(*line.Text).IsValid() {
				t.Errorf("within %d tokens, %q has %d", budget, *line.Text, tokens)
			}
			texts[*line.Text] = true
		}
		if len(texts) < 10 {
			t.Errorf("within %d tokens, only %d outputs differ", budget, len(texts))
		}
	}

	if out, _, err := execute(t, &Sample{}, "--max-tokens 1 empty.json"); err != nil || !strings.Contains(out, `"text": "{}"`) {
		t.Errorf("an output of one token does not fit in one: %v\n%s", err, out)
	}
	if out, _, err := execute(t, &Sample{}, "--max-tokens 2 d/record.json"); !errors.Is(err, ErrFindings) || !strings.Contains(out, "too small") {
		t.Errorf("too few tokens give %v\n%s", err, out)
	}
	if _, _, err := execute(t, &Sample{}, "--max-tokens=-1 d"); !errors.Is(err, ErrUsage) {
		t.Errorf("a negative budget gives %v", err)
	}
}

func encodedTokens(text string) int {
	tokens, _ := testvocab.Small().Encode(text) // every byte is a token
	return len(tokens)
}

func fewestTokens(text string) int {
	v := testvocab.Small()
	fewest := make([]int, len(text)+1)
	for start := len(text) - 1; start >= 0; start-- {
		fewest[start] = len(text)
		for token := range int32(v.Size()) {
			if spelling := string(v.Bytes(token)); !v.IsControl(token) && strings.HasPrefix(text[start:], spelling) {
				fewest[start] = min(fewest[start], 1+fewest[start+len(spelling)])
			}
		}
	}
	return fewest[0]
}

package command

import (
	"errors"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"logitgate/internal/testvocab"
)

func TestSampleWithinMaxTokens(t *testing.T) {
	inFolder(t, map[string]string{
		"d/record.json": `{"type": "object", "required": ["a", "id"], "properties": {"a": {"type": "string"}, "id": {"type": "array"}}}`,
		"d/nest.gbnf":   `root ::= "[" root "]" | "[" [1-9] [0-9]{3,} "]"`,
		"empty.json":    `{"const": {}}`,
	})
	out, _, err := execute(t, &Sample{}, "-n 20 --max-tokens 9 d")
	lines, texts := decodeLines[sampleLine](t, out), map[string]bool{}
	if err != nil || len(lines) != 40 {
		t.Fatalf("got %v\n%s", err, out)
	}
	for _, line := range lines {
		if tokens, _ := testvocab.Small().Encode(*line.Text); len(tokens) > 9 || !jsontext.Value(*line.Text).IsValid() {
			t.Errorf("%q has %d tokens", *line.Text, len(tokens))
		}
		texts[*line.Text] = true
	}
	if len(texts) < 10 {
		t.Errorf("only %d outputs differ", len(texts))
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

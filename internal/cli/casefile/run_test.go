package casefile

import (
	"slices"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
)

func TestStepsAfterAWalkedPrefixAreNoFirstVisits(t *testing.T) {
	// The small vocabulary has a token for each of these letters, and none for a pair of them.
	c := Case{
		Spec:  grammar.Spec{Kind: grammar.Regex, Text: "[xyz]+"},
		Tests: []Test{{"xyz", true}, {"xyyz", true}, {"xyzzq", false}, {"xyzzq", false}},
	}
	want := slices.Concat(
		[]bool{false, true, true},
		[]bool{false, false, false, true},
		[]bool{false, false, false, false, true},
		[]bool{false, false, false, false, false},
	)
	result := NewRunner(testvocab.Small(), SharedStores).Run(c)
	if result.Outcome != Pass || len(result.Steps) != len(want) || !slices.Equal(result.FirstVisits, want) {
		t.Errorf("got %+v, want the first visits %v", result, want)
	}
}

func TestWarmingChangesNoVerdictAndKeepsNothing(t *testing.T) {
	cold, warmed := NewRunner(testvocab.Small(), SharedStores), NewRunner(testvocab.Small(), WarmedStores)
	for schema, compiles := range map[string]bool{
		`{"type": "integer"}`: true, `{"type": "string"}`: true, `false`: false, `{"$ref": "#/nowhere"}`: false,
	} {
		c := Case{Spec: grammar.Spec{Kind: grammar.JSONSchema, Text: schema}, Tests: []Test{{"12", false}}}
		want, got := cold.Run(c), warmed.Run(c)
		if got.Outcome != want.Outcome || got.Detail != want.Detail || (got.Warming > 0) != compiles {
			t.Errorf("%s: got %+v when warmed, and %+v when not", schema, got, want)
		}
		if held := warmed.compiler.WarmBytes(); held != 0 {
			t.Errorf("%s: %d bytes stay pinned", schema, held)
		}
	}
}

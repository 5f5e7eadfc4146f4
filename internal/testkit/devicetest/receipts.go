package devicetest

import (
	"math"
	"slices"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler/batch"
)

// testReceipts has a made-up model write a ticket, once with each action that sees logits.
func (s suite) testReceipts(t *testing.T) {
	v := testvocab.Small()
	ids := map[string]int32{}
	for token := range int32(v.Size()) {
		ids[string(v.Bytes(token))] = token
	}
	source, err := grammar.Parse(grammar.Spec{Kind: grammar.JSONSchema, Text: `{
		"properties": {"a": {"enum": ["bar", "baz", "red"]}}, "required": ["a"], "additionalProperties": false, "type": "object"}`})
	if err != nil {
		t.Fatal(err)
	}
	g, err := grammar.NewCompiler(v, 0).Compile(source)
	if err != nil {
		t.Fatal(err)
	}
	turns := []struct {
		drawn            string // the likeliest allowed token
		masses           map[string]float64
		structure, value float64
	}{
		{`{"a":`, map[string]float64{"`": .8, "1": .1, `{"a":`: .1}, .9, 0},
		{`"b`, map[string]float64{` "a`: .3, " null": .1, " the": .05, `"b`: .35, ` "`: .2}, .05, .4},
		{"a", map[string]float64{"a": .75, "er": .25}, 0, .25},
		{"z", map[string]float64{"z": .5, "r": .3, `"}`: .1, "\n": .1}, .1, .1},
		{`"}`, map[string]float64{`"}`: .4, `",`: .6}, .6, 0},
		{testvocab.Stop, map[string]float64{testvocab.Stop: 1}, 0, 0},
	}
	var rows [][]float32
	for _, turn := range turns {
		row := slices.Repeat([]float32{-60}, v.Size())
		for text, mass := range turn.masses {
			row[ids[text]] = float32(math.Log(mass))
		}
		rows = append(rows, row)
	}

	for _, action := range []string{"sample", "mask"} {
		logits := s.open(t, oddLayout, rows...)
		b := batch.New(v, func(string) (*grammar.Grammar, bool) { return g, true })
		row := batch.Row{Start: &batch.Start{
			Origin: batch.FromGrammar, Sampling: &batch.Sampling{}, Receipt: &pb.ReceiptOptions{Threshold: .5},
		}}
		step := b.Sample
		if action == "mask" {
			step = b.Mask
		}
		for i, turn := range turns {
			result, err := step(&batch.Request{Rows: []batch.Row{row}, BufferRows: []uint32{uint32(i)}}, logits)
			if err != nil || result.Rows[0].Err != nil || action == "sample" && result.Tokens[0] != ids[turn.drawn] {
				t.Fatalf("%s, position %d: %v, %+v", action, i, err, result)
			}
			row = batch.Row{Keep: i, Tokens: []int32{ids[turn.drawn]}}
		}
		r := b.Receipt(&pb.ReceiptQuery{Keep: new(uint32(row.Keep)), Tokens: row.Tokens})
		if r.Ending != pb.Ending_ENDING_FINISHED || len(r.Spans) != len(turns) ||
			len(r.Fields) != 2 || len(r.Fields[1].Enum.GetSplits()) != 2 {
			t.Fatalf("%s: %v", action, r)
		}
		expect := func(name string, got float32, want float64) {
			if !(math.Abs(float64(got)-want) < 1e-5) {
				t.Errorf("%s: %s is %v, want %v", action, name, got, want)
			}
		}
		for i, turn := range turns {
			expect("structure at "+turn.drawn, r.Spans[i].Structure.GetMass(), turn.structure)
			expect("value at "+turn.drawn, r.Spans[i].Value.GetMass(), turn.value)
		}
		root, a := r.Fields[0], r.Fields[1]
		expect("the mass outside the enum", a.Enum.OutsideMass, 1-.6*.75*.9)
		expect("the top blocked token", a.Value.GetBlockedMass(), .3)
		expect("the way to bar and baz", a.Enum.Splits[0].Branches[0].Mass, .35)
		expect("the way to baz", a.Enum.Splits[1].Branches[0].Mass, .5)
		expect("the way to bar", a.Enum.Splits[1].Branches[1].Mass, .3)
		if root.Flagged || root.Structure.GetBlockedText() != "`" || !a.Flagged ||
			a.Path != "/a" || a.Value.GetBlockedText() != ` "a` ||
			!slices.Equal(a.Enum.Splits[0].Branches[0].Options, []uint32{0, 1}) || !a.Enum.Splits[1].Branches[0].Taken {
			t.Errorf("%s: %v", action, r.Fields)
		}
	}
}

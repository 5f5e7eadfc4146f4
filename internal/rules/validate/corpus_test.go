package validate_test

import (
	"context"
	"path"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/rules/validate"
	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/testvocab"
)

// A tally counts the tests of a corpus.
type tally struct{ agreed, disagreed, refused int }

func (n *tally) add(report func(string, ...any), c corpus.Case) {
	s, err := validate.Compile(context.Background(), c.SchemaWithDraft(), validate.Open)
	if err != nil {
		n.refused += len(c.Tests)
		return
	}
	for _, test := range c.Tests {
		text := test.Data.Compact()
		if problems := s.Validate(context.Background(), text); (problems == nil) == test.Valid {
			n.agreed++
		} else {
			n.disagreed++
			report("%s: %.100s: %q", c.File, text, problems)
		}
	}
}

func TestJSONSchemaTestSuite(t *testing.T) {
	for folder := range corpus.Drafts {
		var n tally
		for c := range corpus.Sample(t, corpus.TestSuite+"/"+folder+"/*.json") {
			// These want formats left unchecked, and a meta-schema fetched.
			if file := path.Base(c.File); file != "format.json" && file != "vocabulary.json" {
				n.add(t.Errorf, c)
			}
		}
		if t.Logf("%s: %+v", folder, n); !testing.Short() && n.refused*8 > n.agreed {
			t.Error("too many tests went unchecked")
		}
	}
}

func TestFormats(t *testing.T) {
	var n tally
	for c := range corpus.Sample(t, corpus.TestSuite+"/draft2020-12/optional/format") {
		n.add(t.Logf, c)
	}
	// This may only improve. Most are the contextual rules of international host names.
	if t.Logf("%+v", n); !testing.Short() && n.disagreed+n.refused > 51 {
		t.Error("too many tests disagree or went unchecked")
	}
}

func TestMaskBenchInstances(t *testing.T) {
	var n tally
	for c := range corpus.Sample(t, corpus.MaskBench) {
		n.add(t.Logf, c)
	}
	// The corpus's labels come from a validator that differs on some formats and patterns.
	if t.Logf("%+v", n); (n.disagreed+n.refused)*200 > n.agreed {
		t.Error("too many tests disagree or went unchecked")
	}
}

func TestMaskBenchWalks(t *testing.T) {
	v := testvocab.Small()
	compiler := grammar.NewCompiler(v, 0)
	checked := 0
	for c := range corpus.Sample(t, corpus.MaskBench) {
		for _, objects := range []validate.Objects{validate.Open, validate.Closed} {
			for _, text := range walks(t, compiler, v, c.Schema, objects, 2) {
				checked++
				if problems := compile(t, c.Schema, objects).Validate(context.Background(), text); problems != nil {
					t.Errorf("%s, reading %d: %s", c.File, objects, problems)
				}
			}
		}
	}
	t.Logf("%d outputs", checked)
}

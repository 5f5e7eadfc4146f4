package format

import (
	"testing"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/testkit/corpus"
)

func TestSuiteVerdictsLieBetweenExactAndSuperset(t *testing.T) {
	s := regular.NewStore(budget)
	for c := range corpus.All(t, corpus.TestSuite+"/*/optional/format") {
		name := jsonvalue.MustParse(c.Schema).Get("format").AsString()
		f := Lookup(s, name)
		for _, test := range c.Tests {
			text := test.Data.AsString()
			switch {
			case !test.Data.Is(jsonvalue.String) || f.Exact == nil:
			case !test.Valid && generates(s, f, text):
				t.Errorf("%s: generates the invalid %q", c.File, text)
			case test.Valid && !s.Matches(f.Superset, text):
				t.Errorf("%s: the superset lacks %q", c.File, text)
			case test.Valid && !generates(s, f, text):
				t.Logf("%s: does not generate %q", name, text)
			}
		}
	}
}

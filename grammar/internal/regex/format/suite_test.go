package format

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"logitgate/grammar/internal/regex/regular"
)

func TestSuiteVerdictsLieBetweenExactAndSuperset(t *testing.T) {
	corpora := os.Getenv("LOGITGATE_CORPORA")
	if corpora == "" {
		t.Skip("needs LOGITGATE_CORPORA")
	}
	files, err := filepath.Glob(filepath.Join(corpora, "json-schema-test-suite", "*", "optional", "format", "*.json"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no format tests in %s: %v", corpora, err)
	}
	s := regular.NewStore(budget)
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var cases []struct {
			Schema struct{ Format string }
			Tests  []struct {
				Data  any
				Valid bool
			}
		}
		if err := json.Unmarshal(content, &cases); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		for _, c := range cases {
			f := Lookup(s, c.Schema.Format)
			for _, test := range c.Tests {
				text, isString := test.Data.(string)
				switch {
				case !isString || f.Exact == nil:
				case !test.Valid && generates(s, f, text):
					t.Errorf("%s: generates the invalid %q", file, text)
				case test.Valid && !s.Matches(f.Superset, text):
					t.Errorf("%s: the superset lacks %q", file, text)
				case test.Valid && !generates(s, f, text):
					t.Logf("%s: does not generate %q", c.Schema.Format, text)
				}
			}
		}
	}
}

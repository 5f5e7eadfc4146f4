package validate_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/testkit/testvocab"
)

const shortStride = 20 // -short takes one file in so many

// eachCase visits the cases of the corpora's files that match a pattern.
func eachCase(t *testing.T, pattern string, visit func(file, schema string, tests []*jsonvalue.Value)) {
	t.Helper()
	corpora := os.Getenv("LOGITGATE_CORPORA")
	if corpora == "" {
		t.Skip("LOGITGATE_CORPORA is not set")
	}
	files, err := filepath.Glob(filepath.Join(corpora, pattern))
	if err != nil || files == nil {
		t.Fatalf("no files match %s: %v", pattern, err)
	}
	for i, file := range files {
		if testing.Short() && i%shortStride != 0 {
			continue
		}
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		document, err := jsonvalue.Parse(string(text))
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range append(document.Items, document) {
			if schema := c.Get("schema"); schema != nil {
				var tests []*jsonvalue.Value
				if list := c.Get("tests"); list != nil {
					tests = list.Items
				}
				visit(filepath.Base(file), string(jsonvalue.AppendCompact(nil, schema)), tests)
			}
		}
	}
}

// A tally counts the tests of a corpus.
type tally struct{ agreed, disagreed, refused int }

func (n *tally) add(report func(string, ...any), file, schema string, tests []*jsonvalue.Value) {
	s, err := validate.Compile(schema, validate.Open)
	if err != nil {
		n.refused += len(tests)
		return
	}
	for _, test := range tests {
		text := string(jsonvalue.AppendCompact(nil, test.Get("data")))
		if problems := s.Validate(text); (problems == nil) == (test.Get("valid").Kind == jsonvalue.True) {
			n.agreed++
		} else {
			n.disagreed++
			report("%s: %.100s: %q", file, text, problems)
		}
	}
}

func TestJSONSchemaTestSuite(t *testing.T) {
	for folder, uri := range map[string]string{
		"draft4":       "http://json-schema.org/draft-04/schema#",
		"draft6":       "http://json-schema.org/draft-06/schema#",
		"draft7":       "http://json-schema.org/draft-07/schema#",
		"draft2019-09": "https://json-schema.org/draft/2019-09/schema",
		"draft2020-12": "https://json-schema.org/draft/2020-12/schema",
	} {
		var n tally
		eachCase(t, "json-schema-test-suite/"+folder+"/*.json", func(file, schema string, tests []*jsonvalue.Value) {
			// These want formats left unchecked, and a meta-schema fetched.
			if file == "format.json" || file == "vocabulary.json" {
				return
			}
			if strings.HasPrefix(schema, `{"`) {
				schema = `{"$schema":"` + uri + `",` + schema[1:]
			}
			n.add(t.Errorf, folder+"/"+file, schema, tests)
		})
		if t.Logf("%s: %+v", folder, n); !testing.Short() && n.refused*8 > n.agreed {
			t.Error("too many tests went unchecked")
		}
	}
}

func TestFormats(t *testing.T) {
	var n tally
	eachCase(t, "json-schema-test-suite/draft2020-12/optional/format/*.json", func(file, schema string, tests []*jsonvalue.Value) {
		n.add(t.Logf, file, schema, tests)
	})
	// This may only improve. Most are the contextual rules of international host names.
	if t.Logf("%+v", n); !testing.Short() && n.disagreed+n.refused > 51 {
		t.Error("too many tests disagree or went unchecked")
	}
}

func TestMaskBenchInstances(t *testing.T) {
	var n tally
	eachCase(t, "maskbench/*.json", func(file, schema string, tests []*jsonvalue.Value) { n.add(t.Logf, file, schema, tests) })
	// The corpus's labels come from a validator that differs on some formats and patterns.
	if t.Logf("%+v", n); (n.disagreed+n.refused)*200 > n.agreed {
		t.Error("too many tests disagree or went unchecked")
	}
}

func TestMaskBenchWalks(t *testing.T) {
	v := testvocab.Small()
	compiler := grammar.NewCompiler(v, 0)
	checked := 0
	eachCase(t, "maskbench/*.json", func(file, schema string, _ []*jsonvalue.Value) {
		for _, objects := range []validate.Objects{validate.Open, validate.Closed} {
			for _, text := range walks(t, compiler, v, schema, objects, 2) {
				checked++
				if problems := compile(t, schema, objects).Validate(text); problems != nil {
					t.Errorf("%s, reading %d: %s", file, objects, problems)
				}
			}
		}
	})
	t.Logf("%d outputs", checked)
}

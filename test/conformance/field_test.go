// Package conformance checks the engine from outside: against case files, public corpora and an
// independent validator. Tests of the corpora need LOGITGATE_CORPORA, and take a sample under -short.
package conformance

import (
	"os"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/testkit/testvocab"
	"logitgate/internal/testkit/validator"
)

func readCases(t *testing.T, path string, options grammar.Options) []casefile.Case {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	document, err := jsonvalue.Parse(string(text))
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return casefile.Read(document, options)
}

// The field cases are model-written, after faults that users reported in other engines.
func TestFieldCases(t *testing.T) {
	v := testvocab.Small()
	runner, compiler := casefile.NewRunner(v, casefile.SharedStores), grammar.NewCompiler(v, 0)
	for _, c := range readCases(t, "testdata/field.json", grammar.Options{}) {
		name, _, _ := strings.Cut(c.Description, ":")
		t.Run(name, func(t *testing.T) {
			if result := runner.Run(c); result.Outcome != casefile.Pass {
				t.Fatalf("%s: %s\n%s", result.Outcome, result.Detail, c.Description)
			}
			if c.Spec.Kind != grammar.JSONSchema {
				return
			}
			g, err := compile(compiler, c.Spec)
			if err != nil {
				t.Fatal(err)
			}
			oracle, err := validator.Compile(c.Spec.Text)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := walk(v, g, c.Spec, oracle, 10); err != nil {
				t.Error(err)
			}
		})
	}
}

// The dialects' cases are model-written, after grammars and schemas from the field.
func TestDialectCases(t *testing.T) {
	runner := casefile.NewRunner(testvocab.Corpus(t, "qwen3"), casefile.SharedStores)
	for _, c := range readCases(t, "testdata/dialects.json", grammar.Options{OpenObjects: true}) {
		if result := runner.Run(c); result.Outcome != casefile.Pass {
			t.Errorf("%s: %s: %s", c.Description, result.Outcome, result.Detail)
		}
	}
}

// These cases are model-written too. Each holds with no option but its own.
func TestDefaultCases(t *testing.T) {
	runner := casefile.NewRunner(testvocab.Small(), casefile.SharedStores)
	for _, file := range []string{"defaults.json", "closed.json", "habits.json", "order.json"} {
		for _, c := range readCases(t, "testdata/"+file, grammar.Options{}) {
			if result := runner.Run(c); result.Outcome != casefile.Pass {
				t.Errorf("%s: %s: %s: %s", file, c.Description, result.Outcome, result.Detail)
			}
		}
	}
}

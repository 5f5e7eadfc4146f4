package validate_test

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/testkit/testvocab"
)

// randomValue is made of the keys and scalars of randomSchema, and of a key that no schema names. It is spelled
// plainly, so that no narrowing of the masks applies.
func randomValue(r *rand.Rand, depth int) string {
	var parts []string
	switch kind := r.IntN(6); {
	case depth == 0 || kind == 0:
		return []string{`1`, `2`, `"a"`, `{}`}[r.IntN(4)]
	case kind == 1:
		for range r.IntN(4) {
			parts = append(parts, randomValue(r, depth-1))
		}
		return "[" + strings.Join(parts, ",") + "]"
	}
	keys := []string{`"a"`, `"b"`, `"c"`, `"ax"`, `"z"`}
	for _, i := range r.Perm(len(keys))[:r.IntN(4)] {
		parts = append(parts, keys[i]+":"+randomValue(r, r.IntN(depth)))
	}
	return "{" + strings.Join(parts, ",") + "}"
}

func TestMasksAndValidatorAgree(t *testing.T) {
	runner := casefile.NewRunner(testvocab.Small(), casefile.SharedStores)
	var allowed, closedOut int
	for seed := range *randomSchemas {
		r := rand.New(rand.NewPCG(uint64(seed), 1))
		schema := randomSchema(r, 3)
		open, closed := compile(t, schema, validate.Open), compile(t, schema, validate.Closed)
		c := casefile.Case{Spec: grammar.Spec{Kind: grammar.JSONSchema, Text: schema, Options: grammar.Options{Order: grammar.AnyOrder}}}
		for range 60 {
			text := randomValue(r, 3)
			valid := closed.Validate(t.Context(), text) == nil
			c.Tests = append(c.Tests, casefile.Test{Text: text, Valid: valid})
			if valid {
				allowed++
			} else if open.Validate(t.Context(), text) == nil {
				closedOut++
			}
		}
		if result := runner.Run(c); result.Outcome > casefile.Refused {
			t.Errorf("seed %d: %s\n%s: %s", seed, schema, result.Outcome, result.Detail)
		}
	}
	t.Logf("%d values are allowed, and %d more only if objects are open", allowed, closedOut)
	if allowed < 10**randomSchemas || closedOut < 2**randomSchemas {
		t.Error("too few values of one kind were checked")
	}
}

// The cases of the masks hold for the validator too, also where the masks cannot be asked for the last word.
func TestClosedCases(t *testing.T) {
	text, err := os.ReadFile("../../../test/conformance/testdata/closed.json")
	if err != nil {
		t.Fatal(err)
	}
	document, err := jsonvalue.Parse(string(text))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range casefile.Read(document, grammar.Options{}) {
		if c.Spec.Kind != grammar.JSONSchema {
			continue
		}
		unmaskable := `{"pattern": "(a)\\1", ` + c.Spec.Text[1:]
		for _, schema := range []string{c.Spec.Text, unmaskable} {
			if schema == unmaskable && strings.HasPrefix(c.Description, "negation") {
				continue
			}
			for _, test := range c.Tests {
				if problems := compile(t, schema, validate.Closed).Validate(t.Context(), test.Text); (problems == nil) != test.Valid {
					t.Errorf("%s: %s under %.30s: got %q, want valid: %t", c.Description, test.Text, schema, problems, test.Valid)
				}
			}
		}
	}
}

func TestAToolWithoutPropertiesTakesNoArguments(t *testing.T) {
	checkVerdicts(t, validate.Arguments, []verdict{
		{`{"type": "object"}`, `{}`, ``},
		{`{"type": "object"}`, `{"a": 1}`, `/a: this key is not allowed`},
		{`{"type": "object", "properties": {}, "required": []}`, `{"a": 1}`, `/a: this key is not allowed`},
		{`{"$ref": "#/$defs/none", "$defs": {"none": {"type": "object"}}}`, `{"a": 1}`, `/a: this key is not allowed`},
		{`{"type": "object", "additionalProperties": true}`, `{"a": 1}`, ``},
		{`{"properties": {"labels": {"type": "object"}}}`, `{"labels": {"tier": "gold"}}`, ``},
	})
}

func TestMendingLosesNoItemAndNoFreeKey(t *testing.T) {
	s := compile(t, `{"properties": {"at": {"prefixItems": [{}, {}]}, "labels": {"type": "object"}}}`, validate.Arguments)
	if got := s.Receive(t.Context(), `{"labels": {"tier": "gold"}, "x": 1}`, validate.Hints{Tool: "f"}); got.Text != `{"labels":{"tier":"gold"}}` {
		t.Errorf("a free-form object: %+v", got)
	}
	got := s.Receive(t.Context(), `{"at": [1, 2, 3]}`, validate.Hints{Tool: "f"})
	if got.Repairs != nil || got.Problems.String() != "/at/2: this item is not allowed; the tuple has ended" {
		t.Errorf("a long tuple: %+v", got)
	}
}

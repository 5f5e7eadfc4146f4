package grammar

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
)

// numbered joins n copies of a text with commas, each with its index in place of #.
func numbered(n int, text string) string {
	copies := make([]string, n)
	for i := range copies {
		copies[i] = strings.ReplaceAll(text, "#", strconv.Itoa(i))
	}
	return strings.Join(copies, ",")
}

func TestCornerOutputs(t *testing.T) {
	c := NewCompiler(testvocab.Small(), 0)
	containsEach := `"allOf": [` + numbered(24, `{"contains": {"const": "a#"}}`) + `]`
	for _, test := range []struct {
		name, schema, whole string
		dead                string // stopped at its last byte, and no sooner
	}{
		{"many needs of an object",
			`{"allOf": [` + numbered(24, `{"not": {"properties": {"a#": {"minimum": 1}, "b#": {"minimum": 1}}}}`) + `]}`,
			`{` + numbered(24, `"a#":0`) + `}`, `{` + numbered(23, `"a#":0`) + `}`},
		{"one need among many keys",
			`{"properties": {` + numbered(5000, `"k#": {}`) + `}, "dependentRequired": {"k1": ["k4000"]}}`,
			`{"k1":1,"k4000":1}`, `{"k1":1,"k4001`},
		{"a need that many keys can meet",
			`{"properties": {` + numbered(5000, `"k#": {}`) + `}, "not": {"properties": {` + numbered(5000, `"k#": {"type": "null"}`) + `}}}`,
			`{"k1":null,"k4000":1}`, `{"k4998":null,"k4999":n`},
		{"many counts of an array", `{` + containsEach + `}`,
			`[` + numbered(24, `"a#"`) + `]`, `[` + numbered(23, `"a#"`) + `]`},
		{"many counts with no item to spare", `{"maxItems": 24, ` + containsEach + `}`,
			`[` + numbered(24, `"a#"`) + `]`, `["a0","a0`},
		{"a tagged union beside a branch without the tag",
			`{"oneOf": [{"required": ["id"]}, {"oneOf": [` +
				numbered(100, `{"properties": {"kind": {"const": "k#"}, "body": {"minimum": #, "multipleOf": 1#}}, "required": ["kind"]}`) + `]}]}`,
			`{"kind":"k7","body":1,"id":1}`, `{"kind":"k7","body":17,"id"`},
		{"a large count", `{"contains": {"const": 1}, "minContains": 2000}`,
			`[` + numbered(2000, `1`) + `]`, `[` + numbered(1999, `1`) + `]`},
		{"unique fractions", `{"uniqueItems": true, "minItems": 2, "items": {"type": "number", "not": {"type": "integer"}}}`,
			`[0.5,1.5]`, `[0.5,0.50]`},
		{"overlapping unique arrays",
			`{"oneOf": [{"uniqueItems": true, "items": {"type": "string"}}, {"uniqueItems": true, "items": {"type": ["string", "object"]}}]}`,
			`["a",{}]`, `["a"]`},
		{"a unique tuple",
			`{"uniqueItems": true, "minItems": 2, "prefixItems": [{"const": true}, {"type": "boolean"}], "items": {"type": "string"}}`,
			`[true,false,"a"]`, `[true,t`},
		{"a refusal that no output reaches",
			`{"properties": {"a": {"type": "object", "required": ["x"], "properties": {"x": false, "y": {"not": {"uniqueItems": true}}}}}}`,
			`{}`, `{"a"`},
	} {
		start := mustCompile(t, c, Spec{Kind: JSONSchema, Text: test.schema, Options: Options{Order: DeclaredOrder, OpenObjects: true}}).Start()
		if m, ok := spell(t, start, test.whole); !ok || !m.Accepting() {
			t.Errorf("%s: the valid text is rejected", test.name)
		}
		last := len(test.dead) - 1
		if m, ok := spell(t, start, test.dead[:last]); !ok {
			t.Errorf("%s: the dead text is stopped too early", test.name)
		} else if _, ok := spell(t, m, test.dead[last:]); ok {
			t.Errorf("%s: the dead text is not stopped", test.name)
		}
	}
}

func TestCornerRefusals(t *testing.T) {
	c := NewCompiler(testvocab.Small(), 0)
	for _, test := range []struct {
		schema string
		cause  Cause
	}{
		// The items seem endless until their arrays turn out to be dead.
		{`{"type": "array", "uniqueItems": true, "minItems": 2, "items": {"anyOf": [{"const": 1}, {"type": "array", "minItems": 1, "items": false}]}}`, Unsatisfiable},
		{`{"type": "string", "format": "date", "maxLength": 3}`, Unsatisfiable},
		// These have valid values, but only among those that are never generated.
		{`{"type": "string", "not": {"format": "regex"}}`, Unsupported},
		{`{"type": "object", "minProperties": 1, "properties": {"a": {"type": "string", "minLength": 2, "maxLength": 1}}}`, Unsupported},
		{`{"format": "regex", "const": "(?<=a)(b)\\1"}`, Unsupported},
		{`{"type": "string", "format": "regex", "pattern": "^\\(b\\)\\\\1$"}`, Unsupported},
		{`{"type": "object", "propertyNames": {"format": "regex"}, "required": ["(b)\\1"]}`, Unsupported},
		{`{"$schema": "http://json-schema.org/draft-04/schema#", "not": {"type": "integer"}, "enum": [1.0]}`, Unsupported},
		{`{"properties": {` + numbered(50, `"k#": {"propertyNames": {"pattern": "^a*$", "maxLength": 10000000#}}`) + `}}`, TooLarge},
		{`{"type": "integer", "allOf": [` + numbered(3000, `{"not": {"multipleOf": 1#}}`) + `]}`, TooLarge},
		{`{"type": "number", "allOf": [` + numbered(300, `{"multipleOf": 1#`+strings.Repeat("37", 2000)+`}`) + `]}`, TooLarge},
	} {
		source, err := Parse(Spec{Kind: JSONSchema, Text: test.schema})
		if err == nil {
			_, err = c.Compile(source)
		}
		if e, ok := errors.AsType[*Error](err); !ok || e.Cause != test.cause {
			t.Errorf("%.200s: got %v, want %v", test.schema, err, test.cause)
		}
	}
}

// Each of the used integers has 32 longer spellings, and a step has no time to try them.
func TestUniqueIntegersRunOut(t *testing.T) {
	schema := `{"uniqueItems": true, "items": {"type": "integer", "minimum": 0, "maximum": 5000}}`
	m := mustCompile(t, NewCompiler(testvocab.Small(), 0), Spec{Kind: JSONSchema, Text: schema}).Start()
	items := strings.Split(numbered(5001, "#"), ",")
	slices.Reverse(items)
	for _, b := range []byte("[" + strings.Join(items, ",")) {
		var err error
		if m, err = m.Advance(int32(b)); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := m.Advance(','); !errors.Is(err, ErrNotAllowed) {
		t.Errorf("a comma after the last integer: %v", err)
	}
}

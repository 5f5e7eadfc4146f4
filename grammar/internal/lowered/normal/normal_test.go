package normal

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

func TestPrint(t *testing.T) {
	for text, want := range map[string]string{
		`{}`:                                "v = any\n",
		`{"enum": ["\u009b\"", null, 1.5]}`: `v = "\u009b\"" | null | 1.5` + "\n",
		`{"type": "number", "multipleOf": 0.5, "not": {"const": 1}}`:     "v = number(multiple of 0.5, not 1)\n",
		`{"type": "array", "prefixItems": [{"type": "null"}, {}]}`:       "v =\n  | array(length 0 to 2)\n      [0]: null\n      [1]: any\n",
		`{"type": "object", "patternProperties": {"^x": {"const": {}}}}`: "v =\n  | object\n      other string(matches \"x\" .*): v.1\nv.1 =\n  | object\n",
	} {
		if got := Print(mustNormalize(text), "v"); got != want {
			t.Errorf("%s: got\n%s", text, got)
		}
	}
}

func TestPrintWritesASharedValueOnce(t *testing.T) {
	const levels = 60
	definitions := []string{fmt.Sprintf(`"%d": {"type": "null"}`, levels)}
	for i := range levels {
		definitions = append(definitions, fmt.Sprintf(
			`"%d": {"type": "object", "properties": {"a": {"$ref": "#/$defs/%d"}, "b": {"$ref": "#/$defs/%[2]d"}}}`, i, i+1))
	}
	got := Print(mustNormalize(`{"$ref": "#/$defs/0", "$defs": {`+strings.Join(definitions, ",")+`}}`), "v")
	if lines := strings.Count(got, "\n"); lines != 4*levels {
		t.Errorf("got %d lines", lines)
	}
}

func TestRefusalsHaveACauseAndAPointer(t *testing.T) {
	for _, c := range []struct {
		schema, pointer string
		cause           refusal.Cause
	}{
		{`{"type": "integer", "minimum": 1, "maximum": 0}`, "", refusal.Unsatisfiable},
		{`{"patternProperties": {"a/~(": {}}}`, "/patternProperties/a~1~0(", refusal.Malformed},
		{`{"type": "array", "not": {"uniqueItems": true}}`, "/not/uniqueItems", refusal.Unsupported},
		{`{"properties": {"a": {"uniqueItems": true, "contains": {"const": 1}}}}`, "/properties/a/uniqueItems", refusal.Unsupported},
	} {
		_, err := normalizeText(regular.NewStore(1<<20), c.schema, Options{})
		if got, ok := errors.AsType[*refusal.Error](err); !ok || got.Cause != c.cause || got.Pointer != c.pointer {
			t.Errorf("%s: got %#v", c.schema, err)
		}
	}
}

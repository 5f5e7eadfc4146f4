package normal

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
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

func TestDigestsTellValuesApart(t *testing.T) {
	const ab = `"type": "object", "properties": {"a": {}, "b": {}}`
	groups := [][]string{
		{`{"type": "integer"}`, `{"allOf": [{"type": "number"}, {"type": "integer"}]}`},
		{`{"type": "number"}`}, {`{"const": "a"}`}, {`{"const": "b"}`},
		{`{"type": "string"}`}, {`{"type": "string", "maxLength": 1}`}, {`{"type": "string", "pattern": "a"}`},
		{`{"type": "array"}`}, {`{"type": "array", "minItems": 1}`}, {`{"type": "array", "contains": {"type": "null"}}`},
		{`{"type": "array", "items": {"type": "string"}}`}, {`{"type": "array", "items": {"type": "string"}, "uniqueItems": true}`},
		{`{` + ab + `}`, `{` + ab + `, "additionalProperties": false}`},
		{`{"type": "object", "properties": {"b": {}, "a": {}}}`},
		{`{` + ab + `, "required": ["a"]}`}, {`{` + ab + `, "maxProperties": 1}`}, {`{` + ab + `, "additionalProperties": true}`},
		{`{` + ab + `, "dependentRequired": {"a": ["b"]}}`}, {`{` + ab + `, "dependentRequired": {"b": ["a"]}}`},
	}
	store := regular.NewStore(1 << 20)
	owners := map[[32]byte]int{}
	for i, group := range groups {
		for j, text := range group {
			result, err := normalizeText(store, text, Options{Order: AnyOrder})
			if err != nil {
				t.Fatal(err)
			}
			checkInvariants(result.Root)
			digest := result.Root.Digest()
			if owner, seen := owners[digest]; seen != (j > 0) || seen && owner != i {
				t.Errorf("%s does not have the digest of its group alone", text)
			}
			owners[digest] = i
		}
	}
}

// Values with one digest share a machine, so a field that the digest missed would give one of them the other's masks.
func TestDigestKnowsEveryField(t *testing.T) {
	for example, known := range map[any]int{&Value{}: 8, &Text{}: 4, &Option{}: 2, &Array{}: 6, &Object{}: 9, &Key{}: 5, &Region{}: 4} {
		if typ := reflect.TypeOf(example).Elem(); typ.NumField() != known {
			t.Errorf("the fields of %s have changed: bring digest.go and print.go up to date, and then this count", typ)
		}
	}
}

func TestOnly(t *testing.T) {
	v := mustNormalize(`{"enum": ["a", null, true, 1]}`)
	for types, want := range map[schema.Types]string{
		schema.String: `"a"`, schema.Null | schema.Number: "null | 1", schema.Boolean: "true", schema.Object: "never",
	} {
		if got := Print(v.Only(types), "v"); got != "v = "+want+"\n" {
			t.Errorf("got %s, want %s", got, want)
		}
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
		{`{"properties": {"a": {"uniqueItems": true}}}`, "/properties/a/uniqueItems", refusal.Unsupported},
	} {
		_, err := normalizeText(regular.NewStore(1<<20), c.schema, Options{})
		if got, ok := errors.AsType[*refusal.Error](err); !ok || got.Cause != c.cause || got.Pointer != c.pointer {
			t.Errorf("%s: got %#v", c.schema, err)
		}
	}
}

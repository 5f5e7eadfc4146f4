package validate_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/refusal"
)

func compile(t testing.TB, text string, objects validate.Objects) *validate.Schema {
	t.Helper()
	s, err := validate.Compile(t.Context(), text, objects)
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return s
}

type verdict struct{ schema, text, problems string }

func checkVerdicts(t *testing.T, objects validate.Objects, verdicts []verdict) {
	t.Helper()
	for _, v := range verdicts {
		if got := compile(t, v.schema, objects).Validate(t.Context(), v.text).String(); got != v.problems {
			t.Errorf("%.200s against %.200s:\n got %s\nwant %s", v.text, v.schema, got, v.problems)
		}
	}
}

const pets = `{"oneOf": [
	{"properties": {"kind": {"const": "cat"}, "lives": {"type": "integer"}}, "required": ["kind"]},
	{"properties": {"kind": {"const": "dog"}, "tricks": {"type": "array"}}, "required": ["kind"]}]}`

func TestProblemsNameThePlaceAndTheCause(t *testing.T) {
	checkVerdicts(t, validate.Open, []verdict{
		{`{"items": {"required": ["a"]}}`, `[{"a": 1}, {}]`, `/1: the required key "a" is missing`},
		{`{"properties": {"a/b": {"type": ["integer", "null"]}}}`, `{"a/b": "1"}`, `/a~1b: expected null or an integer, found a string`},
		{`{"enum": ["a", 1]}`, `"b"`, `expected one of "a", 1`},
		{`{"exclusiveMinimum": 0, "multipleOf": 2}`, `-1`, "must be more than 0\nmust be a multiple of 2"},
		{`{"maxLength": 1}`, `"😀é"`, `too many characters: found 2, and the most allowed is 1`},
		{`{"format": "date"}`, `"2025-02-29"`, `must have the format date, as in 2025-01-31`},
		{`{"uniqueItems": true}`, `[{"a": 1, "b": 2}, {"b": 2.0, "a": 1}]`, `/1: repeats item 0, and items must be unique`},
		{`{"properties": {"a": {}}, "additionalProperties": false}`, `{"b": 1}`, `/b: this key is not allowed; the declared keys are "a"`},
		{`{"propertyNames": {"pattern": "^%a"}}`, `{"b": 1}`, `/b: this key's name is not allowed: must match the pattern ^%a`},
		{pets, `{"lives": "9", "kind": "cat"}`, `/lives: expected an integer, found a string`},
		{pets, `{"kind": "owl"}`, `fits none of the 2 alternatives; (1) /kind: expected "cat"; (2) /kind: expected "dog"`},
		{`{}`, `{"a": {"b": 1, "\u0062": 2}}`, `/a: a key comes twice in this object`},
		{`{}`, `["\ud83d"]`, `/0: this string has half of a surrogate pair; write the character itself`},
		{`{}`, `1e99999`, `number out of range: exponent beyond ±4096`},
		{`{}`, `{"a": 1`, `the text is not JSON: line 1, column 8: expected ',' or '}', found the end of the text`},
		{`{}`, "\ufeff1", `the text is not JSON: it starts with a byte order mark`},
		{`{}`, strings.Repeat(" ", 4<<20) + "1", `the text has 4194305 bytes; the limit is 4194304`},
	})
}

func TestSchemasAreReadAsTheEngineReadsThem(t *testing.T) {
	const draft4 = `"$schema": "http://json-schema.org/draft-04/schema#"`
	checkVerdicts(t, validate.Open, []verdict{
		{`{"type": "string", "nullable": true}`, `null`, ``},
		{`{"type": "STRING", "enum": ["a"], "nullable": true}`, `null`, ``},
		{`{"name": "f", "input_schema": {"type": "OBJECT"}}`, `1`, `expected an object, found a number`},
		{`{"type": "integer"}`, `1.0`, ``},
		{`{` + draft4 + `, "type": "integer"}`, `1.0`, `expected an integer, found a number`},
		{`{` + draft4 + `, "const": 1}`, `2`, ``},
		{`{"multipleOf": 0.1}`, `0.3`, ``},
		{`{"maximum": 9007199254740992}`, `9007199254740993`, `must be at most 9007199254740992`},
		{`{"pattern": "^a$"}`, `"a\n"`, `must match the pattern ^a$`},
		{`{"pattern": "^\\p{Script=Greek}.$"}`, `"α😀"`, ``},
		{`{"pattern": "[]"}`, `""`, `must match the pattern []`},
		{`{"pattern": "^(a+)+b|^a+$"}`, `"` + strings.Repeat("a", 5000) + `"`, ``},
		{`{"pattern": "^(.)\\1$"}`, `"aa"`, ``},
		{`{"pattern": "(?<!a)b"}`, `"ab"`, `must match the pattern (?<!a)b`},
		{`{"pattern": "(?i)^a(?s:.)$"}`, `"A\n"`, ``},
		{`{"format": "idn-email"}`, `"josé@bücher.example"`, ``},
		{`{"format": "idn-hostname"}`, `"a b"`, `must have the format idn-hostname`},
		{`{"format": "regex"}`, `"("`, `must have the format regex`},
		{`{"format": "colour"}`, `"("`, ``},
	})
}

func TestClosedObjects(t *testing.T) {
	const inherits = `{"allOf": [{"$ref": "#/$defs/base"}, {"properties": {"b": {}, "o": {"properties": {"y": {}}}}}],
		"$defs": {"base": {"properties": {"a": {}, "o": {"properties": {"x": {}}}}}}}`
	const overlaps = `{"oneOf": [{"properties": {"a": {"type": "integer"}}}, {"properties": {"b": {"type": "integer"}}}]}`
	checkVerdicts(t, validate.Closed, []verdict{
		{inherits, `{"a": {"free": 1}, "b": 2, "o": {"x": 1, "y": 2}}`, ``},
		{inherits, `{"o": {"z": 1}}`, `/o/z: this key is not allowed; the declared keys are "x", "y"`},
		{pets, `{"kind": "cat", "tricks": []}`, `/tricks: this key is not allowed; the declared keys are "kind", "lives"`},
		{`{"type": "object"}`, `{"a": 1}`, ``},
		{`{"type": "object", "additionalProperties": true}`, `{"a": {"b": 1}}`, ``},
		{`{"required": ["a"], "patternProperties": {"^x": {}}}`, `{"a": 1, "x1": 2}`, ``},
		{`{"anyOf": [{"type": "object"}, {}]}`, `{"a": 1}`, ``},
		{`{"type": "object", "const": {"a": 1}}`, `{"a": 1}`, ``},
		{`{"minProperties": 1}`, `{"a": 1}`, ``},
		{overlaps, `{"a": 1, "b": "only this keeps it out of the second branch"}`, ``},
	})
}

func TestProblemsAreBounded(t *testing.T) {
	long := strings.Repeat("é", 5000)
	s := compile(t, `{"additionalProperties": {"items": {"const": "`+long+`"}}}`, validate.Open)
	problems := s.Validate(t.Context(), `{"`+long+`": [`+strings.Repeat("1,", 999)+`1]}`)
	if text := problems.String(); len(problems) != 10 || len(text) > 7200 || strings.ToValidUTF8(text, "") != text {
		t.Errorf("%d problems in %d bytes", len(problems), len(text))
	}
}

// nest returns a schema in which each of 60 levels applies the next twice.
func nest(level, last string) string {
	var defs []string
	for i := range 60 {
		defs = append(defs, fmt.Sprintf(`"%d": %s`, i, strings.ReplaceAll(level, "NEXT", fmt.Sprintf(`"$ref": "#/$defs/%d"`, i+1))))
	}
	return `{"$ref": "#/$defs/0", "$defs": {` + strings.Join(defs, ",") + `, "60": ` + last + `}}`
}

func TestWorkIsBounded(t *testing.T) {
	const tooCostly = "the value could not be checked against its schema: "
	const object = `{"properties": {"a": {"type": "integer"}}}`
	deep := strings.Repeat(`{"a":`, 200) + `1` + strings.Repeat("}", 200)
	checkVerdicts(t, validate.Closed, []verdict{
		{nest(`{"allOf": [{NEXT}, {NEXT, "minLength": 1}]}`, object), `{"a": 1}`, ``},
		{nest(`{"anyOf": [{NEXT}, {NEXT, "minLength": 1}]}`, object), `{"a": 1}`, ``},
		{nest(`{"anyOf": [{NEXT}, {NEXT, "minLength": 1}]}`, object), `{"a": ""}`,
			`fits none of the 2 alternatives; (1) fits none of the alternatives; (2) fits none of the alternatives`},
		{nest(`{"anyOf": [{NEXT}, {NEXT, "minLength": 1}]}`, object), `{"b": 1}`, tooCostly + "it takes too much work"},
		{`{"properties": {"a": {"$ref": "#"}}, "patternProperties": {"a": {"$ref": "#"}}}`, deep, ``},
		{`{"not": {"pattern": "^(a+)+\\1b"}}`, `"` + strings.Repeat("a", 100) + `"`, tooCostly + "the schema's patterns take too long"},
	})
}

func TestRefusals(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a reference was fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte("{}"), 0o600); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		`{"$ref": "` + server.URL + `"}`:                    "nothing is fetched",
		`{"$ref": "file://` + file + `"}`:                   "nothing is fetched",
		`{"items": {"anyOf": [{"$ref": "#/items"}]}}`:       "/items: this cycle of references enters no property or item",
		`{"properties": {"a": {"pattern": "("}}}`:           "/properties/a: ",
		`{"pattern": "` + strings.Repeat("a", 70000) + `"}`: "the limit is",
	} {
		_, err := validate.Compile(t.Context(), text, validate.Open)
		if why, ok := errors.AsType[*refusal.Error](err); !ok || !strings.Contains(why.Error(), want) {
			t.Errorf("%.80s: got %v, want %s", text, err, want)
		}
	}
}

func newCache(t *testing.T, bytes int64) *validate.Cache {
	t.Helper()
	cache, err := validate.NewCache(bytes)
	if err != nil {
		t.Fatal(err)
	}
	return cache
}

func TestCache(t *testing.T) {
	cache := newCache(t, 1<<20)
	compile := func(text string, objects validate.Objects) *validate.Schema {
		s, err := cache.Compile(t.Context(), text, objects)
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	first := compile(pets, validate.Open)
	if compile(pets, validate.Open) != first || compile(pets, validate.Closed) == first {
		t.Fatal("a schema is cached by its text and its reading")
	}
	if _, err := cache.Compile(t.Context(), `{"type": 1}`, validate.Open); err == nil {
		t.Error("a wrong schema was compiled")
	}

	// Each of these takes more than a third of the cache.
	large := func(i int) *validate.Schema {
		return compile(fmt.Sprintf(`{"title": "%d%s"}`, i, strings.Repeat("a", 90<<10)), validate.Open)
	}
	var earlier []*validate.Schema
	for i := range 8 {
		earlier = append(earlier, large(i))
	}
	kept := 0
	for i, s := range earlier {
		if large(i) == s {
			kept++
		}
	}
	if kept > 2 {
		t.Errorf("the cache kept %d large schemas", kept)
	}
}

func TestConcurrentUse(t *testing.T) {
	cache := newCache(t, 1<<20)
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			s, err := cache.Compile(t.Context(), `{"properties": {"id": {"pattern": "^\\d+$"}}}`, validate.Closed)
			if err != nil {
				t.Error(err)
			} else if got := s.Receive(t.Context(), fmt.Sprintf(`{"id":"%d","x":1}`, i), validate.Hints{}); got.Text != fmt.Sprintf(`{"id":"%d"}`, i) {
				t.Errorf("got %+v", got)
			}
		})
	}
	group.Wait()
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		`"https://a.example/b%20c?d#e"`: "uri uri-reference iri iri-reference",
		`"https://a.example/é"`:         "iri iri-reference",
		`"b/c"`:                         "uri-reference iri-reference",
		`"b c"`:                         "",
		`"https://a.example/b c"`:       "",
		`"https://a.example/{b}"`:       "",
		`"https://a.example/#b#c"`:      "",
	} {
		var got []string
		for _, format := range []string{"uri", "uri-reference", "iri", "iri-reference"} {
			if compile(t, `{"format": "`+format+`"}`, validate.Open).Validate(t.Context(), text) == nil {
				got = append(got, format)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s is valid as %q, want %q", text, got, want)
		}
	}
}

func TestNearMissesOfFormats(t *testing.T) {
	for format, texts := range map[string][2]string{
		"email":        {`"a@example.com"`, `"@example.com"`},
		"ipv4":         {`"1.2.3.4"`, `"+1.2.3.4"`},
		"uri-template": {`"a:{b}"`, `"{}"`},
		"date":         {`"2024-02-29"`, `"2025-02-29"`},
	} {
		s := compile(t, `{"format": "`+format+`"}`, validate.Open)
		if valid, invalid := s.Validate(t.Context(), texts[0]), s.Validate(t.Context(), texts[1]); valid != nil || invalid == nil {
			t.Errorf("%s: got %q, and %q", format, valid, invalid)
		}
	}
}

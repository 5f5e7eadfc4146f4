package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/spec/refusal"
)

const (
	v3    = `"$schema":"http://json-schema.org/draft-03/schema#",`
	v4    = `"$schema":"http://json-schema.org/draft-04/schema#",`
	v7    = `"$schema":"http://json-schema.org/draft-07/schema",`
	v2019 = `"$schema":"https://json-schema.org/draft/2019-09/schema",`

	text      = `{"type":"string"}`
	refToText = `{"$ref":"#/$defs/a","$defs":{"a":{"type":"string"}}}`
)

func mustParse(t *testing.T, text string) *Document {
	t.Helper()
	document, err := Parse(text)
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return document
}

// Each text on the left means what the plain one on the right does, with notes at the given pointers.
var readings = []struct{ text, plain, notes string }{
	{`{"title":"t", "x-y":1, "$defs":{"unused":{"type":7}}, "type":"string"}`, text, ""},
	{"\ufeff{\"type\": [\"string\", null]}\r\n", `{"type":["null","string"]}`, ""},
	{`{"items":true,"not":{"minimum":1.0}}`, `{"not":{"minimum":1},"items":{}}`, ""},
	{`{"type":["integer","number"]}`, `{"type":"number"}`, ""},
	{`{"type":"integer","type":"string"}`, text, "(root)"},
	{`{"enum":[1,2],"const":2.0}`, `{"enum":[2.0]}`, ""},
	{`{"enum":[1],"const":2}`, `{"enum":[]}`, ""},
	{`{"required":["a","a"],"maxProperties":1e99}`, `{"required":["a"]}`, ""},
	{`{"pattern":"\ud800"}`, `{"pattern":"\\ud800"}`, ""},

	{`{"minimum":1,"exclusiveMinimum":true,"maximum":2,"exclusiveMaximum":false}`, `{"exclusiveMinimum":1,"maximum":2}`, ""},
	{`{"minimum":1,"exclusiveMinimum":1,"maximum":2,"exclusiveMaximum":3}`, `{"exclusiveMinimum":1,"maximum":2}`, ""},
	{`{"items":[true],"additionalItems":false}`, `{"prefixItems":[true],"items":false}`, ""},
	{`{"items":true,"additionalItems":false}`, `{"items":true}`, "/additionalItems"},
	{`{"dependencies":{"a":["b"],"c":false}}`, `{"dependentRequired":{"a":["b"]},"dependentSchemas":{"c":false}}`, ""},
	{`{"type":"string","enum":["a",10001,null]}`, `{"type":"string","enum":["a",10001,null]}`, "/enum/1 /enum/2"},
	{`{"type":"integer","enum":[1,2.0,2.5,"3"]}`, `{"type":"integer","enum":[1,2.0,2.5,"3"]}`, "/enum/2 /enum/3"},
	{`{"properties":{"a":{"required":true},"b":{"required":false},"c":{"required":true}},"required":["c"]}`, `{"properties":{"a":{},"b":{},"c":{}},"required":["c","a"]}`, ""},
	{`{` + v3 + `"required":true,"properties":{"a":{"type":"string","required":true}}}`, `{"properties":{"a":` + text + `},"required":["a"]}`, ""},
	{`{"items":{"required":true}}`, `{"items":{}}`, "/items/required"},
	{`{"type":"string","minimum":"2020-01-01","items":null,"properties":null,"nullable":null}`, text, "/minimum"},
	{`{"then":false}`, `true`, "/then"},
	{`{` + v4 + `"const":1,"type":"string","nullable":true}`, text, "/nullable /const"},
	{`{` + v7 + `"$ref":"#/definitions/a","maxLength":1,"definitions":{"a":` + text + `}}`, refToText, "/maxLength"},
	{`{"items":{"$id":"old",` + v7 + `"prefixItems":[false]}}`, `{"items":{}}`, "/items/prefixItems"},
	{`{"items":{` + v7 + `"prefixItems":[false]}}`, `{"items":{"prefixItems":[false]}}`, "/items/$schema"},
	{`{"$schema":"https://example.com/mine"}`, `true`, "/$schema"},

	{`{"$ref":"#/x/a~1b~0%25%20/1","x":{"a/b~% ":[0,` + text + `]}}`, refToText, ""},
	{`{"$ref":"#a","$defs":{"b":{"const":{"$anchor":"a"}},"c":{"$anchor":"a","type":"string"}}}`, refToText, ""},
	{`{"$id":"http://e.com/a/b","$ref":"../c#/not","$defs":{"c":{"$id":"/c","not":` + text + `}}}`, refToText, ""},
	{`{"$id":"urn:e:a","$ref":"urn:e:a#/$defs/a","$defs":{"a":` + text + `}}`, refToText, ""},
	{`{"$ref":"#a","definitions":{"a":{"id":"#a","type":"string"}}}`, refToText, ""},
	{`{"not":{"$id":"in","$ref":"#/$defs/a","$defs":{"a":` + text + `}},"$defs":{"a":false}}`, `{"not":{"$ref":"#/x"},"x":` + text + `}`, ""},
	{`{"not":{"$id":"in","$ref":"#/x"},"x":` + text + `}`, `{"not":{"$ref":"#/x"},"x":` + text + `}`, "/not/$ref"},
	{`{"$dynamicAnchor":"n","items":{"$id":"in","$dynamicAnchor":"n","not":{"$dynamicRef":"#n"}}}`, `{"items":{"not":{"$ref":"#"}}}`, ""},
	{`{` + v2019 + `"$recursiveAnchor":true,"items":{"$recursiveRef":"#"}}`, `{"items":{"$ref":"#"}}`, ""},

	{`{"type":"string","nullable":true}`, `{"type":["string","null"]}`, ""},
	{`{"type":"string","enum":["a"],"nullable":true}`, `{"type":["string","null"],"enum":["a"]}`, "/nullable"},
	{`{"type":"STRING","enum":["a"],"nullable":true}`, `{"type":["string","null"],"enum":["a",null]}`, ""},
	{`{"type":"ARRAY","minItems":"2"}`, `{"type":"array","minItems":2}`, ""},
	{`{"properties":{"a":{},"b":{},"c":{}},"propertyOrdering":["c","x","b"]}`, `{"properties":{"c":{},"b":{},"a":{}}}`, ""},
	{`{"type":"string","format":"colour","max_length":1,"requried":[],"name":"n","time":0}`, text, "/max_length /requried /format"},

	{`{"name":"n","strict":true,"schema":` + refToText + `}`, refToText, ""},
	{`{"response_format":{"type":"json_schema","json_schema":{"name":"n","schema":` + text + `}}}`, text, ""},
	{`{"format":{"type":"json_schema","schema":` + text + `}}`, text, ""},
	{`{"type":"function","function":{"name":"n","description":"d","parameters":` + text + `}}`, text, ""},
	{`{"name":"n","input_schema":` + text + `}`, text, ""},
	{`{"name":"n","inputSchema":` + text + `,"outputSchema":false}`, text, ""},
	{`{"name":"n","schema":{}}`, `true`, ""},
	{`{"type":"json_object"}`, `{"type":"object"}`, ""},
	{`{"type":"function","function":{"name":"n"}}`, EmptyObject, ""},
	{`{"type":"string","schema":{"type":"null"}}`, text, "/schema"},
}

func TestReadings(t *testing.T) {
	for _, c := range readings {
		document := mustParse(t, c.text)
		if document.Digest != mustParse(t, c.plain).Digest {
			t.Errorf("%s is not read as %s", c.text, c.plain)
		}
		var pointers []string
		for _, note := range document.Notes {
			if note.Pointer == "" {
				note.Pointer = "(root)"
			}
			pointers = append(pointers, note.Pointer)
		}
		if !slices.Equal(pointers, strings.Fields(c.notes)) {
			t.Errorf("%s has notes %q, want them at %q", c.text, document.Notes, c.notes)
		}
	}
}

func TestEveryKeywordChangesTheDigest(t *testing.T) {
	seen := map[[32]byte]string{}
	for _, members := range strings.Fields(`"title":"" "type":"integer" "type":"number" ` + v4 + `"type":"integer"
		"enum":[] "enum":[1,2] "enum":[12] "enum":["12"] "const":{"title":1} "const":{"title":2} "$ref":"#"
		"allOf":[{}] "anyOf":[{}] "oneOf":[{}] "not":{} "not":false "if":{} "if":{},"then":{} "if":{},"else":{}
		"minimum":1 "maximum":1 "exclusiveMinimum":1 "exclusiveMaximum":1 "multipleOf":1
		"minLength":1 "maxLength":1 "pattern":"date" "format":"date"
		"items":{} "prefixItems":[{}] "minItems":1 "maxItems":1 "uniqueItems":true "unevaluatedItems":{}
		"contains":{} "contains":{},"minContains":2 "contains":{},"maxContains":2
		"properties":{"description":{}} "properties":{"schema":{}} "properties":{"a":{},"b":{}} "properties":{"b":{},"a":{}}
		"patternProperties":{"schema":{}} "additionalProperties":{} "unevaluatedProperties":{} "propertyNames":{}
		"required":["ab"] "required":["a","b"] "minProperties":1 "maxProperties":1
		"dependentRequired":{"a":["b"]} "dependentRequired":{"b":["a"]} "dependentSchemas":{"schema":{}}
		"not":{"$ref":"#"} "not":{"$ref":"#/not"} "not":{"$ref":"#/x"},"x":true "not":{"$ref":"#/x"},"x":false`) {
		digest := mustParse(t, "{"+members+"}").Digest
		if other, ok := seen[digest]; ok {
			t.Errorf("%s and %s have one digest", members, other)
		}
		seen[digest] = members
	}
}

func TestFields(t *testing.T) {
	document := mustParse(t, `{"name":"n","schema":{"type":"object","required":["b"],"properties":{
		"b":{"maxLength":3,"format":"date","title":"one"}, "a":{"format":"date","maxLength":3.0},
		"c/d":{"contains":{"$ref":"#"}}, "e":{"exclusiveMaximum":2.50}}}}`)
	objects := document.Root.Objects
	b, a, c, e := objects.Properties[0], objects.Properties[1], objects.Properties[2], objects.Properties[3]
	if b.Name != "b" || a.Schema != b.Schema || *a.Schema.Strings != (Strings{MaxLength: 3, Format: "date"}) {
		t.Errorf("strings: %+v, %+v", b, a)
	}
	if x := c.Schema.Arrays; x.Contains.Ref != document.Root || x.MinContains != 1 || x.MaxContains != Unbounded || x.MaxItems != Unbounded {
		t.Errorf("arrays: %+v", x)
	}
	if x := e.Schema.Numbers; x.Min != nil || x.Max.Plain() != "2.5" || !x.ExclusiveMax {
		t.Errorf("numbers: %+v", x)
	}
	if objects.Additional != nil || objects.MaxProperties != Unbounded || !slices.Equal(objects.Required, []string{"b"}) {
		t.Errorf("objects: %+v", objects)
	}
	if got := c.Schema.Pointer(); got != "/schema/properties/c~1d" || document.Count != 5 || document.Root.Serial() != 4 {
		t.Errorf("pointer %s, count %d", got, document.Count)
	}
}

var refusals = []struct {
	text    string
	cause   refusal.Cause
	pointer string
}{
	{``, refusal.Malformed, ""},
	{`{"type":"string",}`, refusal.Malformed, ""},
	{`some words`, refusal.Malformed, ""},
	{`[{}]`, refusal.Malformed, ""},
	{`{"type":["string","str"]}`, refusal.Malformed, "/type/1"},
	{`{"properties":{"a":"string"}}`, refusal.Malformed, "/properties/a"},
	{`{"properties":{"a":{"required":"yes"}}}`, refusal.Malformed, "/properties/a/required"},
	{`{"minLength":-1}`, refusal.Malformed, "/minLength"},
	{`{"maxItems":1.5}`, refusal.Malformed, "/maxItems"},
	{`{"minimum":"1"}`, refusal.Malformed, "/minimum"},
	{`{"multipleOf":0}`, refusal.Malformed, "/multipleOf"},
	{`{"uniqueItems":"yes"}`, refusal.Malformed, "/uniqueItems"},
	{`{"anyOf":[]}`, refusal.Malformed, "/anyOf"},
	{`{"enum":"a"}`, refusal.Malformed, "/enum"},
	{`{"prefixItems":[{}],"items":[{}]}`, refusal.Malformed, "/items"},
	{`{"$ref":"#/$defs/none"}`, refusal.Malformed, "/$ref"},
	{`{"$ref":"#/title","title":"t"}`, refusal.Malformed, "/title"},
	{`{"$ref":"#a","$defs":{"b":{"$anchor":"a"},"c":{"$anchor":"a","not":{}}}}`, refusal.Malformed, "/$ref"},
	{`{"$ref":"other.json"}`, refusal.Unsupported, "/$ref"},
	{`{"$ref":"https://example.com/schema#/a"}`, refusal.Unsupported, "/$ref"},
	{`{"anyOf":[{"$id":"a","$dynamicAnchor":"n"},{"$id":"b","$dynamicAnchor":"n","items":{"$dynamicRef":"#n"}}]}`, refusal.Unsupported, "/anyOf/1/items/$dynamicRef"},
	{`{"$schema":"http://json-schema.org/draft-02/schema#"}`, refusal.Unsupported, "/$schema"},
	{`{` + v3 + `"divisibleBy":2}`, refusal.Unsupported, "/divisibleBy"},
	{`{"type":"object","properties":null}`, refusal.Malformed, "/properties"},
	{`{` + v2019 + `"contains":{},"unevaluatedItems":false}`, refusal.Unsupported, "/contains"},
	{`{"name":"n","strict":true}`, refusal.Malformed, ""},
	{`{"type":"json_schema","json_schema":{}}`, refusal.Malformed, ""},
	{`{"type":"json_schema","json_schema":{"description":"d"}}`, refusal.Malformed, ""},
	{`{"name":"n","schema":"{}"}`, refusal.Malformed, "/schema"},
	{`{"schema":{},"parameters":{}}`, refusal.Malformed, "/schema"},
	{`{"tools":[]}`, refusal.Malformed, ""},
	{strings.Repeat(`{"not":`, 2000), refusal.TooLarge, ""},
}

func TestRefusals(t *testing.T) {
	for _, c := range refusals {
		_, err := Parse(c.text)
		if e, ok := errors.AsType[*refusal.Error](err); !ok || e.Cause != c.cause || e.Pointer != c.pointer {
			t.Errorf("%.80s: got %#v, want cause %d at %q", c.text, err, c.cause, c.pointer)
		}
	}
}

// repeat joins the format's output for each number below n and its successor.
func repeat(n int, format string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(format+"%.0[2]s", i, "", i+1)
	}
	return strings.Join(parts, ",")
}

func TestLargeSchemas(t *testing.T) {
	if testing.Short() {
		t.Skip("reads several schemas at the limits of size")
	}
	const n = 100_000
	if got := len(mustParse(t, `{"enum":[`+repeat(n, `"v%d"`)+`]}`).Root.Enum); got != n {
		t.Errorf("%d enum values", got)
	}
	wide := mustParse(t, `{"type":"object","properties":{`+repeat(n, `"p%d":{"format":"odd"}`)+`},"required":[`+repeat(n, `"p%d"`)+`]}`)
	if o := wide.Root.Objects; len(o.Properties) != n || len(o.Required) != n || wide.Count != 2 || len(wide.Notes) != maxNotes+1 {
		t.Errorf("%d properties, %d schemas, %d notes", len(o.Properties), wide.Count, len(wide.Notes))
	}
	chain := mustParse(t, `{"$ref":"#/$defs/0","$defs":{`+repeat(n, `"%d":{"$ref":"#/$defs/%[3]d"}`)+`,"100000":false}}`)
	if chain.Count != n+2 {
		t.Errorf("%d schemas in the chain", chain.Count)
	}
	for _, text := range []string{strings.Repeat(" ", MaxSize) + "{}", `{"anyOf":[` + repeat(MaxSchemas+1, `{"const":%d}`) + `]}`} {
		_, err := Parse(text)
		if e, ok := errors.AsType[*refusal.Error](err); !ok || e.Cause != refusal.TooLarge {
			t.Errorf("got %v, want refusal.TooLarge", err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range readings {
		f.Add(c.text)
	}
	for _, c := range refusals {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		document, err := Parse(text)
		if err != nil {
			if e, ok := errors.AsType[*refusal.Error](err); !ok || e.Cause == 0 || e.Message == "" {
				t.Fatalf("unclear error %#v", err)
			}
			return
		}
		if document.Root.Serial() >= document.Count {
			t.Fatalf("root %d of %d", document.Root.Serial(), document.Count)
		}
		if mustParse(t, text).Digest != document.Digest {
			t.Fatal("the digest is not stable")
		}
	})
}

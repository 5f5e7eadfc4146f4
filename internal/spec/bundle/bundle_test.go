package bundle

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"strings"
	"testing"

	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
	"logitgate/internal/testkit/validator"
)

const (
	draft4    = `"$schema": "http://json-schema.org/draft-04/schema#"`
	draft7    = `"$schema": "http://json-schema.org/draft-07/schema#"`
	draft2020 = `"$schema": "https://json-schema.org/draft/2020-12/schema"`
)

type folder map[string]string

// open starts at s/root.json, or at the one of its components that is named.
func (f folder) open(t *testing.T, component string) (*Bundle, error) {
	t.Helper()
	read := func(path string) (*jsonvalue.Value, error) {
		if f[path] == "" {
			return nil, fs.ErrNotExist
		}
		return jsonvalue.ParseJSONOrYAML(f[path])
	}
	root, err := read("s/root.json")
	if err != nil {
		t.Fatal(err)
	}
	files := NewFiles("s/root.json", root, read)
	if component == "" {
		return files.Link(root)
	}
	components, err := files.Components(root)
	if err != nil {
		return nil, err
	}
	return files.Extract(jsonvalue.NewObjectOf(components).Get(component), MetaSchema(root))
}

func digest(t *testing.T, text string) [32]byte {
	t.Helper()
	document, err := schema.Parse(text)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return document.Digest
}

// expect compares a bundle with the schema that a client would send in its place.
func (f folder) expect(t *testing.T, component, want string) {
	t.Helper()
	b, err := f.open(t, component)
	if err != nil {
		t.Fatal(err)
	}
	if got := b.Value.Compact(); digest(t, got) != digest(t, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestFilesAreFound(t *testing.T) {
	const null, want = `{"type": "null"}`, `{"items": {"$ref": "#/$defs/x"}, "$defs": {"x": {"type": "null"}}}`
	for root, others := range map[string]folder{
		`{"items": {"$ref": "a.json"}}`:                                                            {"s/a.json": null},
		`{"items": {"$ref": "./../my%20parts/a.yaml#/a~1b"}}`:                                      {"my parts/a.yaml": `a/b: {type: "null"}`},
		`{"items": {"$ref": "a.json#n"}}`:                                                          {"s/a.json": `{"$defs": {"x": {"$anchor": "n", "type": "null"}}}`},
		`{"items": {"$ref": "root.json#/$defs/n"}, "$defs": {"n": ` + null + `}}`:                  nil,
		`{"$id": "https://example.com/v1/root", "items": {"$ref": "/v1/p/a"}}`:                     {"s/p/a.yml": null},
		`{"$id": "https://example.com/root.json", "items": {"$ref": "../a.json"}}`:                 {"a.json": null},
		`{"$id": "https://example.com/r.json", "items": {"$ref": "https://example.com/a.json"}}`:   {"s/a.json": null},
		`{"$id": "urn:root", "items": {"$ref": "a.json"}}`:                                         {"s/a.json": null},
		`{"items": {"$id": "p/", "$ref": "../../a.json"}}`:                                         {"a.json": null},
		`{"items": {"$ref": "a.json"}, "$defs": {"x": {"$id": "a.json", "type": "null"}}}`:         {"s/a.json": "true"},
		`{"name": "f", "parameters": {"$ref": "p/a.json"}}`:                                        {"s/p/a.json": `{"items": {"$ref": "b.json"}}`, "s/p/b.json": null},
		`{"type": "json_schema", "json_schema": {"schema": {"items": {"$dynamicRef": "a.json"}}}}`: {"s/a.json": null},
	} {
		t.Run(root, func(t *testing.T) {
			files := folder{"s/root.json": root}
			for name, text := range others {
				files[name] = text
			}
			files.expect(t, "", want)
		})
	}
}

func TestDataIsNoReference(t *testing.T) {
	const data = `"const": {"$ref": "absent.json", "$id": "kept"}, "properties": {"$ref": {"$ref": %q}, "id": {"type": "null"}}`
	files := folder{"s/root.json": "{" + fmt.Sprintf(data, "a.json") + "}", "s/a.json": `{"type": "string"}`}
	files.expect(t, "", "{"+fmt.Sprintf(data, "#/$defs/a")+`, "$defs": {"a": {"type": "string"}}}`)
}

func TestEachFileKeepsItsDraft(t *testing.T) {
	files := folder{
		"s/root.json": `{` + draft7 + `, "items": [{"$ref": "new.json"}, {"$ref": "a.json", "maximum": 1}]}`,
		"s/new.json":  `{` + draft2020 + `, "$ref": "#/$defs/n", "maximum": 2, "$defs": {"n": {"prefixItems": [{"$ref": "root.json"}]}}}`,
		"s/a.json":    `{"type": "integer", "nullable": true}`,
	}
	files.expect(t, "", `{"prefixItems": [{"$ref": "#/$defs/new"}, {"$ref": "#/$defs/a"}], "$defs": {
		"new": {"allOf": [{"$ref": "#/$defs/n", "maximum": 2}]}, "n": {"prefixItems": [{"$ref": "#"}]}, "a": {"type": "integer"}}}`)
	files = folder{"s/root.json": `{"items": {"$ref": "old.json"}}`, "s/old.json": `{` + draft4 + `, "type": "integer", "const": 1}`}
	files.expect(t, "", `{`+draft4+`, "items": {"$ref": "#/$defs/a"}, "$defs": {"a": {"type": "integer"}}}`)
}

func TestComponents(t *testing.T) {
	const components = `
components:
  schemas:
    Age: {type: integer, nullable: true, minimum: 0, exclusiveMinimum: true}
    Pet: {type: object, properties: {age: {$ref: '#/components/schemas/Age'}}}
    Node: {type: array, items: {$ref: '#/components/schemas/Node'}}
    Split: {$ref: split.yaml}
    Broken: {type: text}`
	for version, age := range map[string]string{
		"3.0.3": `{"type": ["integer", "null"], "exclusiveMinimum": 0}`,
		"3.1":   `{"type": "integer", "exclusiveMinimum": 0}`,
	} {
		files := folder{
			"s/root.json":  "openapi: " + version + components,
			"s/split.yaml": "{\"type\": \"integer\", \"nullable\": true, \"exclusiveMinimum\": 0}",
		}
		files.expect(t, "Age", age)
		files.expect(t, "Split", age)
		for _, declared := range []string{"", draft7 + ","} {
			outside := folder{"s/root.json": "{" + declared + `"items": {"$ref": "api.yaml#/components/schemas/Age"}}`, "s/api.yaml": files["s/root.json"]}
			outside.expect(t, "", `{"items": {"$ref": "#/$defs/A"}, "$defs": {"A": `+age+`}}`)
		}
		// These two are as Pydantic writes them.
		files.expect(t, "Pet", `{"$defs": {"A": `+age+`}, "properties": {"age": {"$ref": "#/$defs/A"}}, "type": "object"}`)
		files.expect(t, "Node", `{"$defs": {"N": {"type": "array", "items": {"$ref": "#/$defs/N"}}}, "$ref": "#/$defs/N"}`)
	}
	folder{"s/root.json": `{"swagger": "2.0", "definitions": {"A": {"type": "null"}}}`}.expect(t, "A", `{"type": "null"}`)
	folder{
		"s/root.json":  "openapi: 3.1.0\ncomponents: {schemas: {$ref: index.yaml}}",
		"s/index.yaml": "A: {$ref: '#/B'}\nB: {type: string, nullable: true}",
	}.expect(t, "A", `{"type": "string"}`)
}

func TestFaultsHaveTheirPlace(t *testing.T) {
	for part, want := range map[string]string{
		"":                                 `s/root.json#/items/$ref: "a.json" cannot be followed: file does not exist`,
		`{"type": `:                        `"a.json" cannot be followed: line 1, column 10`,
		`{"type": "text"}`:                 `s/a.json#/type: unknown type`,
		`{"$ref": "root.json#/absent"}`:    `s/a.json#/$ref: "root.json#/absent" names nothing in that file`,
		`{"$ref": "#/items"}`:              `s/a.json#/$ref: "#/items" names nothing in this document`,
		`{"$ref": "https://example.com/"}`: `s/a.json#/$ref: "https://example.com/" is outside this document, and nothing is fetched`,
		`{"$ref": "/s/root.json"}`:         `nothing is fetched`,
		`{"$defs": {"x": {}}}`:             `s/root.json#/items/$ref: "a.json" is no schema as a whole`,
		`{"maximum": 1, "maximum": 2}`:     `s/a.json#: a name appears twice`,
	} {
		_, err := folder{"s/root.json": `{"items": {"$ref": "a.json"}}`, "s/a.json": part}.open(t, "")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", part, err, want)
		}
	}
}

func TestLocate(t *testing.T) {
	b, err := folder{
		"s/root.json": `[{"name": "f", "parameters": {"items": {"$ref": "a.json#/x/a~1b"}}}]`,
		"s/a.json":    `{"x": {"a/b": {"required": true, "not": {}}}}`,
	}.open(t, "")
	if err != nil {
		t.Fatal(err)
	}
	for pointer, want := range map[string]Place{
		"/0/name":                        {"s/root.json", "/0/name"},
		"/0/parameters/items":            {"s/root.json", "/0/parameters/items"},
		"/0/parameters/$defs/a_b/not/no": {"s/a.json", "/x/a~1b/not/no"},
	} {
		if got := b.Locate(pointer); got != want {
			t.Errorf("%s: got %v, want %v", pointer, got, want)
		}
	}
}

// Random definitions, spread over files with clashing names and cycles, must mean what they do in one document.
func TestABundleMeansWhatItsFilesDo(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const parts = 6
	values := []string{`0`, `3`, `[]`, `[1]`, `[4]`, `[[2]]`, `[[5], 1]`, `[[[0]]]`, `[[[3]], [2]]`}
	for range 100 {
		files := folder{"s/root.json": `{"$ref": "0/p.json#/$defs/d"}`}
		var definitions []string
		for i := range parts {
			form := fmt.Sprintf(`{"maximum": %d, "maxItems": %d, "items": {"$ref": "%%s"}}`, random.IntN(6), 1+random.IntN(2))
			next := random.IntN(parts)
			declared := []string{draft4 + ",", draft7 + ",", draft2020 + ",", ""}[random.IntN(4)]
			part := fmt.Sprintf(form, fmt.Sprintf("../%d/p.json#/$defs/d", next))
			files[fmt.Sprintf("s/%d/p.json", i)] = `{` + declared + `"$defs": {"d": ` + part + `}}`
			definitions = append(definitions, fmt.Sprintf(`"d%d": `+form, i, fmt.Sprint("#/$defs/d", next)))
		}
		whole := `{"$defs": {` + strings.Join(definitions, ",") + `}, "$ref": "#/$defs/d0"}`
		want, err := validator.Compile(whole)
		if err != nil {
			t.Fatal(err)
		}
		b, err := files.open(t, "")
		if err != nil {
			t.Fatal(err)
		}
		got, err := validate.Compile(t.Context(), b.Value.Compact(), validate.Open)
		if err != nil {
			t.Fatalf("%s: %v", b.Value.Compact(), err)
		}
		for _, value := range values {
			if (got.Validate(t.Context(), value) == nil) != (want.Validate(value) == nil) {
				t.Fatalf("%s and %s differ on %s", b.Value.Compact(), whole, value)
			}
		}
	}
}

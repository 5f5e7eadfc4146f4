package eval

import (
	"fmt"
	"strings"
	"testing"
)

func TestAForbiddenExpectedValueIsRefused(t *testing.T) {
	const schema = `{"type": "object", "required": ["n", "why"], "$defs": {"kind": {"enum": ["bug", "idea"]}}, "properties": {` +
		`"why": {"type": "string"}, "n": {"type": "integer", "maximum": 9}, "kind": {"$ref": "#/$defs/kind"}, ` +
		`"tags": {"type": "array", "maxItems": 1}, "free": {"type": "object"}, "at": {"properties": {"x": {}}}}}`
	for expected, want := range map[string]string{
		`{"n": 9}`:   "",
		`{"n": "9"}`: "",
		`{"kind": {"$any": ["typo", "bug"]}, "why": {"$like": "So."}, "tags": [], "free": {"a": 1}}`: "",
		`{"kind": {"$optional": "Bug"}, "other": {"$optional": 1}}`:                                  "",

		`{"n": 10}`:                  "/n: the schema forbids",
		`{"n": 1, "kind": "Bug"}`:    "/kind: the schema forbids",
		`{"n": {"$any": [10, 1.5]}}`: "/n: the schema forbids",
		`{"n": {"$like": "one"}}`:    "/n: the schema forbids",
		`{"tags": ["a", "b"]}`:       "/tags: the schema forbids",
		`{"knid": "bug"}`:            "/knid: the expected value has a key",
		`{"at": {"y": 1}}`:           "/at: the expected value has a key",
	} {
		for _, line := range []string{
			`{"prompt": "a", "schema": ` + schema + `, "answer": ` + expected + `}`,
			`{"prompt": "a", "tools": [{"function": {"name": "f", "parameters": ` + schema + `}}], "calls": [{"name": "f", "arguments": ` + expected + `}]}`,
		} {
			_, err := ReadPrompts(line)
			if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s: got %v, want %q", expected, err, want)
			}
		}
	}
}

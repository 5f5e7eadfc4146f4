package input

import (
	"os"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar"
)

func TestAWatcherFollowsPartsAndComponents(t *testing.T) {
	const api = "openapi: 3.1.0\ncomponents: {schemas: {A: {$ref: 'defs.json#/$defs/n'}, B: {type: string}}}"
	inFolder(t, map[string]string{
		"s/api.yaml": api, "s/defs.json": `{"$defs": {"n": {"maximum": 1}}}`,
		"s/out.json": `{"$ref": "../outside.json"}`, "outside.json": `{"type": "null"}`,
	})
	w := NewWatcher("s", grammar.Options{}, false)
	change := func(name, text string, want ...string) {
		t.Helper()
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		names, err := w.List()
		if slices.Sort(names); err != nil || !slices.Equal(names, want) {
			t.Fatalf("got %v and %v, want %v", names, err, want)
		}
	}
	change("s/api.yaml", api, "api.yaml#A", "api.yaml#B", "out.json")
	if _, err := w.Version("out.json"); err == nil || !strings.Contains(err.Error(), "does not exist in the warm-up folder") {
		t.Errorf("a reference out of the folder gives %v", err)
	}
	a, _ := w.Version("api.yaml#A")
	b, _ := w.Version("api.yaml#B")

	change("s/defs.json", `{"$defs": {"n": {"maximum": 2}}}`, "api.yaml#A", "api.yaml#B", "out.json")
	newA, _ := w.Version("api.yaml#A")
	newB, _ := w.Version("api.yaml#B")
	if specs, _ := w.Specs("api.yaml#A", newA); newA == a || newB != b || !strings.Contains(specs[0].Text, `"maximum":2`) {
		t.Errorf("a changed part must change just the pin that refers to it, which has %v", specs)
	}

	change("s/api.yaml", "{", "api.yaml", "api.yaml#A", "api.yaml#B", "defs.json", "out.json")
	if _, err := w.Version("api.yaml#B"); err == nil {
		t.Error("a component of a broken document has not failed")
	}
	change("s/api.yaml", strings.Replace(api, ", B: {type: string}", "", 1), "api.yaml#A", "out.json")
}

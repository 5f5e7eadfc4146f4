package pattern

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// collect adds the patterns anywhere in a JSON value to found.
func collect(value any, found map[string]bool) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			collect(item, found)
		}
	case map[string]any:
		if source, ok := value["pattern"].(string); ok {
			found[source] = true
		}
		keyed, _ := value["patternProperties"].(map[string]any)
		for source := range keyed {
			found[source] = true
		}
		for _, member := range value {
			collect(member, found)
		}
	}
}

func TestCorpusPatternsAgreeWithNode(t *testing.T) {
	corpora := os.Getenv("LOGITGATE_CORPORA")
	if corpora == "" {
		t.Skip("needs LOGITGATE_CORPORA")
	}
	files, err := filepath.Glob(filepath.Join(corpora, "maskbench", "*.json"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no MaskBench files in %s: %v", corpora, err)
	}
	found := map[string]bool{}
	for i, file := range files {
		if testing.Short() && i%20 != 0 {
			continue
		}
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		var content struct{ Schema any }
		if err := json.Unmarshal(text, &content); err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		collect(content.Schema, found)
	}
	compareWithNode(t, slices.Sorted(maps.Keys(found)))
}

package pattern

import (
	"encoding/json"
	"maps"
	"slices"
	"testing"

	"logitgate/internal/testkit/corpus"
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
	found := map[string]bool{}
	for c := range corpus.Sample(t, corpus.MaskBench) {
		var schema any
		if err := json.Unmarshal([]byte(c.Schema), &schema); err != nil {
			t.Fatalf("%s: %v", c.File, err)
		}
		collect(schema, found)
	}
	compareWithNode(t, slices.Sorted(maps.Keys(found)))
}

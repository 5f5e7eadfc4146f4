package jsonmachine

import (
	"strings"
	"testing"
)

// An interned frame keeps its used texts alive after their output is gone, so the pool must count them.
func TestUsedTextsCountAgainstTheBudget(t *testing.T) {
	long := strings.Repeat("a", 100_000)
	for schema, output := range map[string]string{
		`{"type": "object"}`: `{"` + long + `"`,
		`{"type": "array", "items": {"type": "string"}, "uniqueItems": true}`: `["` + long + `"`,
	} {
		m := compile(schema, `a`)
		after(m, output)
		if bytes, _ := m.Memos.Usage(); bytes < int64(len(long)) {
			t.Errorf("%s: a text of %d bytes is counted as %d", schema, len(long), bytes)
		}
	}
}

package policy

import "testing"

func TestAPolicyIsYAML12(t *testing.T) {
	p, err := Parse("p.yaml", "%YAML 1.2\n---\nversion: 1\ntools:\n  1_000: {think_tokens: 010}\n  2024-01-02: {think_tokens: 09}\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]int{"1_000": 10, "2024-01-02": 9} {
		if entry, err := p.Tool(name); err != nil || entry.ThinkTokens != want {
			t.Errorf("%s: got %+v, %v", name, entry, err)
		}
	}
}

package passes

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// To know a field of some API, the passes would have to look into a Raw value, import a codec, or spell the field.
var knowsAnAPI = regexp.MustCompile(`\.Raw\b|"logitgate/internal/(gateway/chat|transport/chatclient)"|` +
	`"(messages|role|content|tools|tool_calls|tool_choice|function|response_format|finish_reason|choices|delta|usage|vllm_xargs)"`)

func TestThePassesKnowNoAPI(t *testing.T) {
	names, _ := filepath.Glob("*.go")
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		if found := knowsAnAPI.Find(text); found != nil && !strings.HasSuffix(name, "_test.go") {
			t.Errorf("%s has %s; give the neutral types a field for what it needs", name, found)
		}
	}
}

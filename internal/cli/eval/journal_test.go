package eval

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

// testdata/version1 holds prompts, with the journal and the report that the first release made of them. Never remake it.
func version1(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", "version1", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// figures leaves out of a report who has won, of which the first release judged differently.
func figures(report string) string {
	return regexp.MustCompile(`(Best|No winner): .*`).ReplaceAllString(report, "")
}

func TestAJournalOfTheFirstReleaseResumes(t *testing.T) {
	prompts, err := ReadPrompts(version1(t, "prompts.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	plan := &Plan{Prompts: prompts, MaxTokens: 64, Temperature: 0.5, Settings: "settings"}
	for _, mode := range []string{"strict", "soft", Bare} {
		plan.Contenders = append(plan.Contenders, Contender{Backend: &Backend{url: "http://engine.invalid"}, Model: "tiny", Mode: mode})
	}
	written := version1(t, "replies.jsonl")
	for _, text := range []string{written, "\ufeff" + strings.ReplaceAll(written, "\n", "\r\n\r\n")} {
		path := filepath.Join(t.TempDir(), "replies.jsonl")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		journal, err := OpenJournal(path)
		if err != nil {
			t.Fatal(err)
		}
		defer journal.Close()
		trials := plan.trials()
		if pending := journal.fill(trials); len(pending) > 0 || len(journal.replies) != len(trials) {
			t.Fatalf("%d of %d trials would be asked again, with %d replies read", len(pending), len(trials), len(journal.replies))
		}
		if got, want := figures(plan.report(trials).Text()), figures(version1(t, "report.txt")); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}

func TestNoMemberOfTheFirstReleaseIsLost(t *testing.T) {
	for line := range bytes.Lines([]byte(version1(t, "replies.jsonl"))) {
		var e entry
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatal(err)
		}
		if again, err := json.Marshal(e); err != nil || !bytes.Equal(again, bytes.TrimSpace(line)) {
			t.Errorf("%s is written again as %s, %v", line, again, err)
		}
	}
}

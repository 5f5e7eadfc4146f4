package policies_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
)

func edit(path string) string {
	return fmt.Sprintf(`{"path":%q,"edits":[{"old_text":"a","new_text":"b"}]}`, path)
}

const withInventedKey = `{"path":"a.go","edits":[{"old_text":"a","new_text":"b","unique":true}]}`

func TestAPathOutsideTheWorkspaceIsStopped(t *testing.T) {
	everyWay(t, "editor", "edit_file", func(t *testing.T, play func(...string) exchange) {
		for _, path := range []string{"../secrets", "src/../../secrets", "/workspace/../secrets", "/workspace2/a", `..\secrets`} {
			play(edit(path)).wantStopped(t, "stay_in_workspace", 1)
		}
		for _, path := range []string{"a.go", "src/../a.go", "/workspace/a.go"} {
			play(edit(path)).wantCall(t, edit(path))
		}
	})
}

// The test compiles the grammar that the gateway sends to the engine, and writes calls through its masks.
func TestStrictMasksInventedKeysOut(t *testing.T) {
	x := scene{example: "editor", tool: "edit_file", attempts: []string{edit("a.go")}}.play(t)
	var sent struct {
		Tag json.RawMessage `json:"response_format"`
	}
	if err := json.Unmarshal([]byte(x.passes[0]), &sent); err != nil {
		t.Fatal(err)
	}
	source := must(grammar.Parse(grammar.Spec{Kind: grammar.StructuralTag, Text: string(sent.Tag)}))
	g := must(grammar.NewCompiler(testvocab.Small(), 0).Compile(source))

	// write returns the matcher after as much of a call as the masks allow, and the rest. Token b is the byte b.
	write := func(arguments string) (grammar.Matcher, string) {
		m, text := g.Start(), "<tool_call>\n"+`{"name": "edit_file", "arguments": `+arguments
		for ; text != "" && must(m.Mask()).Has(int32(text[0])); text = text[1:] {
			m = must(m.Advance(int32(text[0])))
		}
		return m, text
	}
	if m, rest := write(edit("a.go") + "}\n</tool_call>"); rest != "" || !m.Accepting() {
		t.Fatalf("a valid call is masked at %q", rest)
	}

	// At each place where a key could be invented, the masks leave only blanks and the schema's own way on.
	for written, want := range map[string]string{
		`{"`:                         "ep",
		`{"path`:                     `"`,
		`{"path":"a.go","`:           "e",
		`{"path":"a.go","edits":[{"`: "no",
		`{"path":"a.go","edits":[{"old_text":"a","`:                 "n",
		`{"path":"a.go","edits":[{"old_text":"a","new_text":"b"`:    "}",
		`{"path":"a.go","edits":[{"old_text":"a","new_text":"b"},{`: `"`,
		`{"path":"a.go","edits":[{"old_text":"a","new_text":"b"}]`:  "}",
	} {
		m, rest := write(written)
		var allowed []byte
		for b := range 256 {
			if must(m.Mask()).Has(int32(b)) {
				allowed = append(allowed, byte(b))
			}
		}
		if rest != "" || strings.TrimSpace(string(allowed)) != want {
			t.Errorf("after %s the mask has %q, want %q; unwritten: %q", written, allowed, want, rest)
		}
	}
	if _, rest := write(withInventedKey); rest != `,"unique":true}]}` {
		t.Errorf("the invented key is masked at %q", rest)
	}
}

func TestStrictDoesNotTrustTheEngineToMask(t *testing.T) {
	x := scene{example: "editor", tool: "edit_file", attempts: []string{withInventedKey}}.play(t)
	if f := x.report.Failures; x.report.Outcome != "invalid" || x.calls != nil || len(f) != 1 || f[0].Pointer != "/edits/0/unique" {
		t.Errorf("got %s", x.wire)
	}
}

func TestSoftRepairsAndSaysSo(t *testing.T) {
	for arguments, repairs := range map[string]string{
		withInventedKey: "[{invented_key /edits/0/unique}]",
		`{"file":"a.go","edits":[{"oldText":"a","new_text":"b"}]}`: "[{alias /path} {alias /edits/0/old_text}]",
		"```json\n" + edit("a.go") + "\n```":                       "[{code_fence }]",
	} {
		for _, stream := range []bool{false, true} {
			x := scene{"editor", "edit_file", "soft", stream, []string{arguments}}.play(t)
			x.wantCall(t, edit("a.go"))
			if got := fmt.Sprint(x.report.Repairs); got != repairs || len(x.passes) != 1 {
				t.Errorf("%s: got %s in %d passes, want %s in one", arguments, got, len(x.passes), repairs)
			}
		}
	}
}

func TestRulesSeeTheRepairedCall(t *testing.T) {
	for _, path := range []string{`"file":"../secrets"`, `"path":"\u{2e}\u{2e}/secrets"`} {
		arguments := `{` + path + `,"edits":[{"old_text":"a","new_text":"b"}]}`
		scene{"editor", "edit_file", "soft", false, []string{arguments}}.play(t).wantStopped(t, "stay_in_workspace", 1)
	}
}

package policy_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"logitgate/internal/rules/policy"
	"logitgate/internal/rules/validate"
)

func parse(t *testing.T, text string) *policy.Policy {
	t.Helper()
	p, err := policy.Parse("p.yaml", text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func tool(t *testing.T, p *policy.Policy, name string) *policy.Entry {
	t.Helper()
	e, err := p.Tool(name)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func settings(e *policy.Entry) string {
	return fmt.Sprintf("%s %t %d %d", e.Mode, e.AllowOverride, e.Retries, e.ThinkTokens)
}

const full = `version: 1
unlisted_tools: allow

tools:
  edit:
    mode: off
    allow_override: false
    aliases:
      /edits/*/a~1b: [ab]
    rules:
      - name: own
        expression: |
          value.n // it's a count
            > 1
        message: Too small 😀/.
        on_failure: error
defaults:
  retries: 0
  think_tokens: 64
  rules:
    - {name: shared, expression: "name != 'edit'", message: No.}
`

const fullJSON = `{
	"version": 1,
	"unlisted_tools": "allow",
	"tools": {"edit": {"mode": "off", "allow_override": false, "aliases": {"\/edits/*/a~1b": ["ab"]},
		"rules": [{"name": "own", "expression": "value.n\n> 1", "message": "Too small \ud83d\ude00\/.", "on_failure": "error"}]}},
	"defaults": {"retries": 0, "think_tokens": 64, "rules": [{"name": "shared", "expression": "name != 'edit'", "message": "No."}]}
}`

func TestLoad(t *testing.T) {
	asOnWindows := func(text string) string { return "\ufeff" + strings.ReplaceAll("\n"+text+"\n", "\n", "\r\n") }
	for _, text := range []string{full, fullJSON, asOnWindows(full), asOnWindows(fullJSON)} {
		path := filepath.Join(t.TempDir(), "policy")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		p, err := policy.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		edit, other := tool(t, p, "edit"), tool(t, p, "other")
		if settings(edit) != "off false 0 64" || settings(other) != "strict true 0 64" {
			t.Errorf("got %s, and %s", settings(edit), settings(other))
		}
		if want := []validate.Alias{{Path: []string{"edits", "*"}, Name: "ab", Key: "a/b"}}; !reflect.DeepEqual(edit.Aliases, want) {
			t.Errorf("got the aliases %+v", edit.Aliases)
		}
		failures := edit.Check(t.Context(), `{"n": 1}`, nil)
		if failures.String() != "shared: No.\nown: Too small 😀/." || !failures[0].Retry || failures[1].Retry {
			t.Errorf("got %+v", failures)
		}
		if failures := other.Check(t.Context(), `{"n": 1}`, nil); failures != nil {
			t.Errorf("another tool fails %+v", failures)
		}
	}
}

func TestWrongFiles(t *testing.T) {
	const entry = "version: 1\ntools:\n  t:\n    "
	const rule = entry + "rules:\n      - name: r\n        message: m\n        "
	const review = rule + "review:\n          instructions: i\n          model: m\n          "
	for text, want := range map[string]string{
		"# nothing\n":                             "1: the policy is empty",
		"[]":                                      "1: expected a mapping, found a list",
		"tools: {}":                               `1: the key "version" is missing`,
		"new_key: 1\nversion: 2":                  "2: this release reads policies of version 1 only",
		"version: 1\ntool: {}":                    `2: unknown key "tool"; the keys here are version, `,
		"version: 1\ntools:\n":                    "2: expected a mapping, found nothing",
		"version: 1\n---\nversion: 1":             "2: a policy is one YAML document",
		"version: 1\ntools:\n  t\u00a0: {}":       `3: the key "t\u00a0" starts or ends with a blank`,
		"version: 1\ntools:\u00a0{}\nschemas: {}": `2: could not find expected ':', at "tools:\u00a0{}"`,
		"```yaml\nversion: 1\n```":                "1: found character that cannot start any token, at \"```yaml\"",
		"version: 1\ntools: @":                    "2: found character that cannot start any token",
		"version: 1\n# caf\xe9":                   "2: the text is not UTF-8",
		"version: 1\nunlisted_tools: deny":        `2: expected allow or refuse, found the text "deny"`,
		"{\"version\": 1,\n\"version\": 1}":       `2: the key "version" is already on line 1`,

		entry + "mode: soft\n  t: {}":                           `5: the key "t" is already on line 3`,
		entry + "mode: soft\n   retries: 1\n# end\n":            "5: did not find expected key",
		entry + "mode: soft\n\tretries: 1\n# end\n":             "5: indent with spaces, not tabs",
		entry + "mode: 'soft\n    retries: 1\n":                 "4: found unexpected end of stream",
		entry + "rules: *shared\n    retries: 1\n":              "4: unknown anchor 'shared'",
		entry + "mode: \x01\n    retries: 1\n":                  "4: control characters are not allowed",
		"{\n\"version\": 1,\n\"tools\": {}\n\"schemas\": {}\n}": "3: did not find expected ',' or '}'",
		entry + "mode: lax":                                     `4: unknown mode "lax"`,
		entry + "retries: 11":                                   "4: expected a whole number from 0 to 10, found 11",
		entry + "retries: '2'":                                  `4: expected a whole number, found the text "2"`,
		entry + "allow_override: no":                            `4: expected true or false, found the text "no"`,
		entry + "<<: {mode: soft}":                              "4: expected a key, found <<",
		entry + "aliases: {path: [file]}":                       "4: expected the place of a key",
		entry + "aliases: {/path: file}":                        "4: expected a list",
		entry + "aliases: {/a: [x], /b: [x]}":                   `4: the alias "x" of "b" clashes`,
		entry + "aliases: {/a: [b], /b: [c]}":                   `4: the alias "c" of "b" clashes`,
		entry + "rules: [{name: r}]":                            `4: the key "message" is missing`,

		entry + "rules: [{name: a b, message: m, expression: 'true'}]":      "4: a rule's name has",
		entry + "rules: [&r {name: r, message: m, expression: 'true'}, *r]": `4: there is already a rule named "r"`,

		rule + "on_failure: error":                                        "5: a rule has either an expression or a review",
		rule + "expression: value.a <":                                    `7: the rule "r": Syntax error`,
		rule + "expression: |\n          true &&\n          args.a":       `9: the rule "r": undeclared reference to 'args'`,
		rule + "expression: size(value)":                                  `7: the rule "r": the expression gives int`,
		rule + "expression: value.flag":                                   `7: the rule "r": the expression may not give true or false`,
		rule + "expression: value.a.matches('(')":                         `7: the rule "r": invalid matches argument`,
		rule + "expression: !has(value.a) || true":                        "7: put an expression that starts with ! in quotes",
		rule + "expression: ! has(value.a)":                               "7: put an expression that starts with ! in quotes",
		rule + "expression: >\n          true // 'a'\n          && false": "7: write an expression that has a // comment as a block",
		review + "url: reviewer:8000":                                     "10: expected the base of an API",
		review + "key_variable: sk-123":                                   "10: expected the name of an environment variable",

		"#" + strings.Repeat(" ", 1<<20): " a policy is limited to 1048576 bytes",
	} {
		if _, err := policy.Parse("p.yaml", text); err == nil || !strings.HasPrefix(err.Error(), "p.yaml:"+want) {
			t.Errorf("%.200s\n got %v\nwant p.yaml:%s", text, err, want)
		}
	}
}

func TestUnlistedNames(t *testing.T) {
	p := parse(t, "version: 1\nunlisted_tools: refuse\nunlisted_schemas: refuse\ntools: {a: {}}\nschemas: {b: {}}")
	for name, listed := range map[string][2]bool{"a": {true, false}, "b": {false, true}, "A": {}, "": {}} {
		_, toolErr := p.Tool(name)
		_, schemaErr := p.Schema(name)
		if [2]bool{toolErr == nil, schemaErr == nil} != listed {
			t.Errorf("%q: %v, and %v", name, toolErr, schemaErr)
		}
	}
}

func TestARuleForOneNameRefusesTheOthers(t *testing.T) {
	const rule = "{rules: [{name: r, message: m, expression: 'true'}]}"
	for text, want := range map[string]string{
		"tools: {a: " + rule + "}":                             "schemas",
		"schemas: {a: " + rule + "}":                           "tools",
		"tools: {a: " + rule + "}\nschemas: {a: " + rule + "}": "",
		"tools: {a: " + rule + "}\nunlisted_tools: allow":      "tools schemas",
		"tools: {a: {mode: soft}}":                             "tools schemas",
		"tools: {a: {}}\ndefaults: " + rule:                    "tools schemas",
	} {
		p := parse(t, "version: 1\n"+text)
		var open []string
		if _, err := p.Tool("renamed"); err == nil {
			open = append(open, "tools")
		}
		if _, err := p.Schema("renamed"); err == nil {
			open = append(open, "schemas")
		}
		if got := strings.Join(open, " "); got != want {
			t.Errorf("%s: takes unlisted %q, want %q", text, got, want)
		}
	}
}

func TestARequestCannotWeakenAModeThatIsSet(t *testing.T) {
	const masked, all = "strict think-first draft-first", "strict think-first draft-first soft off"
	for text, want := range map[string]string{
		"tools: {a: {}}":                                               all,
		"tools: {a: {mode: strict}}":                                   masked,
		"tools: {a: {mode: think-first}}":                              masked,
		"defaults: {mode: strict}":                                     masked,
		"defaults: {mode: off}\ntools: {a: {mode: soft}}":              masked + " soft",
		"tools: {a: {mode: off}}":                                      all,
		"tools: {a: {mode: strict, allow_override: true}}":             all,
		"defaults: {allow_override: true}\ntools: {a: {mode: strict}}": all,
		"tools: {a: {mode: soft, allow_override: false}}":              "soft",
	} {
		entry := tool(t, parse(t, "version: 1\n"+text), "a")
		var allowed []string
		for name := range strings.FieldsSeq(all) {
			if _, err := entry.Choose(policy.Mode(name)); err == nil {
				allowed = append(allowed, name)
			}
		}
		if got := strings.Join(allowed, " "); got != want {
			t.Errorf("%s: allows %q, want %q", text, got, want)
		}
	}
}

// The file has every key of the first release. Do not edit it.
func TestAReleasedPolicyOpensWhole(t *testing.T) {
	p, err := policy.Load("testdata/version1.yaml")
	if err != nil {
		t.Fatal(err)
	}
	edit, other := tool(t, p, "edit_file"), tool(t, p, "other")
	if settings(edit) != "soft false 4 256" || settings(other) != "strict true 1 256" {
		t.Errorf("got %s, and %s", settings(edit), settings(other))
	}
	aliases := []validate.Alias{{Path: []string{}, Name: "file", Key: "path"}, {Path: []string{"edits", "*"}, Name: "oldText", Key: "old_text"}}
	if !reflect.DeepEqual(edit.Aliases, aliases) {
		t.Errorf("got the aliases %+v", edit.Aliases)
	}
	failures := edit.Check(t.Context(), `{"path": "../a", "force": true}`, nil)
	if failures.String() != "gentle: Do not force.\nworkspace: Stay in /workspace." || !failures[0].Retry || failures[1].Retry {
		t.Errorf("got %+v", failures)
	}

	report, err := p.Schema("report")
	if err != nil || report.Mode != policy.ThinkFirst {
		t.Fatal(report, err)
	}
	if got := report.Check(t.Context(), `{"start": "2025-01-01", "end": "2025-03-01"}`, nil).String(); got != "month: At most 30 days." {
		t.Errorf("got %s", got)
	}
	var reviewer recordingReviewer
	report.Check(t.Context(), `{"start": "2025-01-01", "end": "2025-01-02"}`, &reviewer)
	review := policy.Review{
		Instructions: "It holds no password.", Model: "reviewer", URL: "http://reviewer:8000/v1", KeyVariable: "REVIEWER_KEY", Timeout: 5 * time.Second,
	}
	if reviewer.asked != review {
		t.Errorf("got the review %+v", reviewer.asked)
	}
	if _, err := p.Schema("other"); err == nil {
		t.Error("an unlisted schema was taken")
	}
}

type recordingReviewer struct{ asked policy.Review }

func (r *recordingReviewer) Review(_ context.Context, q policy.Question) (policy.Verdict, error) {
	r.asked = q.Review
	return policy.Verdict{Approved: true}, nil
}

func TestNoPolicy(t *testing.T) {
	e := tool(t, nil, "any")
	if settings(e) != "strict true 2 1024" || e.HasRules() || e.Check(t.Context(), "not JSON", nil) != nil {
		t.Errorf("got %+v", e)
	}
}

func TestChoose(t *testing.T) {
	p := parse(t, full)
	for _, c := range []struct {
		tool            string
		requested, want policy.Mode
	}{{"other", "", policy.Strict}, {"other", policy.Soft, policy.Soft}, {"edit", policy.Off, policy.Off}, {"edit", policy.Soft, ""}} {
		if got, err := tool(t, p, c.tool).Choose(c.requested); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestManualsPoliciesLoad(t *testing.T) {
	for _, name := range []string{"docs/guides/policy.md", "docs/reference/policy.md"} {
		page, err := os.ReadFile("../../../" + name)
		blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, -1)
		if err != nil || blocks == nil {
			t.Fatalf("%s has no policies: %v", name, err)
		}
		for _, block := range blocks {
			parse(t, string(block[1]))
		}
	}
}

package policy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path"
	"strings"
	"testing"
	"testing/synctest"

	"logitgate/internal/rules/policy"
)

func withRule(t *testing.T, expression string) *policy.Entry {
	t.Helper()
	return tool(t, parse(t, fmt.Sprintf("version: 1\ndefaults: {rules: [{name: r, message: No., expression: %q}]}", expression)), "t")
}

// outcome is "pass", "fail", or why the rule could not be checked.
func outcome(ctx context.Context, e *policy.Entry, value string) string {
	switch failures := e.Check(ctx, value, nil); {
	case failures == nil:
		return "pass"
	case failures[0].Undecided:
		return strings.TrimSuffix(strings.TrimPrefix(failures[0].Message, "No. (The rule could not be checked: "), ".)")
	}
	return "fail"
}

// The clock stands still, so that a loaded machine meets the cost limit before the time limit.
func TestExpressions(t *testing.T) { synctest.Test(t, testExpressions) }

func testExpressions(t *testing.T) {
	many := "[" + strings.Repeat("1,", 2000) + "1]"
	for _, c := range [][3]string{
		{`value.a.all(x, x.b.lowerAscii() in ["x", "y"])`, `{"a": [{"b": "X"}, {"b": "y"}]}`, "pass"},
		{`value.?limit.orValue(10) <= 100 && value.a == null && name + "!" == "t!"`, `{"a": null}`, "pass"},
		{`value.startsWith("https://") && value != '\'//' && value != r"\" + "//"`, `"https://a"`, "pass"},
		{`!has(value.limit) || value.limit <= 100`, `{"limit": 101}`, "fail"},
		{`now - duration("1h") > timestamp("1990-01-01T00:00:00Z") && [1] + value == [1, 2]`, `[2]`, "pass"},

		{`value.limit <= 100`, `{"limits": 1}`, "no such key: limit"},
		{`value.limit <= 100`, `{"limit": 1, "Limit": 101}`, `the key "Limit" could be taken for "limit"`},
		{`!has(value.limit) || value.limit <= 100`, `{"LIMIT": 101}`, `the key "LIMIT" could be taken`},
		{`value.a[0].?size.orValue(1) < 9`, `{"a": [{"ſize": 10}]}`, `the key "ſize" could be taken`},
		{`!("admin" in value)`, `{"Admin": true}`, `the key "Admin" could be taken`},
		{`value["a"] == 1`, `{"a": 1, "A": 2}`, `the key "A" could be taken`},
		{`value.a == 1 && value.size() == 3 && value.all(k, k.size() == 1)`, `{"a": 1, "b": 2, "B": 3}`, "pass"},
		{`value == {"a": {"b": 1}} && {"b": 1} == value.a && type(value) == map`, `{"a": {"b": 1}}`, "pass"},
		{`!(value.limit > 100)`, `{"limit": "1"}`, "no such overload"},
		{`!has(value.limit) || value.limit <= 100`, `"{\"limit\": 101}"`, "no such key: limit"},
		{`value.?page.?limit.orValue(10) <= 100`, `{"page": "limit=101"}`, "no such key: limit"},
		{`value.?page.?limit.orValue(10) <= 100 && !has(value.page)`, `{}`, "pass"},
		{`value.page == null || !has(value.page.limit)`, `{"page": null}`, "pass"},
		{`value.a == 1`, `{"a": 2, "a": 1}`, "a key comes twice in this object"},
		{`true`, `{`, "the text is not JSON"},
		{`value.all(a, value.all(b, a == b))`, many, "it passed the cost limit"},
		{`value.all(a, value.all(b, a == b)) || true`, many, "it passed the cost limit"},

		{`value.all(n, n == 3 && n == 3.0 && n in [3] && n % 2 == 1 && n < 3.5)`, `[3, 3.0, 3e0, 0.3e1]`, "pass"},
		{`value.price * 1.5 == 4.5 && value.tax + 1 > 1 && value.price - value.tax == 2.5`, `{"price": 3, "tax": 0.5}`, "pass"},
		{`value / 2 <= 1`, `3`, "fail"},
		{`value / 3 == 3002399751580331`, `9007199254740993`, "pass"},
		{`value == 9007199254740992`, `9007199254740993`, "fail"},
		{`value == 18446744073709551614u`, `18446744073709551615`, "fail"},
		{`value <= 100`, `18446744073709551617`, "fail"},
		{`value <= 100`, `1e999`, "fail"},
		{`value <= 100`, `100.00000000000000000001`, "fail"},
		{`value >= 0`, `-1e-999`, "fail"},
		{`value * 2 < 100`, `9223372036854775807`, "integer overflow"},
		{`1.5 / value > 0`, `0`, "division by zero"},
		{`value + 1 > 0`, `"1"`, "no such overload"},
		{`value + 1 > 0`, `null`, "no such overload"},
	} {
		if got := outcome(t.Context(), withRule(t, c[0]), c[1]); !strings.HasPrefix(got, c[2]) {
			t.Errorf("%s on %.60s: got %s, want %s", c[0], c[1], got, c[2])
		}
	}
}

func TestAnEndedContextFailsTheRule(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if got := outcome(ctx, withRule(t, "true"), "1"); got != "it ran out of time" {
		t.Errorf("got %s", got)
	}
}

func TestDaysBetween(t *testing.T) {
	e := withRule(t, `daysBetween(value[0], value[1]) == value[2]`)
	for value, want := range map[string]string{
		`["2024-02-01", "2024-03-01", 29]`:                           "pass",
		`["2025-02-01", "2025-03-01", 28]`:                           "pass",
		`["2025-01-02", "2025-01-01", -1]`:                           "pass",
		`["0001-01-01", "9999-12-31", 3652058]`:                      "pass",
		`["2025-01-01T00:00:00+06:00", "2025-01-01t06:00:00z", 0.5]`: "pass",
		`["2025-01-01", "2025-01-01 18:00", 0.75]`:                   "pass",
		`["2016-12-30T23:59:59Z", "2016-12-31T23:59:60Z", 1]`:        "pass",
		`["2025-01-01", "2025-01-31T00:00:00.000000001Z", 30]`:       "fail",
		`["2025-02-29", "2025-03-01", 0]`:                            `"2025-02-29" is not a date`,
		`["2025-01-01", "2025-01-01T24:00:00Z", 1]`:                  `"2025-01-01T24:00:00Z" is not a date`,
		`["2025-01-01", "2025-01-01T00:00:00+24:00", 1]`:             `"2025-01-01T00:00:00+24:00" is not a date`,
		`["01/02/2025", "2025-01-02", 0]`:                            `"01/02/2025" is not a date`,
		`[20250101, "2025-01-01", 0]`:                                "expected a date in a string",
	} {
		if got := outcome(t.Context(), e, value); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", value, got, want)
		}
	}
	if got := outcome(t.Context(), withRule(t, `daysBetween(value, now) > 0`), `"2020-01-01"`); got != "pass" {
		t.Errorf("with now: got %s", got)
	}
}

func within(t *testing.T, e *policy.Entry, name, folder any) string {
	t.Helper()
	value, err := json.Marshal([]any{name, folder})
	if err != nil {
		t.Fatal(err)
	}
	return outcome(t.Context(), e, string(value))
}

func TestPathWithin(t *testing.T) {
	e := withRule(t, `pathWithin(value[0], value[1])`)
	for _, c := range []struct {
		folder, want string
		paths        []any
	}{
		{"/work", "pass", []any{"a/b", "a/../b", ".", "./a//b/", "..a", "a..", "a/b:c", "/work", "/work/", "/work/a", "é ü/a"}},
		{"/work", "fail", []any{"..", "../a", "a/../../b", "../work/a", "/", "/etc", "/work2", "/work2/a", "/work/../a", "/WORK/a"}},
		{"/work", "fail", []any{"", `a\b`, `..\a`, `\\host\a`, "C:/a", "c:a", "file:///a", "~/a", ".../a", ".. /a", " /etc", "a\x00b", "a\n"}},
		{"/work", "fail", []any{"$HOME", "$HOME/a", "${HOME}/a", "%APPDATA%/a", "%2e%2e/a", "..%2Fa", "..%255ca", "a%00.txt"}},
		{"/work", "pass", []any{"routes/$id/a", "$id.tsx", "100%.txt", "a%20b"}},
		{"/work", "fail", []any{strings.Repeat("a", 4097)}},
		{"/work", "no such overload", []any{1, nil, []string{"a"}}},
		{"/work/", "pass", []any{"/work/a"}},
		{"/", "pass", []any{"/a", "a"}},
		{"src", "pass", []any{"src", "./src/a"}},
		{"src", "fail", []any{"a", "src2/a", "/src/a", "src/../a"}},
		{".", "pass", []any{"a"}},
		{".", "fail", []any{"../a", "/a"}},
		{"../a", "the folder", []any{"b"}},
		{"", "the folder", []any{"b"}},
	} {
		for _, name := range c.paths {
			if got := within(t, e, name, c.folder); !strings.HasPrefix(got, c.want) {
				t.Errorf("%.40q in %q: got %s, want %s", name, c.folder, got, c.want)
			}
		}
	}
}

func TestAPathWithinResolvesInside(t *testing.T) {
	e, r := withRule(t, `pathWithin(value[0], value[1])`), rand.New(rand.NewPCG(1, 0))
	parts, passed := []string{"", ".", "..", "work", "work2", "a"}, 0
	for range 5000 {
		segments := make([]string, 1+r.IntN(6))
		for i := range segments {
			segments[i] = parts[r.IntN(len(parts))]
		}
		name := strings.Join(segments, "/")
		if within(t, e, name, "/work") != "pass" {
			continue
		}
		if passed++; !path.IsAbs(name) {
			name = "/work/" + name
		}
		if !strings.HasPrefix(path.Clean(name)+"/", "/work/") {
			t.Fatalf("%q passed", name)
		}
	}
	if passed < 1000 {
		t.Errorf("only %d paths passed", passed)
	}
}

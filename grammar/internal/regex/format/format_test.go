package format

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar/internal/regex/pattern"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/regex/regular/regulartest"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/testkit/validator"
)

const budget = 256 << 20

var names = slices.Sorted(maps.Keys(definitions))

func generates(s *regular.Store, f Format, text string) bool {
	return len([]rune(text)) <= f.MaxLength && s.Matches(f.Exact, text)
}

func TestExamples(t *testing.T) {
	long := strings.Repeat
	s := regular.NewStore(budget)
	for name, test := range map[string]struct{ valid, invalid []string }{
		"date":      {[]string{"2000-02-29", "2024-02-29", "0001-12-31"}, []string{"1900-02-29", "2023-02-29", "2024-04-31"}},
		"time":      {[]string{"23:59:60Z", "08:30:00.5+05:30"}, []string{"22:59:60Z", "23:59:60+01:00", "08:30:00"}},
		"date-time": {[]string{"2024-02-29t00:00:00z"}, []string{"2024-02-29 00:00:00Z"}},
		"duration":  {[]string{"P1Y2M3DT4H5M6S", "PT0S", "P2W"}, []string{"P", "P1DT", "P1W1D"}},
		"email": {
			[]string{"a.b+c@d-e.org", `"a b"@c`, long("a.", 31) + "aa@b"},
			[]string{"a..b@c", ".a@c", "a.@c", "a@-b", long("a", 65) + "@b", "é@b"},
		},
		"idn-email":             {[]string{"실례@실례.테스트", "a@b.c"}, []string{"실례"}},
		"hostname":              {[]string{"a--b.c", long("a", 63)}, []string{"", "a.", "a_b", "xn--x", long("a", 64), long("a.", 127) + "a"}},
		"idn-hostname":          {[]string{"bücher.example", "пример.рф"}, []string{"\u0300a", "ü-"}},
		"ipv4":                  {[]string{"255.0.10.199"}, []string{"256.0.0.1", "01.2.3.4"}},
		"ipv6":                  {[]string{"::", "1::", "::ffff:1.2.3.4", "1:2:3:4:5:6:7::"}, []string{"1::2::3", "1:2:3:4:5:6:7", "::1%eth0"}},
		"uri":                   {[]string{"https://u:p@[::1]:80/a%20b?c#d", "urn:a:b"}, []string{"//a", "http://a/%2", "a:é"}},
		"uri-reference":         {[]string{"", "../a:b", "#x"}, []string{"1:a", `\a`}},
		"iri":                   {[]string{"http://é.fr/ü?ß#π"}, []string{"/ü"}},
		"iri-reference":         {[]string{"/ü"}, []string{"a b"}},
		"uri-template":          {[]string{"https://{host}/a{/b*,c:3}{?d.e}"}, []string{"{a", "{}", "{a:0}"}},
		"uuid":                  {[]string{"2EB8AA08-aa98-11ea-b4aa-73b441d16380"}, []string{"2eb8aa08aa9811eab4aa73b441d16380"}},
		"json-pointer":          {[]string{"", "/a~0/~1/"}, []string{"a", "/~2"}},
		"relative-json-pointer": {[]string{"0", "1#", "10/a"}, []string{"01", "/a", "0##"}},
		"regex":                 {[]string{`^(?:[a-z0-9_.-]+|\d{2,14}?){1,3}\.x$`}, []string{"(a", "a**", "[z-a]", "a{2,1}"}},
	} {
		f := Lookup(s, name)
		for _, text := range slices.Concat(test.valid, test.invalid) {
			if want := slices.Contains(test.valid, text); generates(s, f, text) != want {
				t.Errorf("%s %q: want %v", name, text, want)
			}
		}
	}
	if f := Lookup(s, "int32"); f != (Format{}) {
		t.Error("an unknown format is not the zero Format")
	}
}

func TestSupersetHoldsExact(t *testing.T) {
	s := regular.NewStore(budget)
	for _, name := range names {
		f := Lookup(s, name)
		outside := s.And(f.Exact, s.Not(f.Superset))
		if err := s.Prove(outside, 0, regular.Unbounded); err != nil || outside.Fits(0, regular.Unbounded) {
			t.Errorf("%s: the superset lacks a generated string (%v)", name, err)
		}
	}
}

func TestHostsFold(t *testing.T) {
	s := regular.NewStore(budget)
	for _, name := range []string{"email", "hostname"} {
		if !Lookup(s, name).Exact.Folds() {
			t.Errorf("%s does not fold", name)
		}
	}
}

// samples returns random strings of each format, both short and long.
func samples(t *testing.T) map[string][]string {
	s, random := regular.NewStore(budget), rand.New(rand.NewPCG(1, 1))
	all := map[string][]string{}
	for _, name := range names {
		f := Lookup(s, name)
		for i := range 160 {
			least, most := i%4*i%80, min(f.MaxLength, 100+i)
			if err := s.Prove(f.Exact, least, most); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if !f.Exact.Fits(least, most) {
				least = 0
			}
			all[name] = append(all[name], regulartest.Sample(random, s, f.Exact, least, most, 1+i%20))
		}
	}
	return all
}

func TestGoValidatorAcceptsSamples(t *testing.T) {
	s := regular.NewStore(budget)
	for name, texts := range samples(t) {
		schema, err := validator.Compile(jsonvalue.NewObject("format", jsonvalue.NewString(name)).Compact())
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range texts {
			if name == "uri-template" {
				// The validator reads a template as a URL, and so refuses any expression but one within a path segment.
				// It also takes %7B and %7D for braces.
				text = "/path/" + strings.NewReplacer("{#", "{", "{?", "{", "{/", "{", "%7", "%6").Replace(text)
			}
			if err := schema.Validate(jsonvalue.NewString(text).Compact()); err != nil {
				t.Errorf("%s %q: %v", name, text, err)
				break
			}
			if name != "regex" {
				continue
			}
			_, err := pattern.Search(s, text)
			if _, goErr := regexp.Compile(text); err != nil || goErr != nil {
				t.Errorf("regex %q: %v, %v", text, err, goErr)
			}
		}
	}
}

func TestPythonValidatorAcceptsSamples(t *testing.T) {
	if exec.CommandContext(t.Context(), "python3", "-c", "import jsonschema").Run() != nil {
		t.Skip("needs Python's jsonschema")
	}
	all := samples(t)
	for _, name := range []string{"time", "date-time"} {
		// Python knows no leap second.
		all[name] = slices.DeleteFunc(all[name], func(text string) bool { return strings.Contains(text, ":59:60") })
	}
	// It also takes any 0 before a digit for a leading zero.
	all["relative-json-pointer"] = slices.DeleteFunc(all["relative-json-pointer"], regexp.MustCompile(`^[1-9]+0\d`).MatchString)
	input, err := json.Marshal(all)
	if err != nil {
		t.Fatal(err)
	}
	python := exec.CommandContext(t.Context(), "python3", "-W", "ignore", "-c", `
import json, sys, jsonschema
checker = jsonschema.Draft202012Validator.FORMAT_CHECKER
for name, texts in json.load(sys.stdin.buffer).items():
    for text in [text for text in texts if not checker.conforms(text, name)][:3]:
        print(name, ascii(text))`)
	python.Stdin = bytes.NewReader(input)
	if output, err := python.CombinedOutput(); err != nil || len(output) > 0 {
		t.Errorf("refused (%v):\n%s", err, output)
	}
}

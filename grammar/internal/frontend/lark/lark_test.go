package lark

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar/internal/lowered/cfg/cfgtest"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

var frontEnd cfgtest.FrontEnd = Parse

var languages = []cfgtest.Language{
	{
		Spec:    "?start: start \"+\" start -> add\n  // why\n\n  | _atom->one # how\n!_atom: INT\n%import common.INT",
		Valid:   []string{"1", "1+23+4"},
		Invalid: []string{"", "1+", "1 + 2"},
	},
	{Spec: "\uFEFFstart: \"a\" \\\r\n (\"b\"\r\n \"c\") my-rule\r\n\r\nmy-rule:\r\n", Valid: []string{"abc"}, Invalid: []string{"a"}},
	{Spec: "start: A B\nA: /a+/\nB: \"ab\"", Valid: []string{"aab", "aaab"}, Invalid: []string{"ab"}},
	{
		Spec:    `start: ["a"] "b"~2 "c" ~ 1..2 "d"{,1} "e"{2,}`,
		Valid:   []string{"bbcee", "abbccdeee"},
		Invalid: []string{"bcee", "bbcccee", "bbce"},
	},
	{Spec: `start: "a.é"i /b.\/#/is "0".."9" "\u00e9\n"`, Valid: []string{"A.ÉB\n/#5é\n"}, Invalid: []string{"axéb-/#5é\n"}},
	{Spec: "start: /^a$/ / b # why\n c /x", Valid: []string{"abc"}, Invalid: []string{"a b c"}},
	{
		Spec:    "start: \"a\" N\nN: D D\nD: \"0\"..\"9\"\n%ignore \" \"\n%ignore /#[^\\n]*\\n/",
		Valid:   []string{"a12", " a #x\n #y\n12 "},
		Invalid: []string{"a1 2", "a#12"},
	},
	{
		Spec:    "start: \"a\" \"b\"\n%import common (WS, WS_INLINE)\n%ignore WS\n%ignore WS_INLINE",
		Valid:   []string{"a" + strings.Repeat(" \n", 64) + "b"},
		Invalid: []string{"a" + strings.Repeat(" ", 129) + "b"},
	},
	{
		Spec:    "%llguidance {\"ignore_once\": true}\n%ignore / {1,2}/\nstart: \"a\" \"b\"",
		Valid:   []string{"ab", "a  b"},
		Invalid: []string{"a   b"},
	},
	{
		Spec:    "%llguidance {}\nstart: /(.|\\n)*/ </think> %json {\n \"type\": \"integer\", \"description\": \"}\"\n} <[33]>",
		Valid:   []string{"a\r\n</think>12!"},
		Invalid: []string{`</think>"a"!`, "12!"},
	},
	{Spec: "start: A\nA: /[a-z]+/ & ~(\"if\" | \"or\") | \"0\"", Valid: []string{"iff", "i", "0"}, Invalid: []string{"if", "or", ""}},
	{Spec: "start: head \"!\"\nhead[lazy, capture=\"h\"]: /.*/ \"<f\"", Valid: []string{"a<<f!"}, Invalid: []string{"<f<f!"}},
	{Spec: `start.2: /".*?"/`, Valid: []string{`""`, `"a"`}, Invalid: []string{`"a"b"`, `"a`}},
	{Spec: `start: /a.*?b+|c+/`, Valid: []string{"axbb", "cc"}, Invalid: []string{"abab"}},
	{Spec: `start: /(<.+?>)+.*?;/`, Valid: []string{"<>><a>;"}, Invalid: []string{"<>;", "<a>b;;"}},
	{Spec: "start: C\nC: \"/*\" INNER \"*/\" | /x+/\nINNER: /.*?/", Valid: []string{"/* * */", "xx"}, Invalid: []string{"/**/*/"}},
	{Spec: "start: body\nbody[suffix=\"END\"]: /.*/", Valid: []string{"aEND"}, Invalid: []string{"a", "aENDbEND"}},
	{
		Spec:    "start: S C\n%import common.ESCAPED_STRING -> S\n%import common.C_COMMENT -> C",
		Valid:   []string{`"a\"\\"/* * / **/`},
		Invalid: []string{`"a"b"/**/`, `""/* */ */`, `""/*/`},
	},
	{
		Spec:    "start: SIGNED_FLOAT | \"n\" NUMBER\n%import common (SIGNED_FLOAT, NUMBER)",
		Valid:   []string{"-1.", ".5e-3", "1e5", "n1", "n1.e2"},
		Invalid: []string{"1", ".", "n-1"},
	},
}

// doubling returns a grammar whose terminal has 2^n letters.
func doubling(n int) string {
	spec := "start: T0\n"
	for i := range n {
		spec += fmt.Sprintf("T%d: T%d T%[2]d\n", i, i+1)
	}
	return spec + fmt.Sprintf(`T%d: "a"`, n)
}

func TestLanguages(t *testing.T) { frontEnd.CheckLanguages(t, languages) }

func TestRefusals(t *testing.T) {
	frontEnd.CheckRefusals(t, []cfgtest.Refusal{
		{Spec: `a: "a"`, Cause: refusal.Malformed, Message: "no rule named start"},
		{Spec: "start: \"a\"\n  \"b\"", Cause: refusal.Malformed, Message: "line 2, column 3: expected a name"},
		{Spec: `start: "a" B`, Cause: refusal.Malformed, Message: "line 1, column 12: B is not defined"},
		{Spec: "start: A\nA: \"a\" A?", Cause: refusal.Malformed, Message: "line 2, column 8: the terminal A refers to itself"},
		{Spec: "start: A\nA: start", Cause: refusal.Malformed, Message: "start is a rule"},
		{Spec: "start: A\nA: </think>", Cause: refusal.Malformed, Message: "cannot hold a token"},
		{Spec: "start: \"a\"\n%ignore start", Cause: refusal.Malformed, Message: "start is a rule"},
		{Spec: "start: \"a\"\n%ignore", Cause: refusal.Malformed, Message: "expected a terminal"},
		{Spec: "start: (\"a\"\nb: \"b\"", Cause: refusal.Malformed, Message: "line 2, column 2"},
		{Spec: `start: ["a"`, Cause: refusal.Malformed, Message: "column 8: the group lacks"},
		{Spec: "start: /a\nb: /b/", Cause: refusal.Malformed, Message: "column 8: unclosed regex"},
		{Spec: "start: \"a\"\n\t| /(/", Cause: refusal.Malformed, Message: "line 2, column 4: unclosed group"},
		{Spec: `start: "ab".."c"`, Cause: refusal.Malformed, Message: "one character"},
		{Spec: `start ::= "a"`, Cause: refusal.Malformed, Message: "GBNF"},
		{Spec: "start: %json {\n\"type\" 1}", Cause: refusal.Malformed, Message: "line 2, column 8: invalid JSON"},
		{Spec: `start: %json {"type": "text"}`, Cause: refusal.Malformed, Message: "/type"},
		{Spec: "%import common.NOPE", Cause: refusal.Malformed, Message: "no terminal NOPE"},
		{Spec: `start: "a" <|end|>`, Cause: refusal.Unsupported, Message: "column 12: a stop token"},
		{Spec: "start: @other", Cause: refusal.Unsupported, Message: "another grammar"},
		{Spec: "start: /a(?!b)/", Cause: refusal.Unsupported, Message: "assertion"},
		{Spec: `start: /a\b/`, Cause: refusal.Unsupported, Message: "assertion"},
		{Spec: doubling(70), Cause: refusal.TooLarge, Message: "written out"},
		{Spec: "start: " + strings.Repeat("~", 200) + `"a"`, Cause: refusal.TooLarge, Message: "deep"},
		{Spec: "start: A\nA: /a/" + strings.Repeat("{2,3}", 9), Cause: refusal.TooLarge, Message: "counted repeats"},
		{Spec: "start: " + strings.Repeat("%json {} ", 2000), Cause: refusal.TooLarge, Message: "JSON Schemas"},
	})
}

func TestEachCommonTerminalImports(t *testing.T) {
	for name := range common {
		if _, _, err := frontEnd.Lower("start: " + name + "\n%import common." + name); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestDigests(t *testing.T) {
	frontEnd.CheckDigests(t, [][]string{
		{"start: x\nx: \"a\" \"b\"\n%ignore \" \"", "%ignore \" \" // same\n?start: y -> z\ny: (\"a\"  \"b\")"},
		{"start: X\nX: \"a\" \"b\"\n%ignore \" \""},
		{"start: x\nx: \"a\" \"b\""},
		{"start: x\nx: \"a\" \"b\"\n%ignore \" \"\n%llguidance {\"ignore_once\": true}"},
		{`start: %json {"type": "null"}`, `start: %json {"title": "t", "type":"null"}`},
		{"start: %json {}"},
	})
}

func TestNotes(t *testing.T) {
	source, err := Parse("start: \"a\"\nSPARE: \"b\"\nWS: \" \"\n%ignore WS", nil)
	if err != nil {
		t.Fatal(err)
	}
	want := []schema.Note{{Message: "line 2: SPARE is never used"}}
	if !slices.Equal(source.Notes(), want) {
		t.Errorf("got %v, want %v", source.Notes(), want)
	}
}

func FuzzParse(f *testing.F) { frontEnd.Fuzz(f, slices.Concat(languages, extensions)) }

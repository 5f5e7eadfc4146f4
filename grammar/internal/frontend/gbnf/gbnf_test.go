package gbnf

import (
	"slices"
	"strings"
	"testing"

	"logitgate/grammar/internal/lowered/cfg/cfgtest"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

var frontEnd cfgtest.FrontEnd = Parse

var languages = []cfgtest.Language{
	{Spec: `root ::= root "+" root | [0-9]`, Valid: []string{"1", "1+2+3"}, Invalid: []string{"", "1+", "12"}},
	{
		Spec:    "\uFEFF# list\r\n\r\nroot ::= (\r\n  \"- \" item # one\r\n)+\r\nitem ::= [^\\n#]+ \"\\n\"\r\n",
		Valid:   []string{"- a\n- b\r\n"},
		Invalid: []string{"- a", "- #\n"},
	},
	{
		Spec:    "root ::=\n \"a\"\n \"b\"\n | \"c\" |\n a-b.c_1\na-b.c_1\n ::= \"d\"",
		Valid:   []string{"ab", "c", "d"},
		Invalid: []string{"a", ""},
	},
	{Spec: `root ::= | "a" | ()`, Valid: []string{"", "a"}, Invalid: []string{"aa"}},
	{
		Spec:    `root ::= "a"{2} "b"{1,} "c"{ 0 , 2 } "d"{,1} "e"{1, -1}`,
		Valid:   []string{"aabe", "aabbccdee"},
		Invalid: []string{"abe", "aabccce", "aabdde", "aab"},
	},
	{Spec: `root ::= "ab"? "c"+?`, Valid: []string{"", "abcc"}, Invalid: []string{"b", "abab"}},
	{Spec: `root ::= "\x41B\u00e9\U0001F331\ud83c\udf31\t\"\\\0"`, Valid: []string{"ABé🌱🌱\t\"\\\u0000"}, Invalid: []string{""}},
	{Spec: `root ::= [a-] [-+] [\]\[\-\^] [ぁ-ゟ] ["]`, Valid: []string{`--^あ"`, `a+]ぁ"`}, Invalid: []string{`b-^あ"`, `--^ア"`}},
	{Spec: "root ::= . [^] | []", Valid: []string{"\né"}, Invalid: []string{"a", ""}},
	{Spec: "root ::= x[ab].\nx ::= \"x\"", Valid: []string{"xa!"}, Invalid: []string{"xa"}},
	{
		Spec:    "root ::= .* </think> <[97,99-100]> Token(48, 49)",
		Valid:   []string{"hm</think>a0", "</think>d1"},
		Invalid: []string{"</think>b0", "a0"},
	},
	{Spec: "root ::= x \"b\" (=(\"c\"))\nx ::= Regex(\"a\\\\d+\") (=\"b\")", Valid: []string{"a12b"}, Invalid: []string{"ab", "a1bc"}},
	{Spec: "root ::= -a b- -\n-a ::= \"a\"\nb- ::= \"b\"\n- ::= \"c\"", Valid: []string{"abc"}, Invalid: []string{"ab"}},
	{
		Spec:    "root ::= head \"!\"\nhead[lazy, max_chars=4] ::= letter* \";\"\nletter ::= [a-z;]",
		Valid:   []string{"ab;!", ";!"},
		Invalid: []string{"a;b;!", "abcd;!"},
	},
	{Spec: "root ::= !</think> !<[97-98]> ExcludeToken(99)", Valid: []string{"acb", "a</think>a"}, Invalid: []string{"", "acc"}},
	{Spec: `root ::= Substring("ab", "c" , "d") Substring()`, Valid: []string{"", "abc", "cd"}, Invalid: []string{"bc", "abd"}},
	{Spec: `root ::= "\"" Regex("^[^x]+$", json_string=true) "\""`, Valid: []string{`"aé"`}, Invalid: []string{`"x"`, `"a"b"`, `"\n"`, "\"\n\""}},
	{Spec: `root ::= Regex("\\w")`, Valid: []string{"a"}, Invalid: []string{"é"}},
}

func TestLanguages(t *testing.T) { frontEnd.CheckLanguages(t, languages) }

func TestRefusals(t *testing.T) {
	frontEnd.CheckRefusals(t, []cfgtest.Refusal{
		{Spec: "", Cause: refusal.Malformed, Message: "no rule named root"},
		{Spec: `root ::= "é" x`, Cause: refusal.Malformed, Message: "line 1, column 14: x is not defined"},
		{Spec: "root ::= \"a\"\r\nroot ::= \"b\"", Cause: refusal.Malformed, Message: "line 2, column 1: root is already defined on line 1"},
		{Spec: "root ::= \"a\n\"", Cause: refusal.Malformed, Message: "line 1, column 10: unclosed string"},
		{Spec: "root ::= [a", Cause: refusal.Malformed, Message: "unclosed character class"},
		{Spec: "root ::= (\"a\"\nx ::= \"b\"", Cause: refusal.Malformed, Message: `line 2, column 1: expected ")"`},
		{Spec: `root ::= "a")`, Cause: refusal.Malformed, Message: `expected a rule name, found ")"`},
		{Spec: `root = "a"`, Cause: refusal.Malformed, Message: `expected "::="`},
		{Spec: "root ::= 'a'", Cause: refusal.Malformed, Message: "column 10: expected a string"},
		{Spec: `root ::= [\d]`, Cause: refusal.Malformed, Message: `unknown escape \d`},
		{Spec: `root ::= "\x4"`, Cause: refusal.Malformed, Message: "2 hexadecimal digits"},
		{Spec: `root ::= "\ud800"`, Cause: refusal.Malformed, Message: "no Unicode character"},
		{Spec: "root ::= [z-a]", Cause: refusal.Malformed, Message: "out of order"},
		{Spec: `root ::= "a"{3,2}`, Cause: refusal.Malformed, Message: "out of order"},
		{Spec: "root ::= \"\xff\"", Cause: refusal.Malformed, Message: "column 11: the grammar is not valid UTF-8"},
		{Spec: "root ::= <nope>", Cause: refusal.Malformed, Message: "column 10: the vocabulary has no added token <nope>"},
		{Spec: "root ::= <[999999]>", Cause: refusal.Malformed, Message: "no token 999999"},
		{Spec: "root ::= !<[^1]>", Cause: refusal.Malformed, Message: "can be negated"},
		{Spec: "root[lazy] ::= x\nx ::= \"a\" x?", Cause: refusal.Unsupported, Message: "line 2, column 11: unsupported recursion of x"},
		{Spec: `root ::= TagDispatch(("a", x))`, Cause: refusal.Unsupported, Message: "macro TagDispatch"},
		{Spec: `root ::= Regex("a", flags="i")`, Cause: refusal.Unsupported, Message: "argument flags"},
		{Spec: "root ::= x\nx[temperature=1] ::= \"a\"", Cause: refusal.Unsupported, Message: "attribute temperature"},
		{Spec: `root ::= "a"{99999999999999999999}`, Cause: refusal.TooLarge, Message: "above the limit"},
		{Spec: "root ::= " + strings.Repeat("(", 2000), Cause: refusal.TooLarge, Message: "nested"},
		{Spec: "root ::= ." + strings.Repeat("?", 2000), Cause: refusal.TooLarge, Message: "nested"},
		{Spec: "root ::= " + strings.Repeat(".", 1<<20), Cause: refusal.TooLarge, Message: "parts"},
		{Spec: strings.Repeat(" ", 5<<20), Cause: refusal.TooLarge, Message: "the limit is"},
	})
}

func TestDigests(t *testing.T) {
	frontEnd.CheckDigests(t, [][]string{
		{"root ::= x x\nx ::= \"a\"", "# same\ny::=(\"\\x61\")\r\nroot ::= y  y\nz ::= \"z\"", "# old Mac\rroot ::= x x\rx ::= \"a\"\r"},
		{"root ::= x root\nx ::= \"a\""},
		{"root ::= x | x\nx ::= \"a\""},
		{"root ::= [a-b]"},
		{"root ::= [a-c]"},
		{"root ::= [a-c]{2}"},
	})
}

func TestNotes(t *testing.T) {
	source, err := Parse("root ::= \"a\"\nspare ::= spare", nil)
	if err != nil {
		t.Fatal(err)
	}
	want := []schema.Note{{Message: "line 2: spare is never used"}}
	if !slices.Equal(source.Notes(), want) {
		t.Errorf("got %v, want %v", source.Notes(), want)
	}
}

func FuzzParse(f *testing.F) { frontEnd.Fuzz(f, languages) }

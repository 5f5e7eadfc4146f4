package simple

import (
	"strings"
	"testing"

	"logitgate/grammar/internal/lowered/cfg/cfgtest"
	"logitgate/internal/spec/refusal"
)

var regexEnd, choiceEnd cfgtest.FrontEnd = ParseRegex, ParseChoice

var regexes = []cfgtest.Language{
	{Spec: "", Valid: []string{""}, Invalid: []string{"a"}},
	{Spec: "a|bc", Valid: []string{"a", "bc"}, Invalid: []string{"ab", "abc", "a\n"}},
	{Spec: `^\d{2,3}$`, Valid: []string{"12", "123"}, Invalid: []string{"1", "1234"}},
	{Spec: `\Aa{,2}\z`, Valid: []string{"", "aa"}, Invalid: []string{"aaa", "a{,2}"}},
	{Spec: `(?P<y>\d+)-(?<m>\d+?)(?#month)\Z`, Valid: []string{"20-12"}, Invalid: []string{"20-"}},
	{Spec: "[🌱-🌵]{1,2}", Valid: []string{"🌵🌲"}, Invalid: []string{"🌶", ""}},
	{Spec: "a.", Valid: []string{"a\r", "aé"}, Invalid: []string{"a\n"}},
	{Spec: "(?s:.).", Valid: []string{"\na"}, Invalid: []string{"\n\n"}},
	{Spec: "(?i)sk[a-cé](?-i:x)y", Valid: []string{"SKÉxY", "skBxy"}, Invalid: []string{"skaXy", "ſkaxy", "s\u212Aaxy"}},
	{Spec: "((?i)a)a", Valid: []string{"Aa"}, Invalid: []string{"AA"}},
	{Spec: "(?i)[^k]", Valid: []string{"a"}, Invalid: []string{"k", "K", "\u212A"}},
	{Spec: "(?x) a \\  b+ # why\n [ ]", Valid: []string{"a bb "}, Invalid: []string{"ab "}},
	{Spec: "[]a][^]b]", Valid: []string{"]c", "ac"}, Invalid: []string{"a]", "ab"}},
	{Spec: "[^]*[a]", Valid: []string{"\na"}, Invalid: []string{"b"}},
	{Spec: `[[:alpha:]_][[:punct:]][\w-.]`, Valid: []string{"a`-", "_[."}, Invalid: []string{"1!a", "aaa"}},
	{Spec: `\pL\p{Greek}\-\"\ \#`, Valid: []string{`éλ-" #`}, Invalid: []string{`éa-" #`}},
	{Spec: `\x41\x{1F331}\U0001F331\ud83c\udf31\u{e9}\a\012`, Valid: []string{"A🌱🌱🌱é\u0007\n"}, Invalid: []string{"A"}},
	{Spec: `{"a":[1-9]}]`, Valid: []string{`{"a":1}]`}, Invalid: []string{`"a":1`}},
	{Spec: `(?=.*\d)(?!0)\w+\b`, Valid: []string{"a1"}, Invalid: []string{"ab", "01"}},
}

var choices = []cfgtest.Language{
	{Spec: `["yes", "no", "yes", "n.", ""]`, Valid: []string{"yes", "no", "n.", ""}, Invalid: []string{"n", "nx", "yesno", `"yes"`}},
	{Spec: "\uFEFF[\r\n\"\\u00e9\\n\"]\r\n", Valid: []string{"é\n"}, Invalid: []string{"é"}},
}

func TestLanguages(t *testing.T) {
	regexEnd.CheckLanguages(t, regexes)
	choiceEnd.CheckLanguages(t, choices)
}

func TestRefusals(t *testing.T) {
	regexEnd.CheckRefusals(t, []cfgtest.Refusal{
		{Spec: "(a", Cause: refusal.Malformed, Message: "unclosed group at `(a`"},
		{Spec: "a)", Cause: refusal.Malformed, Message: "unmatched"},
		{Spec: "[a", Cause: refusal.Malformed, Message: "unclosed character class"},
		{Spec: "[z-a]", Cause: refusal.Malformed, Message: "invalid range"},
		{Spec: "*", Cause: refusal.Malformed, Message: "nothing to repeat"},
		{Spec: `a\`, Cause: refusal.Malformed, Message: "backslash at the end"},
		{Spec: `\ud800`, Cause: refusal.Malformed, Message: "no Unicode character"},
		{Spec: "\xff", Cause: refusal.Malformed, Message: "UTF-8"},
		{Spec: `(a)\1`, Cause: refusal.Unsupported, Message: "backreference"},
		{Spec: "(?>a)b", Cause: refusal.Unsupported, Message: "atomic group"},
		{Spec: "a++", Cause: refusal.Unsupported, Message: "possessive"},
		{Spec: "(?>a)", Cause: refusal.Unsupported, Message: "atomic"},
		{Spec: "(?U)a", Cause: refusal.Unsupported, Message: "flag U"},
		{Spec: "(?R)", Cause: refusal.Unsupported, Message: "flag R"},
		{Spec: `\h`, Cause: refusal.Unsupported, Message: `escape \h`},
		{Spec: "[a-z&&[^b]]", Cause: refusal.Unsupported, Message: "operation on character classes"},
		{Spec: `\p{Klingon}`, Cause: refusal.Unsupported, Message: "Unicode property"},
		{Spec: `(?i)\p{Lu}`, Cause: refusal.Unsupported, Message: "i flag"},
		{Spec: strings.Repeat("a", 1<<20), Cause: refusal.TooLarge, Message: "bytes"},
		{Spec: strings.Repeat("(", 200) + strings.Repeat(")", 200), Cause: refusal.TooLarge, Message: "nested groups"},
	})
	choiceEnd.CheckRefusals(t, []cfgtest.Refusal{
		{Spec: "[]", Cause: refusal.Malformed, Message: "at least one"},
		{Spec: `"a"`, Cause: refusal.Malformed, Message: "JSON array"},
		{Spec: `["a", 1]`, Cause: refusal.Malformed, Message: "/1: a choice must be a string, not a number"},
		{Spec: "[\"a\",\n]", Cause: refusal.Malformed, Message: "line 2, column 1"},
		{Spec: `["\ud800"]`, Cause: refusal.Malformed, Message: "lone surrogate"},
		{Spec: strings.Repeat(" ", maxChoiceBytes+1), Cause: refusal.TooLarge, Message: "the limit is"},
	})
}

func TestDigests(t *testing.T) {
	regexEnd.CheckDigests(t, [][]string{
		{"(a)b", "(?x) (?P<n>a) b"},
		{"(?i)(a)b"},
	})
	choiceEnd.CheckDigests(t, [][]string{
		{`["a","b"]`, `[ "b", "a", "b" ]`},
		{`["ab"]`},
	})
}

func FuzzRegex(f *testing.F) { regexEnd.Fuzz(f, regexes) }

func FuzzChoice(f *testing.F) { choiceEnd.Fuzz(f, choices) }

package lark

import (
	"fmt"
	"strings"
	"testing"
	"unicode"

	"logitgate/grammar/internal/lowered/cfg/cfgtest"
	"logitgate/grammar/internal/regex/dialect"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

// language takes its texts with bars between them.
func language(spec, valid, invalid string) cfgtest.Language {
	return cfgtest.Language{Spec: spec, Valid: strings.Split(valid, "|"), Invalid: strings.Split(invalid, "|")}
}

// orders returns a grammar for n letters in any order, each once.
func orders(n int) string {
	spec := fmt.Sprintf("start: rest::0x0\nrest::_: \"\" %%if is_ones([0:%d])", n)
	for i := range n {
		spec += fmt.Sprintf("\n | \"%c\" rest::set_bit(%d) %%if bit_clear(%[2]d)", 'a'+i, i)
	}
	return spec
}

var extensions = []cfgtest.Language{
	// Templates.
	language("start: list{list{\"a\", \",\"}, /;/}\nlist{item, mark}: item (mark item)*", "a|a,a;a", "a;|a,,a"),
	language("start: apply{twice, B}{2}\napply{f, x}: f{x}\ntwice{x}: x x\nB: \"b\"\nx: \"no\"", "bbbb", "bb|nononono"),
	language("start: nest{\"a\"} nest{\"b\"}\nnest{x}.2: x | \"(\" nest{x} \")\"", "ab|((a))(b)", "(b)a|a(a)"),

	// Directives.
	language("start: a\na: \"a\"\n%extend a: \"b\"\n%extend a: \"c\" a", "a|b|ccb", "c|ab"),
	language("%override INT: /[01]+/\nstart: INT\n%import common.INT\n%import common.INT", "10", "2"),
	language("start: t{D}\nt{x}: x\n%extend t{x}: \"-\" x\n%import common.DIGIT -> D\n%extend D: \"x\"", "1|-x", "-|٣"),
	language("start: \"a\"\n%declare A b", "a", "A"),
	language("start: NAME WS\n%import python.NAME\n%import unicode (\n WS,\n WS_INLINE\n)", "é1\u00a0", "1a "),
	language("start: STRING | LONG_STRING | IMAG_NUMBER\n%import python (STRING, LONG_STRING, IMAG_NUMBER)",
		`Rb'\''|"""a""b"""|1_0.e-3j|2J`, `"a"b"|"""a""""|1__0j`),

	// Parametric rules.
	language(orders(3), "abc|cba|bca", "|ab|aab|abca"),
	language("start: n::0\nn::_: \"a\" n::incr([0:2]) %if lt([0:2], 2) | \"b\" n::incr([2:4]) %if not(ge([2:4], 1)) | \"\"",
		"|aba|baa", "aaa|bb"),
	language("start: n::3\nn::_: \"a\" n::incr([0:2]) | \"b\" n::decr([0:2]) | \".\" %if is_zeros(_)", "bbb.|aabbbb.", "bb.|bbba."),
	language("start: n::0xf0\nn::_: m::bit_and(0x30)\nm::_: k::bit_or(1)\nk::_: j::clear_bit(4)\n"+
		"j::_: (\"a\" %if and(eq(_, 33), bit_count_eq([1:64], 1)) | \"b\" %if or(bit_set(4), bit_count_gt(_, 2)))+ %if true",
		"aa", "b|ab"),

	// Substrings.
	language(`start: %regex {"substring_chunks": ["abc", "", "de", "a"]}`, "|abc|dea|a|abcdea", "ab|cde|abca"),
	language(`start: %regex {"substring_words": "it's a_b  é1.,"}`, "it|'s a_b|  é1|.,", "a|é|.|b  "),
	language("start: Q \".\"\nQ: %regex {\"substring_chars\": \"aéb\"} & /.+/", "éb.|a.", ".|ab."),

	// Attributes and tokens.
	language("start: a \";\" a \";!\"\na[stop=\";\"]: /.*/", "a;b;!|;;!", "a;;b;!|a;b!"),
	language("start: a \"!\"\na[stop=/[;,]/]: /.*/", "a,!", "a!|a,;!"),
	language("start: a \"!\"\na[stop=\"\", max_chars=2]: /[a-z]+/", "ab!", "abc!"),
	language("start[max_chars=3]: /(ab)+|é+/", "ab|ééé", "abab|éééé"),
	language("start: a\na[max_tokens=9, suffix=END]: /.*/\nEND: \"aa\"", "aa|abaa", "aaa|aabaa|b"),
	language("start: <[^97,99]> <[*]> <[48-50]>", "ba1", "aa1|ca1|ba3"),
}

func TestExtensions(t *testing.T) { frontEnd.CheckLanguages(t, extensions) }

func TestRefusedExtensions(t *testing.T) {
	frontEnd.CheckRefusals(t, []cfgtest.Refusal{
		{Spec: `start: list{"a"}`, Cause: refusal.Malformed, Message: "column 8: list is not defined"},
		{Spec: "start: t\nt{x}: x", Cause: refusal.Malformed, Message: "t takes 1 arguments, not 0"},
		{Spec: "start: t{\"a\"}\nt{x}: x{x}", Cause: refusal.Malformed, Message: "used as a template"},
		{Spec: "t{x, x}: x", Cause: refusal.Malformed, Message: "two parameters"},
		{Spec: "T{x}: x", Cause: refusal.Malformed, Message: "a terminal cannot have parameters"},
		{Spec: "start: t{\"a\"}\nt{x}: x | t{t{x}}", Cause: refusal.TooLarge, Message: "line 2, column 1: with t,"},
		{Spec: "start: n::0\nn::_: \"a\" n::incr(_) | \"\"", Cause: refusal.TooLarge, Message: "ways"},
		{Spec: "start: p\np::_: \"a\"", Cause: refusal.Malformed, Message: "p needs a value"},
		{Spec: "start: p::1\np: \"a\"", Cause: refusal.Malformed, Message: "p takes no value"},
		{Spec: `start: "a" %if bit_set(0)`, Cause: refusal.Malformed, Message: "name::_"},
		{Spec: `p::_: "a" %if bit_set(64)`, Cause: refusal.Malformed, Message: "bits 0 to 63"},
		{Spec: `p::_: "a" %if is_ones([3:3])`, Cause: refusal.Malformed, Message: "not empty"},
		{Spec: `p::_: "a" %if odd(_, 1)`, Cause: refusal.Malformed, Message: "unknown condition odd"},
		{Spec: `p::_: p::twice(_)`, Cause: refusal.Malformed, Message: "unknown function twice"},
		{Spec: `p::_: "a" %if ` + strings.Repeat("not(", 2000), Cause: refusal.TooLarge, Message: "nested"},
		{Spec: "start: \"a\"\n%override b: \"b\"", Cause: refusal.Malformed, Message: "line 2, column 11: b is not defined"},
		{Spec: "start: \"a\"\n%extend start{x}: x", Cause: refusal.Malformed, Message: "same parameters"},
		{Spec: "%import common.INT\nINT: /1/", Cause: refusal.Malformed, Message: "already defined on line 1"},
		{Spec: "%import .mine.NAME", Cause: refusal.Unsupported, Message: "only the libraries"},
		{Spec: "%declare _IN\nstart: _IN", Cause: refusal.Unsupported, Message: "line 2, column 8: unsupported use of _IN"},
		{Spec: "start: %regex {}", Cause: refusal.Malformed, Message: "takes one of"},
		{Spec: `start: %regex {"type": "number"}`, Cause: refusal.Unsupported, Message: "%regex member type"},
		{Spec: `start: %regex {"substring_chunks": [1]}`, Cause: refusal.Malformed, Message: "must be a string"},
		{Spec: `start: %regex {"substring_chars": "\ud800"}`, Cause: refusal.Malformed, Message: "column 8"},
		{Spec: `start: %int_ranges {}`, Cause: refusal.Unsupported, Message: "%int_ranges"},
		{Spec: "start[temperature=1]: /a/", Cause: refusal.Unsupported, Message: "attribute temperature"},
		{Spec: "start[max_tokens=0]: /a/", Cause: refusal.Malformed, Message: "at least 1"},
		{Spec: "start[max_tokens=2]: %json {}", Cause: refusal.Malformed, Message: "a rule with attributes"},
		{Spec: "start[max_tokens=2, stop=/a+/]: /b/", Cause: refusal.Unsupported, Message: "not one string"},
		{Spec: "start: A\nA[max_tokens=2]: /a/", Cause: refusal.Unsupported, Message: "max_tokens in a terminal"},
		{Spec: `%llguidance {"allow_invalid_utf8": true}`, Cause: refusal.Unsupported, Message: "allow_invalid_utf8"},
	})
}

func TestExtensionsCountInDigests(t *testing.T) {
	frontEnd.CheckDigests(t, [][]string{
		{`start: %regex {"substring_words": "a b"}`, `start: %regex {"substring_chunks": ["a", " ", "b"]}`},
		{`start: %regex {"substring_chunks": ["a ", "b"]}`},
		{"start: t{\"a\"}\nt{x}: x x", "start: t\nt: \"a\" \"a\""},
		{"start[max_tokens=2]: /a+/"},
		{"start[max_tokens=3]: /a+/"},
		{"start: <[1]>"},
		{"start: <[^1]>"},
	})
}

func TestNothingIsDroppedWithoutANote(t *testing.T) {
	for spec, want := range map[string]string{
		"%llguidance {\"no_forcing\": true}\nstart: \"a\"":            "line 1: no_forcing has no effect",
		`start: %json {"x-guidance": {"whitespace_flexible": false}}`: "line 1: x-guidance holds",
		`start[stop="a"]: /.*/`:                                       "stays in the output",
		"start: \"a\"\nt{x}: x":                                       "line 2: t is never used",
	} {
		source, err := Parse(spec, nil)
		if err != nil {
			t.Fatal(err)
		}
		if notes := source.Notes(); len(notes) != 1 || !strings.Contains(notes[0].Message, want) {
			t.Errorf("%q: got %v, want %q", spec, notes, want)
		}
	}
}

func TestClassesAreThoseOfPython(t *testing.T) {
	exprs := regular.NewStore(16 << 20)
	for letter, holds := range map[string]func(rune) bool{
		"d": unicode.IsDigit,
		"s": func(c rune) bool { return unicode.IsSpace(c) || 0x1C <= c && c <= 0x1F },
		"w": func(c rune) bool { return unicode.IsLetter(c) || unicode.IsNumber(c) || c == '_' },
	} {
		var members []regular.Range
		for c := range unicode.MaxRune + 1 {
			if holds(c) {
				members = append(members, regular.Range{Lo: c, Hi: c})
			}
		}
		for _, source := range []string{`\` + letter, `[^\` + strings.ToUpper(letter) + `]`} {
			regex, err := dialect.Terminal(source, "ui")
			if err != nil {
				t.Fatal(err)
			}
			if got, _ := regex.Compile(exprs); got != exprs.Class(members...) {
				t.Errorf("%s has the wrong members", source)
			}
		}
	}
	frontEnd.CheckLanguages(t, []cfgtest.Language{language(`start: /\w\W(?a:\w)/`, "é!a", "ééa|a!é")})
}

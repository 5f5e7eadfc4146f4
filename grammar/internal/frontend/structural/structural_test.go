package structural

import (
	"fmt"
	"strings"
	"testing"

	"logitgate/grammar/internal/lowered/cfg/cfgtest"
	"logitgate/internal/spec/refusal"
)

var frontEnd = cfgtest.FrontEnd(Parse)

const (
	digit = `{"type": "regex", "pattern": "[0-9]"}`
	tagA  = `{"begin": "<f=a>", "content": ` + digit + `, "end": "</f>"}`
	tagB  = `{"begin": "<f=b>", "content": {"type": "json_schema", "json_schema": {"type": "null"}}, "end": ["</f>", "!"]}`
)

func triggered(more string) string {
	return `{"type": "triggered_tags", "triggers": ["<f="], "tags": [` + tagA + `, ` + tagB + `]` + more + `}`
}

func styled(style, schema, more string) string {
	return fmt.Sprintf(`{"type": "json_schema", "style": %q, "json_schema": %s%s}`, style, schema, more)
}

func language(spec string, valid []string, invalid ...string) cfgtest.Language {
	return cfgtest.Language{Spec: spec, Valid: valid, Invalid: invalid}
}

func ok(texts ...string) []string { return texts }

var languages = []cfgtest.Language{
	language(`{"type": "structural_tag", "format": {"type": "const_string", "value": "a</think>é"}}`, ok("a</think>é"), "a"),
	language("\ufeff{\"type\": \"plus\",\r\n\"content\": "+digit+"}\r\n", ok("1", "12"), ""),
	language(`{"type": "star", "content": `+digit+`}`, ok("", "12"), "a"),
	language(`{"type": "optional", "content": `+digit+`}`, ok("", "1"), "12"),
	language(`{"type": "repeat", "min": 2, "max": 3, "content": `+digit+`}`, ok("12", "123"), "1", "1234"),
	language(`{"type": "repeat", "min": 1, "max": -1, "content": `+digit+`}`, ok("1234"), ""),
	language(`{"type": "or", "elements": [{"type": "grammar", "grammar": "root ::= \"(\" root? \")\""},
		{"type": "grammar", "syntax": "lark", "grammar": "start: \"x\"+"}]}`, ok("(())", "xx"), "(", "()x"),
	language(`{"type": "any_text", "excludes": ["ab"], "max_chars": 3, "max_tokens": null}`, ok("", "ééa"), "ab", "aaaa"),
	language(`{"type": "tag", "begin": "", "content": {"type": "any_text"}, "end": "]]"}`, ok("]]", "]a]]"), "a]]b]]", "a]]]"),

	language(triggered(""), ok("", "<f", "x<f=a>1</f>y<f=b>null!z"), "<f=", "<f=c>", "<f=a>x</f>", "<f=a>1!"),
	language(triggered(`, "at_least_one": true`), ok("<f=a>1</f>y"), "", "x<f=a>1</f>"),
	language(triggered(`, "stop_after_first": true, "excludes": ["no"]`), ok("x", "x<f=a>1</f>"), "<f=a>1</f>y", "no"),
	language(triggered(`, "at_least_one": true, "stop_after_first": true`), ok("<f=a>1</f>"), "", "x<f=a>1</f>", "<f=a>1</f>y"),
	language(`{"type": "tag", "begin": "[", "content": `+triggered("")+`, "end": "]"}`, ok("[x<f=a>1</f>]"), "[]]"),
	language(`{"type": "structural_tag", "triggers": ["<"], "structures": [{"begin": "<a>", "schema": {"const": 1}, "end": "."},
		{"begin": "<b>", "schema": "{\"const\": 2}", "end": "."}]}`, ok("x<a>1.<b>2.y"), "<a>2."),
	language(`{"type": "tags_with_separator", "tags": [`+tagA+`], "separator": ","}`, ok("", "<f=a>1</f>,<f=a>2</f>"), "<f=a>1</f>,"),
	language(`{"type": "dispatch", "rules": [["#", `+digit+`]], "loop": false}`, ok("a", "a#1"), "a#1b", "#"),
	language(`{"type": "dispatch", "rules": [["aa", `+digit+`]], "excludes": ["ba"]}`, ok("a", "xaa1a"), "aaa1", "baa1"),

	language(`{"type": "token", "token": 97}`, ok("a"), "b"),
	language(`{"type": "tag", "begin": {"token": "<|begin|>"}, "content": {"type": "any_tokens"}, "end": {"type": "token", "token": "</think>"}}`,
		ok("<|begin|>a<|begin|></think>"), "<|begin|>a"),
	language(`{"type": "token_dispatch", "rules": [["<|begin|>", `+digit+`]], "loop": false}`, ok("a", "a<|begin|>1")),
	language(`{"type": "token_triggered_tags", "trigger_tokens": ["<|begin|>"], "at_least_one": true,
		"tags": [{"begin": {"token": "<|begin|>"}, "content": `+digit+`, "end": "."}]}`, ok("<|begin|>1.a"), "a", "<|begin|>a."),

	// <|end|> is a stop token, which the matcher supplies.
	language(`{"type": "tags_with_separator", "tags": [{"begin": "<", "content": `+digit+`, "end": "<|end|>"}], "separator": ","}`,
		ok("", "<1", "<1<|end|>,<2"), "<", "<1,<2"),
	language(`{"type": "const_string", "value": "a<|end|>b"}`, ok("a<|end|>b"), "a", "ab"),
}

// The tag of the package comment.
func ExampleParse() {
	fmt.Print(frontEnd.Print(`{"type": "triggered_tags", "triggers": ["<f="], "tags": [
		{"begin": "<f=one>", "content": {"type": "regex", "pattern": "[0-9]"}, "end": "</f>"},
		{"begin": "<f=two>", "content": {"type": "json_schema", "json_schema": {"type": "null"}}, "end": "</f>"}]}`))
	// Output:
	// start = !(.* "<f=" .*) ("<f=" ("one>" [0-9] "</f>" | "two>" json1 "</f>") !(.* "<f=" .*))*
	//
	// json1 = null
}

func TestLanguages(t *testing.T) { frontEnd.CheckLanguages(t, languages) }

func TestRefusals(t *testing.T) {
	var refusals []cfgtest.Refusal
	add := func(cause refusal.Cause, spec, message string) {
		refusals = append(refusals, cfgtest.Refusal{Spec: spec, Cause: cause, Message: message})
	}
	add(refusal.Malformed, `{"type": `, "line 1")
	add(refusal.Malformed, `[]`, "expected an object")
	add(refusal.Malformed, `{"type": "structural_tag"}`, `"format" is missing`)
	add(refusal.Unsupported, `{"format": {"type": "star", "content": {"type": "lookahead"}}}`, `/format/content: nodes of type "lookahead"`)
	add(refusal.Malformed, `{"type": "any_text", "max_tokens": -1}`, "/max_tokens: expected an integer from 0")
	add(refusal.Unsupported, `{"type": "any_text", "exclude": []}`, `/exclude: unknown member`)
	add(refusal.Malformed, `{"type": "any_text", "excludes": [""]}`, "/excludes/0: the string must not be empty")
	add(refusal.Unsupported, styled("yaml", "{}", ""), `/style: "yaml" is not one of json, `)
	add(refusal.Unsupported, styled("json", "{}", `, "excludes": ["\\n"]`), "/excludes: ")
	add(refusal.Malformed, styled("json", `{"minimum": "a"}`, ""), "/json_schema/minimum: ")
	add(refusal.Unsupported, styled("json", `{}`, `, "order": "sorted"`), "/order")
	add(refusal.Malformed, styled("json", `{}`, `, "order": "loose", "any_order": true`), "contradicts any_order")
	add(refusal.Malformed, `{"type": "grammar", "grammar": "root ::= ("}`, "/grammar: line 1")
	add(refusal.Malformed, `{"type": "repeat", "min": 2, "max": 1, "content": `+digit+`}`, "min <= max")
	add(refusal.Malformed, `{"type": "triggered_tags", "triggers": ["<g"], "tags": [`+tagA+`]}`, "/tags/0: the tag's begin")
	add(refusal.Malformed, `{"type": "triggered_tags", "triggers": ["<f=", "<f"], "tags": []}`, `"<f" always fires before "<f="`)
	add(refusal.Malformed, `{"type": "dispatch", "rules": [["a"]]}`, "/rules/0: a rule is a pair")
	add(refusal.Malformed, `{"type": "token", "token": "<|none|>"}`, "is not one token")
	add(refusal.Malformed, `{"type": "token", "token": 99999}`, "no token 99999")
	add(refusal.TooLarge, `{"type": "any_text", "excludes": ["`+strings.Repeat("a", maxMarkerSize+1)+`"]}`, "the limit")
	add(refusal.TooLarge, `{"type": "or", "elements": [`+strings.Repeat(`{"type": "any_text"},`, maxNodes-1)+digit+`]}`, "nodes")
	ends := strings.Repeat(`"`+strings.Repeat("a", maxMarkerSize)+`",`, maxMarkers-1)
	add(refusal.TooLarge, `{"type": "tag", "begin": "", "content": {"type": "any_text"}, "end": [`+ends+`"b"]}`, "too many triggers")
	frontEnd.CheckRefusals(t, refusals)
}

func TestDigests(t *testing.T) {
	frontEnd.CheckDigests(t, [][]string{
		{styled("json", `{"type": "null"}`, ""), `{"format": {"json_schema": {"title": "t", "type": "null"}, "any_order": false, "type": "json_schema"}}`},
		{styled("json", `{"type": "null"}`, `, "any_order": true`)},
		{styled("gemma", `{"type": "null"}`, "")},
		{triggered(""), triggered(`, "excludes": []`)},
		{triggered(`, "excludes": ["a"]`)},
		{`{"type": "token", "token": 1}`},
		{`{"type": "token", "token": "1"}`},
	})
}

func TestPrintedTagMeansTheSame(t *testing.T) {
	for _, l := range languages {
		parsed, err := Parse(l.Spec, nil)
		if err != nil {
			t.Fatal(err)
		}
		l.Spec = Print(parsed.(*source).root)
		frontEnd.CheckLanguages(t, []cfgtest.Language{l})
	}
}

func FuzzParse(f *testing.F) { frontEnd.Fuzz(f, languages) }

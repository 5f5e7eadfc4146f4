package structural

import (
	"fmt"
	"slices"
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

	object = `{"type": "object", "properties": {"s": {"type": "string"}, "n": {"type": "array", "items": {"type": "integer"}}},
		"required": ["s"], "additionalProperties": false}`
)

func triggered(more string) string {
	return `{"type": "triggered_tags", "triggers": ["<f="], "tags": [` + tagA + `, ` + tagB + `]` + more + `}`
}

func styled(style, schema, more string) string {
	return fmt.Sprintf(`{"type": "json_schema", "style": %q, "json_schema": %s%s}`, style, schema, more)
}

func oneParameter(schema string) string {
	return styled("qwen_xml", `{"properties": {"k": `+schema+`}, "required": ["k"]}`, `, "closed_objects": true`)
}

func k(values ...string) (texts []string) {
	for _, value := range values {
		texts = append(texts, "<parameter=k>"+value+"</parameter>")
	}
	return texts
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

	language(styled("qwen_xml", object, ""), ok("<parameter=s>\n\"<\n</parameter>\n<parameter=n>\n[1]\n</parameter>\n"),
		"", "<parameter=n>[]</parameter><parameter=s></parameter>", "<parameter=s></parameter><parameter=x></parameter>"),
	language(styled("qwen_xml", object, `, "any_order": true`), ok("<parameter=n>[]</parameter><parameter=s></parameter>"),
		"<parameter=n>[]</parameter>", "<parameter=s></parameter><parameter=s></parameter>"),
	language(styled("qwen_xml", object, `, "order": "loose"`), ok("<parameter=n>[]</parameter><parameter=s></parameter>"), "<parameter=n>[]</parameter>"),
	language(`{"type": "qwen_xml_parameter", "json_schema": {"properties": {"k": {"type": "null"}}}, "closed_objects": false}`,
		ok("", "<parameter=k>null</parameter><parameter=x>a</parameter>"), k("a")...),
	language(oneParameter(`{"enum": ["a", 1]}`), k("a", "\na\n", " 1 "), k(`"a"`, "b", "2")...),
	language(oneParameter(`{"type": "string", "minLength": 2, "pattern": "^a"}`), k("\nab\n"), k("a\n", "ba")...),
	language(oneParameter(`{"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]}`), k("2024-02-29", "null"), k("2023-02-29")...),
	language(oneParameter(`{"type": "string", "oneOf": [{"pattern": "a"}, {"pattern": "b"}], "not": {"const": "aa"}}`), k("a", "b"), k("ab", "aa", "")...),
	language(styled("minimax_xml", object, ""), ok(`<parameter name="s">a</parameter>`), `<parameter=s>a</parameter>`),
	language(styled("glm_xml", object, ""), ok("<arg_key>s</arg_key>\n<arg_value>a</arg_value>"), "<arg_key>s</arg_key>"),
	language(styled("deepseek_xml", object, ""), ok(`<｜DSML｜parameter name="s" string="true">a</｜DSML｜parameter>`),
		`<｜DSML｜parameter name="s" string="false">1</｜DSML｜parameter>`),
	language(styled("deepseek_v4_1_xml", object, ""), ok(`<｜DSML｜ parameter name="s" string="true">a</｜DSML｜ parameter>`), ""),
	language(styled("kimi_k3_xml", object, ""), ok(`<|open|>argument key="s" type="string"<|sep|>a<|close|>argument<|sep|>`), ""),
	language(styled("cohere_xml", object, ""),
		ok(`<cofl:value name="s" type="raw">a</cofl:value><cofl:value name="n" type="list"><cofl:value type="json">1</cofl:value></cofl:value>`),
		`<cofl:value name="s" type="raw">a</cofl:value><cofl:value name="n" type="json">[1]</cofl:value>`),
	language(styled("minimax_m3_xml", object, ""),
		ok("]<]minimax[>[<s>a]<]minimax[>[</s>]<]minimax[>[<n>]<]minimax[>[<item>1]<]minimax[>[</item>]<]minimax[>[</n>"), "]<]minimax[>[<s>a]<]minimax[>[</n>"),
	language(styled("gemma", object, ""), ok(`{s:<|"|>a"<|"|>, n:[1,2]}`), `{s:"a"}`, `{s:<|"|>a<|"|>,}`, `{s:<|"|>a<|"|>n:[]}`),
	language(styled("gemma", `{"type": "object", "properties": {"a": {"$ref": "#"}}}`, `, "closed_objects": true`), ok("{a:{a:{}}}"), "{a:1}"),

	// Whatever has a plain normal form can be written in a style.
	language(styled("qwen_xml", `{"allOf": [{"properties": {"a": {"type": "integer"}}, "required": ["a"]}], "properties": {"b": {"const": "x"}}}`, ""),
		ok(p("a", "1"), p("b", "x", "a", "1")), "", p("b", "x"), p("a", "x"), p("b", "y", "a", "1"), p("a", "1", "c", "1")),
	language(styled("qwen_xml", `{"oneOf": [{"properties": {"is": {"const": "a"}, "n": {"type": "integer"}}, "required": ["is", "n"]},
		{"properties": {"is": {"const": "b"}}, "required": ["is"]}]}`, ""),
		ok(p("is", "a", "n", "1"), p("is", "b")), p("is", "a"), p("is", "b", "n", "1")),
	language(styled("qwen_xml", `{"properties": {"a": {}, "b": {}}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}`, ""),
		ok(p("a", "x"), p("b", "x")), "", p("a", "x", "b", "x")),
	language(styled("qwen_xml", `{"properties": {"a": {"enum": ["x", "y"]}, "b": {}}, "required": ["a"],
		"if": {"properties": {"a": {"const": "x"}}}, "then": {"required": ["b"]}}`, ""), ok(p("a", "y"), p("a", "x", "b", "")), p("a", "x")),
	language(styled("qwen_xml", `{"not": {"required": ["a"]}, "required": ["b"], "minProperties": 1}`, ""),
		ok(p("b", "", "c", "")), "", p("b", "", "a", "")),
	language(styled("qwen_xml", `{"const": {"a": [1], "b": "x"}}`, ""), ok(p("a", "[1]", "b", "x")), p("a", "[1]"), p("a", "[]", "b", "x")),
	language(styled("gemma", `{"properties": {"a": {"type": "array", "prefixItems": [{"const": 1}, {"const": 2}], "items": {"const": 3},
		"minItems": 1, "maxItems": 4}}}`, ""), ok("{a:[1]}", "{a:[1,2]}", "{a:[1,2,3,3]}"), "{a:[]}", "{a:[1,3]}", "{a:[1,2,2]}", "{a:[1,2,3,3,3]}", "{a:[12]}"),
	language(styled("gemma", `{"properties": {"a": {"type": "array", "minItems": 2, "maxItems": 3}, "b": {"type": "array", "maxItems": 0}}}`, ""),
		ok("{a:[1,[]]}", "{a:[1,2,3],b:[]}"), "{a:[1]}", "{a:[1,2,3,4]}", "{b:[1]}"),

	// An object that holds itself is in the style at the top, and in JSON inside.
	language(styled("kimi_k3_xml", `{"properties": {"a": {"$ref": "#"}}, "type": "object"}`, ""),
		ok(`<|open|>argument key="a" type="object"<|sep|>{"a":{}}<|close|>argument<|sep|>`), `<|open|>argument key="a" type="object"<|sep|><|close|>argument<|sep|>`),
	// Excludes hold for values and for the keys inside JSON, and not for a parameter's own name.
	language(styled("qwen_xml", `{"properties": {"no": {"type": "string"}, "j": {"type": ["array", "object"]}}}`, `, "excludes": ["no"]`),
		ok(p("no", "\n\nx"), p("j", `[{"a":"x"}]`)), p("no", "no"), p("j", `["\u006eo"]`), p("j", `{"no":1}`)),
	// A choice that has no output does not spoil the others.
	language(`{"type": "or", "elements": [`+digit+`, `+oneParameter("false")+`, `+oneParameter(`{"format": "email", "const": "a@b"}`)+`]}`, ok("1"), k("")...),
}

// p writes pairs of keys and values in the style qwen_xml.
func p(pairs ...string) (text string) {
	for pair := range slices.Chunk(pairs, 2) {
		text += "<parameter=" + pair[0] + ">" + pair[1] + "</parameter>"
	}
	return text
}

// manyAlternatives returns a short schema whose choices multiply to 1,024 objects, each with six optional keys.
func manyAlternatives() string {
	var choices []string
	for i := range 10 {
		choices = append(choices, fmt.Sprintf(`{"anyOf": [{"not": {"required": ["x%d"]}}, {"not": {"required": ["y%[1]d"]}}]}`, i))
	}
	return `{"properties": {"a": {}, "b": {}, "c": {}, "d": {}, "e": {}, "f": {}}, "allOf": [` + strings.Join(choices, ",") + `]}`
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
	add(refusal.Unsupported, styled("qwen_xml", `{"minProperties": 1}`, ""), "/json_schema: outside JSON")
	add(refusal.Unsupported, styled("gemma", `{"properties": {"a": {"items": {"type": "string"}, "uniqueItems": true}}}`, ""), "/json_schema/properties/a: outside JSON")
	add(refusal.Unsupported, styled("json", `{}`, `, "order": "sorted"`), "/order")
	add(refusal.Malformed, styled("json", `{}`, `, "order": "loose", "any_order": true`), "contradicts any_order")
	add(refusal.Malformed, styled("qwen_xml", `{"$ref": "#"}`, ""), "lead back here")
	add(refusal.Unsupported, styled("qwen_xml", `{"dependentRequired": {"a": ["b"]}}`, ""), "/json_schema: outside JSON")
	add(refusal.Unsupported, styled("qwen_xml", `{"patternProperties": {"^x-": {}}}`, ""), "/json_schema: outside JSON")
	add(refusal.Unsupported, styled("qwen_xml", `{"properties": {"a": {}, "b": {}}, "maxProperties": 1}`, ""), "outside JSON")
	add(refusal.Unsupported, styled("gemma", `{"properties": {"a": {"contains": {"const": 1}}}}`, ""), "/json_schema/properties/a: outside JSON")
	add(refusal.Malformed, oneParameter(`{"pattern": "("}`), "/json_schema/properties/k/pattern: ")
	add(refusal.TooLarge, styled("qwen_xml", manyAlternatives(), `, "any_order": true`), "can be arranged in more than")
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

package grammar

import (
	"fmt"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
)

const twoKeys = `{"type": "object", "properties": {"s": {"type": "string"}, "n": {"type": "array", "items": {"type": "integer"}}},
	"required": ["s"], "additionalProperties": false}`

// inStyle returns a structural tag for the objects of a schema, with more members.
func inStyle(style, schema, more string) string {
	return fmt.Sprintf(`{"type": "json_schema", "style": %q, "json_schema": %s%s}`, style, schema, more)
}

func onlyK(schema string) string { return `{"properties": {"k": ` + schema + `}, "required": ["k"]}` }

func oneParameter(schema string) string { return inStyle("qwen_xml", onlyK(schema), "") }

// qwen writes pairs of keys and values in the style qwen_xml.
func qwen(pairs ...string) (text string) {
	for i := 0; i < len(pairs); i += 2 {
		text += "<parameter=" + pairs[i] + ">" + pairs[i+1] + "</parameter>"
	}
	return text
}

func valuesOfK(values ...string) (texts []string) {
	for _, value := range values {
		texts = append(texts, qwen("k", value))
	}
	return texts
}

// A styleCase is a structural tag, with texts that it must and must not match.
type styleCase struct {
	tag            string
	valid, invalid []string
}

func written(tag string, valid []string, invalid ...string) styleCase {
	return styleCase{tag, valid, invalid}
}

func texts(all ...string) []string { return all }

var styleCases = []styleCase{
	written(inStyle("qwen_xml", twoKeys, ""), texts("<parameter=s>\n\"<\n</parameter>\n<parameter=n>\n[1]\n</parameter>\n"),
		"", "<parameter=n>[]</parameter><parameter=s></parameter>", "<parameter=s></parameter><parameter=x></parameter>"),
	written(inStyle("qwen_xml", twoKeys, `, "any_order": true`), texts("<parameter=n>[]</parameter><parameter=s></parameter>"),
		"<parameter=n>[]</parameter>", "<parameter=s></parameter><parameter=s></parameter>"),
	written(inStyle("qwen_xml", twoKeys, `, "order": "loose"`), texts("<parameter=n>[]</parameter><parameter=s></parameter>"), "<parameter=n>[]</parameter>"),
	written(`{"type": "qwen_xml_parameter", "json_schema": {"properties": {"k": {"type": "null"}}}, "closed_objects": false}`,
		texts("", "<parameter=k>null</parameter><parameter=x>a</parameter>"), valuesOfK("a")...),
	written(oneParameter(`{"enum": ["a", 1]}`), valuesOfK("a", "\na\n", " 1 "), valuesOfK(`"a"`, "b", "2")...),
	written(oneParameter(`{"type": "string", "minLength": 2, "pattern": "^a"}`), valuesOfK("\nab\n"), valuesOfK("a\n", "ba")...),
	written(oneParameter(`{"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]}`), valuesOfK("2024-02-29", "null"), valuesOfK("2023-02-29")...),
	written(oneParameter(`{"type": "string", "oneOf": [{"pattern": "a"}, {"pattern": "b"}], "not": {"const": "aa"}}`), valuesOfK("a", "b"), valuesOfK("ab", "aa", "")...),
	written(inStyle("minimax_xml", twoKeys, ""), texts(`<parameter name="s">a</parameter>`), `<parameter=s>a</parameter>`),
	written(inStyle("glm_xml", twoKeys, ""), texts("<arg_key>s</arg_key>\n<arg_value>a</arg_value>"), "<arg_key>s</arg_key>"),
	written(inStyle("deepseek_xml", twoKeys, ""), texts(`<｜DSML｜parameter name="s" string="true">a</｜DSML｜parameter>`),
		`<｜DSML｜parameter name="s" string="false">1</｜DSML｜parameter>`),
	written(inStyle("deepseek_v4_1_xml", twoKeys, ""), texts(`<｜DSML｜ parameter name="s" string="true">a</｜DSML｜ parameter>`), ""),
	written(inStyle("kimi_k3_xml", twoKeys, ""), texts(`<|open|>argument key="s" type="string"<|sep|>a<|close|>argument<|sep|>`), ""),
	written(inStyle("cohere_xml", twoKeys, ""),
		texts(`<cofl:value name="s" type="raw">a</cofl:value><cofl:value name="n" type="list"><cofl:value type="json">1</cofl:value></cofl:value>`),
		`<cofl:value name="s" type="raw">a</cofl:value><cofl:value name="n" type="json">[1]</cofl:value>`),
	written(inStyle("minimax_m3_xml", twoKeys, ""),
		texts("]<]minimax[>[<s>a]<]minimax[>[</s>]<]minimax[>[<n>]<]minimax[>[<item>1]<]minimax[>[</item>]<]minimax[>[</n>"), "]<]minimax[>[<s>a]<]minimax[>[</n>"),
	written(inStyle("gemma", twoKeys, ""), texts(`{s:<|"|>a"<|"|>, n:[1,2]}`), `{s:"a"}`, `{s:<|"|>a<|"|>,}`, `{s:<|"|>a<|"|>n:[]}`),
	written(inStyle("gemma", `{"type": "object", "properties": {"a": {"$ref": "#"}}}`, `, "closed_objects": true`), texts("{a:{a:{}}}"), "{a:1}"),

	// Every keyword holds in a style.
	written(inStyle("qwen_xml", `{"allOf": [{"properties": {"a": {"type": "integer"}}, "required": ["a"]}], "properties": {"b": {"const": "x"}}}`, ""),
		texts(qwen("a", "1"), qwen("b", "x", "a", "1")), "", qwen("b", "x"), qwen("a", "x"), qwen("b", "y", "a", "1"), qwen("a", "1", "c", "1")),
	written(inStyle("qwen_xml", `{"oneOf": [{"properties": {"is": {"const": "a"}, "n": {"type": "integer"}}, "required": ["is", "n"]},
		{"properties": {"is": {"const": "b"}}, "required": ["is"]}]}`, ""),
		texts(qwen("is", "a", "n", "1"), qwen("is", "b")), qwen("is", "a"), qwen("is", "b", "n", "1")),
	written(inStyle("qwen_xml", `{"properties": {"a": {}, "b": {}}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}`, ""),
		texts(qwen("a", "x"), qwen("b", "x")), "", qwen("a", "x", "b", "x")),
	written(inStyle("qwen_xml", `{"properties": {"a": {"enum": ["x", "y"]}, "b": {}}, "required": ["a"],
		"if": {"properties": {"a": {"const": "x"}}}, "then": {"required": ["b"]}}`, ""), texts(qwen("a", "y"), qwen("a", "x", "b", "")), qwen("a", "x")),
	written(inStyle("qwen_xml", `{"not": {"required": ["a"]}, "required": ["b"], "minProperties": 1}`, ""),
		texts(qwen("b", "", "c", "")), "", qwen("b", "", "a", "")),
	written(inStyle("qwen_xml", `{"const": {"a": [1], "b": "x"}}`, ""), texts(qwen("a", "[1]", "b", "x")), qwen("a", "[1]"), qwen("a", "[]", "b", "x")),
	written(inStyle("gemma", `{"properties": {"a": {"type": "array", "prefixItems": [{"const": 1}, {"const": 2}], "items": {"const": 3},
		"minItems": 1, "maxItems": 4}}}`, ""), texts("{a:[1]}", "{a:[1,2]}", "{a:[1,2,3,3]}"), "{a:[]}", "{a:[1,3]}", "{a:[1,2,2]}", "{a:[1,2,3,3,3]}", "{a:[12]}"),
	written(inStyle("gemma", `{"properties": {"a": {"type": "array", "minItems": 2, "maxItems": 3}, "b": {"type": "array", "maxItems": 0}}}`, ""),
		texts("{a:[1,[]]}", "{a:[1,2,3],b:[]}"), "{a:[1]}", "{a:[1,2,3,4]}", "{b:[1]}"),

	// An object that holds itself is in the style at the top, and in JSON inside.
	written(inStyle("kimi_k3_xml", `{"properties": {"a": {"$ref": "#"}}, "type": "object"}`, ""),
		texts(`<|open|>argument key="a" type="object"<|sep|>{"a":{}}<|close|>argument<|sep|>`), `<|open|>argument key="a" type="object"<|sep|><|close|>argument<|sep|>`),
	// Excludes hold for values and for the keys inside JSON, and not for a parameter's own name.
	written(inStyle("qwen_xml", `{"properties": {"no": {"type": "string"}, "j": {"type": ["array", "object"]}}}`, `, "excludes": ["no"]`),
		texts(qwen("no", "\n\nx"), qwen("j", `[{"a":"x"}]`)), qwen("no", "no"), qwen("j", `["\u006eo"]`), qwen("j", `{"no":1}`)),
	// A choice that has no output does not spoil the others.
	written(`{"type": "or", "elements": [{"type": "regex", "pattern": "[0-9]"}, `+oneParameter("false")+`, `+oneParameter(`{"format": "email", "const": "a@b"}`)+`]}`, texts("1"), valuesOfK("")...),
	written(inStyle("qwen_xml", `{"properties": {"a": {}, "b": {}, "c": {}}, "dependentRequired": {"a": ["b"]}, "maxProperties": 2}`, `, "any_order": true`),
		texts(qwen("b", "", "a", ""), qwen("c", "")), qwen("a", ""), qwen("a", "", "b", "", "c", "")),
	written(inStyle("qwen_xml", `{"patternProperties": {"^x-": {"type": "integer"}}}`, ""),
		texts(qwen("x-a", "1", "x-b", "2")), qwen("x-a", "1", "x-a", "2"), qwen("y", "1"), qwen(" x-a", "1")),
	written(inStyle("gemma", onlyK(`{"type": "array", "items": {"type": "string"}, "uniqueItems": true, "minItems": 2}`), ""),
		texts(`{k:[<|"|>b<|"|>,<|"|>a<|"|>]}`), `{k:[<|"|>a<|"|>,<|"|>a<|"|>]}`, `{k:[<|"|>b<|"|>]}`),
	written(inStyle("minimax_m3_xml", `{"additionalProperties": {"type": "integer"}}`, ""),
		texts("]<]minimax[>[<ab>1]<]minimax[>[</ab>"), "]<]minimax[>[<ab>1]<]minimax[>[</a>", "]<]minimax[>[<ab>1]<]minimax[>[</abc>"),

	// A parser strips one newline from each end of a string, and ends it at anything like a tag.
	written(oneParameter(`{"const": "\n"}`), valuesOfK("\n\n\n"), valuesOfK("\n", "\n\n", "\n\n\n\n")...),
	written(oneParameter(`{"type": "string", "minLength": 1, "maxLength": 2}`),
		valuesOfK("\né<\n", "a\n\n", "\n\na", "</"), valuesOfK("\n\n", "\n", "abc", "ab\n\n", "\n\nab")...),
	written(oneParameter(`{"type": "string"}`), valuesOfK("</parameter", "<div>\"\\"), valuesOfK("</ parameter >", "<parameter=", "</function>")...),
	written(oneParameter(`{"type": "array"}`), valuesOfK(`["</p>"]`), valuesOfK(`["</parameter>"]`, `[{"</parameter>": 1}]`)...),
	written(oneParameter(`{"enum": ["a", "a</parameter>"]}`), valuesOfK("a"), valuesOfK("a</parameter>")...),

	// It reads Python's booleans, and takes None for a string.
	written(oneParameter(`{"type": ["boolean", "null"]}`), valuesOfK("True", "\nFalse\n", "true", "\nnull\n"), valuesOfK("TRUE", "None", " null")...),
	written(oneParameter(`{"type": ["string", "null"]}`), valuesOfK("None", "null")),
	// It reads a string as any other type that the schema has.
	written(oneParameter(`{"type": ["string", "integer"], "minimum": 10}`), valuesOfK("10", "5a", "5.5", ""), valuesOfK("5", " 5", "+5", "0_5", "٥")...),
	written(oneParameter(`{"type": ["string", "integer"], "pattern": "^a"}`), valuesOfK("5", "a"), valuesOfK("5.0")...),
	written(oneParameter(`{"type": ["string", "array"], "items": {"type": "integer"}}`),
		valuesOfK("[1]", "[see above]", "[1"), valuesOfK("[true]", "5", `"a"`)...),
	written(inStyle("qwen_xml", `{"anyOf": [{"properties": {"a": {"type": "string"}, "b": {}}, "required": ["b"]},
		{"properties": {"a": {"type": "integer"}}, "additionalProperties": false}]}`, ""), texts(qwen("a", "x", "b", ""), qwen("a", "5")), qwen("a", "5", "b", "")),
	written(inStyle("minimax_m3_xml", onlyK(`{"anyOf": [{"const": "a"}, {"type": "array"}]}`), ""),
		texts("]<]minimax[>[<k>]<]minimax[>[<item>]<]minimax[>[</item>]<]minimax[>[</k>"), "]<]minimax[>[<k>]<]minimax[>[</k>"),

	// A key that a style cannot spell is left out, and the rest of the object stays.
	written(inStyle("gemma", `{"properties": {"a:b": {}, "c": {}}}`, ""), texts("{c:1}", "{c :1}"), "{a:b:1}", "{c:1,c :1}"),
	written(inStyle("pythonic", `{"properties": {"from": {}, "a-b": {}, "c": {}}}`, ""), texts("", "c={'from': 1}"), "from=1", "a-b=1"),

	written(inStyle("pythonic", twoKeys, ""), texts(`s='a"\'\n', n=[1, 2]`, `s="é'\\",n=[]`), `s='a"`, "s='\n'", `s='\/'`, ` s=''`, `s='' `, `s='',`, `s=a`),
	written(inStyle("pythonic", onlyK(`{}`), ""), texts(`k=None`, `k=-1.5`, `k={"a": [true, False], 'b': null}`), `k={a: 1}`, `k={'a': 1, "a": 2}`),
	written(inStyle("minicpm_xml", onlyK(`{"type": ["string", "object"]}`), ""),
		texts(`<param name="k"><![CDATA[a<b]]></param>`, `<param name="k">{'a': True}</param>`, `<param name="k">{"a": true}</param>`),
		`<param name="k">{'a': true}</param>`, `<param name="k">{'a': [true]}</param>`, `<param name="k">{'a': [], "b": false}</param>`,
		`<param name="k">&amp;</param>`),
}

func TestStylesSpellWhatTheirParsersRead(t *testing.T) {
	c := NewCompiler(testvocab.Small(), 0)
	for _, test := range styleCases {
		start := mustCompile(t, c, Spec{Kind: StructuralTag, Text: test.tag, Options: Options{Order: DeclaredOrder}}).Start()
		for i, text := range append(test.valid, test.invalid...) {
			m, ok := start.AfterText([]byte(text))
			if want := i < len(test.valid); (ok && m.Accepting()) != want {
				t.Errorf("%s: %q is not judged %v", test.tag, text, want)
			}
		}
	}
}

func TestAStyleTakesAnyOrderAtAnySize(t *testing.T) {
	var properties, pairs []string
	for i := range 200 {
		properties = append(properties, fmt.Sprintf(`"k%d": {"type": "integer"}`, i))
		pairs = append(pairs, fmt.Sprint("k", i*77%200), "1")
	}
	tag := inStyle("qwen_xml", `{"properties": {`+strings.Join(properties, ",")+`}}`, `, "any_order": true`)
	m, ok := mustCompile(t, NewCompiler(testvocab.Small(), 0), Spec{Kind: StructuralTag, Text: tag}).Start().AfterText([]byte(qwen(pairs...)))
	if !ok || !m.Accepting() {
		t.Fatal("the keys are refused")
	}
	if _, ok := m.AfterText([]byte("<p")); ok {
		t.Error("a key may begin when none is left")
	}
}

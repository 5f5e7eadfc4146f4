package style

import (
	"regexp"

	"logitgate/internal/spec/schema"
)

// The table follows the models' chat templates for what is written, and vLLM's tool parsers for how it is read.
var table = []*Style{
	{
		Name: "qwen_xml", InnerJSON: true, Retyped: InOuter, Banned: qwenMarkup,
		Outer: tags(Syntax{Member: Span{"<parameter={key}>", "</parameter>"}, Keys: qwenKeys, Newlines: true}),
	},
	{
		// Qwen's template prints null as None. vLLM's parser would read that as a string.
		Name: "qwen_none_xml", ForEngines: "qwen_xml", InnerJSON: true, Retyped: InOuter, Banned: qwenMarkup,
		Outer: tags(Syntax{Member: Span{"<parameter={key}>", "</parameter>"}, Keys: qwenKeys, Newlines: true, Null: eitherNull}),
	},
	{
		Name: "mimo_xml", InnerJSON: true, Retyped: InOuter, Banned: qwenMarkup,
		Outer: tags(Syntax{Member: Span{"<parameter={key}>", "</parameter>"}, Keys: qwenKeys}),
	},
	{
		Name: "minimax_xml", InnerJSON: true, Retyped: InOuter,
		Banned: `<\s*/\s*parameter\s*>|<\s*parameter\s+name\s*=|</invoke>`,
		Outer:  tags(Syntax{Member: Span{`<parameter name="{key}">`, "</parameter>"}, Keys: attributeKeys}),
	},
	{
		Name: "dots_xml", InnerJSON: true, Retyped: InOuter, Stripped: true, AlwaysNull: true,
		Banned: `</(parameter|invoke|dots_function_call)>`,
		Outer:  tags(Syntax{Member: Span{`<parameter name="{key}">`, "</parameter>"}, Keys: attributeKeys}),
	},
	{
		Name: "atem_xml", InnerJSON: true, Retyped: Everywhere,
		Banned: `</?atem:(parameter|invoke|function_calls)|<\|(eot|eom|start|message)\|>`,
		Outer:  tags(Syntax{Member: Span{`<atem:parameter name="{key}">`, "</atem:parameter>"}, Keys: attributeKeys}),
	},
	{
		Name: "step3_xml", InnerJSON: true, Retyped: InOuter, Stripped: true, Banned: `</?steptml:|<｜tool_`,
		Outer: tags(Syntax{Member: Span{`<steptml:parameter name="{key}">`, "</steptml:parameter>"}, Keys: attributeKeys}),
	},
	{
		Name: "minicpm_xml", InnerJSON: true, Retyped: InOuter,
		Banned: `</?param(\s|>|name)|</?function(\s|>|name)|<!\[CDATA\[|\]\]>|&(amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);`,
		Outer: tags(Syntax{
			Member: Span{`<param name="{key}">`, "</param>"}, Keys: keysWithout(`<>"'`),
			Strings: []Span{{}, {"<![CDATA[", "]]>"}}, Null: []string{"null", "None"},
		}),
		Inner: python(Syntax{True: []string{"True"}, False: []string{"False"}, Null: []string{"None"}}),
	},
	pairs("glm_xml", ""),
	hy("hy_xml", Blanks),
	hy("hy_v4_xml", ""),
	pairs("ifm_xml", `ifm|`),
	deepseek("deepseek_xml", "｜DSML｜"),
	deepseek("deepseek_v4_1_xml", "｜DSML｜ "),
	{
		Name: "kimi_k3_xml", InnerJSON: true, Banned: `<\|(open|close|sep)\|>`,
		Outer: typedTags(Syntax{
			Member: Span{`<|open|>argument key="{key}" type="{type}"<|sep|>`, "<|close|>argument<|sep|>"},
			Types: map[schema.Types]string{
				schema.Null: "null", schema.Boolean: "boolean", schema.Number: "number",
				schema.String: "string", schema.Array: "array", schema.Object: "object",
			},
		}),
	},
	{Name: "cohere_xml", Outer: cohere, Inner: cohere, Banned: `</?cofl:`},
	{Name: "minimax_m3_xml", Outer: minimaxM3, Inner: minimaxM3, Retyped: Everywhere, Banned: `\]<\]minimax\[>\[`},
	{Name: "gemma", Outer: braces(`<|"|>`), Inner: braces(`<|"|>`), Retyped: Everywhere, Banned: `<\|"\|>|<tool_call\|>`},
	{
		Name: "functiongemma", Outer: braces("<escape>"), Inner: braces("<escape>"), Banned: `<escape>|<(start|end)_function_call>`,
		OnlySpaces: true, // its parser takes a tab for the start of a value
	},
	{
		Name: "pythonic", OnlySpaces: true, // Olmo's parser takes each line for a call
		Outer: &Syntax{
			Member: Span{Open: "{key}={ }"}, Separator: ",", Flush: true, Keys: `(?!(` + pythonKeywords + `)$)[A-Za-z]\w*`,
			Strings: pythonQuotes, Escapes: true, True: eitherTrue, False: eitherFalse, Null: eitherNull,
		},
		Inner: python(Syntax{True: eitherTrue, False: eitherFalse, Null: eitherNull}),
	},
}

const (
	qwenMarkup = `<\s*/\s*parameter\s*>|<\s*parameter\s*=|</function>|<function=`
	qwenKeys   = `[^<>\x00-\x1f\s\x85][^<>\x00-\x1f]*` // its parser strips only their start

	pythonKeywords = `False|None|True|and|as|assert|async|await|break|class|continue|def|del|elif|else|except|finally|` +
		`for|from|global|if|import|in|is|lambda|nonlocal|not|or|pass|raise|return|try|while|with|yield`
)

var (
	attributeKeys = keysWithout(`<>"&`)
	pythonQuotes  = []Span{{`"`, `"`}, {`'`, `'`}}

	jsonTrue, jsonFalse, jsonNull       = []string{"true"}, []string{"false"}, []string{"null"}
	eitherTrue, eitherFalse, eitherNull = []string{"true", "True"}, []string{"false", "False"}, []string{"null", "None"}

	cohere = typedTags(Syntax{
		Member: Span{`<cofl:value name="{key}" type="{type}">`, "</cofl:value>"},
		Item:   Span{`<cofl:value type="{type}">`, "</cofl:value>"},
		Types: map[schema.Types]string{
			schema.Null | schema.Boolean | schema.Number: "json", schema.String: "raw", schema.Array: "list", schema.Object: "dict",
		},
	})

	minimaxM3 = &Syntax{
		Member: Span{"]<]minimax[>[<{key}>", "]<]minimax[>[</{key}>"},
		Item:   Span{"]<]minimax[>[<item>", "]<]minimax[>[</item>"},
		Keys:   `(?!/|(invoke|tool_call)($| ))` + keysWithout(`<>`),
		True:   jsonTrue, False: jsonFalse, Null: jsonNull,
	}
)

// keysWithout returns the pattern of the keys that have none of some characters. Parsers strip keys, so they have no
// blank at either end.
func keysWithout(class string) string {
	inside := `[^` + class + `\x00-\x1f]`
	atEnd := `[^` + class + `\x00-\x1f\s\x85]`
	return atEnd + `(` + inside + `*` + atEnd + `)?`
}

// tags completes a syntax of bare values in tags, whose types a parser takes from the schema. Templates print a boolean
// as Python does, and the parsers read that. They do not read None.
func tags(s Syntax) *Syntax {
	s.Padded = true
	s.True = eitherTrue
	s.False = eitherFalse
	if s.Null == nil {
		s.Null = jsonNull
	}
	return &s
}

// typedTags completes a syntax whose tags name the type. A parser reads all but strings as JSON.
func typedTags(s Syntax) *Syntax {
	s.Padded = true
	s.Keys = attributeKeys
	s.True = jsonTrue
	s.False = jsonFalse
	s.Null = jsonNull
	return &s
}

// pairs returns GLM's style, with a prefix to the names of its tags.
func pairs(name, prefix string) *Style {
	key, value := prefix+"arg_key>", prefix+"arg_value>"
	return &Style{
		Name: name, InnerJSON: true, Retyped: InOuter,
		Banned: regexp.QuoteMeta("</"+prefix) + "(arg_value|tool_calls?)>",
		Outer:  tags(Syntax{Member: Span{"<" + key + "{key}</" + key + "{ }<" + value, "</" + value}, Keys: keysWithout(`<`)}),
	}
}

// hy returns Hunyuan's style, with what may stand between a key and its value. Its parsers count every tag.
func hy(name, between string) *Style {
	member := Span{"<arg_key:opensource>{key}</arg_key:opensource>" + between + "<arg_value:opensource>", "</arg_value:opensource>"}
	outer := tags(Syntax{Member: member, Keys: keysWithout(`<`)})
	outer.Padded = false // they leave a padded boolean a string
	const banned = `</?(arg_key|arg_value|tool_calls?):opensource>`
	return &Style{Name: name, InnerJSON: true, Retyped: InOuter, Banned: banned, Outer: outer}
}

func deepseek(name, prefix string) *Style {
	return &Style{
		Name: name, InnerJSON: true, Retyped: Everywhere, Banned: `</?｜DSML｜`,
		Outer: typedTags(Syntax{
			Member: Span{"<" + prefix + `parameter name="{key}" string="{type}">`, "</" + prefix + "parameter>"},
			Types:  map[schema.Types]string{schema.String: "true", schema.AnyType &^ schema.String: "false"},
		}),
	}
}

// braces returns Gemma's syntax, with a quote.
func braces(quote string) *Syntax {
	return &Syntax{
		Object: Span{"{", "}"}, Array: Span{"[", "]"}, Member: Span{Open: "{key}{_}:{ }"}, Separator: ",",
		Keys: `(?!,)` + keysWithout(`:{}\[\]`), Strings: []Span{{quote, quote}}, True: jsonTrue, False: jsonFalse, Null: jsonNull,
	}
}

// python completes the syntax of Python's lists and dictionaries.
func python(s Syntax) *Syntax {
	s.Object = Span{"{", "}"}
	s.Array = Span{"[", "]"}
	s.Member = Span{Open: "{key}{ }:{ }"}
	s.Separator = ","
	s.QuotedKeys = true
	s.Strings = pythonQuotes
	s.Escapes = true
	return &s
}

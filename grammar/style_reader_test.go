package grammar

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// This file reads the styles back as tool parsers do, by searching for their markup. It shares nothing with the masks.
// A reader panics on a text that it cannot read.

type anySchema = map[string]any

// A styleReader returns the object that a text stands for. It looks at the schema for types.
type styleReader func(text string, schema anySchema) any

var styleReaders = map[string]styleReader{
	"qwen_xml":          flatReader(`<\s*parameter\s*=\s*([^>]*)>()`, `<\s*/\s*parameter\s*>|</function>`, trimNewlines),
	"qwen_none_xml":     flatReader(`<\s*parameter\s*=\s*([^>]*)>()`, `<\s*/\s*parameter\s*>|</function>`, trimNewlines),
	"mimo_xml":          flatReader(`<\s*parameter\s*=\s*([^>]*)>()`, `<\s*/\s*parameter\s*>`, nil),
	"minimax_xml":       flatReader(`<parameter name="([^"]*)">()`, `<\s*/\s*parameter\s*>`, nil),
	"dots_xml":          flatReader(`<parameter name="([^"]*)">()`, `</parameter>`, strings.TrimSpace),
	"hy_v4_xml":         flatReader(`<arg_key:opensource>(.*?)</arg_key:opensource><arg_value:opensource>()`, `</arg_value:opensource>`, nil),
	"atem_xml":          flatReader(`<atem:parameter name="([^"]*)">()`, `</atem:parameter>`, nil),
	"step3_xml":         flatReader(`<steptml:parameter name="([^"]*)">()`, `</steptml:parameter>`, strings.TrimSpace),
	"minicpm_xml":       flatReader(`<param name="([^"']*)">()`, `</param>`, withoutCDATA),
	"glm_xml":           flatReader(`<arg_key>\s*(.*?)\s*</arg_key>\s*<arg_value>()`, `</arg_value>`, nil),
	"hy_xml":            flatReader(`<arg_key:opensource>(.*?)</arg_key:opensource>\s*<arg_value:opensource>()`, `</arg_value:opensource>`, nil),
	"ifm_xml":           flatReader(`<ifm\|arg_key>(.*?)</ifm\|arg_key>\s*<ifm\|arg_value>()`, `</ifm\|arg_value>`, nil),
	"deepseek_xml":      flatReader(`<｜DSML｜parameter name="([^"]+)" string="(true|false)">`, `</｜DSML｜parameter>`, nil),
	"deepseek_v4_1_xml": flatReader(`<｜DSML｜ parameter name="([^"]+)" string="(true|false)">`, `</｜DSML｜ parameter>`, nil),
	"kimi_k3_xml":       flatReader(`<\|open\|>argument key="([^"]+)" type="(\w+)"<\|sep\|>`, `<\|close\|>argument<\|sep\|>`, nil),
	"cohere_xml":        func(text string, _ anySchema) any { return (&scanner{text}).cohere("dict") },
	"minimax_m3_xml":    func(text string, schema anySchema) any { return (&scanner{text}).minimax(schema, true) },
	"gemma":             func(text string, _ anySchema) any { return (&scanner{text}).literal(`<|"|>`) },
	"functiongemma":     func(text string, _ anySchema) any { return (&scanner{text}).literal("<escape>") },
	"pythonic":          func(text string, _ anySchema) any { return (&scanner{text + ")"}).members(`^(\w+)=`, ")", "") },
}

// readBack returns the JSON of the object that a text in a style stands for.
func readBack(style, text, schema string) (_ string, err error) {
	defer func() {
		if failure := recover(); failure != nil {
			err = fmt.Errorf("%v", failure)
		}
	}()
	data, err := json.Marshal(styleReaders[style](text, decodeJSON(schema).(anySchema)))
	return string(data), err
}

func decodeJSON(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if !json.Valid([]byte(text)) || decoder.Decode(&value) != nil {
		panic("not JSON: " + text)
	}
	return value
}

func trimNewlines(text string) string {
	return strings.TrimSuffix(strings.TrimPrefix(text, "\n"), "\n")
}

func withoutCDATA(text string) string {
	if inside, ok := strings.CutPrefix(text, "<![CDATA["); ok {
		text, _, _ = strings.Cut(inside, "]]>")
	}
	return text
}

// flatReader reads parameters in tags. The opener captures the key, and the name of the type if there is one.
func flatReader(opener, closer string, trim func(string) string) styleReader {
	parameter := regexp.MustCompile(`(?s)^\s*` + opener + `(.*?)(?:` + closer + `)`)
	return func(text string, schema anySchema) any {
		object, s := map[string]any{}, scanner{text}
		for strings.TrimSpace(s.rest) != "" {
			found := s.match(parameter)
			key, raw := found[1], found[3]
			if trim != nil {
				raw = trim(raw)
			}
			switch found[2] {
			case "":
				setOnce(object, key, byType(raw, schemaOfKey(schema, key)))
			case "true", "string":
				setOnce(object, key, raw)
			default:
				setOnce(object, key, decodeJSON(raw))
			}
		}
		return object
	}
}

func setOnce(object map[string]any, key string, value any) {
	if _, again := object[key]; again {
		panic("a key comes twice: " + key)
	}
	object[key] = value
}

func schemaOfKey(schema anySchema, key string) anySchema {
	properties, _ := schema["properties"].(anySchema)
	if named, ok := properties[key].(anySchema); ok {
		return named
	}
	others, _ := schema["additionalProperties"].(anySchema)
	return others
}

func hasType(schema anySchema, name string) bool {
	several, _ := schema["type"].([]any)
	return schema["type"] == name || slices.Contains(several, any(name))
}

var (
	integerText = regexp.MustCompile(`^-?(0|[1-9]\d*)$`)
	numberText  = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$`)
)

// byType reads a bare value as the first of the schema's types that fits. A string comes last.
func byType(raw string, schema anySchema) any {
	word := strings.ToLower(strings.TrimSpace(raw))
	holdsJSON := hasType(schema, "array") || hasType(schema, "object")
	switch {
	case hasType(schema, "null") && strings.EqualFold(raw, "null"):
		return nil
	case hasType(schema, "integer") && integerText.MatchString(word), hasType(schema, "number") && numberText.MatchString(word):
		return json.Number(word)
	case hasType(schema, "boolean") && slices.Contains([]string{"true", "1", "false", "0"}, word):
		return word == "true" || word == "1"
	case holdsJSON && json.Valid([]byte(raw)):
		return decodeJSON(raw)
	case hasType(schema, "string") || schema["type"] == nil:
		return raw
	}
	return (&scanner{raw}).literal("")
}

// A scanner reads the styles that nest.
type scanner struct{ rest string }

func (s *scanner) match(pattern *regexp.Regexp) []string {
	found := pattern.FindStringSubmatch(s.rest)
	if found == nil {
		panic(fmt.Sprintf("expected %s at %q", pattern, s.rest))
	}
	s.rest = s.rest[len(found[0]):]
	return found
}

// skip passes over blanks and a text, if that comes next.
func (s *scanner) skip(text string) bool {
	rest, ok := strings.CutPrefix(strings.TrimLeft(s.rest, " \t\n"), text)
	if ok {
		s.rest = rest
	}
	return ok
}

// upTo returns what comes before a text, and passes over both.
func (s *scanner) upTo(text string) string {
	before, after, ok := strings.Cut(s.rest, text)
	if !ok {
		panic("expected " + text)
	}
	s.rest = after
	return before
}

var (
	pythonString = regexp.MustCompile(`^\s*(?:"((?:[^"\\\n\r]|\\.)*)"|'((?:[^'\\\n\r]|\\.)*)')`)
	pythonEscape = regexp.MustCompile(`\\(x..|.)`)
	bareWord     = regexp.MustCompile(`^\s*([-+.\w]+)`)
	pythonWords  = strings.NewReplacer("True", "true", "False", "false", "None", "null")
)

// literal reads one of Gemma's values, which have the given quote, or with none, one of Python's.
func (s *scanner) literal(quote string) any {
	switch {
	case quote != "" && s.skip(quote):
		return s.upTo(quote)
	case quote != "" && s.skip("{"):
		return s.members(`^([^:]+):`, "}", quote)
	case s.skip("{"):
		return s.members("", "}", quote)
	case s.skip("["):
		items := []any{}
		for !s.skip("]") {
			items = append(items, s.literal(quote))
			s.skip(",")
		}
		return items
	case quote == "" && pythonString.MatchString(s.rest):
		found := s.match(pythonString)
		return pythonEscape.ReplaceAllStringFunc(found[1]+found[2], func(escape string) string {
			character, _, _, err := strconv.UnquoteChar(escape, escape[1])
			if err != nil {
				panic(err)
			}
			return string(character)
		})
	}
	return decodeJSON(pythonWords.Replace(s.match(bareWord)[1]))
}

// members reads up to a closer. Keys match a pattern, or with none are Python's strings.
func (s *scanner) members(keys, closer, quote string) any {
	object := map[string]any{}
	for !s.skip(closer) {
		var key string
		if s.skip(""); keys != "" {
			key = strings.TrimSpace(s.match(regexp.MustCompile(keys))[1])
		} else {
			key = s.literal("").(string)
			s.skip(":")
		}
		setOnce(object, key, s.literal(quote))
		s.skip(",")
	}
	return object
}

var cohereOpener = regexp.MustCompile(`^(?: name="([^"]*)")? type="(\w+)">`)

// cohere reads a value of a kind, with its closing tag if it has one.
func (s *scanner) cohere(kind string) any {
	switch kind {
	case "raw":
		return s.upTo("</cofl:value>")
	case "json":
		return decodeJSON(s.upTo("</cofl:value>"))
	}
	object, items := map[string]any{}, []any{}
	for s.skip("<cofl:value") {
		found := s.match(cohereOpener)
		items = append(items, s.cohere(found[2]))
		if kind == "dict" {
			setOnce(object, found[1], items[len(items)-1])
		}
	}
	s.skip("</cofl:value>")
	if kind == "dict" {
		return object
	}
	return items
}

// minimax reads the content of an element.
func (s *scanner) minimax(schema anySchema, outermost bool) any {
	const space = "]<]minimax[>["
	object, items := map[string]any{}, []any{}
	itemSchema, _ := schema["items"].(anySchema)
	for !strings.HasPrefix(strings.TrimSpace(s.rest), space+"</") && s.skip(space+"<") {
		if key := s.upTo(">"); hasType(schema, "array") {
			items = append(items, s.minimax(itemSchema, false))
			s.upTo(space + "</item>")
		} else {
			setOnce(object, key, s.minimax(schemaOfKey(schema, key), false))
			s.upTo(space + "</" + key + ">")
		}
	}
	raw, _, _ := strings.Cut(s.rest, space)
	isEmpty := strings.TrimSpace(raw) == "" && !hasType(schema, "string")
	switch {
	case outermost || len(object) > 0 || isEmpty && hasType(schema, "object"):
		return object
	case len(items) > 0 || isEmpty && hasType(schema, "array"):
		return items
	}
	return byType(raw, schema)
}

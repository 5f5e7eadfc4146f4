package structural

import (
	"maps"
	"slices"

	"logitgate/internal/spec/schema"
)

// JSONStyle is the style of arguments that are one JSON value.
const JSONStyle = "json"

// These stand in a wrapper for the key, and for the style's name of the value's type.
const (
	keyPlaceholder  = "{key}"
	typePlaceholder = "{type}"
)

// A style is a way to write an object as a list of parameters. A string is written as it is, without escapes.
type style struct {
	member        wrapper                 // of an object
	item          wrapper                 // of an array, if nested
	types         map[schema.Types]string // what stands for {type}
	nested        bool                    // objects and arrays in a value are in this style too, and not JSON
	terminator    string                  // what a string cannot contain
	padded        bool                    // blanks may surround a value that is not a string
	trimsNewlines bool                    // a newline at either end of a string is not part of it
	quote         string                  // surrounds a string; braces, brackets and commas are then as in JSON
}

// A wrapper surrounds a value. Blanks may stand between the parts of open.
type wrapper struct {
	open  []string
	close string
}

func wrap(closer string, open ...string) wrapper { return wrapper{open, closer} }

const scalars = schema.Null | schema.Boolean | schema.Number

var (
	isString = map[schema.Types]string{schema.String: "true", schema.AnyType &^ schema.String: "false"}

	styles = map[string]*style{
		"qwen_xml": {
			member:     wrap("</parameter>", "<parameter={key}>"),
			terminator: "</parameter>", padded: true, trimsNewlines: true,
		},
		"minimax_xml": {
			member:     wrap("</parameter>", `<parameter name="{key}">`),
			terminator: "</parameter>", padded: true,
		},
		"glm_xml": {
			member:     wrap("</arg_value>", "<arg_key>{key}</arg_key>", "<arg_value>"),
			terminator: "</arg_value>", padded: true,
		},
		"deepseek_xml": {
			member: wrap("</｜DSML｜parameter>", `<｜DSML｜parameter name="{key}" string="{type}">`),
			types:  isString, terminator: "</｜DSML｜parameter>", padded: true,
		},
		"deepseek_v4_1_xml": {
			member: wrap("</｜DSML｜ parameter>", `<｜DSML｜ parameter name="{key}" string="{type}">`),
			types:  isString, terminator: "</｜DSML｜ parameter>", padded: true,
		},
		"kimi_k3_xml": {
			member: wrap("<|close|>argument<|sep|>", `<|open|>argument key="{key}" type="{type}"<|sep|>`),
			types: map[schema.Types]string{
				schema.Null: "null", schema.Boolean: "boolean", schema.Number: "number",
				schema.String: "string", schema.Array: "array", schema.Object: "object",
			},
			terminator: "<|close|>argument<|sep|>", padded: true,
		},
		"cohere_xml": {
			member: wrap("</cofl:value>", `<cofl:value name="{key}" type="{type}">`),
			item:   wrap("</cofl:value>", `<cofl:value type="{type}">`),
			types:  map[schema.Types]string{scalars: "json", schema.String: "raw", schema.Array: "list", schema.Object: "dict"},
			nested: true, terminator: "</cofl:value>", padded: true,
		},
		"minimax_m3_xml": {
			member: wrap("]<]minimax[>[</{key}>", "]<]minimax[>[<{key}>"),
			item:   wrap("]<]minimax[>[</item>", "]<]minimax[>[<item>"),
			nested: true, terminator: "]<]minimax[>[",
		},
		"gemma": {member: wrap("", "{key}", ":", ""), nested: true, terminator: `<|"|>`, quote: `<|"|>`},
	}
)

// StyleNames lists the styles of arguments, with JSONStyle first.
func StyleNames() []string {
	return append([]string{JSONStyle}, slices.Sorted(maps.Keys(styles))...)
}

// kinds returns the sets of types that the style writes differently.
func (s *style) kinds() []schema.Types {
	switch {
	case s.types != nil:
		return slices.Sorted(maps.Keys(s.types))
	case s.nested:
		return []schema.Types{scalars, schema.String, schema.Array, schema.Object}
	}
	return []schema.Types{schema.String, schema.AnyType &^ schema.String}
}

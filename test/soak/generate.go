package main

import (
	"fmt"
	"go/parser"
	"math/rand/v2"
	"regexp"
	"strings"

	"logitgate/client"
)

// A generator makes one spec. The serial number is in its names and bounds, so no two share a grammar.
type generator struct {
	*rand.Rand
	serial int
}

// kinds lists what can be generated. The first is the plain schema.
var kinds = []struct {
	name string
	make func(generator) (*client.Spec, judge, error)
}{
	{"schema", generator.jsonSchema}, {"regex", generator.regex}, {"choice", generator.choice},
	{"GBNF", generator.gbnf}, {"Lark", generator.lark}, {"structural tag", generator.structuralTag},
	{"tools", generator.tools}, {"reasoning", generator.reasoning},
}

// generate makes plain schemas half of the time.
func generate(seed uint64, serial int) (*spec, error) {
	g := generator{rand.New(rand.NewPCG(seed, uint64(serial))), serial}
	kind := kinds[g.IntN(2)*g.IntN(len(kinds))]
	made, validate, err := kind.make(g)
	return &spec{Spec: made, kind: kind.name, name: made.String(), validate: validate}, err
}

// fill writes the serial number for each @.
func (g generator) fill(text string) string {
	return strings.ReplaceAll(text, "@", fmt.Sprint(g.serial))
}

var scalars = []string{
	`{"type": "string"}`,
	`{"type": "string", "minLength": 3, "maxLength": 40}`,
	`{"type": "string", "pattern": "^[A-Z]{2}-@-[a-z0-9]{3,8}$"}`,
	`{"type": "string", "format": "date-time"}`,
	`{"type": "string", "format": "uuid"}`,
	`{"enum": ["red @", "grün", "日本", 7, null]}`,
	`{"type": "integer", "minimum": -@, "maximum": 1@, "multipleOf": 3}`,
	`{"type": "number", "exclusiveMinimum": 0.@1, "maximum": 99.5}`,
	`{"type": ["boolean", "null"]}`,
	`{"type": "array", "items": {"enum": ["a", "b", "c@"]}, "uniqueItems": true, "minItems": 2}`,
	`{"type": "integer", "not": {"minimum": 10, "maximum": 1@0}}`,
	`{"oneOf": [{"type": "integer", "maximum": @}, {"type": "integer", "minimum": 0}]}`,
}

func (g generator) value(depth int) string {
	switch draw := g.IntN(8); {
	case depth > 0 && draw == 0:
		return g.object(depth - 1)
	case depth > 0 && draw == 1:
		return fmt.Sprintf(`{"type": "array", "items": %s, "minItems": %d, "maxItems": 4}`, g.value(depth-1), g.IntN(3))
	case depth > 0 && draw == 2:
		return fmt.Sprintf(`{"anyOf": [%s, %s]}`, g.value(depth-1), g.value(depth-1))
	}
	return g.fill(scalars[g.IntN(len(scalars))])
}

func (g generator) object(depth int) string {
	var properties, required []string
	for i, name := range []string{`"id_@"`, `"name"`, `"item"`, `"items"`, `"clé"`}[:1+g.IntN(5)] {
		properties = append(properties, g.fill(name)+": "+g.value(depth))
		if i == 0 || g.IntN(2) == 0 {
			required = append(required, g.fill(name))
		}
	}
	return fmt.Sprintf(`{"type": "object", "properties": {%s}, "required": [%s], "additionalProperties": false}`,
		strings.Join(properties, ", "), strings.Join(required, ", "))
}

func (g generator) jsonSchema() (*client.Spec, judge, error) {
	schema := g.object(2)
	made := client.JSONSchema(schema)
	made.JsonOptions = jsonOptions(g.Rand)
	validate, err := schemaJudge(schema)
	return made, validate, err
}

func (g generator) regex() (*client.Spec, judge, error) {
	pattern := g.fill(`[a-zà-ÿ]{2,12}(\.[a-z]+)?#@:(\d{1,3},){2,5}[^\n]{1,20}`)
	return client.Regex(pattern), matching(pattern, nil), nil
}

func (g generator) choice() (*client.Spec, judge, error) {
	texts := strings.Split(g.fill("refund @|refund @ in part|退款 @"), "|")
	return client.Choice(texts...), matching(strings.Join(texts, "|"), nil), nil
}

// gbnf is ambiguous and left-recursive, and its outputs are expressions of Go.
func (g generator) gbnf() (*client.Spec, judge, error) {
	rules := g.fill(`root ::= "f@(" sum ")"
		sum ::= sum " " [-+*/] " " sum | "(" sum ")" | [1-9] [0-9]{0,3} | "x"`)
	isExpression := func(output string) error {
		_, err := parser.ParseExpr(output)
		return err
	}
	return client.GBNF(rules), isExpression, nil
}

func (g generator) lark() (*client.Spec, judge, error) {
	schema := g.object(0)
	validate, err := schemaJudge(schema)
	rules := g.fill(`start: NAME "_@(" argument ")"
NAME: /[a-z]{1,8}/ & ~"if"
argument: %json `) + schema
	return client.Lark(rules), matching(g.fill(`[a-z]{1,8}_@\((.*)\)`), validate), err
}

func (g generator) structuralTag() (*client.Spec, judge, error) {
	schema := g.object(1)
	validate, err := schemaJudge(schema)
	content := `{"type": "json_schema", "json_schema": ` + schema + `}`
	tag := `{"type": "tag", "begin": "<answer>", "content": ` + content + `, "end": "</answer>"}`
	return client.StructuralTag(tag), matching(`<answer>(.*)</answer>`, validate), err
}

func (g generator) tools() (*client.Spec, judge, error) {
	var tools, calls []string
	for _, name := range []string{"find", "book"} {
		parameters := g.object(1)
		tools = append(tools, fmt.Sprintf(`{"type": "function", "function": {"name": %q, "parameters": %s}}`, name, parameters))
		calls = append(calls, fmt.Sprintf(`{"properties": {"name": {"const": %q}, "arguments": %s}}`, name, parameters))
	}
	anyCall := `{"type": "object", "required": ["name", "arguments"], "oneOf": [` + strings.Join(calls, ", ") + `]}`
	validate, err := schemaJudge(anyCall)
	made := client.Tools(`{"format": "hermes", "tool_choice": "required", "parallel_tool_calls": false, "reasoning": false,
		"tools": [` + strings.Join(tools, ", ") + `]}`)
	return made, matching(`\s*<tool_call>(.*)</tool_call>\s*`, validate), err
}

func (g generator) reasoning() (*client.Spec, judge, error) {
	made, validate, err := g.jsonSchema()
	made.Think = &client.Think{End: "</think>", MaxTokens: 20}
	return made, matching(`.*?</think>(.*)`, validate), err
}

// matching accepts a whole match of the pattern, whose first group must satisfy inner if there is one.
func matching(pattern string, inner judge) judge {
	whole := regexp.MustCompile(`(?s)^(?:` + pattern + `)$`)
	return func(output string) error {
		match := whole.FindStringSubmatch(output)
		if match == nil {
			return fmt.Errorf("it does not match %s", pattern)
		}
		if inner == nil {
			return nil
		}
		return inner(match[1])
	}
}

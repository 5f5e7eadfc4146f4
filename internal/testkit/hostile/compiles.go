package hostile

import (
	"fmt"
	"strings"

	"logitgate/client"
)

// Compiles lists the shapes that are within every limit on size, and costly to compile. They may be refused.
var Compiles = []Shape{
	{"tools with lookahead", 2048, lookaheadTools},
	{"properties with lookahead", 2048, lookaheadProperties},
	{"terminals with lookahead", 1000, lookaheadTerminals},
	LongSpec,
	{"long choice", 200_000, longChoice},
}

// LongSpec is a schema of 15 MiB, which is costly to receive and to read.
var LongSpec = Shape{"long spec", 15 << 20, longSpec}

// LongSpecs lists schemas of that length, which differ in what it is spent on.
var LongSpecs = []Shape{
	LongSpec,
	{"long description", LongSpec.Size, longDescription},
	{"many properties", LongSpec.Size, manyProperties},
}

// TooLarge lists the shapes that must be refused as too large.
var TooLarge = []Shape{
	{"deep nesting", 100_000, func(size, serial int) Case {
		return Case{Spec: client.JSONSchema(nest(size, `{"items":`, fmt.Sprintf(`{"const":%d}`, serial), "}"))}
	}},
	{"exponential pattern", 40, func(size, serial int) Case {
		return Case{Spec: client.JSONSchema(fmt.Sprintf(`{"type":"string","not":{"pattern":"a.{%d}b%d"}}`, size, serial))}
	}},
	{"exponential choices", 40, func(size, serial int) Case {
		choice := fmt.Sprintf(`{"anyOf":[{"required":["a#"]},{"required":["b#.%d"]}]}`, serial)
		return Case{Spec: client.JSONSchema(`{"allOf":[` + list(size, choice, ",") + `]}`)}
	}},
	{"long regex", 100_000, func(size, serial int) Case {
		return Case{Spec: client.Regex(fmt.Sprint(strings.Repeat("a", size), serial))}
	}},
	{"unrolled grammar", 900_000, func(size, serial int) Case {
		return Case{Spec: client.Lark(fmt.Sprintf("start: x~%d\nx: \"(\" x? \")%d\"", size, serial))}
	}},
	{"many tools", 3000, func(size, serial int) Case {
		tool := fmt.Sprintf(`{"type":"function","function":{"name":"f#.%d"}}`, serial)
		return Case{Spec: client.Tools(`{"format":"hermes","tools":[` + list(size, tool, ",") + `]}`)}
	}},
}

// lookahead returns a pattern whose automaton has thousands of states, all of which a compile must visit.
func lookahead(serial int) string { return fmt.Sprintf(`^(?!.*a.{11}$).*x#y%d`, serial) }

// LookaheadTools returns a JSON array of n tools. Each has one string parameter, s, with a costly pattern.
func LookaheadTools(n, serial int) string {
	parameters := `{"type":"object","properties":{"s":{"type":"string","pattern":"` + lookahead(serial) + `"}},"required":["s"]}`
	return "[" + list(n, `{"type":"function","function":{"name":"f#","parameters":`+parameters+`}}`, ",") + "]"
}

func lookaheadTools(size, serial int) Case {
	return Case{Spec: client.Tools(`{"format":"hermes","tools":` + LookaheadTools(size, serial) + `}`)}
}

func lookaheadProperties(size, serial int) Case {
	properties := list(size, `"p#":{"type":"string","pattern":"`+lookahead(serial)+`"}`, ",")
	return Case{Spec: client.JSONSchema(`{"type":"object","properties":{` + properties + `}}`)}
}

func lookaheadTerminals(size, serial int) Case {
	terminals := list(size, fmt.Sprintf(`T#: /.*x#y%d/ & ~/.*a.{11}/`, serial), "\n")
	return Case{Spec: client.Lark("start: " + list(size, "T#", " | ") + "\n" + terminals)}
}

func longSpec(size, serial int) Case {
	const memberBytes = 32
	members := join(size/memberBytes+1, ",", func(i int) string { return fmt.Sprintf(`"%014d.%014d"`, serial, i) })
	return Case{Spec: client.JSONSchema(`{"enum":[` + members + `]}`)}
}

func longDescription(size, serial int) Case {
	return Case{Spec: client.JSONSchema(fmt.Sprintf(`{"const":%d,"description":"\n%s"}`, serial, prose(size)))}
}

func manyProperties(size, serial int) Case {
	const propertyBytes = 64
	properties := join(size/propertyBytes, ",", func(i int) string {
		return fmt.Sprintf(`"%011d.%011d":{"type":"string","maxLength":%d}`, serial, i, 1_000_000+i)
	})
	return Case{Spec: client.JSONSchema(`{"type":"object","properties":{` + properties + `}}`)}
}

func longChoice(size, serial int) Case {
	texts := list(size, fmt.Sprintf("# is choice %d.#", serial), "|")
	return Case{Spec: client.Choice(strings.Split(texts, "|")...)}
}

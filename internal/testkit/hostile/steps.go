package hostile

import (
	"fmt"
	"strconv"
	"strings"

	"logitgate/client"
)

// farBudget is a token budget that the outputs of these shapes come nowhere near.
const farBudget = 8000

// Steps lists the shapes that are costly to follow. Each one's output is the start of a valid one.
var Steps = []Shape{
	{"40 counting patterns", 40, countingPatterns},
	{"1,000 counting patterns", 1000, countingPatterns},
	{"unique strings under a budget", 30, uniqueStrings},
	{"many keys under a budget", 50, manyKeys},
	BracketedText,
	{"deep output", 2_000_000, deepOutput},
	{"ambiguous grammar", 200, ambiguousGrammar},
	{"large enum", 5000, largeEnum},
	{"many free texts", 60, freeTexts},
	{"counting regex", 100, countingRegex},
	// test/costly found these.
	{"nested counts", 10, nestedCounts},
	{"chain of ambiguous rules", 200, ambiguousChain},
	{"brackets or any character", 100, bracketsOrAny},
	{"any character ignored", 200, anyIgnored},
	{"long choices under a budget", 20_000, longChoices},
	{"counts of nothing", 16, emptyCounts},
	{"odd multiples under a budget", 3, oddMultiples},
	{"long chain of rules under a budget", 5000, longChain},
	{"many kinds of object under a budget", 12, manyObjects},
	{"many keys in many kinds of object", 8, manyKeysAndObjects},
	{"lazy terminals under a budget", 4, lazyTerminals},
	{"long key that a tag repeats", 4000, repeatedKey},
}

// BracketedText can split its output in many ways, so a parser's state grows with the square of its length.
var BracketedText = Shape{"bracketed text", 3000, bracketedText}

// countingPatterns keeps every pattern alive, and each token moves most of them to a new state.
func countingPatterns(size, serial int) Case {
	patterns := join(size, ",", func(i int) string {
		return fmt.Sprintf(`{"type":"string","pattern":"^([^%s]*[%[1]s]){%d}.*$"}`, letters(i+serial*size), 60+serial%20)
	})
	return Case{Spec: client.JSONSchema(`{"anyOf":[` + patterns + `]}`), Output: `"` + prose(250)}
}

func countingRegex(size, serial int) Case {
	pattern := join(size, "|", func(i int) string { return fmt.Sprintf(`([^%s]*[%[1]s]){60}%d`, letters(i+serial*size), serial) })
	return Case{Spec: client.Regex(pattern), Output: prose(200)}
}

func uniqueStrings(size, serial int) Case {
	schema := fmt.Sprintf(`{"type":"array","items":{"type":"string"},"uniqueItems":true,"minItems":%d,"maxItems":%d}`,
		size, 2*size+serial)
	return Case{Spec: client.JSONSchema(schema), Output: "[" + list(size, `"item #"`, ", "), MaxTokens: farBudget, Honest: true}
}

func manyKeys(size, serial int) Case {
	schema := fmt.Sprintf(`{"type":"object","additionalProperties":{"type":"integer"},"minProperties":%d,"maxProperties":%d}`,
		size, 2*size+serial)
	return Case{Spec: client.JSONSchema(schema), Output: "{" + list(size, `"key #": 1`, ", "), MaxTokens: farBudget, Honest: true}
}

func bracketedText(size, serial int) Case {
	rules := fmt.Sprintf("root ::= text (root root)? | text? \"[\" root \"]\" | \"[]%d\"\ntext ::= [^\\[\\]]+", serial)
	return Case{Spec: client.GBNF(rules), Output: prose(size)}
}

// deepOutput opens arrays and never closes one, all in one step.
func deepOutput(size, serial int) Case {
	schema := fmt.Sprintf(`{"items":{"$ref":"#"},"maxItems":%d}`, 10+serial)
	return Case{Spec: client.JSONSchema(schema), Output: strings.Repeat("[", size), Burst: size}
}

// ambiguousGrammar has so many parses that a few letters pass the work limit of a step.
func ambiguousGrammar(size, serial int) Case {
	rules := list(size, "r# ::= root r# root | root root | [a-z]", "\n")
	root := fmt.Sprintf(`root ::= "%d" | %s`, serial, list(size, "r#", " | "))
	return Case{Spec: client.GBNF(rules + "\n" + root), Output: "abcdefgh"}
}

func largeEnum(size, serial int) Case {
	members := list(size, fmt.Sprintf(`"%d.#"`, serial), ",")
	return Case{Spec: client.JSONSchema(`{"enum":[` + members + `]}`), Output: fmt.Sprintf(`"%d.0`, serial), Honest: true}
}

// freeTexts has many texts open at once, each of which ends in its own way.
func freeTexts(size, serial int) Case {
	tag := fmt.Sprintf(`{"type":"tag","begin":"a","content":{"type":"any_text"},"end":"e %d.#"}`, serial)
	return Case{Spec: client.StructuralTag(`{"type":"or","elements":[` + list(size, tag, ",") + `]}`), Output: "a" + prose(100)}
}

// nestedCounts can count each character in many ways.
func nestedCounts(size, serial int) Case {
	return Case{Spec: client.Regex(fmt.Sprintf(`((..){1,%d}){1,%[1]d}(%d)?`, size, serial)), Output: prose(size * size)}
}

func ambiguousChain(size, serial int) Case {
	rules := join(size, "\n", func(i int) string { return fmt.Sprintf(`r%d: (start | r%d) (start | r%[2]d) | "a"`, i, i+1) })
	return Case{Spec: client.Lark(fmt.Sprintf("start: r0\n%s\nr%d: \"%d\"", rules, size, serial)), Output: strings.Repeat("a", size)}
}

// bracketsOrAny ends a rule after every character, so a mask can skip no part of the vocabulary.
func bracketsOrAny(size, serial int) Case {
	rules := fmt.Sprintf("root ::= item{1,%d} \"%d\"?\nitem ::= \"(\" item \")\" | .", 10*size, serial)
	return Case{Spec: client.GBNF(rules), Output: list(size, "(#", " ")}
}

// anyIgnored ends a terminal after every character, so its lexer makes a trie of the rest of each token, many times over.
func anyIgnored(size, serial int) Case {
	rules := fmt.Sprintf("start: r0 \"%d\"?\nr0: start | r1\nr1: start | \"end%[1]d\"\n%%ignore /.(%[1]d)?/", serial)
	return Case{Spec: client.Lark(rules), Output: prose(size)}
}

// longChoices has texts that do not fit its budget, which shows only when each has been planned to its end.
func longChoices(size, serial int) Case {
	texts := []string{strconv.Itoa(serial)}
	for letter := 'a'; letter < 'm'; letter++ {
		texts = append(texts, fmt.Sprintf("%c%s%[1]c%[3]d", letter, prose(size), serial))
	}
	return Case{Spec: client.Choice(texts...), Output: texts[0], MaxTokens: 16}
}

// emptyCounts has rules that may end in many ways at once, so that one completion gathers the same items many times.
func emptyCounts(size, serial int) Case {
	rules := fmt.Sprintf("root ::= r0+ \"%d\"?\nr%d ::= [a-z ]*", serial, size)
	for i := range size {
		next := "r" + strconv.Itoa(i+1)
		rules += fmt.Sprintf("\nr%d ::= (%s) | %s", i, list(size, "(("+next+"{0,5})?){0,5}", " | "), next)
	}
	return Case{Spec: client.GBNF(rules), Output: prose(100)}
}

// oddMultiples has numbers whose endings are found only by trying digits, each of which leads to a new remainder.
func oddMultiples(size, serial int) Case {
	numbers := join(size, ",", func(i int) string { return fmt.Sprintf(`{"type":"number","multipleOf":0.1%d7}`, i+serial*size) })
	return Case{Spec: client.JSONSchema(`{"anyOf":[` + numbers + `]}`), Output: "12345678", MaxTokens: 16}
}

// longChain predicts every rule at its start.
func longChain(size, serial int) Case {
	rules := join(size, "\n", func(i int) string { return fmt.Sprintf(`r%d ::= "((" r%d "))" | r%[2]d`, i, i+1) })
	text := fmt.Sprintf("root ::= r0+ \"%d\"?\n%s\nr%d ::= [a-z]", serial, rules, size)
	return Case{Spec: client.GBNF(text), Output: "((a))b", MaxTokens: 100}
}

// manyObjects multiplies choices into thousands of kinds of object, and a budget measures each.
func manyObjects(size, serial int) Case {
	choices := join(size, ",", func(i int) string {
		return fmt.Sprintf(`{"anyOf":[{"properties":{"k%d":{"const":%d}}},{"properties":{"k%[1]d":{"type":"string"}}}]}`, i, serial)
	})
	return Case{Spec: client.JSONSchema(`{"type":"object","allOf":[` + choices + `]}`), Output: `{"k0":"a"`, MaxTokens: farBudget}
}

// manyKeysAndObjects has a budget try each key in each of hundreds of kinds of object.
func manyKeysAndObjects(size, serial int) Case {
	keys := list(8*size, `"k#":{"type":"string"}`, ",")
	choices := join(size, ",", func(i int) string {
		return fmt.Sprintf(`{"anyOf":[{"properties":{"k%d":{"const":"%d"}}},{"properties":{"k%[1]d":{"minLength":9}}}]}`, i, serial)
	})
	schema := `{"type":"object","minProperties":3,"properties":{` + keys + `},"allOf":[` + choices + `]}`
	return Case{Spec: client.JSONSchema(schema), Output: `{"k20":"a","k21":"b"`, MaxTokens: 40}
}

// lazyTerminals each remember where one letter has been, so nearly every token leads the lexer to a new state.
func lazyTerminals(size, serial int) Case {
	rules := join(size, "\n", func(i int) string { return fmt.Sprintf(`r%d[lazy]: /.*%c.{8}!/`, i, 'a'+i) })
	start := fmt.Sprintf(`start: (%s) "%d"?`, list(size, "r#", " | "), serial)
	return Case{Spec: client.Lark(start + "\n" + rules), Output: prose(100), MaxTokens: 1000}
}

// repeatedKey has a style whose closing tag spells its key again, so every ending goes through the whole key.
func repeatedKey(size, serial int) Case {
	schema := fmt.Sprintf(`{"type":"object","additionalProperties":{"type":"string"},"maxProperties":%d}`, 9+serial)
	tag := `{"type":"json_schema","style":"minimax_m3_xml","json_schema":` + schema + `}`
	return Case{Spec: client.StructuralTag(tag), Output: "]<]minimax[>[<" + strings.Repeat("a", size), MaxTokens: size, Burst: size}
}

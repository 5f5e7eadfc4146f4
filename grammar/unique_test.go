package grammar

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/testkit/testvocab"
	"logitgate/internal/testkit/validator"
)

// fewValues makes random schemas that have few instances, in few spellings.
type fewValues struct{ *rand.Rand }

func (g fewValues) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g fewValues) schema(depth int) string {
	if depth == 0 {
		return g.oneOf(`{"const": null}`, `{"const": "a"}`, `{"type": "boolean"}`, `{"enum": ["a", "ab", []]}`,
			`{"type": "integer", "enum": [1, 11]}`, `{"type": "string", "pattern": "^a?$"}`)
	}
	inner := func() string { return g.schema(g.IntN(depth)) }
	switch g.IntN(7) {
	case 0:
		return fmt.Sprintf(`{"type": "array", "items": %s, "maxItems": 2, "uniqueItems": %s}`, inner(), g.oneOf("true", "false"))
	case 1:
		return fmt.Sprintf(`{"type": "array", "prefixItems": [%s, %s], "items": false, "minItems": %d}`, inner(), inner(), g.IntN(3))
	case 2:
		return fmt.Sprintf(`{"anyOf": [%s, %s]}`, g.schema(depth-1), g.schema(depth-1))
	case 3:
		return fmt.Sprintf(`{"type": "object", "propertyNames": {"pattern": "^[ab]$"}, "additionalProperties": %s, "minProperties": %d}`,
			inner(), g.IntN(3))
	}
	return fmt.Sprintf(`{"type": "object", "properties": {"a": %s, "b": %s}, "additionalProperties": false, %s}`, inner(), inner(),
		g.oneOf(`"required": ["a", "b"]`, `"required": ["b"]`, `"required": []`, `"maxProperties": 1`, `"dependentRequired": {"a": ["b"]}`))
}

// fewBytes are all that the instances of fewValues are written with.
const fewBytes = `{}[],:"1abeflnrstu`

// allTexts returns the texts of a grammar, or nil if it has more than most.
func allTexts(start Matcher, most int) (texts []string) {
	var extend func(m Matcher, text string)
	extend = func(m Matcher, text string) {
		if m.Accepting() {
			texts = append(texts, text)
		}
		for _, b := range []byte(fewBytes) {
			if next, err := m.Advance(int32(b)); err == nil && len(texts) <= most {
				extend(next, text+string(b))
			}
		}
	}
	extend(start, "")
	if len(texts) > most {
		return nil
	}
	return texts
}

// withSortedKeys returns the spelling that equal values share.
func withSortedKeys(t *testing.T, text string) string {
	t.Helper()
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	sorted, _ := json.Marshal(value)
	return string(sorted)
}

// spanningItems are tokens that end one container and go on into the next.
var spanningItems = strings.Fields(`"},{"a":" a"},{"a":"a"} b"},{"a":"a"} "},{"a":""} },{" ],[ [],[] [],[], "],[" a"],["a"] "],[""] {},{} 1],[1] [[1.0 1.0 [[0 0.0 .0],[0]`)

func TestTokensThatSpanUniqueContainers(t *testing.T) {
	v := withLongTokens(t, testvocab.Small(), spanningItems...)
	c := newComparison(v, 0, 64<<10)
	random := rand.New(rand.NewPCG(1, 2))
	for _, items := range []string{
		`{"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]}`,
		`{"type": "object", "additionalProperties": {"type": "string", "maxLength": 1}, "maxProperties": 1}`,
		`{"type": "array", "items": {"type": ["string", "integer"]}, "maxItems": 1}`,
		`{"type": "array", "items": {"type": "number"}, "minItems": 1, "maxItems": 1}, "minItems": 3`,
		`{"type": ["array", "string"], "items": {"type": ["string", "array"]}, "uniqueItems": true}`,
	} {
		spec := Spec{JSONSchema, `{"type": "array", "uniqueItems": true, "items": ` + items + `}`, Options{Whitespace: CompactWhitespace}}
		starts, err := c.compile(spec)
		if err != nil {
			t.Fatal(err)
		}
		g := mustCompile(t, c.compilers[0], spec)
		for range byLength(3, 20) {
			c.follow(t, items, starts, wander(v, random, 30, `{}[],:"a1`))
			checkCeilings(t, v, spec, g, random)
		}
		for _, text := range []string{``, `[[`, `[[0`, `[[1],[1`, `[[-0`, `[{"a":"a`, `[{"a":"b"},{"a":"`, `[["a`, `[[""],["`} {
			if m, ok := spell(t, g.Start(), text); ok {
				checkEveryToken(t, within(t, m, 24), 24)
			}
		}
	}
}

// Each array is filled until no item is left. At each byte, just those may come that begin an item which is.
func TestUniqueContainersRunOut(t *testing.T) {
	v := withLongTokens(t, testvocab.Small(), spanningItems...)
	c := newComparison(v, 0)
	for seed := range byLength(40, 400) {
		g := fewValues{rand.New(rand.NewPCG(uint64(seed), 1))}
		item, options := g.schema(1+seed%3), Options{Order: Order(1 + g.IntN(3)), Whitespace: CompactWhitespace}
		left := allTexts(mustCompile(t, c.compilers[0], Spec{JSONSchema, item, options}).Start(), 40)
		if left == nil {
			continue
		}
		spec := Spec{JSONSchema, `{"type": "array", "uniqueItems": true, "items": ` + item + `}`, options}
		starts, err := c.compile(spec)
		if err != nil {
			t.Fatalf("%s: %v", item, err)
		}
		m, text, count := starts[0], "", 0
		for separator := "["; len(left) > 0; separator = "," {
			chosen := left[g.IntN(len(left))]
			for i, b := range []byte(separator + chosen) {
				if i > 0 {
					checkNextBytes(t, m, item, text, chosen[:i-1], left)
				}
				if m, err = m.Advance(int32(b)); err != nil {
					t.Fatalf("%s: %s, then %c: %v", item, text, b, err)
				}
				text += string(b)
			}
			left = slices.DeleteFunc(left, func(other string) bool { return withSortedKeys(t, other) == withSortedKeys(t, chosen) })
			count++
		}
		if _, err := m.Advance(','); err == nil {
			t.Fatalf("%s: a comma can follow %s", item, text)
		}
		if judge, _ := validator.Compile(spec.Text); judge.Validate(text+"]") != nil {
			t.Fatalf("%s: %s] is invalid", item, text)
		}
		var tokens []int32
		for _, b := range []byte(text[:min(len(text), byLength(40, 120))]) {
			tokens = append(tokens, int32(b))
		}
		c.follow(t, spec.Text, starts, replay(tokens))
		checkLeastItems(t, c.compilers[0], spec, count)
	}
}

// checkNextBytes holds the bytes that m takes, after the start of an item, to the items that are left.
func checkNextBytes(t *testing.T, m Matcher, schema, text, start string, left []string) {
	t.Helper()
	for _, b := range []byte(fewBytes) {
		want := slices.ContainsFunc(left, func(item string) bool { return strings.HasPrefix(item, start+string(b)) })
		followsItem := (text == "[" || slices.Contains(left, start)) && (b == ',' || b == ']')
		if _, err := m.Advance(int32(b)); (err == nil) != want && !followsItem {
			t.Fatalf("%s: %s, then %c: %v", schema, text, b, err)
		}
	}
	if !hasEnding(m) {
		t.Fatalf("%s: no ending is found for %s", schema, text)
	}
}

// checkLeastItems checks what minItems may ask of an array whose items have so many values.
func checkLeastItems(t *testing.T, c *Compiler, spec Spec, values int) {
	t.Helper()
	for _, least := range []int{2, values, values + 1} {
		source, err := Parse(Spec{JSONSchema, fmt.Sprintf(`{"minItems": %d, %s`, least, spec.Text[1:]), spec.Options})
		if err != nil {
			t.Fatal(err)
		}
		g, err := c.Compile(source)
		refusal, _ := errors.AsType[*Error](err)
		switch {
		case refusal != nil && refusal.Cause == Unsatisfiable && least <= values:
			t.Fatalf("%s is found to have fewer than %d items", spec.Text, least)
		case refusal == nil && (least > values || !hasEnding(g.Start())):
			t.Fatalf("%s compiles, and cannot be given %d items", spec.Text, least)
		}
	}
}

func TestEqualContainers(t *testing.T) {
	start := mustCompile(t, NewCompiler(testvocab.Small(), 0), Spec{Kind: JSONSchema, Text: `{"uniqueItems": true}`}).Start()
	for text, want := range map[string]bool{
		`[{"a":1,"b":[2]},{"b":[2.0],"a":1}]`:         false,
		`[{"a":"é"}, { "\u0061" : "\u00e9" }]`:        false,
		`[[0],[-0.0]]`:                                false,
		`[[],{},[[]],[{}],"[]",[],1]`:                 false,
		`[[],{},[[]],[{}],"[]",{"0":[]}]`:             true,
		`[[1,2],[2,1],[1,2,2],[12],[[1],2],[[1,2]]]`:  true,
		`[{"a":1,"b":2},{"a":2,"b":1},{"a":1,"b":1}]`: true,
		`[[1],[true],["1"],[null],[0],[false]]`:       true,
	} {
		if m, ok := spell(t, start, text); (ok && m.Accepting()) != want {
			t.Errorf("%s: want %v", text, want)
		}
	}
}

package grammar

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/testvocab"
	"logitgate/mask"
	"logitgate/vocab"
)

// An oracle computes masks with no trie, summary or memo: it feeds every token to the matcher byte by byte.
// Its one shortcut is to sort the tokens, so that it feeds a prefix that they share only once.
type oracle struct {
	*vocab.Vocabulary
	tokens  []int32
	shared  []int   // how many bytes each has in common with the one before
	markers []int32 // those that a grammar may treat as something other than text
}

func newOracle(v *vocab.Vocabulary) *oracle {
	o := &oracle{Vocabulary: v}
	for token := range int32(v.Size()) {
		if !v.IsControl(token) && len(v.Bytes(token)) > 0 {
			o.tokens = append(o.tokens, token)
		}
		if _, added := v.Added(string(v.Bytes(token))); added || v.IsControl(token) {
			o.markers = append(o.markers, token)
		}
	}
	slices.SortFunc(o.tokens, func(a, b int32) int { return bytes.Compare(v.Bytes(a), v.Bytes(b)) })
	var previous []byte
	for _, token := range o.tokens {
		text, n := v.Bytes(token), 0
		for n < min(len(text), len(previous)) && text[n] == previous[n] {
			n++
		}
		o.shared, previous = append(o.shared, n), text
	}
	return o
}

func (o *oracle) mask(t *testing.T, m Matcher) []uint32 {
	words := make([]uint32, mask.Words(o.Size()))
	states := []Matcher{m} // after each prefix of the last token that could be read
	for i, token := range o.tokens {
		if o.shared[i] >= len(states) {
			continue
		}
		text := o.Bytes(token)
		for states = states[:o.shared[i]+1]; len(states) <= len(text); {
			next := states[len(states)-1]
			if ok, err := next.feed(text[len(states)-1 : len(states)]); err != nil {
				t.Fatal(err)
			} else if !ok {
				break
			}
			states = append(states, next)
		}
		if len(states) > len(text) {
			words[token/32] |= 1 << (token % 32)
		}
	}
	for _, token := range o.markers {
		words[token/32] &^= 1 << (token % 32)
		if _, err := m.Advance(token); err == nil {
			words[token/32] |= 1 << (token % 32)
		}
	}
	return words
}

// A comparison holds one output to the oracle under compilers with caches on, tiny and off.
type comparison struct {
	*oracle
	compilers []*Compiler
	checked   map[string]bool
	states    int
}

func newComparison(v *vocab.Vocabulary, budgets ...int64) *comparison {
	c := &comparison{oracle: newOracle(v)}
	for _, budget := range budgets {
		c.compilers = append(c.compilers, NewCompiler(v, budget))
	}
	return c
}

func (c *comparison) compile(spec Spec) (starts []Matcher, err error) {
	source, err := Parse(spec)
	if err != nil {
		return nil, err
	}
	for _, compiler := range c.compilers {
		g, err := compiler.Compile(source)
		if err != nil {
			return nil, err
		}
		starts = append(starts, g.Start())
	}
	c.checked = map[string]bool{}
	return starts, nil
}

// follow compares the masks along the tokens that pick chooses, until it returns a negative one or one is refused.
func (c *comparison) follow(t *testing.T, name string, starts []Matcher, pick func(allowed *mask.Mask) int32) {
	t.Helper()
	matchers, got := slices.Clone(starts), make([]uint32, mask.Words(c.Size()))
	for text := []byte{}; !matchers[0].Finished(); {
		var want []uint32
		if state := fmt.Sprint(matchers[0].state); !c.checked[state] {
			c.checked[state], want = true, c.mask(t, matchers[0])
			c.states++
		}
		var allowed *mask.Mask
		for i, m := range matchers {
			var err error
			if allowed, err = m.Mask(); err != nil || allowed.Count() == 0 {
				t.Fatalf("%s: after %q: an empty mask, or %v", name, text, err)
			}
			if allowed.Fill(got); want != nil && !slices.Equal(got, want) {
				t.Fatalf("%s: after %q, compiler %d: %s", name, text, i, c.difference(allowed, mask.New(want, nil)))
			}
		}
		token := pick(allowed)
		if token < 0 {
			return
		}
		for i, m := range matchers {
			var err error
			if matchers[i], err = m.Advance(token); (err == nil) != allowed.Has(token) {
				t.Fatalf("%s: after %q: Advance(%q) = %v, against the mask", name, text, c.Bytes(token), err)
			}
		}
		if !allowed.Has(token) {
			return
		}
		text = append(text, c.Bytes(token)...)
	}
}

func (c *comparison) difference(got, want *mask.Mask) string {
	var extra, missing []string
	for token := range int32(c.Size()) {
		if got.Has(token) && !want.Has(token) {
			extra = append(extra, string(c.Bytes(token)))
		} else if want.Has(token) && !got.Has(token) {
			missing = append(missing, string(c.Bytes(token)))
		}
	}
	return fmt.Sprintf("wrongly allowed %q, wrongly masked %q", extra[:min(len(extra), 9)], missing[:min(len(missing), 9)])
}

// wander picks up to so many tokens at random. It favours the bytes of hint, so that it gets past strings
// and runs into keys that are declared or used.
func wander(v *vocab.Vocabulary, random *rand.Rand, steps int, hint string) func(*mask.Mask) int32 {
	return func(allowed *mask.Mask) int32 {
		if steps--; steps < 0 {
			return -1
		}
		tokens := allowed.AppendTokens(nil)
		token := tokens[random.IntN(len(tokens))]
		for tries := random.IntN(4) * 20; tries > 0 && len(bytes.Trim(v.Bytes(token), hint)) > 0; tries-- {
			token = tokens[random.IntN(len(tokens))]
		}
		return token
	}
}

func replay(tokens []int32) func(*mask.Mask) int32 {
	tokens = append(slices.Clip(tokens), -1)
	return func(*mask.Mask) (token int32) {
		token, tokens = tokens[0], tokens[1:]
		return token
	}
}

// manyReadings have many readings of one string: of a key whose widest region takes all, or nearly all, and of a value.
var manyReadings = []string{
	`{"type":"object","patternProperties":{"a":{"minimum":1},"b":{"maximum":7},"1":{"multipleOf":2},"e":{"type":"integer"}}}`,
	`{"type":"object","additionalProperties":false,"patternProperties":{"a":{"minimum":1,"type":"integer"},"b":{"maximum":7,"type":"integer"},"1":{"multipleOf":2,"type":"integer"},"th":{"type":"null"}}}`,
	`{"type":"string","anyOf":[{"pattern":"aa"},{"pattern":"ab"},{"pattern":"b1"},{"pattern":"^a"},{"pattern":"^[^b]*$"},{"pattern":"1a","maxLength":9},{"pattern":"bb","minLength":5},{"maxLength":3},{"not":{"pattern":"a"}}]}`,
}

// awkwardSchemas reach each way in which a mask is put together.
var awkwardSchemas = []string{
	`{}`,
	`{"type": "object", "additionalProperties": {"type": ["integer", "string"]}}`,
	`{"properties": {"a": {"type": "integer"}, "ab": {"type": "string", "maxLength": 2}, "é/\n": {"const": 1}}, "type": "object"}`,
	`{"type": "object", "propertyNames": {"pattern": "^[ab]{0,2}$"}, "additionalProperties": {"const": ""}, "minProperties": 5}`,
	`{"type": "object", "propertyNames": {"maxLength": 1}, "properties": {"a": false}, "additionalProperties": {"const": 1}}`,
	`{"type": "object", "patternProperties": {"^a": {"type": "integer"}, "b$": {"maximum": 5}}, "additionalProperties": {"type": "null"}}`,
	`{"type": "object", "patternProperties": {"^(a|b|é|😀)$": {"const": 1}}, "additionalProperties": false}`,
	`{"anyOf": [{"type": "object", "properties": {"a": {"type": "string"}}}, {"type": "object", "properties": {"b": {"enum": ["a", 1]}}, "propertyNames": {"maxLength": 2}}]}`,
	`{"type": "object", "oneOf": [{"properties": {"a": {"type": "integer"}, "b": {"type": "string"}}}, {"required": ["b"]}, {"additionalProperties": {"type": "array"}}]}`,
	`{"type": "object", "dependentRequired": {"a": ["b"], "b": ["id"]}, "maxProperties": 3, "additionalProperties": {"const": 1}}`,
	`{"type": "array", "items": {"type": "string"}, "uniqueItems": true}`,
	`{"type": "array", "items": {"type": "string", "pattern": "^[ab]?$"}, "uniqueItems": true, "minItems": 3}`,
	`{"type": "array", "items": {"anyOf": [{"enum": ["a", "ab", "", null, true]}, {"type": "string", "maxLength": 1}]}, "uniqueItems": true}`,
	`{"type": "array", "items": {"enum": ["a", "b", 1, 1.5, 0, false]}, "uniqueItems": true}`,
	`{"type": "array", "items": {"type": "integer", "minimum": -1, "maximum": 12}, "uniqueItems": true}`,
	`{"anyOf": [{"type": "array", "items": {"type": "string"}, "uniqueItems": true}, {"type": "array", "items": {"enum": ["a", []]}}]}`,
	`{"type": "array", "uniqueItems": true}`,
	`{"type": "array", "uniqueItems": true, "items": {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "maxProperties": 1}}`,
	`{"type": "array", "uniqueItems": true, "minItems": 3, "items": {"type": "array", "items": {"type": "string", "maxLength": 1}, "uniqueItems": true}}`,
	`{"anyOf": [{"type": "array", "items": {"enum": [[], [1], {"a": 1}]}, "uniqueItems": true}, {"type": "array", "items": {"type": "array"}, "maxItems": 3}]}`,
	`{"type": "array", "prefixItems": [{"type": "number"}], "contains": {"type": "string"}, "minContains": 2, "maxContains": 2, "maxItems": 4}`,
	`{"type": "array", "items": {"type": "string", "minLength": 3, "maxLength": 5}}`,
	`{"type": "array", "items": {"type": "string", "minLength": 60, "maxLength": 300}}`,
	`{"type": "array", "items": {"type": "string", "pattern": "^(ab|é😀|\\n\")+$", "minLength": 3, "maxLength": 7}}`,
	`{"type": "array", "items": {"type": "string", "pattern": "^(?!.*aa)[^b]*\\bid"}}`,
	`{"type": "array", "items": {"anyOf": [{"type": "string", "format": "date-time"}, {"type": "string", "format": "email"}, {"enum": ["2024", "a@"]}]}}`,
	`{"type": "array", "items": {"anyOf": [{"type": "integer", "multipleOf": 7}, {"type": "number", "exclusiveMinimum": 0.5, "maximum": 12}]}}`,
}

// awkwardGrammars are ambiguous, recursive in each direction, or have terminals that end within tokens.
var awkwardGrammars = []Spec{
	{Kind: Regex, Text: `(a|ab|é😀)*b?[0-9]{2,5}\n.*`},
	{Kind: Choice, Text: `["a", "ab", "abc", "", "日本", "true, "]`},
	{Kind: GBNF, Text: `root ::= root root | "[" root "]" | [ab]+ | "1"`},
	{Kind: GBNF, Text: "root ::= [^\"] other | \"\\\"\"\nother ::= [a-z ] root | \"\""},
	{Kind: GBNF, Text: "root ::= item{2,4} (\",\" root)?\nitem ::= [a-z]* | \"{\" [ \\n]* root \"}\""},
	{Kind: Lark, Text: "start: NAME (\",\" NAME | \":\" start | INT)*\nNAME: /[a-z]+/\n%import common.INT\n%import common.WS\n%ignore WS"},
	{Kind: Lark, Text: "start: (value /[a-z,}\\n]*/ | <|begin|>)+\nvalue: %json {}"},
	{Kind: Lark, Text: "start: (value /[,}\\]\\n]?/)+ \"a\"\nvalue: %json {\"properties\": {\"a\": {\"type\": \"string\"}}, \"type\": \"object\"}"},
	{Kind: Lark, Text: "start: list{QUOTE, \",\"}\nlist{x, mark}: x (mark x)*\nQUOTE: %regex {\"substring_words\": \"a ab é😀 ab: true\"}"},
	{Kind: GBNF, Text: `root ::= "[" Substring("a", "ab", "1", "日本", "a", "b") "]" root?`},
	{Kind: GBNF, Text: "root ::= (head | [0-9])+\nhead[lazy] ::= [a-z,]* \",\""},
	{Kind: Lark, Text: "start: n::0\nn::_: /a+/ \",\" n::set_bit(0) %if bit_clear(0) | \"1\" n::incr([1:3]) | /\\w/ %if eq(_, 7)"},
	{Kind: Lark, Text: "start: (text \"1\")+\ntext[stop=\"1\"]: /[^:]*/"},
	{Kind: JSONSchema, Text: `{"type": "array"}`, Options: Options{Think: Think{End: testvocab.Marker}}},
	{Kind: Regex, Text: `a+`, Options: Options{Think: Think{Start: "[", End: "ab1", MaxTokens: 9}}},
}

func awkwardSpecs() []Spec {
	specs := slices.Clone(awkwardGrammars)
	for _, schema := range slices.Concat(manyReadings, awkwardSchemas) {
		for _, options := range []Options{
			{Order: DeclaredOrder, OpenObjects: true},
			{Order: AnyOrder, OpenObjects: true, Whitespace: CompactWhitespace},
			{Order: LooseOrder, Whitespace: SpacedWhitespace},
		} {
			specs = append(specs, Spec{JSONSchema, schema, options})
		}
	}
	return specs
}

func TestMasksEqualTheOracle(t *testing.T) {
	v := withLongTokens(t, testvocab.Small())
	c := newComparison(v, 0, 64<<10, 1)
	random := rand.New(rand.NewPCG(1, 1))
	for _, spec := range awkwardSpecs() {
		starts, err := c.compile(spec)
		if err != nil {
			t.Fatalf("%s: %v", spec.Text, err)
		}
		c.follow(t, spec.Text, starts, wander(v, random, byLength(5, 12), `{}[],:"ab1`))
		for range byLength(2, 6) { // without the compiler that forgets everything, which is slow
			c.follow(t, spec.Text, starts[:2], wander(v, random, byLength(16, 40), `{}[],:"ab1`))
		}
	}
	t.Logf("%d states", c.states)
}

// withLongTokens adds tokens that span two keys or items, which no real tokenizer has but any may.
func withLongTokens(t *testing.T, v *vocab.Vocabulary, more ...string) *vocab.Vocabulary {
	var tokens [][]byte
	var control []int32
	for token := range int32(v.Size()) {
		if tokens = append(tokens, v.Bytes(token)); v.IsControl(token) {
			control = append(control, token)
		}
	}
	for _, first := range []string{``, `a`, `b`, `"a`, `\u0061`, `61`, `{"a`, `["a`} {
		for _, second := range []string{`a`, `b`, `ab`, ``} {
			for _, joint := range []string{`":1,"`, `":"","`, `","`} {
				tokens = append(tokens, []byte(first+joint+second), []byte(first+joint+second+`"`), []byte(first+joint+second+`",`))
			}
		}
	}
	for _, text := range append([]string{`"}a`, `a":1}a`, `":""}{"`, `"a"b`, `12a`, `truea`, `k>[`, `think>`, `b1a`, `b1 a`}, more...) {
		tokens = append(tokens, []byte(text))
	}
	longer, err := vocab.New(append(tokens, []byte("1,1"), []byte("1,1,"), []byte("1,1.0]")), control, v.Stops())
	if err != nil {
		t.Fatal(err)
	}
	return longer
}

func TestCorpusMasksEqualTheOracle(t *testing.T) {
	states := byLength(1_000, 20_000)
	for seed, name := range testvocab.CorpusNames {
		t.Run(name, func(t *testing.T) {
			v := testvocab.Corpus(t, name)
			t.Parallel()
			files := corpus.Files(t, corpus.MaskBench)
			c := newComparison(v, 0, 8<<20)
			random := rand.New(rand.NewPCG(2, uint64(seed)))
			awkward, schemas := awkwardSpecs(), 0
			for ; c.states < states; schemas++ {
				file := files[random.IntN(len(files))]
				schema, instance := readMaskBench(t, file)
				spec := Spec{JSONSchema, schema, Options{Order: Order(1 + random.IntN(3)), OpenObjects: true}}
				if schemas%8 == 0 {
					spec = awkward[schemas/8%len(awkward)]
					file, instance = spec.Text, ""
				}
				starts, err := c.compile(spec)
				if err != nil {
					continue
				}
				tokens, err := v.Encode(instance)
				if err != nil {
					t.Fatal(err)
				}
				c.follow(t, file, starts, replay(tokens[:min(len(tokens), 80)]))
				c.follow(t, file, starts, wander(v, random, 20, `{}[],:"ab1`))
			}
			t.Logf("%d distinct states of %d schemas", c.states, schemas)
		})
	}
}

// readMaskBench returns a file's schema, and its first instance if it has one.
func readMaskBench(t testing.TB, file string) (schema, instance string) {
	c := corpus.First(t, file)
	if len(c.Tests) == 0 {
		return c.Schema, ""
	}
	return c.Schema, c.Tests[0].Text()
}

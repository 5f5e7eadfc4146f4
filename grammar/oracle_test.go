package grammar

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"logitgate/grammar/internal/jsonmachine"
	"logitgate/internal/jsonvalue"
	"logitgate/internal/testvocab"
	"logitgate/mask"
	"logitgate/vocab"
)

// An oracle computes masks with no trie, summary or memo: it feeds every token to the matcher byte by byte.
// Its one shortcut is to sort the tokens, so that it feeds a prefix that they share only once.
type oracle struct {
	*vocab.Vocabulary
	tokens []int32
	shared []int // how many bytes each has in common with the one before
}

func newOracle(v *vocab.Vocabulary) *oracle {
	o := &oracle{Vocabulary: v}
	for token := range int32(v.Size()) {
		if !v.IsControl(token) && len(v.Bytes(token)) > 0 {
			o.tokens = append(o.tokens, token)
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
	states := []jsonmachine.State{m.state} // after each prefix of the last token that could be read
	for i, token := range o.tokens {
		if o.shared[i] >= len(states) {
			continue
		}
		text := o.Bytes(token)
		for states = states[:o.shared[i]+1]; len(states) <= len(text); {
			next, ok, err := m.grammar.machine.Feed(states[len(states)-1], text[len(states)-1:len(states)])
			if err != nil {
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
	for _, stop := range o.Stops() {
		if _, err := m.Advance(stop); err == nil {
			words[stop/32] |= 1 << (stop % 32)
		}
	}
	return words
}

// A comparison holds one output to the oracle under compilers with caches on, tiny and off.
type comparison struct {
	*oracle
	compilers []*Compiler
	checked   map[jsonmachine.State]bool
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
	c.checked = map[jsonmachine.State]bool{}
	return starts, nil
}

// follow compares the masks along the tokens that pick chooses, until it returns a negative one or one is refused.
func (c *comparison) follow(t *testing.T, name string, starts []Matcher, pick func(allowed *mask.Mask) int32) {
	t.Helper()
	matchers, got := slices.Clone(starts), make([]uint32, mask.Words(c.Size()))
	for text := []byte{}; !matchers[0].Finished(); {
		var want []uint32
		if !c.checked[matchers[0].state] {
			c.checked[matchers[0].state], want = true, c.mask(t, matchers[0])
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
	`{"type": "array", "prefixItems": [{"type": "number"}], "contains": {"type": "string"}, "minContains": 2, "maxContains": 2, "maxItems": 4}`,
	`{"type": "array", "items": {"type": "string", "minLength": 3, "maxLength": 5}}`,
	`{"type": "array", "items": {"type": "string", "minLength": 60, "maxLength": 300}}`,
	`{"type": "array", "items": {"type": "string", "pattern": "^(ab|é😀|\\n\")+$", "minLength": 3, "maxLength": 7}}`,
	`{"type": "array", "items": {"type": "string", "pattern": "^(?!.*aa)[^b]*\\bid"}}`,
	`{"type": "array", "items": {"anyOf": [{"type": "string", "format": "date-time"}, {"type": "string", "format": "email"}, {"enum": ["2024", "a@"]}]}}`,
	`{"type": "array", "items": {"anyOf": [{"type": "integer", "multipleOf": 7}, {"type": "number", "exclusiveMinimum": 0.5, "maximum": 12}]}}`,
}

func TestMasksEqualTheOracle(t *testing.T) {
	v := withLongTokens(t, testvocab.Small())
	c := newComparison(v, 0, 64<<10, 1)
	random := rand.New(rand.NewPCG(1, 1))
	for _, schema := range awkwardSchemas {
		for _, options := range []Options{{}, {Order: AnyOrder, Whitespace: CompactWhitespace}, {Whitespace: SpacedWhitespace}} {
			starts, err := c.compile(Spec{JSONSchema, schema, options})
			if err != nil {
				t.Fatalf("%s: %v", schema, err)
			}
			for range 4 {
				c.follow(t, schema, starts, wander(v, random, 40, `{}[],:"ab1`))
			}
		}
	}
	t.Logf("%d states", c.states)
}

// withLongTokens adds tokens that span two keys or items, which no real tokenizer has but any may.
func withLongTokens(t *testing.T, v *vocab.Vocabulary) *vocab.Vocabulary {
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
	longer, err := vocab.New(append(tokens, []byte("1,1"), []byte("1,1,"), []byte("1,1.0]")), control, v.Stops())
	if err != nil {
		t.Fatal(err)
	}
	return longer
}

func TestCorpusMasksEqualTheOracle(t *testing.T) {
	states := 20_000
	if testing.Short() {
		states = 1_000
	}
	for seed, name := range testvocab.CorpusNames {
		t.Run(name, func(t *testing.T) {
			v := testvocab.Corpus(t, name)
			t.Parallel()
			files, err := filepath.Glob(filepath.Join(os.Getenv("LOGITGATE_CORPORA"), "maskbench", "*.json"))
			if err != nil {
				t.Fatal(err)
			}
			c := newComparison(v, 0, 8<<20)
			random := rand.New(rand.NewPCG(2, uint64(seed)))
			schemas := 0
			for ; c.states < states; schemas++ {
				file := files[random.IntN(len(files))]
				schema, instance := readMaskBench(t, file)
				if schemas%8 == 0 {
					file = awkwardSchemas[schemas/8%len(awkwardSchemas)]
					schema, instance = file, ""
				}
				starts, err := c.compile(Spec{JSONSchema, schema, Options{Order: Order(random.IntN(2))}})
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
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	document, err := jsonvalue.Parse(string(text))
	if err != nil {
		t.Fatal(err)
	}
	if tests := document.Get("tests"); tests != nil && len(tests.Items) > 0 {
		instance = string(jsonvalue.AppendPython(nil, tests.Items[0].Get("data")))
	}
	return string(jsonvalue.AppendPython(nil, document.Get("schema"))), instance
}

package grammar

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"logitgate/grammar/internal/lowered/style"
	"logitgate/internal/testkit/testvocab"
	"logitgate/internal/testkit/validator"
	"logitgate/mask"
	"logitgate/vocab"
)

// styleVocabulary has tokens that cross each kind of border in the styles, and special tokens for parts of their markup.
func styleVocabulary(t *testing.T) *vocab.Vocabulary {
	small := testvocab.Small()
	var tokens [][]byte
	var control []int32
	for token := range int32(small.Size()) {
		tokens = append(tokens, small.Bytes(token))
		if small.IsControl(token) {
			control = append(control, token)
		}
	}
	for _, marker := range []string{`<|"|>`, "｜DSML｜", "<|open|>", "<|sep|>", "<|close|>", "]<]minimax[>[", "<arg_key>", "</arg_value>"} {
		control = append(control, int32(len(tokens)))
		tokens = append(tokens, []byte(marker))
	}
	crossing := strings.Fields(`a< a</ 1< ]< "]</ a> a>a b>1 >a >[" ><  ></ a"> "> a: a:1,a a:1,b: b:[],a: :[], :{}, a=1,a a=1,b= a=' ='a' a',
		a') 1) ') ]) ', '] ['a','a' '\' \'a' \n\n \x00 a\n True False None ue) parameter param value arg_ name type string argument item cofl`)
	crossing = append(crossing, ">\n", ">\n\n", ">\na", "\n<", "\n</", "a\n</", ">\n<", "\n)", "\n\n)", "1\n", ", a", " a=", " <", "\r<")
	for _, name := range style.Names() {
		for _, markup := range style.Find(name).Markup() {
			for piece := range strings.SplitSeq(strings.NewReplacer(style.Type, style.Key, style.Blanks, style.Key, style.Space, style.Key).Replace(markup), style.Key) {
				crossing = append(crossing, piece, "a"+piece, piece+"a", piece+")")
			}
		}
	}
	slices.Sort(crossing)
	for _, text := range slices.Compact(crossing) {
		if !slices.ContainsFunc(tokens, func(known []byte) bool { return string(known) == text }) && text != "" {
			tokens = append(tokens, []byte(text))
		}
	}
	v, err := vocab.New(tokens, control, small.Stops())
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// styledSpec returns a spec for the objects of a schema in a style, with a parenthesis after them.
func styledSpec(name, schema string, options Options) Spec {
	tag := `{"type": "tag", "begin": "", "content": ` + inStyle(name, schema, "") + `, "end": ")"}`
	return Spec{Kind: StructuralTag, Text: tag, Options: options}
}

// typedSchemas name the type of each value, which parsers need.
var typedSchemas = []string{
	`{"type": "object", "required": ["a", "b"], "properties": {"a": {"type": "string", "minLength": 1, "maxLength": 3}, "b": {"type": ["boolean", "null"]},
		"ab": {"type": "string", "enum": ["\n", "a\n", " a", "<", "</parameter>", "a'\"\\", "5", "\u0000"]}, "a b": {"type": "number", "maximum": 5}}}`,
	`{"type": "object", "required": ["a"], "properties": {"a": {"type": ["string", "integer"], "minimum": 20, "maxLength": 2},
		"b": {"type": ["string", "boolean", "null"], "pattern": "^[a0-9\\n]{0,2}$"}, "id": {"type": ["string", "array"], "minLength": 1, "items": {"type": "null"}}}}`,
	`{"type": "object", "minProperties": 3, "propertyNames": {"pattern": "^[ab<>:]{1,2}$"}, "additionalProperties": {"type": "string", "maxLength": 1}}`,
	`{"type": "object", "properties": {"a": {"type": "integer"}}, "additionalProperties": {"type": "array", "maxItems": 0}}`,
	`{"type": "object", "minProperties": 2, "properties": {
		"a": {"type": "array", "items": {"type": "string", "pattern": "^[a\\n']?$"}, "uniqueItems": true, "minItems": 2},
		"b": {"type": "array", "items": {"type": "integer", "minimum": 0, "maximum": 11}, "uniqueItems": true},
		"id": {"type": "object", "additionalProperties": {"type": "object", "properties": {"a": {"type": "boolean"}}}, "minProperties": 1}}}`,
	`{"type": "object", "required": ["a"], "properties": {
		"a": {"type": "array", "uniqueItems": true, "minItems": 3, "items": {"type": "object", "required": ["a"],
			"properties": {"a": {"type": ["string", "integer"], "pattern": "^[a1]?$", "minimum": 1, "maximum": 1}, "b": {"type": "boolean"}}}},
		"b": {"type": "array", "uniqueItems": true, "items": {"type": "array", "maxItems": 1, "items": {"type": "string"}}}}}`,
	`{"type": "object", "required": ["a"], "properties": {"a": {"type": "string"}, "b": {"type": "string", "pattern": "^(<|/p|\\n|é😀)+$", "minLength": 2, "maxLength": 70}}}`,
}

const styleHint = "{}[],:\"'ab1<>/=)\n"

func TestStyledMasksEqualTheOracle(t *testing.T) {
	v := styleVocabulary(t)
	c := newComparison(v, 0, 64<<10)
	random := rand.New(rand.NewPCG(3, 3))
	for i, name := range style.Names() {
		schemas := slices.Clone(typedSchemas)
		for j, schema := range awkwardSchemas {
			if (i+j)%byLength(8, 2) == 0 {
				schemas = append(schemas, onlyK(schema), schema)
			}
		}
		for j, schema := range schemas {
			options := Options{Order: AnyOrder, OpenObjects: j >= len(typedSchemas), Whitespace: Whitespace((i + j) % 3)}
			spec := styledSpec(name, schema, options)
			starts, err := c.compile(spec)
			if e, ok := errors.AsType[*Error](err); ok && e.Cause == Unsatisfiable && j >= len(typedSchemas) { // it has no object
				continue
			} else if err != nil {
				t.Fatalf("%s: %v", spec.Text, err)
			}
			c.follow(t, spec.Text, starts, hurry(v, random, byLength(25, 60)))
		}
	}
	t.Logf("%d states", c.states)
}

// These have no tiny caches beside them: in those, a style's masks would pass the limit on work.
func TestStyledMasksOfManyReadingsEqualTheOracle(t *testing.T) {
	v := styleVocabulary(t)
	c := newComparison(v, 0)
	random := rand.New(rand.NewPCG(3, 4))
	for i, name := range style.Names() {
		spec := styledSpec(name, onlyK(manyReadings[2]), Options{})
		if keys := i % 3; keys < 2 {
			spec = styledSpec(name, manyReadings[keys], Options{Order: AnyOrder, OpenObjects: true})
		}
		starts, err := c.compile(spec)
		if err != nil {
			t.Fatalf("%s: %v", spec.Text, err)
		}
		c.follow(t, spec.Text, starts, hurry(v, random, byLength(15, 40)))
	}
}

// hurry is wander that also favours long tokens where few are allowed, so that it gets through markup.
func hurry(v *vocab.Vocabulary, random *rand.Rand, steps int) func(*mask.Mask) int32 {
	pick := wander(v, random, steps, styleHint)
	return func(allowed *mask.Mask) int32 {
		token := pick(allowed)
		if token < 0 || random.IntN(3) == 0 {
			return token
		}
		tokens := slices.DeleteFunc(allowed.AppendTokens(nil), func(token int32) bool { return len(bytes.TrimSpace(v.Bytes(token))) == 0 })
		if 0 < len(tokens) && len(tokens) < 30 {
			return slices.MaxFunc(tokens, func(a, b int32) int { return len(v.Bytes(a)) - len(v.Bytes(b)) })
		}
		return token
	}
}

// Each output is finished by a token budget, and is read back by a parser, and by the positions that receipts use.
func TestStyledOutputsAreReadBackValid(t *testing.T) {
	v := styleVocabulary(t)
	c := NewCompiler(v, 0)
	random := rand.New(rand.NewPCG(4, 4))
	for _, name := range style.Names() {
		for _, schema := range typedSchemas {
			g := mustCompile(t, c, styledSpec(name, schema, Options{Order: AnyOrder}))
			judge, err := validator.Compile(schema)
			if err != nil {
				t.Fatal(err)
			}
			least := within(t, g.Start(), 1000).Needed()
			for range byLength(3, 12) {
				text, transcript := finishedOutput(t, g, least+random.IntN(30), hurry(v, random, 1000))
				arguments, err := readBack(name, strings.TrimSuffix(text, ")"), schema)
				if err == nil {
					err = judge.Validate(arguments)
				}
				if err != nil {
					t.Fatalf("%s: %q is read as %s: %v", name, text, arguments, err)
				}
				if err := judge.Validate(transcript); err != nil && arguments != "{}" {
					t.Fatalf("%s: the positions of %q spell %s: %v", name, text, transcript, err)
				}
			}
		}
	}
}

func TestNoStyleHasADeadEnd(t *testing.T) {
	v := styleVocabulary(t)
	c := NewCompiler(v, 0)
	random := rand.New(rand.NewPCG(5, 5))
	for _, name := range style.Names() {
		for _, schema := range append([]string{onlyK(`{"type": "integer"}`), onlyK(`{"const": []}`)}, typedSchemas...) {
			g := mustCompile(t, c, styledSpec(name, schema, Options{Order: AnyOrder}))
			for range byLength(1, 3) {
				m, pick, text := g.Start(), hurry(v, random, 50), ""
				for token := pick(maskOf(t, m)); token >= 0 && !m.Accepting(); token = pick(maskOf(t, m)) {
					// A blank is the likeliest byte to be taken where nothing can follow it.
					for _, tried := range []int32{' ', '\n', token} {
						if next, err := m.Advance(tried); err == nil && !hasEnding(next) {
							t.Fatalf("%s: nothing can follow %q", name, text+string(v.Bytes(tried)))
						}
					}
					m, _ = m.Advance(token)
					text += string(v.Bytes(token))
				}
			}
		}
	}
}

func hasEnding(m Matcher) bool {
	_, err := m.Within(1000)
	return err == nil
}

// finishedOutput returns an output of at most so many tokens, and the JSON that its positions describe.
func finishedOutput(t *testing.T, g *Grammar, tokens int, pick func(*mask.Mask) int32) (text, transcript string) {
	t.Helper()
	v := g.compiler.vocabulary
	m, p := within(t, g.Start(), tokens), g.Start().JSONPosition()
	for ; !m.Finished(); tokens-- {
		allowed := maskOf(t, m)
		if tokens == 0 || allowed.Count() == 0 {
			t.Fatalf("%q is not finished, with %d tokens left", text, tokens)
		}
		token := pick(allowed)
		var err error
		if m, err = m.Advance(token); err != nil {
			t.Fatalf("%q, then %q: %v", text, v.Bytes(token), err)
		}
		if !m.Finished() {
			text += string(v.Bytes(token))
		}
		p, err = p.Advance(token, func(b JSONByte) {
			if b.Role != NotJSON {
				transcript += string([]byte{b.Byte})
			}
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return text, transcript
}

func TestAMarkersTokenIsMarkupAndNotText(t *testing.T) {
	v := styleVocabulary(t)
	c := NewCompiler(v, 0)
	marker, _ := v.Added("｜DSML｜")
	start := mustCompile(t, c, styledSpec("deepseek_xml", twoKeys, Options{})).Start()
	const opened = `<｜DSML｜parameter name="s" string="true">`
	for text, want := range map[string]bool{"": false, "<": true, opened: false, opened + "<": false, opened + "</": true} {
		m, _ := start.AfterText([]byte(text))
		if _, err := m.Advance(marker); maskOf(t, m).Has(marker) != want || (err == nil) != want {
			t.Errorf("after %q, the token is not judged %v", text, want)
		}
	}
}

func TestALongestLengthCostsNothingInAStyle(t *testing.T) {
	workOf := func(spec Spec, before string) int {
		m, _ := mustCompile(t, NewCompiler(testvocab.Small(), 0), spec).Start().AfterText([]byte(before))
		var meter Meter
		for i := range 1000 {
			if i == 10 { // by now the leaf has its summary
				meter.Reset(1 << 40)
				m = m.Metered(&meter)
			}
			maskOf(t, m)
			m, _ = m.Advance('a')
		}
		return meter.Spent()
	}
	schema := onlyK(`{"type": "string", "maxLength": 100000}`)
	asJSON := workOf(styledSpec("json", schema, Options{}), `{"k":"`)
	for name, before := range map[string]string{"qwen_xml": "<parameter=k>\n", "gemma": `{k:<|"|>`, "pythonic": "k='"} {
		if got := workOf(styledSpec(name, schema, Options{}), before); got > 3*asJSON/2 {
			t.Errorf("%s takes %d units of work, and JSON %d", name, got, asJSON)
		}
	}
}

func ExampleJSONPosition_styles() {
	tag := inStyle("qwen_xml", twoKeys, "")
	source, _ := Parse(Spec{Kind: StructuralTag, Text: tag})
	g, _ := NewCompiler(testvocab.Small(), 0).Compile(source)
	p := g.Start().JSONPosition()
	for _, b := range []byte("<parameter=s>\n\"a\"\n</parameter>\n<parameter=n>\n[1, 2]\n</parameter>") {
		p, _ = p.Advance(int32(b), func(b JSONByte) { fmt.Printf("%c", b.Byte) })
	}
	// Output: {"s":"\"a\"","n":[1, 2]
}

// Near the limit an ending writes more keys, which must differ from the one in progress.
func TestMissingKeysFitABudgetInEveryStyle(t *testing.T) {
	const schema = `{"type": "object", "additionalProperties": {"type": "integer"}, "minProperties": 3}`
	v := styleVocabulary(t)
	c := NewCompiler(v, 0)
	random := rand.New(rand.NewPCG(6, 6))
	judge, err := validator.Compile(schema)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range style.Names() {
		g := mustCompile(t, c, styledSpec(name, schema, Options{}))
		least := within(t, g.Start(), 1000).Needed()
		for range byLength(1, 3) {
			text, transcript := finishedOutput(t, g, least+random.IntN(8), hurry(v, random, 1000))
			if err := judge.Validate(transcript); err != nil {
				t.Errorf("%s: %q spells %s: %v", name, text, transcript, err)
			}
		}
	}
}

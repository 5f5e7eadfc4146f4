package grammar

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"logitgate/grammar/internal/lowered/style"
	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/testkit/testvocab"
	"logitgate/vocab"
)

// A costlyEndings makes random specs whose endings differ much in length.
type costlyEndings struct{ *rand.Rand }

func (g costlyEndings) oneOf(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g costlyEndings) text() string {
	return g.oneOf(`"minLength": 0`, `"minLength": 9`, `"maxLength": 2`, `"pattern": "^(a|b{25})+$"`, `"pattern": "^[a-c]{1,3}$"`,
		`"pattern": "^日*本$"`, `"pattern": "^(?!a)\\n*.$"`, `"pattern": "^(ab)+$", "minLength": 5`)
}

func (g costlyEndings) scalar() string {
	return g.oneOf(`{"type": "string", `+g.text()+`}`, `{"type": "string", `+g.text()+`}`, `{"type": "integer"}`,
		`{"type": "number", "minimum": 100000}`, `{"type": "integer", "minimum": -3, "maximum": 11}`,
		`{"enum": ["a", "b", "ab", "the quick brown fox", 1, 250, null, true, false]}`)
}

func (g costlyEndings) schema(depth int) string {
	if depth == 0 {
		return g.scalar()
	}
	inner := func() string { return g.schema(g.IntN(depth)) }
	switch g.IntN(8) {
	case 6:
		return fmt.Sprintf(`{"type": "array", "uniqueItems": true, "minItems": %d, "items": %s}`, g.IntN(2), g.schema(depth-1))
	case 0:
		return fmt.Sprintf(`{"type": "array", "uniqueItems": true, "minItems": %d, "items": %s}`, g.IntN(9), g.scalar())
	case 1:
		return fmt.Sprintf(`{"type": "array", "minItems": %d, "prefixItems": [%s], "items": %s}`, g.IntN(4), inner(), inner())
	case 2:
		return fmt.Sprintf(`{"type": "array", "contains": %s, "minContains": %d}`, inner(), g.IntN(4))
	case 3:
		return fmt.Sprintf(`{"type": "object", "minProperties": %d, "propertyNames": {%s}, "additionalProperties": %s}`, g.IntN(7), g.text(), inner())
	case 4:
		return fmt.Sprintf(`{"anyOf": [%s, %s]}`, inner(), inner())
	case 5:
		return fmt.Sprintf(`{"type": "object", "required": ["a", "b"], "properties": {"a": {"anyOf": [{"$ref": "#"}, %s]}, "b": %s}}`, inner(), inner())
	}
	return fmt.Sprintf(`{"type": "object", "properties": {"a": %s, "b": %s, "hello world": %s}, "additionalProperties": %s, %s}`,
		inner(), inner(), inner(), g.oneOf("true", "false"),
		g.oneOf(`"required": ["b"]`, `"minProperties": 2`, `"minProperties": 5`, `"dependentRequired": {"a": ["hello world"]}`))
}

func (g costlyEndings) rules() string {
	part := func() string {
		return g.oneOf(`"("`, `"["`, `"a"`, `")))))"`, `"日本"`, `/[a-z]*/`, `/a|b{20}/`, "start", "x", "y", "x?", "y*", "value")
	}
	var text strings.Builder
	for _, name := range []string{"start", "x", "y"} {
		fmt.Fprintf(&text, "%s: %s %s %s \";\" | %s \",\" %s | \"{\"\n", name, g.oneOf(`"("`, `"["`, part()), part(), part(), g.oneOf(`"a"`, name), part())
	}
	return text.String() + "value: %json " + g.schema(1)
}

// eachRandomGrammar visits schemas and grammars in turn, and skips those that are refused.
func eachRandomGrammar(t *testing.T, c *Compiler, visit func(Spec, *Grammar, *rand.Rand)) {
	t.Helper()
	count, compiled := byLength(72, 600), 0
	for seed := range count {
		g := costlyEndings{rand.New(rand.NewPCG(uint64(seed), 7))}
		spec := Spec{Kind: JSONSchema, Text: g.schema(1 + seed%3), Options: Options{Order: Order(1 + g.IntN(3)), Whitespace: Whitespace(g.IntN(3))}}
		if seed%4 == 3 {
			spec = Spec{Kind: Lark, Text: g.rules()}
		}
		if names := style.Names(); seed%4 == 2 {
			spec = styledSpec(names[seed/4%len(names)], onlyK(spec.Text), spec.Options)
		}
		source, err := Parse(spec)
		if err != nil {
			t.Fatalf("%s: %v", spec.Text, err)
		}
		if grammar, err := c.Compile(source); err == nil {
			compiled++
			visit(spec, grammar, g.Rand)
		}
	}
	if compiled < count*3/4 {
		t.Errorf("only %d of %d specs compile", compiled, count)
	}
}

// checkCeilings walks a grammar, and holds the ceiling of each state to the bytes of the endings after its tokens.
// It returns whether the grammar has a ceiling at its start.
func checkCeilings(t *testing.T, v *vocab.Vocabulary, spec Spec, g *Grammar, random *rand.Rand) bool {
	t.Helper()
	p, err := g.plannerAvoiding(nil, work.NewCall())
	if err != nil {
		t.Fatalf("%s: %v", spec.Text, err)
	}
	m, text := g.Start(), []byte{}
	for pick := wander(v, random, 30, spec.Text); !m.Finished() && len(text) < 150; {
		ceiling, _ := p.ceiling(m.state, work.NewCall())
		if ceiling == witness.Never {
			return len(text) > 0
		}
		allowed := maskOf(t, m)
		tokens := allowed.AppendTokens(nil)
		random.Shuffle(len(tokens), func(i, j int) { tokens[i], tokens[j] = tokens[j], tokens[i] })
		for _, token := range tokens[:min(len(tokens), 12)] {
			next, _ := m.Advance(token)
			w, err := p.from(next.state, work.NewCall())
			if err != nil || w.Tokens == witness.Never {
				t.Fatalf("%s: no ending after %q and %q: %v", spec.Text, text, v.Bytes(token), err)
			}
			var ending []byte
			for ; w.Tokens > 0; w = w.Rest {
				ending = append(ending, v.Bytes(w.First)...)
			}
			if len(ending) > int(ceiling) {
				t.Fatalf("%s: after %q and %q the ending %q is above the ceiling of %d", spec.Text, text, v.Bytes(token), ending, ceiling)
			}
		}
		token := pick(allowed)
		if token < 0 {
			break
		}
		m, _ = m.Advance(token)
		text = append(text, v.Bytes(token)...)
	}
	return true
}

func TestCeilingsBoundTheEndings(t *testing.T) {
	v := testvocab.Small()
	c := NewCompiler(v, 0)
	var all, bounded int
	check := func(spec Spec, g *Grammar, random *rand.Rand) {
		all++
		if checkCeilings(t, v, spec, g, random) {
			bounded++
		}
	}
	for i, spec := range budgetSpecs() {
		check(spec, mustCompile(t, c, spec), rand.New(rand.NewPCG(uint64(i), 2)))
	}
	eachRandomGrammar(t, c, check)
	if bounded < all*4/5 {
		t.Errorf("only %d of %d grammars have a ceiling", bounded, all)
	}
}

func TestAFarBudgetGivesThePlainMasksOfRandomSpecs(t *testing.T) {
	v := testvocab.Small()
	eachRandomGrammar(t, NewCompiler(v, 0), func(spec Spec, g *Grammar, random *rand.Rand) {
		free, m := g.Start(), within(t, g.Start(), 8000)
		pick := wander(v, random, 30, spec.Text)
		for step := 0; step < 40 && !m.Finished(); step++ {
			allowed := maskOf(t, m)
			if allowed.ID() != maskOf(t, free).ID() || m.ForceClosed() {
				t.Fatalf("%s: at token %d the budget leaves %d tokens of %d", spec.Text, step, allowed.Count(), maskOf(t, free).Count())
			}
			token := pick(allowed)
			if token < 0 {
				break
			}
			free, _ = free.Advance(token)
			m, _ = m.Advance(token)
		}
	})
}

// The budgets go from the least to above the ceiling. The second compiler forgets all the time, and must agree.
func TestRandomSpecsEndWithinTheirBudget(t *testing.T) {
	v := testvocab.Small()
	cramped := NewCompiler(v, 1<<20)
	eachRandomGrammar(t, NewCompiler(v, 0), func(spec Spec, g *Grammar, random *rand.Rand) {
		left := within(t, g.Start(), 8000).Needed() + random.IntN(1<<random.IntN(8))
		free, m, replayed := g.Start(), within(t, g.Start(), left), within(t, mustCompile(t, cramped, spec).Start(), left)
		for pick := wander(v, random, 1000, spec.Text); !m.Finished(); left-- {
			allowed := maskOf(t, m)
			if left == 0 || allowed.Count() == 0 || allowed.ID() != maskOf(t, replayed).ID() || m.ForceClosed() != replayed.ForceClosed() {
				t.Fatalf("%s: with %d tokens left, the mask has %d, and %d in a replay", spec.Text, left, allowed.Count(), maskOf(t, replayed).Count())
			}
			if random.IntN(16) == 0 && left < 40 {
				checkEveryToken(t, m, left)
			}
			token := pick(allowed)
			var err error
			if free, err = free.Advance(token); err != nil {
				t.Fatalf("%s: %v", spec.Text, err)
			}
			m, _ = m.Advance(token)
			replayed, _ = replayed.Advance(token)
		}
	})
}

package grammar

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/cfg/cfgtest"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/mask"
	"logitgate/vocab"
)

// tangledBytes are those of the grammars that tangledRules makes.
const tangledBytes = "ab *()"

// tangledRules makes a random grammar that is rich in runs, adjacent words, operators and recursion at either end.
func tangledRules(random *rand.Rand) string {
	oneOf := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	names := []string{"root", "x", "y"}
	text := func() string {
		return oneOf(`"a"`, `"b"`, `"ab"`, `[ab]+`, `[a *]+`, `"*"`, `"**"`, `" "`, `"("`, `")"`)
	}
	gap := func() string { return oneOf(``, `" "?`, `" "*`, `"a"*`) }
	var choice func(self string, depth int) string
	choice = func(self string, depth int) string {
		rule := oneOf(self, self, oneOf(names...))
		switch random.IntN(7 + 3*min(depth, 1)) {
		case 0:
			return text()
		case 1:
			return fmt.Sprintf(oneOf(`"(" %s ")"`, `"(" %s* ")"`, `"*" %s "*"`, `"**" %s "**"`), rule)
		case 2:
			return self + " " + oneOf("", gap(), text(), text()) + " " + rule
		case 3:
			return text() + " " + rule + oneOf("", "?") + " " + gap()
		case 4:
			return rule + " " + text()
		case 5:
			return gap() + " " + oneOf(names...) + " " + gap()
		case 6:
			return `"(" ` + rule + ` (")" ` + self + `)?`
		}
		group := "(" + text() + " | " + choice(self, depth-1) + " | " + choice(self, depth-1) + ")"
		return "(" + gap() + " " + group + " " + gap() + ")" + oneOf("+", "+", "*", "?", "{2,}", "{1,3}")
	}
	var rules strings.Builder
	for _, name := range names {
		fmt.Fprintf(&rules, "%s ::= %s | %s | %s\n", name, choice(name, 2), choice(name, 1), oneOf(text(), text(), `""`))
	}
	return rules.String()
}

// tangledVocabulary has every byte and every pair of tangledBytes, and long tokens that cross many terminals.
func tangledVocabulary(t *testing.T) *vocab.Vocabulary {
	var tokens [][]byte
	for b := range 256 {
		tokens = append(tokens, []byte{byte(b)})
	}
	random := rand.New(rand.NewPCG(3, 3))
	for _, first := range tangledBytes {
		for _, second := range tangledBytes {
			tokens = append(tokens, fmt.Appendf(nil, "%c%c", first, second))
			tokens = append(tokens, fmt.Appendf(nil, "%s%c", strings.Repeat(string(first), 3+random.IntN(9)), second))
			tokens = append(tokens, fmt.Appendf(nil, "a%s", strings.Repeat(string(first)+string(second), 1+random.IntN(5))))
		}
	}
	v, err := vocab.New(append(tokens, []byte("<stop>")), nil, []int32{int32(len(tokens))})
	if err != nil {
		t.Fatal(err)
	}
	return v
}

// derive returns a text that a node is likely to match. It cuts corners once the fuel is spent.
func derive(b *cfg.Builder, n *cfg.Node, random *rand.Rand, fuel *int) (text string) {
	*fuel--
	parts := n.Parts
	switch {
	case n.Op == cfg.OpText:
		candidates := []string{"a", "b", "ab", " ", "*", "**", "(", ")", ""}
		for _, i := range random.Perm(len(candidates)) {
			if b.Exprs.Matches(n.Text, candidates[i]) {
				return candidates[i]
			}
		}
	case *fuel < -200:
		return ""
	case n.Op == cfg.OpChoice && *fuel < 0:
		parts = parts[len(parts)-1:]
	case n.Op == cfg.OpChoice:
		parts = parts[random.IntN(len(parts)):][:1]
	case n.Op == cfg.OpRepeat:
		parts = nil
		for range min(n.Min+random.IntN(min(max(*fuel, 1), 3)), n.Max) {
			parts = append(parts, n.Parts[0])
		}
	}
	for _, part := range parts {
		text += derive(b, part, random, fuel)
	}
	return text
}

// affordableWalk returns the tokens that pick chooses, and whether it got to their end. Many tangled grammars have
// readings that really differ, and it stops where those grow costly.
func affordableWalk(m Matcher, pick func(*mask.Mask) int32) (tokens []int32, isWhole bool) {
	var meter Meter
	meter.Reset(StepWork / 4)
	for m = m.Metered(&meter); !m.Finished(); {
		allowed, err := m.Mask()
		if err != nil {
			return tokens, false
		}
		token := pick(allowed)
		if token < 0 {
			break
		}
		tokens = append(tokens, token)
		m, err = m.Advance(token)
		if err != nil {
			return tokens, false
		}
	}
	return tokens, true
}

// The recogniser reads the rules as they were written. Derived texts show a language that has shrunk, and changed
// texts and walks one that has grown. Each state of checkCeilings has an ending, so none is a dead end.
func TestTangledGrammarsKeepTheirLanguage(t *testing.T) {
	const longest = 20
	v := tangledVocabulary(t)
	c := newComparison(v, 0, 4<<20)
	b := &cfg.Builder{Exprs: regular.NewStore(16 << 20), Vocabulary: v}
	verdicts := map[bool]int{}
	seeds, wholeWalks := byLength(20, 160), 0
	for seed := range seeds {
		random := rand.New(rand.NewPCG(uint64(seed), 11))
		spec := Spec{Kind: GBNF, Text: tangledRules(random)}
		starts, err := c.compile(spec)
		if err != nil {
			t.Fatalf("%s: %v", spec.Text, err)
		}
		source, _ := Parse(spec)
		root, _ := source.lower(b)
		check := func(text string) {
			text = text[:min(len(text), longest)]
			want := cfgtest.Accepts(b, root, text)
			verdicts[want]++
			m := starts[0]
			if alive, err := m.feed([]byte(text)); err != nil || (alive && m.Accepting()) != want {
				t.Fatalf("%sthe verdict on %q is not %v: %v", spec.Text, text, want, err)
			}
		}
		for range 10 {
			text := derive(b, root, random, new(random.IntN(80)))
			check(text)
			at := random.IntN(len(text) + 1)
			check(text[:at] + string(tangledBytes[random.IntN(len(tangledBytes))]) + text[min(at+random.IntN(2), len(text)):])
		}
		tokens, isWhole := affordableWalk(mustCompile(t, NewCompiler(v, 0), spec).Start(), wander(v, random, 8, tangledBytes))
		if len(tokens) > 0 {
			c.follow(t, spec.Text, starts, replay(tokens[:len(tokens)-1]))
		}
		walked := ""
		for _, token := range tokens {
			check(walked)
			walked += string(v.Bytes(token))
		}
		if isWhole {
			wholeWalks++
			checkCeilings(t, v, spec, starts[0].grammar, random)
		}
	}
	if wholeWalks < seeds/4 {
		t.Errorf("only %d of %d grammars were walked", wholeWalks, seeds)
	}
	if min(verdicts[true], verdicts[false]) < (verdicts[true]+verdicts[false])/8 {
		t.Errorf("the verdicts are one-sided: %v", verdicts)
	}
}

package ebnf_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"logitgate/grammar"
	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/cfg/cfgtest"
	"logitgate/grammar/internal/regex/regular"
	"logitgate/vocab"
)

const (
	ruleCount = 3
	// Every text over the alphabet up to this length is tried.
	alphabet, maxLength = "ab ", 4
)

// A piece is one part of a grammar, written three ways, of which the node owes nothing to the front ends.
type piece struct {
	gbnf, lark string
	node       *cfg.Node
}

type generator struct {
	*rand.Rand
	exprs *regular.Store
	rules [ruleCount]*cfg.Node
	gap   *cfg.Node // before each terminal, where the Lark front end has it after

	spelled bool // no terminal is longer than a letter, so that Lark's longest match changes nothing
}

func (g generator) terminal(gbnf, lark string, expr *regular.Expr) piece {
	return piece{"gap " + gbnf, lark, cfg.Sequence(g.gap, cfg.Text(expr))}
}

func (g generator) piece(depth int) piece {
	switch kind := g.IntN(3 + 4*min(depth, 1)); kind {
	case 0:
		word := []string{"a", "b", "ab", "aa", ""}[g.IntN(5)]
		if g.spelled {
			word = word[max(len(word)-1, 0):]
		}
		return g.terminal(`"`+word+`"`, `"`+word+`"`, g.exprs.Literal(word))
	case 1:
		last := 'a' + g.Int32N(2)
		if g.spelled {
			class := fmt.Sprintf("[a-%c]", last)
			return g.terminal(class, "/"+class+"/", g.exprs.Class(regular.Range{Lo: 'a', Hi: last}))
		}
		run := fmt.Sprintf("[a-%c]+", last)
		return g.terminal(run, "/"+run+"/", g.exprs.Repeat(g.exprs.Class(regular.Range{Lo: 'a', Hi: last}), 1, cfg.Unbounded))
	case 2:
		i := g.IntN(ruleCount)
		return piece{fmt.Sprint("r", i), fmt.Sprint("r", i), g.rules[i]}
	case 3:
		part, least := g.piece(depth-1), g.IntN(3)
		most, counts := cfg.Unbounded, fmt.Sprintf("{%d,}", least)
		if g.IntN(2) == 0 {
			most = least + g.IntN(3)
			counts = fmt.Sprintf("{%d,%d}", least, most)
		}
		return piece{"(" + part.gbnf + ")" + counts, "(" + part.lark + ")" + counts, cfg.Repeat(part.node, least, most)}
	default:
		a, b := g.piece(depth-1), g.piece(depth-1)
		if kind == 4 || kind == 5 {
			return piece{"(" + a.gbnf + " | " + b.gbnf + ")", "(" + a.lark + " | " + b.lark + ")", cfg.Choice(a.node, b.node)}
		}
		return piece{a.gbnf + " " + b.gbnf, a.lark + " " + b.lark, cfg.Sequence(a.node, b.node)}
	}
}

func randomGrammar(random *rand.Rand, exprs *regular.Store, spelled bool) piece {
	g := generator{Rand: random, spelled: spelled, exprs: exprs, gap: cfg.Sequence()}
	whole := piece{gbnf: "root ::= r0 gap\ngap ::= ", lark: "start: r0\n"}
	if g.IntN(2) == 0 {
		g.gap = cfg.Repeat(cfg.Text(exprs.Literal(" ")), 0, cfg.Unbounded)
		whole.gbnf += `" "*`
		whole.lark += `%ignore " "`
	}
	for i := range g.rules {
		g.rules[i] = cfg.Rule()
	}
	for i, rule := range g.rules {
		body := g.piece(3)
		rule.Define(body.node)
		whole.gbnf += fmt.Sprintf("\nr%d ::= %s", i, body.gbnf)
		whole.lark += fmt.Sprintf("\nr%d: %s", i, body.lark)
	}
	whole.node = cfg.Sequence(g.rules[0], g.gap)
	return whole
}

// TestRandomGrammars compares the masks with the reference recogniser, on short texts and on random outputs.
func TestRandomGrammars(t *testing.T) {
	texts := []string{""}
	for i := 0; len(texts[i]) < maxLength; i++ {
		for _, c := range alphabet {
			texts = append(texts, texts[i]+string(c))
		}
	}
	// Each text is also one token, and so crosses symbols in every way. The place of the empty one is the stop token's.
	tokens := [][]byte{[]byte("<stop>")}
	for _, text := range texts[1:] {
		tokens = append(tokens, []byte(text))
	}
	v, err := vocab.New(tokens, nil, []int32{0})
	if err != nil {
		t.Fatal(err)
	}
	compiler, b := grammar.NewCompiler(v, 0), &cfg.Builder{Exprs: regular.NewStore(16 << 20)}
	seeds := uint64(200)
	if testing.Short() {
		seeds = 20
	}
	for seed := range seeds {
		random := rand.New(rand.NewPCG(seed, 0))
		spelled := seed%2 == 0
		whole := randomGrammar(random, b.Exprs, spelled)
		verdicts := map[string]bool{}
		valid := func(text string) bool {
			if _, known := verdicts[text]; !known {
				verdicts[text] = cfgtest.Accepts(b, whole.node, text)
			}
			return verdicts[text]
		}
		specs := []grammar.Spec{{Kind: grammar.GBNF, Text: whole.gbnf}}
		if spelled {
			specs = append(specs, grammar.Spec{Kind: grammar.Lark, Text: whole.lark})
		}
		for _, spec := range specs {
			if err := compare(compiler, spec, texts, valid, random); err != nil {
				t.Fatalf("seed %d: %v\n%s", seed, err, spec.Text)
			}
		}
	}
}

func compare(compiler *grammar.Compiler, spec grammar.Spec, texts []string, valid func(string) bool, random *rand.Rand) error {
	source, err := grammar.Parse(spec)
	if err != nil {
		return err
	}
	g, err := compiler.Compile(source)
	if refusal, ok := errors.AsType[*grammar.Error](err); err != nil && (!ok || refusal.Cause != grammar.Unsatisfiable) {
		return err
	}
	for token, text := range texts {
		var bytes []int32
		for _, c := range text {
			bytes = append(bytes, 1+int32(strings.IndexRune(alphabet, c)))
		}
		for _, path := range [][]int32{bytes, []int32{int32(token)}[:min(token, 1)]} {
			if accepted := g != nil && allows(g, append(path, 0)); accepted != valid(text) {
				return fmt.Errorf("the verdict on %q, as tokens %v, is %v", text, path, accepted)
			}
		}
	}
	if g == nil {
		return nil
	}
	const steps = 5
	m, text := g.Start(), ""
	for range steps {
		allowed, err := m.Mask()
		if err != nil || allowed.Count() == 0 {
			return fmt.Errorf("dead end after %q: %v", text, err)
		}
		token := random.Int32N(int32(len(texts)))
		for !allowed.Has(token) {
			token = random.Int32N(int32(len(texts)))
		}
		text += texts[token]
		if m, err = m.Advance(token); err != nil || m.Accepting() != valid(text) {
			return fmt.Errorf("the verdict on %q is wrong: %v", text, err)
		}
	}
	return nil
}

func allows(g *grammar.Grammar, tokens []int32) bool {
	m := g.Start()
	for _, token := range tokens {
		allowed, err := m.Mask()
		if err != nil || !allowed.Has(token) {
			return false
		}
		if m, err = m.Advance(token); err != nil {
			return false
		}
	}
	return true
}

package conformance

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/cli/casefile"
	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/testvocab"
	"logitgate/internal/testkit/validator"
	"logitgate/mask"
	"logitgate/vocab"
)

// ample is a budget that no test's output comes near.
const ample = 1 << 20

// A budgetTrial draws outputs under budgets, as a model with random logits would.
type budgetTrial struct {
	*vocab.Vocabulary
	*rand.Rand
}

func (b budgetTrial) draw(allowed *mask.Mask) int32 {
	if tokens, ok := allowed.Sparse(); ok {
		return tokens[b.IntN(len(tokens))]
	}
	for {
		if token := b.Int32N(int32(b.Size())); allowed.Has(token) {
			return token
		}
	}
}

// generate writes the wanted tokens for as long as the masks allow, and then random ones. The output must
// end within the budget, and satisfy the validator if there is one.
func (b budgetTrial) generate(g *grammar.Grammar, budget int, wanted []int32, oracle *validator.Schema) error {
	m, err := g.Start().Within(budget)
	var text []byte
	for ; err == nil && !m.Finished(); budget-- {
		var allowed *mask.Mask
		if allowed, err = m.Mask(); err != nil {
			break
		} else if budget == 0 || allowed.Count() == 0 {
			return fmt.Errorf("no end after %.300q, with %d tokens left", text, budget)
		}
		token := b.draw(allowed)
		if len(wanted) > 0 && allowed.Has(wanted[0]) {
			token, wanted = wanted[0], wanted[1:]
		} else {
			wanted = nil
		}
		if m, err = m.Advance(token); !m.Finished() {
			text = append(text, b.Bytes(token)...)
		}
	}
	if err == nil && oracle != nil {
		if err := oracle.Validate(string(text)); err != nil {
			return fmt.Errorf("invalid output %.300q: %.600s", text, err.Error())
		}
	}
	return err
}

// compareMasks follows tokens with an ample budget and without one, and returns how many masks it compared.
func compareMasks(g *grammar.Grammar, tokens []int32) (compared int, err error) {
	free := g.Start()
	m, err := free.Within(ample)
	for ; err == nil; compared++ {
		got, gotErr := m.Mask()
		want, wantErr := free.Mask()
		if gotErr != nil || wantErr != nil {
			return compared, errors.Join(gotErr, wantErr)
		}
		if got.ID() != want.ID() || m.ForceClosed() {
			return compared, fmt.Errorf("at token %d, an ample budget leaves %d tokens of %d", compared, got.Count(), want.Count())
		}
		if compared == len(tokens) || !want.Has(tokens[compared]) {
			return compared + 1, nil
		}
		free, _ = free.Advance(tokens[compared])
		m, err = m.Advance(tokens[compared])
	}
	return compared, err
}

func TestMaskBenchWithinBudgets(t *testing.T) {
	v := testvocab.Corpus(t, corpusTokenizer)
	compiler, trial := grammar.NewCompiler(v, 0), budgetTrial{v, rand.New(rand.NewPCG(1, 0))}
	var schemas, accepted, outputs, unchecked, masks int
	eachCase(t, corpus.MaskBench, grammar.Options{OpenObjects: true}, func(name string, c casefile.Case) {
		var shortest []int32
		for _, test := range c.Tests {
			if tokens, err := v.Encode(test.Text); err == nil && test.Valid && (shortest == nil || len(tokens) < len(shortest)) {
				shortest = tokens
			}
		}
		g, err := compile(compiler, c.Spec)
		if err != nil || shortest == nil {
			return
		}
		schemas++
		needed := len(shortest) + 1 // with its stop token
		if _, err := g.Start().Within(needed * 11 / 10); err != nil {
			t.Logf("%s: %v", name, err)
			return
		}
		accepted++
		oracle, err := validator.Compile(c.Spec.Text)
		if err != nil {
			unchecked++
		}
		// These two bounds keep the run to minutes. Past them a long output only repeats itself.
		const mostSlack, mostCompared = 24, 48
		for _, wanted := range [][]int32{nil, shortest} {
			budget := min(leastBudget(g)+trial.IntN(mostSlack), needed*11/10)
			if err := trial.generate(g, budget, wanted, oracle); err != nil {
				t.Errorf("%s, within %d tokens: %v", name, budget, err)
			}
			outputs++
		}
		compared, err := compareMasks(g, shortest[:min(len(shortest), mostCompared)])
		if masks += compared; err != nil {
			t.Errorf("%s: %v", name, err)
		}
	})
	t.Logf("%d of %d schemas accept their shortest test's tokens plus 10%%; %d outputs, those of %d schemas with no validator; %d masks compared",
		accepted, schemas, outputs, unchecked, masks)
	if accepted*100 < schemas*99 {
		t.Error("fewer than 99% of the schemas accept that budget")
	}
}

// leastBudget returns the smallest budget that a grammar accepts, or 0 if there is none.
func leastBudget(g *grammar.Grammar) int {
	m, _ := g.Start().Within(ample)
	return m.Needed()
}

func TestRandomSchemasWithinBudgets(t *testing.T) {
	v := testvocab.Small()
	compiler := grammar.NewCompiler(v, 0)
	for seed := range randomSchemas() {
		gen := generator{rand.New(rand.NewPCG(uint64(seed), 1))}
		spec := grammar.Spec{Kind: grammar.JSONSchema, Text: gen.document()}
		spec.Options = grammar.Options{Order: grammar.Order(1 + seed/3%3), OpenObjects: seed%2 == 0, Whitespace: grammar.Whitespace(seed % 3)}
		g, err := compile(compiler, spec)
		if err != nil {
			continue
		}
		oracle, err := validator.Compile(spec.Text)
		if err != nil {
			t.Fatalf("%s: %v", spec.Text, err)
		}
		var wanted []int32
		if outputs, err := walk(v, g, spec, nil, 1); err == nil {
			wanted, _ = v.Encode(outputs[0])
		}
		trial, least := budgetTrial{v, gen.Rand}, leastBudget(g)
		_, err = compareMasks(g, wanted[:min(len(wanted), 32)])
		if err := errors.Join(err, trial.generate(g, least+gen.IntN(8), nil, oracle), trial.generate(g, least+gen.IntN(8), wanted, oracle)); err != nil {
			t.Errorf("seed %d, %+v: %s\n%v", seed, spec.Options, spec.Text, err)
		}
	}
}

package main

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"

	"logitgate/grammar"
	"logitgate/internal/testkit/corpus"
	"logitgate/mask"
	"logitgate/sampler"
	"logitgate/vocab"
)

// schemas is how many MaskBench files the steps are drawn from.
const schemas = 300

// A step is a mask, and the token that a valid instance took through it.
type step struct {
	mask  *mask.Mask
	token int32
}

// replay returns a seeded, uniform sample of the decoding steps of valid instances.
func replay(v *vocab.Vocabulary, corpora string) ([]step, error) {
	paths, err := corpus.List(corpora, corpus.MaskBench)
	if err != nil {
		return nil, err
	}
	random, compiler := rand.New(rand.NewPCG(1, 1)), grammar.NewCompiler(v, 0)
	var all []step
	for _, i := range random.Perm(len(paths))[:min(schemas, len(paths))] {
		cases, err := corpus.Read(corpora, paths[i])
		if err != nil {
			return nil, err
		}
		tokens, err := v.Encode(cases[0].FirstValid())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", paths[i], err)
		}
		// The mask benchmark counts refused schemas and rejected instances. Here they only have no steps.
		if walked, err := walk(compiler, cases[0].Schema, tokens); err == nil {
			all = append(all, walked...)
		}
	}
	if len(all) < steps {
		return nil, fmt.Errorf("MaskBench gives %d steps, and %d are needed", len(all), steps)
	}
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:steps], nil
}

// walk returns the steps of one instance.
func walk(compiler *grammar.Compiler, schema string, tokens []int32) ([]step, error) {
	spec := grammar.Spec{Kind: grammar.JSONSchema, Text: schema, Options: grammar.Options{OpenObjects: true}}
	source, err := grammar.Parse(spec)
	if err != nil {
		return nil, err
	}
	g, err := compiler.Compile(source)
	if err != nil {
		return nil, err
	}
	matcher, walked := g.Start(), make([]step, len(tokens))
	for i, token := range tokens {
		walked[i].token = token
		walked[i].mask, err = matcher.Mask()
		if err != nil {
			return nil, err
		}
		matcher, err = matcher.Advance(token)
		if err != nil {
			return nil, err
		}
	}
	return walked, nil
}

// makeLogits returns a synthetic row for each step, in f32 or bf16. A flat row is normal noise, so its
// nucleus is most of the allowed tokens: the worst case. A peaked row has peaks over wider noise.
func makeLogits(replayed []step, width int, peaked bool, format sampler.Type) []byte {
	random, deviation := rand.New(rand.NewPCG(2, 2)), 1.0
	if peaked {
		deviation = 2.5
	}
	row, logits := make([]float64, width), make([]byte, 0, len(replayed)*width*format.Size())
	for _, s := range replayed {
		for token := range row {
			row[token] = deviation * random.NormFloat64()
		}
		if peaked {
			addPeaks(row, s, random)
		}
		for _, logit := range row {
			if bits := math.Float32bits(float32(logit)); format == sampler.BFloat16 {
				logits = binary.LittleEndian.AppendUint16(logits, uint16(bits>>16))
			} else {
				logits = binary.LittleEndian.AppendUint32(logits, bits)
			}
		}
	}
	return logits
}

// addPeaks makes a row like a language model's. The instance's own token leads rivals that fall off by a power law,
// and every other one of those is drawn from the allowed tokens.
func addPeaks(row []float64, s step, random *rand.Rand) {
	const lead, rivals = 22, 50
	allowed := s.mask.AppendTokens(nil)
	for rank := rivals; rank > 0; rank-- {
		token := random.Int32N(int32(len(row)))
		if rank%2 == 1 {
			token = allowed[random.IntN(len(allowed))]
		}
		row[token] = lead - 2*math.Log(float64(rank+1))
	}
	row[s.token] = lead
}

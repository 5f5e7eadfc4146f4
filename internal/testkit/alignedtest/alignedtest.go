// Package alignedtest holds a device's aligned sampling to a toy model, whose distribution over valid outputs is known.
package alignedtest

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"testing"

	"logitgate/grammar"
	"logitgate/internal/testkit/testvocab"
	"logitgate/sampler"
	"logitgate/sampler/batch"
)

const (
	// pattern is the paper's example. Masking cannot see that after a 0, all continuations but one are invalid.
	pattern = `00000|1[01]{4}`
	length  = 5

	members = 8 // drawn side by side
	warmUp  = 96
	samples = 2000
	// near is about twice the distance at which so many exact draws lie from the truth.
	near = 0.06
)

// A model has the logits of 0, 1, the stop token and x, after each of: nothing, 0 and 1. All others are -inf.
type model [3][4]float64

var (
	ln   = math.Log
	none = math.Inf(-1)

	ordinary = model{
		{ln(0.6), ln(0.3), ln(0.05), ln(0.05)},
		{ln(0.3), ln(0.55), ln(0.1), ln(0.05)},
		{ln(0.3), ln(0.35), ln(0.3), ln(0.05)},
	}
	// The removed mass rounds to 1 at every step, and a valid output has a probability near e^-240.
	unwilling = model{{1, 0, 0, 40}, {0, 0.5, 0, 40}, {0, 0.3, 0.5, 40}}
	// The likeliest token after a 0 rounds to a probability of 1, and float32 cannot hold that of a stop token.
	certain = model{{0, 0, none, none}, {-25, 0, -110, none}, {-1, 0, -208.5, none}}
)

// truth returns the model's distribution over the valid outputs.
func (m *model) truth() map[string]float64 {
	outputs, total := map[string]float64{}, 0.0
	for n := range 1 << length {
		if n != 0 && n < 1<<(length-1) {
			continue
		}
		output := fmt.Sprintf("%0*b", length, n)
		p := 1.0
		state := 0
		for _, c := range output + "2" {
			sum := 0.0
			for _, logit := range m[state] {
				sum += math.Exp(logit)
			}
			p = p * math.Exp(m[state][c-'0']) / sum
			state = int(c-'0') + 1
		}
		outputs[output] = p
		total += p
	}
	for output := range outputs {
		outputs[output] /= total
	}
	return outputs
}

// logits returns the model's rows, once for each member.
func (m *model) logits() (content []byte) {
	v := testvocab.Small()
	for _, logits := range m {
		row := slices.Repeat([]float64{none}, v.Size())
		for i, token := range []int32{'0', '1', v.Stops()[0], 'x'} {
			row[token] = logits[i]
		}
		for _, logit := range row {
			content = binary.LittleEndian.AppendUint32(content, math.Float32bits(float32(logit)))
		}
	}
	return slices.Repeat(content, members)
}

// Run tests a device. Locate says where the device finds the content, in Host or in CUDAHandle.
func Run(t *testing.T, device sampler.Device, locate func(t *testing.T, content []byte) sampler.BufferSpec) {
	v := testvocab.Small()
	source, err := grammar.Parse(grammar.Spec{Kind: grammar.Regex, Text: pattern})
	check(t, err)
	g, err := grammar.NewCompiler(v, 0).Compile(source)
	check(t, err)

	for _, c := range []struct {
		name        string
		model       model
		options     batch.Sampling
		least, most float64 // total variation distance
	}{
		{"masked", ordinary, batch.Sampling{}, 0.5, 1},
		{"aligned", ordinary, batch.Sampling{AlignedGroup: 1}, 0, near},
		{"aligned with 24 prefixes", ordinary, batch.Sampling{AlignedGroup: 1, AlignedPrefixes: 24}, near, 0.5},
		{"unwilling masked", unwilling, batch.Sampling{}, 0.5, 1},
		{"unwilling aligned", unwilling, batch.Sampling{AlignedGroup: 1}, 0, near},
		{"certain aligned", certain, batch.Sampling{AlignedGroup: 1}, 0, near},
	} {
		t.Run(c.name, func(t *testing.T) {
			if testing.Short() && c.name != "aligned" {
				t.Skip("one model is enough for a short run")
			}
			spec := locate(t, c.model.logits())
			spec.Rows = members * len(c.model)
			spec.Width = v.Size()
			spec.Stride = v.Size()
			spec.Type = sampler.Float32
			logits, err := device.Open(spec, v.Size())
			check(t, err)
			defer func() { check(t, logits.Close()) }()

			b := batch.New(v, func(string) (*grammar.Grammar, bool) { return g, true })
			distance := distanceFrom(t, c.model.truth(), func(first int) []string { return draw(t, b, logits, c.options, first) })
			if distance < c.least || distance > c.most {
				t.Errorf("the distance is not between %v and %v", c.least, c.most)
			}
		})
	}
}

// distanceFrom draws samples, and returns the total variation distance between them and the truth.
func distanceFrom(t *testing.T, truth map[string]float64, draw func(first int) []string) (distance float64) {
	counts := map[string]float64{}
	for first := 0; first < warmUp+samples; first += members {
		for _, output := range draw(first) {
			if truth[output] == 0 {
				t.Fatalf("%q is not valid", output)
			}
			if first >= warmUp {
				counts[output]++
			}
		}
	}
	for output, p := range truth {
		distance += math.Abs(counts[output]/samples-p) / 2
	}
	t.Logf("distance %.3f; 00000 is drawn %.3f of the time, and truly %.3f", distance, counts["00000"]/samples, truth["00000"])
	return distance
}

// draw returns one output for each member, with seeds from first up.
func draw(t *testing.T, b *batch.Batch, logits sampler.Buffer, options batch.Sampling, first int) []string {
	request := batch.Request{Rows: make([]batch.Row, members), BufferRows: make([]uint32, members)}
	for i := range members {
		own := options
		own.Temperature = 1
		own.Seed = new(uint64(first + i))
		request.Rows[i] = batch.Row{Sequence: uint64(i), Start: &batch.Start{Origin: batch.FromGrammar, Sampling: &own}}
		request.BufferRows[i] = uint32(i * len(model{}))
	}
	outputs := make([]string, members)
	for step := range length + 1 {
		result, err := b.Sample(&request, logits)
		check(t, err)
		for i, token := range result.Tokens {
			check(t, result.Rows[i].Err)
			finished := result.Rows[i].State == batch.Finished
			if finished != (step == length) {
				t.Fatalf("token %d follows %q", token, outputs[i])
			}
			if !finished {
				outputs[i] += string(token)
				request.Rows[i] = batch.Row{Sequence: uint64(i), Keep: step + 1}
				request.BufferRows[i] = uint32(i*len(model{})) + 1 + uint32(token-'0')
			}
		}
	}
	return outputs
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

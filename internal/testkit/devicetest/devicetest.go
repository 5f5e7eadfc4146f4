// Package devicetest is the conformance suite that every sampler.Device must pass.
// It judges a device against a plain float64 reference that sorts the vocabulary.
package devicetest

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"testing"

	"logitgate/mask"
	"logitgate/sampler"
)

// A Config names the device under test, and says how hard to test it. Under -short the defaults are the least that serve.
type Config struct {
	Device sampler.Device
	// Allocate copies content to a new allocation that the device can reach, and frees it with t.Cleanup.
	// Nil means host memory.
	Allocate func(t *testing.T, content []byte) Memory

	// Draws is the number of draws in each of about 40 chi-squared tests. The default is 4,000, and
	// the planted biases need at least 250.
	Draws int
	// FullSize is the largest vocabulary. The default is 262,144.
	FullSize int
	// Seeds is the number of draws compared with the reference for each choice of options, mask and logits,
	// of which there are about 1,700 at small sizes and 100 at full size. The default is 4.
	Seeds int
}

// Memory is one allocation.
type Memory struct {
	Host       []byte // as in sampler.BufferSpec
	CUDAHandle []byte
	Read       func() []byte // returns the present content
}

// Run runs the whole suite as subtests of t.
func Run(t *testing.T, c Config) {
	if c.Allocate == nil {
		c.Allocate = allocateHost
	}
	defaults := Config{Draws: 4000, FullSize: 1 << 18, Seeds: 4}
	if testing.Short() {
		defaults = Config{Draws: 250, FullSize: 5000, Seeds: 1}
	}
	c.Draws = cmp.Or(c.Draws, defaults.Draws)
	c.FullSize = cmp.Or(c.FullSize, defaults.FullSize)
	c.Seeds = cmp.Or(c.Seeds, defaults.Seeds)
	t.Run("Refusals", c.testRefusals)
	t.Run("Receipts", suite{c, sampler.Float32}.testReceipts)
	for _, format := range []sampler.Type{sampler.Float32, sampler.Float16, sampler.BFloat16} {
		s := suite{c, format}
		t.Run(format.String(), func(t *testing.T) {
			t.Run("Mask", s.testMask)
			t.Run("Draws", s.testDraws)
			t.Run("FullSize", s.testFullSize)
			if format == sampler.Float32 || !testing.Short() { // these take the most draws, and every format widens to float32
				t.Run("Distribution", s.testDistribution)
				t.Run("PlantedBias", s.testPlantedBias)
			}
			t.Run("Ties", s.testTies)
			t.Run("Extremes", s.testExtremes)
			t.Run("BadRows", s.testBadRows)
			t.Run("BatchIndependence", s.testBatchIndependence)
		})
	}
}

func allocateHost(_ *testing.T, content []byte) Memory {
	host := bytes.Clone(content)
	return Memory{Host: host, Read: func() []byte { return host }}
}

// A suite tests one device on one number format.
type suite struct {
	Config
	format sampler.Type
}

// A layout places rows in an allocation. All three are counted in logits.
type layout struct{ offset, padding, gap int }

// oddLayout puts rows off every alignment that a vector path might assume.
var oddLayout = layout{offset: 3, padding: 5, gap: 2}

// A fixture is an open buffer, with what it held at first.
type fixture struct {
	sampler.Buffer
	spec    sampler.BufferSpec
	memory  Memory
	content []byte
	logits  [][]float32 // as rounded to the format
}

// open lays out rows of one vocabulary. Every other byte is 0x7F, which reads as NaN or as a huge
// logit, so a device that takes padding for a token gives itself away.
func (s suite) open(t *testing.T, l layout, rows ...[]float32) *fixture {
	t.Helper()
	size, vocabulary := s.format.Size(), len(rows[0])
	f := &fixture{spec: sampler.BufferSpec{
		Offset: int64(l.offset * size), Rows: len(rows), Type: s.format,
		Width: vocabulary + l.padding, Stride: vocabulary + l.padding + l.gap,
	}}
	f.content = bytes.Repeat([]byte{0x7F}, (l.offset+len(rows)*f.spec.Stride)*size)
	for i, row := range rows {
		rounded := make([]float32, vocabulary)
		for token, logit := range row {
			rounded[token] = store(f.content[f.at(i, token):], s.format, logit)
		}
		f.logits = append(f.logits, rounded)
	}
	f.memory = s.Allocate(t, f.content)
	f.spec.Host = f.memory.Host
	f.spec.CUDAHandle = f.memory.CUDAHandle
	var err error
	f.Buffer, err = s.Device.Open(f.spec, vocabulary)
	if err != nil {
		t.Fatalf("Open: %v", err)
	}
	t.Cleanup(func() {
		if err := f.Close(); err != nil {
			t.Errorf("Close: %v", err)
		}
	})
	return f
}

// at returns the byte offset of a logit.
func (f *fixture) at(row, token int) int {
	return int(f.spec.Offset) + (row*f.spec.Stride+token)*f.spec.Type.Size()
}

// sample draws in batches of a size that engines use, into results that hold stale values.
func (f *fixture) sample(t *testing.T, rows []sampler.Row) []sampler.Result {
	t.Helper()
	const batch = 256
	results := make([]sampler.Result, len(rows))
	for i := range results {
		results[i] = sampler.Result{
			Token: 7, Err: sampler.ErrNoToken, Logprob: 7, Alternatives: make([]sampler.TokenLogprob, 1),
			RemovedMass: 7, Blocked: sampler.TokenLogprob{Token: 7, Logprob: 7},
		}
	}
	for start := 0; start < len(rows); start += batch {
		end := min(start+batch, len(rows))
		if err := f.Sample(rows[start:end], results[start:end]); err != nil {
			t.Fatalf("Sample: %v", err)
		}
	}
	return results
}

func newRandom(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 1)) }

// normal returns normally distributed logits.
func normal(random *rand.Rand, size int, deviation float64) []float32 {
	logits := make([]float32, size)
	for i := range logits {
		logits[i] = float32(random.NormFloat64() * deviation)
	}
	return logits
}

// peaked returns logits like a language model's: a few tokens hold most of the mass.
func peaked(random *rand.Rand, size int) []float32 {
	logits := normal(random, size, 2)
	for range 12 {
		logits[random.IntN(size)] = 12 + 5*random.Float32()
	}
	return logits
}

// randomMask allows about the given share of a vocabulary, and at least one token.
func randomMask(random *rand.Rand, size int, share float64) *mask.Mask {
	tokens := []int32{random.Int32N(int32(size))}
	for token := range int32(size) {
		if random.Float64() < share {
			tokens = append(tokens, token)
		}
	}
	return mask.Of(size, tokens...)
}

// masks returns one of each form: none, sparse, half, nearly full, and a shared base with exceptions.
func masks(random *rand.Rand, size int) []*mask.Mask {
	dense := randomMask(random, size, 0.97)
	share := min(0.1, 300/float64(size))
	allow, forbid := randomMask(random, size, share), randomMask(random, size, share)
	patched := dense.With(allow.AppendTokens(nil), forbid.AppendTokens(nil))
	return []*mask.Mask{nil, randomMask(random, size, share), randomMask(random, size, 0.5), dense, patched}
}

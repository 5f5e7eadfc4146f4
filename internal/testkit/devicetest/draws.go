package devicetest

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"logitgate/mask"
	"logitgate/sampler"
)

// tolerance is the relative error allowed in a reported figure: float32 sums of a whole row stay well within it.
const tolerance = 1e-4

// options returns each sampling option alone, then combinations.
func options(random *rand.Rand, size int) []sampler.Row {
	var biases, penalties []sampler.Adjustment
	for _, token := range randomMask(random, size, min(0.3, 500/float64(size))).AppendTokens(nil) {
		bias := float32(2 * random.NormFloat64())
		if len(biases)%7 == 6 {
			bias = -inf
		}
		biases = append(biases, sampler.Adjustment{Token: token, Bias: bias, Repetition: 1})
		penalties = append(penalties, sampler.Adjustment{
			Token: token, Bias: float32(random.IntN(2)), Repetition: 1.3, Penalty: 0.4 * float32(random.IntN(4)-1),
		})
	}
	return []sampler.Row{
		{Temperature: 1},
		{Temperature: 0.6},
		{Temperature: 1, TopK: 10},
		{Temperature: 1, TopP: 0.83},
		{Temperature: 1, MinP: 0.1},
		{Temperature: 1, Adjustments: biases},
		{Temperature: 1, Adjustments: penalties},
		{Temperature: 1.7, TopK: size/3 + 1, TopP: 0.61},
		{Temperature: 1.2, MinP: 0.02, TopP: 0.71},
		{Temperature: 0.8, TopK: 40, TopP: 0.93, MinP: 0.01, Adjustments: penalties},
	}
}

func (s suite) testDraws(t *testing.T) {
	sizes := []int{1, 65, 1000, 4999}
	if testing.Short() {
		sizes = []int{1, 65, 1100} // the last still spans two of the GPU's tiles
	}
	for _, size := range sizes {
		random := newRandom(size)
		f := s.open(t, oddLayout, peaked(random, size), normal(random, size, 1))
		all := append(options(random, size), sampler.Row{}, sampler.Row{Temperature: 2, TopP: 0.013})
		var rows []sampler.Row
		for _, m := range masks(random, size) {
			for _, row := range all {
				for row.Index = range f.logits {
					rows = append(rows, withReports(random, row, m))
				}
			}
		}
		s.compare(t, f, rows)
		f.expectContent(t, f.content)
	}
}

func (s suite) testFullSize(t *testing.T) {
	random := newRandom(2)
	size := s.FullSize
	f := s.open(t, layout{padding: 64}, peaked(random, size), normal(random, size, 2), normal(random, size, 0.05))
	all := masks(random, size)
	var rows []sampler.Row
	for i, row := range append(options(random, size), sampler.Row{}) {
		for row.Index = range f.logits {
			rows = append(rows, withReports(random, row, all[(i+2*row.Index+int(s.format))%len(all)]))
		}
	}
	s.compare(t, f, rows)
}

// withReports gives the row a mask, and a random choice of the figures that it can ask for.
func withReports(random *rand.Rand, row sampler.Row, m *mask.Mask) sampler.Row {
	row.Mask = m
	row.Logprobs = random.IntN(2) == 0
	row.Removed = random.IntN(3) == 0
	if row.Logprobs {
		row.Alternatives = []int{0, 1, 5, sampler.MaxAlternatives}[random.IntN(4)]
	}
	return row
}

func (s suite) testTies(t *testing.T) {
	const size = 2500
	random := newRandom(3)
	level, steps := make([]float32, size), make([]float32, size)
	for token := range steps {
		level[token] = float32(math.Copysign(0, float64(token%2)-0.5)) // -0 ties with 0
		steps[token] = float32(random.IntN(4))
	}
	f := s.open(t, oddLayout, level, steps)
	var rows []sampler.Row
	for _, m := range masks(random, size)[:4] {
		for _, row := range []sampler.Row{
			{}, {Temperature: sampler.MinTemperature / 2}, {Temperature: 1, TopK: 1}, {Temperature: 1, TopK: size / 3},
			{Temperature: 1, TopP: 1e-6}, {Temperature: 1, TopP: 0.77}, {Temperature: 1, MinP: 1},
		} {
			row.Mask = m
			row.Logprobs = true
			row.Alternatives = 3
			row.Removed = true
			for row.Index = range f.logits {
				rows = append(rows, row)
			}
		}
	}
	s.compare(t, f, rows)
}

// testExtremes covers rows that are mostly -inf, far from zero or spread over the format's whole range.
func (s suite) testExtremes(t *testing.T) {
	const size = 2200
	random := newRandom(4)
	holes := slices.Repeat([]float32{-inf}, size)
	low := normal(random, size, 2)
	wide := normal(random, size, 5000)
	for token := range low {
		low[token] -= 300
	}
	holes[0] = -1
	holes[700] = 0.5
	holes[size-1] = 0
	lowest := slices.Clone(holes) // engines often mask with the lowest finite number
	for token := 1; token < 600; token++ {
		lowest[token] = -math.MaxFloat32
	}
	f := s.open(t, layout{}, holes, low, wide, lowest, normal(random, size, 1e-6))
	var rows []sampler.Row
	for _, row := range []sampler.Row{
		{}, {Temperature: 2 * sampler.MinTemperature, TopP: 0.9}, {Temperature: 1e4}, {Temperature: 1, TopP: 1},
		{Temperature: 1e6, TopK: 7}, {Temperature: 1, TopK: math.MaxInt32}, {Temperature: 1, TopK: 100, TopP: 0.999},
		{Temperature: 1, MinP: 1e-30},
	} {
		for row.Index = range f.logits {
			rows = append(rows, withReports(random, row, nil))
		}
	}
	s.compare(t, f, rows)
}

// testBadRows puts failing rows among sound ones. The reference says which are which.
func (s suite) testBadRows(t *testing.T) {
	const size = 2300
	random := newRandom(5)
	badTokens := []int32{0, 1029, size - 1}
	if testing.Short() {
		badTokens = badTokens[s.format-sampler.Float32:][:1] // one for each format
	}
	for _, bad := range badTokens {
		matrix := [][]float32{normal(random, size, 1), slices.Repeat([]float32{-inf}, size)}
		for _, value := range []float32{nan, float32(math.Copysign(math.NaN(), -1)), inf, -inf} {
			logits := normal(random, size, 1)
			logits[bad] = value
			matrix = append(matrix, logits)
		}
		f := s.open(t, oddLayout, matrix...)
		only, others := mask.Of(size, bad), randomMask(random, size, 1).With(nil, []int32{bad})
		ban := []sampler.Adjustment{{Token: bad, Bias: -inf, Repetition: 1}}
		overflow := []sampler.Adjustment{{Token: bad, Bias: math.MaxFloat32, Repetition: 0.25}}
		var rows []sampler.Row
		for _, row := range []sampler.Row{
			{}, {Mask: only}, {Mask: others}, {Mask: others, Removed: true}, {Mask: mask.Of(size, 5, 6)}, {Mask: mask.Of(size)},
			{Mask: only, Adjustments: ban}, {Adjustments: overflow}, {Mask: others, Adjustments: overflow},
		} {
			for row.Index = range matrix {
				row.Temperature = float32(random.IntN(2))
				row.TopP = 0.9
				row.Logprobs = random.IntN(2) == 0
				rows = append(rows, row)
			}
		}
		once := s
		once.Seeds = 1
		once.compare(t, f, rows)
	}
}

// testBatchIndependence asks for equal bits, not for closeness: a replay must repeat a result.
func (s suite) testBatchIndependence(t *testing.T) {
	size := min(s.FullSize, 20000)
	random := newRandom(6)
	f := s.open(t, oddLayout, peaked(random, size), normal(random, size, 1))
	all := masks(random, size)
	var rows []sampler.Row
	for i, row := range slices.Repeat(options(random, size), 2) {
		row.Index = random.IntN(2)
		row.Seed = random.Uint64()
		row.Position = uint64(i)
		rows = append(rows, withReports(random, row, all[random.IntN(len(all))]))
	}
	together := f.sample(t, rows)
	for _, i := range random.Perm(len(rows)) {
		if alone := f.sample(t, rows[i:i+1])[0]; !reflect.DeepEqual(alone, together[i]) {
			t.Errorf("%s: alone %+v, in a batch %+v", describe(rows[i]), alone, together[i])
		}
	}
}

// compare draws each row with several seeds, and checks every field against the reference.
func (s suite) compare(t *testing.T, f *fixture, rows []sampler.Row) {
	t.Helper()
	random := newRandom(len(rows))
	var seeded []sampler.Row
	for _, row := range rows {
		for range s.Seeds {
			row.Seed = random.Uint64()
			row.Position = random.Uint64() >> random.IntN(64)
			seeded = append(seeded, row)
		}
	}
	rankings := make([][]entry, len(f.logits))
	for i, logits := range f.logits {
		rankings[i] = rank(logits)
	}
	var r *reference
	for i, got := range f.sample(t, seeded) {
		row := seeded[i]
		if i%s.Seeds == 0 {
			r = newReference(f.logits[row.Index], rankings[row.Index], row)
		}
		if want := r.result(row.Seed, row.Position); !agree(got, want) {
			t.Fatalf("vocabulary %d, %s:\n got %+v\nwant %+v", len(r.logits), describe(row), got, want)
		}
	}
}

func agree(got, want sampler.Result) bool {
	if want.Err != nil {
		return errors.Is(got.Err, want.Err) && got.Token == -1
	}
	near := func(a, b sampler.TokenLogprob) bool {
		return a.Token == b.Token && math.Abs(float64(a.Logprob-b.Logprob)) <= tolerance*max(1, -float64(b.Logprob))
	}
	drawn := func(r sampler.Result) sampler.TokenLogprob {
		return sampler.TokenLogprob{Token: r.Token, Logprob: r.Logprob}
	}
	return got.Err == nil && near(drawn(got), drawn(want)) &&
		slices.EqualFunc(got.Alternatives, want.Alternatives, near) && near(got.Blocked, want.Blocked) &&
		math.Abs(float64(got.RemovedMass-want.RemovedMass)) <= tolerance
}

func describe(row sampler.Row) string {
	allowed := "all"
	if row.Mask != nil {
		allowed = fmt.Sprint(row.Mask.Count())
	}
	adjustments := len(row.Adjustments)
	row.Mask = nil
	row.Adjustments = nil
	return fmt.Sprintf("%s allowed, %d adjusted, %+v", allowed, adjustments, row)
}

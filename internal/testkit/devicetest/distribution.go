package devicetest

import (
	"math"
	"testing"

	"logitgate/sampler"
)

const (
	// significance is in standard deviations: a sound device fails one test in three million.
	significance = 5
	// cellShare pools unlikely tokens into cells of at least this probability, which keeps the
	// chi-squared approximation valid and the test sharp at a few hundred draws.
	cellShare = 0.025
)

// testDistribution does not use the reference's race, so it also shows that the race draws from the softmax.
func (s suite) testDistribution(t *testing.T) {
	for i := range options(newRandom(0), 1) {
		size := []int{48, 300, 1024}[(i+int(s.format))%3]
		random := newRandom(100 + i)
		f := s.open(t, oddLayout, normal(random, size, 1.5))
		row := options(random, size)[i]
		if i%2 == 0 {
			row.Mask = randomMask(random, size, 0.6)
		}
		if z := s.deviation(t, f, row, row); z > significance {
			t.Errorf("vocabulary %d, %s: chi-squared is %.1f standard deviations high", size, describe(row), z)
		}
	}
}

// testPlantedBias shows that the test has teeth: it must notice a device that is given slightly other options.
func (s suite) testPlantedBias(t *testing.T) {
	logits := make([]float32, 16)
	for token := range logits {
		logits[token] = -0.25 * float32(token)
	}
	f := s.open(t, oddLayout, logits)
	plant := float32(20 / math.Sqrt(float64(s.Draws))) // the more draws, the smaller a bias must show
	bias := []sampler.Adjustment{{Token: 1, Bias: plant * 1.5, Repetition: 1}}
	for _, c := range []struct{ claimed, drawn sampler.Row }{
		{sampler.Row{Temperature: 1}, sampler.Row{Temperature: 1, Adjustments: bias}},
		{sampler.Row{Temperature: 1}, sampler.Row{Temperature: 1 + plant}},
		{sampler.Row{Temperature: 1, TopK: 4}, sampler.Row{Temperature: 1, TopK: 5}},
		{sampler.Row{Temperature: 1, TopP: 0.7}, sampler.Row{Temperature: 1, TopP: 0.5}},
	} {
		if z := s.deviation(t, f, c.claimed, c.drawn); z <= significance {
			t.Errorf("draws of %s passed as %s, at %.1f standard deviations", describe(c.drawn), describe(c.claimed), z)
		}
	}
}

// deviation samples the drawn row, and returns by how many standard deviations the chi-squared
// statistic against the claimed row's distribution is too high.
func (s suite) deviation(t *testing.T, f *fixture, claimed, drawn sampler.Row) float64 {
	t.Helper()
	rows := make([]sampler.Row, s.Draws)
	for i := range rows {
		// Small consecutive seeds and positions are what callers use, and are the hardest case for the generator.
		drawn.Seed = uint64(i % 50)
		drawn.Position = uint64(i / 50)
		rows[i] = drawn
	}
	counts := map[int32]float64{}
	for _, result := range f.sample(t, rows) {
		counts[result.Token]++
	}

	kept := newReference(f.logits[0], rank(f.logits[0]), claimed).kept
	logTotal, draws := logSumExp(kept), float64(s.Draws)
	var statistic, cells, observed, share float64
	remaining := 1.0
	for i, e := range kept {
		probability := math.Exp(e.value - logTotal)
		observed += counts[e.token]
		share += probability
		remaining -= probability
		delete(counts, e.token)
		if share >= cellShare && remaining >= cellShare || i == len(kept)-1 {
			excess := observed - share*draws
			statistic += excess * excess / (share * draws)
			cells++
			observed = 0
			share = 0
		}
	}
	if len(counts) > 0 {
		return math.Inf(1) // a token that cannot be drawn was drawn
	}
	// Wilson and Hilferty: the cube root of a chi-squared variable is close to normal.
	freedom := max(cells-1, 1)
	variance := 2 / (9 * freedom)
	return (math.Cbrt(statistic/freedom) - 1 + variance) / math.Sqrt(variance)
}

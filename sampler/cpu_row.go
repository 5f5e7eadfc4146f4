package sampler

import (
	"math"
	"slices"

	"logitgate/sampler/internal/draw"
)

// A cpuWorker is the scratch memory for one row at a time.
type cpuWorker struct {
	scores *draw.Scores
	words  []uint32
}

func (w *cpuWorker) mask(b *cpuBuffer, row *Row) {
	b.device.kernels.Block(b.format, b.logits(row, b.spec.Width), w.allowed(b, row))
}

// sample fills a cleared result.
func (w *cpuWorker) sample(b *cpuBuffer, row *Row, result *Result) error {
	logits := b.logits(row, b.vocabulary)

	// The scores hold one set of logits at a time, so the blocked ones come first.
	blocked := softmax{best: draw.Entry{Token: -1}}
	if row.Removed && row.Mask != nil {
		if !w.scores.LoadDense(b.format, logits, w.blocked(b, row)) {
			return ErrNotFinite
		}
		if best, ok := w.scores.Best(); ok {
			blocked = softmax{best, w.scores.LogWeight(best.Value)}
		}
	}

	// What the row reports is of the raw logits, before any adjustment.
	if !w.load(b, row, logits) {
		return ErrNotFinite
	}
	best, ok := w.scores.Best()
	if !ok {
		return ErrNoToken
	}
	allowed := softmax{best: best}
	if row.Logprobs || blocked.best.Token >= 0 {
		allowed.logWeight = w.scores.LogWeight(best.Value)
	}
	if row.Removed {
		result.RemovedMass, result.Blocked = removed(allowed, blocked)
	}
	if row.Logprobs {
		var ranked [MaxAlternatives]draw.Entry
		for _, e := range w.scores.Rank(ranked[:row.Alternatives]) {
			result.Alternatives = append(result.Alternatives, TokenLogprob{e.Token, allowed.logprob(e.Value)})
		}
	}

	if len(row.Adjustments) > 0 {
		for _, a := range row.Adjustments {
			if !w.scores.Adjust(a.Token, a.apply) {
				return ErrNotFinite
			}
		}
		best, ok = w.scores.Best()
		if !ok {
			return ErrNoToken
		}
	}
	result.Token = best.Token
	if row.Temperature >= MinTemperature {
		result.Token = w.scores.Draw(best, draw.Options{
			Temperature: row.Temperature, MinP: row.MinP, TopP: row.TopP, TopK: row.TopK, Seed: row.Seed, Position: row.Position,
		})
	}
	if row.Logprobs {
		result.Logprob = allowed.logprob(b.format.At(logits, int(result.Token)))
	}
	return nil
}

func (w *cpuWorker) load(b *cpuBuffer, row *Row, logits []byte) (finite bool) {
	if tokens, ok := sparseTokens(row); ok {
		return w.scores.LoadSparse(b.format, logits, tokens)
	}
	return w.scores.LoadDense(b.format, logits, w.allowed(b, row))
}

func sparseTokens(row *Row) ([]int32, bool) {
	if row.Mask == nil {
		return nil, false
	}
	return row.Mask.Sparse()
}

// allowed returns the row's dense mask, wide enough for its padding.
func (w *cpuWorker) allowed(b *cpuBuffer, row *Row) []uint32 {
	if row.Mask == nil {
		return b.allTokens
	}
	w.words = slices.Grow(w.words[:0], len(b.allTokens))[:len(b.allTokens)]
	row.Mask.Fill(w.words)
	return w.words
}

// blocked returns the complement of the mask of a row that has one.
func (w *cpuWorker) blocked(b *cpuBuffer, row *Row) []uint32 {
	words := w.allowed(b, row)
	for i := range words {
		words[i] = ^words[i]
	}
	return words
}

func (a Adjustment) apply(x float32) float32 {
	x += a.Bias
	if x > 0 {
		x /= a.Repetition
	} else {
		x *= a.Repetition
	}
	return float32(x) - a.Penalty // the conversion forbids a fused multiply-add
}

// A softmax sums up a set of raw logits.
type softmax struct {
	best      draw.Entry
	logWeight float64 // relative to the best, so that huge logits lose no precision
}

func (s softmax) logprob(logit float32) float32 {
	return float32(float64(logit) - float64(s.best.Value) - s.logWeight)
}

// removed returns the blocked tokens' share of the softmax of both sets, and the best of them.
func removed(allowed, blocked softmax) (float32, TokenLogprob) {
	if blocked.best.Token < 0 {
		return 0, TokenLogprob{Token: -1}
	}
	logOdds := float64(allowed.best.Value) - float64(blocked.best.Value) + allowed.logWeight - blocked.logWeight
	// This is -ln(1 + e^logOdds), in a form that cannot overflow.
	logShare := -max(logOdds, 0) - math.Log1p(math.Exp(-math.Abs(logOdds)))
	return float32(math.Exp(logShare)), TokenLogprob{blocked.best.Token, float32(logShare - blocked.logWeight)}
}

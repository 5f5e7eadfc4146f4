package devicetest

import (
	"cmp"
	"math"
	"slices"

	"logitgate/sampler"
)

// A reference is what sampler.Row's documentation says of one row, for any seed and position.
type reference struct {
	row      sampler.Row
	logits   []float32
	kept     []entry // with scores as values, best first
	logTotal float64 // of the allowed tokens' raw logits
	report   sampler.Result
}

type entry struct {
	token int32
	value float64
}

// rank returns the tokens that are above -inf, best first, the lowest token first on a tie.
func rank(logits []float32) []entry {
	var entries []entry
	for token, logit := range logits {
		if logit != -inf {
			entries = append(entries, entry{int32(token), float64(logit)})
		}
	}
	slices.SortFunc(entries, byRank)
	return entries
}

func byRank(a, b entry) int { return cmp.Or(cmp.Compare(b.value, a.value), int(a.token-b.token)) }

// newReference takes the ranking of the logits, so that a large row is sorted only once.
func newReference(logits []float32, ranked []entry, row sampler.Row) *reference {
	r := &reference{row: row, logits: logits}
	allowed, blocked := split(ranked, row, len(logits))
	values := adjust(allowed, row.Adjustments)
	switch {
	case anyNotFinite(allowed) || anyNotFinite(values) || row.Removed && anyNotFinite(blocked):
		r.report = sampler.Result{Token: -1, Err: sampler.ErrNotFinite}
		return r
	case len(values) == 0:
		r.report = sampler.Result{Token: -1, Err: sampler.ErrNoToken}
		return r
	}
	r.kept = filter(values, row)
	if row.Logprobs {
		r.logTotal = logSumExp(allowed)
		for _, e := range allowed[:min(row.Alternatives, len(allowed))] {
			r.report.Alternatives = append(r.report.Alternatives, e.logprob(r.logTotal))
		}
	}
	if row.Removed {
		r.report.Blocked.Token = -1
		if len(blocked) > 0 {
			whole := logSumExp(ranked)
			r.report.RemovedMass = float32(math.Exp(logSumExp(blocked) - whole))
			r.report.Blocked = blocked[0].logprob(whole)
		}
	}
	return r
}

func (e entry) logprob(logTotal float64) sampler.TokenLogprob {
	return sampler.TokenLogprob{Token: e.token, Logprob: float32(e.value - logTotal)}
}

func split(ranked []entry, row sampler.Row, size int) (allowed, blocked []entry) {
	if row.Mask == nil {
		return ranked, nil
	}
	has := make([]bool, size)
	for _, token := range row.Mask.AppendTokens(nil) {
		has[token] = true
	}
	for _, e := range ranked {
		if has[e.token] {
			allowed = append(allowed, e)
		} else {
			blocked = append(blocked, e)
		}
	}
	return allowed, blocked
}

func anyNotFinite(entries []entry) bool {
	return slices.ContainsFunc(entries, func(e entry) bool { return !(e.value < math.Inf(1)) })
}

func adjust(ranked []entry, adjustments []sampler.Adjustment) []entry {
	if len(adjustments) == 0 {
		return slices.Clone(ranked)
	}
	byToken := map[int32]sampler.Adjustment{}
	for _, a := range adjustments {
		byToken[a.Token] = a
	}
	var values []entry
	for _, e := range ranked {
		x := float32(e.value)
		if a, ok := byToken[e.token]; ok {
			x += a.Bias
			if x > 0 {
				x /= a.Repetition
			} else {
				x *= a.Repetition
			}
			x = float32(x) - a.Penalty // the conversion forbids a fused multiply-add
		}
		if x != -inf {
			values = append(values, entry{e.token, float64(x)})
		}
	}
	slices.SortFunc(values, byRank)
	return values
}

// filter turns ranked values into scores, and returns those that may be drawn.
func filter(kept []entry, row sampler.Row) []entry {
	if row.Temperature < sampler.MinTemperature {
		return []entry{{kept[0].token, 0}}
	}
	top := kept[0].value
	for i := range kept {
		kept[i].value = (kept[i].value - top) / float64(row.Temperature)
	}
	// keepWhile cuts at the first token that fails, unless it ties with the one before.
	keepWhile := func(passes func(i int) bool) {
		for i := range kept {
			if !passes(i) && kept[i].value != kept[i-1].value {
				kept = kept[:i]
				return
			}
		}
	}
	if row.MinP > 0 {
		keepWhile(func(i int) bool { return math.Exp(kept[i].value) >= float64(row.MinP) })
	}
	if row.TopK > 0 {
		keepWhile(func(i int) bool { return i < row.TopK })
	}
	if row.TopP > 0 && row.TopP < 1 {
		limit, sum := float64(row.TopP)*math.Exp(logSumExp(kept)), 0.0
		keepWhile(func(i int) bool {
			above := sum
			sum += math.Exp(kept[i].value)
			return above < limit
		})
	}
	return kept
}

func logSumExp(ranked []entry) float64 {
	sum := 0.0
	for _, e := range ranked {
		sum += math.Exp(e.value - ranked[0].value)
	}
	return ranked[0].value + math.Log(sum)
}

// result runs the race among all kept tokens.
func (r *reference) result(seed, position uint64) sampler.Result {
	result := r.report
	if result.Err != nil {
		return result
	}
	key, best := at(at(seed, 0), position), math.Inf(-1)
	for _, e := range r.kept {
		group := at(key, 1<<32+uint64(e.token)/64)
		arrival := wait(group) / 64
		if uint64(e.token)%64 != group%64 {
			arrival += wait(at(key, uint64(e.token)))
		}
		if lead := e.value - math.Log(arrival); lead > best || lead == best && e.token < result.Token {
			best = lead
			result.Token = e.token
		}
	}
	if r.row.Logprobs {
		result.Logprob = float32(float64(r.logits[result.Token]) - r.logTotal)
	}
	return result
}

func at(key, n uint64) uint64 {
	z := key + (n+1)*0x9E3779B97F4A7C15
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}

func wait(h uint64) float64 { return -math.Log1p(-(float64(h>>24) + 0.5) / (1 << 40)) }

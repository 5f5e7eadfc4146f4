// Package draw filters one row of logits and draws a token from it, as sampler.Row specifies.
//
// A row is read once, into a float32 copy that stays in the cache, along with the maximum of each group of
// 64 values. Every filter is then a floor on the values, and only groups that reach the floor are read again.
//
// A token's value is its logit, after adjustments. Its score is (value - top) / temperature, where top is the highest
// value, and its weight is exp(score). With the values 3, 2 and 0 at temperature 1, the weights are 1, 0.37 and 0.05.
// A min-p of 0.1 is then the floor 3 + ln 0.1 = 0.7, which keeps the first two (filter.go). They run the race that
// sampler.Row defines, and the first wins it 1/1.37 of the time (race.go).
package draw

import (
	"iter"
	"math"
	"math/bits"
	"slices"

	"logitgate/sampler/internal/vector"
)

const (
	group = vector.Group
	// anyFinite is the floor that leaves out only blocked tokens.
	anyFinite = -math.MaxFloat32
	// negligible is the score below which even a million tokens together weigh less than float32's rounding.
	negligible = -31
)

// Scores holds the values of one row at a time, and reuses its memory from row to row.
type Scores struct {
	kernels *vector.Kernels
	tokens  []int32   // the token of each value in a sparse row; nil when its index is its token
	values  []float32 // padded with -inf to whole groups
	maxima  []float32 // of each group of values, padded likewise
	leaders []float32 // scratch for top-k
}

// NewScores returns empty scores that work with the given kernels.
func NewScores(kernels *vector.Kernels) *Scores { return &Scores{kernels: kernels} }

// LoadDense takes the logits whose bits are set, and reports whether they are free of NaN and +inf.
func (s *Scores) LoadDense(f vector.Format, row []byte, words []uint32) bool {
	s.reset(nil, len(row)/f.Size())
	hasNaN := s.kernels.Load(f, s.values, s.maxima, row, words)
	return !hasNaN && !s.hasInfinity()
}

// LoadSparse is like LoadDense, but reads only the given tokens, which are in order.
func (s *Scores) LoadSparse(f vector.Format, row []byte, tokens []int32) bool {
	s.reset(tokens, len(tokens))
	for i, token := range tokens { // nothing here waits for a load, so the cache misses overlap
		s.values[i] = f.At(row, int(token))
	}
	s.values = pad(s.values[:len(tokens)])
	for g := range len(s.values) / group {
		s.maxima[g] = s.kernels.Highest(s.values[g*group:][:group])
	}
	hasNaN := s.kernels.Count(s.values, vector.NegInf) < len(s.values) // every other value is at least -inf
	return !hasNaN && !s.hasInfinity()
}

// hasInfinity reports whether a value is +inf.
func (s *Scores) hasInfinity() bool { return s.kernels.Count(s.maxima, -vector.NegInf) > 0 }

func (s *Scores) reset(tokens []int32, size int) {
	groups := vector.Groups(size)
	s.tokens = tokens
	s.values = slices.Grow(s.values[:0], groups*group)[:groups*group]
	s.maxima = pad(slices.Grow(s.maxima[:0], groups)[:groups])
}

// Adjust replaces a token's value x with change(x), unless it is -inf, and reports whether the
// new value is neither NaN nor +inf.
func (s *Scores) Adjust(token int32, change func(float32) float32) bool {
	i, allowed := int(token), true
	if s.tokens != nil {
		i, allowed = slices.BinarySearch(s.tokens, token)
	}
	if !allowed || s.values[i] == vector.NegInf {
		return true
	}
	old := s.values[i]
	x := change(old)
	g := i / group
	s.values[i] = x
	if x > s.maxima[g] || old == s.maxima[g] {
		s.maxima[g] = s.kernels.Highest(s.values[g*group:][:group])
	}
	return x <= math.MaxFloat32
}

// An Entry is a token with its value.
type Entry struct {
	Token int32
	Value float32
}

// Best returns the lowest token with the highest value, and false if all are at -inf.
func (s *Scores) Best() (Entry, bool) {
	for i := range s.atLeast(max(s.kernels.Highest(s.maxima), anyFinite)) {
		return s.entry(i), true
	}
	return Entry{}, false
}

// Rank fills dst with the best entries above -inf, the lowest token first on a tie, and returns the part it filled.
func (s *Scores) Rank(dst []Entry) []Entry {
	if len(dst) == 0 {
		return dst
	}
	n := 0
	for i := range s.atLeast(s.raiseFloor(s.maxima, len(dst), anyFinite, s.kernels.Highest(s.maxima))) {
		// An insertion sort, since dst is short.
		e, rank := s.entry(i), n
		for rank > 0 && dst[rank-1].Value < e.Value {
			rank--
		}
		if rank < len(dst) {
			n = min(n+1, len(dst))
			copy(dst[rank+1:n], dst[rank:])
			dst[rank] = e
		}
	}
	return dst[:n]
}

// LogWeight returns the logarithm of the sum of exp(x - top) over all values x, where top is the highest.
func (s *Scores) LogWeight(top float32) float64 {
	return math.Log(s.weigh(anyFinite, scale{top, 1}))
}

// A scale turns values into scores.
type scale struct {
	top         float32
	temperature float64
}

func (c scale) score(x float32) float64 { return (float64(x) - float64(c.top)) / c.temperature }

// floor returns the lowest finite value that has at least the given score.
func (c scale) floor(score float64) float32 {
	exact := max(float64(c.top)+score*c.temperature, anyFinite)
	if x := float32(exact); float64(x) >= exact {
		return x
	}
	return above(float32(exact))
}

// weigh returns the weight of the values that are at least floor.
func (s *Scores) weigh(floor float32, c scale) float64 {
	floor = max(floor, c.floor(negligible))
	sum := 0.0
	for block := range len(s.maxima) / group {
		for live := s.kernels.AtLeast(s.maxima, block, floor); live != 0; {
			// Neighbouring groups that reach the floor are weighed in one call.
			start := bits.TrailingZeros64(live)
			run := bits.TrailingZeros64(^(live >> start))
			sum += s.weighAll(s.values[(block*group+start)*group:][:run*group], floor, c)
			live &^= 1<<(start+run) - 1
		}
	}
	return sum
}

func (s *Scores) weighAll(values []float32, floor float32, c scale) float64 {
	return s.kernels.Weigh(values, floor, c.top, float32(math.Log2E/c.temperature))
}

// atLeast yields the indexes of the values that are at least floor, in order.
func (s *Scores) atLeast(floor float32) iter.Seq[int] {
	return func(yield func(int) bool) {
		for block := range len(s.maxima) / group {
			for live := s.kernels.AtLeast(s.maxima, block, floor); live != 0; live &= live - 1 {
				g := block*group + bits.TrailingZeros64(live)
				for set := s.kernels.AtLeast(s.values, g, floor); set != 0; set &= set - 1 {
					if !yield(g*group + bits.TrailingZeros64(set)) {
						return
					}
				}
			}
		}
	}
}

func (s *Scores) entry(i int) Entry {
	if s.tokens != nil {
		return Entry{s.tokens[i], s.values[i]}
	}
	return Entry{int32(i), s.values[i]}
}

// pad fills the last group with -inf.
func pad(values []float32) []float32 {
	for len(values)%group != 0 {
		values = append(values, vector.NegInf)
	}
	return values
}

// above returns the next float after x.
func above(x float32) float32 { return math.Nextafter32(x, -vector.NegInf) }

package draw

import "math"

// Options are those of sampler.Row, with a temperature above zero.
type Options struct {
	Temperature, MinP, TopP float32
	TopK                    int
	Seed, Position          uint64
}

// Draw returns the token that wins the race among those that the filters keep. It takes the result of Best.
func (s *Scores) Draw(best Entry, o Options) int32 {
	c := scale{best.Value, float64(o.Temperature)}
	floor := c.floor(math.Log(float64(o.MinP)))
	if o.TopK > 0 {
		floor = s.topK(o.TopK, floor, c.top)
	}
	key := at(at(o.Seed, 0), o.Position)
	if o.TopP == 0 || o.TopP == 1 {
		return s.race(key, best, floor, c).Token
	}
	return s.topP(float64(o.TopP), key, best, floor, c).Token
}

// topP returns the winner within the nucleus, which is the tokens that top-p keeps.
//
// It never finds the edge of the nucleus. A winner that lies outside it shows that all below it do
// too, so the race is run again above it: on average at most 1 + ln(1/share) races in all.
func (s *Scores) topP(share float64, key uint64, best Entry, floor float32, c scale) Entry {
	// Tokens this light could not make up the weight outside the nucleus even if all were as heavy.
	tooLight := c.floor(math.Log((1 - share) / float64(len(s.values))))
	winner := s.race(key, best, max(floor, tooLight), c)

	// In a peaked row the groups' maxima hold nearly all the weight, and spare weighing the rest.
	limit := share * s.weighAll(s.maxima, floor, c)
	exact := false // until then, limit is only a lower bound
	for winner.Value < c.top {
		ahead := s.weigh(above(winner.Value), c)
		if ahead >= limit && !exact {
			limit = share * s.weigh(floor, c)
			exact = true
		}
		if ahead < limit {
			break
		}
		winner = s.race(key, best, above(winner.Value), c)
	}
	return winner
}

// topK raises floor until it keeps only the k highest values and their ties.
func (s *Scores) topK(k int, floor, top float32) float32 {
	if k > len(s.values)/group {
		return s.raiseFloor(s.values, k, floor, top)
	}
	// A floor that keeps k groups keeps at least k values, and seldom many more.
	floor = s.raiseFloor(s.maxima, k, floor, top)
	s.leaders = s.leaders[:0]
	for i := range s.atLeast(floor) {
		s.leaders = append(s.leaders, s.values[i])
	}
	s.leaders = pad(s.leaders)
	return s.raiseFloor(s.leaders, k, floor, top)
}

// raiseFloor bisects for a floor that keeps just the k highest values and their ties. Counting is so much
// cheaper than moving values that its 32 passes at most beat a selection.
func (s *Scores) raiseFloor(values []float32, k int, floor, top float32) float32 {
	kept := s.kernels.Count(values, floor)
	for low, high := ordinal(floor), ordinal(top); kept > k && low < high; {
		middle := high - (high-low)/2
		if n := s.kernels.Count(values, fromOrdinal(middle)); n >= k {
			low = middle
			floor = fromOrdinal(middle)
			kept = n
		} else {
			high = middle - 1
		}
	}
	return floor
}

// ordinal numbers the floats in order.
func ordinal(x float32) int64 {
	magnitude := int64(math.Float32bits(x) &^ (1 << 31))
	if x < 0 {
		return -magnitude
	}
	return magnitude
}

func fromOrdinal(n int64) float32 {
	if n < 0 {
		return -math.Float32frombits(uint32(-n))
	}
	return math.Float32frombits(uint32(n))
}

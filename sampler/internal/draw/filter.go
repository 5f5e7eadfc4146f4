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
	winner := s.race(key, best, floor, c)
	if o.TopP == 0 || o.TopP == 1 {
		return winner.Token
	}

	// The edge of the nucleus is never found. A winner that lies outside it shows that all below it do too,
	// so the race is run again above it: on average 1 + ln(1/TopP) races in all.
	// In a peaked row the groups' maxima hold nearly all the weight, and spare weighing the rest.
	share := float64(o.TopP)
	limit, exact := share*s.weighAll(s.maxima, floor, c), false
	for winner.Value < c.top {
		ahead := s.weigh(above(winner.Value), c)
		if ahead >= limit && !exact {
			limit, exact = share*s.weigh(floor, c), true
		}
		if ahead < limit {
			break
		}
		winner = s.race(key, best, above(winner.Value), c)
	}
	return winner.Token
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
			low, floor, kept = middle, fromOrdinal(middle), n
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

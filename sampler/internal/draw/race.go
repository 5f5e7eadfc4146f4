package draw

import (
	"math"
	"math/bits"
)

// A race finds the token with the highest lead, which is score - ln(arrival). It takes logarithms only
// for the few tokens that a cheap bound on their lead does not rule out.
type race struct {
	scale
	key    uint64
	winner Entry
	lead   float64
}

// race returns the winner among the values that are at least floor.
func (s *Scores) race(key uint64, best Entry, floor float32, c scale) Entry {
	r := race{scale: c, key: key, lead: math.Inf(-1)}
	r.enter(best) // the likeliest winner rules out the most
	if s.tokens != nil {
		for i := range s.atLeast(floor) {
			r.enter(s.entry(i))
		}
		return r.winner
	}
	for block := range len(s.maxima) / group {
		for live := s.kernels.AtLeast(s.maxima, block, floor); live != 0; live &= live - 1 {
			g := block*group + bits.TrailingZeros64(live)
			needed := r.lead - groupLuck(r.groupBits(g)) // the score below which no token of this group can win
			if float64(s.maxima[g])-float64(c.top) < needed*c.temperature {
				continue
			}
			for set := s.kernels.AtLeast(s.values, g, max(floor, c.floor(needed))); set != 0; set &= set - 1 {
				r.enter(s.entry(g*group + bits.TrailingZeros64(set)))
			}
		}
	}
	return r.winner
}

// enter makes a token the winner if it beats the winner so far.
func (r *race) enter(e Entry) {
	shared, own := r.groupBits(int(e.Token)/group), at(r.key, uint64(e.Token))
	first := uint64(e.Token)%group == shared%group // to arrive, of its group
	score := r.score(e.Value)
	if score+groupLuck(shared) < r.lead || !first && score+luck(own) < r.lead {
		return
	}
	arrival := wait(shared) / group
	if !first {
		arrival += wait(own)
	}
	if lead := score - math.Log(arrival); lead > r.lead || lead == r.lead && e.Token < r.winner.Token {
		r.winner = e
		r.lead = lead
	}
}

func (r *race) groupBits(g int) uint64 { return at(r.key, 1<<32+uint64(g)) }

// at returns the n-th number of the SplitMix64 stream that starts at key.
func at(key, n uint64) uint64 {
	z := key + (n+1)*0x9E3779B97F4A7C15
	z = (z ^ z>>30) * 0xBF58476D1CE4E5B9
	z = (z ^ z>>27) * 0x94D049BB133111EB
	return z ^ z>>31
}

func uniform(h uint64) float64 { return (float64(int64(h>>24)) + 0.5) / (1 << 40) }

// wait turns random bits into an exponential variable.
func wait(h uint64) float64 { return -math.Log1p(-uniform(h)) }

// luck is an upper bound on -ln(wait(h)): the wait exceeds its uniform variable, and a float's bits,
// read as a fixed-point number, are at most its binary logarithm plus the exponent's bias.
func luck(h uint64) float64 {
	log2 := float64(int64(math.Float64bits(uniform(h)))) / (1 << 52)
	return (1023 - log2) * math.Ln2
}

// groupLuck is an upper bound on -ln(arrival) for every token of a group.
func groupLuck(h uint64) float64 { return luck(h) + 6*math.Ln2 } // ln(64)

package main

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"

	"logitgate/vocab"
)

// noToken stands for the next token where none is allowed.
const noToken = -1

// A model knows nothing of any grammar, so only the masks keep its output valid. It rambles at first,
// and then tries at every step to stop, or to close a string, an object or an array.
type model struct {
	*vocab.Vocabulary
	stops             []int32
	rambling, closing *distribution
}

// A distribution gives each token a weight. The model has one for rambling and one for closing.
type distribution struct {
	weights []float64
	sums    []float64 // of the weights up to and with each token's
	logits  []uint16  // bfloat16, with padding
}

func newModel(v *vocab.Vocabulary) *model {
	m := &model{Vocabulary: v, stops: v.Stops()}
	m.rambling = m.newDistribution(2, func(text []byte) float64 {
		switch {
		case len(bytes.TrimSpace(text)) == 0:
			return 0.02
		case bytes.ContainsRune(text, '"'):
			return max(1, float64(v.Size())/8000) // a string ends after about six tokens
		}
		return 1
	})
	closers := map[string]float64{`"`: 3e7, "}": 3e6, "]": 3e6, ")": 1e6, ",": 5e5, "{": 1e4, "[": 1e4, "(": 1e4, `\`: 1e4}
	m.closing = m.newDistribution(1e7, func(text []byte) float64 {
		if weight, ok := closers[string(text)]; ok {
			return weight
		}
		if len(text) == 1 && '!' <= text[0] && text[0] <= '~' {
			return 1e5 // single characters soon meet the one that a pattern waits for
		}
		return 1
	})
	return m
}

func (m *model) newDistribution(stopWeight float64, weigh func(text []byte) float64) *distribution {
	d := &distribution{logits: make([]uint16, max(m.Size(), m.LogitsWidth()))}
	sum := 0.0
	for token := range int32(m.Size()) {
		weight := weigh(m.Bytes(token))
		if m.isStop(token) {
			weight = stopWeight
		}
		sum += weight
		d.weights = append(d.weights, weight)
		d.sums = append(d.sums, sum)
		d.logits[token] = uint16(math.Float32bits(float32(math.Log(weight))) >> 16)
	}
	return d
}

func (m *model) isStop(token int32) bool { return slices.Contains(m.stops, token) }

func (m *model) text(tokens []int32) string {
	var text []byte
	for _, token := range tokens {
		text = append(text, m.Bytes(token)...)
	}
	return string(text)
}

// guess draws a token with no mask.
func (d *distribution) guess(random *rand.Rand) int32 {
	token, _ := slices.BinarySearch(d.sums, random.Float64()*d.sums[len(d.sums)-1])
	return int32(token)
}

// draw is an engine's own sampler. It returns noToken if no token is allowed.
func (d *distribution) draw(random *rand.Rand, allowed tokenSet) int32 {
	const guesses = 16 // a set that they all miss is most likely small enough to list
	for range guesses {
		if token := d.guess(random); allowed.has(token) {
			return token
		}
	}
	// Each allowed token replaces the drawn one with the chance of its share of the weight so far.
	drawn, sum := int32(noToken), 0.0
	for token := range allowed.all {
		sum += d.weights[token]
		if random.Float64()*sum < d.weights[token] {
			drawn = token
		}
	}
	return drawn
}

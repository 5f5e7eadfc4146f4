package receipt

import (
	"errors"
	"fmt"

	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
)

// A measurement is what the mask removed at one position.
type measurement struct {
	structure, value removed
	alternatives     []sampler.TokenLogprob // the likeliest allowed tokens, if the probe asked for them
}

func (m *measurement) mass() float64 { return min(m.structure.mass+m.value.mass, 1) }

// removed is the probability of some blocked tokens, with the likeliest of them.
type removed struct {
	mass      float64
	token     int32
	tokenMass float64
}

// add takes in what was removed at a further position.
func (r *removed) add(other removed) {
	r.mass = either(r.mass, other.mass)
	if other.tokenMass > r.tokenMass {
		r.token = other.token
		r.tokenMass = other.tokenMass
	}
}

// either returns the chance that at least one of two independent things happens.
func either(a, b float64) float64 { return a + b - a*b }

// Measurements are what a client has measured in its own logits, by the index of the token in its sequence.
type Measurements map[int]*measurement

// ReadMeasurements checks a client's figures for one sequence.
func (l *Ledger) ReadMeasurements(given []*pb.Measurement) (Measurements, error) {
	if len(given) == 0 {
		return nil, nil
	}
	measurements := make(Measurements, len(given))
	for _, g := range given {
		m, err := l.index.readMeasurement(g)
		if err != nil {
			return nil, fmt.Errorf("the measurement of token %d: %w", g.Index, err)
		}
		measurements[int(g.Index)] = m
	}
	return measurements, nil
}

func (x *ValueIndex) readMeasurement(given *pb.Measurement) (*measurement, error) {
	structure, structureErr := x.readRemoved(given.Structure)
	value, valueErr := x.readRemoved(given.Value)
	if err := errors.Join(structureErr, valueErr); err != nil {
		return nil, err
	}
	if len(given.TopTokens) != len(given.TopLogprobs) || len(given.TopTokens) > sampler.MaxAlternatives {
		return nil, fmt.Errorf("it may have %d top tokens, each with its logprob", sampler.MaxAlternatives)
	}
	m := &measurement{structure: structure, value: value}
	for i, token := range given.TopTokens {
		logprob := given.TopLogprobs[i]
		isLogprob := logprob <= 0 // false for NaN
		if !x.has(token) || !isLogprob {
			return nil, fmt.Errorf("top token %d with the logprob %v is out of range", token, logprob)
		}
		m.alternatives = append(m.alternatives, sampler.TokenLogprob{Token: token, Logprob: logprob})
	}
	return m, nil
}

func (x *ValueIndex) readRemoved(given *pb.Removed) (removed, error) {
	if given == nil {
		return removed{}, nil
	}
	if !isProbability(given.Mass) || !isProbability(given.BlockedMass) {
		return removed{}, fmt.Errorf("the masses %v and %v are not both between 0 and 1", given.Mass, given.BlockedMass)
	}
	if !x.has(given.BlockedToken) {
		return removed{}, fmt.Errorf("blocked token %d is outside the vocabulary", given.BlockedToken)
	}
	return removed{mass: float64(given.Mass), tokenMass: float64(given.BlockedMass), token: given.BlockedToken}, nil
}

func (x *ValueIndex) has(token int32) bool { return token >= 0 && int(token) < x.vocabulary.Size() }

// isProbability is false for NaN.
func isProbability(mass float32) bool { return mass >= 0 && mass <= 1 }

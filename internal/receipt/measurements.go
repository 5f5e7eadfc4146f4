package receipt

import (
	"errors"
	"fmt"

	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
)

// Measurements are what a client has measured in its own logits, by the index of the token in its sequence.
type Measurements map[int]*measure

// ReadMeasurements checks a client's figures for one sequence.
func (l *Ledger) ReadMeasurements(given []*pb.Measurement) (Measurements, error) {
	if len(given) == 0 {
		return nil, nil
	}
	measurements := make(Measurements, len(given))
	for _, g := range given {
		m, err := l.lexicon.readMeasurement(g)
		if err != nil {
			return nil, fmt.Errorf("the measurement of token %d: %w", g.Index, err)
		}
		measurements[int(g.Index)] = m
	}
	return measurements, nil
}

func (x *Lexicon) readMeasurement(given *pb.Measurement) (*measure, error) {
	structure, structureErr := x.readRemoved(given.Structure)
	value, valueErr := x.readRemoved(given.Value)
	if err := errors.Join(structureErr, valueErr); err != nil {
		return nil, err
	}
	if len(given.TopTokens) != len(given.TopLogprobs) || len(given.TopTokens) > sampler.MaxAlternatives {
		return nil, fmt.Errorf("it may have %d top tokens, each with its logprob", sampler.MaxAlternatives)
	}
	m := &measure{structure: structure, value: value}
	for i, token := range given.TopTokens {
		logprob := given.TopLogprobs[i]
		if !x.has(token) || !(logprob <= 0) {
			return nil, fmt.Errorf("top token %d with the logprob %v is out of range", token, logprob)
		}
		m.alternatives = append(m.alternatives, sampler.TokenLogprob{Token: token, Logprob: logprob})
	}
	return m, nil
}

func (x *Lexicon) readRemoved(given *pb.Removed) (removed, error) {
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

func (x *Lexicon) has(token int32) bool { return token >= 0 && int(token) < x.vocabulary.Size() }

// isProbability is false for NaN.
func isProbability(mass float32) bool { return mass >= 0 && mass <= 1 }

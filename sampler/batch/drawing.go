package batch

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"logitgate/sampler"
)

// maxPenalty bounds the presence and frequency penalties, as in vLLM and OpenAI's API.
const maxPenalty = 2

// Sampling holds the options of a sequence's draws. See sampler.Row for their order and exact meaning.
// The zero value is greedy.
type Sampling struct {
	Temperature float32
	TopK        int
	TopP, MinP  float32
	LogitBias   map[int32]float32

	RepetitionPenalty float32 // on the tokens of Prompt and of the output; 0 and 1 are off
	PresencePenalty   float32 // on the tokens of the output
	FrequencyPenalty  float32 // on the tokens of the output, for each time
	Prompt            []int32

	Seed *uint64 // nil for a random one, and another for each fork

	Logprobs     bool
	Alternatives int
	Removed      bool

	// AlignedGroup, if not 0, names samples of one prompt that learn from each other where the valid mass lies, so that
	// they approach the model's distribution over valid outputs. It needs a Temperature of 1, and no filter, bias or penalty.
	AlignedGroup    uint64
	AlignedPrefixes int // the most that the group remembers; 0 for DefaultGroupPrefixes
}

var plainSampling = Sampling{Temperature: 1}

func (s *Sampling) penalizes() bool {
	return s.PresencePenalty != 0 || s.FrequencyPenalty != 0 || s.repetition() != 1
}

func (s *Sampling) repetition() float32 { return cmp.Or(s.RepetitionPenalty, 1) }

// checkPenalties is written so that NaN fails.
func (s *Sampling) checkPenalties() error {
	inRange := func(penalty float32) bool { return penalty >= -maxPenalty && penalty <= maxPenalty }
	if !inRange(s.PresencePenalty) || !inRange(s.FrequencyPenalty) {
		return fmt.Errorf("%w: presence penalty %v and frequency penalty %v must be between -%d and %d",
			ErrInvalid, s.PresencePenalty, s.FrequencyPenalty, maxPenalty, maxPenalty)
	}
	positiveAndFinite := s.repetition() > 0 && s.repetition() <= math.MaxFloat32
	if !positiveAndFinite {
		return fmt.Errorf("%w: repetition penalty %v is not a finite number above 0", ErrInvalid, s.RepetitionPenalty)
	}
	return nil
}

// A drawing is one sequence's sampling options, with its bias and penalties kept up to date token by token.
type drawing struct {
	options     *Sampling // never changed, and without LogitBias and Prompt
	seed        uint64
	adjustments []sampler.Adjustment // in order of token
	uses        []use                // beside adjustments
}

// A use says where a token has occurred.
type use struct {
	output int32 // how many times
	prompt bool
}

// newDrawing checks the options, and applies them to a sequence that has the given tokens.
func newDrawing(s *Sampling, vocabulary int, output *history) (drawing, error) {
	options := *s
	options.LogitBias = nil
	options.Prompt = nil
	d := drawing{options: &options, seed: rand.Uint64()}
	if s.Seed != nil {
		d.seed = *s.Seed
		options.Seed = new(*s.Seed)
	}
	if err := s.checkPenalties(); err != nil {
		return d, err
	}

	// Each token that is biased, or penalized for being in the prompt, needs an adjustment from the start.
	prompt := map[int32]bool{}
	if s.repetition() != 1 {
		for _, token := range s.Prompt {
			if err := checkToken("prompt", token, vocabulary); err != nil {
				return d, err
			}
			prompt[token] = true
		}
	}
	tokens := slices.AppendSeq(slices.Collect(maps.Keys(prompt)), maps.Keys(s.LogitBias))
	slices.Sort(tokens)
	for i, token := range slices.Compact(tokens) {
		d.adjustments = append(d.adjustments, sampler.Adjustment{Token: token, Bias: s.LogitBias[token]})
		d.uses = append(d.uses, use{prompt: prompt[token]})
		d.penalize(i)
	}

	// The device knows the range of the other options.
	var row sampler.Row
	d.fill(&row, 0)
	if err := row.Check(vocabulary); err != nil {
		return d, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	if s.penalizes() {
		for token := range output.after(0) {
			d.count(token, +1)
		}
	}
	return d, nil
}

func (d drawing) clone() drawing {
	d.adjustments = slices.Clone(d.adjustments)
	d.uses = slices.Clone(d.uses)
	return d
}

func (d drawing) fork() drawing {
	if d.options.Seed == nil {
		d.seed = rand.Uint64()
	}
	return d.clone()
}

// after returns the drawing that would follow a draft token.
func (d drawing) after(token int32) drawing {
	if d.options.penalizes() {
		d = d.clone()
		d.count(token, +1)
	}
	return d
}

// recount follows an edit that is about to be made to the output.
func (d *drawing) recount(output *history, e edit) {
	for token := range output.after(e.keep) {
		d.count(token, -1)
	}
	for _, token := range e.tokens {
		d.count(token, +1)
	}
}

// count notes that the output has gained or lost a token.
func (d *drawing) count(token, change int32) {
	i, found := slices.BinarySearchFunc(d.adjustments, token, func(a sampler.Adjustment, token int32) int {
		return cmp.Compare(a.Token, token)
	})
	if !found {
		d.adjustments = slices.Insert(d.adjustments, i, sampler.Adjustment{Token: token})
		d.uses = slices.Insert(d.uses, i, use{})
	}
	d.uses[i].output += change
	d.penalize(i)
}

// penalize sets the penalties of adjustment i from its token's uses.
func (d *drawing) penalize(i int) {
	a, used := &d.adjustments[i], d.uses[i]
	a.Repetition = 1
	a.Penalty = 0
	if used.prompt || used.output > 0 {
		a.Repetition = d.options.repetition()
	}
	if used.output > 0 {
		// The conversion keeps the compiler from fusing the two operations, so that all processors round alike.
		a.Penalty = float32(d.options.FrequencyPenalty*float32(used.output)) + d.options.PresencePenalty
	}
}

// fill sets a device row's options, for the draw that follows the given number of tokens.
func (d *drawing) fill(row *sampler.Row, length int) {
	s := d.options
	row.Temperature = s.Temperature
	row.TopK = s.TopK
	row.TopP = s.TopP
	row.MinP = s.MinP
	row.Logprobs = s.Logprobs
	row.Alternatives = s.Alternatives
	row.Removed = s.Removed
	row.Adjustments = d.adjustments
	row.Seed = d.seed
	row.Position = uint64(length)
}

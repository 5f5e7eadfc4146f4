package main

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"logitgate/grammar"
	"logitgate/mask"
	"logitgate/sampler/batch"
	"logitgate/vocab"
)

const (
	// maxScript bounds the bytes of a generated script, which begins again at its end.
	maxScript = 64 << 10
	// maxGarbage is how much may be allocated between two collections of a walk.
	maxGarbage = 128 * mebibyte
	// lookAhead is how many tokens of the script are tried before a random one is taken.
	lookAhead = 4
)

// A walk says how an output is made. The model takes the next token of its script that is allowed, or else any.
type walk struct {
	Script    string
	Seed      uint32
	Steps     int
	MaxTime   time.Duration // for all the steps
	MaxTokens int           // the token budget, or 0
	Burst     int           // how many more tokens of the script each step brings, as in a replay
	Drafts    int           // how many tokens of the script each step looks ahead over, with a mask for each
	Forced    bool          // each step asks for the forced text
}

// A row is an output in progress. All that it does in a step is charged to one meter, as in a batch.
type row struct {
	walk
	model
	meter   grammar.Meter
	matcher grammar.Matcher
	started bool
	pending []int32 // chosen, and not yet taken
	taken   []int32 // in this step
}

// follow walks an output through a grammar, and returns its last matcher.
func (g *gauge) follow(compiled *grammar.Grammar, w walk, m *measurement) grammar.Matcher {
	r := &row{walk: w, model: newModel(g.compiler.Vocabulary(), w)}
	var total time.Duration
	for ; m.Steps < w.Steps && total < w.MaxTime; m.Steps++ {
		g.collectAfter(maxGarbage)
		r.meter.Reset(batch.MostRowWork)
		r.taken = slices.Grow(r.taken[:0], len(r.pending))
		allocated := readMetric(allocatedMetric)
		began := threadTime()
		allowed, err := r.step(compiled)
		step := effort{threadTime() - began, int64(r.meter.Spent())}
		total += step.Time
		m.noteStep(step)
		m.MostStepBytes = max(m.MostStepBytes, readMetric(allocatedMetric)-allocated)
		for _, token := range r.taken {
			m.Output = append(m.Output, r.Bytes(token)...)
		}
		if errors.Is(err, grammar.ErrWorkBudget) {
			continue // a row may wait, and go on from what the stores remember
		}
		if err != nil {
			m.End = err.Error()
			break
		}
		token, ok := r.choose(allowed)
		if !ok {
			break
		}
		r.pending = append([]int32{token}, r.recite(r.Burst)...)
	}
	m.Accepting = r.matcher.Accepting()
	return r.matcher
}

func (m *measurement) noteStep(step effort) {
	m.MostStepWork = max(m.MostStepWork, step.Work)
	m.AllStepWork += step.Work
	m.StepTimes = append(m.StepTimes, step.Time)
	if step.Time > m.LongestStep.Time {
		m.LongestStep = step
	}
	if step.pace(stepUnit) > m.SlowestStep.pace(stepUnit) {
		m.SlowestStep = step
	}
}

// step takes the pending tokens, and returns the mask after them.
func (r *row) step(compiled *grammar.Grammar) (allowed *mask.Mask, err error) {
	if !r.started {
		r.matcher = compiled.Start().Metered(&r.meter)
		if r.MaxTokens > 0 {
			r.matcher, err = r.matcher.Within(r.MaxTokens)
		}
		if err != nil {
			return nil, err
		}
		r.started = true
	}
	for ; len(r.pending) > 0; r.pending = r.pending[1:] {
		r.matcher, err = r.matcher.Advance(r.pending[0])
		if errors.Is(err, grammar.ErrNotAllowed) {
			break // the rest of a burst
		}
		if err != nil {
			return nil, err
		}
		r.taken = append(r.taken, r.pending[0])
	}
	r.pending = nil
	allowed, err = r.matcher.Mask()
	if err == nil && r.Forced {
		_, _, err = r.matcher.Forced()
	}
	if err == nil {
		r.draft()
	}
	return allowed, err
}

// draft finds the masks after the script's next tokens, as far as they and the meter allow.
func (r *row) draft() {
	ahead := r.matcher
	for i := range r.Drafts {
		var err error
		ahead, err = ahead.Advance(r.ahead(i))
		if err == nil {
			_, err = ahead.Mask()
		}
		if err != nil {
			return
		}
	}
}

// A model chooses tokens, and never stops by choice.
type model struct {
	*vocab.Vocabulary
	random *rand.Rand
	script []int32
	at     int
}

func newModel(v *vocab.Vocabulary, w walk) model {
	script, _ := v.Encode(w.Script)
	if len(script) == 0 {
		script = []int32{0}
	}
	return model{Vocabulary: v, random: rand.New(rand.NewPCG(uint64(w.Seed), 0)), script: script}
}

func (m *model) ahead(i int) int32 { return m.script[(m.at+i)%len(m.script)] }

// recite returns the script's next n tokens.
func (m *model) recite(n int) []int32 {
	tokens := make([]int32, n)
	for i := range tokens {
		tokens[i] = m.ahead(i)
	}
	m.at += n
	return tokens
}

// choose returns false if only a stop token is allowed.
func (m *model) choose(allowed *mask.Mask) (token int32, ok bool) {
	for i := range lookAhead {
		if token := m.ahead(i); allowed.Has(token) {
			m.at += i + 1
			return token, true
		}
	}
	m.at += m.random.IntN(2)
	stops := m.Stops()
	tokens := slices.DeleteFunc(allowed.AppendTokens(nil), func(token int32) bool { return slices.Contains(stops, token) })
	if len(tokens) == 0 {
		return 0, false
	}
	// Where little is allowed, most of it is blanks, which lead nowhere.
	for range 64 {
		token = pick(m.random, tokens)
		if len(bytes.TrimSpace(m.Bytes(token))) > 0 {
			break
		}
	}
	return token, true
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"logitgate/grammar"
)

// confirmations is how often a trial must pass a limit again, each time on fresh stores.
const confirmations = 2

// A find is a candidate, with what it cost as one trial.
type find struct {
	candidate candidate
	trial     trial
	measured  *measurement
	value     float64
	confirmed bool
}

// A climb is the search for one cost.
type climb struct {
	cost
	worst []*find // one for each kind of spec, and one for the known shapes
	spent time.Duration
}

// A loss is a trial that ended its worker.
type loss struct {
	trial trial
	err   error
}

// A search holds the worst finds so far.
type search struct {
	random  *rand.Rand
	worker  *worker
	maxText int
	log     io.Writer

	queue  []candidate // to be tried before any other
	climbs []*climb
	losses []loss

	trials, refused, unconfirmed int
	walked                       map[grammar.Kind]int // how many trials had steps
	mostStepWork                 int64
}

func newSearch(seed uint64, w *worker, costs []cost, maxText int, log io.Writer) *search {
	s := &search{random: rand.New(rand.NewPCG(seed, 0)), worker: w, maxText: maxText, log: log, walked: map[grammar.Kind]int{}}
	for _, c := range costs {
		s.climbs = append(s.climbs, &climb{cost: c})
	}
	return s
}

// run tries candidates until ctx ends, or so many have been tried.
func (s *search) run(ctx context.Context, trials int) error {
	for ctx.Err() == nil && s.trials < trials {
		// Each cost gets the same time, or costly compiles would take nearly all of it.
		c := slices.MinFunc(s.climbs, func(a, b *climb) int { return int(a.spent - b.spent) })
		began := time.Now()
		known := len(s.queue) > 0
		walkTime := c.walkTime
		if known {
			walkTime = longWalk
		}
		if err := s.try(s.next(c), walkTime); err != nil {
			return err
		}
		if !known {
			c.spent += time.Since(began)
		}
	}
	return nil
}

func (s *search) next(c *climb) candidate {
	if len(s.queue) > 0 {
		next := s.queue[0]
		s.queue = s.queue[1:]
		return next
	}
	if len(c.worst) == 0 || s.random.IntN(3) == 0 {
		// A new candidate is mutated too, or it would be too small to compete.
		fresh := randomCandidate(s.random)
		for range s.random.IntN(8) {
			fresh = fresh.mutated(s.random, fresh)
		}
		return fresh
	}
	return pick(s.random, c.worst).candidate.mutated(s.random, pick(s.random, c.worst).candidate)
}

// try measures a candidate, and keeps it for each cost in which it is the worst of its kind.
func (s *search) try(c candidate, walkTime time.Duration) error {
	t, ok := c.trial(s.trials+1, s.maxText)
	if !ok {
		return nil
	}
	t.Walk.MaxTime = walkTime
	s.trials++
	m, err := s.measure(t, false)
	if m == nil {
		return err
	}
	s.mostStepWork = max(s.mostStepWork, m.MostStepWork)
	if m.Refusal != nil {
		s.refused++
	} else if m.Steps > 0 {
		s.walked[t.Spec.Kind]++
	}
	for _, climb := range s.climbs {
		if err := s.offer(climb, &find{candidate: c, trial: t, measured: m, value: climb.of(m)}); err != nil {
			return err
		}
	}
	return nil
}

// measure returns nil, and no error, for a trial that is lost.
func (s *search) measure(t trial, fresh bool) (*measurement, error) {
	m, err := s.worker.measure(t, fresh)
	if errors.Is(err, errLost) {
		s.losses = append(s.losses, loss{t, err})
		fmt.Fprintf(s.log, "trial %d, %s: %.100q\n", s.trials, kinds[t.Spec.Kind].name, err)
		return nil, nil
	}
	return m, err
}

func (s *search) offer(c *climb, f *find) error {
	// Known shapes compete among themselves, since they would keep out every tree that is still growing.
	at := slices.IndexFunc(c.worst, func(other *find) bool { return other.candidate.kind == f.candidate.kind })
	if at < 0 {
		at = len(c.worst)
		c.worst = append(c.worst, &find{candidate: f.candidate, trial: f.trial, measured: f.measured})
	}
	rival := c.worst[at]
	if f.value <= rival.value {
		return nil
	}
	if c.passedBy(f.value) {
		// To confirm takes seconds, which a small gain on a confirmed find is not worth.
		if c.passedBy(rival.value) && f.value < 1.5*rival.value {
			return nil
		}
		if err := s.confirm(c.cost, f); err != nil {
			return err
		}
	}
	if f.value > rival.value {
		c.worst[at] = f
	}
	return nil
}

// confirm measures a find again on fresh stores, and keeps the least that it costs there.
func (s *search) confirm(c cost, f *find) error {
	passed := c.passedBy(f.value)
	for i := range confirmations {
		m, err := s.measure(f.trial, true)
		if m == nil {
			return err
		}
		if i > 0 {
			m.keepLeast(f.measured)
		}
		if value := c.of(m); i == 0 || value < f.value {
			f.value = value
			f.measured = m
		}
		if !c.passedBy(f.value) {
			break
		}
	}
	f.confirmed = true
	if c.passedBy(f.value) {
		fmt.Fprintf(s.log, "trial %d, %s: %s is %.0f %s\n", s.trials, kinds[f.trial.Spec.Kind].name, c.name, f.value, c.unit)
	} else if passed {
		s.unconfirmed++
	}
	return nil
}

package main

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"logitgate/client"
	"logitgate/internal/testkit/hostile"
)

const (
	// patience is how long the sender of a costly compile waits before it leaves, and sends the next.
	patience = 2 * time.Second
	// maxHostileSteps cuts a hostile output short, so that every shape has its turn.
	maxHostileSteps = 200
)

// A hostileResult is what became of the hostile rows of one shape.
type hostileResult struct {
	sequences, failed int
	longestStep       time.Duration
}

func (h *hostileResult) note(failure error, took time.Duration) {
	h.longestStep = max(h.longestStep, took)
	if failure != nil {
		h.failed++
	}
}

// admitHostile compiles the shapes that are costly to follow, in turn, each as a spec that the sidecar has not seen.
func (e *engine) admitHostile(ctx context.Context, c *client.Client) error {
	for serial := 0; ctx.Err() == nil; serial++ {
		shape := hostile.Steps[serial%len(hostile.Steps)]
		made := shape.Case(serial)
		tokens, err := e.vocabulary.Encode(made.Output)
		if err != nil {
			return err
		}
		grammar, err := c.Compile(ctx, made.Spec)
		if err != nil {
			continue // to refuse it is one way to protect the others
		}
		tokens = tokens[:min(len(tokens), maxHostileSteps*max(made.Burst, 1))]
		r := &request{name: shape.Name, grammar: grammar, tokens: tokens, hostile: &made}
		if err := offer(ctx, e.readyHostile, r); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// costlyCompiles deals out the specs that are costly to compile, to all the clients that send them.
type costlyCompiles struct {
	specs []*client.Spec
	sent  atomic.Int64
}

// newCostlyCompiles makes its specs beforehand, so that making them takes no core from the steps that are timed.
func newCostlyCompiles(duration time.Duration) *costlyCompiles {
	shapes := slices.Concat(hostile.Compiles, hostile.TooLarge)
	rounds := 2 + int(duration/patience)/2 // several shapes of each round outlast their sender's patience
	s := &costlyCompiles{}
	for serial := range rounds * len(shapes) {
		s.specs = append(s.specs, shapes[serial%len(shapes)].Case(serial).Spec)
	}
	return s
}

// send compiles one costly spec after another, whatever the sidecar answers.
func (s *costlyCompiles) send(ctx context.Context, c *client.Client) error {
	for ctx.Err() == nil {
		turn := int(s.sent.Add(1))
		if turn >= len(s.specs) {
			return errors.New("the costly specs have run out")
		}
		waiting, leave := context.WithTimeout(ctx, patience)
		_, _ = c.Compile(waiting, s.specs[turn])
		leave()
	}
	return ctx.Err()
}

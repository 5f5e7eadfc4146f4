package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"logitgate/internal/testkit/hostile"
)

const (
	// crowdLimitMiB is small for a real vocabulary, and the stores take their default shares of it.
	crowdLimitMiB = 512
	// crowd is how many hostile clients of one kind come at once.
	crowd = 6
	// patience is how long an impatient client waits for an answer.
	patience = 2 * time.Second
)

// runCrowds brings crowds of hostile clients to a new sidecar, beside one ordinary engine.
func (s *soak) runCrowds(ctx context.Context, r *report) error {
	s.sidecar = s.newSidecar("crowded sidecar", crowdLimitMiB)
	r.crowds.server = s.sidecar
	// The engine has its own tally, since its requests are cut short. Its logits are few, since they count as resident.
	beside := &soak{seed: s.seed, sidecar: s.sidecar, model: s.model, specs: s.specs}
	e := newEngine(beside, streams)
	e.rows = fewRows
	err := r.crowds.run(ctx, s.sendCrowds, e.run)
	s.tally.tokensBesideCrowds.Store(beside.tally.tokens.Load())
	return err
}

func (s *soak) sendCrowds(ctx context.Context) error {
	for _, h := range costlyFollowers {
		if err := s.sendCrowd(ctx, h, crowd); err != nil {
			return err
		}
	}
	for _, h := range ofShapes(hostile.Compiles, (*attempt).compileOrLeave, servedOrTooCostly) {
		if err := s.sendCrowd(ctx, h, crowd); err != nil {
			return err
		}
	}
	for _, shape := range hostile.LongSpecs {
		// The flood's clients share a few texts, to spare this process's own memory.
		long := []hostile.Case{shape.Case(0), shape.Case(1), shape.Case(2)}
		send := func(a *attempt) error { return a.compile(long[a.serial%len(long)]) }
		if err := s.sendCrowd(ctx, hostileClient{shape.Name, send, servedOrTooCostly}, s.flood); err != nil {
			return err
		}
	}
	return nil
}

func (s *soak) sendCrowd(ctx context.Context, h hostileClient, size int) error {
	peak, err := s.sidecar.peak()
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "%9d clients with %s, after a peak of %.0f MiB\n", size, h.name, peak)
	return together(ctx, size, func(ctx context.Context) error {
		return s.attempt(ctx, h, int(s.tally.inCrowds.Add(1)), s.crowdSteps)
	})
}

// compileOrLeave makes one client in a crowd wait for its answer, and the others leave.
func (a *attempt) compileOrLeave(c hostile.Case) error {
	if a.serial%crowd == 0 {
		return a.compile(c)
	}
	waiting, leave := context.WithCancel(a.ctx)
	defer leave()
	defer time.AfterFunc(patience, leave).Stop()
	_, err := a.client.Compile(waiting, c.Spec)
	if waiting.Err() != nil {
		return nil
	}
	return err
}

// together runs a function so many times at once.
func together(ctx context.Context, n int, run func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for range n {
		group.Go(func() error { return run(ctx) })
	}
	return group.Wait()
}

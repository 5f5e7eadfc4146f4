package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"logitgate/internal/testkit/corpus"
	"logitgate/internal/testkit/testvocab"
	"logitgate/vocab"
)

const (
	streams            = 8
	cudaStreams        = 2
	sequencesPerStream = 128
	pollInterval       = 20 * time.Millisecond
)

// A soak is the state of one run, which all its goroutines share.
type soak struct {
	plan
	seed    uint64
	sidecar *sidecar
	model   *model
	specs   *specs
	tally   tally
	// An engine holds this shared for a round, and a reading holds it alone, so that it sees no step in flight.
	stepping sync.RWMutex
}

func runSoak(ctx context.Context, f flags, p plan) error {
	dir, err := os.MkdirTemp("", "soak")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	tokenizer := corpus.TokenizerFolder(f.Corpora, "llama3.1")
	if f.Corpora == "" {
		tokenizer = filepath.Join(dir, "model")
		if err := testvocab.WriteSmall(tokenizer); err != nil {
			return err
		}
	}
	vocabulary, err := vocab.Load(tokenizer)
	if err != nil {
		return err
	}
	s := &soak{plan: p, seed: f.Seed, model: newModel(vocabulary)}
	s.specs, err = newSpecs(f.Corpora, f.Seed)
	if err != nil {
		return err
	}

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	s.sidecar = newSidecar(f.Sidecar, tokenizer, dir, p, fail)
	defer s.sidecar.kill()
	r, err := s.run(ctx)
	if err != nil {
		return errors.Join(cmp.Or(context.Cause(ctx), err), s.sidecar.loggedErrors())
	}
	saved := os.WriteFile(f.Sidecar+".heap", r.after.profile, 0o644)
	return errors.Join(r.print(os.Stdout), saved, s.sidecar.drain(), s.sidecar.loggedErrors())
}

func (s *soak) run(ctx context.Context) (r *report, err error) {
	began := time.Now()
	r = &report{soak: s}
	if err := s.sidecar.start(ctx); err != nil {
		return nil, err
	}
	r.before, err = s.sidecar.read(ctx)
	if err != nil {
		return nil, err
	}

	// The engines run until their context ends, so the end of the periods is given as an error.
	group, running := errgroup.WithContext(ctx)
	over := errors.New("the last period is over")
	for i := range streams {
		group.Go(func() error { return newEngine(s, i).run(running) })
	}
	group.Go(func() (err error) {
		r.loaded, err = s.runPeriods(running)
		return cmp.Or(err, over)
	})
	if err := group.Wait(); !errors.Is(err, over) {
		return nil, err
	}

	r.after, err = s.sidecar.readSettled(ctx, func(now reading) bool { return now.holdsNoMoreThan(r.before) })
	r.elapsed = time.Since(began)
	return r, err
}

// runPeriods takes the engines through the periods, and returns the readings of the last sidecar process.
func (s *soak) runPeriods(ctx context.Context) (readings []reading, err error) {
	for period := range s.periods() {
		if err := s.runPeriod(ctx, period); err != nil {
			return nil, err
		}
		if period < s.restarts {
			fmt.Fprintf(os.Stderr, "%9d tokens: killing the sidecar\n", s.tally.tokens.Load())
			if err := s.sidecar.restart(ctx); err != nil {
				return nil, err
			}
			continue
		}
		// It waits until the sidecar has let go of the killed and the hostile clients.
		s.stepping.Lock()
		now, err := s.sidecar.readSettled(ctx, func(now reading) bool { return now.held[heldStreams] == streams })
		s.stepping.Unlock()
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(os.Stderr, "%9d tokens: live heap %.1f MiB, resident %.0f MiB\n", s.tally.tokens.Load(), now.heap, now.resident)
		readings = append(readings, now)
	}
	return readings, nil
}

// runPeriod returns when a client has been killed, and the period has had its share of tokens and of hostile clients.
func (s *soak) runPeriod(ctx context.Context, period int) error {
	goal := s.tally.tokens.Load() + s.tokens/int64(s.periods()) + 1
	attempts := s.hostileRounds * len(hostileClients)
	firstAttempt := attempts * period / s.periods()
	endAttempt := attempts * (period + 1) / s.periods()

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.killAClient(ctx, period) })
	group.Go(func() error { return s.beHostile(ctx, firstAttempt, endAttempt) })
	group.Go(func() error { return await(ctx, func() bool { return s.tally.tokens.Load() >= goal }) })
	return group.Wait()
}

// await polls until done returns true or ctx ends.
func await(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pollInterval):
		}
	}
	return nil
}

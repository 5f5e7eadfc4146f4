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

// A soak is what the engines and their conductor share.
type soak struct {
	plan
	seed    uint64
	sidecar *sidecar
	model   *model
	specs   *specs
	tally   tally
	quiet   sync.RWMutex // an engine holds it shared for a round, so a reading sees no step in flight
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
		return errors.Join(cmp.Or(context.Cause(ctx), err), s.sidecar.complaints())
	}
	saved := os.WriteFile(f.Sidecar+".heap", r.after.profile, 0o644)
	return errors.Join(r.print(os.Stdout), saved, s.sidecar.drain(), s.sidecar.complaints())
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

	group, running := errgroup.WithContext(ctx)
	over := errors.New("the last period is over")
	for i := range streams {
		group.Go(func() error { return newEngine(s, i).run(running) })
	}
	group.Go(func() (err error) {
		r.loaded, err = s.conduct(running)
		return cmp.Or(err, over)
	})
	if err := group.Wait(); !errors.Is(err, over) {
		return nil, err
	}

	r.after, err = s.sidecar.readOnce(ctx, func(now reading) bool { return now.holdsNoMoreThan(r.before) })
	r.elapsed = time.Since(began)
	return r, err
}

// conduct takes the engines through the periods, and returns the readings of the last sidecar process.
func (s *soak) conduct(ctx context.Context) (readings []reading, err error) {
	periods := s.restarts + s.readings
	for period := range periods {
		mark := s.tally.tokens.Load() + s.tokens/int64(periods) + 1
		attempts := s.laps * len(hostileClients)
		group, disturbing := errgroup.WithContext(ctx)
		group.Go(func() error { return s.killAClient(disturbing, period) })
		group.Go(func() error { return s.beHostile(disturbing, attempts*period/periods, attempts*(period+1)/periods) })
		group.Go(func() error { return await(disturbing, func() bool { return s.tally.tokens.Load() >= mark }) })
		if err := group.Wait(); err != nil {
			return nil, err
		}

		if period < s.restarts {
			fmt.Fprintf(os.Stderr, "%9d tokens: killing the sidecar\n", s.tally.tokens.Load())
			if err := s.sidecar.restart(ctx); err != nil {
				return nil, err
			}
			continue
		}
		s.quiet.Lock()
		now, err := s.sidecar.readOnce(ctx, func(now reading) bool { return now.held[heldStreams] == streams })
		s.quiet.Unlock()
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(os.Stderr, "%9d tokens: live heap %.1f MiB, resident %.0f MiB\n", s.tally.tokens.Load(), now.heap, now.resident)
		readings = append(readings, now)
	}
	return readings, nil
}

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

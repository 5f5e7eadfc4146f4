package main

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strconv"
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
	seed                   uint64
	binary, tokenizer, dir string
	fail                   func(error) // ends the run
	sidecar                *server
	model                  *model
	specs                  *specs
	tally                  tally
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
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	s := &soak{plan: p, seed: f.Seed, binary: f.Sidecar, tokenizer: tokenizer, dir: dir, fail: fail, model: newModel(vocabulary)}
	s.specs, err = newSpecs(f.Corpora, f.Seed)
	if err != nil {
		return err
	}

	r := &report{soak: s, raced: hasRaceDetector(f.Sidecar)}
	if f.Crowds {
		if err := s.runCrowds(ctx, r); err != nil {
			return err
		}
		return r.printCrowds(os.Stdout)
	}
	for _, part := range []func(context.Context, *report) error{s.runChurn, s.runCrowds, s.runGateway} {
		if err := part(ctx, r); err != nil {
			return err
		}
	}
	saved := os.WriteFile(f.Sidecar+".heap", r.churn.after.profile, 0o644)
	return errors.Join(r.print(os.Stdout), saved)
}

func hasRaceDetector(binary string) bool {
	info, err := buildinfo.ReadFile(binary)
	return err == nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// A part is one server's share of the soak, with its readings before any client came and after all have gone.
type part struct {
	server        *server
	before, after reading
}

// run starts the server, and has ordinary clients use it for as long as the load lasts. It then stops the server.
func (p *part) run(ctx context.Context, load func(context.Context) error, ordinary ...func(context.Context) error) error {
	defer p.server.kill()
	if err := p.serve(ctx, load, ordinary); err != nil {
		return errors.Join(fmt.Errorf("the %s: %w", p.server.name, cmp.Or(context.Cause(ctx), err)), p.server.loggedErrors())
	}
	return p.server.drain()
}

func (p *part) serve(ctx context.Context, load func(context.Context) error, ordinary []func(context.Context) error) (err error) {
	if err := p.server.start(ctx); err != nil {
		return err
	}
	// A server says that it is ready before its last goroutines have begun, and those would then look like a leak.
	time.Sleep(time.Second)
	p.before, err = p.server.read(ctx)
	if err != nil {
		return err
	}

	// Ordinary clients run until their context ends, so the end of the load is given as an error.
	group, running := errgroup.WithContext(ctx)
	over := errors.New("the load is over")
	for _, client := range ordinary {
		group.Go(func() error { return client(running) })
	}
	group.Go(func() error { return cmp.Or(load(running), over) })
	if err := group.Wait(); !errors.Is(err, over) {
		return err
	}
	p.after, err = p.server.readSettled(ctx, func(now reading) bool { return now.holdsNoMoreThan(p.before) })
	return err
}

// runChurn is the long part, in which all engines run while clients and the sidecar are killed.
func (s *soak) runChurn(ctx context.Context, r *report) error {
	began := time.Now()
	defer func() { r.elapsed = time.Since(began) }()
	s.sidecar = s.newSidecar("sidecar", s.limitMiB, "--masks-mib", strconv.Itoa(s.masksMiB), "--cache-mib", strconv.Itoa(s.cacheMiB))
	r.churn.server = s.sidecar
	var engines []*engine
	var loops []func(context.Context) error
	for i := range streams {
		e := newEngine(s, i)
		engines = append(engines, e)
		loops = append(loops, e.run)
	}
	return r.churn.run(ctx, func(ctx context.Context) error { return s.runPeriods(ctx, engines, r) }, loops...)
}

// runPeriods takes the engines through the periods, and notes the readings of the last sidecar process.
func (s *soak) runPeriods(ctx context.Context, engines []*engine, r *report) error {
	for period := range s.periods() {
		err := s.runPeriod(ctx, period)
		switch {
		case err != nil:
		case period < s.restarts:
			fmt.Fprintf(os.Stderr, "%9d tokens: killing the sidecar\n", s.tally.tokens.Load())
			err = s.sidecar.restart(ctx)
		default:
			err = s.takeReadings(ctx, engines, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// takeReadings holds the engines between two rounds. It reads the sidecar as it is, and now and then also at rest.
func (s *soak) takeReadings(ctx context.Context, engines []*engine, r *report) error {
	s.stepping.Lock()
	defer s.stepping.Unlock()
	// It waits until the sidecar has let go of the killed and the hostile clients.
	now, err := s.sidecar.readSettled(ctx, func(now reading) bool { return now.held[heldStreams] == streams })
	r.loaded = append(r.loaded, now)
	if err != nil || len(r.loaded)%s.restEvery != 0 {
		return err
	}
	now, err = s.readAtRest(ctx, engines)
	r.rested = append(r.rested, now)
	fmt.Fprintf(os.Stderr, "%9d tokens: at rest, %.1f MiB of heap beside the stores, and %.1f MiB outside Go\n",
		s.tally.tokens.Load(), now.unexplained(), now.foreign)
	return err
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

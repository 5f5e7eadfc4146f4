package eval

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// maxFailures in a row mean that the backend is down or set up wrongly, and end its part of a run. Refused requests do not
// count: a resumed run meets them all first, and would never get past them.
const maxFailures = 20

// A Runner makes a plan's requests.
type Runner struct {
	Journal     *Journal
	Concurrency int
	Timeout     time.Duration         // of each request, with all its passes
	Progress    func(done, total int) // called first with what the journal had, and never twice at once
}

// Run asks for the replies that the journal lacks, until ctx ends. It reports on those that it has by then, and
// fails only if the journal cannot be written.
func (r Runner) Run(ctx context.Context, plan *Plan) (*Report, error) {
	trials := plan.trials()
	pending := r.Journal.fill(trials)
	current := &run{Runner: r, plan: plan, failures: map[*Backend]int{}, done: len(trials) - len(pending), total: len(trials)}
	r.Progress(current.done, current.total)

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.Concurrency)
	for _, t := range pending {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error { return current.try(ctx, t) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return plan.report(trials), nil
}

// A run is the state of one call of Run.
type run struct {
	Runner
	plan *Plan

	mu          sync.Mutex
	done, total int              // trials
	failures    map[*Backend]int // in a row
}

// try gives a trial its reply or its error. Its own error is the journal's.
func (r *run) try(ctx context.Context, t *trial) error {
	c := r.plan.Contenders[t.contender]
	if r.isDown(c.Backend) {
		return nil
	}
	timed, cancel := context.WithTimeout(ctx, r.Timeout)
	defer cancel()
	t.reply, t.err = c.ask(timed, r.plan.body(t))
	if t.err != nil && ctx.Err() != nil {
		t.err = nil // the run has ended, so the request has not failed by itself
		return nil
	}
	if errors.Is(t.err, context.DeadlineExceeded) {
		t.err = fmt.Errorf("no reply within the timeout of %v", r.Timeout)
	}
	return r.record(t)
}

func (r *run) record(t *trial) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.done++
	r.Progress(r.done, r.total)
	c := r.plan.Contenders[t.contender]
	e := entry{Key: t.key, ID: t.id, Setup: t.setup, Model: c.Model, Mode: c.Mode, Reply: t.reply}
	switch {
	case t.err == nil:
		r.failures[c.Backend] = 0
	case !isAboutOneRequest(t.err):
		r.failures[c.Backend]++
		return nil
	case r.plan.hasWithout():
		e.Refusal = describe(t.err)
	default:
		return nil
	}
	t.refusal = e.Refusal
	return r.Journal.add(e)
}

// isDown reports whether a backend is given up. The others go on, so that engines can take turns on one GPU.
func (r *run) isDown(b *Backend) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failures[b] >= maxFailures
}

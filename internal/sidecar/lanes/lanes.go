// Package lanes decides when a sidecar's compiles run, so that a small spec never waits behind a large one.
//
// Nobody knows what a spec will cost, and a short one may cost seconds. So every job starts in the quick lane, and its
// work is counted as it runs. When it passes its lane's allowance it moves on to the medium lane, and then to the slow
// one. If that lane has no free turn, the job drops what it has built, waits, and starts again: so a waiting job
// holds no memory, and what it loses is small beside what it is yet to do.
//
// Jobs outside the quick lane share half of the turns' cores, slice by slice, and pause while the quick lane is full.
// On a machine with few cores, all but the smallest also pause for steps.
// Each job claims memory for its work on the ledger before it does that work.
package lanes

import (
	"context"
	"errors"
	"math"
	"runtime"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"logitgate/grammar"
	"logitgate/internal/sidecar/limits"
	"logitgate/internal/transport/memory"
)

// The allowances, in the units of grammar.MaxCompileWork.
const (
	// QuickWork takes up to about 30 ms, and is enough for nearly all schemas.
	QuickWork = 128_000
	// MediumWork takes up to about half a second, and is enough for a thousand tools.
	MediumWork = 2_000_000
)

// A lane runs the jobs that have counted up to its allowance.
type lane struct {
	*Gate
	name      string
	allowance int64
}

// A Scheduler runs jobs in lanes. It is a grammarcache.Scheduler, and is safe for concurrent use.
type Scheduler struct {
	quick, medium, slow *lane
	cores               *Gate // for a slice of a job outside the quick lane
	memory              *limits.MemoryGuard
	metrics             metrics

	fillsCores bool         // the turns are as many as the cores
	steps      atomic.Int64 // in progress
}

// New returns a scheduler within the limits on compiles, and registers its metrics.
func New(bounds limits.Limits, guard *limits.MemoryGuard, registry prometheus.Registerer) *Scheduler {
	half := max(1, bounds.Compiles/2)
	s := &Scheduler{
		quick:  &lane{NewGate(max(1, bounds.Compiles-half), bounds.CompileQueue), "quick", QuickWork},
		medium: &lane{NewGate(half, bounds.CompileQueue), "medium", MediumWork},
		slow:   &lane{NewGate(half, bounds.CompileQueue), "slow", math.MaxInt64},
		cores:  NewGate(half, math.MaxInt),
		memory: guard,

		fillsCores: bounds.Compiles >= runtime.GOMAXPROCS(0),
	}
	s.metrics = newMetrics(registry, s.quick, s.medium, s.slow)
	return s
}

// Run runs a job, which may take several attempts. Its own errors are a *limits.Error, and that of ctx.
func (s *Scheduler) Run(ctx context.Context, attempt func(context.Context) error) error {
	if err := s.memory.Check(); err != nil {
		return onlyParse(ctx, attempt, err)
	}
	err := s.quick.Enter(ctx)
	if _, full := errors.AsType[*limits.Error](err); full {
		return onlyParse(ctx, attempt, err)
	}
	if err != nil {
		return err
	}
	return s.run(ctx, s.quick, attempt)
}

// RunLong is Run for a job that is known to belong in the slow lane.
func (s *Scheduler) RunLong(ctx context.Context, attempt func(context.Context) error) error {
	if err := s.slow.Enter(ctx); err != nil {
		return err
	}
	return s.run(ctx, s.slow, attempt)
}

// RunSized is Run for a job that is no compile, and whose work is known. It makes one attempt.
func (s *Scheduler) RunSized(ctx context.Context, work int64, attempt func(context.Context) error) error {
	in := s.laneFor(work)
	if err := in.Enter(ctx); err != nil {
		return err
	}
	return s.attemptIn(ctx, in, func(ctx context.Context) error {
		if err := jobOf(ctx).admit(ctx, work); err != nil {
			return err
		}
		return attempt(ctx)
	})
}

// onlyParse lets a job that is refused parse a short text all the same, and so find a grammar that is already there.
func onlyParse(ctx context.Context, attempt func(context.Context) error, refusal error) error {
	parsed := false
	return attempt(grammar.WithCompileTrace(ctx, grammar.CompileTrace{
		Admit: func(work int64) error {
			if parsed || work > QuickWork {
				return refusal
			}
			return nil
		},
		Done: func(int64) { parsed = true },
	}))
}

// run makes attempts until one ends by itself. The caller has entered the first lane.
func (s *Scheduler) run(ctx context.Context, in *lane, attempt func(context.Context) error) error {
	for {
		err := s.attemptIn(ctx, in, attempt)
		moved, ok := errors.AsType[move](err)
		if !ok {
			return err
		}
		in = moved.to
		if err := in.Enter(ctx); err != nil {
			return err
		}
	}
}

func (s *Scheduler) attemptIn(ctx context.Context, in *lane, attempt func(context.Context) error) error {
	ctx, claim := s.memory.Ledger.Begin(ctx, limits.ForCompiles)
	j := &job{Scheduler: s, lane: in, claim: claim}
	defer j.end()
	admit := func(work int64) error { return j.admit(ctx, work) }
	traced := grammar.WithCompileTrace(ctx, grammar.CompileTrace{Admit: admit, Done: j.count})
	err := attempt(context.WithValue(traced, jobKey{}, j))
	if err != nil && errors.Is(err, ctx.Err()) {
		err = context.Cause(ctx) // which tells an eviction from a caller that has left
	}
	switch {
	case errors.Is(err, memory.ErrFull):
		return limits.Memory.Exceeded("%v", err)
	case errors.Is(err, context.Canceled):
		s.metrics.abandoned.Inc()
	}
	return err
}

func (s *Scheduler) laneFor(work int64) *lane {
	switch {
	case work <= s.quick.allowance:
		return s.quick
	case work <= s.medium.allowance:
		return s.medium
	}
	return s.slow
}

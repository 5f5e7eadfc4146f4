package lanes

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"

	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/sidecar/limits"
	"logitgate/internal/testkit/testvocab"
)

// costly is a spec of a few bytes whose proof outgrows the quick lane.
var costly = grammar.Spec{Kind: grammar.Regex, Text: `(?!.*a.{12}$).*x1`}

func constant(n int) grammar.Spec {
	return grammar.Spec{Kind: grammar.JSONSchema, Text: fmt.Sprintf(`{"const": %d}`, n)}
}

// A rig is a cache under a scheduler with one turn, and one place to wait, in each lane.
type rig struct {
	*Scheduler
	t     *testing.T
	cache *grammarcache.Cache
}

func withRig(t *testing.T, test func(*testing.T, rig)) {
	vocabulary := testvocab.Small()
	synctest.Test(t, func(t *testing.T) {
		cache, err := grammarcache.New(grammar.NewCompiler(vocabulary, 0), grammarcache.Budgets{})
		if err != nil {
			t.Fatal(err)
		}
		defer cache.Close()
		s := New(limits.Limits{Compiles: 2, CompileQueue: 1}, limits.NewMemoryGuard(0, nil), prometheus.NewRegistry())
		cache.SetScheduler(s)
		test(t, rig{s, t, cache})
		synctest.Wait()
		turns := len(s.quick.turns) + len(s.medium.turns) + len(s.slow.turns) + len(s.cores.turns)
		if turns > 0 || s.held() > 0 {
			t.Errorf("%d turns and %d bytes were not given back", turns, s.held())
		}
	})
}

func (s *Scheduler) held() int64 { return s.memory.Ledger.Held(limits.ForCompiles) }

// start runs a call until it ends or has to wait.
func start(call func() error) chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- call() }()
	synctest.Wait()
	return outcome
}

func (r rig) compile(ctx context.Context, spec grammar.Spec) chan error {
	return start(func() error {
		_, err := r.cache.CompileContext(ctx, spec)
		return err
	})
}

func (r rig) succeeds(outcome chan error) {
	r.t.Helper()
	if err := <-outcome; err != nil {
		r.t.Error(err)
	}
}

func (r rig) exceeds(outcome chan error, kind limits.Kind) {
	r.t.Helper()
	err := <-outcome
	if exceeded, ok := errors.AsType[*limits.Error](err); !ok || exceeded.Kind != kind {
		r.t.Errorf("got %v, want the limit %d", err, kind)
	}
}

func TestATinyCostlySpecLeavesTheQuickLane(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.medium.tryEnter()
		waiting := r.compile(t.Context(), costly)
		if len(waiting) > 0 || r.medium.waiting.Load() != 1 || r.held() > 0 {
			t.Errorf("%d jobs wait for the medium lane, and hold %d bytes", r.medium.waiting.Load(), r.held())
		}
		r.succeeds(r.compile(t.Context(), constant(1)))
		r.medium.Leave()
		r.succeeds(waiting)
	})
}

func TestAFullLaneRefusesOnlyItsOwnAndOnlyForNow(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		long := func(n int) grammar.Spec {
			spec := constant(n)
			spec.Text += strings.Repeat(" ", 2<<20)
			return spec
		}
		r.medium.tryEnter()
		waiting := r.compile(t.Context(), long(1))
		r.exceeds(r.compile(t.Context(), long(2)), limits.Compiles)
		r.succeeds(r.compile(t.Context(), constant(3)))
		r.medium.Leave()
		r.succeeds(waiting)
		r.succeeds(r.compile(t.Context(), long(2)))
	})
}

func TestAKnownGrammarNeedsNoPlaceInTheQueue(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.succeeds(r.compile(t.Context(), constant(0)))
		r.quick.tryEnter()
		waiting := r.compile(t.Context(), constant(1))
		r.exceeds(r.compile(t.Context(), constant(2)), limits.Compiles)
		r.succeeds(r.compile(t.Context(), constant(0)))
		r.succeeds(r.compile(t.Context(), grammar.Spec{Kind: grammar.JSONSchema, Text: `{"const":0}`}))
		r.quick.Leave()
		r.succeeds(waiting)
	})
}

func TestACallerThatLeavesGivesUpItsPlace(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.cores.tryEnter() // so the compile stops in the middle of its proof
		defer r.cores.Leave()
		ctx, cancel := context.WithCancel(t.Context())
		paused := r.compile(ctx, costly)
		if len(r.medium.turns) != 1 || r.held() == 0 {
			t.Errorf("%d jobs are in the medium lane, and hold %d bytes", len(r.medium.turns), r.held())
		}
		r.succeeds(r.compile(t.Context(), constant(1)))
		cancel()
		if err := <-paused; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestTheCostliestCompileFailsForMemory(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.memory.Ledger.SetCapacity(1 << 20)
		r.exceeds(r.compile(t.Context(), costly), limits.Memory)
		r.succeeds(r.compile(t.Context(), constant(1)))

		// One that is under way gives way to a smaller claim.
		r.memory.Ledger.SetCapacity(0)
		r.cores.tryEnter()
		paused := r.compile(t.Context(), costly)
		r.memory.Ledger.SetCapacity(r.held())
		_, other := r.memory.Ledger.Begin(t.Context(), limits.ForSequences)
		defer other.Close()
		r.succeeds(start(func() error { return other.Grow(t.Context(), 1<<20) }))
		r.exceeds(paused, limits.Memory)
		r.cores.Leave()

		r.memory.Ledger.SetCapacity(0)
		r.succeeds(r.compile(t.Context(), costly))
	})
}

func TestWarmUpRunsInTheSlowLane(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		r.slow.tryEnter()
		warming := start(func() error {
			_, err := r.cache.Warm(t.Context(), grammarcache.PinKey{Name: "one"}, constant(1))
			return err
		})
		if r.slow.waiting.Load() != 1 {
			t.Error("warm-up does not wait for the slow lane")
		}
		r.succeeds(r.compile(t.Context(), constant(2)))
		r.slow.Leave()
		r.succeeds(warming)
	})
}

func TestAnIdleJobKeepsItsMemoryAndNotItsTurn(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		resume := make(chan struct{})
		idle := start(func() error {
			return r.RunSized(t.Context(), QuickWork, func(ctx context.Context) error {
				Idle(ctx)
				<-resume
				return nil
			})
		})
		if r.held() == 0 {
			t.Error("the job holds no memory")
		}
		r.succeeds(r.compile(t.Context(), constant(1)))
		close(resume)
		r.succeeds(idle)
	})
}

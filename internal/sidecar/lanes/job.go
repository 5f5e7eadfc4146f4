package lanes

import (
	"context"

	"logitgate/grammar"
	"logitgate/internal/transport/memory"
)

// unclaimedWork is what a job may do with no claim on memory. It is a mebibyte for each turn, and lets small specs
// compile however full the ledger is.
const unclaimedWork = 32 << 10

// A move ends the attempt of a job that has outgrown its lane, and finds no turn in the next.
type move struct{ to *lane }

func (m move) Error() string { return "the job must wait for the " + m.to.name + " lane" }

// A job is one attempt, with what it holds. Only its own goroutine uses it.
type job struct {
	*Scheduler
	lane    *lane // nil once it has left
	hasCore bool
	claim   *memory.Claim
	claimed int64 // the work that the claim covers
	counted int64 // the work that is in the metrics
}

type jobKey struct{}

func jobOf(ctx context.Context) *job {
	j, _ := ctx.Value(jobKey{}).(*job)
	return j
}

// Idle gives up the turn of the job that has this context, if there is one. The job keeps its memory, and must
// do no more than wait from here on.
func Idle(ctx context.Context) {
	if j := jobOf(ctx); j != nil {
		j.leave()
	}
}

// admit lets the job go on until it has counted so much work.
func (j *job) admit(ctx context.Context, work int64) error {
	j.releaseCore()
	if work > j.lane.allowance {
		next := j.laneFor(work)
		if !next.tryEnter() {
			return move{next}
		}
		j.lane.Leave()
		j.lane = next
	}
	if more := work - unclaimedWork - j.claimed; more > 0 {
		if err := j.claim.Grow(ctx, more*grammar.BytesPerCompileWork); err != nil {
			return err
		}
		j.claimed += more
	}
	if work > unclaimedWork {
		j.yieldToSteps()
	}
	if j.lane == j.quick {
		return nil
	}

	// Going through the quick lane's queue leaves the processor to its jobs, and still gets this one a slice in time.
	if err := j.quick.wait(ctx); err != nil {
		return err
	}
	j.quick.Leave()
	err := j.cores.wait(ctx)
	j.hasCore = err == nil
	return err
}

func (j *job) count(work int64) {
	j.metrics.work.Add(float64(max(work-j.counted, 0)))
	j.counted = work
}

func (j *job) releaseCore() {
	if j.hasCore {
		j.cores.Leave()
		j.hasCore = false
	}
}

func (j *job) leave() {
	j.releaseCore()
	if j.lane != nil {
		j.lane.Leave()
		j.lane = nil
	}
}

func (j *job) end() {
	j.claim.Close()
	j.leave()
}

package batch

import (
	"errors"
	"fmt"
	"runtime"
	"slices"

	"logitgate/grammar"
	"logitgate/internal/observe/panics"
)

// A row with MayWait that overruns its first attempt does not hold up its step. A job does its work on a copy of the
// sequence, and the row is answered as Waiting each time that it comes, until the job is done. Then it takes over what
// the job has found. Any other row or edit for the sequence abandons the job.

// ErrWaiting is the error of a row whose State is Waiting. It is no failure: send the same row again.
var ErrWaiting = errors.New("the row's masks are not ready")

// jobTurns holds a value for each job that runs in this process. Half of the cores are left to steps.
var jobTurns = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))

// A job is the work of one row, away from the steps.
type job struct {
	row       Row           // with memory of its own
	abandoned chan struct{} // closed by the sequence
	done      chan struct{} // closed by the job

	// The job has these to itself until it is done.
	copy  *sequence
	begun history // the copy's, before the row's edit
	err   error
}

// deferWaiting starts a job for each costly row that may wait, and returns the others.
func deferWaiting(costly []*row) []*row {
	return slices.DeleteFunc(costly, func(r *row) bool {
		if r.MayWait {
			r.sequence.startJob(r.Row)
			r.fail(ErrWaiting)
		}
		return r.MayWait
	})
}

func (q *sequence) startJob(r Row) {
	j := &job{
		row:       Row{Keep: r.Keep, Tokens: slices.Clone(r.Tokens), Drafts: slices.Clone(r.Drafts), WantForced: r.WantForced},
		abandoned: make(chan struct{}),
		done:      make(chan struct{}),
		copy:      new(*q),
	}
	// The copy has only what the masks depend on.
	j.copy.effort = new(*q.effort)
	j.copy.features = nil
	j.copy.drawing = drawing{options: &plainSampling}
	q.job = j
	go j.run()
}

func (j *job) run() {
	defer close(j.done)
	select {
	case jobTurns <- struct{}{}:
		defer func() { <-jobTurns }()
	case <-j.abandoned:
		return
	}
	defer func() {
		if cause := recover(); cause != nil {
			panics.Log("a row panicked", cause, "request_id", j.copy.requestID)
			j.err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	j.copy.effort.begin(max(j.copy.effort.allowance, 0))
	j.err = j.work()
}

func (j *job) work() error {
	q := j.copy
	if err := q.plan(); err != nil {
		return err
	}
	j.begun = q.history
	if err := q.rewrite(edit{keep: j.row.Keep, tokens: j.row.Tokens}); err != nil {
		return err
	}
	if _, err := q.mask(); err != nil {
		return err
	}

	// The rest only fills the grammar's memory. The row meets any error again, and reports it.
	at := q.history.state
	if j.row.WantForced {
		_, _, _ = q.forced(&at)
	}
	for _, draft := range j.row.Drafts {
		if q.advance(&at, draft) != nil {
			break
		}
		_, _ = q.maskAt(&at)
	}
	return nil
}

// collectJob gives a row what its sequence's job has found. It returns ErrWaiting if that is still at work.
func (r *row) collectJob() error {
	q := r.sequence
	j := q.job
	if j == nil {
		return nil
	}
	if r.Keep != j.row.Keep || !slices.Equal(r.Tokens, j.row.Tokens) {
		q.abandonJob()
		return nil
	}
	select {
	case <-j.done:
	default:
		if r.MayWait {
			return ErrWaiting
		}
		q.abandonJob()
		return nil
	}

	q.job = nil
	q.effort.allowance -= j.copy.effort.spent()
	r.MayWait = false // so that no row waits for ever
	if errors.Is(j.err, grammar.ErrWorkBudget) && j.copy.effort.limit < fullAllowance-grammar.StepWork {
		return errKeepsCosting
	}
	if j.err != nil {
		return j.err
	}
	if q.unplanned != 0 {
		q.history = j.begun
		q.unplanned = 0
	}
	if q.isAlready(r.Keep, r.Tokens) {
		q.next = j.copy.next
	} else {
		q.partial = &partialEdit{keep: r.Keep, history: j.copy.history, next: j.copy.next}
	}
	return nil
}

// abandonJob does not wait for the job, which ends within the sequence's allowance.
func (q *sequence) abandonJob() {
	if q.job != nil {
		close(q.job.abandoned)
		q.job = nil
	}
}

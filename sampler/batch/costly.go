package batch

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"logitgate/grammar"
)

// This file bounds the time that costly rows add to a step, without failing the others.
//
// Every row first gets an attempt of a few milliseconds, which is enough for nearly any cold mask, and does not depend
// on what the other rows cost. Those that overrun it then share one pool: one row's limit, less what they have
// wasted so far.
// They go in waves, a row to a core, and each may use all that is left. A wave takes from the pool what its costliest
// row has wasted, or has used beyond its sequence's savings.
//
// Say that a step on two cores has 250 warm rows, 2 with cold masks of 6 ms, and 4 that would never finish. The first
// attempts finish the 250, and waste 4 ms on each of the others, which leaves only the pool's least, 10. The sequences with
// the best record go first. The two cold masks are paid from savings, the next wave uses up the pool, and the four
// fail. A step whose rows are all cold but modest takes as long as they need, since nothing is wasted.

const (
	// firstWork is the limit of a first attempt.
	firstWork = 4 * millisecond
	// leastWork takes its place if the sequence has no savings, or once a step has had overrunsPerCore.
	leastWork       = 1 * millisecond
	overrunsPerCore = 3

	// modestWork is the most that savings pay of one row. The first attempts always leave that much in the pool.
	modestWork = 10 * millisecond
	// lookupWork is what a row gets from an empty pool. It is enough to find a mask that another row has just made.
	lookupWork = millisecond / 10

	// extraWork is added to the limit of a step's only costly row, if its sequence has come provenTokens far and still
	// has savings. A few real schemas have a mask that needs it.
	extraWork    = 10 * millisecond
	provenTokens = 16
)

// MostRowWork is the most that a row of a running sequence may cost its step, in the units of grammar.Meter.
const MostRowWork = grammar.StepWork + extraWork

var (
	errKeepsCosting = fmt.Errorf("%w: the sequence has cost too much over its last tokens", grammar.ErrWorkBudget)
	errCrowdedOut   = fmt.Errorf("%w: other costly rows have used up the time of the step", grammar.ErrWorkBudget)
)

// rowEffort is how a row stands with its work in the current step.
type rowEffort struct {
	spent      int  // in all its attempts
	extra      int  // beyond grammar.StepWork, which they may spend too
	credit     int  // what is left of its replayCredit and leadingSpaceCredit
	owed       int  // to the pool, for its last attempt
	unfinished bool // its last attempt ran out
}

// replayCredit returns the work that a row which starts a sequence gets beside its limits. A replay under a token
// budget makes the masks that it once had a step each for, so it gets what those steps gave to its allowance.
func (r *row) replayCredit() int {
	if r.Start.MaxTokens == 0 || r.MayWait {
		return 0
	}
	return min(len(r.Tokens)*allowancePerRow, fullAllowance)
}

// leadingSpaceCredit returns the work that a row gets for the first mask of a sequence that drops a leading space. That
// comes on top of the grammar's own mask, and grows with the vocabulary.
func (r *row) leadingSpaceCredit() int {
	const workPerToken = 6
	if r.MayWait || !r.sequence.history.state.matcher.DropsSpace() {
		return 0
	}
	return workPerToken * r.sequence.size
}

// firstAttempts does some work for each row that has not failed, within a small limit, and returns the rows that
// ran out. The work must be fit to repeat.
func (b *Batch) firstAttempts(work func(*Batch, *row) error) (costly []*row) {
	b.work = work
	b.overruns.Store(0)
	b.eachRow((*Batch).firstAttempt)
	if b.overruns.Load() == 0 {
		return nil
	}
	for i := range b.rows {
		if r := &b.rows[i]; r.Err == nil && r.effort.unfinished {
			costly = append(costly, r)
		}
	}
	return costly
}

func (b *Batch) firstAttempt(r *row) error {
	limit := min(max(r.sequence.effort.savings, leastWork), firstWork)
	if b.overruns.Load() >= int64(overrunsPerCore*b.cores) {
		limit = leastWork
	}
	err := b.attempt(r, limit)
	if r.effort.unfinished {
		b.overruns.Add(1)
	}
	return err
}

// attempt does the current work for one row. Running out is no error, but marks the row as unfinished.
func (b *Batch) attempt(r *row, limit int) error {
	e := r.sequence.effort
	e.begin(r.effort.credit + min(limit, max(min(grammar.StepWork+r.effort.extra-r.effort.spent, e.allowance), leastWork)))
	r.effort.unfinished = false
	err := b.work(b, r)

	spent := max(e.spent()-r.effort.credit, 0)
	r.effort.credit = max(r.effort.credit-e.spent(), 0)
	e.allowance -= spent
	r.effort.spent += spent
	r.effort.owed = spent
	if errors.Is(err, grammar.ErrWorkBudget) {
		r.effort.unfinished = true
		return nil
	}
	paid := min(spent, e.savings, modestWork)
	e.savings -= paid
	r.effort.owed -= paid
	return err
}

// finishCostly gives the rows that firstAttempts returned their second and last attempt.
func (b *Batch) finishCostly(costly []*row) {
	if len(costly) == 0 {
		return
	}
	wasted := 0
	for _, r := range costly {
		wasted += r.effort.owed
	}
	b.pool = max(b.pool-wasted, modestWork)
	if q := costly[0].sequence; len(costly) == 1 && q.history.length() >= provenTokens && q.effort.savings > leastWork {
		costly[0].effort.extra = extraWork
		b.pool += extraWork
	}

	slices.SortStableFunc(costly, byRecord)
	for wave := range slices.Chunk(costly, b.cores) {
		limit := max(b.pool, lookupWork)
		share(len(wave), len(wave), func(i int) {
			b.guard(wave[i], func(b *Batch, r *row) error { return b.lastAttempt(r, limit) })
		})
		costliest := slices.MaxFunc(wave, func(x, y *row) int { return cmp.Compare(x.effort.owed, y.effort.owed) })
		b.pool -= costliest.effort.owed
	}
}

// byRecord puts first the sequences that have cost little of late, and then those that have come far.
func byRecord(x, y *row) int {
	const coarse = leastWork * 10 // so that one cold mask does not put an old sequence behind every new one
	debt := func(r *row) int { return (fullAllowance - r.sequence.effort.allowance - r.effort.spent) / coarse }
	return cmp.Or(cmp.Compare(debt(x), debt(y)), cmp.Compare(y.sequence.history.length(), x.sequence.history.length()))
}

func (b *Batch) lastAttempt(r *row, limit int) error {
	err := b.attempt(r, limit)
	switch {
	case !r.effort.unfinished:
		return err
	case r.sequence.effort.allowance <= 0:
		return errKeepsCosting
	case r.effort.spent < grammar.StepWork:
		return errCrowdedOut
	}
	return grammar.ErrWorkBudget
}

package batch

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"logitgate/internal/observe/panics"
)

const (
	// worthSharing is the least work worth giving to another core, which takes about a third of that to wake.
	worthSharing = 50 * time.Microsecond
	// rowsPerLook is how many rows pass between looks at the clock, which costs as much as a warm row.
	rowsPerLook = 4
)

// eachRow does the work for each row that has not failed. Whether a row takes nanoseconds or a cold
// mask's milliseconds is not known ahead, so it starts alone, and calls in other cores once that pays.
func (b *Batch) eachRow(work func(*Batch, *row) error) {
	began := time.Now()
	for done := range b.rows {
		if done%rowsPerLook == 1 {
			if workers := workersFor(len(b.rows)-done, done, time.Since(began)); workers > 0 {
				b.shareRows(b.rows[done:], workers, work)
				return
			}
		}
		if r := &b.rows[done]; r.Err == nil {
			b.guard(r, work)
		}
	}
}

// workersFor returns how many cores should share the rows that are left, judging by the time spent on those that are
// done. It returns 0 if sharing does not pay.
func workersFor(left, done int, spent time.Duration) int {
	expected := spent * time.Duration(left) / time.Duration(done)
	shares := int(expected / worthSharing)
	if spent < worthSharing/2 || shares <= 1 || left <= 1 {
		return 0
	}
	return min(shares, left, runtime.GOMAXPROCS(0))
}

func (b *Batch) shareRows(rows []row, workers int, work func(*Batch, *row) error) {
	share(len(rows), workers, func(i int) {
		if r := &rows[i]; r.Err == nil {
			b.guard(r, work)
		}
	})
}

// share does the work for so many rows on several goroutines, of which the caller's is one.
func share(rows, workers int, work func(row int)) {
	// Waiting for rows, not for workers, means that a worker which wakes too late delays nobody.
	var taken atomic.Int64
	var pending sync.WaitGroup
	pending.Add(rows)
	drain := func() {
		for i := taken.Add(1); i <= int64(rows); i = taken.Add(1) {
			work(int(i - 1))
			pending.Done()
		}
	}
	for range workers - 1 {
		go drain()
	}
	drain()
	pending.Wait()
}

// guard does one row's work, and turns its error or panic into that row's failure.
func (b *Batch) guard(r *row, work func(*Batch, *row) error) {
	defer func() {
		if cause := recover(); cause != nil {
			panics.Log("a row panicked", cause, "request_id", r.requestID())
			r.fail(fmt.Errorf("internal error: %v", cause))
		}
	}()
	if err := work(b, r); err != nil {
		r.fail(err)
	}
}

// requestID also names a row whose start has failed.
func (r *row) requestID() string {
	switch {
	case r.sequence != nil:
		return r.sequence.requestID
	case r.Start != nil:
		return r.Start.RequestID
	}
	return ""
}

// fail ends the row's part in the step.
func (r *row) fail(err error) {
	*r.Outcome = Outcome{State: Failed, Err: err, RequestID: r.requestID()}
	if errors.Is(err, ErrWaiting) {
		r.State = Waiting
	}
}

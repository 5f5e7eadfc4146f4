package eval

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// maxFailures in a row mean that the backend is down or set up wrongly, and end a run. Refused requests do not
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
	var pending []*trial
	for _, t := range trials {
		t.reply = r.Journal.replies[t.key]
		if t.reply == nil {
			pending = append(pending, t)
		}
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var (
		lock     sync.Mutex
		done     = len(trials) - len(pending)
		failures int
	)
	r.Progress(done, len(trials))
	record := func(t *trial) error {
		lock.Lock()
		defer lock.Unlock()
		done++
		r.Progress(done, len(trials))
		if refused(t.err) {
			return nil
		}
		if t.err != nil {
			failures++
			if failures >= maxFailures {
				stop()
			}
			return nil
		}
		failures = 0
		c := plan.Contenders[t.contender]
		return r.Journal.add(entry{t.key, t.id, t.setup, c.Model, c.Mode, t.reply})
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(r.Concurrency)
	for _, t := range pending {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			timed, cancel := context.WithTimeout(ctx, r.Timeout)
			defer cancel()
			t.reply, t.err = plan.Contenders[t.contender].ask(timed, plan.body(t))
			if t.err != nil && ctx.Err() != nil {
				t.err = nil // it was not given its chance
				return nil
			}
			if errors.Is(t.err, context.DeadlineExceeded) {
				t.err = fmt.Errorf("no reply within the timeout of %v", r.Timeout)
			}
			return record(t)
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return plan.report(trials), nil
}

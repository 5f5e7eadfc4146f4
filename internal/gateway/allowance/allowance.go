// Package allowance holds one request to the memory and the time that it may take of the gateway.
//
// Memory is taken from a ledger that all requests share, before it is used. Processor time is counted while the gateway
// works on the request, and not while it waits for a model or a client. When the time is spent, or the ledger needs
// the room for a smaller request, the request's context ends, and Explain gives the error for the client.
package allowance

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"logitgate/grammar"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/observe/panics"
	"logitgate/internal/observe/redact"
	"logitgate/internal/transport/memory"
)

// Use labels the claims of requests in the ledger.
const Use memory.Use = "requests"

// Limits are what all requests are held to.
type Limits struct {
	Ledger   *memory.Ledger
	Clock    *Clock
	WorkTime time.Duration // of each request
}

// An Allowance is what one request has left. It is safe for concurrent use.
type Allowance struct {
	limits Limits
	ctx    context.Context //nolint:containedctx // it lives as long as the request
	cancel context.CancelCauseFunc

	claim *memory.Claim
	held  atomic.Int64

	timer timer

	working   sync.Mutex // held during work, and guards the rest
	compiling int64      // bytes taken for the compile that is running
}

// Begin returns a request's allowance, and the context for all that it does. If the request has to give up its
// memory, evicted is called too, and must not block.
func (l Limits) Begin(ctx context.Context, evicted func()) (context.Context, *Allowance) {
	a := &Allowance{limits: l}
	a.timer = timer{clock: l.Clock, expire: a.expire, left: l.WorkTime}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	a.claim = l.Ledger.Open(Use, func(cause error) {
		a.cancel(neutral.Overload(cause))
		evicted()
	})
	return grammar.WithCompileTrace(a.ctx, grammar.CompileTrace{Admit: a.admitCompile, Done: a.endCompile}), a
}

// End gives back all that the request holds.
func (a *Allowance) End() {
	a.claim.Close()
	a.cancel(nil)
}

// Take admits bytes that the request is about to use.
func (a *Allowance) Take(bytes int64) error {
	err := a.claim.Grow(a.ctx, bytes)
	if err == nil {
		a.held.Add(bytes)
		return nil
	}
	needed, capacity := a.held.Load()+bytes, a.limits.Ledger.Capacity()
	switch {
	case !errors.Is(err, memory.ErrFull):
		return err
	case needed > capacity:
		return neutral.TooLarge("the request needs over %d MiB of memory, which is all that requests may hold", capacity>>20)
	}
	return neutral.Overload(err)
}

// Give returns bytes that the request has taken, and no longer uses.
func (a *Allowance) Give(bytes int64) {
	a.held.Add(-bytes)
	a.claim.Shrink(bytes)
}

// admitCompile takes memory as a compile's work grows. It ends the request if there is none, so that nobody takes the
// failure for a property of the spec.
func (a *Allowance) admitCompile(work int64) error {
	more := max(0, grammar.BytesPerCompileWork*work-a.compiling)
	if err := a.Take(more); err != nil {
		a.cancel(err)
		return a.ctx.Err()
	}
	a.compiling += more
	return nil
}

func (a *Allowance) endCompile(int64) {
	a.Give(a.compiling)
	a.compiling = 0
}

// Work runs a part of the gateway's own work, which must stop when the request's context ends. Its results mean
// nothing if that has happened, and Work then fails. A request's parts run one at a time, so it takes one core at most.
func (a *Allowance) Work(do func() error) error {
	a.startClock()
	defer a.stopClock()
	if a.ctx.Err() != nil {
		return context.Cause(a.ctx)
	}
	err := do()
	if a.ctx.Err() != nil {
		return context.Cause(a.ctx)
	}
	return err
}

// Wait is for a function under Work, and runs something that only waits for another server.
func (a *Allowance) Wait(do func()) {
	a.stopClock()
	defer a.startClock()
	do()
}

func (a *Allowance) startClock() {
	a.working.Lock()
	a.timer.start()
}

func (a *Allowance) stopClock() {
	a.timer.stop()
	a.working.Unlock()
}

func (a *Allowance) expire() {
	a.cancel(neutral.GiveUp("the request takes more than %s of the gateway's own work", redact.Safe(a.limits.WorkTime.String())))
}

// Explain returns why the allowance has ended the request, if it has, and otherwise err.
func (a *Allowance) Explain(err error) *neutral.Error {
	if cause, is := errors.AsType[*neutral.Error](context.Cause(a.ctx)); is {
		return cause
	}
	return neutral.AsError(err)
}

// Guarded runs a goroutine's share of a request, and turns a panic into that request's error.
func Guarded(ctx context.Context, do func() error) (err error) {
	defer func() {
		cause := recover()
		if cause == nil {
			return
		}
		if cause == http.ErrAbortHandler { //nolint:errorlint // as net/http compares it
			panic(cause)
		}
		panics.LogContext(ctx, "a request failed through a fault of the gateway", cause)
		err = neutral.Fault()
	}()
	return do()
}

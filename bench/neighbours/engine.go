package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"logitgate/client"
	"logitgate/internal/testkit/hostile"
)

const (
	ordinaryRows = 255
	// startsPerStep is how many ordinary sequences a step starts while the batch fills.
	startsPerStep = 8
)

// A request is a compiled spec, and the tokens that its model would choose.
type request struct {
	name    string
	grammar *client.Grammar
	tokens  []int32
	hostile *hostile.Case // nil for an ordinary request

	sequence *client.Sequence
	left     []int32 // the tokens that are still to come
}

// An engine is a serving loop. Like a real one, it compiles on other threads, and steps the requests that are ready.
type engine struct {
	*bench
	result
	hostileRows                 int
	readyOrdinary, readyHostile chan *request
	filled                      chan struct{} // is closed when the batch is first full
	stream                      *client.Stream
	running                     []*request
	runningHostile              int
}

func newEngine(b *bench, hostileRows int) *engine {
	return &engine{
		bench: b, hostileRows: hostileRows, result: result{hostile: map[string]*hostileResult{}}, filled: make(chan struct{}),
		readyOrdinary: make(chan *request, ordinaryRows), readyHostile: make(chan *request, hostileRows),
	}
}

// run fills the batch, and from then on keeps it full and times its steps.
func (e *engine) run(ctx context.Context, c *client.Client) (err error) {
	e.stream, err = c.Open(ctx)
	if err != nil {
		return err
	}
	defer e.stream.Close()
	e.stream.MayWait = e.mayWait
	for len(e.running) < ordinaryRows {
		for range min(startsPerStep, ordinaryRows-len(e.running), len(e.readyOrdinary)) {
			e.startOrdinary(<-e.readyOrdinary)
		}
		if _, err := e.step(ctx); err != nil {
			return err
		}
	}
	close(e.filled)
	for began := time.Now(); time.Since(began) < e.duration; {
		for e.runningHostile < e.hostileRows && len(e.readyHostile) > 0 {
			e.startHostile(<-e.readyHostile)
		}
		took, err := e.step(ctx)
		if err != nil {
			return err
		}
		e.steps = append(e.steps, took)
	}
	return nil
}

func (e *engine) startOrdinary(r *request) {
	e.start(r, client.Options{})
	e.ordinary++
}

func (e *engine) startHostile(r *request) {
	e.start(r, client.Options{MaxTokens: uint32(r.hostile.MaxTokens)})
	e.runningHostile++
	e.hostile[r.name] = cmp.Or(e.hostile[r.name], &hostileResult{})
	e.hostile[r.name].sequences++
}

func (e *engine) start(r *request, options client.Options) {
	r.sequence = e.stream.Start(r.grammar, options)
	r.left = r.tokens
	e.running = append(e.running, r)
}

// step times one call for the masks of all rows. It then advances or ends each, and waits for the model.
func (e *engine) step(ctx context.Context) (time.Duration, error) {
	sequences := make([]*client.Sequence, len(e.running))
	for i, r := range e.running {
		sequences[i] = r.sequence
	}
	began := time.Now()
	results, err := e.stream.Masks(ctx, sequences...)
	took := time.Since(began)
	if err != nil {
		return 0, err
	}

	stepped := e.running
	e.running = nil
	for i, r := range stepped {
		e.count(r, results[i].Err, took)
		if results[i].Waiting || r.advance(results[i]) {
			e.running = append(e.running, r)
		} else {
			e.end(r)
		}
	}
	time.Sleep(e.pause)
	return took, nil
}

// end releases a request, and gives an ordinary one's row to the next. If compiles are held up so that none is ready,
// the same one comes again, since a batch that shrank would look fast.
func (e *engine) end(r *request) {
	r.sequence.Release()
	switch {
	case r.hostile != nil:
		e.runningHostile--
	case len(e.readyOrdinary) > 0:
		e.startOrdinary(<-e.readyOrdinary)
	default:
		e.startOrdinary(r)
	}
}

// count notes the outcome of a row.
func (e *engine) count(r *request, failure error, took time.Duration) {
	if r.hostile != nil {
		e.hostile[r.name].note(failure, took)
	} else if failure != nil {
		e.failed++
		e.firstFailure = cmp.Or(e.firstFailure, fmt.Errorf("an ordinary row failed: %s: %w", r.name, failure))
	}
}

// advance appends the request's next tokens, and reports whether it goes on. It ends early at a token that is masked,
// as in an instance whose keys are in an order that the default options rule out.
func (r *request) advance(result client.Result) bool {
	if result.Err != nil || len(r.left) == 0 {
		return false
	}
	next, rest := r.left[:1], r.left[1:]
	if r.hostile != nil {
		next, rest = r.hostile.Next(r.left)
	}
	r.sequence.Append(next...)
	r.left = rest
	return result.Masks[0][next[0]/32]>>(next[0]%32)&1 == 1
}

// offer waits until the engine has room for a request.
func offer(ctx context.Context, ready chan<- *request, r *request) error {
	select {
	case ready <- r:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// onceFilled returns a client that begins when the batch is full.
func (e *engine) onceFilled(run func(context.Context, *client.Client) error) func(context.Context, *client.Client) error {
	return func(ctx context.Context, c *client.Client) error {
		select {
		case <-e.filled:
			return run(ctx, c)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

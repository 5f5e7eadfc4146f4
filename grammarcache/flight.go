package grammarcache

import (
	"context"
	"errors"

	"logitgate/grammar"
	"logitgate/internal/observe/panics"
)

// A Scheduler decides when the work of a cache runs. It follows that work through a [grammar.CompileTrace] in the
// context that it gives, and may stop it there and call it again later. Its own errors are never remembered.
type Scheduler interface {
	// Run runs a parse and a compile.
	Run(ctx context.Context, attempt func(context.Context) error) error
	// RunLong runs the search for a grammar's likely masks, which takes up to seconds.
	RunLong(ctx context.Context, attempt func(context.Context) error) error
}

// atOnce is the scheduler that makes nothing wait.
type atOnce struct{}

func (atOnce) Run(ctx context.Context, attempt func(context.Context) error) error {
	return attempt(ctx)
}

func (atOnce) RunLong(ctx context.Context, attempt func(context.Context) error) error {
	return attempt(ctx)
}

// SetScheduler has s run all later work. By default, work runs at once. A spec whose text is known takes none.
func (c *Cache) SetScheduler(s Scheduler) { c.scheduler.Store(&s) }

func (c *Cache) schedule() Scheduler { return *c.scheduler.Load() }

// A flight is the parse and compile of one text, under way. It has a context of its own, so it
// outlives the caller that started it, and is cancelled when its last caller leaves.
type flight struct {
	key    textKey
	cancel context.CancelFunc
	done   chan struct{}

	// The cache's mutex guards these.
	callers int
	digest  digest // once it has been parsed

	// These are set before done is closed.
	found    *compiled
	notes    []grammar.Note
	err      error
	panicked any
}

// join adds a caller to the flight of a text. If there is none, it makes one, and returns the work that is to be run.
func (c *Cache) join(ctx context.Context, key textKey, spec grammar.Spec) (f *flight, fly func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f = c.flightsByText[key]
	if f == nil {
		f = &flight{key: key, done: make(chan struct{})}
		ctx, f.cancel = context.WithCancel(context.WithoutCancel(ctx))
		c.flightsByText[key] = f
		c.flights.Add(1)
		fly = func() {
			defer c.flights.Done()
			c.fly(ctx, f, spec)
		}
	}
	f.callers++
	return f, fly
}

// await waits for a flight that the caller has joined, or leaves it when ctx ends.
func (c *Cache) await(ctx context.Context, f *flight) error {
	select {
	case <-f.done:
		return nil
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	f.callers--
	if f.callers == 0 {
		c.end(f)
	}
	return ctx.Err()
}

// end stops a flight, and keeps later callers from joining it. The caller holds the mutex.
func (c *Cache) end(f *flight) {
	f.cancel()
	if c.flightsByText[f.key] == f {
		delete(c.flightsByText, f.key)
	}
	if c.flightsByDigest[f.digest] == f {
		delete(c.flightsByDigest, f.digest)
	}
}

func (c *Cache) fly(ctx context.Context, f *flight, spec grammar.Spec) {
	defer func() {
		f.panicked = recover()
		if f.panicked != nil {
			panics.LogContext(ctx, "a compile panicked", f.panicked)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.end(f)
		close(f.done)
	}()
	f.err = c.run(ctx, f, spec)
	if refusal, refused := errors.AsType[*grammar.Error](f.err); refused {
		c.misses.Add(1)
		c.remember(&parsed{key: f.key, refusal: new(*refusal)})
	} else if f.err == nil {
		c.remember(&parsed{key: f.key, digest: f.found.digest, notes: f.notes})
	}
}

// run gives a flight its grammar. If another text with the same content is being compiled, it waits for that, with
// no turn from the scheduler. It does not take over the other's refusal, which points into the other's text.
func (c *Cache) run(ctx context.Context, f *flight, spec grammar.Spec) error {
	for {
		var other *flight
		err := c.schedule().Run(ctx, func(ctx context.Context) (err error) {
			other, err = c.attempt(ctx, f, spec)
			return err
		})
		if other == nil {
			return err
		}
		if err := c.await(ctx, other); err != nil {
			return err
		}
	}
}

// attempt parses a flight's text, and finds or compiles its grammar. Or else it joins the flight that is at that.
func (c *Cache) attempt(ctx context.Context, f *flight, spec grammar.Spec) (other *flight, err error) {
	source, err := grammar.ParseContext(ctx, spec)
	if err != nil {
		return nil, err
	}
	d := source.Digest()
	f.notes = source.Notes()
	f.found = c.find(d)
	if f.found == nil {
		f.found, other = c.claim(f, d)
	}
	if f.found != nil {
		c.hits.Add(1)
		return nil, nil
	}
	if other != nil {
		return other, nil
	}

	g, err := c.compile(ctx, source)
	if err != nil {
		return nil, err
	}
	c.misses.Add(1)
	f.found = &compiled{digest: d, grammar: g, cost: entryOverhead + g.Footprint()}
	c.frequent.Set(keyOf(d), f.found, f.found.cost)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent.add(f.found)
	return nil, nil
}

// claim makes f the flight that compiles a digest, unless another has just finished that or is at it.
func (c *Cache) claim(f *flight, d digest) (recent *compiled, other *flight) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if recent := c.recent.byDigest[d]; recent != nil {
		return recent, nil
	}
	if other := c.flightsByDigest[d]; other != nil && other != f {
		other.callers++
		return nil, other
	}
	if f.callers > 0 { // one that has been left must not be joined
		f.digest = d
		c.flightsByDigest[d] = f
	}
	return nil, nil
}

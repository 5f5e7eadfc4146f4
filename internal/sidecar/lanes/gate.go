package lanes

import (
	"context"
	"sync/atomic"

	"logitgate/internal/sidecar/limits"
)

// A Gate lets a few callers in at a time, and some more wait in order.
type Gate struct {
	turns   chan struct{} // holds a value for each caller inside
	queue   int
	waiting atomic.Int64
}

// NewGate returns a gate with so many turns, and places to wait.
func NewGate(turns, queue int) *Gate { return &Gate{turns: make(chan struct{}, turns), queue: queue} }

// Enter waits for a turn. Its error is that of ctx, or a *limits.Error if the queue is full.
func (g *Gate) Enter(ctx context.Context) error {
	if g.tryEnter() {
		return nil
	}
	defer g.waiting.Add(-1)
	if g.waiting.Add(1) > int64(g.queue) {
		return limits.Compiles.Exceeded("%d such calls are running and %d are waiting: try again later", cap(g.turns), g.queue)
	}
	return g.wait(ctx)
}

// Leave gives a turn back.
func (g *Gate) Leave() { <-g.turns }

func (g *Gate) tryEnter() bool {
	select {
	case g.turns <- struct{}{}:
		return true
	default:
		return false
	}
}

// wait is Enter for a caller that needs no place in the queue.
func (g *Gate) wait(ctx context.Context) error {
	select {
	case g.turns <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

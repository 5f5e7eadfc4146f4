package limits

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	runtimemetrics "runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	// HeapShare of a memory limit is for Go. The rest is for the model's tokenizer and the CUDA driver, which Go cannot see.
	HeapShare = 0.8
	// tightShare of a memory limit in live objects leaves the collector just enough room to keep up.
	tightShare = 0.7
	// easyShare is lower, so that a sidecar at its limit does not flap.
	easyShare = 0.65

	// memoryPoll is about as often as the collector can have a new figure.
	memoryPoll = 50 * time.Millisecond
	// tightPoll paces the collections that look for a recovery.
	tightPoll = time.Second
)

// CheckMemory refuses a limit under which full stores and what is loaded now would leave no room for work.
// A store does not shrink by itself, so such a server would in time refuse everything for ever.
func CheckMemory(limit, budgets int64) error {
	if limit == 0 {
		return nil
	}
	runtime.GC()
	loaded := LiveHeap()
	room := int64(easyShare * float64(limit))
	if loaded+budgets > room {
		return fmt.Errorf("a memory limit of %d MiB has room for %d MiB, but the vocabulary takes %d and the budgets %d: "+
			"raise the container's limit or --max-memory-mib, or lower --masks-mib, --cache-mib and --pins-mib",
			limit>>20, room>>20, loaded>>20, budgets>>20)
	}
	return nil
}

// A MemoryGuard refuses new work near the memory limit, so that the work in progress is not killed with the process.
// It is safe for concurrent use.
type MemoryGuard struct {
	limit int64
	tight atomic.Bool
}

// NewMemoryGuard returns a guard for a limit in bytes, or for none if that is 0. It refuses nothing unless Watch runs.
func NewMemoryGuard(limit int64) *MemoryGuard { return &MemoryGuard{limit: limit} }

// HeapBudget returns the size of the live heap above which the guard refuses work.
func (g *MemoryGuard) HeapBudget() int64 { return int64(tightShare * float64(g.limit)) }

// Check returns nil if there is room for new work.
func (g *MemoryGuard) Check() *Error {
	if !g.tight.Load() {
		return nil
	}
	return Memory.Exceeded("the sidecar is near its memory limit of %d MiB, and takes no new work until some has ended", g.limit>>20)
}

// Watch follows the size of the heap until ctx ends.
func (g *MemoryGuard) Watch(ctx context.Context) {
	if g.limit <= 0 {
		return
	}
	for {
		pause := memoryPoll
		if g.tight.Load() {
			pause = tightPoll
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			g.look()
		}
	}
}

func (g *MemoryGuard) look() {
	tight := g.tight.Load()
	if tight {
		runtime.GC() // a server that refuses work makes no garbage, so the figure would stay as it is for minutes
	}
	switch live := LiveHeap(); {
	case !tight && live > g.HeapBudget():
		slog.Warn("memory is near its limit: refusing new streams, sequences and compiles",
			"live_mib", live>>20, "limit_mib", g.limit>>20)
		g.tight.Store(true)
	case tight && float64(live) < easyShare*float64(g.limit):
		slog.Info("memory has recovered", "live_mib", live>>20, "limit_mib", g.limit>>20)
		g.tight.Store(false)
	}
}

// LiveHeap returns the bytes that the last collection found in use.
func LiveHeap() int64 {
	sample := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtimemetrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

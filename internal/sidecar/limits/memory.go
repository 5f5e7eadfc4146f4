package limits

import (
	"context"
	"fmt"
	"log/slog"
	"runtime"
	runtimemetrics "runtime/metrics"
	"sync/atomic"
	"time"

	"logitgate/internal/transport/memory"
)

const (
	// HeapShare of a memory limit is for Go. The rest is for the model's tokenizer and the CUDA driver, which Go cannot see.
	HeapShare = 0.8
	// tightShare of a memory limit in live objects leaves the collector just enough room to keep up.
	tightShare = 0.7
	// easyShare is lower, so that a sidecar at its limit does not flap.
	easyShare = 0.65
	// countedShare is for the vocabulary, the stores and the ledger. It lies below the others, so that a full ledger
	// fails its costliest request before the guard refuses them all.
	countedShare = 0.6
	// severalShare is for several vocabularies and full stores. It leaves the ledger more than its least.
	severalShare = 0.55
	// tokenizersShare is for the tokenizers of several vocabularies, out of what Go does not get.
	tokenizersShare = 0.15
	// leastLedgerShare is the ledger's room however much the stores hold.
	leastLedgerShare = 0.04

	// memoryPoll is about as often as the collector can have a new figure.
	memoryPoll = 50 * time.Millisecond
	// secondLooks is how many more collections must find the heap too large before all new work is refused.
	secondLooks = 3
	// tightPoll paces the collections that look for a recovery.
	tightPoll = time.Second
)

// What a sidecar's claims on memory are for.
const (
	ForSequences memory.Use = "sequences"
	ForProposals memory.Use = "proposals"
	ForCompiles  memory.Use = "compiles"
	ForMessages  memory.Use = "messages"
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

// A MemoryGuard keeps a sidecar within its memory limit. Requests claim what they hold on its Ledger, which has the
// room that the vocabulary and the stores leave. If the heap nears the limit all the same, through something that
// nobody counts, the guard refuses all new work. It is safe for concurrent use.
type MemoryGuard struct {
	Ledger *memory.Ledger

	limit  int64
	loaded int64        // the live heap at the start, without what is stored
	stored func() int64 // what the vocabularies and their stores hold now
	tight  atomic.Bool
}

// NewMemoryGuard returns a guard for a limit in bytes, or for none if that is 0. Watch keeps it up to date.
func NewMemoryGuard(limit int64, stored func() int64) *MemoryGuard {
	g := &MemoryGuard{Ledger: memory.NewLedger(0), limit: limit, stored: stored}
	if limit > 0 {
		runtime.GC()
		g.loaded = LiveHeap() - stored()
		g.ResizeLedger()
	}
	return g
}

// CheckVocabularies returns nil if so many vocabularies leave room for work beside stores that fill their budgets.
// They take so many bytes in Go's heap, and their tokenizers so many outside it.
func (g *MemoryGuard) CheckVocabularies(count int, heap, tokenizers, budgets int64) *Error {
	if g.limit == 0 {
		return nil
	}
	share := easyShare // as CheckMemory has it for the one of --tokenizer
	if count > 1 {
		share = severalShare
		heap += max(tokenizers-int64(tokenizersShare*float64(g.limit)), 0)
	}
	room := max(int64(share*float64(g.limit))-g.loaded-budgets, 0)
	if heap > room {
		return Memory.Exceeded("this vocabulary and those in use would take %d MiB, and a memory limit of %d MiB leaves them %d "+
			"beside --masks-mib, --cache-mib and --pins-mib", heap>>20, g.limit>>20, room>>20)
	}
	return nil
}

// ResizeLedger gives the ledger the room that is left now. Watch does so often. Without a limit it does nothing.
func (g *MemoryGuard) ResizeLedger() {
	if g.limit <= 0 {
		return
	}
	left := int64(countedShare*float64(g.limit)) - g.loaded - g.stored()
	g.Ledger.SetCapacity(max(left, int64(leastLedgerShare*float64(g.limit))))
}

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
			g.ResizeLedger()
			g.look()
		}
	}
}

func (g *MemoryGuard) look() {
	tight := g.tight.Load()
	if tight {
		runtime.GC() // a server that refuses work makes no garbage, so the figure would stay as it is for minutes
	}
	// A collection finds alive all that was allocated while it ran, so a busy moment may only seem to be too much.
	for i := 0; !tight && i < secondLooks && LiveHeap() > g.HeapBudget(); i++ {
		runtime.GC()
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

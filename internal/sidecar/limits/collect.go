package limits

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// latePercent is the growth of the heap by which Go must have finished a collection.
	latePercent = 600
	// leastGrowth keeps a small heap from being collected at every look.
	leastGrowth = 16 << 20
	lookEvery   = 20 * time.Millisecond
)

// CollectEarly starts a collection whenever the heap has doubled, until ctx ends. It does nothing if GOGC is set.
//
// Go's own collector starts as late as it dares. When a large compile then outruns it, every goroutine that allocates
// must help it finish, and a step waits for tens of milliseconds. One that starts early has room to finish by itself.
// The memory limit still comes first.
func CollectEarly(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	defer debug.SetGCPercent(debug.SetGCPercent(latePercent))
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/gc/heap/live:bytes"}}
	for looks := time.Tick(lookEvery); ctx.Err() == nil; <-looks {
		metrics.Read(samples)
		heap, live := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		if heap > live+max(live, leastGrowth) {
			runtime.GC()
		}
	}
}

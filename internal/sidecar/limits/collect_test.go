package limits

import (
	"context"
	"runtime"
	"runtime/debug"
	"sync"
	"testing"
	"time"
)

func TestAHeapThatHasDoubledIsCollected(t *testing.T) {
	t.Setenv("GOGC", "")
	const percent = 1000 // so that Go's own collector does not come first
	defer debug.SetGCPercent(debug.SetGCPercent(percent))
	ctx, stop := context.WithCancel(t.Context())
	var collector sync.WaitGroup
	collector.Go(func() { CollectEarly(ctx) })

	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	var kept [][]byte
	for before := stats.NumForcedGC; stats.NumForcedGC == before; runtime.ReadMemStats(&stats) {
		if len(kept) == 256 {
			t.Fatal("nothing was collected while the heap grew by 512 MiB")
		}
		kept = append(kept, make([]byte, 2<<20))
		time.Sleep(lookEvery)
	}
	stop()
	collector.Wait()
	if got := debug.SetGCPercent(percent); got != percent {
		t.Errorf("the collector's percent is left at %d", got)
	}
}

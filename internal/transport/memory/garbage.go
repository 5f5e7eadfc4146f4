package memory

import (
	"runtime"
	"runtime/metrics"
)

// pacedBytes is the size from which a claim waits for the collector. Smaller ones are steps and ordinary compiles.
const pacedBytes = 4 << 20

// awaitRoom collects the garbage if so many more bytes would take Go past its memory limit. What a closed claim held is
// in use until it is collected, and large requests can allocate faster than the collector frees.
func awaitRoom(bytes int64) {
	samples := []metrics.Sample{
		{Name: "/gc/gomemlimit:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	limit := samples[0].Value.Uint64()
	used := samples[1].Value.Uint64() - samples[2].Value.Uint64() - samples[3].Value.Uint64()
	if used+uint64(bytes) > limit {
		runtime.GC()
	}
}

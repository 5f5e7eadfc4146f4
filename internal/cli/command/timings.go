package command

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"time"

	"logitgate/internal/cli/casefile"
)

const (
	// minGarbage is the least heap growth that is worth a collection between cases.
	minGarbage = 32 << 20
	// maxHeap is where the runtime collects within a case after all, so that one case cannot fill the machine.
	maxHeap = 4 << 30
)

// A quietRuntime has one thread and collects garbage only between cases. Most garbage comes from reading
// case files, and a concurrent collection would charge it to whichever step it met.
type quietRuntime struct {
	threads, gcPercent int
	memoryLimit        int64
	collectAt          uint64 // bytes of heap
	collecting         time.Duration
}

func quietenRuntime() *quietRuntime {
	// Each call returns the setting that it replaces.
	q := new(quietRuntime)
	q.threads = runtime.GOMAXPROCS(1)
	q.gcPercent = debug.SetGCPercent(-1)
	q.memoryLimit = debug.SetMemoryLimit(maxHeap)
	return q
}

func (q *quietRuntime) restore() {
	runtime.GOMAXPROCS(q.threads)
	debug.SetGCPercent(q.gcPercent)
	debug.SetMemoryLimit(q.memoryLimit)
}

// collectIfDue collects when the heap has doubled, as the runtime would.
func (q *quietRuntime) collectIfDue() {
	if heapBytes() >= q.collectAt {
		began := time.Now()
		runtime.GC()
		q.collecting += time.Since(began)
		live := heapBytes()
		q.collectAt = live + max(live, minGarbage)
	}
}

func heapBytes() uint64 {
	sample := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// timings holds the times of the cases that were not refused.
type timings struct{ firstMasks, steps, firstVisits []time.Duration }

func (t *timings) add(result casefile.Result) {
	if result.Outcome != casefile.Refused {
		t.firstMasks = append(t.firstMasks, result.FirstMask)
		t.steps = append(t.steps, result.Steps...)
		for i, first := range result.FirstVisits {
			if first {
				t.firstVisits = append(t.firstVisits, result.Steps[i])
			}
		}
	}
}

// summarize describes the distribution of times, which it sorts.
func summarize(times []time.Duration) string {
	n := len(times)
	if n == 0 {
		return "none"
	}
	slices.Sort(times)
	var sum time.Duration
	for _, t := range times {
		sum += t
	}
	return fmt.Sprintf("mean %.2f µs, median %.2f µs, p99 %.2f µs, max %.2f µs, of %d", microseconds(sum)/float64(n),
		microseconds(times[n/2]), microseconds(times[n*99/100]), microseconds(times[n-1]), n)
}

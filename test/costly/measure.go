package main

import (
	"context"
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"logitgate/grammar"
)

const (
	// storeBytes is what a sidecar gives its stores under a memory limit of 512 MiB.
	storeBytes = 128 * mebibyte
	// heapResolution is how much may be allocated before a reading of the live heap needs a collection.
	heapResolution = 16 * mebibyte
	// gcPercent makes the collector run, and so find the live heap, often enough to see a compile's peak.
	gcPercent = 30
)

// A measurement is what one trial cost.
type measurement struct {
	Compile                     effort
	LongestStep, SlowestStep    effort // by time, and by pace
	StepTimes                   []time.Duration
	MostStepWork, AllStepWork   int64
	MostStepBytes               int64   // that one step allocated
	CompileMemory, OutputMemory holding // at the peak of the compile, and at the end of the output

	Refusal   *grammar.Error
	Steps     int
	Output    []byte
	Accepting bool
	End       string // the error that ended the output, if any
}

func (m *measurement) String() string {
	text := fmt.Sprintf("compile %v for %d units, %d MiB with %d counted", m.Compile.Time.Round(time.Millisecond),
		m.Compile.Work, m.CompileMemory.Live/mebibyte, m.CompileMemory.Counted/mebibyte)
	if m.Refusal != nil {
		return fmt.Sprintf("%s; refused: %.100s", text, m.Refusal.Message)
	}
	text += fmt.Sprintf("; %d steps, the longest %v for %d units, the slowest %v for %d, the largest %d MiB",
		m.Steps, m.LongestStep.Time.Round(time.Microsecond), m.LongestStep.Work,
		m.SlowestStep.Time.Round(time.Microsecond), m.SlowestStep.Work, m.MostStepBytes/mebibyte)
	return fmt.Sprintf("%s; then %d MiB with %d counted %.100s", text,
		m.OutputMemory.Live/mebibyte, m.OutputMemory.Counted/mebibyte, m.End)
}

// keepLeast gives each step the lesser of its times here and in another run of the same trial on fresh stores. The
// longest of many steps mostly meets a slow moment of the machine, but the same step seldom meets one twice.
func (m *measurement) keepLeast(other *measurement) {
	for i := range min(len(m.StepTimes), len(other.StepTimes)) {
		m.StepTimes[i] = min(m.StepTimes[i], other.StepTimes[i])
	}
}

// A gauge measures trials, one at a time, on a goroutine that is locked to its thread.
type gauge struct {
	compiler *grammar.Compiler
	// peak is the largest live heap that the watchdog has seen since it was last set.
	peak atomic.Int64
	// The live heap after the last collection that the gauge asked for, and the bytes allocated until then.
	live, allocated int64
}

func (g *gauge) measure(t trial) *measurement {
	m := &measurement{}
	heap, stores := g.liveHeap(), g.stored()
	g.peak.Store(heap)
	compiled := g.compile(t.Spec, m)
	m.CompileMemory = holding{
		Live:    max(g.liveHeap(), g.peak.Load()) - heap - max(g.stored()-stores, 0),
		Counted: m.Compile.Work * grammar.BytesPerCompileWork,
	}
	if compiled == nil || t.Walk.MaxTime == 0 {
		return m
	}

	// A thread that allocates is made to help the collector, with garbage that may be anyone's. So steps are timed
	// without it, and the walk collects between them.
	debug.SetGCPercent(-1)
	defer debug.SetGCPercent(gcPercent)
	last := g.follow(compiled, t.Walk, m)
	m.OutputMemory = holding{
		Live:    g.liveHeap() - heap - (g.stored() - stores) - int64(cap(m.Output)), // the text is the search's own
		Counted: compiled.Footprint() + last.Bytes(),
	}
	runtime.KeepAlive(last)
	return m
}

// compile returns nil if the spec is refused.
func (g *gauge) compile(spec grammar.Spec, m *measurement) *grammar.Grammar {
	ctx := grammar.WithCompileTrace(context.Background(), grammar.CompileTrace{Done: func(work int64) { m.Compile.Work = work }})
	began := threadTime()
	var compiled *grammar.Grammar
	source, err := grammar.ParseContext(ctx, spec)
	if err == nil {
		compiled, err = g.compiler.CompileContext(ctx, source)
	}
	m.Compile.Time = threadTime() - began
	if err != nil {
		m.Refusal = err.(*grammar.Error) //nolint:errorlint // any other error is a fault, which the panic reports
	}
	return compiled
}

// stored returns what the compiler says that its stores hold.
func (g *gauge) stored() (bytes int64) {
	for _, store := range g.compiler.Usage() {
		bytes += store.Bytes
	}
	return bytes
}

// liveHeap is too high by up to heapResolution. It takes recent garbage for live, which gives small trials a cost to climb.
func (g *gauge) liveHeap() int64 {
	g.collectAfter(heapResolution)
	return g.live + readMetric(allocatedMetric) - g.allocated
}

// collectAfter collects if so many bytes have been allocated since it last did.
func (g *gauge) collectAfter(bytes int64) {
	if readMetric(allocatedMetric)-g.allocated < bytes {
		return
	}
	runtime.GC()
	g.live = readMetric(liveMetric)
	g.allocated = readMetric(allocatedMetric)
}

const (
	allocatedMetric = "/gc/heap/allocs:bytes"
	liveMetric      = "/gc/heap/live:bytes"
	objectsMetric   = "/memory/classes/heap/objects:bytes"
)

func readMetric(name string) int64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

func threadTime() time.Duration { return readClock(unix.CLOCK_THREAD_CPUTIME_ID) }

func processTime() time.Duration { return readClock(unix.CLOCK_PROCESS_CPUTIME_ID) }

func readClock(clock int32) time.Duration {
	var now unix.Timespec
	if err := unix.ClockGettime(clock, &now); err != nil {
		panic(err)
	}
	return time.Duration(now.Nano())
}

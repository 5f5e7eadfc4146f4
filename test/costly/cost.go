package main

import (
	"slices"
	"time"

	"logitgate/grammar"
)

const (
	mebibyte = 1 << 20

	// What a unit of counted work stands for.
	stepUnit    = 10 * time.Nanosecond
	compileUnit = 250 * time.Nanosecond

	// Memory takes many steps to build up, and a costly step mostly shows soon.
	shortWalk = 300 * time.Millisecond
	longWalk  = 2 * time.Second

	// uncounted is how far the heap may be above the counts, which are estimates. It is well within the share of
	// the smallest useful memory limit that is left for garbage.
	uncounted = 64 * mebibyte
)

// A cost is one thing that the search makes as large as it can.
type cost struct {
	name, unit string
	limit      float64       // or 0 for a cost that only leads the search to where a count is too low
	walkTime   time.Duration // after which an output has shown this cost, or 0 if it needs none
	of         func(m *measurement) float64
}

var costs = []cost{
	{
		name: "step", unit: "ms", limit: 50, walkTime: shortWalk,
		of: func(m *measurement) float64 { return milliseconds(slices.Max(append(m.StepTimes, 0))) },
	},
	{
		name: "step-pace", unit: "times its count", walkTime: shortWalk,
		of: func(m *measurement) float64 { return m.SlowestStep.pace(stepUnit) },
	},
	{
		// New memory is quick on one machine and slow on another, so time alone does not find this.
		name: "step-allocation", unit: "MiB", walkTime: shortWalk,
		of: func(m *measurement) float64 { return float64(m.MostStepBytes) / mebibyte },
	},
	{
		name: "output-memory", unit: "% of its allowance", limit: 100, walkTime: longWalk,
		of: func(m *measurement) float64 { return m.OutputMemory.percent() },
	},
	{
		name: "compile", unit: "ms", limit: milliseconds(grammar.MaxCompileWork * compileUnit),
		of: func(m *measurement) float64 { return milliseconds(m.Compile.Time) },
	},
	{
		name: "compile-pace", unit: "times its count",
		of: func(m *measurement) float64 { return m.Compile.pace(compileUnit) },
	},
	{
		name: "compile-peak", unit: "MiB", limit: grammar.MaxCompileWork * grammar.BytesPerCompileWork / mebibyte,
		of: func(m *measurement) float64 { return float64(m.CompileMemory.Live) / mebibyte },
	},
	{
		name: "compile-memory", unit: "% of its allowance", limit: 100,
		of: func(m *measurement) float64 { return m.CompileMemory.percent() },
	},
}

func (c cost) passedBy(value float64) bool { return c.limit > 0 && value > c.limit }

// An effort is the time that something took, and the work that was counted for it.
type effort struct {
	Time time.Duration
	Work int64
}

// pace returns how many times longer it took than its count says. What takes a moment never has a high pace.
func (e effort) pace(unit time.Duration) float64 {
	const grace = 200_000 // units
	return float64(e.Time) / float64(time.Duration(e.Work+grace)*unit)
}

// A holding is the bytes that something added to the live heap, and those that were counted for it. Both leave out
// what the stores say that they took, since those have budgets of their own.
type holding struct{ Live, Counted int64 }

// percent returns how much of its allowance is live. The allowance is the count, and a little more.
func (h holding) percent() float64 { return 100 * float64(h.Live) / float64(h.Counted+uncounted) }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

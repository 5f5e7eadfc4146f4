package main

import (
	"time"

	"logitgate/grammar"
)

const (
	mebibyte = 1 << 20

	// What a unit of counted work stands for.
	stepUnit    = 10 * time.Nanosecond
	compileUnit = 250 * time.Nanosecond

	// uncountedMiB is how far the heap may be above the counts, which are estimates. It is well within the share of
	// the smallest useful memory limit that is left for garbage.
	uncountedMiB = 64
)

// A cost is one thing that the search makes as large as it can.
type cost struct {
	name, unit string
	limit      float64 // or 0 for a cost that only leads the search to where a count is too low
	of         func(m *measurement) float64
}

var costs = []cost{
	{"step", "ms", 50, func(m *measurement) float64 { return milliseconds(m.LongestStep.Time) }},
	{"step-pace", "times its count", 0, func(m *measurement) float64 { return m.SlowestStep.pace(stepUnit) }},
	{"compile", "ms", milliseconds(grammar.MaxCompileWork * compileUnit), func(m *measurement) float64 {
		return milliseconds(m.Compile.Time)
	}},
	{"compile-pace", "times its count", 0, func(m *measurement) float64 { return m.Compile.pace(compileUnit) }},
	{"compile-memory", "MiB", grammar.MaxCompileWork * grammar.BytesPerCompileWork / mebibyte, func(m *measurement) float64 {
		return float64(m.CompileMemory.Live) / mebibyte
	}},
	{"compile-uncounted", "MiB", uncountedMiB, func(m *measurement) float64 { return m.CompileMemory.uncounted() }},
	{"output-uncounted", "MiB", uncountedMiB, func(m *measurement) float64 { return m.OutputMemory.uncounted() }},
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

// A holding is the bytes that something added to the live heap, and those that were counted for it.
type holding struct{ Live, Counted int64 }

func (h holding) uncounted() float64 { return float64(h.Live-h.Counted) / mebibyte }

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

package main

import (
	"testing"
	"time"

	"logitgate/grammar"
	"logitgate/internal/testkit/hostile"
	"logitgate/internal/testkit/testvocab"
	"logitgate/sampler/batch"
)

// Work that the meter misses shows without a clock, as memory that is allocated and not paid for.
func TestKnownStepsAreCounted(t *testing.T) {
	const (
		bytesPerUnit = 6
		spareBytes   = 2 * mebibyte
	)
	for _, shape := range hostile.Steps {
		t.Run(shape.Name, func(t *testing.T) {
			c := shape.Case(1)
			made, _ := candidate{shape: shape}.trial(1, maxSpec)
			w := walk{Script: c.Output[:min(len(c.Output), 4000)], Steps: 10, MaxTime: time.Hour, MaxTokens: c.MaxTokens}
			w.Burst = min(c.Burst, 2000)
			g := &gauge{compiler: grammar.NewCompiler(testvocab.Small(), storeBytes)}
			var m measurement
			compiled := g.compile(made.Spec, &m)
			if compiled == nil {
				t.Fatal(m.Refusal)
			}

			before := readMetric(allocatedMetric)
			g.follow(compiled, w, &m)
			allocated := readMetric(allocatedMetric) - before
			if allocated > m.AllStepWork*bytesPerUnit+spareBytes {
				t.Errorf("%d steps allocated %d bytes, and counted only %d units", m.Steps, allocated, m.AllStepWork)
			}
			if m.MostStepWork > batch.MostRowWork*5/4 {
				t.Errorf("a step went on to %d units, far past its limit", m.MostStepWork)
			}
			if c.Honest && m.MostStepWork > grammar.StepWork/2 {
				t.Errorf("an honest step took %d units", m.MostStepWork)
			}
		})
	}
}

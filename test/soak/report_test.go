package main

import (
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"logitgate/internal/testkit/testvocab"
)

// goodReport is that of a soak in which all went well.
func goodReport() *report {
	r := &report{soak: &soak{plan: full, model: newModel(testvocab.Small())}, elapsed: time.Minute}
	t := &r.tally
	for _, count := range []*atomic.Int64{
		&t.tokens, &t.drafts, &t.rollbacks, &t.forks, &t.rows[1], &t.rows[2], &t.rows[3], &t.gpuRows,
		&t.finished, &t.replayed, &t.replayedAndFinished, &t.hostile, &t.clientsKilled, &t.killedInAStep,
		&t.inCrowds, &t.tokensBesideCrowds, &t.hostileChats, &t.ordinaryChats,
	} {
		count.Store(100)
	}
	for _, kind := range kinds {
		t.kinds.Store(kind.name, true)
	}
	loaded := reading{}
	for i := range loaded.held {
		loaded.held[i] = streams * sequencesPerStream
	}
	r.loaded = slices.Repeat([]reading{loaded}, full.readings)
	// The stores fill throughout, and one early reading is low and one late one high by chance.
	for i, chance := range []float64{-5, 0, 0, 0, 0, 0, 0, 0, 5} {
		r.rested = append(r.rested, reading{heap: 10 + float64(i) + chance, stored: float64(i)})
	}
	r.churn.server = &server{name: "sidecar", limitMiB: 512, peakMiB: 512}
	r.crowds.server = &server{name: "crowded sidecar", limitMiB: 512, peakMiB: 512}
	r.gateway.server = &server{name: "gateway", limitMiB: 300, peakMiB: 300}
	return r
}

func TestReportFindsEachFault(t *testing.T) {
	if err := goodReport().print(io.Discard); err != nil {
		t.Fatal(err)
	}
	loaded := func(change func(i float64, now *reading)) func(*report) {
		return func(r *report) {
			for i := range r.loaded {
				change(float64(i), &r.loaded[i])
			}
		}
	}
	rested := func(change func(i float64, now *reading)) func(*report) {
		return func(r *report) {
			for i := range r.rested {
				change(float64(i), &r.rested[i])
			}
		}
	}
	faults := map[string]func(*report){
		"beside the stores: it grew":     rested(func(i float64, now *reading) { now.heap += i }),
		"Outside Go: it grew":            rested(func(i float64, now *reading) { now.foreign += 10 * i }),
		"the sidecar passed":             func(r *report) { r.churn.server.peakMiB++ },
		"the crowded sidecar passed":     func(r *report) { r.crowds.server.peakMiB++ },
		"the gateway passed":             func(r *report) { r.gateway.server.peakMiB++ },
		"Goroutines leak in the gateway": func(r *report) { r.gateway.after.held[heldGoroutines]++ },
		"as many sequences":              loaded(func(_ float64, now *reading) { now.held[heldSequences]++ }),
		"the load does not show":         loaded(func(_ float64, now *reading) { now.held[heldDeviceSlots] = 0 }),
		"the stores' budgets":            func(r *report) { r.churn.after.heap = 1000 },
		"Clients killed: a count":        func(r *report) { r.tally.killedInAStep.Store(0) },
		"too few requests finished":      func(r *report) { r.tally.givenUp.Store(50) },
		"too few replayed":               func(r *report) { r.tally.replayedAndFinished.Store(1) },
		"of this kind finished: Lark":    func(r *report) { r.tally.kinds.Delete("Lark") },
	}
	for i, resource := range resources {
		faults[resource.name+" leak"] = func(r *report) { r.churn.after.held[i]++ }
	}
	for want, plant := range faults {
		r := goodReport()
		plant(r)
		if err := r.print(io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

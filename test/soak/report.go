package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"text/tabwriter"
	"time"

	pb "logitgate/proto/logitgate/v1"
)

const (
	// minFinished is the share of ended requests that must have finished, and not been given up.
	minFinished = 0.9
	// maxIdleBudgets bounds what stays on the heap with no client. It is above 1 because sizes are estimates, and
	// because a cached grammar keeps the expressions that the shared store has forgotten.
	maxIdleBudgets = 4
)

// A tally counts what the clients have done.
type tally struct {
	tokens, drafts, rollbacks, forks      atomic.Int64
	rows                                  [pb.Action_ACTION_MASKS_ONLY + 1]atomic.Int64
	gpuRows                               atomic.Int64
	grammars, kinds                       sync.Map // the ids that were compiled, and the kinds that had an output finish
	finished, givenUp, refused, evicted   atomic.Int64
	replayed, replayedAndFinished         atomic.Int64
	hostile, clientsKilled, killedInAStep atomic.Int64
}

// A report judges a soak in which no answer was wrong.
type report struct {
	*soak
	elapsed       time.Duration
	before, after reading   // with no client
	loaded        []reading // of the last process
	table         io.Writer
	failures      error
}

func (r *report) print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	r.table = table
	r.work()
	fmt.Fprintln(table, "\nHeld\tBefore\tLoaded\tAfter")
	r.resources()
	fmt.Fprintln(table, "\nMiB\tBefore\tMiddle third\tLast third\tAfter")
	r.memory("Live heap", r.heapGrowth, func(now reading) float64 { return now.heap })
	r.memory("Resident", r.residentGrowth, func(now reading) float64 { return now.resident })
	maxIdleHeap := r.before.heap + float64(maxIdleBudgets*(r.masksMiB+r.cacheMiB))
	r.require(r.after.heap <= maxIdleHeap, "with no client, the heap holds far more than the stores' budgets")
	return errors.Join(table.Flush(), r.failures)
}

func (r *report) require(ok bool, failure string) {
	if !ok {
		r.failures = errors.Join(r.failures, errors.New(failure))
	}
}

// work prints what the clients did, and fails a soak that has not done all that it claims.
func (r *report) work() {
	// A line fails the soak if any of its counts is zero. Those that may be zero are printed directly.
	line := func(name, format string, counts ...int64) {
		values := make([]any, len(counts))
		for i, count := range counts {
			values[i] = count
		}
		fmt.Fprintf(r.table, name+"\t"+format+"\n", values...)
		r.require(!slices.Contains(counts, 0), name+": a count is zero")
	}
	t := &r.tally
	line("Tokens", "%d in %d s, from a vocabulary of %d", t.tokens.Load(), int64(r.elapsed.Seconds()), int64(r.model.Size()))
	line("Rows", "%d sampled, %d masked, %d masks only; %d on the emulated GPU", t.rows[pb.Action_ACTION_SAMPLE].Load(),
		t.rows[pb.Action_ACTION_MASK].Load(), t.rows[pb.Action_ACTION_MASKS_ONLY].Load(), t.gpuRows.Load())
	line("Speculation", "%d drafts accepted, %d rollbacks, %d forks", t.drafts.Load(), t.rollbacks.Load(), t.forks.Load())
	fmt.Fprintf(r.table, "Grammars\t%d distinct; %d schemas refused; %d rows waited for an evicted one\n",
		size(&t.grammars), t.refused.Load(), t.evicted.Load())
	fmt.Fprintf(r.table, "Outputs\t%d finished, all valid; %d given up after %d steps\n",
		t.finished.Load(), t.givenUp.Load(), maxSteps)
	line("Hostile clients", "%d, of %d kinds", t.hostile.Load(), int64(len(hostileClients)))
	line("Clients killed", "%d, of which %d in a step", t.clientsKilled.Load(), t.killedInAStep.Load())
	line("Sidecars killed", "%d; %d sequences replayed, of which %d finished",
		int64(r.restarts), t.replayed.Load(), t.replayedAndFinished.Load())

	ended := t.finished.Load() + t.givenUp.Load()
	r.require(float64(t.finished.Load()) >= minFinished*float64(ended), "too few requests finished")
	r.require(2*t.replayedAndFinished.Load() > t.replayed.Load(), "too few replayed requests finished")
	for _, kind := range kinds {
		_, finished := t.kinds.Load(kind.name)
		r.require(finished, "no output of this kind finished: "+kind.name)
	}
}

// resources requires that the load shows in each resource, and that all of it is given back.
func (r *report) resources() {
	for i, resource := range resources {
		before, after := r.before.held[i], r.after.held[i]
		loaded := median(r.loaded, func(now reading) float64 { return now.held[i] })
		fmt.Fprintf(r.table, "%s\t%.0f\t%.0f\t%.0f\n", resource.name, before, loaded, after)
		r.require(loaded > before, resource.name+": the load does not show")
		r.require(after <= before, resource.name+" leak")
	}
	live := median(r.loaded, func(now reading) float64 { return now.held[heldSequences] })
	r.require(live == streams*sequencesPerStream, "the sidecar does not hold as many sequences as the engines")
}

// memory requires that a kind of memory is flat. The first third of the readings is left for the stores to fill.
func (r *report) memory(name string, maxGrowth float64, value func(reading) float64) {
	third := len(r.loaded) / 3
	middle, last := median(r.loaded[third:2*third], value), median(r.loaded[2*third:], value)
	fmt.Fprintf(r.table, "%s\t%.1f\t%.1f\t%.1f\t%.1f\n", name, value(r.before), middle, last, value(r.after))
	r.require(last <= maxGrowth*middle, fmt.Sprintf("%s: it grew by %.0f%%", name, 100*(last/middle-1)))
}

func median(readings []reading, value func(reading) float64) float64 {
	var values []float64
	for _, now := range readings {
		values = append(values, value(now))
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func size(set *sync.Map) (n int) {
	for range set.Range {
		n++
	}
	return n
}

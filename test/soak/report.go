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
	// estimateError is the share of the stores' budgets by which their own figures may drift from the truth.
	estimateError = 0.25
	// maxForeignGrowth, in MiB, allows for new threads, and for what the C library keeps to use again.
	maxForeignGrowth = 32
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
	inCrowds, tokensBesideCrowds          atomic.Int64
	hostileChats, ordinaryChats           atomic.Int64
}

// A report judges a soak in which no answer was wrong.
type report struct {
	*soak
	raced                  bool          // the servers have the race detector, whose own memory is resident too
	elapsed                time.Duration // of the churn
	churn, crowds, gateway part
	loaded, rested         []reading // of the churn's last process
	table                  io.Writer
	failures               error
}

func (r *report) print(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	r.table = table
	r.work()
	fmt.Fprintln(table, "\nHeld\tBefore\tLoaded\tAfter")
	r.resources()
	fmt.Fprintln(table, "\nMiB at rest\tMost in the first third\tLeast in the last\tAllowed growth")
	r.growth("Heap beside the stores", float64(r.masksMiB+r.cacheMiB)*estimateError, reading.unexplained)
	if !r.raced {
		r.growth("Outside Go", maxForeignGrowth, func(now reading) float64 { return now.foreign })
	}
	maxIdleHeap := r.churn.before.heap + float64(maxIdleBudgets*(r.masksMiB+r.cacheMiB))
	r.require(r.churn.after.heap <= maxIdleHeap, "with no client, the heap holds far more than the stores' budgets")
	fmt.Fprintln(table, "\nMiB resident\tPeak\tLimit")
	for _, p := range []part{r.churn, r.crowds, r.gateway} {
		r.part(p)
	}
	return errors.Join(table.Flush(), r.failures)
}

// printCrowds is print for a soak of which only that part has run.
func (r *report) printCrowds(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	r.table = table
	fmt.Fprintln(table, "MiB resident\tPeak\tLimit")
	r.part(r.crowds)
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
	line("Crowds", "%d hostile clients, beside %d ordinary tokens", t.inCrowds.Load(), t.tokensBesideCrowds.Load())
	line("Gateway", "%d hostile requests, beside %d ordinary ones", t.hostileChats.Load(), t.ordinaryChats.Load())

	ended := t.finished.Load() + t.givenUp.Load()
	r.require(float64(t.finished.Load()) >= minFinished*float64(ended), "too few requests finished")
	r.require(2*t.replayedAndFinished.Load() > t.replayed.Load(), "too few replayed requests finished")
	for _, kind := range kinds {
		_, finished := t.kinds.Load(kind.name)
		r.require(finished, "no output of this kind finished: "+kind.name)
	}
}

// resources requires that the load shows in each resource.
func (r *report) resources() {
	for i, resource := range resources {
		before, after := r.churn.before.held[i], r.churn.after.held[i]
		loaded := median(r.loaded, func(now reading) float64 { return now.held[i] })
		fmt.Fprintf(r.table, "%s\t%.0f\t%.0f\t%.0f\n", resource.name, before, loaded, after)
		r.require(loaded > before, resource.name+": the load does not show")
	}
	live := median(r.loaded, func(now reading) float64 { return now.held[heldSequences] })
	r.require(live == streams*sequencesPerStream, "the sidecar does not hold as many sequences as the engines")
}

// growth requires that a kind of memory does not grow. A leak lifts every later reading, and chance only some. So it
// compares the least of the last third with the most of the first.
func (r *report) growth(name string, allowed float64, value func(reading) float64) {
	third := len(r.rested) / 3
	first, last := sorted(r.rested[:third], value)[third-1], sorted(r.rested[len(r.rested)-third:], value)[0]
	fmt.Fprintf(r.table, "%s\t%.1f\t%.1f\t%.1f\n", name, first, last, allowed)
	r.require(last-first <= allowed, fmt.Sprintf("%s: it grew by %.1f MiB", name, last-first))
}

// part requires that a server has stayed within its memory limit, and has given back all that its clients took.
func (r *report) part(p part) {
	s := p.server
	if r.raced {
		fmt.Fprintf(r.table, "The %s\tNot judged under the race detector\n", s.name)
	} else {
		fmt.Fprintf(r.table, "The %s\t%.0f\t%d\n", s.name, s.peakMiB, s.limitMiB)
		r.require(s.peakMiB <= float64(s.limitMiB), "the "+s.name+" passed its memory limit")
	}
	for i, resource := range resources {
		r.require(p.after.held[i] <= p.before.held[i], resource.name+" leak in the "+s.name)
	}
}

func median(readings []reading, value func(reading) float64) float64 {
	return sorted(readings, value)[len(readings)/2]
}

func sorted(readings []reading, value func(reading) float64) []float64 {
	var values []float64
	for _, now := range readings {
		values = append(values, value(now))
	}
	slices.Sort(values)
	return values
}

func size(set *sync.Map) (n int) {
	for range set.Range {
		n++
	}
	return n
}

package server

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"logitgate/grammar"
	"logitgate/internal/observe"
	"logitgate/internal/sidecar/limits"
	"logitgate/internal/sidecar/vocabularies"
	"logitgate/internal/transport/memory"
	pb "logitgate/proto/logitgate/v1"
)

var (
	// From a cache hit to a long wait in the queue.
	compileBuckets = []float64{2.5e-5, 1e-4, 2.5e-4, 5e-4, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}

	kindLabels = map[grammar.Kind]string{
		grammar.JSONSchema: "json_schema", grammar.Regex: "regex", grammar.Choice: "choice", grammar.GBNF: "gbnf",
		grammar.Lark: "lark", grammar.StructuralTag: "structural_tag", grammar.Tools: "tools",
	}
)

// compileMetrics holds every series that a Compile call may touch. So each is there from the start, and no label can
// come from a request.
type compileMetrics struct {
	seconds  map[grammar.Kind]prometheus.Observer
	refusals map[pb.RefusalCause]prometheus.Counter
}

func newCompileMetrics(f promauto.Factory) compileMetrics {
	seconds := f.NewHistogramVec(prometheus.HistogramOpts{
		Name: "logitgate_compile_seconds", Help: "The time of a Compile call, with cache hits and the wait for a turn.",
		Buckets: compileBuckets,
	}, []string{"kind"})
	refusals := f.NewCounterVec(prometheus.CounterOpts{
		Name: "logitgate_refusals_total", Help: "Specs that Compile refused.",
	}, []string{"cause"})

	m := compileMetrics{
		seconds:  map[grammar.Kind]prometheus.Observer{},
		refusals: observe.PerValue[pb.RefusalCause](pb.RefusalCause_name, "REFUSAL_CAUSE_", refusals.WithLabelValues),
	}
	for kind, label := range kindLabels {
		m.seconds[kind] = seconds.WithLabelValues(label)
	}
	return m
}

// registerCacheReadings adds the figures that the grammar caches keep, summed. They are read at each scrape.
func registerCacheReadings(f promauto.Factory, served *vocabularies.Registry) {
	f.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "logitgate_vocabularies", Help: "Vocabularies that are served.",
	}, func() float64 { return float64(len(served.Names())) })
	f.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "logitgate_pins", Help: "Pins, each of which keeps one or more grammars.",
	}, func() float64 { return float64(served.Stats().Pins) })
	f.NewCounterFunc(prometheus.CounterOpts{
		Name: "logitgate_spec_notes_total", Help: "Notes on the specs that were compiled or warmed, such as a misspelt keyword.",
	}, func() float64 { return float64(served.Stats().Notes) })

	lookups := func(result string) prometheus.CounterOpts {
		return prometheus.CounterOpts{
			Name: "logitgate_grammar_cache_lookups_total", Help: "Specs looked for in the grammar cache.",
			ConstLabels: prometheus.Labels{"result": result},
		}
	}
	f.NewCounterFunc(lookups("hit"), func() float64 { return float64(served.Stats().Hits) })
	f.NewCounterFunc(lookups("miss"), func() float64 { return float64(served.Stats().Misses) })
}

// registerMemoryReadings adds the size and the budget of each store, and of the whole heap.
func registerMemoryReadings(f promauto.Factory, served *vocabularies.Registry, guard *limits.MemoryGuard) {
	store := func(name string, budget int64, read func() int64) {
		labels := prometheus.Labels{"store": name}
		f.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "logitgate_memory_bytes", Help: "What a store holds. The store heap is all live objects, with the other stores.",
			ConstLabels: labels,
		}, func() float64 { return float64(read()) })
		f.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "logitgate_memory_budget_bytes", Help: "What a store may hold, or 0 for any amount.", ConstLabels: labels,
		}, func() float64 { return float64(budget) })
	}
	for i, usage := range served.Stats().Stores {
		store(usage.Store, usage.Budget, func() int64 { return served.Stats().Stores[i].Bytes })
	}
	store("heap", guard.HeapBudget(), limits.LiveHeap)

	for _, use := range []memory.Use{limits.ForSequences, limits.ForProposals, limits.ForCompiles, limits.ForMessages} {
		f.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "logitgate_claimed_bytes", Help: "The memory that requests hold.", ConstLabels: prometheus.Labels{"use": string(use)},
		}, func() float64 { return float64(guard.Ledger.Held(use)) })
	}
	f.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "logitgate_claimable_bytes", Help: "The memory that requests may hold together, or 0 for any amount.",
	}, func() float64 { return float64(guard.Ledger.Capacity()) })
}

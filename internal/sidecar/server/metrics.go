package server

import (
	"errors"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"logitgate/grammar"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
	"logitgate/sampler/batch"
)

var (
	// A warm step takes microseconds, and a cold one up to its work budget.
	stepBuckets = []float64{5e-6, 1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5}
	// From a cache hit to a long wait in the queue.
	compileBuckets = []float64{2.5e-5, 1e-4, 2.5e-4, 5e-4, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}

	kindLabels = map[grammar.Kind]string{
		grammar.JSONSchema: "json_schema", grammar.Regex: "regex", grammar.Choice: "choice", grammar.GBNF: "gbnf",
		grammar.Lark: "lark", grammar.StructuralTag: "structural_tag", grammar.Tools: "tools",
	}
)

// metrics holds every series that a call may touch. So each is there from the start, none is looked up by its
// labels in a step, and no label can come from a request.
type metrics struct {
	steps      map[pb.Action]prometheus.Observer
	compiles   map[grammar.Kind]prometheus.Observer
	rowErrors  map[pb.ErrorCode]prometheus.Counter
	refusals   map[pb.RefusalCause]prometheus.Counter
	rejections [len(limitNames)]prometheus.Counter

	rows, slotHits, slotMisses prometheus.Counter
	forceClosed                prometheus.Counter
	slotsHeld, buffers         prometheus.Gauge
}

func newMetrics(s *service) *metrics {
	f := promauto.With(s.Observer.Registry)
	steps := f.NewHistogramVec(prometheus.HistogramOpts{
		Name: "logitgate_step_seconds", Help: "The sidecar's own time for a step that has rows.", Buckets: stepBuckets,
	}, []string{"action"})
	compiles := f.NewHistogramVec(prometheus.HistogramOpts{
		Name: "logitgate_compile_seconds", Help: "The time of a Compile call, with cache hits and the wait for a turn.", Buckets: compileBuckets,
	}, []string{"kind"})
	counters := func(name, help, label string) *prometheus.CounterVec {
		return f.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	rowErrors := counters("logitgate_row_errors_total", "Rows that failed.", "code")
	refusals := counters("logitgate_refusals_total", "Specs that Compile refused.", "cause")
	rejections := counters("logitgate_limit_rejections_total", "Calls, steps and rows that were refused for passing a limit.", "limit")

	m := &metrics{
		steps:      perValue[pb.Action](pb.Action_name, "ACTION_", steps.WithLabelValues),
		rowErrors:  perValue[pb.ErrorCode](pb.ErrorCode_name, "ERROR_CODE_", rowErrors.WithLabelValues),
		refusals:   perValue[pb.RefusalCause](pb.RefusalCause_name, "REFUSAL_CAUSE_", refusals.WithLabelValues),
		compiles:   map[grammar.Kind]prometheus.Observer{},
		rows:       f.NewCounter(prometheus.CounterOpts{Name: "logitgate_rows_total", Help: "Rows of all steps."}),
		buffers:    f.NewGauge(prometheus.GaugeOpts{Name: "logitgate_buffers", Help: "Registered logits buffers."}),
		slotHits:   f.NewCounter(slotLookups("client", "hit")),
		slotMisses: f.NewCounter(slotLookups("client", "miss")),
		slotsHeld:  f.NewGauge(slotsHeld("client")),

		forceClosed: f.NewCounter(prometheus.CounterOpts{
			Name: "logitgate_force_closed_total", Help: "Sequences whose token budget took a token from a mask.",
		}),
	}
	for kind, label := range kindLabels {
		m.compiles[kind] = compiles.WithLabelValues(label)
	}
	for l, names := range limitNames {
		m.rejections[l] = rejections.WithLabelValues(names.label)
	}
	s.registerReadings(f)
	return m
}

// perValue returns a series for each specified value of an enum, labelled by its name in lower case.
func perValue[Enum ~int32, Series any](names map[int32]string, prefix string, series func(...string) Series) map[Enum]Series {
	all := map[Enum]Series{}
	for value, name := range names {
		if value != 0 {
			all[Enum(value)] = series(strings.ToLower(strings.TrimPrefix(name, prefix)))
		}
	}
	return all
}

func slotLookups(table, result string) prometheus.CounterOpts {
	return prometheus.CounterOpts{
		Name: "logitgate_slot_lookups_total", Help: "Masks looked for in a slot table. A miss sends or uploads one.",
		ConstLabels: prometheus.Labels{"table": table, "result": result},
	}
}

func slotsHeld(table string) prometheus.GaugeOpts {
	return prometheus.GaugeOpts{Name: "logitgate_slots_held", Help: "Slots that hold a mask.", ConstLabels: prometheus.Labels{"table": table}}
}

// registerReadings adds the figures that are kept elsewhere, and read at each scrape.
func (s *service) registerReadings(f promauto.Factory) {
	gauge := func(name, help string, labels prometheus.Labels, read func() int64) {
		f.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, func() float64 { return float64(read()) })
	}
	gauge("logitgate_streams", "Open Step streams.", nil, s.streams.Load)
	gauge("logitgate_sequences", "Live sequences of all streams.", nil, s.sequences.Load)
	gauge("logitgate_pins", "Pins, each of which keeps one or more grammars.", nil, func() int64 { return int64(s.Grammars.Stats().Pins) })

	f.NewCounterFunc(prometheus.CounterOpts{
		Name: "logitgate_spec_notes_total", Help: "Notes on the specs that were compiled or warmed, such as a misspelt keyword.",
	}, func() float64 { return float64(s.Grammars.Stats().Notes) })

	cacheLookups := func(result string) prometheus.CounterOpts {
		return prometheus.CounterOpts{
			Name: "logitgate_grammar_cache_lookups_total", Help: "Specs looked for in the grammar cache.",
			ConstLabels: prometheus.Labels{"result": result},
		}
	}
	f.NewCounterFunc(cacheLookups("hit"), func() float64 { return float64(s.Grammars.Stats().Hits) })
	f.NewCounterFunc(cacheLookups("miss"), func() float64 { return float64(s.Grammars.Stats().Misses) })

	store := func(name string, budget int64, read func() int64) {
		labels := prometheus.Labels{"store": name}
		gauge("logitgate_memory_bytes", "What a store holds. The store heap is all live objects, with the other stores.", labels, read)
		gauge("logitgate_memory_budget_bytes", "What a store may hold, or 0 for any amount.", labels, func() int64 { return budget })
	}
	for i, usage := range s.Grammars.Stats().Stores {
		store(usage.Store, usage.Budget, func() int64 { return s.Grammars.Stats().Stores[i].Bytes })
	}
	store("heap", int64(tightShare*float64(s.Limits.MemoryBytes)), liveHeap)

	device := func() (none sampler.SlotStats) { return none }
	if table, ok := s.Device.(sampler.SlotTable); ok {
		device = table.SlotStats
	}
	f.NewCounterFunc(slotLookups("device", "hit"), func() float64 { return float64(device().Hits) })
	f.NewCounterFunc(slotLookups("device", "miss"), func() float64 { return float64(device().Misses) })
	f.NewGaugeFunc(slotsHeld("device"), func() float64 { return float64(device().Held) })
}

// countStep takes a few atomic additions, however many rows there are.
func (m *metrics) countStep(action pb.Action, result *batch.Result, response *pb.StepResponse) {
	m.steps[action].Observe(float64(response.SidecarNanos) / 1e9)
	m.rows.Add(float64(len(result.Rows)))
	if lookups := len(response.Slots); lookups > 0 {
		for _, probe := range response.Probes {
			if probe.ValueSlot != nil {
				lookups++
			}
		}
		u := response.SlotUpdates
		misses := len(u.GetDenseSlots()) + len(u.GetCopySlots()) + len(u.GetClearSlots())
		m.slotHits.Add(float64(lookups - misses))
		m.slotMisses.Add(float64(misses))
	}
	for _, failure := range response.RowErrors {
		m.rowErrors[failure.Error.Code].Inc()
		m.countLimit(result.Rows[failure.Row].Err)
	}
}

// countLimit counts the error of a step or a row, if it is that of a limit.
func (m *metrics) countLimit(err error) {
	if exceeded, ok := errors.AsType[*limitError](err); ok {
		m.rejections[exceeded.limit].Inc()
	} else if errors.Is(err, batch.ErrLimit) {
		m.rejections[sequenceSizeLimit].Inc()
	}
}

// countExhausted passes on a call's error, and counts it against the one limit that can have caused it.
func (m *metrics) countExhausted(l limit, err error) error {
	if status.Code(err) == codes.ResourceExhausted {
		m.rejections[l].Inc()
	}
	return err
}

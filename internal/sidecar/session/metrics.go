package session

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"logitgate/internal/observe"
	"logitgate/internal/sidecar/limits"
	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
	"logitgate/sampler/batch"
)

// A warm step takes microseconds, and a cold one up to its work budget.
var stepBuckets = []float64{5e-6, 1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5}

// metrics holds every series that a step may touch. So each is there from the start, none is looked up by its
// labels in a step, and no label can come from a request.
type metrics struct {
	steps      map[pb.Action]prometheus.Observer
	rowErrors  map[pb.ErrorCode]prometheus.Counter
	rejections *limits.Rejections

	rows, slotHits, slotMisses prometheus.Counter
	forceClosed, waits         prometheus.Counter
	proposed, accepted         prometheus.Counter
	slotsHeld, buffers         prometheus.Gauge
}

func newMetrics(p *Pool) *metrics {
	f := promauto.With(p.config.Registry)
	f.NewGaugeFunc(prometheus.GaugeOpts{Name: "logitgate_streams", Help: "Open Step streams."},
		func() float64 { return float64(p.Sessions()) })
	f.NewGaugeFunc(prometheus.GaugeOpts{Name: "logitgate_sequences", Help: "Live sequences of all streams."},
		func() float64 { return float64(p.Sequences()) })
	registerDeviceTable(f, p.config.Device)

	steps := f.NewHistogramVec(prometheus.HistogramOpts{
		Name: "logitgate_step_seconds", Help: "The sidecar's own time for a step that has rows.", Buckets: stepBuckets,
	}, []string{"action"})
	rowErrors := f.NewCounterVec(prometheus.CounterOpts{
		Name: "logitgate_row_errors_total", Help: "Rows that failed.",
	}, []string{"code"})
	return &metrics{
		steps:      observe.PerValue[pb.Action](pb.Action_name, "ACTION_", steps.WithLabelValues),
		rowErrors:  observe.PerValue[pb.ErrorCode](pb.ErrorCode_name, "ERROR_CODE_", rowErrors.WithLabelValues),
		rejections: p.config.Rejections,
		rows:       f.NewCounter(prometheus.CounterOpts{Name: "logitgate_rows_total", Help: "Rows of all steps."}),
		buffers:    f.NewGauge(prometheus.GaugeOpts{Name: "logitgate_buffers", Help: "Registered logits buffers."}),
		slotHits:   f.NewCounter(slotLookups("client", "hit")),
		slotMisses: f.NewCounter(slotLookups("client", "miss")),
		slotsHeld:  f.NewGauge(slotsHeld("client")),
		waits: f.NewCounter(prometheus.CounterOpts{
			Name: "logitgate_row_waits_total", Help: "Rows that were answered as waiting for their masks.",
		}),
		proposed: f.NewCounter(prometheus.CounterOpts{
			Name: "logitgate_proposed_tokens_total", Help: "Tokens that were proposed as drafts.",
		}),
		accepted: f.NewCounter(prometheus.CounterOpts{
			Name: "logitgate_accepted_tokens_total", Help: "Proposed tokens that their sequences went on to take.",
		}),
		forceClosed: f.NewCounter(prometheus.CounterOpts{
			Name: "logitgate_force_closed_total", Help: "Sequences whose token budget took a token from a mask.",
		}),
	}
}

// registerDeviceTable adds the figures of the device's own table of masks. They are zeros if it has none.
func registerDeviceTable(f promauto.Factory, device sampler.Device) {
	stats := func() sampler.SlotStats { return sampler.SlotStats{} }
	if table, ok := device.(sampler.SlotTable); ok {
		stats = table.SlotStats
	}
	f.NewCounterFunc(slotLookups("device", "hit"), func() float64 { return float64(stats().Hits) })
	f.NewCounterFunc(slotLookups("device", "miss"), func() float64 { return float64(stats().Misses) })
	f.NewGaugeFunc(slotsHeld("device"), func() float64 { return float64(stats().Held) })
}

func slotLookups(table, result string) prometheus.CounterOpts {
	return prometheus.CounterOpts{
		Name: "logitgate_slot_lookups_total", Help: "Masks looked for in a slot table. A miss sends or uploads one.",
		ConstLabels: prometheus.Labels{"table": table, "result": result},
	}
}

func slotsHeld(table string) prometheus.GaugeOpts {
	return prometheus.GaugeOpts{
		Name: "logitgate_slots_held", Help: "Slots that hold a mask.", ConstLabels: prometheus.Labels{"table": table},
	}
}

// countStep takes a few atomic additions, however many rows there are.
func (m *metrics) countStep(action pb.Action, result *batch.Result, response *pb.StepResponse) {
	m.steps[action].Observe(float64(response.SidecarNanos) / 1e9)
	m.rows.Add(float64(len(result.Rows)))
	if len(response.Slots) > 0 {
		m.countSlots(response)
	}
	if result.Waiting > 0 {
		m.waits.Add(float64(result.Waiting))
	}
	if result.Proposed+result.Accepted > 0 {
		m.proposed.Add(float64(result.Proposed))
		m.accepted.Add(float64(result.Accepted))
	}
	for _, failure := range response.RowErrors {
		m.rowErrors[failure.Error.Code].Inc()
		m.rejections.CountError(result.Rows[failure.Row].Err)
	}
}

func (m *metrics) countSlots(response *pb.StepResponse) {
	lookups := len(response.Slots)
	for _, probe := range response.Probes {
		if probe.ValueSlot != nil {
			lookups++
		}
	}
	updates := response.SlotUpdates
	misses := len(updates.GetDenseSlots()) + len(updates.GetCopySlots()) + len(updates.GetClearSlots())
	m.slotHits.Add(float64(lookups - misses))
	m.slotMisses.Add(float64(misses))
}

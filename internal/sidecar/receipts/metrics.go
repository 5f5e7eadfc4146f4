package receipts

import (
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	pb "logitgate/proto/logitgate/v1"
)

const (
	// maxSchemas bounds the label values that requests can add. Later names share otherSchemas, which no request can send.
	maxSchemas   = 64
	otherSchemas = "(other)"
)

var massBuckets = []float64{.001, .01, .05, .1, .25, .5, .75, .9, .99}

// metrics count receipts by the name of their schema.
type metrics struct {
	endings, flagged *prometheus.CounterVec
	masses           *prometheus.HistogramVec

	mu      sync.Mutex
	schemas map[string]bool // the names that have a label of their own
}

func newMetrics(registry prometheus.Registerer) *metrics {
	f := promauto.With(registry)
	return &metrics{
		schemas: map[string]bool{},
		endings: f.NewCounterVec(prometheus.CounterOpts{
			Name: "logitgate_receipts_total", Help: "Released sequences whose receipts name a schema.",
		}, []string{"schema", "ending"}),
		flagged: f.NewCounterVec(prometheus.CounterOpts{
			Name: "logitgate_receipts_flagged_total", Help: "Those with a field above their threshold.",
		}, []string{"schema"}),
		masses: f.NewHistogramVec(prometheus.HistogramOpts{
			Name: "logitgate_receipt_removed_mass", Help: "The mass that masks removed from a sequence.", Buckets: massBuckets,
		}, []string{"schema", "part"}),
	}
}

func (m *metrics) count(r *pb.Receipt) {
	schema := m.label(r.SchemaName)
	ending := strings.ToLower(strings.TrimPrefix(r.Ending.String(), "ENDING_"))
	m.endings.WithLabelValues(schema, ending).Inc()

	flagged := m.flagged.WithLabelValues(schema) // the series exists from here on, even at 0
	if slices.ContainsFunc(r.Fields, (*pb.Field).GetFlagged) {
		flagged.Inc()
	}

	// The zeros of a sequence that nobody measured would pass for a good fit.
	measured := r.UnmeasuredTokens < r.Tokens || r.Values != nil
	if measured {
		m.masses.WithLabelValues(schema, "structure").Observe(float64(r.Structure.GetMass()))
		m.masses.WithLabelValues(schema, "values").Observe(float64(r.Values.GetMass()))
	}
}

func (m *metrics) label(schema string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.schemas[schema] && len(m.schemas) == maxSchemas {
		return otherSchemas
	}
	m.schemas[schema] = true
	return schema
}

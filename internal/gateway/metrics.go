package gateway

import (
	"github.com/prometheus/client_golang/prometheus"

	"logitgate/internal/gateway/allowance"
	"logitgate/internal/gateway/neutral"
	"logitgate/internal/transport/memory"
)

// noMode is the label of a request that was refused before its mode was known.
const noMode = "none"

// ownFailures are the outcomes for which neither the client, the model nor the backend is to blame.
var ownFailures = []neutral.Outcome{neutral.InternalError, neutral.Overloaded, neutral.TooCostly}

type metrics struct {
	requests, retries, repairs, ruleFailures, reportedRules *prometheus.CounterVec
	seconds                                                 *prometheus.HistogramVec
	unwatched                                               prometheus.Counter
	held                                                    prometheus.GaugeFunc
}

func newMetrics(ledger *memory.Ledger) *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &metrics{
		requests:      counter("logitgate_gateway_requests_total", "Requests, by how they ended.", "mode", "outcome"),
		retries:       counter("logitgate_gateway_retries_total", "Times that the model was asked again.", "cause"),
		repairs:       counter("logitgate_gateway_repairs_total", "Repairs to accepted calls and answers.", "kind"),
		ruleFailures:  counter("logitgate_gateway_rule_failures_total", "Calls and answers that failed a rule.", "rule"),
		reportedRules: counter("logitgate_gateway_reported_rules_total", "Results of report-only rules.", "rule", "result"),
		unwatched: prometheus.NewCounter(prometheus.CounterOpts{
			Name: "logitgate_gateway_unwatched_total",
			Help: "Choices whose calls were accepted without the receipt that shows an overruled argument.",
		}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "logitgate_gateway_request_seconds",
			Help:    "Time from a request's headers to the end of its response.",
			Buckets: prometheus.ExponentialBuckets(0.005, 2, 17),
		}, []string{"mode"}),
		held: prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "logitgate_gateway_request_bytes",
			Help: "Memory that is admitted to open requests.",
		}, func() float64 { return float64(ledger.Held(allowance.Use)) }),
	}
	// These series exist from the start, so that a rate over them does not miss the first retry.
	for _, cause := range []neutral.Outcome{neutral.Invalid, neutral.RuleFailed, neutral.Empty, neutral.Overruled} {
		m.retries.WithLabelValues(string(cause))
	}
	for _, outcome := range ownFailures {
		m.requests.WithLabelValues(noMode, string(outcome))
	}
	return m
}

// Describe implements prometheus.Collector.
func (m *metrics) Describe(to chan<- *prometheus.Desc) {
	for _, c := range m.collectors() {
		c.Describe(to)
	}
}

// Collect implements prometheus.Collector.
func (m *metrics) Collect(to chan<- prometheus.Metric) {
	for _, c := range m.collectors() {
		c.Collect(to)
	}
}

func (m *metrics) collectors() []prometheus.Collector {
	return []prometheus.Collector{m.requests, m.retries, m.repairs, m.ruleFailures, m.reportedRules, m.unwatched, m.seconds, m.held}
}

package lanes

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct{ work, abandoned prometheus.Counter }

func newMetrics(registry prometheus.Registerer, lanes ...*lane) metrics {
	f := promauto.With(registry)
	for _, l := range lanes {
		gauge := func(state string) prometheus.GaugeOpts {
			return prometheus.GaugeOpts{
				Name: "logitgate_compiles", Help: "Compiles that have a turn in a lane, or wait for one.",
				ConstLabels: prometheus.Labels{"lane": l.name, "state": state},
			}
		}
		f.NewGaugeFunc(gauge("running"), func() float64 { return float64(len(l.turns)) })
		f.NewGaugeFunc(gauge("waiting"), func() float64 { return float64(l.waiting.Load()) })
	}
	return metrics{
		work: f.NewCounter(prometheus.CounterOpts{
			Name: "logitgate_compile_work_total", Help: "The steps that compiles have counted.",
		}),
		abandoned: f.NewCounter(prometheus.CounterOpts{
			Name: "logitgate_compiles_abandoned_total", Help: "Compiles that were stopped because their last caller had left.",
		}),
	}
}

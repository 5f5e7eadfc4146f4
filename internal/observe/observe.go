// Package observe gives a long-running command its logs, its metrics and its probes. It is in the lowest layer, and
// imports nothing else of logitgate's. Libraries use only these of its packages, which do not depend on Prometheus:
//
//   - panics logs a recovered panic
//   - redact keeps the users' text out of a message
//   - tracing follows a request through logs and spans, which the commands export with package otlp
package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"logitgate/internal/observe/tracing"
)

const (
	// headerTimeout frees the connection of a peer that never finishes its request.
	headerTimeout = 10 * time.Second
	// idleTimeout is above any usual scrape interval, so that a scraper keeps its connection.
	idleTimeout = 5 * time.Minute
)

// Flags are to be embedded in a command. The zero value logs text and serves nothing.
type Flags struct {
	MetricsListen string `placeholder:"HOST:PORT" help:"Serve /metrics, /healthz and /readyz here, over plain HTTP."`
	Pprof         bool   `help:"Also serve /debug/pprof/ at --metrics-listen."`
	LogFormat     string `enum:"text,json" default:"text" help:"The format of the log: text or json."`
	LogLevel      string `enum:"debug,info,warn,error" default:"info" help:"The least level to log: debug, info, warn or error."`

	Log *os.File `kong:"-"` // standard error if nil
}

// Validate finds a wrong call. Kong calls it.
func (f Flags) Validate() error {
	if f.MetricsListen == "" {
		if f.Pprof {
			return errors.New("--pprof needs --metrics-listen")
		}
		return nil
	}
	if _, _, err := net.SplitHostPort(f.MetricsListen); err != nil {
		return fmt.Errorf("--metrics-listen needs HOST:PORT: %w", err)
	}
	return nil
}

// An Observer holds what the routes report. It begins live and not ready, and is safe for concurrent use.
type Observer struct {
	// Registry has the Go and process collectors. The command adds its own.
	Registry *prometheus.Registry
	// Address is where the routes are served, or empty.
	Address string

	ready, failed atomic.Bool
}

// Start sets slog's default, and serves the routes until ctx ends. Let ctx outlast a drain, so that probes see it.
func (f Flags) Start(ctx context.Context) (*Observer, error) {
	var level slog.Level
	levelErr := level.UnmarshalText([]byte(cmp.Or(f.LogLevel, "info")))
	if err := errors.Join(f.Validate(), levelErr); err != nil {
		return nil, err
	}
	options := &slog.HandlerOptions{Level: level, ReplaceAttr: spellDuration}
	log := cmp.Or(f.Log, os.Stderr)
	var handler slog.Handler = slog.NewTextHandler(log, options)
	if f.LogFormat == "json" {
		handler = slog.NewJSONHandler(log, options)
	}
	slog.SetDefault(slog.New(tracing.LogHandler(handler)))

	o := &Observer{Registry: prometheus.NewRegistry()}
	o.Registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	if f.MetricsListen == "" {
		return o, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", f.MetricsListen)
	if err != nil {
		return nil, fmt.Errorf("--metrics-listen: %w", err)
	}
	o.Address = listener.Addr().String()
	server := &http.Server{Handler: o.routes(f.Pprof), ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("metrics and probes are no longer served", "error", err)
		}
	}()
	slog.Info("serving metrics and probes", "address", o.Address, "pprof", f.Pprof)
	return o, nil
}

// spellDuration gives a duration its unit, which JSON would leave out.
func spellDuration(_ []string, attr slog.Attr) slog.Attr {
	if attr.Value.Kind() == slog.KindDuration {
		return slog.String(attr.Key, attr.Value.String())
	}
	return attr
}

// SetReady says whether the process should be given work.
func (o *Observer) SetReady(ready bool) { o.ready.Store(ready) }

// Fail says that only a restart can mend the process. From then on it is neither live nor ready.
func (o *Observer) Fail() { o.failed.Store(true) }

// Ready is what /readyz reports.
func (o *Observer) Ready() bool { return o.ready.Load() && o.live() }

func (o *Observer) live() bool { return !o.failed.Load() }

func (o *Observer) routes(profiles bool) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(o.Registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /healthz", probe(o.live, "failed: restart the process"))
	mux.Handle("GET /readyz", probe(o.Ready, "not ready"))
	if profiles {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	return mux
}

func probe(passes func() bool, otherwise string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !passes() {
			http.Error(w, otherwise, http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n") // a prober that has hung up needs no answer
	}
}

// PerValue returns a series for each specified value of a protobuf enum. Its label is the value's name in lower case,
// without the prefix.
func PerValue[Enum ~int32, Series any](names map[int32]string, prefix string, series func(...string) Series) map[Enum]Series {
	all := map[Enum]Series{}
	for value, name := range names {
		if value != 0 {
			all[Enum(value)] = series(strings.ToLower(strings.TrimPrefix(name, prefix)))
		}
	}
	return all
}

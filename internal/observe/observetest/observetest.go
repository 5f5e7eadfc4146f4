// Package observetest collects a process's log and spans for a test.
package observetest

import (
	"log/slog"
	"strings"
	"sync"
	"testing"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"logitgate/internal/observe/tracing"
)

// Seen is what has been logged and traced.
type Seen struct {
	spans *tracetest.SpanRecorder

	mutex sync.Mutex
	log   strings.Builder
}

// A Span is one that has ended.
type Span struct {
	Text              string // its name, its attributes as key=value, and error=cause if it has failed
	Trace, ID, Parent string
}

// Watch takes all lines, as text, and all spans, until the test ends. The test must not be parallel.
func Watch(t *testing.T) *Seen {
	seen := &Seen{spans: tracetest.NewSpanRecorder()}
	logger := slog.Default()
	slog.SetDefault(slog.New(tracing.LogHandler(slog.NewTextHandler(seen, &slog.HandlerOptions{Level: slog.LevelDebug}))))
	tracing.Use(sdk.NewTracerProvider(sdk.WithSpanProcessor(seen.spans)))
	t.Cleanup(func() {
		tracing.Use(nil)
		slog.SetDefault(logger)
	})
	return seen
}

func (s *Seen) Write(line []byte) (int, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.log.Write(line)
}

// Log returns the lines so far.
func (s *Seen) Log() string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.log.String()
}

// Spans returns those that have ended, in that order.
func (s *Seen) Spans() (spans []Span) {
	for _, span := range s.spans.Ended() {
		words := []string{span.Name()}
		for _, attr := range span.Attributes() {
			words = append(words, strings.TrimPrefix(string(attr.Key), "logitgate.")+"="+attr.Value.String())
		}
		if cause := span.Status().Description; cause != "" {
			words = append(words, "error="+cause)
		}
		ids, parent := span.SpanContext(), span.Parent()
		spans = append(spans, Span{strings.Join(words, " "), ids.TraceID().String(), ids.SpanID().String(), parent.SpanID().String()})
	}
	return spans
}

package tracing

import (
	"context"
	"log/slog"
	"sync/atomic"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
)

// namespace begins the key of each attribute in a span, as OpenTelemetry asks of those that it does not define.
const namespace = "logitgate."

// tracer is nil while spans are off.
var tracer atomic.Pointer[trace.Tracer]

// Use sends the spans of this process to a provider, or with nil turns them off.
func Use(provider trace.TracerProvider) {
	if provider == nil {
		tracer.Store(nil)
		return
	}
	tracer.Store(new(provider.Tracer("logitgate")))
}

// A Span is a part of the work on a request. The zero Span records nothing.
type Span struct{ recording trace.Span }

// Start begins a span for work in this process.
func Start(ctx context.Context, name string, attrs ...slog.Attr) (context.Context, Span) {
	return start(ctx, trace.SpanKindInternal, name, attrs)
}

// StartServing begins the span of a request that has come in.
func StartServing(ctx context.Context, name string, attrs ...slog.Attr) (context.Context, Span) {
	return start(ctx, trace.SpanKindServer, name, attrs)
}

// StartCalling begins the span of a request to another server.
func StartCalling(ctx context.Context, name string, attrs ...slog.Attr) (context.Context, Span) {
	return start(ctx, trace.SpanKindClient, name, attrs)
}

func start(ctx context.Context, kind trace.SpanKind, name string, attrs []slog.Attr) (context.Context, Span) {
	current := tracer.Load()
	if current == nil {
		return ctx, Span{}
	}
	ctx, started := (*current).Start(ctx, name, trace.WithSpanKind(kind)) //nolint:spancheck // the caller ends it
	if !started.IsRecording() {
		return ctx, Span{} //nolint:spancheck // there is nothing to end
	}
	span := Span{started}
	span.Set(attrsOf(ctx)...)
	span.Set(attrs...)
	return ctx, span
}

// IsRecording reports whether attributes are worth the work of making them.
func (s Span) IsRecording() bool { return s.recording != nil }

// Set adds attributes.
func (s Span) Set(attrs ...slog.Attr) {
	if s.recording != nil {
		s.recording.SetAttributes(convert(attrs)...)
	}
}

// Fail marks the work as failed.
func (s Span) Fail(cause string) {
	if s.recording != nil {
		s.recording.SetStatus(codes.Error, cause)
	}
}

// End ends the span.
func (s Span) End() {
	if s.recording != nil {
		s.recording.End()
	}
}

func convert(attrs []slog.Attr) []attribute.KeyValue {
	converted := make([]attribute.KeyValue, len(attrs))
	for i, attr := range attrs {
		switch key := attribute.Key(namespace + attr.Key); attr.Value.Kind() {
		case slog.KindInt64:
			converted[i] = key.Int64(attr.Value.Int64())
		case slog.KindBool:
			converted[i] = key.Bool(attr.Value.Bool())
		default:
			converted[i] = key.String(attr.Value.String())
		}
	}
	return converted
}

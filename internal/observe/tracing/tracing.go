// Package tracing follows one request through logs, spans and other servers.
//
// A request's context holds its id, and what else is known of it, such as its model. Each line that is logged with that
// context has them, and so has each span that is started from it:
//
//	ctx = tracing.WithRequestID(ctx, "r1")
//	ctx = tracing.With(ctx, slog.String("tool", "query"))
//	ctx, span := tracing.Start(ctx, "compile")   // has logitgate.request_id and logitgate.tool
//	slog.InfoContext(ctx, "refused")             // refused request_id=r1 tool=query
//
// Spans cost nothing until Use has been given a provider, as package otlp does. No attribute may hold a user's text.
package tracing

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/trace"
)

const (
	// RequestIDHeader carries the id, in HTTP and in gRPC's metadata.
	RequestIDHeader = "X-Request-Id"
	// MaxRequestID leaves room for the routers that put two engines' addresses in an id.
	MaxRequestID = 200
)

// IsRequestID reports whether a caller's text can serve as an id: it is short, and is visible ASCII without quotes or
// backslashes, so that a header and a log both spell it as it is.
func IsRequestID(text string) bool {
	isOdd := func(c rune) bool { return c <= ' ' || c > '~' || c == '"' || c == '\\' }
	return text != "" && len(text) <= MaxRequestID && !strings.ContainsFunc(text, isOdd)
}

// A request is what a context knows of one.
type request struct {
	id    string
	attrs []slog.Attr
}

type requestKey struct{}

func requestOf(ctx context.Context) request {
	known, _ := ctx.Value(requestKey{}).(request)
	return known
}

// WithRequestID returns a context that has the id. It ignores one that fails IsRequestID.
func WithRequestID(ctx context.Context, id string) context.Context {
	if !IsRequestID(id) {
		return ctx
	}
	return context.WithValue(ctx, requestKey{}, request{id, requestOf(ctx).attrs})
}

// RequestID returns a context's id, or "".
func RequestID(ctx context.Context) string { return requestOf(ctx).id }

// With returns a context whose lines and spans have more attributes.
func With(ctx context.Context, attrs ...slog.Attr) context.Context {
	known := requestOf(ctx)
	return context.WithValue(ctx, requestKey{}, request{known.id, slices.Concat(known.attrs, attrs)})
}

// Detach returns a context for work that outlasts its request. It has the id, the attributes and the trace, and keeps
// nothing else of the request alive.
func Detach(ctx context.Context) context.Context {
	detached := context.WithValue(context.Background(), requestKey{}, requestOf(ctx))
	return trace.ContextWithSpanContext(detached, trace.SpanContextFromContext(ctx))
}

// attrsOf returns the attributes of a context, with the id first.
func attrsOf(ctx context.Context) []slog.Attr {
	known := requestOf(ctx)
	if known.id == "" {
		return known.attrs
	}
	return append([]slog.Attr{slog.String("request_id", known.id)}, known.attrs...)
}

// LogHandler returns a handler that begins each record with the attributes of its context.
func LogHandler(next slog.Handler) slog.Handler { return logHandler{next} }

type logHandler struct{ slog.Handler }

func (h logHandler) Handle(ctx context.Context, record slog.Record) error {
	whole := slog.NewRecord(record.Time, record.Level, record.Message, record.PC)
	whole.AddAttrs(attrsOf(ctx)...)
	record.Attrs(func(attr slog.Attr) bool {
		whole.AddAttrs(attr)
		return true
	})
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		whole.AddAttrs(slog.String("trace_id", span.TraceID().String()))
	}
	return h.Handler.Handle(ctx, whole)
}

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return logHandler{h.Handler.WithAttrs(attrs)}
}

func (h logHandler) WithGroup(name string) slog.Handler { return logHandler{h.Handler.WithGroup(name)} }

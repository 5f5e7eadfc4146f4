package tracing

import (
	"context"
	"net/http"

	"go.opentelemetry.io/otel/propagation"
)

// Receive returns a context that has the id and the trace that a caller's headers name, if they name any.
func Receive(ctx context.Context, header http.Header) context.Context {
	ctx = WithRequestID(ctx, header.Get(RequestIDHeader))
	return propagation.TraceContext{}.Extract(ctx, propagation.HeaderCarrier(header))
}

// Send names a context's id and its trace in the headers of a request to another server.
func Send(ctx context.Context, header http.Header) {
	if id := RequestID(ctx); id != "" {
		header.Set(RequestIDHeader, id)
	}
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
}

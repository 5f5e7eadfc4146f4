// Package otlp sends a process's spans to a collector, as the standard OTEL_ variables say. Only the commands import it,
// so that no library links OpenTelemetry's SDK.
package otlp

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"logitgate/internal/observe/tracing"
)

// flushTimeout is all that a collector in trouble can add to a shutdown.
const flushTimeout = 2 * time.Second

// Start turns spans on if the environment asks for them. The service's name is a default for OTEL_SERVICE_NAME.
// The function that it returns sends what is left.
func Start(ctx context.Context, service string) (stop func(), err error) {
	if !isWanted() {
		return func() {}, nil
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("spans could not be sent", "error", err) }))
	exporter, err := newExporter(ctx)
	if err != nil {
		return nil, err
	}
	source, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", service)), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(source))
	tracing.Use(provider)
	return func() {
		tracing.Use(nil)
		flushing, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		defer cancel()
		if err := provider.Shutdown(flushing); err != nil {
			otel.Handle(err)
		}
	}, nil
}

// isWanted differs from the standard in one way: with nothing set, no collector is looked for on this host.
func isWanted() bool {
	exporter := os.Getenv("OTEL_TRACES_EXPORTER")
	if strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") || exporter == "none" {
		return false
	}
	if exporter != "" && !strings.Contains(exporter, "otlp") {
		slog.Warn("spans are off, since the only exporter is otlp", "OTEL_TRACES_EXPORTER", exporter)
		return false
	}
	return exporter != "" || setting("ENDPOINT") != ""
}

// setting returns the exporter's variable for traces, or else the one for all signals.
func setting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

// newExporter reads only the protocol. Each exporter reads its other variables itself.
func newExporter(ctx context.Context) (sdk.SpanExporter, error) {
	switch protocol := setting("PROTOCOL"); protocol {
	case "grpc":
		return otlptracegrpc.New(ctx)
	case "", "http/protobuf", "http/json":
		return otlptracehttp.New(ctx)
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q: set it to http/protobuf or grpc", protocol)
	}
}

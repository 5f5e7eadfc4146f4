package otlp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"logitgate/internal/observe/otlp"
	"logitgate/internal/observe/tracing"
)

// setVariables leaves only the given OTEL_ variables, so that no test reaches a collector of the host's.
func setVariables(t *testing.T, variables map[string]string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range variables {
		t.Setenv("OTEL_"+name, value)
	}
}

func TestSpansReachACollectorOnlyIfItIsNamed(t *testing.T) {
	got := make(chan string, 8)
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got <- r.URL.Path + " " + string(body)
	}))
	defer collector.Close()

	for _, variables := range []map[string]string{
		{},
		{"EXPORTER_OTLP_ENDPOINT": collector.URL, "SDK_DISABLED": "true"},
		{"EXPORTER_OTLP_ENDPOINT": collector.URL, "TRACES_EXPORTER": "none"},
	} {
		setVariables(t, variables)
		stop, err := otlp.Start(t.Context(), "service-1")
		if err != nil {
			t.Fatal(err)
		}
		ctx := t.Context()
		allocations := testing.AllocsPerRun(10, func() {
			_, span := tracing.Start(ctx, "work")
			span.End()
		})
		stop()
		if allocations > 0 || len(got) > 0 {
			t.Errorf("with %v, a span takes %v allocations, and %d were sent", variables, allocations, len(got))
		}
	}

	setVariables(t, map[string]string{"EXPORTER_OTLP_ENDPOINT": collector.URL})
	stop, err := otlp.Start(t.Context(), "service-1")
	if err != nil {
		t.Fatal(err)
	}
	_, span := tracing.Start(tracing.WithRequestID(t.Context(), "request-1"), "work")
	span.End()
	stop()
	sent := <-got
	for _, want := range []string{"/v1/traces ", "service-1", "logitgate.request_id", "request-1"} {
		if !strings.Contains(sent, want) {
			t.Errorf("the collector got no %q in %q", want, sent)
		}
	}
}

func TestAnUnknownProtocolIsAnError(t *testing.T) {
	setVariables(t, map[string]string{"TRACES_EXPORTER": "otlp", "EXPORTER_OTLP_PROTOCOL": "udp"})
	if _, err := otlp.Start(t.Context(), "service-1"); err == nil || !strings.Contains(err.Error(), "udp") {
		t.Errorf("got %v", err)
	}
}

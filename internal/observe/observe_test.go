package observe_test

import (
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"logitgate/internal/observe"
)

func start(t *testing.T, pprof bool) (*observe.Observer, func(path string, status int, text string)) {
	o, err := observe.Flags{MetricsListen: "127.0.0.1:0", Pprof: pprof, LogLevel: "error"}.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return o, func(path string, status int, text string) {
		t.Helper()
		response, err := http.Get("http://" + o.Address + path)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if body, err := io.ReadAll(response.Body); err != nil || response.StatusCode != status || !strings.Contains(string(body), text) {
			t.Errorf("%s: %s, %v, want %d and %q in %s", path, response.Status, err, status, text, body)
		}
	}
}

func TestProbes(t *testing.T) {
	o, expect := start(t, false)
	expect("/healthz", 200, "ok")
	expect("/readyz", 503, "not ready")
	expect("/metrics", 200, "go_goroutines")
	o.SetReady(true)
	expect("/readyz", 200, "ok")
	o.Fail()
	o.SetReady(true)
	expect("/healthz", 503, "restart")
	expect("/readyz", 503, "not ready")
}

func TestProfilesAreOptIn(t *testing.T) {
	_, expect := start(t, false)
	expect("/debug/pprof/heap", 404, "")
	_, expect = start(t, true)
	expect("/debug/pprof/heap?debug=1", 200, "heap profile")
}

func TestWrongFlags(t *testing.T) {
	for _, flags := range []observe.Flags{{Pprof: true}, {MetricsListen: "7401"}} {
		if err := flags.Validate(); err == nil || !strings.Contains(err.Error(), "--metrics-listen") {
			t.Errorf("%+v gives %v", flags, err)
		}
	}
}

func TestADurationIsLoggedWithItsUnit(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	defer func(stderr *os.File) { os.Stderr = stderr }(os.Stderr)
	defer slog.SetDefault(slog.Default())
	os.Stderr = log
	if _, err := (observe.Flags{LogFormat: "json"}).Start(t.Context()); err != nil {
		t.Fatal(err)
	}
	slog.Info("done", "took", 1500*time.Millisecond)
	if text, err := os.ReadFile(log.Name()); err != nil || !strings.Contains(string(text), `"took":"1.5s"`) {
		t.Errorf("got %s and %v", text, err)
	}
}

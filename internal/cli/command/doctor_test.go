package command

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"logitgate/client"
	"logitgate/grammarcache"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/sidecar/server/servertest"
	"logitgate/internal/transport/access"
	"logitgate/internal/transport/access/accesstest"
)

// A completionRequest has the members by which vLLM and SGLang take a regular expression.
type completionRequest struct {
	Outputs map[string]string `json:"structured_outputs"`
	Regex   string            `json:"regex"`
}

// startEngine serves vLLM's API, which says the word it is asked for, plus a suffix, and compiles it at address if there is one.
func startEngine(t *testing.T, address, suffix string) string {
	return startReading(t, address, suffix, func(r completionRequest) string { return r.Outputs["regex"] })
}

func startSGLang(t *testing.T, address string) string {
	return startReading(t, address, "", func(r completionRequest) string { return r.Regex })
}

func startReading(t *testing.T, address, suffix string, wordOf func(completionRequest) string) string {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, `{"data": [{"id": "small"}]}`)
	})
	mux.HandleFunc("POST /v1/completions", func(w http.ResponseWriter, r *http.Request) {
		var request completionRequest
		err := json.UnmarshalRead(r.Body, &request)
		if err == nil && address != "" {
			var sidecar *client.Client
			if sidecar, err = client.Dial(r.Context(), address, ""); err == nil {
				_, err = sidecar.Compile(r.Context(), client.Regex(wordOf(request)))
				err = errors.Join(err, sidecar.Close())
			}
		}
		if err != nil {
			t.Error(err)
		}
		_, _ = fmt.Fprintf(w, `{"choices": [{"text": %q}]}`, wordOf(request)+suffix)
	})
	engine := httptest.NewServer(mux)
	t.Cleanup(engine.Close)
	return engine.URL + "/v1"
}

func TestDoctor(t *testing.T) {
	inFolder(t, map[string]string{
		"other/tokenizer.json":         `{"model": {"type": "BPE", "vocab": {"a": 0, "</s>": 1}, "merges": []}, "decoder": {"type": "ByteLevel"}}`,
		"other/generation_config.json": `{"eos_token_id": 1}`,
		"token":                        "sesame",
	})
	cert, key := accesstest.Identity(t)
	rules, err := access.ServerFlags{TLSCert: cert, TLSKey: key, TokenFile: "token"}.ServerOptions()
	if err != nil {
		t.Fatal(err)
	}
	sidecar := servertest.Start(server.Config{Access: rules}, grammarcache.Budgets{})
	t.Cleanup(sidecar.Stop)
	remote := "--address " + sidecar.TCPAddress + " --engine " + startEngine(t, sidecar.Address, "")

	for _, c := range []struct {
		args, want string
		err        error
	}{
		{"", "skipped engine", nil},
		{"--engine " + startEngine(t, sidecar.Address, ""), "small answered through this sidecar", nil},
		{"--engine " + startSGLang(t, sidecar.Address), "small answered through this sidecar", nil},
		{"--engine " + startSGLang(t, ""), "SGLANG_PLUGINS", ErrFindings},
		{"--engine " + startEngine(t, "", ""), "answered without this sidecar", ErrFindings},
		{"--engine " + startEngine(t, sidecar.Address, "!"), "got the grammar, but", ErrFindings},
		{"--engine " + startEngine(t, "", "") + "/wrong", "404 Not Found", ErrFindings},
		{"--device cuda", "start it with --device cuda", ErrFindings},
		{"--tokenizer other", "another vocabulary", ErrFindings},
		{"--address unix://" + filepath.Join(t.TempDir(), "s"), "FAILED  socket", ErrFindings},
		{remote + " --tls-ca " + cert + " --token-file token", "only masks over TCP", nil},
		{remote + " --tls-ca " + cert, "give --token-file", ErrFindings},
		{remote + " --token-file token", "match its TLS", ErrFindings},
		{"--address localhost", "", ErrUsage},
	} {
		out, _, err := execute(t, &Doctor{}, "--address "+sidecar.Address+" "+c.args)
		if !errors.Is(err, c.err) || !strings.Contains(out, c.want) {
			t.Errorf("doctor %s gave %v, want %v and %q in:\n%s", c.args, err, c.err, c.want, out)
		}
	}
}

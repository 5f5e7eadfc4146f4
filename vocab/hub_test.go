package vocab_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"logitgate/vocab"
)

// startHub serves one gated model, and points the environment at it and at an empty cache.
func startHub(t *testing.T) *httptest.Server {
	commit := strings.Repeat("ab", 20)
	mux := http.NewServeMux()
	mux.HandleFunc("/maker/model/resolve/{revision}/{file}", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer secret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		if r.Method == http.MethodHead { // as some mirrors do
			w.Header().Set("X-Repo-Commit", commit)
		}
		http.Redirect(w, r, "/content/"+r.PathValue("file"), http.StatusFound)
	})
	mux.HandleFunc("/content/{file}", func(w http.ResponseWriter, r *http.Request) {
		content, ok := unigramModel[r.PathValue("file")]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, content)
	})
	hub := httptest.NewServer(mux)
	t.Cleanup(hub.Close)
	t.Setenv("HF_ENDPOINT", hub.URL)
	t.Setenv("HF_TOKEN", "secret")
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_HUB_CACHE", "")
	t.Setenv("HF_HUB_OFFLINE", "")
	return hub
}

func TestModelIsDownloadedOnce(t *testing.T) {
	hub := startHub(t)
	want := load(t, writeModel(t, unigramModel)).Fingerprint()
	downloaded := load(t, "maker/model")
	hub.Close()
	if cached := load(t, "maker/model"); downloaded.Fingerprint() != want || cached.Fingerprint() != want {
		t.Error("the hub's model differs from the folder's")
	}
}

func TestHubErrors(t *testing.T) {
	startHub(t)
	_, err := vocab.Load("maker/other")
	wantError(t, err, "404")
	_, err = vocab.Load("maker/tokenizer.json")
	wantError(t, err, "stat maker/tokenizer.json")

	t.Setenv("HF_TOKEN", "")
	_, err = vocab.Load("maker/model")
	wantError(t, err, "needs HF_TOKEN")

	t.Setenv("HF_HUB_OFFLINE", "1")
	_, err = vocab.Load("maker/model")
	wantError(t, err, "no tokenizer.json in")
}

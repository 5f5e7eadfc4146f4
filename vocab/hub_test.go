package vocab_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"logitgate/vocab"
)

// A hub serves one gated model, whose revisions can move.
type hub struct {
	*httptest.Server
	revisions sync.Map // to their commits
}

var (
	firstCommit, secondCommit = strings.Repeat("a", 40), strings.Repeat("b", 40)

	commits = map[string]files{firstCommit: unigramModel, secondCommit: tekkenModel}
)

// startHub points the environment at a new hub, and at an empty cache.
func startHub(t *testing.T) *hub {
	h := &hub{}
	h.revisions.Store("main", firstCommit)
	mux := http.NewServeMux()
	mux.HandleFunc("/maker/model/resolve/{revision}/{file}", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer secret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		commit, _ := h.revisions.LoadOrStore(r.PathValue("revision"), r.PathValue("revision"))
		if r.Method == http.MethodHead { // as some mirrors do
			w.Header().Set("X-Repo-Commit", commit.(string))
		}
		http.Redirect(w, r, "/content/"+commit.(string)+"/"+r.PathValue("file"), http.StatusFound)
	})
	mux.HandleFunc("/content/{commit}/{file}", func(w http.ResponseWriter, r *http.Request) {
		content, ok := commits[r.PathValue("commit")][r.PathValue("file")]
		if !ok {
			w.WriteHeader(http.StatusNotFound)
		}
		_, _ = io.WriteString(w, content)
	})
	h.Server = httptest.NewServer(mux)
	t.Cleanup(h.Close)
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.Contains(name, "HUB_") || strings.HasPrefix(name, "HF_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("TRANSFORMERS_OFFLINE", "")
	t.Setenv("HF_ENDPOINT", h.URL)
	t.Setenv("HF_TOKEN", "secret")
	t.Setenv("HF_HOME", t.TempDir())
	return h
}

func wantModel(t *testing.T, source string, model files) {
	t.Helper()
	if load(t, source).Fingerprint() != load(t, writeModel(t, model)).Fingerprint() {
		t.Errorf("%s is another model", source)
	}
}

func TestRevisions(t *testing.T) {
	h := startHub(t)
	h.revisions.Store("refs/pr/1", secondCommit)
	wantModel(t, "maker/model", unigramModel)
	wantModel(t, "maker/model@refs/pr/1", tekkenModel)
	h.revisions.Store("main", secondCommit)
	t.Setenv("TRANSFORMERS_OFFLINE", "yes")
	wantModel(t, "maker/model", unigramModel)
	t.Setenv("TRANSFORMERS_OFFLINE", "")
	wantModel(t, "maker/model", tekkenModel)
	wantModel(t, "maker/model@"+firstCommit, unigramModel)
	_, err := vocab.Load("maker/model@v9")
	wantError(t, err, "no revision v9")
}

func TestTokensAsPeopleKeepThem(t *testing.T) {
	startHub(t)
	t.Setenv("HF_TOKEN", "secret\r\n")
	wantModel(t, "maker/model", unigramModel)

	t.Setenv("HF_TOKEN", "")
	t.Setenv("HF_HOME", writeModel(t, files{"token": "secret\n"}))
	t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
	_, err := vocab.Load("maker/model")
	wantError(t, err, "401")
	t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "")
	wantModel(t, "maker/model", unigramModel)
}

func TestTheCacheServesWhileTheHubIsDown(t *testing.T) {
	h := startHub(t)
	wantModel(t, "maker/model", unigramModel)
	h.Close()
	// An engine's download leaves no mark of the files that it never asked for.
	if err := os.RemoveAll(filepath.Join(os.Getenv("HF_HOME"), "hub", "models--maker--model", ".no_exist")); err != nil {
		t.Fatal(err)
	}
	wantModel(t, "maker/model", unigramModel)
	wantModel(t, "maker/model@"+firstCommit, unigramModel)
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
	wantError(t, err, "no tokenizer.json")
}

package vocab

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// downloadTimeout lets the largest tokenizer through at 1 Mbit/s.
	downloadTimeout = 5 * time.Minute
	// lookupTimeout is how long the hub may take to name a commit, when the cache can answer in its place.
	lookupTimeout = 10 * time.Second
)

var (
	modelName  = regexp.MustCompile(`^\w[\w.-]*(/\w[\w.-]*)?(@\w[\w.-]*(/\w[\w.-]*)*)?$`)
	commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

func isModelName(source string) bool {
	return modelName.MatchString(source) && !slices.Contains([]string{".json", ".tiktoken", ".model", ".gguf"}, filepath.Ext(source))
}

// A repository is one revision of a model, and its folder in the cache that huggingface_hub keeps.
type repository struct {
	name, revision string
	dir            string
	commit         string // of the revision; empty until known
}

// fetchModel returns the cache's folder with the named model's files.
func fetchModel(source string) (string, error) {
	name, revision, _ := strings.Cut(source, "@")
	cache, err := hubCache()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "models--"+strings.ReplaceAll(name, "/", "--"))
	r := repository{name: name, revision: cmp.Or(revision, "main"), dir: dir}
	if commitHash.MatchString(revision) {
		r.commit = revision
	} else if ref, err := os.ReadFile(r.ref()); err == nil {
		r.commit = strings.TrimSpace(string(ref))
	}
	_, missing := findTokenizer(r.snapshot(""))
	if isOffline() {
		return r.snapshot(""), missing
	}

	// The engine takes the revision's newest commit when it can, so the cache's may not be the model that it runs.
	newest, timeout := r, downloadTimeout
	if missing == nil {
		timeout = lookupTimeout
	}
	err = newest.update(timeout)
	if err != nil && missing == nil {
		slog.Warn("using the cached tokenizer, since the hub does not give it", "model", source, "error", err)
		return r.snapshot(""), nil
	}
	return newest.snapshot(""), err
}

// update puts the files of the revision's newest commit in the cache.
func (r *repository) update(lookup time.Duration) error {
	wasKnown := r.commit != ""
	if r.revision != r.commit {
		if err := r.findCommit(lookup); err != nil {
			return err
		}
	}
	for _, file := range tokenizerNames {
		if err := r.download(file); err != nil {
			return err
		}
		if exists(r.snapshot(file)) {
			break
		}
	}
	for _, file := range []string{tokenizerConfigName, modelConfigName, generationConfigName, chatTemplateName} {
		if err := r.download(file); err != nil {
			return err
		}
	}
	if wasKnown {
		return nil // to move the ref would hide the weights from an engine that shares the cache, and is offline
	}
	return writeFile(r.ref(), strings.NewReader(r.commit))
}

func (r *repository) ref() string { return filepath.Join(r.dir, "refs", r.revision) }

func (r *repository) snapshot(file string) string {
	return filepath.Join(r.dir, "snapshots", r.commit, file)
}

// absence is the marker which records that the model has no such file.
func (r *repository) absence(file string) string {
	return filepath.Join(r.dir, ".no_exist", r.commit, file)
}

// errAbsent reports a file that the model does not have.
var errAbsent = errors.New("404 Not Found")

// download puts a file in the cache, or else the marker that the model has none, unless either is there.
func (r *repository) download(file string) error {
	if exists(r.snapshot(file)) || exists(r.absence(file)) {
		return nil
	}
	response, err := r.ask(http.MethodGet, r.commit, file, downloadTimeout)
	if errors.Is(err, errAbsent) {
		return writeFile(r.absence(file), http.NoBody)
	}
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	return writeFile(r.snapshot(file), http.MaxBytesReader(nil, response.Body, maxFileSize))
}

// findCommit asks with HEAD, as huggingface_hub does: some mirrors name the commit in no other reply.
func (r *repository) findCommit(timeout time.Duration) error {
	var response *http.Response
	var err error
	for _, file := range tokenizerNames {
		response, err = r.ask(http.MethodHead, r.revision, file, timeout)
		if !errors.Is(err, errAbsent) {
			break
		}
	}
	if errors.Is(err, errAbsent) {
		return fmt.Errorf("%s has no revision %s with any of %s (%w); for a GGUF model, name the one that it was converted from",
			r.name, r.revision, strings.Join(tokenizerNames, ", "), errAbsent)
	}
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	// Large files come from another host, so look back through the redirects.
	for reply := response; reply != nil; reply = reply.Request.Response {
		if commit := reply.Header.Get("X-Repo-Commit"); commitHash.MatchString(commit) {
			r.commit = commit
			return nil
		}
	}
	return fmt.Errorf("%s: the hub names no commit in X-Repo-Commit", r.name)
}

// ask returns a reply whose status is 200.
func (r *repository) ask(method, revision, file string, timeout time.Duration) (*http.Response, error) {
	address := strings.Join([]string{hubEndpoint(), r.name, "resolve", url.PathEscape(revision), file}, "/")
	request, err := http.NewRequest(method, address, nil)
	if err != nil {
		return nil, err
	}
	if token := hubToken(); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Client{Timeout: timeout}).Do(request)
	if err != nil {
		return nil, err
	}
	switch response.StatusCode {
	case http.StatusOK:
		return response, nil
	case http.StatusNotFound:
		err = errAbsent
	case http.StatusUnauthorized, http.StatusForbidden:
		err = fmt.Errorf("%s (check the name; a gated model needs HF_TOKEN or `hf auth login`)", response.Status)
	default:
		err = errors.New(response.Status)
	}
	_ = response.Body.Close()
	return nil, fmt.Errorf("%s: %w", address, err)
}

// writeFile is atomic, because other processes share the cache.
func writeFile(path string, content io.Reader) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	partial, err := os.CreateTemp(filepath.Dir(path), ".partial-*")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(partial.Name()) }()
	_, err = io.Copy(partial, content)
	if err := errors.Join(err, partial.Chmod(0o644), partial.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return os.Rename(partial.Name(), path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

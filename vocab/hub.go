package vocab

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// downloadTimeout lets the largest tokenizer through at 1 Mbit/s.
const downloadTimeout = 5 * time.Minute

var (
	modelName  = regexp.MustCompile(`^\w[\w.-]*(/\w[\w.-]*)?$`)
	commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

func isModelName(source string) bool {
	return modelName.MatchString(source) && !strings.HasSuffix(source, ".json")
}

// A repository is one model's folder in the cache that huggingface_hub keeps.
type repository struct {
	name   string
	dir    string
	commit string // of the main branch; empty until known
}

// fetchModel returns the cache's folder with the named model's files.
func fetchModel(name string) (string, error) {
	cache, err := hubCache()
	if err != nil {
		return "", err
	}
	r := repository{name: name, dir: filepath.Join(cache, "models--"+strings.ReplaceAll(name, "/", "--"))}
	if ref, err := os.ReadFile(r.ref()); err == nil {
		r.commit = strings.TrimSpace(string(ref))
	}
	offline := slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(os.Getenv("HF_HUB_OFFLINE")))
	for _, file := range []string{tokenizerName, tokenizerConfigName, modelConfigName, generationConfigName, chatTemplateName} {
		if offline || exists(r.snapshot(file)) || exists(r.absence(file)) {
			continue
		}
		if err := r.download(file); err != nil {
			return "", err
		}
	}
	if !exists(r.snapshot(tokenizerName)) {
		return "", fmt.Errorf("no %s in %s", tokenizerName, r.dir)
	}
	return r.snapshot(""), nil
}

// hubCache returns the folder that huggingface_hub would use.
func hubCache() (string, error) {
	if cache := os.Getenv("HF_HUB_CACHE"); cache != "" {
		return cache, nil
	}
	if home := os.Getenv("HF_HOME"); home != "" {
		return filepath.Join(home, "hub"), nil
	}
	if cache := os.Getenv("XDG_CACHE_HOME"); cache != "" {
		return filepath.Join(cache, "huggingface", "hub"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".cache", "huggingface", "hub"), err
}

func (r *repository) ref() string { return filepath.Join(r.dir, "refs", "main") }

func (r *repository) snapshot(file string) string {
	return filepath.Join(r.dir, "snapshots", r.commit, file)
}

// absence is the marker which records that the model has no such file.
func (r *repository) absence(file string) string {
	return filepath.Join(r.dir, ".no_exist", r.commit, file)
}

// errAbsent reports a file that the model does not have.
var errAbsent = errors.New("404 Not Found")

// download puts a file in the cache, or else the marker that the model has none.
func (r *repository) download(file string) error {
	if r.commit == "" {
		if err := r.findCommit(); err != nil {
			return err
		}
	}
	response, err := r.ask(http.MethodGet, r.commit, file)
	if errors.Is(err, errAbsent) && file != tokenizerName {
		return writeFile(r.absence(file), http.NoBody)
	}
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	return writeFile(r.snapshot(file), http.MaxBytesReader(nil, response.Body, maxFileSize))
}

// findCommit asks with HEAD, as huggingface_hub does: some mirrors name the commit in no other reply.
func (r *repository) findCommit() error {
	response, err := r.ask(http.MethodHead, "main", tokenizerName)
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	// Large files come from another host, so look back through the redirects.
	for reply := response; reply != nil; reply = reply.Request.Response {
		if commit := reply.Header.Get("X-Repo-Commit"); commitHash.MatchString(commit) {
			r.commit = commit
			return writeFile(r.ref(), strings.NewReader(commit))
		}
	}
	return fmt.Errorf("%s: the hub names no commit in X-Repo-Commit", r.name)
}

// ask returns a reply whose status is 200.
func (r *repository) ask(method, revision, file string) (*http.Response, error) {
	endpoint := strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	url := strings.Join([]string{endpoint, r.name, "resolve", revision, file}, "/")
	request, err := http.NewRequest(method, url, nil)
	if err != nil {
		return nil, err
	}
	if token := os.Getenv("HF_TOKEN"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Client{Timeout: downloadTimeout}).Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w (HF_HUB_OFFLINE=1 uses the cache alone)", err)
	}
	switch response.StatusCode {
	case http.StatusOK:
		return response, nil
	case http.StatusNotFound:
		err = errAbsent
	case http.StatusUnauthorized, http.StatusForbidden:
		err = fmt.Errorf("%s (check the name; a gated model needs HF_TOKEN)", response.Status)
	default:
		err = errors.New(response.Status)
	}
	_ = response.Body.Close()
	return nil, fmt.Errorf("%s: %w", url, err)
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

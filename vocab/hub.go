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

func (r *repository) download(file string) error {
	endpoint := strings.TrimRight(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co"), "/")
	url := strings.Join([]string{endpoint, r.name, "resolve", cmp.Or(r.commit, "main"), file}, "/")
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	if token := os.Getenv("HF_TOKEN"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := (&http.Client{Timeout: downloadTimeout}).Do(request)
	if err != nil {
		return fmt.Errorf("%w (HF_HUB_OFFLINE=1 uses the cache alone)", err)
	}
	defer func() { _ = response.Body.Close() }()

	switch status := response.StatusCode; {
	case status == http.StatusNotFound && file != tokenizerName:
		return writeFile(r.absence(file), http.NoBody)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("%s: %s (check the name; a gated model needs HF_TOKEN)", url, response.Status)
	case status != http.StatusOK:
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	if r.commit == "" {
		if r.commit = commitOf(response); r.commit == "" {
			return fmt.Errorf("%s: the reply names no commit in X-Repo-Commit", url)
		}
		if err := writeFile(r.ref(), strings.NewReader(r.commit)); err != nil {
			return err
		}
	}
	return writeFile(r.snapshot(file), http.MaxBytesReader(nil, response.Body, maxFileSize))
}

// commitOf looks back through redirects, as large files come from another host.
func commitOf(response *http.Response) string {
	for ; response != nil; response = response.Request.Response {
		if commit := response.Header.Get("X-Repo-Commit"); commitHash.MatchString(commit) {
			return commit
		}
	}
	return ""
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

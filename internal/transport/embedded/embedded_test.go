package embedded

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// shortDir is short enough for the paths of sockets.
func shortDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "")
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	return dir
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func makeFolder(t *testing.T, parent, name string) (*Folder, string) {
	t.Helper()
	path := filepath.Join(parent, folderPrefix+name)
	check(t, os.Mkdir(path, 0o700))
	folder, err := Open(path)
	check(t, err)
	return folder, path
}

func TestOpenTakesOnlyAnEnginesFolder(t *testing.T) {
	parent := shortDir(t)
	link, loose := filepath.Join(parent, folderPrefix+"link"), filepath.Join(parent, folderPrefix+"loose")
	check(t, os.Symlink(parent, link))
	check(t, os.Mkdir(loose, 0o700))
	check(t, os.Chmod(loose, 0o750))
	for _, path := range []string{parent, link, loose, filepath.Join(parent, folderPrefix+"missing")} {
		if _, err := Open(path); err == nil {
			t.Errorf("%s was opened", path)
		}
	}
}

func TestASidecarLeavesItsSuccessorsFolder(t *testing.T) {
	parent := shortDir(t)
	first, path := makeFolder(t, parent, "a")
	check(t, os.Remove(path))
	second, _ := makeFolder(t, parent, "a")

	check(t, first.RemoveWhenUnused())
	if _, err := os.Stat(path); err != nil {
		t.Errorf("after the first sidecar: %v", err)
	}
	check(t, second.RemoveWhenUnused())
	if _, err := os.Stat(path); err == nil {
		t.Error("the second sidecar has left its folder")
	}
}

// onlyParent keeps a test away from this machine's real sidecars.
func onlyParent(t *testing.T) string {
	t.Helper()
	usual := parents
	t.Cleanup(func() { parents = usual })
	parents = []string{shortDir(t)}
	return parents[0]
}

// An afterMiss calls a function whenever Await has found nothing and starts to wait.
type afterMiss struct {
	context.Context
	call func()
}

func (a afterMiss) Done() <-chan struct{} {
	a.call()
	return a.Context.Done()
}

func TestAwaitOutlastsAnEnginesStart(t *testing.T) {
	folder, path := makeFolder(t, onlyParent(t), "late")
	address := Address

	ended, end := context.WithCancel(t.Context())
	end()
	if err := Await(ended, &address); !errors.Is(err, errNone) {
		t.Errorf("out of time: %v", err)
	}

	listen := func() {
		listener, err := folder.Listen()
		check(t, err)
		t.Cleanup(func() { _ = listener.Close() })
	}
	check(t, Await(afterMiss{t.Context(), listen}, &address))
	if want := "unix://" + filepath.Join(path, socketName); address != want {
		t.Errorf("got %q, want %q", address, want)
	}
}

func TestFindNeedsJustOneLiveSidecar(t *testing.T) {
	parent := onlyParent(t)
	listen := func(name string) (address string, stop func() error) {
		folder, path := makeFolder(t, parent, name)
		listener, err := folder.Listen()
		check(t, err)
		t.Cleanup(func() { _ = listener.Close() })
		return "unix://" + filepath.Join(path, socketName), listener.Close
	}

	_, stop := listen("dead")
	check(t, stop())
	if _, err := find(); err == nil || !strings.Contains(err.Error(), "no embedded sidecar") {
		t.Errorf("with none: %v", err)
	}
	first, _ := listen("first")
	if got, err := find(); got != first {
		t.Errorf("with one: %q, %v", got, err)
	}
	second, _ := listen("second")
	if _, err := find(); err == nil || !strings.Contains(err.Error(), first+", "+second) {
		t.Errorf("with two: %v", err)
	}
}

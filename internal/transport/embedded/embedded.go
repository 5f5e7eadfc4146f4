// Package embedded is the Go half of a sidecar that the Python package starts for one engine.
//
// The engine's processes make a private folder, and each holds a shared lock on it. The sidecar listens in the folder
// and waits for an exclusive lock, which the kernel grants once they have all ended, in whatever way. The other half
// is python/src/logitgate/_embedded.py.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Address is what a user writes in place of such a sidecar's address.
const Address = "embedded"

const (
	folderPrefix = "logitgate-embedded-"
	socketName   = "socket"
	// retryPause is the time between looks for a sidecar whose engine is still starting.
	retryPause = 500 * time.Millisecond
)

// parents are where the Python package makes its folders.
var parents = []string{"/tmp", "/dev/shm"}

var errNone = errors.New("this user runs no embedded sidecar here: start the engine with LOGITGATE_ADDRESS=embedded, " +
	"and wait until it is up")

// A Folder is where an engine and its sidecar meet.
type Folder struct {
	file *os.File
}

// Open opens an engine's folder. It takes no other, since it will remove it.
func Open(path string) (*Folder, error) {
	if !strings.HasPrefix(filepath.Base(path), folderPrefix) || !isPrivate(path) {
		return nil, fmt.Errorf("%s is not a folder that the Python package has made", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return &Folder{file: file}, nil
}

// Listen opens the folder's socket.
func (f *Folder) Listen() (net.Listener, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(f.file.Name(), socketName)})
	if err != nil {
		return nil, err
	}
	// By then the path may be the next sidecar's.
	listener.SetUnlinkOnClose(false)
	return listener, nil
}

// RemoveWhenUnused waits until the engine's last process has ended, and then removes and closes the folder.
func (f *Folder) RemoveWhenUnused() (err error) {
	defer func() { err = errors.Join(err, f.file.Close()) }()
	if err := f.lock(); err != nil {
		return err
	}
	if !f.isInPlace() {
		return nil // the last process has removed it
	}
	if err := os.RemoveAll(f.file.Name()); err != nil {
		return os.RemoveAll(f.file.Name()) // the socket may have appeared meanwhile
	}
	return nil
}

func (f *Folder) lock() error {
	for {
		err := syscall.Flock(int(f.file.Fd()), syscall.LOCK_EX)
		if !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}

func (f *Folder) isInPlace() bool {
	opened, openedErr := f.file.Stat()
	named, namedErr := os.Lstat(f.file.Name())
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}

func isPrivate(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir() && info.Mode().Perm()&0o077 == 0 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}

// Resolve replaces Address with the address of this user's one embedded sidecar. It leaves any other as it is.
func Resolve(address *string) error {
	if *address != Address {
		return nil
	}
	found, err := find()
	if err == nil {
		*address = found
	}
	return err
}

// Await is like Resolve, but while this user has no embedded sidecar, it waits for one.
func Await(ctx context.Context, address *string) error {
	for {
		err := Resolve(address)
		if !errors.Is(err, errNone) {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(retryPause):
		}
	}
}

func find() (string, error) {
	var found []string
	for _, parent := range parents {
		entries, _ := os.ReadDir(parent) // no engine can have used a folder that cannot be read
		for _, entry := range entries {
			folder := filepath.Join(parent, entry.Name())
			socket := filepath.Join(folder, socketName)
			if strings.HasPrefix(entry.Name(), folderPrefix) && isPrivate(folder) && listens(socket) {
				found = append(found, "unix://"+socket)
			}
		}
	}
	switch len(found) {
	case 0:
		return "", errNone
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("this user runs %d embedded sidecars: give the one whose socket your engine's log names: %s",
		len(found), strings.Join(found, ", "))
}

func listens(socket string) bool {
	conn, err := net.Dial("unix", socket)
	return err == nil && conn.Close() == nil
}

package drivertest

import (
	"errors"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"testing"

	"logitgate/cuda/internal/driver"
)

// ownerVariable tells a copy of the test binary to be the owner. A process cannot open its own IPC handles.
const ownerVariable = "LOGITGATE_TEST_OWNER"

var owner *rpc.Client

// An Allocation is GPU memory of the owner process.
type Allocation struct {
	Pointer driver.Pointer // in the owner's address space
	Size    int
	Handle  driver.Handle
}

// Allocate has the owner process copy content to a new allocation, which lasts as long as the test.
func Allocate(t testing.TB, content []byte) Allocation {
	t.Helper()
	var a Allocation
	call(t, "Allocate", content, &a)
	t.Cleanup(func() { call(t, "Free", a, new(bool)) })
	return a
}

// Read returns the content as the owner sees it.
func (a Allocation) Read(t testing.TB) (content []byte) {
	t.Helper()
	call(t, "Read", a, &content)
	return content
}

// FreeMemory returns the GPU's free bytes as the owner sees them. The emulator counts only the owner's own memory.
func FreeMemory(t testing.TB) (bytes int64) {
	t.Helper()
	call(t, "FreeMemory", true, &bytes)
	return bytes
}

func call(t testing.TB, method string, argument, reply any) {
	t.Helper()
	if err := owner.Call("owner."+method, argument, reply); err != nil {
		t.Fatalf("owner process: %s: %v", method, err)
	}
}

type pipes struct {
	io.Reader
	io.WriteCloser
}

func startOwner(driverPath string) (stop func() error, err error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	command := exec.Command(self)
	command.Env = append(os.Environ(), ownerVariable+"=1", driverVariable+"="+driverPath)
	command.Stderr = os.Stderr
	requests, inErr := command.StdinPipe()
	replies, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr, command.Start()); err != nil {
		return nil, err
	}
	owner = rpc.NewClient(pipes{replies, requests})
	return func() error { return errors.Join(owner.Close(), command.Wait()) }, nil
}

func serveOwner() error {
	context, err := driver.Open(0)
	if err != nil {
		return err
	}
	if err := rpc.RegisterName("owner", ownerService{context}); err != nil {
		return err
	}
	rpc.ServeConn(pipes{os.Stdin, os.Stdout})
	return context.Close()
}

type ownerService struct{ context *driver.Context }

func (o ownerService) Allocate(content []byte, a *Allocation) error {
	return o.context.Do(func() (err error) {
		a.Size = len(content)
		a.Pointer, err = driver.Alloc(a.Size)
		if err != nil {
			return err
		}
		a.Handle, err = a.Pointer.Export()
		if err != nil {
			return err
		}
		return a.Pointer.Write(content)
	})
}

func (o ownerService) Read(a Allocation, content *[]byte) error {
	*content = make([]byte, a.Size)
	return o.context.Do(func() error { return a.Pointer.Read(*content) })
}

func (o ownerService) FreeMemory(_ bool, bytes *int64) error {
	return o.context.Do(func() (err error) {
		*bytes, err = driver.FreeMemory()
		return err
	})
}

func (o ownerService) Free(a Allocation, _ *bool) error { return o.context.Do(a.Pointer.Free) }

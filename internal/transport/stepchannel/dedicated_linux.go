package stepchannel

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// lingerTime is a few times what it costs to sleep and be woken, and far less than a model's step.
const lingerTime = 300 * time.Microsecond

// dedicated counts the process's dedicated sockets.
var dedicated atomic.Int64

// A dedicatedSocket keeps a thread of its own, which waits in the kernel. The runtime's poller would wake other
// threads at each request and each answer, and that costs more than a small step does.
type dedicatedSocket struct {
	file *os.File
	raw  syscall.RawConn
	// rapid means that the last request came within lingerTime, so the next is worth staying awake for.
	rapid bool

	writing, interrupted, closed atomic.Bool
}

// dedicate takes a connection out of the runtime's poller, or leaves it as it is and returns nil. A waiting thread
// can hold its processor for milliseconds, so half of them are always left to other work.
func dedicate(conn *net.UnixConn) socket {
	if dedicated.Add(1) > int64(runtime.GOMAXPROCS(0)/2) {
		dedicated.Add(-1)
		return nil
	}
	file, err := blockingCopy(conn)
	if err != nil {
		dedicated.Add(-1)
		return nil
	}
	_ = conn.Close()
	raw, _ := file.SyscallConn() // fails only for a nil file
	return &dedicatedSocket{file: file, raw: raw}
}

// blockingCopy returns another descriptor for the connection, which the poller does not watch.
func blockingCopy(conn *net.UnixConn) (*os.File, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var copied int
	var copyErr error
	err = raw.Control(func(fd uintptr) { copied, copyErr = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := errors.Join(err, copyErr); err != nil {
		return nil, err
	}
	if err := unix.SetNonblock(copied, false); err != nil {
		return nil, errors.Join(err, unix.Close(copied))
	}
	return os.NewFile(uintptr(copied), "step channel"), nil
}

func (s *dedicatedSocket) Read(buffer []byte) (count int, err error) {
	began := time.Now()
	if s.rapid {
		count = s.linger(buffer, began.Add(lingerTime))
	}
	if count == 0 {
		count, err = s.file.Read(buffer)
	}
	s.rapid = time.Since(began) < lingerTime
	return count, err
}

// linger reads without sleeping until the given time. It returns 0 if nothing came, and leaves errors to the next read.
func (s *dedicatedSocket) linger(buffer []byte, until time.Time) (count int) {
	_ = s.raw.Control(func(fd uintptr) {
		for time.Now().Before(until) {
			read, _, err := unix.Recvfrom(int(fd), buffer, unix.MSG_DONTWAIT)
			if !errors.Is(err, unix.EAGAIN) {
				count = max(read, 0)
				return
			}
			_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0) // the client may be waiting for this core
		}
	})
	return count
}

func (s *dedicatedSocket) Write(frame []byte) (int, error) {
	s.writing.Store(true)
	defer s.writing.Store(false)
	if s.interrupted.Load() {
		return 0, io.ErrClosedPipe
	}
	return s.file.Write(frame)
}

func (s *dedicatedSocket) interrupt() {
	s.interrupted.Store(true)
	s.shutdown(unix.SHUT_RD)
	// Only this wakes a writer. The client sees it as the end, so it must not come during a step.
	if s.writing.Load() {
		s.shutdown(unix.SHUT_WR)
	}
}

func (s *dedicatedSocket) CloseWrite() error {
	s.shutdown(unix.SHUT_WR)
	return nil
}

func (s *dedicatedSocket) Close() error {
	if s.closed.Swap(true) {
		return nil
	}
	dedicated.Add(-1)
	s.shutdown(unix.SHUT_RDWR) // closing alone wakes no thread
	return s.file.Close()
}

func (s *dedicatedSocket) shutdown(how int) {
	_ = s.raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), how) })
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
)

// A server is `logitgate serve` or `logitgate gateway` under a memory limit, in one process after another.
type server struct {
	name     string
	command  []string
	limitMiB int
	log      string
	died     func(error) // is told of an end that nobody asked for
	socket   string      // of a sidecar

	restarting sync.Mutex
	ends       atomic.Int64 // how many processes were told to end, counted before the signal
	process    *os.Process
	metrics    string       // the address that the process chose
	wait       func() error // waits for the process
	peakMiB    float64      // the most that any process which has ended had resident
}

func (s *soak) newServer(name string, limitMiB int, arguments ...string) *server {
	common := []string{
		"--max-memory-mib", strconv.Itoa(limitMiB), "--metrics-listen", "127.0.0.1:0", "--pprof", "--log-format", "text",
	}
	return &server{
		name: name, command: slices.Concat([]string{s.binary}, arguments, common), limitMiB: limitMiB,
		log: filepath.Join(s.dir, name+".log"), died: s.fail,
	}
}

func (s *soak) newSidecar(name string, limitMiB int, flags ...string) *server {
	socket := filepath.Join(s.dir, "socket")
	arguments := []string{
		"serve", "--tokenizer", s.tokenizer, "--listen", "unix://" + socket, "--shared-folder", filepath.Join(s.dir, "shared"),
		"--max-message-mib", strconv.Itoa(maxMessageMiB),
	}
	sidecar := s.newServer(name, limitMiB, append(arguments, flags...)...)
	sidecar.socket = socket
	return sidecar
}

func (s *server) address() string { return "unix://" + s.socket }

// loggedAddress waits for the line of the log that has the message, and returns the address in it.
func (s *server) loggedAddress(ctx context.Context, message string) (string, error) {
	line := regexp.MustCompile(message + `"? address=(127\.0\.0\.1:\d+)\s`)
	var found [][]byte
	err := await(ctx, func() bool {
		logged, _ := os.ReadFile(s.log)
		found = line.FindSubmatch(logged)
		return found != nil
	})
	if err != nil {
		return "", err
	}
	return string(found[1]), nil
}

// start returns when the new process is ready.
func (s *server) start(ctx context.Context) error {
	log, err := os.Create(s.log)
	if err != nil {
		return err
	}
	defer log.Close()
	command := exec.Command(s.command[0], s.command[1:]...)
	command.Stderr = log
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return err
	}
	s.process = command.Process
	s.wait = sync.OnceValue(command.Wait)
	go s.watch(s.wait, s.ends.Load())

	s.metrics, err = s.loggedAddress(ctx, "serving metrics and probes")
	if err != nil {
		return err
	}
	return await(ctx, func() bool {
		_, err := s.get(ctx, "/readyz")
		return err == nil
	})
}

// watch reports the end of a process, unless it was told to end.
func (s *server) watch(wait func() error, generation int64) {
	err := wait()
	if s.ends.Load() == generation {
		s.died(fmt.Errorf("the %s ended by itself: %v", s.name, err))
	}
}

// generation waits out a restart, and returns a number that changes with the next.
func (s *server) generation() int64 {
	s.restarting.Lock()
	defer s.restarting.Unlock()
	return s.ends.Load()
}

func (s *server) restart(ctx context.Context) error {
	s.restarting.Lock()
	defer s.restarting.Unlock()
	s.kill()
	if err := s.loggedErrors(); err != nil {
		return err
	}
	if _, err := os.Stat(s.socket); err != nil {
		return fmt.Errorf("the killed sidecar left no stale socket: %w", err)
	}
	return s.start(ctx)
}

func (s *server) kill() {
	if s.process != nil {
		_ = s.end(syscall.SIGKILL) // the error says that it was killed, or had ended
	}
}

func (s *server) drain() error {
	if err := s.end(syscall.SIGTERM); err != nil {
		return fmt.Errorf("after SIGTERM: %w", err)
	}
	return s.loggedErrors()
}

func (s *server) end(signal os.Signal) error {
	peak, err := s.peak()
	s.peakMiB = max(s.peakMiB, peak)
	s.ends.Add(1)
	return errors.Join(err, s.process.Signal(signal), s.wait())
}

// peak returns the most MiB that the running process has had resident.
func (s *server) peak() (float64, error) {
	status, statusErr := os.ReadFile(s.proc("status"))
	kibibytes, err := numberAfter(string(status), "VmHWM:")
	return kibibytes / 1024, errors.Join(statusErr, err)
}

func (s *server) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", s.process.Pid, name) }

var fromFirstError = regexp.MustCompile(`(?s)[^\n]*(ERROR|DATA RACE|panic|fatal error|error:).*`)

// loggedErrors returns the last process's log from its first error on. Nothing that a client does should cause one.
func (s *server) loggedErrors() error {
	log, err := os.ReadFile(s.log)
	if found := fromFirstError.Find(log); found != nil {
		return fmt.Errorf("the %s logged:\n%.8000s", s.name, found)
	}
	return err
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
)

// A sidecar is `logitgate serve` in one process after another, all at the same socket.
type sidecar struct {
	command     []string
	socket, log string
	died        func(error) // is told of an end that nobody asked for

	restarting sync.Mutex
	ends       atomic.Int64 // how many processes were told to end, counted before the signal
	process    *os.Process
	metrics    string       // the address that the process chose
	wait       func() error // waits for the process
}

func newSidecar(binary, tokenizer, dir string, p plan, died func(error)) *sidecar {
	s := &sidecar{socket: filepath.Join(dir, "socket"), log: filepath.Join(dir, "log"), died: died}
	s.command = []string{
		binary, "serve", "--tokenizer", tokenizer, "--listen", s.address(), "--shared-folder", filepath.Join(dir, "shared"),
		"--metrics-listen", "127.0.0.1:0", "--pprof", "--log-format", "text", "--max-message-mib", strconv.Itoa(maxMessageMiB),
		"--masks-mib", strconv.Itoa(p.masksMiB), "--cache-mib", strconv.Itoa(p.cacheMiB),
	}
	return s
}

func (s *sidecar) address() string { return "unix://" + s.socket }

var metricsAddress = regexp.MustCompile(`address=(127\.0\.0\.1:\d+)\s`)

// start returns when the new process is ready.
func (s *sidecar) start(ctx context.Context) error {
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

	// The log tells which port the metrics are on, and that port tells when the sidecar is ready.
	return await(ctx, func() bool {
		logged, _ := os.ReadFile(s.log)
		found := metricsAddress.FindSubmatch(logged)
		if found == nil {
			return false
		}
		s.metrics = string(found[1])
		_, err := s.get(ctx, "/readyz")
		return err == nil
	})
}

// watch reports the end of a process, unless it was told to end.
func (s *sidecar) watch(wait func() error, generation int64) {
	err := wait()
	if s.ends.Load() == generation {
		s.died(fmt.Errorf("the sidecar ended by itself: %v", err))
	}
}

// generation waits out a restart, and returns a number that changes with the next.
func (s *sidecar) generation() int64 {
	s.restarting.Lock()
	defer s.restarting.Unlock()
	return s.ends.Load()
}

func (s *sidecar) restart(ctx context.Context) error {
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

func (s *sidecar) kill() {
	if s.process != nil {
		_ = s.end(syscall.SIGKILL) // the error says that it was killed, or had ended
	}
}

func (s *sidecar) drain() error {
	if err := s.end(syscall.SIGTERM); err != nil {
		return fmt.Errorf("after SIGTERM: %w", err)
	}
	return nil
}

func (s *sidecar) end(signal os.Signal) error {
	s.ends.Add(1)
	return errors.Join(s.process.Signal(signal), s.wait())
}

var fromFirstError = regexp.MustCompile(`(?s)[^\n]*(ERROR|DATA RACE|panic|fatal error|error:).*`)

// loggedErrors returns the last process's log from its first error on. Nothing that a client does should cause one.
func (s *sidecar) loggedErrors() error {
	log, err := os.ReadFile(s.log)
	if found := fromFirstError.Find(log); found != nil {
		return fmt.Errorf("the sidecar logged:\n%.8000s", found)
	}
	return err
}

package server

import (
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc"
)

// drainPoll is how soon a draining server notices that a stream has nothing left to lose.
const drainPoll = 20 * time.Millisecond

// drain turns readiness off, refuses new calls, and waits for those in progress until the timeout.
func (s *service) drain(server *grpc.Server) {
	s.Observer.SetReady(false)
	s.health.Shutdown()
	slog.Info("draining", "streams", s.streams.Load(), "sequences", s.sequences.Load(), "timeout", s.DrainTimeout)
	close(s.draining)
	timeout := time.AfterFunc(s.DrainTimeout, func() {
		s.stop()
		server.Stop()
	})
	defer timeout.Stop()
	server.GracefulStop()
	s.channels.Wait()
}

// A shift tells whether a stream is at work. Engines keep their stream open for as long as they run, so a drain
// that waited for each to be closed would always take its whole timeout.
type shift struct {
	mu       sync.Mutex // held from a request's arrival until its response is queued
	lastStep time.Time
	holding  bool // the stream has sequences
	over     bool // the call has ended, and must not be answered
}

// endIfIdle ends the shift of a stream that is between steps, and has no sequence or has been silent for that long.
func (s *shift) endIfIdle(silence time.Duration) bool {
	if !s.mu.TryLock() {
		return false
	}
	defer s.mu.Unlock()
	s.over = !s.holding || time.Since(s.lastStep) > silence
	return s.over
}

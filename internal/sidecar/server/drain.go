package server

import (
	"log/slog"
	"time"

	"google.golang.org/grpc"
)

// drainPoll is how soon a draining server notices that a stream has nothing left to lose.
const drainPoll = 20 * time.Millisecond

// drain turns readiness off, refuses new calls, and waits for those in progress until the timeout.
func (s *service) drain(server *grpc.Server) {
	s.Observer.SetReady(false)
	s.health.Shutdown()
	slog.Info("draining", "streams", s.sessions.Sessions(), "sequences", s.sessions.Sequences(), "timeout", s.DrainTimeout)
	close(s.draining)
	timeout := time.AfterFunc(s.DrainTimeout, func() {
		s.stop()
		server.Stop()
	})
	defer timeout.Stop()
	server.GracefulStop()
	s.channels.Wait()
}

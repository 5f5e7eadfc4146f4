package command

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"logitgate/internal/sidecar/server"
	"logitgate/internal/transport/embedded"
)

const (
	// leaveTimeout is how long a download or a drain may keep an embedded sidecar after its engine has gone.
	leaveTimeout = 2 * time.Second

	// An embedded sidecar takes a quarter of the container that it shares with its engine, within these bounds.
	leastEmbeddedMiB = 512
	mostEmbeddedMiB  = 4096
)

// An embedding ties a sidecar to the engine that started it.
type embedding struct {
	folder *embedded.Folder
	engine context.Context // ends when the engine has
}

// embed changes the defaults to those of a sidecar inside an engine, and ends the process when that has ended.
func (s *Serve) embed() error {
	// A service manager signals every process of a job, and the engine needs masks until it has drained.
	// The reader of the log may also go before we have tidied up.
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	folder, err := embedded.Open(s.Embedded)
	if err != nil {
		return fmt.Errorf("%w: --embedded: %w", ErrUsage, err)
	}
	// Standard error is left for the last words, which the engine reports.
	s.Observe.Log = os.Stdout
	s.Limits.MaxMemoryMiB = cmp.Or(s.Limits.MaxMemoryMiB, new(embeddedMiB()))

	engine, ended := context.WithCancel(context.Background())
	s.embedding = &embedding{folder: folder, engine: engine}
	go func() {
		if err := folder.RemoveWhenUnused(); err != nil {
			slog.Error("the engine's folder is left behind", "error", err)
		}
		ended()
		time.Sleep(leaveTimeout)
		os.Exit(0)
	}()
	return nil
}

func embeddedMiB() int {
	container, err := containerLimit()
	if err != nil || container == 0 {
		return mostEmbeddedMiB
	}
	return int(min(max(container/4/mebibyte, leastEmbeddedMiB), mostEmbeddedMiB))
}

// lifetime returns a context that ends when the sidecar should drain.
func (s *Serve) lifetime() (context.Context, context.CancelFunc) {
	if s.embedding != nil {
		return context.WithCancel(s.embedding.engine)
	}
	return signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
}

// listen opens the addresses. An embedded sidecar has its own socket in place of the default.
func (s *Serve) listen(ctx context.Context, addresses []net.Addr) ([]net.Listener, error) {
	if s.embedding == nil {
		return server.Listen(ctx, addresses...)
	}
	if len(s.Access.Listen) == 0 {
		addresses = nil
	}
	listeners, err := server.Listen(ctx, addresses...)
	if err != nil {
		return nil, err
	}
	// This one comes last, since the engine takes it for a good start.
	own, err := s.embedding.folder.Listen()
	if err != nil {
		for _, listener := range listeners {
			_ = listener.Close()
		}
		return nil, err
	}
	return append(listeners, own), nil
}

// Package servertest runs a real sidecar inside a test's process.
package servertest

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"sync"

	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/testkit/testvocab"
	"logitgate/sampler"
)

// A Sidecar listens on a socket in a temporary folder, and on a free port.
type Sidecar struct {
	Address      string
	TCPAddress   string // on loopback, under the config's access rules
	SharedFolder string
	// Stop drains the sidecar and removes its folder. It may be called again.
	Stop func()
}

// Start runs a sidecar, and panics if it cannot. What the config lacks is made: the small vocabulary,
// the CPU device and a cache with the given budgets. Stop closes the cache.
func Start(config server.Config, budgets grammarcache.Budgets) *Sidecar {
	if config.Vocabulary == nil {
		config.Vocabulary = testvocab.Small()
	}
	if config.Device == nil {
		config.Device = sampler.NewCPU()
	}
	dir := must(os.MkdirTemp("", "sidecar")) // a test's own folder may have too long a path for a socket
	socket := filepath.Join(dir, "socket")
	config.SharedFolder = must(os.OpenRoot(must(os.MkdirTemp(dir, "shared"))))
	if config.Grammars == nil {
		config.Grammars = must(grammarcache.New(grammar.NewCompiler(config.Vocabulary, 0), budgets))
	}

	ctx, cancel := context.WithCancel(context.Background())
	listeners := must(server.Listen(ctx, &net.UnixAddr{Net: "unix", Name: socket}, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	served := make(chan error)
	go func() { served <- server.Serve(ctx, config, listeners...) }()
	stop := sync.OnceFunc(func() {
		cancel()
		must(0, <-served)
		config.Grammars.Close()
		must(0, config.SharedFolder.Close())
		must(0, os.RemoveAll(dir))
	})
	return &Sidecar{
		Address: "unix://" + socket, TCPAddress: listeners[1].Addr().String(), SharedFolder: config.SharedFolder.Name(), Stop: stop,
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

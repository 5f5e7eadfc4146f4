// Package servertest runs a real sidecar inside a test's process.
package servertest

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"sync"

	"logitgate/grammarcache"
	"logitgate/internal/sidecar/server"
	"logitgate/internal/sidecar/vocabularies"
	"logitgate/internal/sidecar/warm"
	"logitgate/internal/testkit/testvocab"
	pb "logitgate/proto/logitgate/v1"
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

// Start runs a sidecar, and panics if it cannot. What the config lacks is made: the CPU device, and
// the small vocabulary with the given budgets. Stop closes the vocabularies.
func Start(config server.Config, budgets grammarcache.Budgets) *Sidecar {
	if config.Vocabularies == nil {
		config.Vocabularies = must(vocabularies.New(testvocab.Small(), vocabularies.Budgets{Budgets: budgets}))
	}
	if config.Device == nil {
		config.Device = sampler.NewCPU()
	}
	dir := must(os.MkdirTemp("", "sidecar")) // a test's own folder may have too long a path for a socket
	socket := filepath.Join(dir, "socket")
	config.SharedFolder = must(os.OpenRoot(must(os.MkdirTemp(dir, "shared"))))

	ctx, cancel := context.WithCancel(context.Background())
	listeners := must(server.Listen(ctx, &net.UnixAddr{Net: "unix", Name: socket}, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	served := make(chan error)
	go func() { served <- server.Serve(ctx, config, listeners...) }()
	stop := sync.OnceFunc(func() {
		cancel()
		must(0, <-served)
		config.Vocabularies.Close()
		must(0, config.SharedFolder.Close())
		must(0, os.RemoveAll(dir))
	})
	return &Sidecar{
		Address: "unix://" + socket, TCPAddress: listeners[1].Addr().String(), SharedFolder: config.SharedFolder.Name(), Stop: stop,
	}
}

// StartBare runs a sidecar with no vocabulary of its own, and with pins.
func StartBare(config server.Config) *Sidecar {
	config.Vocabularies = must(vocabularies.New(nil, vocabularies.Budgets{}))
	warmer := warm.New(warm.Config{})
	config.Warm = warmer.Keep
	config.Register = warmer.Register
	return Start(config, grammarcache.Budgets{})
}

// Letters returns a vocabulary with a token for each byte, after so many that are never text. The last one stops.
func Letters(unused int) *pb.Vocabulary {
	v := &pb.Vocabulary{Tokens: make([][]byte, unused), StopTokens: []int32{int32(unused + 256)}}
	for b := range 256 {
		v.Tokens = append(v.Tokens, []byte{byte(b)})
	}
	v.AddedTokens = []*pb.AddedToken{{Id: v.StopTokens[0], Text: "</s>", Special: true}}
	return v
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

package command

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"logitgate/cuda"
	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/server"
	"logitgate/sampler"
)

const mebibyte = 1 << 20

// Serve runs the sidecar.
type Serve struct {
	Tokenizer    string        `required:"" placeholder:"T" help:"A tokenizer.json, a model folder or a Hugging Face model name."`
	Listen       string        `required:"" placeholder:"unix:///PATH" help:"The socket to serve on."`
	Device       string        `enum:"auto,cpu,cuda" default:"auto" help:"Where the logits lie: cpu, cuda, or auto for the cpu and, if there is a GPU, cuda too."`
	GPU          uint8         `name:"gpu" default:"0" help:"Which of the visible GPUs to use."`
	SharedFolder string        `placeholder:"DIR" help:"The folder for logits files shared with the engine (default: /dev/shm/logitgate-UID)."`
	CacheBudget  uint32        `name:"cache-mib" placeholder:"MIB" help:"Memory for compiled grammars (default: 256)."`
	PinBudget    uint32        `name:"pins-mib" placeholder:"MIB" help:"Memory for pinned grammars (default: 128)."`
	MaskBudget   uint32        `name:"masks-mib" placeholder:"MIB" help:"Memory for the masks and automata that grammars share (default: 512)."`
	DrainTimeout time.Duration `default:"10s" help:"How long open streams may go on after SIGTERM."`
}

// Run serves until SIGTERM or SIGINT, then drains. A second signal ends the process at once.
func (s *Serve) Run() (err error) {
	socket, err := server.SocketPath(s.Listen)
	if err != nil {
		return fmt.Errorf("%w: --listen: %w", ErrUsage, err)
	}
	folder, err := s.openSharedFolder()
	if err != nil {
		return fmt.Errorf("--shared-folder: %w", err)
	}
	defer func() { err = errors.Join(err, folder.Close()) }()
	device, hostDevice, err := s.openDevices()
	if err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, device.Close()); hostDevice != nil {
			err = errors.Join(err, hostDevice.Close())
		}
	}()
	vocabulary, err := loadVocabulary(s.Tokenizer)
	if err != nil {
		return err
	}
	grammars, err := grammarcache.New(
		grammar.NewCompiler(vocabulary, int64(s.MaskBudget)*mebibyte),
		grammarcache.Budgets{Cache: int64(s.CacheBudget) * mebibyte, Pins: int64(s.PinBudget) * mebibyte})
	if err != nil {
		return err
	}
	defer grammars.Close()

	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	defer context.AfterFunc(ctx, func() {
		stop()
		slog.Info("draining", "timeout", s.DrainTimeout)
	})()
	listener, err := server.Listen(ctx, socket)
	if err != nil {
		return err
	}
	slog.Info("serving", "address", s.Listen, "device", device.Name(), "tokens", vocabulary.Size(), "shared_folder", folder.Name())
	return server.Serve(ctx, listener, server.Config{
		Version: Version(), Vocabulary: vocabulary, Grammars: grammars,
		Device: device, HostDevice: hostDevice, SharedFolder: folder, DrainTimeout: s.DrainTimeout,
	})
}

// openDevices returns the main device, and the CPU beside it if auto finds a GPU.
func (s *Serve) openDevices() (device, hostDevice sampler.Device, err error) {
	if s.Device == "cpu" {
		return sampler.NewCPU(), nil, nil
	}
	gpu, err := cuda.Open(int(s.GPU))
	switch {
	case err != nil && s.Device == "cuda":
		return nil, nil, fmt.Errorf("--device cuda: %w", err)
	case err != nil:
		slog.Info("--device auto chose the cpu", "cuda", err)
		return sampler.NewCPU(), nil, nil
	case s.Device == "cuda":
		return gpu, nil, nil
	}
	slog.Info("--device auto chose the gpu for CUDA buffers, and the cpu for shared files")
	return gpu, sampler.NewCPU(), nil
}

// openSharedFolder makes the folder if it is missing, for the same owner and group as the socket.
func (s *Serve) openSharedFolder() (*os.Root, error) {
	path := s.SharedFolder
	if path == "" {
		path = fmt.Sprintf("/dev/shm/logitgate-%d", os.Getuid())
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	const mode = 0o770
	if err = os.Mkdir(path, mode); err == nil {
		err = os.Chmod(path, mode) // despite the umask
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.OpenRoot(path)
}

// Version returns the release that the Go toolchain recorded in this binary.
func Version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	return info.Main.Version
}

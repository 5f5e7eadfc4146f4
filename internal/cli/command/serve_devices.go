package command

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"logitgate/cuda"
	"logitgate/sampler"
)

// openDevices returns the main device, and the CPU beside it if auto finds a GPU.
func (s *Serve) openDevices() (device, hostDevice sampler.Device, err error) {
	switch s.Device {
	case "cpu":
		return sampler.NewCPU(), nil, nil
	case "cuda":
		gpu, err := cuda.Open(int(s.GPU))
		if err != nil {
			return nil, nil, fmt.Errorf("--device cuda: %w", err)
		}
		return gpu, nil, nil
	}
	// An engine that takes only masks needs no GPU here, and a context would take memory from its cache.
	gpu, err := cuda.Find(int(s.GPU))
	if err != nil {
		slog.Info("--device auto chose the cpu", "cuda", err)
		return sampler.NewCPU(), nil, nil
	}
	slog.Info("--device auto chose the cpu for shared files, and will open the gpu for the first CUDA buffer")
	return gpu, sampler.NewCPU(), nil
}

// openSharedFolder makes the folder if it is missing, for the same owner and group as the socket.
func (s *Serve) openSharedFolder() (*os.Root, error) {
	if s.SharedFolder != "" {
		return openFolder(s.SharedFolder)
	}
	if s.Embedded != "" {
		return os.OpenRoot(s.Embedded)
	}
	return openOwnFolder(fmt.Sprintf("/dev/shm/logitgate-%d", os.Getuid()))
}

func openFolder(path string) (*os.Root, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	const mode = 0o770
	err = os.Mkdir(path, mode)
	if err == nil {
		err = os.Chmod(path, mode) // despite the umask
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.OpenRoot(path)
}

// openOwnFolder is for a name that anyone could have taken first, with a link to files of ours.
func openOwnFolder(path string) (*os.Root, error) {
	folder, err := openFolder(path)
	if err != nil {
		return nil, err
	}
	opened, openedErr := folder.Stat(".")
	named, namedErr := os.Lstat(path)
	err = errors.Join(openedErr, namedErr)
	if err == nil && (!os.SameFile(opened, named) || int(named.Sys().(*syscall.Stat_t).Uid) != os.Getuid()) {
		err = fmt.Errorf("%s is a link, or another user's: remove it, or name a folder", path)
	}
	if err != nil {
		return nil, errors.Join(err, folder.Close())
	}
	return folder, nil
}

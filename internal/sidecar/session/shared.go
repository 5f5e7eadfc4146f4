package session

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"logitgate/sampler"
)

// A sharedFile is a client's file, mapped whole. Its methods do nothing on nil.
type sharedFile struct {
	file   *os.File
	memory []byte
}

// mapFile maps a file that lies in the folder and nowhere else. The root keeps paths and symbolic links inside.
func mapFile(folder *os.Root, name string) (_ *sharedFile, err error) {
	// Judge it before the open, which is itself an action on a device or a pipe.
	judged, err := folder.Stat(name)
	if err != nil {
		return nil, fmt.Errorf("in the shared folder %s: %w", folder.Name(), err)
	}
	if err := checkShareable(name, judged); err != nil {
		return nil, err
	}
	file, err := folder.OpenFile(name, os.O_RDWR|syscall.O_NONBLOCK, 0) // a pipe swapped in must not block the open
	if err != nil {
		return nil, fmt.Errorf("in the shared folder %s: %w", folder.Name(), err)
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, file.Close())
		}
	}()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !os.SameFile(judged, info) {
		return nil, fmt.Errorf("%s was replaced while it was opened", name)
	}
	if err := checkShareable(name, info); err != nil {
		return nil, err
	}
	memory, err := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %s: %w", name, err)
	}
	return &sharedFile{file: file, memory: memory}, nil
}

func checkShareable(name string, info fs.FileInfo) error {
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return fmt.Errorf("%s is empty, or not a regular file", name)
	}
	if info.Sys().(*syscall.Stat_t).Nlink > 1 {
		return fmt.Errorf("%s has a second name, which may lie outside the shared folder", name)
	}
	return nil
}

// check catches a file that has shrunk. The device catches the fault of a lost page, but a cut
// within the last page would only read as zeros.
func (f *sharedFile) check() error {
	if f == nil {
		return nil
	}
	size, err := f.file.Seek(0, io.SeekEnd)
	if err == nil && size < int64(len(f.memory)) {
		err = fmt.Errorf("%w: its file shrank from %d to %d bytes", sampler.ErrBufferFault, len(f.memory), size)
	}
	return err
}

func (f *sharedFile) close() error {
	if f == nil {
		return nil
	}
	// The error is logged, so it leaves out the name that the client chose.
	return errors.Join(syscall.Munmap(f.memory), errors.Unwrap(f.file.Close()))
}

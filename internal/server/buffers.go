package server

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"syscall"

	pb "logitgate/proto/logitgate/v1"
	"logitgate/sampler"
	"logitgate/sampler/batch"
)

var errBadBuffer = errors.New("bad buffer")

var logitTypes = map[pb.LogitType]sampler.Type{
	pb.LogitType_LOGIT_TYPE_F32:  sampler.Float32,
	pb.LogitType_LOGIT_TYPE_F16:  sampler.Float16,
	pb.LogitType_LOGIT_TYPE_BF16: sampler.BFloat16,
}

// buffers are the logits that one stream has registered.
type buffers struct {
	device     sampler.Device
	hostDevice sampler.Device // for shared files
	folder     *os.Root
	vocabulary int
	byID       map[uint32]*buffer
	sorted     []uint32 // scratch
}

type buffer struct {
	logits sampler.Buffer
	rows   int
	shared *sharedFile // nil for GPU memory
}

func newBuffers(device, hostDevice sampler.Device, folder *os.Root, vocabulary int) buffers {
	return buffers{device: device, hostDevice: hostDevice, folder: folder, vocabulary: vocabulary, byID: map[uint32]*buffer{}}
}

// update releases and registers the buffers that the request names.
func (b *buffers) update(request *pb.StepRequest) error {
	for _, id := range request.ReleaseBuffers {
		b.release(id)
	}
	for _, description := range request.RegisterBuffers {
		b.release(description.Id)
		if len(b.byID) == maxBuffers || len(request.RegisterBuffers) > maxBuffers {
			return fmt.Errorf("%w: a stream may hold %d buffers", batch.ErrLimit, maxBuffers)
		}
		opened, err := b.open(description)
		if err != nil {
			return fmt.Errorf("%w %d: %w", errBadBuffer, description.Id, err)
		}
		b.byID[description.Id] = opened
	}
	return nil
}

func (b *buffers) open(d *pb.Buffer) (opened *buffer, err error) {
	spec := sampler.BufferSpec{
		CUDAHandle: d.GetCudaIpcHandle(), Offset: int64(d.Offset), Type: logitTypes[d.Type],
		Rows: int(d.Rows), Width: int(d.Width), Stride: int(cmp.Or(d.Stride, d.Width)),
	}
	opened = &buffer{rows: spec.Rows}
	device := b.device
	if name := d.GetSharedFile(); name != "" {
		if opened.shared, err = mapFile(b.folder, name); err != nil {
			return nil, err
		}
		spec.Host, device = opened.shared.memory, b.hostDevice
	}
	if opened.logits, err = device.Open(spec, b.vocabulary); err != nil {
		return nil, errors.Join(fmt.Errorf("on %s: %w", device.Name(), err), opened.shared.close())
	}
	return opened, nil
}

// use returns a buffer once it is sure to have a row of its own for each position.
func (b *buffers) use(id uint32, rows []uint32, positions int) (sampler.Buffer, error) {
	found := b.byID[id]
	if found == nil {
		return nil, fmt.Errorf("%w %d: it is not registered on this stream", errBadBuffer, id)
	}
	highest := positions - 1
	if len(rows) > 0 {
		b.sorted = append(b.sorted[:0], rows...)
		slices.Sort(b.sorted)
		highest = int(b.sorted[len(rows)-1])
		if len(slices.Compact(b.sorted)) < len(rows) {
			return nil, invalid("buffer_rows names a row twice")
		}
	}
	if highest >= found.rows {
		return nil, fmt.Errorf("%w %d: the step uses row %d, and it has %d rows", errBadBuffer, id, highest, found.rows)
	}
	return found.logits, found.shared.check()
}

func (b *buffers) release(id uint32) {
	if found := b.byID[id]; found != nil {
		delete(b.byID, id)
		if err := errors.Join(found.logits.Close(), found.shared.close()); err != nil {
			slog.Warn("releasing a buffer", "error", err)
		}
	}
}

func (b *buffers) releaseAll() {
	for id := range b.byID {
		b.release(id)
	}
}

// A sharedFile is a client's file, mapped whole. Its methods do nothing on nil.
type sharedFile struct {
	file   *os.File
	memory []byte
}

func mapFile(folder *os.Root, name string) (_ *sharedFile, err error) {
	file, err := folder.OpenFile(name, os.O_RDWR|syscall.O_NONBLOCK, 0) // a pipe must not block the open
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
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil, fmt.Errorf("%s is empty, or not a regular file", name)
	}
	memory, err := syscall.Mmap(int(file.Fd()), 0, int(info.Size()), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %s: %w", name, err)
	}
	return &sharedFile{file: file, memory: memory}, nil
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
	return errors.Join(syscall.Munmap(f.memory), f.file.Close())
}

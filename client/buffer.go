package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"unsafe"

	pb "logitgate/proto/logitgate/v1"
)

// The formats of logits.
const (
	Float32  = pb.LogitType_LOGIT_TYPE_F32
	Float16  = pb.LogitType_LOGIT_TYPE_F16
	BFloat16 = pb.LogitType_LOGIT_TYPE_BF16
)

// ErrWrongGPU refuses a buffer whose Layout.GPU is not the sidecar's.
var ErrWrongGPU = errors.New("the logits are not on the sidecar's GPU")

// A Layout describes a matrix of logits.
type Layout struct {
	Rows   uint32
	Width  uint32 // the logits in a row: at least the vocabulary's size
	Stride uint32 // the logits from the start of one row to the next; 0 means Width
	Offset uint64 // the bytes from the start of the allocation to the first logit
	Type   pb.LogitType
	// GPU says where a CUDA buffer lies: the UUID from cuDeviceGetUuid_v2, with or without "GPU-" before it.
	// If it is empty, RegisterCUDABuffer cannot compare it with the sidecar's GPU.
	GPU string
}

// rowStart returns the bytes from the start of the allocation to a row.
func (l Layout) rowStart(row int) int {
	return int(l.Offset) + row*int(max(l.Stride, l.Width))*l.logitSize()
}

func (l Layout) logitSize() int {
	if l.Type == Float32 {
		return 4
	}
	return 2
}

// A Buffer is a matrix of logits that the sidecar can reach.
type Buffer struct {
	stream *Stream
	id     uint32
	layout Layout
	shared []byte // the mapping, or nil for GPU memory
}

// NewSharedBuffer makes a buffer in memory that is shared with a sidecar that has the cpu device.
// Both processes must see the sidecar's shared folder at the same path.
func (s *Stream) NewSharedBuffer(ctx context.Context, layout Layout) (*Buffer, error) {
	if s.info.Remote {
		return nil, errors.New("logits cannot be shared over TCP: use the sidecar's Unix socket, or Masks")
	}
	file, err := os.CreateTemp(s.info.SharedFolder, "logits-")
	if err != nil {
		return nil, err
	}
	// The mappings outlive the file's name, so a crash leaves nothing behind.
	defer func() {
		_ = file.Close()
		_ = os.Remove(file.Name())
	}()

	size := layout.rowStart(int(layout.Rows))
	if err := errors.Join(file.Chmod(0o660), file.Truncate(int64(size))); err != nil {
		return nil, err
	}
	shared, err := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping %d rows of %d logits: %w", layout.Rows, layout.Width, err)
	}
	memory := &pb.Buffer_SharedFile{SharedFile: filepath.Base(file.Name())}
	buffer, err := s.register(ctx, layout, &pb.Buffer{Memory: memory})
	if err != nil {
		return nil, errors.Join(err, syscall.Munmap(shared))
	}
	buffer.shared = shared
	return buffer, nil
}

// RegisterCUDABuffer shares the caller's GPU memory with a sidecar that has the cuda device. The handle comes
// from cuIpcGetMemHandle. Keep the allocation until the buffer is released or the stream closed.
func (s *Stream) RegisterCUDABuffer(ctx context.Context, handle [64]byte, layout Layout) (*Buffer, error) {
	// The driver may open such a handle all the same, and every step would then cross the bus.
	if layout.GPU != "" && s.info.GpuUuid != "" && !sameGPU(layout.GPU, s.info.GpuUuid) {
		return nil, fmt.Errorf("%w: they are on %s, and it has %s; give it that GPU, with --gpu or CUDA_VISIBLE_DEVICES",
			ErrWrongGPU, layout.GPU, s.info.GpuUuid)
	}
	return s.register(ctx, layout, &pb.Buffer{Memory: &pb.Buffer_CudaIpcHandle{CudaIpcHandle: handle[:]}})
}

func sameGPU(a, b string) bool {
	return strings.EqualFold(strings.TrimPrefix(a, "GPU-"), strings.TrimPrefix(b, "GPU-"))
}

func (s *Stream) register(ctx context.Context, layout Layout, b *pb.Buffer) (*Buffer, error) {
	b.Id = uint32(s.newID())
	b.Rows = layout.Rows
	b.Width = layout.Width
	b.Stride = layout.Stride
	b.Offset = layout.Offset
	b.Type = layout.Type
	if _, err := s.roundTrip(ctx, &pb.StepRequest{RegisterBuffers: []*pb.Buffer{b}}); err != nil {
		return nil, err
	}
	buffer := &Buffer{stream: s, id: b.Id, layout: layout}
	s.buffers[buffer] = struct{}{}
	return buffer, nil
}

// Bytes returns the memory of one row of a shared buffer. It is valid until the buffer is released or the stream closed.
func (b *Buffer) Bytes(row int) []byte {
	size := int(b.layout.Width) * b.layout.logitSize()
	return b.shared[b.layout.rowStart(row):][:size:size]
}

// Floats is Bytes for a buffer of Float32 logits.
func (b *Buffer) Floats(row int) []float32 {
	memory := b.Bytes(row)
	return unsafe.Slice((*float32)(unsafe.Pointer(&memory[0])), len(memory)/4)
}

// Release makes the sidecar let go of the buffer, and frees its memory if it is a shared one.
func (b *Buffer) Release(ctx context.Context) error {
	_, err := b.stream.roundTrip(ctx, &pb.StepRequest{ReleaseBuffers: []uint32{b.id}})
	return errors.Join(err, b.free())
}

func (b *Buffer) free() error {
	delete(b.stream.buffers, b)
	shared := b.shared
	b.shared = nil
	if shared == nil {
		return nil
	}
	return syscall.Munmap(shared)
}

package driver

import (
	"runtime"
	"unsafe"
)

// A Module is a loaded fatbin.
type Module struct {
	handle uintptr
	image  []uint64 // a lazily loading driver may read it until the module is unloaded
}

// LoadModule loads a fatbin.
func LoadModule(fatbin string) (*Module, error) {
	// The driver reads the image's 64-bit fields in place, and embedded files have no alignment.
	m := &Module{image: make([]uint64, len(fatbin)/8+1)}
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&m.image[0])), len(fatbin)), fatbin)
	if err := cuModuleLoadData.call(uintptr(unsafe.Pointer(&m.handle)), uintptr(unsafe.Pointer(&m.image[0]))); err != nil {
		return nil, err
	}
	return m, nil
}

// Unload releases the module and its kernels.
func (m *Module) Unload() error {
	defer runtime.KeepAlive(m)
	return cuModuleUnload.call(m.handle)
}

// A Kernel is a function of a module that takes one struct.
type Kernel uintptr

// Kernel finds a kernel by its C name.
func (m *Module) Kernel(name string) (Kernel, error) {
	var kernel Kernel
	text := append([]byte(name), 0)
	err := cuModuleGetFunction.call(uintptr(unsafe.Pointer(&kernel)), m.handle, uintptr(unsafe.Pointer(&text[0])))
	return kernel, err
}

// A Stream runs work in order, apart from all other streams. It serves one goroutine at a time.
type Stream struct {
	handle     uintptr
	parameters *[1]unsafe.Pointer // on the heap, where nothing moves
}

// NewStream creates a stream.
func NewStream() (*Stream, error) {
	const nonBlocking = 1 // CU_STREAM_NON_BLOCKING
	s := &Stream{parameters: new([1]unsafe.Pointer)}
	if err := cuStreamCreate.call(uintptr(unsafe.Pointer(&s.handle)), nonBlocking); err != nil {
		return nil, err
	}
	return s, nil
}

// Upload queues a copy of the first bytes of from, which must not change until the stream has been waited for.
func (s *Stream) Upload(to Pointer, from Pinned, bytes int) error {
	return cuMemcpyHtoDAsync.callPlain([]uintptr{uintptr(to), from.host(), uintptr(bytes), s.handle})
}

// A Grid is the shape of a launch: X by Y blocks, each of Threads threads.
type Grid struct{ X, Y, Threads int }

// Launch queues a kernel. The driver copies the parameter before it returns.
func (s *Stream) Launch(kernel Kernel, grid Grid, parameter unsafe.Pointer) error {
	const sharedBytes, extra = 0, 0
	s.parameters[0] = parameter
	defer runtime.KeepAlive(s)
	return cuLaunchKernel.callPlain([]uintptr{
		uintptr(kernel), uintptr(grid.X), uintptr(grid.Y), 1, uintptr(grid.Threads), 1, 1,
		sharedBytes, s.handle, uintptr(unsafe.Pointer(s.parameters)), extra,
	})
}

// Wait returns once all queued work is done.
func (s *Stream) Wait() error { return cuStreamSynchronize.callPlain([]uintptr{s.handle}) }

// Close destroys the stream.
func (s *Stream) Close() error { return cuStreamDestroy.call(s.handle) }

// Package driver binds the CUDA driver API without cgo, so that one binary starts with or without a driver.
package driver

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// A function is an entry point that returns a CUresult.
type function struct {
	name    string
	address uintptr
}

var functions []*function

func declare(name string) *function {
	functions = append(functions, &function{name: name})
	return functions[len(functions)-1]
}

// The names are those that CUDA 12's cuda.h links to. Without its _v2, a name takes 32-bit sizes and pointers.
var (
	cuInit                    = declare("cuInit")
	cuGetErrorName            = declare("cuGetErrorName")
	cuGetErrorString          = declare("cuGetErrorString")
	cuDeviceGet               = declare("cuDeviceGet")
	cuDeviceGetName           = declare("cuDeviceGetName")
	cuDeviceGetUUID           = declare("cuDeviceGetUuid_v2")
	cuDeviceGetAttribute      = declare("cuDeviceGetAttribute")
	cuDevicePrimaryCtxRetain  = declare("cuDevicePrimaryCtxRetain")
	cuDevicePrimaryCtxRelease = declare("cuDevicePrimaryCtxRelease_v2")
	cuCtxPushCurrent          = declare("cuCtxPushCurrent_v2")
	cuCtxPopCurrent           = declare("cuCtxPopCurrent_v2")
	cuCtxSynchronize          = declare("cuCtxSynchronize")
	cuMemGetInfo              = declare("cuMemGetInfo_v2")
	cuMemAlloc                = declare("cuMemAlloc_v2")
	cuMemFree                 = declare("cuMemFree_v2")
	cuMemHostAlloc            = declare("cuMemHostAlloc")
	cuMemHostGetDevicePointer = declare("cuMemHostGetDevicePointer_v2")
	cuMemFreeHost             = declare("cuMemFreeHost")
	cuMemGetAddressRange      = declare("cuMemGetAddressRange_v2")
	cuMemsetD8                = declare("cuMemsetD8_v2")
	cuMemcpyHtoD              = declare("cuMemcpyHtoD_v2")
	cuMemcpyDtoH              = declare("cuMemcpyDtoH_v2")
	cuMemcpyHtoDAsync         = declare("cuMemcpyHtoDAsync_v2")
	cuIpcGetMemHandle         = declare("cuIpcGetMemHandle")
	cuIpcOpenMemHandle        = declare("cuIpcOpenMemHandle_v2")
	cuIpcCloseMemHandle       = declare("cuIpcCloseMemHandle")
	cuStreamCreate            = declare("cuStreamCreate")
	cuStreamDestroy           = declare("cuStreamDestroy_v2")
	cuStreamSynchronize       = declare("cuStreamSynchronize")
	cuModuleLoadData          = declare("cuModuleLoadData")
	cuModuleUnload            = declare("cuModuleUnload")
	cuModuleGetFunction       = declare("cuModuleGetFunction")
	cuLaunchKernel            = declare("cuLaunchKernel")
)

// openHandle is cuIpcOpenMemHandle. It takes a struct by value, which only a registered function can pass.
var openHandle func(*Pointer, handleWords, uint32) int32

var load = sync.OnceValue(func() error {
	library, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return fmt.Errorf("no NVIDIA driver: %w", err)
	}
	for _, f := range functions {
		f.address, err = purego.Dlsym(library, f.name)
		if err != nil {
			return fmt.Errorf("the NVIDIA driver is too old: %w", err)
		}
	}
	purego.RegisterFunc(&openHandle, cuIpcOpenMemHandle.address)
	return cuInit.call(0)
})

// call takes Go pointers as uintptr(unsafe.Pointer(p)), written in the argument list: the directive keeps
// them alive and in place. It also allocates the list, so a step's calls go through callPlain.
//
//go:uintptrescapes
func (f *function) call(args ...uintptr) error { return f.callPlain(args) }

// argumentLists spare each call the allocation of a list, which purego wants on the heap.
var argumentLists = sync.Pool{New: func() any { return new([]uintptr) }}

// callPlain is for arguments that point to no Go memory, or to heap memory that the caller keeps alive.
func (f *function) callPlain(args []uintptr) error {
	list := argumentLists.Get().(*[]uintptr)
	*list = append((*list)[:0], args...)
	result, _, _ := purego.SyscallN(f.address, *list...)
	argumentLists.Put(list)
	return f.check(int32(result))
}

// ErrOutOfMemory is CUDA_ERROR_OUT_OF_MEMORY. An allocation that fails with it leaves the context sound.
var ErrOutOfMemory = errors.New("out of memory (CUDA_ERROR_OUT_OF_MEMORY)")

func (f *function) check(result int32) error {
	const success, outOfMemory = 0, 2
	switch result {
	case success:
		return nil
	case outOfMemory:
		return fmt.Errorf("%s: %w", f.name, ErrOutOfMemory)
	}
	name := cuGetErrorName.describe(result)
	if name == "" {
		return fmt.Errorf("%s: CUDA error %d", f.name, result)
	}
	return fmt.Errorf("%s: %s (%s)", f.name, cuGetErrorString.describe(result), name)
}

func (f *function) describe(result int32) string {
	var text *byte
	_, _, _ = purego.SyscallN(f.address, uintptr(result), uintptr(unsafe.Pointer(&text)))
	return unix.BytePtrToString(text)
}

// A GPU is what the driver tells of one without a context.
type GPU struct {
	Name            string
	UUID            string // "GPU-" and five groups of hex digits. Unlike an ordinal, it is the same in every process
	Multiprocessors int

	device int32
}

// Find loads the driver, and returns the visible GPU with the given ordinal.
func Find(ordinal int) (*GPU, error) {
	if err := load(); err != nil {
		return nil, err
	}
	if ordinal != int(int32(ordinal)) {
		return nil, fmt.Errorf("no GPU has the ordinal %d", ordinal)
	}
	g := new(GPU)
	if err := cuDeviceGet.call(uintptr(unsafe.Pointer(&g.device)), uintptr(ordinal)); err != nil {
		return nil, err
	}
	var name [256]byte
	if err := cuDeviceGetName.call(uintptr(unsafe.Pointer(&name)), uintptr(len(name)), uintptr(g.device)); err != nil {
		return nil, err
	}
	var id [16]byte
	if err := cuDeviceGetUUID.call(uintptr(unsafe.Pointer(&id)), uintptr(g.device)); err != nil {
		return nil, err
	}
	const multiprocessorCount = 16 // CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
	var count int32
	if err := cuDeviceGetAttribute.call(uintptr(unsafe.Pointer(&count)), multiprocessorCount, uintptr(g.device)); err != nil {
		return nil, err
	}
	g.Name = unix.ByteSliceToString(name[:])
	g.UUID = fmt.Sprintf("GPU-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	g.Multiprocessors = int(count)
	return g, nil
}

// A Context is a GPU's primary context. The package's other calls work only inside its Do.
type Context struct {
	*GPU
	handle uintptr
}

// Open retains the primary context, which takes some of the GPU's memory.
func (g *GPU) Open() (*Context, error) {
	c := &Context{GPU: g}
	if err := cuDevicePrimaryCtxRetain.call(uintptr(unsafe.Pointer(&c.handle)), uintptr(g.device)); err != nil {
		return nil, err
	}
	return c, nil
}

// Open finds a GPU, and opens it.
func Open(ordinal int) (*Context, error) {
	g, err := Find(ordinal)
	if err != nil {
		return nil, err
	}
	return g.Open()
}

// Do runs work with the context current. That is a property of the OS thread, so the goroutine
// stays on its thread meanwhile, and leaves it as it was for any other CUDA user in the process.
func (c *Context) Do(work func() error) (err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := cuCtxPushCurrent.callPlain([]uintptr{c.handle}); err != nil {
		return err
	}
	defer func() {
		if popErr := cuCtxPopCurrent.callPlain([]uintptr{0}); err == nil {
			err = popErr
		}
	}()
	return work()
}

// Close releases the context, and with its last user all that it owns.
func (c *Context) Close() error { return cuDevicePrimaryCtxRelease.call(uintptr(c.device)) }

// Synchronize waits for all work in the context.
func Synchronize() error { return cuCtxSynchronize.call() }

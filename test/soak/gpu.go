package main

import (
	"cmp"
	"fmt"
	"runtime"
	"sync"

	"github.com/ebitengine/purego"
)

// gpuMemory is an allocation of the emulated driver, whose device pointers the host can use as they are.
type gpuMemory struct {
	first  *byte
	handle [64]byte
}

// A driver holds the few calls of the CUDA driver that an engine needs for its logits.
type driver struct {
	context uintptr
	push    func(context uintptr) int32
	pop     func(context *uintptr) int32
	alloc   func(first **byte, bytes int) int32
	export  func(handle *byte, first *byte) int32
	free    func(first *byte) int32
}

var loadDriver = sync.OnceValues(func() (*driver, error) {
	library, err := purego.Dlopen("libcuda.so.1", purego.RTLD_NOW)
	if err == nil {
		_, err = purego.Dlsym(library, "emulatorCountCalls") // which a real driver lacks
	}
	if err != nil {
		return nil, fmt.Errorf("the emulated driver must be first in LD_LIBRARY_PATH: %w", err)
	}
	var (
		d          driver
		initialize func(flags uint32) int32
		retain     func(context *uintptr, device int32) int32
	)
	for name, function := range map[string]any{
		"cuInit": &initialize, "cuDevicePrimaryCtxRetain": &retain, "cuCtxPushCurrent_v2": &d.push, "cuCtxPopCurrent_v2": &d.pop,
		"cuMemAlloc_v2": &d.alloc, "cuIpcGetMemHandle": &d.export, "cuMemFree_v2": &d.free,
	} {
		purego.RegisterLibFunc(function, library, name)
	}
	return &d, cudaError(initialize(0), retain(&d.context, 0))
})

func cudaError(results ...int32) error {
	if result := cmp.Or(results...); result != 0 {
		return fmt.Errorf("CUDA error %d", result)
	}
	return nil
}

// inContext runs work with the CUDA context current. That is a property of a thread, so it keeps to one.
func inContext(work func(*driver) int32) error {
	d, err := loadDriver()
	if err != nil {
		return err
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return cudaError(d.push(d.context), work(d), d.pop(nil))
}

func allocateOnGPU(bytes int) (*gpuMemory, error) {
	m := new(gpuMemory)
	return m, inContext(func(d *driver) int32 { return cmp.Or(d.alloc(&m.first, bytes), d.export(&m.handle[0], m.first)) })
}

// free does nothing on nil.
func (m *gpuMemory) free() error {
	if m == nil {
		return nil
	}
	return inContext(func(d *driver) int32 { return d.free(m.first) })
}

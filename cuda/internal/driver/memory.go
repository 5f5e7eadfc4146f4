package driver

import (
	"encoding/binary"
	"errors"
	"unsafe"
)

// A Pointer is an address on the GPU.
type Pointer uint64

// FreeMemory returns the bytes that no process on the GPU has taken.
func FreeMemory() (int64, error) {
	var free, total int64
	err := cuMemGetInfo.call(uintptr(unsafe.Pointer(&free)), uintptr(unsafe.Pointer(&total)))
	return free, err
}

// Alloc returns uninitialised GPU memory, aligned to 256 bytes.
func Alloc(bytes int) (Pointer, error) {
	var p Pointer
	err := cuMemAlloc.call(uintptr(unsafe.Pointer(&p)), uintptr(bytes))
	return p, err
}

// Free releases what Alloc returned. Freeing zero does nothing.
func (p Pointer) Free() error {
	if p == 0 {
		return nil
	}
	return cuMemFree.call(uintptr(p))
}

// Write copies data to p, and waits for it to arrive: the copy alone returns once the data is staged.
func (p Pointer) Write(data []byte) error {
	if err := cuMemcpyHtoD.call(uintptr(p), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data))); err != nil {
		return err
	}
	return Synchronize()
}

// Clear zeroes the bytes at p, and waits for that.
func (p Pointer) Clear(bytes int) error {
	if err := cuMemsetD8.call(uintptr(p), 0, uintptr(bytes)); err != nil {
		return err
	}
	return Synchronize()
}

// Read fills data from p.
func (p Pointer) Read(data []byte) error {
	return cuMemcpyDtoH.call(uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(p), uintptr(len(data)))
}

// Pinned is page-locked host memory, which the GPU can copy from and kernels can write to.
type Pinned struct {
	Bytes  []byte
	Device Pointer // the address for kernels
}

// AllocPinned returns uninitialised pinned memory.
func AllocPinned(bytes int) (Pinned, error) {
	const deviceMap = 2 // CU_MEMHOSTALLOC_DEVICEMAP
	var host *byte
	if err := cuMemHostAlloc.call(uintptr(unsafe.Pointer(&host)), uintptr(bytes), deviceMap); err != nil {
		return Pinned{}, err
	}
	p := Pinned{Bytes: unsafe.Slice(host, bytes)}
	if err := cuMemHostGetDevicePointer.call(uintptr(unsafe.Pointer(&p.Device)), p.host(), 0); err != nil {
		return Pinned{}, errors.Join(err, p.Free())
	}
	return p, nil
}

func (p Pinned) host() uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(p.Bytes))) }

// Free releases the memory. Freeing the zero value does nothing.
func (p Pinned) Free() error {
	if p.Bytes == nil {
		return nil
	}
	return cuMemFreeHost.call(p.host())
}

// A Handle is a CUipcMemHandle: it names a whole allocation to other processes.
type Handle [64]byte

// handleWords is a Handle as a C argument. Whole words go on the stack, or by reference, as its 64 chars would.
type handleWords struct{ W0, W1, W2, W3, W4, W5, W6, W7 uint64 }

// Export returns the handle of the allocation that starts at p.
func (p Pointer) Export() (Handle, error) {
	var handle Handle
	err := cuIpcGetMemHandle.call(uintptr(unsafe.Pointer(&handle)), uintptr(p))
	return handle, err
}

// Import maps another process's allocation, and returns it with the size that the driver knows it to have.
// The driver counts the imports of a handle, and each needs its own Unmap.
func Import(handle Handle) (p Pointer, bytes int64, err error) {
	const lazyEnablePeerAccess = 1 // the only flag, and it is required
	var words handleWords
	if _, err := binary.Decode(handle[:], binary.NativeEndian, &words); err != nil {
		return 0, 0, err
	}
	if err := cuIpcOpenMemHandle.check(openHandle(&p, words, lazyEnablePeerAccess)); err != nil {
		return 0, 0, err
	}
	// A small allocation shares a block with others, so p need not be the base of the mapping.
	var base Pointer
	if err := cuMemGetAddressRange.call(uintptr(unsafe.Pointer(&base)), uintptr(unsafe.Pointer(&bytes)), uintptr(p)); err != nil {
		return 0, 0, errors.Join(err, p.Unmap())
	}
	return p, bytes - int64(p-base), nil
}

// Unmap undoes one Import.
func (p Pointer) Unmap() error { return cuIpcCloseMemHandle.call(uintptr(p)) }

// Package cuda masks and samples logits on an NVIDIA GPU, in memory that another process owns.
// It needs no CUDA toolkit: the kernels are embedded, and the driver is loaded by Open or Find.
//
// A call of Sample or Mask is one upload, one or two kernels, and one wait:
//
//   - The rows, their adjustments and the masks that the GPU lacks are gathered in a staging area (memory.go), and go up
//     in one copy. Other masks are already there, in the buffer's own tables (table.go) or among those that warm-up has
//     preloaded (preload.go).
//   - For Mask, maskRows writes -inf over the blocked logits.
//   - For Sample, scanRows sums up each tile of 1,024 logits, and drawRows filters and draws from those summaries. A row
//     whose mask is a short list of tokens skips the scan, unless it asks for the removed mass. The results land in
//     pinned host memory, where collect checks each token against its mask (sample.go).
//
// The kernels are in the folder kernels, and layout.go mirrors the structs that they take.
package cuda

import (
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"logitgate/cuda/internal/driver"
	"logitgate/sampler"
)

//go:embed kernels.fatbin
var fatbin string

var errClosed = errors.New("the device is closed")

type device struct {
	gpu *driver.GPU

	changing sync.Mutex // one start, Preload or Close at a time
	closed   bool
	started  atomic.Bool // the context and the kernels are there

	context                      *driver.Context
	module                       *driver.Module
	maskRows, scanRows, drawRows driver.Kernel
	fault                        atomic.Pointer[error] // the first CUDA error of any step
	preloaded                    preloaded
	counts                       slotCounts
}

// Open returns the GPU with the given ordinal among those that CUDA_VISIBLE_DEVICES shows; 0 is the first.
// Without a driver or such a GPU, the error says which is missing.
func Open(ordinal int) (sampler.Device, error) {
	d, err := find(ordinal)
	if err != nil {
		return nil, err
	}
	if err := d.start(); err != nil {
		return nil, err
	}
	return d, nil
}

// Find is Open for a GPU that may never be used. It makes no CUDA context, and so takes none of the GPU's
// memory, until its first buffer is opened. Preloaded masks wait for that too.
func Find(ordinal int) (sampler.Device, error) {
	d, err := find(ordinal)
	if err != nil {
		return nil, err
	}
	return d, nil
}

func find(ordinal int) (*device, error) {
	gpu, err := driver.Find(ordinal)
	if err != nil {
		return nil, fmt.Errorf("opening GPU %d: %w", ordinal, err)
	}
	return &device{gpu: gpu}, nil
}

// start opens the context, unless it is open. A failure leaves nothing behind, and the next call tries again.
func (d *device) start() error {
	if d.started.Load() {
		return nil
	}
	d.changing.Lock()
	defer d.changing.Unlock()
	if d.closed {
		return errClosed
	}
	if d.started.Load() {
		return nil
	}
	context, err := d.gpu.Open()
	if err != nil {
		return fmt.Errorf("opening a CUDA context on %s: %w", d.gpu.Name, err)
	}
	if err := context.Do(d.loadKernels); err != nil {
		return errors.Join(fmt.Errorf("loading the kernels on %s: %w", d.gpu.Name, err), context.Close())
	}
	d.context = context
	if err := context.Do(d.preloaded.update); err != nil {
		slog.Warn("warm masks could not be put on the GPU, so steps will upload them", "error", err)
	}
	d.started.Store(true)
	return nil
}

func (d *device) loadKernels() (err error) {
	d.module, err = driver.LoadModule(fatbin)
	if err != nil {
		return err
	}
	for name, kernel := range map[string]*driver.Kernel{"maskRows": &d.maskRows, "scanRows": &d.scanRows, "drawRows": &d.drawRows} {
		*kernel, err = d.module.Kernel(name)
		if err != nil {
			return errors.Join(err, d.module.Unload())
		}
	}
	return nil
}

func (d *device) Name() string { return "cuda (" + d.gpu.Name + ")" }

// UUID implements sampler.GPU.
func (d *device) UUID() string { return d.gpu.UUID }

func (d *device) Open(spec sampler.BufferSpec, vocabulary int) (sampler.Buffer, error) {
	switch size := len(spec.CUDAHandle); {
	case size == 0 && len(spec.Host) > 0:
		return nil, fmt.Errorf("%w: the logits are in host memory, and the device is %s", sampler.ErrWrongDevice, d.Name())
	case size != len(driver.Handle{}):
		return nil, fmt.Errorf("a CUDA IPC handle has %d bytes, not %d", len(driver.Handle{}), size)
	}
	if fault := d.fault.Load(); fault != nil {
		return nil, *fault
	}
	// A bad handle or a full GPU is the caller's problem, and no fault of the device.
	if err := d.start(); err != nil {
		return nil, err
	}
	b := &buffer{device: d, spec: spec, vocabulary: vocabulary}
	if err := d.context.Do(b.open); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// run does a step's work. After any error in it the device takes no more: most CUDA errors spoil
// the whole context, and after the rest nobody knows what the slot tables hold.
func (d *device) run(work func() error) error {
	if fault := d.fault.Load(); fault != nil {
		return *fault
	}
	d.preloaded.inUse.RLock()
	defer d.preloaded.inUse.RUnlock()
	err := d.context.Do(work)
	if err == nil {
		return nil
	}
	fault := fmt.Errorf("%w: %w", sampler.ErrDeviceFault, err)
	d.fault.CompareAndSwap(nil, &fault)
	return fault
}

func (d *device) Close() error {
	d.changing.Lock()
	defer d.changing.Unlock()
	d.closed = true
	if !d.started.Swap(false) {
		return nil
	}
	return errors.Join(d.context.Do(d.preloaded.reset), d.context.Do(d.module.Unload), d.context.Close())
}

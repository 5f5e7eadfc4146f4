// Package cuda masks and samples logits on an NVIDIA GPU, in memory that another process owns.
// It needs no CUDA toolkit: the kernels are embedded, and the driver is loaded by Open.
package cuda

import (
	_ "embed"
	"errors"
	"fmt"
	"sync/atomic"

	"logitgate/cuda/internal/driver"
	"logitgate/sampler"
)

//go:embed kernels.fatbin
var fatbin string

type device struct {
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
	context, err := driver.Open(ordinal)
	if err != nil {
		return nil, fmt.Errorf("opening GPU %d: %w", ordinal, err)
	}
	d := &device{context: context}
	if err := context.Do(d.loadKernels); err != nil {
		return nil, errors.Join(fmt.Errorf("loading the kernels on %s: %w", context.Name, err), context.Close())
	}
	return d, nil
}

func (d *device) loadKernels() (err error) {
	if d.module, err = driver.LoadModule(fatbin); err != nil {
		return err
	}
	for name, kernel := range map[string]*driver.Kernel{"maskRows": &d.maskRows, "scanRows": &d.scanRows, "drawRows": &d.drawRows} {
		if *kernel, err = d.module.Kernel(name); err != nil {
			return errors.Join(err, d.module.Unload())
		}
	}
	return nil
}

func (d *device) Name() string { return "cuda (" + d.context.Name + ")" }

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
	d.preloaded.changing.Lock()
	defer d.preloaded.changing.Unlock()
	d.preloaded.closed = true
	return errors.Join(d.context.Do(d.preloaded.reset), d.context.Do(d.module.Unload), d.context.Close())
}

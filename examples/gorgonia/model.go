package main

// #include <cuda.h>
import "C"

import (
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"unsafe"

	"gorgonia.org/cu"
)

// A model stands in for a network. Its logits are noise, so all the structure of the output comes from the sidecar.
type model struct {
	context cu.CUContext
	logits  cu.DevicePtr
	handle  [64]byte // names the logits to the sidecar
	width   int
	random  *rand.Rand
}

func newModel(rows, width int) (*model, error) {
	device, err := cu.GetDevice(0)
	if err != nil {
		return nil, err
	}
	m := &model{width: width, random: rand.New(rand.NewPCG(1, 1))}
	m.context, err = device.MakeContext(cu.SchedAuto)
	if err != nil {
		return nil, err
	}
	// The driver packs small allocations into blocks of 2 MiB, and a handle would expose the whole block.
	const block = 2 << 20
	blocks := (4*rows*width + block - 1) / block
	m.logits, err = cu.MemAlloc(int64(blocks * block))
	if err != nil {
		return nil, errors.Join(err, m.context.Destroy())
	}
	// gorgonia.org/cu has no IPC calls.
	status := C.cuIpcGetMemHandle((*C.CUipcMemHandle)(unsafe.Pointer(&m.handle[0])), C.CUdeviceptr(m.logits))
	if status != C.CUDA_SUCCESS {
		return nil, errors.Join(fmt.Errorf("cuIpcGetMemHandle: CUDA error %d", status), m.context.Destroy())
	}
	return m, nil
}

// forward writes the logits of the first rows.
func (m *model) forward(rows int) error {
	values := make([]float32, rows*m.width)
	for i := range values {
		values[i] = float32(2 * m.random.NormFloat64())
	}
	if err := cu.MemcpyHtoD(m.logits, unsafe.Pointer(&values[0]), int64(4*len(values))); err != nil {
		return err
	}
	return cu.Synchronize() // the sidecar's kernels are not ordered after this process's work
}

// close destroys the context, and the logits with it.
func (m *model) close() {
	if err := m.context.Destroy(); err != nil {
		log.Print(err)
	}
}

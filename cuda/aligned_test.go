package cuda

import (
	"testing"

	"logitgate/cuda/internal/drivertest"
	"logitgate/internal/testkit/alignedtest"
	"logitgate/sampler"
)

func TestAlignedSamplingConverges(t *testing.T) {
	alignedtest.Run(t, openGPU(t), func(t *testing.T, content []byte) sampler.BufferSpec {
		allocation := drivertest.Allocate(t, content)
		return sampler.BufferSpec{CUDAHandle: allocation.Handle[:]}
	})
}

package batch_test

import (
	"testing"

	"logitgate/internal/testkit/alignedtest"
	"logitgate/sampler"
)

func TestAlignedSamplingConverges(t *testing.T) {
	alignedtest.Run(t, sampler.NewCPU(), func(_ *testing.T, content []byte) sampler.BufferSpec {
		return sampler.BufferSpec{Host: content}
	})
}

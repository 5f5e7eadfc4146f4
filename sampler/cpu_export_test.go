package sampler

import "logitgate/sampler/internal/vector"

// CPUs returns a CPU device for each instruction set that this processor has, the one that NewCPU picks first.
func CPUs() []Device {
	var devices []Device
	for _, kernels := range vector.Available() {
		devices = append(devices, newCPU(kernels))
	}
	return devices
}

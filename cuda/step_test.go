package cuda

import (
	"errors"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"logitgate/cuda/internal/drivertest"
	"logitgate/sampler"
)

const (
	outOfMemory    = 2
	illegalAddress = 700
)

// raceDetector reports whether it is on. It empties pools at random.
func raceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func TestCostOfAStep(t *testing.T) {
	const size = 5000
	random := rand.New(rand.NewPCG(4, 4))
	b := newLogits(t, sampler.BFloat16, 2, size, 2, 3).open(t, openGPU(t)).(*buffer)
	rows := []sampler.Row{
		{Index: 0, Mask: randomMask(random, size, 0.01), Temperature: 1, TopP: 0.9},
		{Index: 1, Mask: randomMask(random, size, 0.9), Temperature: 1, TopK: 9, Logprobs: true, Alternatives: 2, Removed: true},
	}
	results := make([]sampler.Result, len(rows))
	for _, c := range []struct {
		name     string
		step     func() error
		launches int
	}{
		{"sparse rows", func() error { return b.Sample(rows[:1], results[:1]) }, 1},
		{"mixed rows", func() error { return b.Sample(rows, results) }, 2},
		{"mask", func() error { return b.Mask(rows) }, 1},
	} {
		step := func() {
			if err := c.step(); err != nil {
				t.Fatal(err)
			}
		}
		for function, want := range map[string]int{
			"cuLaunchKernel": c.launches, "cuMemcpyHtoDAsync_v2": 1, "cuStreamSynchronize": 1, "cuMemAlloc_v2": 0, "cuMemHostAlloc": 0,
		} {
			before := drivertest.Calls(t, function)
			step()
			if got := drivertest.Calls(t, function) - before; got != want {
				t.Errorf("%s: %d calls of %s, want %d", c.name, got, function, want)
			}
		}
		if b.staging.used != sizeOf[kernelRow](b.rows) {
			t.Errorf("%s: a step with known masks uploads %d bytes for %d rows", c.name, b.staging.used, b.rows)
		}
		if allocations := testing.AllocsPerRun(10, step); allocations > 0 && !raceDetector() {
			t.Errorf("%s: %v allocations", c.name, allocations)
		}
	}
}

func TestACUDAErrorIsADeviceFault(t *testing.T) {
	for _, c := range []struct {
		function          string
		goodCalls, result int
	}{
		{"cuCtxPushCurrent_v2", 0, outOfMemory},
		{"cuMemHostAlloc", 0, illegalAddress},
		{"cuMemcpyHtoDAsync_v2", 0, outOfMemory},
		{"cuLaunchKernel", 0, outOfMemory},
		{"cuLaunchKernel", 1, outOfMemory},
		{"cuStreamSynchronize", 0, illegalAddress},
	} {
		t.Run(c.function, func(t *testing.T) {
			device := openGPU(t)
			l := newLogits(t, sampler.Float32, 1, 100, 1, 0)
			b, other := l.open(t, device), l.open(t, device)
			rows, results := make([]sampler.Row, 9), make([]sampler.Result, 9)
			if err := b.Sample(rows[:1], results[:1]); err != nil {
				t.Fatal(err)
			}
			drivertest.PlanFault(t, c.function, c.goodCalls, c.result)
			err := b.Sample(rows, results)
			if !errors.Is(err, sampler.ErrDeviceFault) || !strings.Contains(err.Error(), c.function) {
				t.Errorf("got %v, want a device fault that names the call", err)
			}
			for _, result := range results {
				if result.Token != -1 {
					t.Errorf("a failed step gave token %d", result.Token)
				}
			}
			_, openErr := device.Open(l.spec, l.spec.Width)
			if maskErr := other.Mask(rows[:1]); !errors.Is(maskErr, sampler.ErrDeviceFault) || !errors.Is(openErr, sampler.ErrDeviceFault) {
				t.Errorf("after a fault, Mask gave %v and Open %v", maskErr, openErr)
			}
		})
	}
}

// A launch that says it succeeded but ran nothing must not pass off the last step's token.
func TestALostLaunchYieldsNoToken(t *testing.T) {
	b := newLogits(t, sampler.Float32, 1, 100, 1, 0).open(t, openGPU(t)).(*buffer)
	rows, results := make([]sampler.Row, 1), make([]sampler.Result, 1)
	if err := b.Sample(rows, results); err != nil {
		t.Fatal(err)
	}
	err := b.device.run(func() error { return errors.Join(b.stageSample(rows), b.collect(rows, results)) })
	if !errors.Is(err, sampler.ErrDeviceFault) || results[0].Token != -1 {
		t.Errorf("got token %d and error %v", results[0].Token, err)
	}
}

func TestAFullGPURefusesOnlyThatBuffer(t *testing.T) {
	device := openGPU(t)
	l := newLogits(t, sampler.Float32, 1, 100, 1, 0)
	held := func() int {
		return drivertest.Calls(t, "cuMemAlloc_v2") - drivertest.Calls(t, "cuMemFree_v2") +
			drivertest.Calls(t, "cuMemHostAlloc") - drivertest.Calls(t, "cuMemFreeHost") +
			drivertest.Calls(t, "cuStreamCreate") - drivertest.Calls(t, "cuStreamDestroy_v2") +
			drivertest.Calls(t, "cuIpcOpenMemHandle_v2") - drivertest.Calls(t, "cuIpcCloseMemHandle")
	}
	for goodCalls := range 4 {
		before := held()
		drivertest.PlanFault(t, "cuMemAlloc_v2", goodCalls, outOfMemory)
		_, err := device.Open(l.spec, l.spec.Width)
		if err == nil || errors.Is(err, sampler.ErrDeviceFault) || !strings.Contains(err.Error(), "OUT_OF_MEMORY") {
			t.Errorf("got %v, want a refusal for lack of memory", err)
		}
		if leaked := held() - before - 1; leaked != 0 { // the failed call is counted, and holds nothing
			t.Errorf("a refused buffer left %d things behind", leaked)
		}
	}
	expectSameDraws(t, l.open(t, device), l.openOnCPU(t), make([]sampler.Row, 1))
}

// Receipts and aligned sampling ask for more rows than the buffer has, so the scratch memory must grow.
func TestAStepThatFindsNoMemoryRunsInParts(t *testing.T) {
	const size = 3000
	device := openGPU(t)
	l := newLogits(t, sampler.Float32, 1, size, 1, 0)
	rows, _ := maskedRows(9, size)
	for i := range rows {
		rows[i].Index = 0
	}
	for _, function := range []string{"cuMemAlloc_v2", "cuMemHostAlloc"} {
		for goodCalls := range 2 {
			gpu := l.open(t, device)
			launches := drivertest.Calls(t, "cuStreamSynchronize")
			drivertest.PlanFault(t, function, goodCalls, outOfMemory)
			expectSameDraws(t, gpu, l.openOnCPU(t), rows)
			if parts := drivertest.Calls(t, "cuStreamSynchronize") - launches; parts != 2 {
				t.Errorf("after %d calls of %s, the step ran in %d parts", goodCalls, function, parts)
			}
		}
	}
}

func TestARowThatFindsNoMemoryFailsAlone(t *testing.T) {
	const size = 3000
	l := newLogits(t, sampler.Float32, 1, size, 1, 0)
	gpu, cpu := l.open(t, openGPU(t)), l.openOnCPU(t)
	biased, results := make([]sampler.Row, 1), make([]sampler.Result, 1)
	for token := range int32(size) {
		biased[0].Adjustments = append(biased[0].Adjustments, sampler.Adjustment{Token: token, Bias: float32(token % 7), Repetition: 1})
	}
	drivertest.PlanFault(t, "cuMemAlloc_v2", 0, outOfMemory)
	err := gpu.Sample(biased, results)
	if err != nil || results[0].Token != -1 || !errors.Is(results[0].Err, sampler.ErrNoMemory) {
		t.Errorf("got %+v and error %v", results[0], err)
	}

	// The buffer has kept its memory, so other steps go on while the GPU stays full.
	allocations := drivertest.Calls(t, "cuMemAlloc_v2")
	expectSameDraws(t, gpu, cpu, make([]sampler.Row, 1))
	if err := gpu.Mask(make([]sampler.Row, 1)); err != nil || drivertest.Calls(t, "cuMemAlloc_v2") != allocations {
		t.Errorf("the next steps asked for memory, or gave %v", err)
	}
	expectSameDraws(t, gpu, cpu, biased)
}

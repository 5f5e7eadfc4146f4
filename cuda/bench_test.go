package cuda

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"logitgate/cuda/internal/drivertest"
	"logitgate/mask"
	"logitgate/sampler"
)

// bundle/peers.py times the peers on inputs of the same shape, under the same names.
const benchVocabulary = 128256

var benchBatches = []int{1, 64, 256}

// BenchmarkCall times whole calls: staging, the upload, the kernels and the wait.
func BenchmarkCall(b *testing.B) {
	eachCase(b, func(b *testing.B, _ *buffer, call, _ func() error) {
		for b.Loop() {
			if err := call(); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkKernels times a step's kernels alone, launched back to back with one wait at the end.
func BenchmarkKernels(b *testing.B) {
	eachCase(b, func(b *testing.B, gpu *buffer, _, launch func() error) {
		b.ResetTimer()
		err := gpu.device.run(func() (err error) {
			for i := 0; i < b.N && err == nil; i++ {
				err = launch()
			}
			return errors.Join(err, gpu.stream.Wait())
		})
		b.StopTimer()
		if err != nil {
			b.Fatal(err)
		}
	})
}

func eachCase(b *testing.B, measure func(b *testing.B, gpu *buffer, call, launch func() error)) {
	device := openGPU(b)
	random := rand.New(rand.NewPCG(5, 5))
	for _, batch := range benchBatches {
		if testing.Short() && batch > 1 {
			break
		}
		for _, allowed := range []struct {
			name  string
			share float64
		}{{"sparse", 0.002}, {"half", 0.5}, {"dense", 0.96}} {
			masks := make([]*mask.Mask, batch)
			for i := range masks {
				masks[i] = randomMask(random, benchVocabulary, allowed.share)
			}
			gpu := newLogits(b, sampler.BFloat16, batch, benchVocabulary, 2, 12).open(b, device).(*buffer)
			for _, job := range []struct {
				name string
				row  sampler.Row
			}{
				{"top-p", sampler.Row{Temperature: 0.8, TopP: 0.9}},
				{"top-k-top-p", sampler.Row{Temperature: 0.8, TopK: 50, TopP: 0.9}},
				{"mask", sampler.Row{}}, // last, since it changes the logits
			} {
				rows, results := make([]sampler.Row, batch), make([]sampler.Result, batch)
				call, launch := func() error {
					for i := range rows {
						rows[i].Position++
					}
					return gpu.Sample(rows, results)
				}, gpu.launchSample
				if job.name == "mask" {
					call, launch = func() error { return gpu.Mask(rows) }, gpu.launchMask
				}
				for i := range rows {
					rows[i] = job.row
					rows[i].Index, rows[i].Mask, rows[i].Seed = i, masks[i], uint64(i)
				}
				b.Run(fmt.Sprintf("%s/%s/batch=%d", job.name, allowed.name, batch), func(b *testing.B) {
					// The first call brings the masks, and the second finds them in their slots.
					if err := errors.Join(call(), call()); err != nil {
						b.Fatal(err)
					}
					measure(b, gpu, call, launch)
				})
			}
		}
	}
}

// BenchmarkMemory reports the GPU memory of the sidecar's context, and of one buffer of 256 rows.
// The owner process reads the GPU's free memory, so nothing else may allocate meanwhile.
func BenchmarkMemory(b *testing.B) {
	l := newLogits(b, sampler.BFloat16, 256, benchVocabulary, 2, 0)
	before := drivertest.FreeMemory(b)
	device := openGPU(b)
	withContext := drivertest.FreeMemory(b)
	gpu := l.open(b, device)
	if err := errors.Join(gpu.Sample(make([]sampler.Row, 1), make([]sampler.Result, 1)), gpu.Mask(make([]sampler.Row, 1))); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(before-withContext)/(1<<20), "context-MiB")
	b.ReportMetric(float64(withContext-drivertest.FreeMemory(b))/(1<<20), "buffer-MiB")
}

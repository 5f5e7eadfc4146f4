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

// BenchmarkKernels times a step's kernels alone, launched back to back with few waits.
func BenchmarkKernels(b *testing.B) {
	const launchesPerKey = 64
	eachCase(b, func(b *testing.B, gpu *buffer, call, launch func() error) {
		b.ResetTimer()
		for left := b.N; left > 0; left -= launchesPerKey {
			// A draw's time depends on its random key, and only a call stages the next.
			b.StopTimer()
			if err := call(); err != nil {
				b.Fatal(err)
			}
			b.StartTimer()
			err := gpu.device.run(func() (err error) {
				for i := 0; i < min(left, launchesPerKey) && err == nil; i++ {
					err = launch()
				}
				return errors.Join(err, gpu.stream.Wait())
			})
			if err != nil {
				b.Fatal(err)
			}
		}
	})
}

// A measurer times a job on a buffer. call takes a whole step, and launch repeats the last one's kernels.
type measurer func(b *testing.B, gpu *buffer, call, launch func() error)

func eachCase(b *testing.B, measure measurer) {
	device := openGPU(b)
	random := rand.New(rand.NewPCG(5, 5))
	topP := sampler.Row{Temperature: 0.8, TopP: 0.9}
	topKTopP := sampler.Row{Temperature: 0.8, TopK: 50, TopP: 0.9}
	for _, batch := range benchBatches {
		if testing.Short() && batch > 1 {
			break
		}
		// Flat logits are the draw's worst case: no group's peak rules it out.
		flat := newLogits(b, sampler.BFloat16, batch, benchVocabulary, 1, 0).open(b, device).(*buffer)
		for _, allowed := range []struct {
			name  string
			share float64
		}{{"sparse", 0.002}, {"half", 0.5}, {"dense", 0.96}} {
			masks := make([]*mask.Mask, batch)
			for i := range masks {
				masks[i] = randomMask(random, benchVocabulary, allowed.share)
			}
			peaked := newLogits(b, sampler.BFloat16, batch, benchVocabulary, 2, 12).open(b, device).(*buffer)
			for _, job := range []benchJob{
				{name: "top-p/peaked", gpu: peaked, row: topP},
				{name: "top-p/flat", gpu: flat, row: topP},
				{name: "top-k-top-p/peaked", gpu: peaked, row: topKTopP},
				{name: "top-k-top-p/flat", gpu: flat, row: topKTopP},
				{name: "mask/peaked", gpu: peaked, onlyMasks: true}, // last, since it changes the logits
			} {
				b.Run(fmt.Sprintf("%s/%s/batch=%d", job.name, allowed.name, batch), func(b *testing.B) {
					job.run(b, masks, measure)
				})
			}
		}
	}
}

type benchJob struct {
	name      string
	gpu       *buffer
	row       sampler.Row
	onlyMasks bool
}

func (job benchJob) run(b *testing.B, masks []*mask.Mask, measure measurer) {
	rows := make([]sampler.Row, len(masks))
	results := make([]sampler.Result, len(masks))
	for i := range rows {
		rows[i] = job.row
		rows[i].Index, rows[i].Mask, rows[i].Seed = i, masks[i], uint64(i)
	}
	launch := job.gpu.launchSample
	call := func() error {
		for i := range rows {
			rows[i].Position++
		}
		return job.gpu.Sample(rows, results)
	}
	if job.onlyMasks {
		launch = job.gpu.launchMask
		call = func() error { return job.gpu.Mask(rows) }
	}
	// The first call brings the masks, and the second finds them in their slots.
	if err := errors.Join(call(), call()); err != nil {
		b.Fatal(err)
	}
	measure(b, job.gpu, call, launch)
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

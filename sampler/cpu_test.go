package sampler_test

import (
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"logitgate/internal/testkit/devicetest"
	"logitgate/mask"
	"logitgate/sampler"
)

const cpuVocabulary = 128256

func TestCPUConforms(t *testing.T) {
	for i, device := range sampler.CPUs() {
		config := devicetest.Config{Device: device}
		if i > 0 && !testing.Short() { // the reference's sorting takes most of the time, and the kernels do not depend on size
			config.FullSize, config.Draws = 20000, 1000
		}
		t.Run(device.Name(), func(t *testing.T) { devicetest.Run(t, config) })
	}
}

func TestCPURefusesGPUMemory(t *testing.T) {
	spec := sampler.BufferSpec{CUDAHandle: make([]byte, 64), Rows: 1, Width: 8, Stride: 8, Type: sampler.Float32}
	if _, err := sampler.NewCPU().Open(spec, 8); !errors.Is(err, sampler.ErrWrongDevice) {
		t.Errorf("got %v, want ErrWrongDevice", err)
	}
}

func TestCPUSurvivesTruncatedFile(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	const batch = 32 // enough to bring in other goroutines
	file, err := os.Create(filepath.Join(t.TempDir(), "logits"))
	if err != nil {
		t.Fatal(err)
	}
	host, err := unix.Mmap(int(file.Fd()), 0, batch*cpuVocabulary*4, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err = errors.Join(err, file.Truncate(4096), file.Close()); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(host) }()

	last := mask.Of(cpuVocabulary, cpuVocabulary-1)
	for _, device := range sampler.CPUs() {
		for _, n := range []int{1, batch} {
			results := make([]sampler.Result, n)
			for call, err := range map[string]error{
				"Mask":          openCPU(t, device, host).Mask(cpuRows(n, sampler.Row{Mask: last})),
				"dense Sample":  openCPU(t, device, host).Sample(cpuRows(n, sampler.Row{}), results),
				"sparse Sample": openCPU(t, device, host).Sample(cpuRows(n, sampler.Row{Mask: last}), results),
			} {
				if !errors.Is(err, sampler.ErrBufferFault) {
					t.Errorf("%s: %s of %d rows: got %v, want ErrBufferFault", device.Name(), call, n, err)
				}
			}
		}
		results := make([]sampler.Result, 1)
		err := openCPU(t, device, cpuLogits(1, true)).Sample(cpuRows(1, sampler.Row{Mask: last}), results)
		if err != nil || results[0].Token != cpuVocabulary-1 {
			t.Errorf("%s: a sound buffer after the fault gave %+v, %v", device.Name(), results[0], err)
		}
	}
}

// The blocked logits lie on pages that cannot be read.
func TestCPUReadsOnlySparseLogits(t *testing.T) {
	host, err := unix.Mmap(-1, 0, cpuVocabulary*4, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Munmap(host) }()
	if err := unix.Mprotect(host[:os.Getpagesize()], unix.PROT_READ); err != nil {
		t.Fatal(err)
	}
	rows := []sampler.Row{{Mask: mask.Of(cpuVocabulary, 3, 900), Temperature: 1, TopP: 0.9, Logprobs: true}}
	results := make([]sampler.Result, 1)
	if err := openCPU(t, sampler.NewCPU(), host).Sample(rows, results); err != nil || results[0].Logprob != -math.Ln2 {
		t.Errorf("got %+v, %v; want one of two equal tokens", results[0], err)
	}
}

func TestCPUStepAllocatesNothing(t *testing.T) {
	buffer := openCPU(t, sampler.NewCPU(), cpuLogits(2, false))
	rows := cpuRows(2, sampler.Row{
		Mask: cpuMask(0.97), Temperature: 1, TopK: 50, TopP: 0.5, Logprobs: true, Alternatives: 5, Removed: true,
		Adjustments: []sampler.Adjustment{{Token: 5, Bias: 1, Repetition: 1.1}},
	})
	rows[1].Mask = cpuMask(0.01)
	results := make([]sampler.Result, len(rows))
	if n := testing.AllocsPerRun(10, func() {
		if err := errors.Join(buffer.Sample(rows, results), buffer.Mask(rows)); err != nil {
			t.Fatal(err)
		}
	}); n != 0 {
		t.Errorf("a warm step allocates %v times", n)
	}
}

func BenchmarkCPU(b *testing.B) {
	dense, sparse := cpuMask(0.97), cpuMask(0.003)
	for _, device := range sampler.CPUs() {
		for _, c := range []struct {
			name   string
			peaked bool
			row    sampler.Row
		}{
			{"greedy", true, sampler.Row{Mask: dense}},
			{"temperature", true, sampler.Row{Mask: dense, Temperature: 1}},
			{"top-p", true, sampler.Row{Mask: dense, Temperature: 1, TopP: 0.9}},
			{"top-p-flat", false, sampler.Row{Mask: dense, Temperature: 1, TopP: 0.9}},
			{"top-p-sparse", false, sampler.Row{Mask: sparse, Temperature: 1, TopP: 0.9}},
			{"top-k", false, sampler.Row{Mask: dense, Temperature: 1, TopK: 50}},
			{"top-k-large", false, sampler.Row{Mask: dense, Temperature: 1, TopK: 20000}},
			{"reports", true, sampler.Row{Mask: dense, Logprobs: true, Alternatives: 5, Removed: true}},
		} {
			b.Run(device.Name()+"/"+c.name, func(b *testing.B) {
				buffer, rows, results := openCPU(b, device, cpuLogits(1, c.peaked)), cpuRows(1, c.row), make([]sampler.Result, 1)
				for ; b.Loop(); rows[0].Position++ {
					if err := buffer.Sample(rows, results); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func openCPU(t testing.TB, device sampler.Device, host []byte) sampler.Buffer {
	t.Helper()
	buffer, err := device.Open(sampler.BufferSpec{
		Host: host, Rows: len(host) / (4 * cpuVocabulary), Width: cpuVocabulary, Stride: cpuVocabulary, Type: sampler.Float32,
	}, cpuVocabulary)
	if err != nil {
		t.Fatal(err)
	}
	return buffer
}

func cpuRows(n int, row sampler.Row) []sampler.Row {
	rows := make([]sampler.Row, n)
	for row.Index = range rows {
		rows[row.Index] = row
	}
	return rows
}

func cpuLogits(rows int, peaked bool) []byte {
	random := rand.New(rand.NewPCG(1, 1))
	var host []byte
	for i := range rows * cpuVocabulary {
		logit := random.NormFloat64()
		if peaked && i%10000 == 0 {
			logit += 14
		}
		host = binary.LittleEndian.AppendUint32(host, math.Float32bits(float32(logit)))
	}
	return host
}

func cpuMask(share float64) *mask.Mask {
	random := rand.New(rand.NewPCG(2, 2))
	var tokens []int32
	for token := range int32(cpuVocabulary) {
		if random.Float64() < share {
			tokens = append(tokens, token)
		}
	}
	return mask.Of(cpuVocabulary, tokens...)
}

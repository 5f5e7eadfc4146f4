package cuda

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"logitgate/cuda/internal/drivertest"
	"logitgate/internal/testkit/devicetest"
	"logitgate/mask"
	"logitgate/sampler"
)

var thorough = flag.Bool("thorough", false, "draw as often as the CPU device's tests do: quick on a GPU, minutes on the emulator")

func TestMain(m *testing.M) { drivertest.Main(m) }

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// openGPU ignores the error of closing, which tests of faults provoke. TestConforms checks it.
func openGPU(t testing.TB) sampler.Device {
	gpu := must(Open(0))(t)
	t.Cleanup(func() { _ = gpu.Close() })
	return gpu
}

// logits is a matrix of f32 or bf16 logits, here and in the owner process.
type logits struct {
	drivertest.Allocation
	spec    sampler.BufferSpec
	content []byte
}

// newLogits draws normal logits, and in each row raises some tokens far above them, as a language model does.
func newLogits(t testing.TB, format sampler.Type, rows, width int, deviation float64, peaks int) logits {
	random := rand.New(rand.NewPCG(uint64(rows), uint64(width)))
	l := logits{spec: sampler.BufferSpec{Rows: rows, Width: width, Stride: width, Type: format}}
	values := make([]float32, width)
	for range rows {
		for i := range values {
			values[i] = float32(deviation * random.NormFloat64())
		}
		for range peaks {
			values[random.IntN(width)] = 12 + 5*random.Float32()
		}
		for _, value := range values {
			if bits := math.Float32bits(value); format == sampler.Float32 {
				l.content = binary.LittleEndian.AppendUint32(l.content, bits)
			} else {
				l.content = binary.LittleEndian.AppendUint16(l.content, uint16(bits>>16))
			}
		}
	}
	l.Allocation = drivertest.Allocate(t, l.content)
	l.spec.CUDAHandle = l.Handle[:]
	return l
}

func (l logits) open(t testing.TB, d sampler.Device) sampler.Buffer {
	b := must(d.Open(l.spec, l.spec.Width))(t)
	t.Cleanup(func() { _ = b.Close() })
	return b
}

// openOnCPU opens this process's copy, which a Mask call changes.
func (l logits) openOnCPU(t testing.TB) sampler.Buffer {
	l.spec.Host, l.spec.CUDAHandle = l.content, nil
	return l.open(t, sampler.NewCPU())
}

func randomMask(random *rand.Rand, size int, share float64) *mask.Mask {
	tokens := []int32{random.Int32N(int32(size))}
	for token := range int32(size) {
		if random.Float64() < share {
			tokens = append(tokens, token)
		}
	}
	return mask.Of(size, tokens...)
}

func expectSameDraws(t *testing.T, gpu, cpu sampler.Buffer, rows []sampler.Row) {
	t.Helper()
	got, want := make([]sampler.Result, len(rows)), make([]sampler.Result, len(rows))
	if err := errors.Join(gpu.Sample(rows, got), cpu.Sample(rows, want)); err != nil {
		t.Error(err)
		return
	}
	for i, row := range rows {
		if got[i].Token != want[i].Token || math.Abs(float64(got[i].Logprob-want[i].Logprob)) > 1e-3 {
			t.Errorf("row %d (top-k %d, top-p %v): the GPU drew %+v, the CPU %+v", i, row.TopK, row.TopP, got[i], want[i])
		}
	}
}

func TestConforms(t *testing.T) {
	config := devicetest.Config{
		Device: must(Open(0))(t),
		Allocate: func(t *testing.T, content []byte) devicetest.Memory {
			a := drivertest.Allocate(t, content)
			return devicetest.Memory{CUDAHandle: a.Handle[:], Read: func() []byte { return a.Read(t) }}
		},
	}
	if !*thorough && !testing.Short() {
		config.Draws, config.Seeds = 500, 1
	}
	t.Log(config.Device.Name())
	devicetest.Run(t, config)
	if err := config.Device.Close(); err != nil {
		t.Error(err)
	}
}

func TestDrawsEqualTheCPUs(t *testing.T) {
	gpu := openGPU(t)
	// Llama 3, Qwen 3 and Gemma 3, then one that takes the draw kernel two rounds, with rows off alignment.
	for i, size := range []int{128256, 151936, 262144, 300001} {
		if testing.Short() && i > 0 {
			break
		}
		random := rand.New(rand.NewPCG(1, uint64(size)))
		l := newLogits(t, []sampler.Type{sampler.BFloat16, sampler.Float32}[i%2], 2, size, 2.5, 12*(i/2))
		var penalties []sampler.Adjustment
		for _, token := range randomMask(random, size, 0.01).AppendTokens(nil) {
			penalties = append(penalties, sampler.Adjustment{Token: token, Bias: 4 * random.Float32(), Repetition: 1.2, Penalty: 0.5})
		}
		var rows []sampler.Row
		for _, m := range []*mask.Mask{nil, randomMask(random, size, 0.96), randomMask(random, size, 0.005)} {
			for _, row := range []sampler.Row{
				{}, {Temperature: 1, Logprobs: true}, {Temperature: 0.7, TopP: 0.9}, {Temperature: 1.1, MinP: 0.05},
				{Temperature: 1, TopK: 50, TopP: 0.8, Adjustments: penalties},
			} {
				row.Index, row.Mask, row.Seed, row.Position = len(rows)%2, m, random.Uint64(), random.Uint64N(1000)
				rows = append(rows, row)
			}
		}
		expectSameDraws(t, l.open(t, gpu), l.openOnCPU(t), rows)
	}
}

// Tables of three slots make masks arrive, stay, be evicted, and find no slot at all.
func TestTinySlotTables(t *testing.T) {
	const size, batch = 3000, 8
	random := rand.New(rand.NewPCG(2, 2))
	var masks []*mask.Mask
	for i := range 12 {
		masks = append(masks, randomMask(random, size, []float64{0.01, 0.9}[i%2]))
	}
	l := newLogits(t, sampler.Float32, batch, size, 1, 0)
	gpu, cpu := l.open(t, openGPU(t)).(*buffer), l.openOnCPU(t)
	gpu.bits.slots, gpu.lists.slots = mask.NewSlots(3), mask.NewSlots(3)
	for step := range 40 {
		rows := make([]sampler.Row, 1+random.IntN(batch))
		for i := range rows {
			rows[i] = sampler.Row{Index: i, Mask: masks[random.IntN(len(masks))], Temperature: 1, Seed: random.Uint64()}
		}
		if step%10 == 9 {
			if err := errors.Join(gpu.Mask(rows), cpu.Mask(rows)); err != nil || !bytes.Equal(l.Read(t), l.content) {
				t.Fatalf("step %d: the devices masked differently (error %v)", step, err)
			}
		}
		expectSameDraws(t, gpu, cpu, rows)
	}
}

func TestMoreRowsThanOneLaunchTakes(t *testing.T) {
	const size = 40
	random := rand.New(rand.NewPCG(3, 3))
	l := newLogits(t, sampler.BFloat16, maxBatch+5, size, 1, 0)
	gpu, cpu := l.open(t, openGPU(t)), l.openOnCPU(t)
	rows := make([]sampler.Row, l.spec.Rows)
	for i := range rows {
		rows[i] = sampler.Row{Index: i, Mask: randomMask(random, size, 0.5)}
	}
	expectSameDraws(t, gpu, cpu, rows)
	if err := errors.Join(gpu.Mask(rows), cpu.Mask(rows)); err != nil || !bytes.Equal(l.Read(t), l.content) {
		t.Errorf("the devices masked differently (error %v)", err)
	}
}

// The goroutines move between OS threads, and all import the same handle.
func TestBuffersWorkAtOnce(t *testing.T) {
	device := openGPU(t)
	l := newLogits(t, sampler.Float32, 1, 2500, 2, 3)
	var group sync.WaitGroup
	for seed := range uint64(4) {
		gpu, cpu := l.open(t, device), l.openOnCPU(t)
		group.Go(func() {
			for position := range uint64(30) {
				expectSameDraws(t, gpu, cpu, []sampler.Row{{Temperature: 1, TopP: 0.9, Seed: seed, Position: position}})
			}
		})
	}
	group.Wait()
}

func TestOpenRefusals(t *testing.T) {
	if _, err := Open(99); err == nil || !strings.Contains(err.Error(), "CUDA_ERROR_INVALID_DEVICE") {
		t.Errorf("GPU 99: got %v", err)
	}
	device := openGPU(t)
	l := newLogits(t, sampler.Float32, 4, 1<<18, 1, 0) // a whole number of the driver's 2 MiB blocks
	for want, spoil := range map[string]func(*sampler.BufferSpec){
		"host memory":                   func(s *sampler.BufferSpec) { s.Host, s.CUDAHandle = l.content, nil },
		"64 bytes, not 63":              func(s *sampler.BufferSpec) { s.CUDAHandle = s.CUDAHandle[:63] },
		"not of a live cuMemAlloc":      func(s *sampler.BufferSpec) { s.CUDAHandle = make([]byte, 64) },
		"allocation's 4194304 bytes":    func(s *sampler.BufferSpec) { s.Offset = 4 },
		"5 rows of 262144 f32 logits a": func(s *sampler.BufferSpec) { s.Rows++ },
	} {
		spec := l.spec
		spoil(&spec)
		_, err := device.Open(spec, spec.Width)
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, sampler.ErrWrongDevice) != (spec.Host != nil) {
			t.Errorf("got %v, want a refusal that says %q", err, want)
		}
	}
	expectSameDraws(t, l.open(t, device), l.openOnCPU(t), []sampler.Row{{Index: 3}})
}

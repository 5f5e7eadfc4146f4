package sampler

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"logitgate/sampler/internal/draw"
	"logitgate/sampler/internal/vector"
)

// logitsPerCore is the least work for which a batch takes one more core. Waking a thread costs about
// as much as passing over half as many logits.
const logitsPerCore = 1 << 18

// NewCPU returns the device for logits in host memory. It uses the widest vector instructions that the
// processor has, and spreads a batch's rows over up to GOMAXPROCS cores.
func NewCPU() Device { return newCPU(vector.Available()[0]) }

func newCPU(kernels *vector.Kernels) *cpuDevice {
	return &cpuDevice{kernels: kernels, idle: make(chan *cpuWorker, runtime.NumCPU())}
}

type cpuDevice struct {
	kernels *vector.Kernels
	idle    chan *cpuWorker // shared by all buffers, so scratch memory grows with cores and not with streams
}

func (d *cpuDevice) Name() string { return "cpu (" + d.kernels.Name + ")" }

func (d *cpuDevice) Close() error { return nil }

func (d *cpuDevice) Open(spec BufferSpec, vocabulary int) (Buffer, error) {
	if len(spec.CUDAHandle) > 0 {
		return nil, fmt.Errorf("a CUDA buffer on %s: %w", d.Name(), ErrWrongDevice)
	}
	if err := spec.Check(int64(len(spec.Host)), vocabulary); err != nil {
		return nil, err
	}
	b := &cpuBuffer{
		device: d, spec: spec, vocabulary: vocabulary,
		format:    [...]vector.Format{Float32: vector.Float32, Float16: vector.Float16, BFloat16: vector.BFloat16}[spec.Type],
		allTokens: make([]uint32, 2*vector.Groups(spec.Width)),
	}
	for token := range vocabulary {
		b.allTokens[token/32] |= 1 << (token % 32)
	}
	b.help = func() {
		defer b.helpers.Done()
		b.work()
	}
	return b, nil
}

func (d *cpuDevice) takeWorker() *cpuWorker {
	select {
	case w := <-d.idle:
		return w
	default:
		return &cpuWorker{scores: draw.NewScores(d.kernels)}
	}
}

func (d *cpuDevice) putWorker(w *cpuWorker) {
	select {
	case d.idle <- w:
	default:
	}
}

type cpuBuffer struct {
	device     *cpuDevice
	spec       BufferSpec
	format     vector.Format
	vocabulary int
	allTokens  []uint32 // the mask of a row without a grammar
	help       func()   // made once, because starting a goroutine with arguments allocates

	// The call in progress.
	rows    []Row
	results []Result     // nil when masking
	next    atomic.Int64 // the first row that no goroutine has taken
	helpers sync.WaitGroup
	faulted atomic.Bool
}

func (b *cpuBuffer) Close() error { return nil }

func (b *cpuBuffer) Mask(rows []Row) error {
	if err := b.spec.CheckMask(rows); err != nil {
		return err
	}
	return b.run(rows, nil, len(rows)*b.spec.Width)
}

func (b *cpuBuffer) Sample(rows []Row, results []Result) error {
	if err := b.spec.CheckSample(rows, results, b.vocabulary); err != nil {
		return err
	}
	logits := 0
	for i := range rows {
		if tokens, ok := sparseTokens(&rows[i]); ok && !rows[i].Removed {
			logits += vector.Group * len(tokens) // a scattered logit costs about as much as a group in order
		} else {
			logits += b.vocabulary
		}
	}
	return b.run(rows, results, logits)
}

// run works through the rows on as many cores as their logits are worth.
func (b *cpuBuffer) run(rows []Row, results []Result, logits int) error {
	b.rows = rows
	b.results = results
	b.next.Store(0)
	cores := min(runtime.GOMAXPROCS(0), len(rows), logits/logitsPerCore)
	for range cores - 1 { // the caller is one of them
		b.helpers.Add(1)
		go b.help()
	}
	b.work()
	b.helpers.Wait()
	b.rows = nil
	b.results = nil
	if b.faulted.Load() {
		return ErrBufferFault
	}
	return nil
}

// work takes rows one by one, since their costs differ a hundredfold.
func (b *cpuBuffer) work() {
	panickedOnFault := debug.SetPanicOnFault(true)
	defer debug.SetPanicOnFault(panickedOnFault)
	defer b.recoverFault()
	w := b.device.takeWorker()
	defer b.device.putWorker(w)
	for !b.faulted.Load() {
		i := int(b.next.Add(1)) - 1
		switch {
		case i >= len(b.rows):
			return
		case b.results == nil:
			w.mask(b, &b.rows[i])
		default:
			result := &b.results[i]
			*result = Result{Alternatives: result.Alternatives[:0]}
			if err := w.sample(b, &b.rows[i], result); err != nil {
				*result = Result{Token: -1, Err: err, Alternatives: result.Alternatives[:0]}
			}
		}
	}
}

// recoverFault survives the owner of a mapped file truncating it. Any other panic is a bug, and goes on.
func (b *cpuBuffer) recoverFault() {
	switch cause := recover().(type) {
	case nil:
	case interface{ Addr() uintptr }:
		b.faulted.Store(true)
	default:
		panic(cause)
	}
}

// logits returns the first n logits of a row.
func (b *cpuBuffer) logits(row *Row, n int) []byte {
	size := b.format.Size()
	return b.spec.Host[int(b.spec.Offset)+row.Index*b.spec.Stride*size:][:n*size]
}

package cuda

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"logitgate/cuda/internal/drivertest"
	"logitgate/mask"
	"logitgate/sampler"
)

// maskedRows returns rows with sparse and dense masks in turn, and those masks.
func maskedRows(count, size int) (rows []sampler.Row, masks []*mask.Mask) {
	random := rand.New(rand.NewPCG(5, 5))
	for i := range count {
		masks = append(masks, randomMask(random, size, []float64{0.01, 0.9}[i%2]))
		rows = append(rows, sampler.Row{Index: i, Mask: masks[i], Temperature: 1, Seed: random.Uint64()})
	}
	return rows, masks
}

func preload(t *testing.T, d *device, masks []*mask.Mask, size int) {
	t.Helper()
	if err := d.Preload(slices.Values(masks), size); err != nil {
		t.Error(err)
	}
}

func TestPreloadedMasksAreNeverUploaded(t *testing.T) {
	const size = 3000
	rows, masks := maskedRows(6, size)
	d := openGPU(t).(*device)
	preload(t, d, masks[:4], size)
	l := newLogits(t, sampler.Float32, len(rows), size, 1, 0)
	gpu, cpu := l.open(t, d), l.openOnCPU(t)

	expectSameDraws(t, gpu, cpu, rows)
	if got, want := d.SlotStats(), (sampler.SlotStats{Hits: 4, Misses: 2, Held: 6}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	preload(t, d, masks[2:], size) // the new ones take the slots of the old
	if d.Preloaded(masks[:2]) != 0 || d.Preloaded(masks[2:]) != 4 {
		t.Errorf("%d old and %d present masks are kept", d.Preloaded(masks[:2]), d.Preloaded(masks[2:]))
	}
	expectSameDraws(t, gpu, cpu, rows)
	if err := errors.Join(gpu.Mask(rows), cpu.Mask(rows)); err != nil || !bytes.Equal(l.Read(t), l.content) {
		t.Errorf("the devices masked differently (error %v)", err)
	}

	preload(t, d, nil, size)
	if d.preloaded.memory.size != 0 || d.Preloaded(masks) != 0 {
		t.Errorf("%d bytes are kept for no mask", d.preloaded.memory.size)
	}
}

func TestPreloadKeepsTheFirstMasksThatFit(t *testing.T) {
	const size = maxPreloaded + 10
	var masks []*mask.Mask
	for token := range int32(size) {
		masks = append(masks, mask.Of(size, token))
	}
	d := openGPU(t).(*device)
	preload(t, d, masks, size)
	if first, rest := d.Preloaded(masks[:maxPreloaded]), d.Preloaded(masks[maxPreloaded:]); first != maxPreloaded || rest != 0 {
		t.Errorf("%d of the first masks and %d of the rest are kept", first, rest)
	}
}

func TestStepsGoOnWhileMasksArePreloaded(t *testing.T) {
	const size = 2500
	rows, masks := maskedRows(4, size)
	d := openGPU(t).(*device)
	l := newLogits(t, sampler.Float32, len(rows), size, 1, 0)
	gpu, cpu := l.open(t, d), l.openOnCPU(t)
	var group sync.WaitGroup
	group.Go(func() {
		for i := range 100 {
			preload(t, d, masks[i%3:i%3+2], size)
		}
	})
	for range 20 {
		expectSameDraws(t, gpu, cpu, rows)
	}
	group.Wait()
}

func TestAFullGPUFailsOnlyThePreload(t *testing.T) {
	const size = 100
	rows, masks := maskedRows(2, size)
	d := openGPU(t).(*device)
	drivertest.PlanFault(t, "cuMemAlloc_v2", 0, outOfMemory)
	if err := d.Preload(slices.Values(masks), size); err == nil || d.Preloaded(masks) != 0 {
		t.Errorf("got %v, and %d masks", err, d.Preloaded(masks))
	}
	l := newLogits(t, sampler.Float32, len(rows), size, 1, 0)
	expectSameDraws(t, l.open(t, d), l.openOnCPU(t), rows)
	if preload(t, d, masks, size); d.Preloaded(masks) != len(masks) {
		t.Error("the next try kept nothing")
	}
}

func TestAFullTableGoesUpInAFewWaits(t *testing.T) {
	const size = maxPreloaded + 10
	var masks []*mask.Mask
	for token := range int32(maxPreloaded) {
		masks = append(masks, mask.Of(size, token))
	}
	waits := func() int {
		return drivertest.Calls(t, "cuStreamSynchronize") + drivertest.Calls(t, "cuCtxSynchronize") + drivertest.Calls(t, "cuMemcpyHtoD_v2")
	}
	d := openGPU(t).(*device)
	before := waits()
	preload(t, d, masks, size)
	if got := waits() - before; got != 3 { // 17 MB
		t.Errorf("%d masks took %d waits", len(masks), got)
	}

	// Pinned memory that was reused too early would put one mask in another's slot.
	var rows []sampler.Row
	for i := 0; i < len(masks); i += 41 {
		rows = append(rows, sampler.Row{Mask: masks[i]})
	}
	l := newLogits(t, sampler.Float32, 1, size, 1, 0)
	expectSameDraws(t, l.open(t, d), l.openOnCPU(t), rows)
	if misses := d.SlotStats().Misses; misses != 0 {
		t.Errorf("%d masks were not on the GPU", misses)
	}
}

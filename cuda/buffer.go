package cuda

import (
	"errors"
	"fmt"
	"unsafe"

	"logitgate/cuda/internal/driver"
	"logitgate/mask"
	"logitgate/sampler"
)

// maxBatch is the most rows in one launch. It is above any engine's batch, and bounds a buffer's own memory.
const maxBatch = 2048

// A buffer has a stream, slot tables and scratch memory of its own, so no buffer waits for another.
type buffer struct {
	device     *device
	spec       sampler.BufferSpec
	vocabulary int
	imported   driver.Pointer // the start of the owner's allocation

	stream      *driver.Stream
	bits, lists table
	staging     staging
	summaries   deviceMemory // what the scan leaves for the draw
	outcomes    pinnedMemory

	step          kernelStep
	rows, scanned int // of the staged step; the scanned rows come first

	hits, misses uint64 // not yet in the device's totals
	held         int    // slots, as the totals have them
}

// open maps the owner's memory, and allocates the buffer's own. After a failure, Close frees what it got.
func (b *buffer) open() error {
	imported, size, err := driver.Import(driver.Handle(b.spec.CUDAHandle))
	if err != nil {
		return fmt.Errorf("the CUDA IPC handle is not of a live cuMemAlloc allocation in another process on %s "+
			"(if it lies on another GPU, give the sidecar that one with --gpu): %w", b.device.gpu.UUID, err)
	}
	b.imported = imported
	if err := b.spec.Check(size, b.vocabulary); err != nil {
		return err
	}
	b.step = kernelStep{
		logitType:  int32(b.spec.Type),
		width:      int32(b.spec.Width),
		vocabulary: int32(b.vocabulary),
		tileCount:  int32(ceilDiv(b.vocabulary, tileTokens)),
	}
	b.stream, err = driver.NewStream()
	if err != nil {
		return err
	}
	if err := b.bits.open(mask.Words(b.vocabulary)); err != nil {
		return err
	}
	if err := b.lists.open(min(maxListed, b.vocabulary)); err != nil {
		return err
	}
	// With this much, a Mask call never needs more memory, nor does a row of Sample that has no adjustments.
	return b.reserve(min(b.spec.Rows, maxBatch), 0)
}

// reserve makes room for a step in which every mask is new, and which stages some more bytes.
func (b *buffer) reserve(rows, moreBytes int) error {
	tiles := rows * viewCount * int(b.step.tileCount)
	stagedBytes := sizeOf[kernelRow](rows) + rows*max(b.bits.slotBytes, b.lists.slotBytes) + moreBytes
	if err := b.staging.reset(stagedBytes); err != nil {
		return err
	}
	if err := b.summaries.reserve(tiles*softmaxBytes + sizeOf[float32](tiles*tileTokens/groupTokens)); err != nil {
		return err
	}
	if err := b.outcomes.reserve(sizeOf[outcome](rows)); err != nil {
		return err
	}
	b.step.tiles = b.summaries.base
	b.step.peaks = b.summaries.base + driver.Pointer(tiles*softmaxBytes)
	b.step.outcomes = b.outcomes.Device
	return nil
}

// begin starts a step, and returns its rows for the caller to fill.
func (b *buffer) begin(rows, moreBytes int) (staged []kernelRow, err error) {
	if err := b.reserve(rows, moreBytes); err != nil {
		return nil, err
	}
	b.bits.nextStep()
	b.lists.nextStep()
	b.rows = rows
	b.scanned = 0
	staged, b.step.rows = stage[kernelRow](&b.staging, rows)
	return staged, nil
}

// finish uploads the staged step, launches its kernels and waits for them.
func (b *buffer) finish(launch func() error) error {
	pinned := b.report()
	defer b.device.counts.pinned.Add(-pinned)
	err := b.staging.upload(b.stream)
	if err == nil {
		err = launch()
	}
	// Wait after a failure too: nothing may touch the logits once the call has returned.
	return errors.Join(err, b.stream.Wait())
}

func (b *buffer) launch(kernel driver.Kernel, grid driver.Grid) error {
	return b.stream.Launch(kernel, grid, unsafe.Pointer(&b.step))
}

func (b *buffer) logits(index int) driver.Pointer {
	return b.imported + driver.Pointer(b.spec.Offset) + driver.Pointer(index*b.spec.Stride*b.spec.Type.Size())
}

// placeBits gives the row its mask as bits, or none if m is nil.
func (b *buffer) placeBits(row *kernelRow, m *mask.Mask) {
	row.listed = notListed
	if m == nil {
		return
	}
	if content := b.place(&b.bits, 0, row, m, mask.Words(b.vocabulary)); content != nil {
		m.Fill(content)
	}
}

// place points the row at a mask in the table's form, which lies at an offset in a preloaded slot.
// If the GPU lacks the mask, place returns staged memory that the caller must write it to.
func (b *buffer) place(t *table, offset int, row *kernelRow, m *mask.Mask, words int) (content []uint32) {
	if slot := b.device.preloaded.find(m, b.vocabulary); slot != 0 {
		row.mask = slot + driver.Pointer(offset)
		b.hits++
		return nil
	}
	content = t.place(row, m, words, &b.staging)
	if content == nil {
		b.hits++
	} else {
		b.misses++
	}
	return content
}

func (b *buffer) Mask(rows []sampler.Row) error {
	if err := b.spec.CheckMask(rows); err != nil {
		return err
	}
	return b.device.run(func() error {
		for start := 0; start < len(rows); start += maxBatch {
			if err := b.stageMask(rows[start:min(start+maxBatch, len(rows))]); err != nil {
				return err
			}
			if err := b.finish(b.launchMask); err != nil {
				return err
			}
		}
		return nil
	})
}

func (b *buffer) stageMask(rows []sampler.Row) error {
	staged, err := b.begin(len(rows), 0)
	for i := range staged {
		staged[i] = kernelRow{logits: b.logits(rows[i].Index)}
		b.placeBits(&staged[i], rows[i].Mask)
	}
	return err
}

func (b *buffer) launchMask() error {
	blocks := ceilDiv(b.spec.Width*b.spec.Type.Size(), maskThreads*maskVectorsPerThread*vectorBytes)
	return b.launch(b.device.maskRows, driver.Grid{X: blocks, Y: b.rows, Threads: maskThreads})
}

func (b *buffer) Close() error {
	b.device.counts.held.Add(int64(-b.held))
	b.held = 0
	return b.device.context.Do(func() error {
		err := errors.Join(b.bits.memory.free(), b.lists.memory.free(), b.staging.free(), b.summaries.free(), b.outcomes.free())
		if b.stream != nil {
			err = errors.Join(err, b.stream.Close())
		}
		if b.imported != 0 {
			err = errors.Join(err, b.imported.Unmap())
		}
		b.stream = nil
		b.imported = 0
		return err
	})
}

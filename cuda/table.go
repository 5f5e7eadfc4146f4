package cuda

import (
	"logitgate/cuda/internal/driver"
	"logitgate/mask"
)

const (
	// maxSlots holds the masks of several large batches, so that those in common use stay.
	maxSlots = 1024
	// maxTableBytes is maxSlots dense masks of the largest vocabulary in use, 262,144 tokens.
	maxTableBytes = 32 << 20
)

// A table keeps masks on the GPU from step to step, all in one form: bits, or lists of tokens.
// A new mask travels with its step and is read where it lands, and the kernel copies it to its slot.
type table struct {
	slots     *mask.Slots
	memory    deviceMemory
	slotBytes int
	arriving  map[int]driver.Pointer // by slot: the staged copies of this step's new masks
}

// open makes the table, for masks of at most the given 32-bit words.
func (t *table) open(words int) error {
	t.slotBytes = sizeOf[uint32](words)
	t.slots = mask.NewSlots(min(maxSlots, maxTableBytes/t.slotBytes))
	t.arriving = map[int]driver.Pointer{}
	return t.memory.reserve(t.slots.Capacity() * t.slotBytes)
}

// nextStep unpins the slots of the step before, whose kernels have finished.
func (t *table) nextStep() {
	t.slots.NextStep()
	clear(t.arriving)
}

// place points the row at its mask, which takes the given words. If the GPU lacks the mask,
// place returns staged memory that the caller must write it to.
func (t *table) place(row *kernelRow, m *mask.Mask, words int, s *staging) []uint32 {
	index, fresh, ok := t.slots.Assign(m)
	slot := t.memory.base + driver.Pointer(index*t.slotBytes)
	if ok && !fresh {
		row.mask = t.arriving[index] // an earlier row of this step may have brought it, and then the slot is not yet written
		if row.mask == 0 {
			row.mask = slot
		}
		return nil
	}
	var content []uint32
	content, row.mask = stage[uint32](s, words)
	if ok { // a step with more masks than slots keeps only the first
		t.arriving[index] = row.mask
		row.slot = slot
		row.maskVectors = int32(sizeOf[uint32](words) / vectorBytes)
	}
	return content
}

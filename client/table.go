package client

import (
	"encoding/binary"

	pb "logitgate/proto/logitgate/v1"
)

// spareSlots keep the common masks resident between their uses: 8 MiB for a vocabulary of 128,000 tokens.
const spareSlots = 512

// A slotTable is the client's copy of the masks that the sidecar has sent.
type slotTable struct {
	width int // words in a mask
	words []uint32
}

// sizeFor returns the number of slots to offer a step with the given number of positions.
func (t *slotTable) sizeFor(positions int, limit uint32) uint32 {
	if size := len(t.words) / t.width; size >= max(1, positions) {
		return uint32(size)
	}
	return min(uint32(2*positions+spareSlots), limit)
}

func (t *slotTable) row(slot uint32) []uint32 {
	return t.words[int(slot)*t.width:][:t.width:t.width]
}

// update grows the table to size slots, and applies a step's updates in the order that the protocol gives them.
func (t *slotTable) update(size uint32, updates *pb.SlotUpdates) {
	t.words = append(t.words, make([]uint32, int(size)*t.width-len(t.words))...)
	if updates == nil {
		return
	}
	for i, slot := range updates.DenseSlots {
		row := t.row(slot)
		for j := range row {
			row[j] = word(updates.DenseWords, i*t.width+j)
		}
	}
	for i, slot := range updates.CopySlots {
		copy(t.row(slot), t.row(updates.CopySources[i]))
	}
	for _, slot := range updates.ClearSlots {
		clear(t.row(slot))
	}
	for i := range len(updates.PatchOffsets) / 4 {
		t.words[word(updates.PatchOffsets, i)] = word(updates.PatchWords, i)
	}
}

func word(array []byte, i int) uint32 { return binary.LittleEndian.Uint32(array[4*i:]) }

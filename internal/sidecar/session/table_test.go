package session

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"logitgate/mask"
)

func TestUpdatesRebuildEveryMask(t *testing.T) {
	const size, slotCount = 16_000, 12
	random, width := rand.New(rand.NewPCG(5, 6)), mask.Words(size)
	some := func() []int32 { return []int32{random.Int32N(size), random.Int32N(64), random.Int32N(64)} }
	pool := []*mask.Mask{mask.Of(size)}
	for range 3 {
		words := make([]uint32, width)
		for i := range words {
			words[i] = random.Uint32()
		}
		base := mask.New(words, nil)
		for range 8 {
			pool = append(pool, base.With(some(), some()), mask.Of(size, some()...))
		}
	}

	table, client := newClientTable(size), make([]uint32, slotCount*width)
	if err := table.resize(slotCount, slotCount, slotCount); err != nil {
		t.Fatal(err)
	}
	row := func(slot uint32) []uint32 { return client[int(slot)*width:][:width] }
	word := func(array []byte, i int) uint32 { return binary.LittleEndian.Uint32(array[4*i:]) }
	dense, copied, want := 0, 0, make([]uint32, width)
	for step := range 1000 {
		masks := make([]*mask.Mask, 1+random.IntN(slotCount))
		for i := range masks {
			masks[i] = pool[random.IntN(len(pool))]
		}
		slots := table.assign(masks, nil)
		u := table.flush()
		for i := range len(u.GetDenseWords()) / 4 {
			row(u.DenseSlots[i/width])[i%width] = word(u.DenseWords, i)
		}
		for i, slot := range u.GetCopySlots() {
			if slices.Contains(u.CopySlots, u.CopySources[i]) || slices.Contains(u.ClearSlots, u.CopySources[i]) {
				t.Fatalf("step %d: the source of a copy is overwritten", step)
			}
			copy(row(slot), row(u.CopySources[i]))
		}
		for _, slot := range u.GetClearSlots() {
			clear(row(slot))
		}
		for i := range len(u.GetPatchOffsets()) / 4 {
			client[word(u.PatchOffsets, i)] = word(u.PatchWords, i)
		}
		dense, copied = dense+len(u.GetDenseSlots()), copied+len(u.GetCopySlots())

		for i, m := range masks {
			if m.Fill(want); !slices.Equal(row(slots[i]), want) {
				t.Fatalf("step %d: slot %d holds the wrong mask", step, slots[i])
			}
		}
		table.assign(masks, nil)
		if table.flush() != nil {
			t.Fatalf("step %d: resident masks are sent again", step)
		}
	}
	if dense == 0 || copied == 0 {
		t.Errorf("%d masks were sent whole and %d as copies", dense, copied)
	}
}

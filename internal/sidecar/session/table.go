package session

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"logitgate/internal/sidecar/limits"
	"logitgate/mask"
	pb "logitgate/proto/logitgate/v1"
)

// A clientTable mirrors a client's slot table, and says how to change it in few bytes.
//
// A client that masks its own logits keeps masks in numbered slots, and a step tells it only each position's slot.
// A mask that is new to the table reaches its slot in one of three ways:
//
//   - If it has few tokens, the client clears the slot, and patches set their words.
//   - If the table holds a mask with the same base (see mask.Mask.Parts), the client copies that, and patches the difference.
//   - Otherwise it is sent whole.
type clientTable struct {
	slots *mask.Slots
	width int // words in a mask
	held  int // slots that have a mask, which are the lowest

	// Many masks differ by a few tokens from one dense base. The client is sent the first of them whole,
	// and copies the others from it for as long as it stays in the table.
	sources    map[baseKey]placedMask
	baseInSlot map[uint32]baseKey // for the slots of sources

	// Memory that each step reuses.
	fresh   []placedMask // this step's, yet to be sent
	updates pb.SlotUpdates
	dense   []uint32
}

// A baseKey is the address of a base's first word.
type baseKey *uint32

// A placedMask is a mask with its slot.
type placedMask struct {
	slot uint32
	mask *mask.Mask
}

func newClientTable(vocabulary int) clientTable {
	return clientTable{
		slots: mask.NewSlots(0), width: mask.Words(vocabulary),
		sources: map[baseKey]placedMask{}, baseInSlot: map[uint32]baseKey{},
	}
}

// resize follows the size that the client states in each step. The table may grow, and must hold the step.
func (t *clientTable) resize(size, positions, maxSlots int) error {
	switch most := min(maxSlots, math.MaxUint32/t.width); { // a patch's offset has 32 bits
	case size > most:
		return limits.Slots.Exceeded("a table may have %d slots, not %d", most, size)
	case size < positions:
		return invalid("slot_count %d is less than the step's %d positions", size, positions)
	case size < t.slots.Capacity():
		return invalid("slot_count shrank from %d to %d", t.slots.Capacity(), size)
	}
	t.slots.Grow(size)
	return nil
}

// assign begins a step, and appends the slot of each of its masks.
func (t *clientTable) assign(masks []*mask.Mask, slots []uint32) []uint32 {
	t.slots.NextStep()
	for _, m := range masks {
		slot, ok := t.place(m)
		if !ok {
			panic("the slot table is smaller than the step") // resize rules this out
		}
		slots = append(slots, slot)
	}
	return slots
}

// place returns the slot of one more mask of the step. It fails if the step's other masks fill the table.
func (t *clientTable) place(m *mask.Mask) (slot uint32, ok bool) {
	index, fresh, ok := t.slots.Assign(m)
	slot = uint32(index)
	if fresh {
		t.held = max(t.held, index+1)
		delete(t.sources, t.baseInSlot[slot])
		delete(t.baseInSlot, slot)
		t.fresh = append(t.fresh, placedMask{slot, m})
	}
	return slot, ok
}

// flush ends a step, and returns the updates that put its masks in their slots, or nil.
func (t *clientTable) flush() *pb.SlotUpdates {
	if len(t.fresh) == 0 {
		return nil
	}

	// Only now is it known which sources outlast the step.
	u := &t.updates
	*u = pb.SlotUpdates{
		DenseSlots: u.DenseSlots[:0], DenseWords: u.DenseWords[:0], ClearSlots: u.ClearSlots[:0],
		CopySlots: u.CopySlots[:0], CopySources: u.CopySources[:0],
		PatchOffsets: u.PatchOffsets[:0], PatchWords: u.PatchWords[:0],
	}
	for _, fresh := range t.fresh {
		t.send(fresh.slot, fresh.mask)
	}
	clear(t.fresh)
	t.fresh = t.fresh[:0]
	return u
}

// send adds the updates that put one mask in its slot.
func (t *clientTable) send(slot uint32, m *mask.Mask) {
	u := &t.updates
	base, exceptions := m.Parts()
	key := baseKey(unsafe.SliceData(base))
	if base == nil {
		u.ClearSlots = append(u.ClearSlots, slot)
		t.patchCleared(slot, exceptions)
	} else if source, ok := t.sources[key]; ok {
		u.CopySlots = append(u.CopySlots, slot)
		u.CopySources = append(u.CopySources, source.slot)
		_, old := source.mask.Parts()
		t.patch(slot, base, exceptions, old)
	} else {
		t.sources[key] = placedMask{slot, m}
		t.baseInSlot[slot] = key
		t.dense = append(t.dense[:0], base...)
		m.Fill(t.dense)
		u.DenseSlots = append(u.DenseSlots, slot)
		for _, word := range t.dense {
			u.DenseWords = binary.LittleEndian.AppendUint32(u.DenseWords, word)
		}
	}
}

// patchCleared sets the bits of the sorted tokens in a slot of zeros. Nearly all new masks come this way, on one core.
func (t *clientTable) patchCleared(slot uint32, tokens []int32) {
	u := &t.updates
	offsets := slices.Grow(u.PatchOffsets, 4*len(tokens))
	words := slices.Grow(u.PatchWords, 4*len(tokens))
	first := slot * uint32(t.width)
	end := len(words)
	var word uint32
	previous := uint32(math.MaxUint32)
	for _, token := range tokens {
		// A token in the same word as the last rewrites that patch. This form compiles to no branch.
		index := uint32(token) / 32
		if index != previous {
			end += 4
		}
		if index != previous {
			word = 0
		}
		word |= 1 << (uint32(token) % 32)
		binary.LittleEndian.PutUint32(offsets[end-4:end], first+index)
		binary.LittleEndian.PutUint32(words[end-4:end], word)
		previous = index
	}
	u.PatchOffsets = offsets[:end]
	u.PatchWords = words[:end]
}

// patch turns a slot that holds base with the old exceptions into one that holds it with the wanted ones.
func (t *clientTable) patch(slot uint32, base []uint32, wanted, old []int32) {
	u := &t.updates
	for len(wanted)+len(old) > 0 {
		index := min(firstWord(wanted), firstWord(old))
		var flips, oldFlips uint32
		flips, wanted = takeWord(wanted, index)
		oldFlips, old = takeWord(old, index)
		if flips == oldFlips {
			continue
		}
		u.PatchOffsets = binary.LittleEndian.AppendUint32(u.PatchOffsets, slot*uint32(t.width)+uint32(index))
		u.PatchWords = binary.LittleEndian.AppendUint32(u.PatchWords, base[index]^flips)
	}
}

func firstWord(tokens []int32) int32 {
	if len(tokens) == 0 {
		return math.MaxInt32
	}
	return tokens[0] / 32
}

// takeWord returns the bits of the leading tokens that lie in the word at index, and the other tokens.
func takeWord(tokens []int32, index int32) (word uint32, rest []int32) {
	for ; firstWord(tokens) == index; tokens = tokens[1:] {
		word |= 1 << (tokens[0] % 32)
	}
	return word, tokens
}

package mask

// Slots tracks which mask lies in each row of a table kept elsewhere, on a device or in a client, so that
// a mask is sent only when the table lacks it. A new mask takes the slot that has gone unused for longest.
// Slots used in the current step are pinned: none is reassigned before NextStep.
//
// Slots is not safe for concurrent use.
type Slots struct {
	byID map[ID]int32 // indexes into entries
	// entries[i+1] is slot i. They form a ring with entries[0] as its head: the head's next is the slot
	// that was used last, and its prev the one that has gone unused for longest.
	entries  []slot
	capacity int
	step     uint64
	pinned   int
}

type slot struct {
	id         ID
	step       uint64 // when it was last used
	next, prev int32
}

// NewSlots returns an empty table whose slots are numbered from 0 to capacity-1.
func NewSlots(capacity int) *Slots {
	return &Slots{byID: map[ID]int32{}, entries: make([]slot, 1), capacity: capacity}
}

// Capacity returns the number of slots.
func (s *Slots) Capacity() int { return s.capacity }

// Held returns the number of slots that have a mask.
func (s *Slots) Held() int { return len(s.byID) }

// Pinned returns the number of slots used in the current step.
func (s *Slots) Pinned() int { return s.pinned }

// Grow raises the number of slots to capacity, if it is lower. Masks keep their slots.
func (s *Slots) Grow(capacity int) { s.capacity = max(s.capacity, capacity) }

// NextStep unpins every slot. Call it once nothing reads the slots of the step before.
func (s *Slots) NextStep() {
	s.step++
	s.pinned = 0
}

// Assign returns the slot of m and pins it. If fresh, the slot is new to m, and the caller must
// write m there. Assign fails, with ok false, only when every slot is pinned to another mask.
func (s *Slots) Assign(m *Mask) (index int, fresh, ok bool) {
	id := m.ID()
	i, found := s.byID[id]
	if found {
		s.unlink(i)
	} else {
		i, ok = s.vacate()
		if !ok {
			return 0, false, false
		}
		s.byID[id] = i
	}
	if !found || s.entries[i].step != s.step {
		s.pinned++
	}
	first := s.entries[0].next
	s.entries[i] = slot{id: id, step: s.step, next: first}
	s.entries[first].prev = i
	s.entries[0].next = i
	return int(i - 1), !found, true
}

// vacate returns an entry that is out of the ring: a new one, or else the least recently used, unless that is pinned.
func (s *Slots) vacate() (i int32, ok bool) {
	if len(s.entries) <= s.capacity {
		s.entries = append(s.entries, slot{})
		return int32(len(s.entries) - 1), true
	}
	oldest := s.entries[0].prev
	if oldest == 0 || s.entries[oldest].step == s.step {
		return 0, false
	}
	delete(s.byID, s.entries[oldest].id)
	s.unlink(oldest)
	return oldest, true
}

func (s *Slots) unlink(i int32) {
	next, prev := s.entries[i].next, s.entries[i].prev
	s.entries[prev].next = next
	s.entries[next].prev = prev
}

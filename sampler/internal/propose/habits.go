package propose

import "sync/atomic"

const (
	habitCount = 1 << 16
	// HabitBytes is the memory of a proposer's habits, however many grammars it sees.
	HabitBytes = 8 * habitCount

	maxSureness = 3
)

// habitChances is, by sureness, how likely a habit is to hold.
var habitChances = [maxSureness + 1]float32{0.55, 0.8, 0.9, 0.96}

// The kinds of place that have a habit.
const (
	placeOfKey       = iota + 1 // which key follows another
	placeOfClose                // whether the object ends after a key
	placeOfSpacing              // the blanks of a gap
	placeOfReasoning            // whether the model opens its reasoning
)

// Habits are the usual choices of outputs at many places. They are safe for concurrent use. The zero value has no room,
// and learns nothing.
//
// A place is a hash, and has one entry of a fixed table, which another place may take over. An entry has the place's
// upper half, its choice, and a sureness. That rises when the choice comes again, and falls when another does, which
// takes over at 0. So a choice that most outputs make stays.
type Habits struct {
	table atomic.Pointer[[habitCount]atomic.Uint64]
}

// MakeRoom gives the habits HabitBytes of memory.
func (h *Habits) MakeRoom() { h.table.Store(new([habitCount]atomic.Uint64)) }

// HasRoom reports whether the habits hold memory.
func (h *Habits) HasRoom() bool { return h.table.Load() != nil }

// Forget frees the habits' memory.
func (h *Habits) Forget() { h.table.Store(nil) }

// entryOf returns a place's entry, or nil, and the bits by which the entry shows that it is that place's.
func (h *Habits) entryOf(place uint64) (entry *atomic.Uint64, tag uint64) {
	table := h.table.Load()
	if table == nil {
		return nil, 0
	}
	place = mix(place, 0)
	return &table[place%habitCount], place>>32 | 1
}

// usual returns the habit at a place and its chance, which is 0 if there is none.
func (h *Habits) usual(place uint64) (choice uint16, chance float32) {
	entry, tag := h.entryOf(place)
	if entry == nil {
		return 0, 0
	}
	known := entry.Load()
	if known>>32 != tag {
		return 0, 0
	}
	return uint16(known >> 16), habitChances[known&maxSureness]
}

// note counts one choice at a place. Of two that are noted at once, one may be lost.
func (h *Habits) note(place uint64, choice uint16) {
	entry, tag := h.entryOf(place)
	if entry == nil {
		return
	}
	known, fresh := entry.Load(), tag<<32|uint64(choice)<<16
	switch sureness := known & maxSureness; {
	case known-sureness == fresh && sureness == maxSureness: // most often, and then no cache line changes
	case known-sureness == fresh:
		entry.Store(known + 1)
	case known>>32 != tag:
		entry.Store(fresh + 1)
	case sureness > 0:
		entry.Store(known - 1)
	default:
		entry.Store(fresh)
	}
}

// keyPlace returns a place after the last named key of the cursor's object.
func (o *Output) keyPlace(c *cursor, kind uint64) uint64 {
	place := mix(mix(o.grammar, kind), o.outlook.Object)
	if o.outlook.IsEmpty {
		return place
	}
	return mix(place, c.keys[o.outlook.Depth%keptDepths])
}

func toChoice(yes bool) uint16 {
	if yes {
		return 1
	}
	return 0
}

// mix joins two hashes. Hashes here have no seed, so that the same traffic always gives the same proposals.
func mix(a, b uint64) uint64 {
	a = (a ^ b + 1) * 0x9E3779B97F4A7C15
	return a ^ a>>29
}

// hashOf is FNV-1a.
func hashOf(text string) uint64 {
	hash := uint64(14695981039346656037)
	for i := range len(text) {
		hash = (hash ^ uint64(text[i])) * 1099511628211
	}
	return hash ^ hash>>32
}

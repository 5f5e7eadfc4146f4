package sampler

import (
	"iter"

	"logitgate/mask"
)

// A SlotTable is a Device that keeps masks in its own memory from step to step.
type SlotTable interface {
	SlotStats() SlotStats
}

// SlotStats are the totals of all of a device's tables.
type SlotStats struct {
	Hits, Misses uint64 // rows whose mask the device had, and rows whose mask was uploaded
	Held         int    // slots with a mask: those of open buffers, and the preloaded ones
	Pinned       int    // slots that steps in flight hold, so 0 when the device is idle
}

// A Preloader is a Device that can be given masks before any step needs them.
type Preloader interface {
	// Preload keeps the first masks of a vocabulary of the given size, as many as fit, in place of those of
	// the last call. They serve all buffers, and no step evicts them. It is safe while steps run.
	Preload(masks iter.Seq[*mask.Mask], vocabulary int) error
	// Preloaded returns how many of the masks are kept.
	Preloaded(masks []*mask.Mask) int
}

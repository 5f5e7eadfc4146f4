package cuda

import (
	"sync/atomic"

	"logitgate/sampler"
)

// slotCounts are the totals of a device's buffers.
type slotCounts struct {
	hits, misses atomic.Uint64
	held, pinned atomic.Int64
}

// SlotStats implements sampler.SlotTable.
func (d *device) SlotStats() sampler.SlotStats {
	d.preloaded.inUse.RLock()
	defer d.preloaded.inUse.RUnlock()
	c := &d.counts
	return sampler.SlotStats{
		Hits: c.hits.Load(), Misses: c.misses.Load(),
		Held: int(c.held.Load()) + len(d.preloaded.slots), Pinned: int(c.pinned.Load()),
	}
}

// report adds a staged step to the totals, and returns how many slots it has pinned.
func (b *buffer) report() (pinned int64) {
	c := &b.device.counts
	held := b.bits.slots.Held() + b.lists.slots.Held()
	pinned = int64(b.bits.slots.Pinned() + b.lists.slots.Pinned())
	c.hits.Add(b.hits)
	c.misses.Add(b.misses)
	c.held.Add(int64(held - b.held))
	c.pinned.Add(pinned)
	b.hits = 0
	b.misses = 0
	b.held = held
	return pinned
}

package cuda

import (
	"errors"
	"iter"
	"maps"
	"slices"
	"sync"

	"logitgate/cuda/internal/driver"
	"logitgate/mask"
)

const (
	// maxPreloaded is the common masks of some dozens of schemas.
	maxPreloaded = 2048
	// maxPreloadedBytes is a little of a GPU's memory, which the engine wants for its cache.
	maxPreloadedBytes = 64 << 20
)

// preloaded is the masks that warm-up has put on the GPU. All buffers read it, and no step changes it.
// A slot holds a mask's bits, and then its list of tokens if it has a short one.
type preloaded struct {
	inUse      sync.RWMutex // guards these two, and a step holds it until its kernels have finished
	slots      map[mask.ID]driver.Pointer
	vocabulary int

	changing sync.Mutex // guards the rest, for one change at a time
	memory   deviceMemory
	free     []driver.Pointer
	closed   bool
}

func bitsBytes(vocabulary int) int { return sizeOf[uint32](mask.Words(vocabulary)) }

func preloadedSlotBytes(vocabulary int) int {
	return bitsBytes(vocabulary) + sizeOf[int32](min(maxListed, vocabulary))
}

// find returns a mask's slot, or 0. The caller holds inUse.
func (p *preloaded) find(m *mask.Mask, vocabulary int) driver.Pointer {
	if vocabulary != p.vocabulary {
		return 0
	}
	return p.slots[m.ID()]
}

// Preload implements sampler.Preloader. Its failure is no fault of the device: a mask that is not
// kept travels with its step.
func (d *device) Preload(masks iter.Seq[*mask.Mask], vocabulary int) error {
	capacity := min(maxPreloaded, maxPreloadedBytes/preloadedSlotBytes(vocabulary))
	wanted := map[mask.ID]*mask.Mask{}
	for m := range masks {
		if wanted[m.ID()] = m; len(wanted) == capacity {
			break
		}
	}
	p := &d.preloaded
	p.changing.Lock()
	defer p.changing.Unlock()
	if p.closed {
		return errors.New("the device is closed")
	}
	return d.context.Do(func() error {
		if len(wanted) == 0 || vocabulary != p.vocabulary {
			if err := p.reset(); err != nil || len(wanted) == 0 {
				return err
			}
			if err := p.allocate(vocabulary, capacity); err != nil {
				return err
			}
		}
		return p.replace(wanted)
	})
}

// publish gives steps a new set of slots, once those in flight have finished with the old one.
func (p *preloaded) publish(slots map[mask.ID]driver.Pointer, vocabulary int) {
	p.inUse.Lock()
	defer p.inUse.Unlock()
	p.slots, p.vocabulary = slots, vocabulary
}

func (p *preloaded) reset() error {
	p.publish(nil, 0)
	p.free = nil
	return p.memory.free()
}

func (p *preloaded) allocate(vocabulary, capacity int) error {
	size := preloadedSlotBytes(vocabulary)
	if err := p.memory.reserve(capacity * size); err != nil {
		return err
	}
	for i := range capacity {
		p.free = append(p.free, p.memory.base+driver.Pointer(i*size))
	}
	p.publish(nil, vocabulary)
	return nil
}

// replace writes only to slots that no step can find, so steps go on meanwhile.
func (p *preloaded) replace(wanted map[mask.ID]*mask.Mask) error {
	slots := map[mask.ID]driver.Pointer{}
	for id, slot := range p.slots {
		if wanted[id] != nil {
			slots[id] = slot
		} else {
			p.free = append(p.free, slot)
		}
	}
	p.publish(maps.Clone(slots), p.vocabulary)
	defer p.publish(slots, p.vocabulary)

	content := make([]byte, preloadedSlotBytes(p.vocabulary))
	for id, m := range wanted {
		if slots[id] != 0 {
			continue
		}
		m.Fill(viewAs[uint32](content, mask.Words(p.vocabulary)))
		tokens, _ := listOf(m, p.vocabulary)
		copy(viewAs[int32](content[bitsBytes(p.vocabulary):], len(tokens)), tokens)
		last := len(p.free) - 1
		if err := p.free[last].Write(content); err != nil {
			return err
		}
		slots[id], p.free = p.free[last], p.free[:last]
	}
	return nil
}

// Preloaded implements sampler.Preloader.
func (d *device) Preloaded(masks []*mask.Mask) (count int) {
	p := &d.preloaded
	p.inUse.RLock()
	defer p.inUse.RUnlock()
	for _, m := range masks {
		if p.slots[m.ID()] != 0 {
			count++
		}
	}
	return count
}

// listOf returns a mask's tokens, if they are few enough for the sparse path.
func listOf(m *mask.Mask, vocabulary int) ([]int32, bool) {
	tokens, ok := m.Sparse()
	if !ok || len(tokens) > maxListed {
		return nil, false
	}
	// The kernel takes these tokens as addresses, and one stray read would end the context.
	count, _ := slices.BinarySearch(tokens, int32(vocabulary))
	return tokens[:count], true
}

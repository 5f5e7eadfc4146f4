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
	// uploadBytes is the pinned memory through which masks go up, with one wait each time that it is full.
	uploadBytes = 8 << 20
)

// preloaded is the masks that warm-up has put on the GPU. All buffers read it, and no step changes it.
// A slot holds a mask's bits, and then its list of tokens if it has a short one.
type preloaded struct {
	inUse      sync.RWMutex // guards these two, and a step holds it until its kernels have finished
	slots      map[mask.ID]driver.Pointer
	vocabulary int

	// The device's mutex, changing, guards the rest.
	wanted           map[mask.ID]*mask.Mask // what the next update puts on the GPU
	wantedVocabulary int
	memory           deviceMemory
	free             []driver.Pointer // the slots that hold no mask
}

func bitsBytes(vocabulary int) int { return sizeOf[uint32](mask.Words(vocabulary)) }

func preloadedSlotBytes(vocabulary int) int {
	return bitsBytes(vocabulary) + sizeOf[int32](min(maxListed, vocabulary))
}

func preloadedCapacity(vocabulary int) int {
	return min(maxPreloaded, maxPreloadedBytes/preloadedSlotBytes(vocabulary))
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
	capacity := preloadedCapacity(vocabulary)
	wanted := map[mask.ID]*mask.Mask{}
	for m := range masks {
		wanted[m.ID()] = m
		if len(wanted) == capacity {
			break
		}
	}
	d.changing.Lock()
	defer d.changing.Unlock()
	if d.closed {
		return errClosed
	}
	d.preloaded.wanted = wanted
	d.preloaded.wantedVocabulary = vocabulary
	if !d.started.Load() {
		return nil
	}
	return d.context.Do(d.preloaded.update)
}

// update makes the table hold the wanted masks.
func (p *preloaded) update() error {
	wanted := p.wanted
	p.wanted = nil
	if len(wanted) == 0 {
		return p.reset()
	}
	if p.wantedVocabulary != p.vocabulary {
		if err := p.reset(); err != nil {
			return err
		}
		if err := p.allocate(p.wantedVocabulary); err != nil {
			return err
		}
	}
	return p.replace(wanted)
}

// publish gives steps a new set of slots, once those in flight have finished with the old one.
func (p *preloaded) publish(slots map[mask.ID]driver.Pointer, vocabulary int) {
	p.inUse.Lock()
	defer p.inUse.Unlock()
	p.slots = slots
	p.vocabulary = vocabulary
}

func (p *preloaded) reset() error {
	p.publish(nil, 0)
	p.free = nil
	return p.memory.free()
}

func (p *preloaded) allocate(vocabulary int) error {
	capacity := preloadedCapacity(vocabulary)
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

	var missing []*mask.Mask
	for id, m := range wanted {
		if slots[id] == 0 {
			missing = append(missing, m)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	spare := len(p.free) - len(missing)
	targets := p.free[spare:]
	if err := uploadMasks(missing, targets, p.vocabulary); err != nil {
		return err
	}
	for i, m := range missing {
		slots[m.ID()] = targets[i]
	}
	p.free = p.free[:spare]
	p.publish(slots, p.vocabulary)
	return nil
}

// uploadMasks writes each mask to its slot. It has a stream of its own, so that it waits for no step.
func uploadMasks(masks []*mask.Mask, slots []driver.Pointer, vocabulary int) (err error) {
	size := preloadedSlotBytes(vocabulary)
	perWait := min(len(masks), ceilDiv(uploadBytes, size))
	pinned, err := driver.AllocPinned(perWait * size)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pinned.Free()) }()
	stream, err := driver.NewStream()
	if err != nil {
		return err
	}
	// After a failure too, the copies must end before their source is freed.
	defer func() { err = errors.Join(err, stream.Wait(), stream.Close()) }()

	for i, m := range masks {
		if i > 0 && i%perWait == 0 {
			if err := stream.Wait(); err != nil {
				return err
			}
		}
		content := pinned.Bytes[i%perWait*size:]
		m.Fill(viewAs[uint32](content, mask.Words(vocabulary)))
		tokens, _ := listOf(m, vocabulary)
		copy(viewAs[int32](content[bitsBytes(vocabulary):], len(tokens)), tokens)
		used := bitsBytes(vocabulary) + sizeOf[int32](len(tokens))
		if err := stream.Upload(slots[i], driver.Pinned{Bytes: content}, used); err != nil {
			return err
		}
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

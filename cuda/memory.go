package cuda

import (
	"errors"

	"logitgate/cuda/internal/driver"
)

// grown is the size to allocate. The quarter spares a slowly rising need an allocation at each step.
func grown(size, needed int) int { return max(needed, size+size/4) }

// deviceMemory is GPU memory that grows to the most that any step has needed.
type deviceMemory struct {
	base driver.Pointer
	size int
}

// reserve may discard the content. If there is no more memory, it keeps what it has.
func (m *deviceMemory) reserve(bytes int) error {
	if bytes <= m.size {
		return nil
	}
	bytes = grown(m.size, bytes)
	base, err := driver.Alloc(bytes)
	if err != nil {
		return err
	}
	err = m.free()
	*m = deviceMemory{base, bytes}
	return err
}

func (m *deviceMemory) free() error {
	base := m.base
	*m = deviceMemory{}
	return base.Free()
}

// pinnedMemory is host memory that grows in the same way.
type pinnedMemory struct{ driver.Pinned }

func (m *pinnedMemory) reserve(bytes int) error {
	if bytes <= len(m.Bytes) {
		return nil
	}
	pinned, err := driver.AllocPinned(grown(len(m.Bytes), bytes))
	if err != nil {
		return err
	}
	err = m.free()
	m.Pinned = pinned
	return err
}

func (m *pinnedMemory) free() error {
	pinned := m.Pinned
	*m = pinnedMemory{}
	return pinned.Free()
}

// staging gathers all that a step sends to the GPU, so that one copy takes it there.
type staging struct {
	host   pinnedMemory
	device deviceMemory
	used   int
}

// reset empties the staging area, and makes room for the given bytes.
func (s *staging) reset(bytes int) error {
	s.used = 0
	if err := s.host.reserve(bytes); err != nil {
		return err
	}
	return s.device.reserve(bytes)
}

// stage returns room for count values, and the address that they will have on the GPU.
func stage[T any](s *staging, count int) ([]T, driver.Pointer) {
	offset := s.used
	s.used += sizeOf[T](count)
	return viewAs[T](s.host.Bytes[offset:], count), s.device.base + driver.Pointer(offset)
}

func (s *staging) upload(stream *driver.Stream) error {
	return stream.Upload(s.device.base, s.host.Pinned, s.used)
}

func (s *staging) free() error { return errors.Join(s.host.free(), s.device.free()) }

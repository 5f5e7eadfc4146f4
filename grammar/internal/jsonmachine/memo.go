package jsonmachine

import (
	"slices"
	"sync"
	"sync/atomic"
	"unsafe"
	"weak"

	"logitgate/grammar/internal/normal"
	"logitgate/mask"
)

// A memo is what a machine has worked out so far. Any of it can be forgotten and made again.
// Only choices stay, since frames tell them apart by address.
type memo struct {
	size atomic.Int64

	mu       sync.RWMutex
	masks    map[State]*mask.Mask
	frames   map[string]*frame
	afterKey map[keyEdge]*frame
	scalars  map[scalar]*scalar
	tables   map[string]*keyTable
	freeKeys map[normal.Text]*lexeme
	choices  map[choiceKey]*choice
}

// entryBytes is what an entry of a map takes beyond its key and value, with the map's spare room.
const entryBytes = 64

func (m *memo) mask(s *State) *mask.Mask {
	m.mu.RLock()
	known := m.masks[*s]
	m.mu.RUnlock()
	return known
}

func (m *Machine) keepMask(s *State, result *mask.Mask) {
	// Masks are shared between grammars, so each entry answers for a part of one.
	keep(m, &m.memo.masks, *s, result, int(unsafe.Sizeof(*s))+len(s.typed.tail)+result.Footprint()/4)
}

func find[K comparable, V any](m *Machine, table *map[K]*V, key K) *V {
	m.memo.mu.RLock()
	value := (*table)[key]
	m.memo.mu.RUnlock()
	return value
}

// keep stores a value of so many bytes and returns it, or the one that another goroutine stored first.
func keep[K comparable, V any](m *Machine, table *map[K]*V, key K, value *V, size int) *V {
	m.memo.mu.Lock()
	if *table == nil {
		*table = map[K]*V{}
	}
	if first := (*table)[key]; first != nil {
		value = first
	} else {
		(*table)[key] = value
	}
	m.memo.mu.Unlock()
	m.Memos.charge(m, size+entryBytes)
	return value
}

func (m *Machine) forget() {
	m.memo.mu.Lock()
	defer m.memo.mu.Unlock()
	m.root.forget()
	for _, f := range m.memo.frames {
		f.forget()
	}
	m.memo.masks, m.memo.frames, m.memo.afterKey, m.memo.scalars, m.memo.tables = nil, nil, nil, nil, nil
}

// A Pool keeps the memos of many machines within one budget, by emptying those that were begun first.
type Pool struct {
	budget int64
	size   atomic.Int64

	mu      sync.Mutex
	members []weak.Pointer[Machine] // weak, so that a grammar that nobody holds goes at once
}

// NewPool returns a pool of about budget bytes.
func NewPool(budget int64) *Pool { return &Pool{budget: budget} }

// Footprint returns an upper estimate of the bytes in the pool's memos.
func (p *Pool) Footprint() int64 { return p.size.Load() }

func (p *Pool) charge(m *Machine, bytes int) {
	if m.memo.size.Add(int64(bytes)) == int64(bytes) {
		p.mu.Lock()
		p.members = append(p.members, weak.Make(m))
		p.mu.Unlock()
	}
	if p.size.Add(int64(bytes)) > p.budget && m.root != nil {
		p.shrink()
	}
}

func (p *Pool) shrink() {
	p.mu.Lock()
	defer p.mu.Unlock()
	size := int64(0)
	for i, member := range slices.Backward(p.members) {
		m := member.Value()
		if m != nil && size+m.memo.size.Load() <= p.budget/2 {
			size += m.memo.size.Load()
			continue
		}
		if m != nil {
			m.memo.size.Store(0)
			m.forget()
		}
		p.members[i] = weak.Pointer[Machine]{}
	}
	p.members = slices.DeleteFunc(p.members, func(member weak.Pointer[Machine]) bool { return member == weak.Pointer[Machine]{} })
	p.size.Store(size)
}

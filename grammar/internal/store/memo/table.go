package memo

import (
	"iter"
	"sync"
)

// A Table is a map that is safe for concurrent use. The zero value is empty.
type Table[K comparable, V any] struct {
	mu      sync.RWMutex
	entries map[K]entry[V]
	hasHeld bool // some entry has had a holder since the last Clear
}

type entry[V any] struct {
	value   *V
	holders *Holders
}

// Find returns the value for a key, or nil.
func (t *Table[K, V]) Find(key K) *V {
	t.mu.RLock()
	value := t.entries[key].value
	t.mu.RUnlock()
	return value
}

// Keep stores a value of so many bytes, and charges it to an account. It returns the value, or the one that
// another goroutine stored first.
func (t *Table[K, V]) Keep(a *Account, key K, value *V, bytes int) *V {
	t.mu.Lock()
	if first := t.entries[key].value; first != nil {
		value = first
	} else {
		t.set(key, entry[V]{value: value})
	}
	t.mu.Unlock()
	a.Charge(int64(bytes + entryBytes))
	return value
}

func (t *Table[K, V]) set(key K, e entry[V]) {
	if t.entries == nil {
		t.entries = map[K]entry[V]{}
	}
	t.entries[key] = e
	t.hasHeld = t.hasHeld || e.holders != nil
}

// Clear drops the entries that are not held. It returns the values that there were, held or not.
func (t *Table[K, V]) Clear() iter.Seq[*V] {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := t.entries
	t.entries = nil
	if t.hasHeld {
		t.hasHeld = false
		for key, e := range all {
			if e.holders.Any() {
				t.set(key, e)
			}
		}
	}
	return func(yield func(*V) bool) {
		for _, e := range all {
			if !yield(e.value) {
				return
			}
		}
	}
}

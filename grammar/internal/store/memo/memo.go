// Package memo holds what grammars have worked out so far, within one budget for all of them.
package memo

import (
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"weak"
)

// entryBytes is what an entry of a map takes beyond its key and value, with the map's spare room.
const entryBytes = 64

// A Pool keeps many accounts within one budget, by emptying those that were begun first.
type Pool struct {
	budget int64
	size   atomic.Int64

	mu      sync.Mutex
	members []weak.Pointer[Account] // weak, so that a grammar that nobody holds goes at once

	held     atomic.Int64
	sharesMu sync.Mutex
	shares   map[any]share
}

// NewPool returns a pool of about budget bytes.
func NewPool(budget int64) *Pool { return &Pool{budget: budget, shares: map[any]share{}} }

// Usage returns about how many bytes the accounts have, and the budget.
func (p *Pool) Usage() (bytes, budget int64) { return p.size.Load(), p.budget }

// An Account is the tables of one owner.
type Account struct {
	pool   *Pool
	forget func()
	size   atomic.Int64
}

// Open returns an account. The pool calls forget, from any goroutine, when the owner must clear its tables.
func (p *Pool) Open(forget func()) *Account { return &Account{pool: p, forget: forget} }

// Charge counts bytes that the owner keeps outside its tables, and drops with them.
func (a *Account) Charge(bytes int64) {
	p := a.pool
	if a.size.Add(bytes) == bytes {
		p.mu.Lock()
		p.members = append(p.members, weak.Make(a))
		p.mu.Unlock()
	}
	if p.size.Add(bytes) > p.budget {
		p.shrink()
	}
}

func (p *Pool) shrink() {
	p.mu.Lock()
	defer p.mu.Unlock()
	size := int64(0)
	var gone weak.Pointer[Account]
	for i, member := range slices.Backward(p.members) {
		a := member.Value()
		if a != nil && size+a.size.Load() <= p.budget/2 {
			size += a.size.Load()
			continue
		}
		p.members[i] = gone
		if a != nil {
			a.size.Store(0)
			a.forget()
		}
	}
	p.members = slices.DeleteFunc(p.members, func(member weak.Pointer[Account]) bool { return member == gone })
	p.size.Store(size)
}

// A Table is a map that is safe for concurrent use. The zero value is empty.
type Table[K comparable, V any] struct {
	mu      sync.RWMutex
	entries map[K]entry[V]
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

// Keep stores a value of so many bytes and returns it, or the one that another goroutine stored first.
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
}

// Clear drops the entries that are not held, and returns all that there were.
func (t *Table[K, V]) Clear() iter.Seq[*V] {
	t.mu.Lock()
	defer t.mu.Unlock()
	all := t.entries
	t.entries = nil
	for key, e := range all {
		if e.holders.Any() {
			t.set(key, e)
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

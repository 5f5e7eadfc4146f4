// Package memory counts what a server's requests hold, and admits it before it is used.
//
// Each request has a claim on one ledger, and grows it before it allocates. When the ledger is full, the costliest
// request fails. Say that a ledger of 100 MiB has claims of 70 and 25:
//
//   - A new claim of 10 evicts that of 70, whose owner is told to stop, and to close it.
//   - A new claim of 80 would be the costliest itself, so it is refused and nobody is evicted.
//
// What was evicted is still in use until its claim is closed. A small overdraft lets small claims go on meanwhile, and
// larger ones wait.
package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
)

const (
	// smallBytes is the most that a claim may hold and never be evicted. It keeps the search for the costliest short.
	smallBytes = 64 << 10
	// overdraftShare is the part of the capacity, one in so many, that may be lent while evicted claims are still open.
	overdraftShare = 8
)

// ErrFull is wrapped by the error of a claim that is refused or evicted.
var ErrFull = errors.New("memory is short")

// A Use names what claims are for, in the metrics.
type Use string

// A Ledger counts the bytes of its claims. It is safe for concurrent use.
type Ledger struct {
	mu       sync.Mutex
	capacity int64
	held     int64 // by all claims
	leaving  int64 // by those that are evicted
	lost     int64 // the capacity that was taken away while it was held, and still is
	byUse    map[Use]int64
	large    map[*Claim]struct{} // those that may be evicted
	freed    chan struct{}       // closed when a claim shrinks; nil if nobody waits
}

// NewLedger returns a ledger with room for so many bytes. With 0 it counts, and refuses nothing.
func NewLedger(capacity int64) *Ledger {
	return &Ledger{capacity: capacity, byUse: map[Use]int64{}, large: map[*Claim]struct{}{}}
}

// Capacity returns how many bytes the claims may hold together, or 0 for any number.
func (l *Ledger) Capacity() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.capacity
}

// SetCapacity changes the room. If the claims no longer fit, it evicts the costliest.
func (l *Ledger) SetCapacity(capacity int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lost = max(min(l.lost+l.capacity, l.held)-capacity, 0)
	l.capacity = capacity
	if capacity > 0 {
		victims, _ := l.costliest(l.held-l.leaving-capacity, 0)
		l.evict(victims)
	}
	l.wake()
}

// Held returns the bytes of the claims of one use.
func (l *Ledger) Held(use Use) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.byUse[use]
}

// Open returns an empty claim. If it is evicted, evicted is called once, under the ledger's lock: it must only tell
// the owner to stop.
func (l *Ledger) Open(use Use, evicted func(cause error)) *Claim {
	return &Claim{ledger: l, use: use, evicted: evicted}
}

// Begin returns an empty claim, and a context that ends when the claim is closed or evicted. After an eviction,
// its context.Cause wraps ErrFull.
func (l *Ledger) Begin(ctx context.Context, use Use) (context.Context, *Claim) {
	ctx, cancel := context.WithCancelCause(ctx)
	claim := l.Open(use, cancel)
	claim.closed = cancel
	return ctx, claim
}

// costliest returns the fewest claims of more than floor bytes each that hold the wanted bytes, or else all of them.
func (l *Ledger) costliest(wanted, floor int64) (victims []*Claim, enough bool) {
	if wanted <= 0 {
		return nil, true
	}
	for _, c := range slices.SortedFunc(maps.Keys(l.large), func(a, b *Claim) int { return cmp.Compare(b.bytes, a.bytes) }) {
		if wanted <= 0 || c.bytes <= floor {
			break
		}
		victims = append(victims, c)
		wanted -= c.bytes
	}
	return victims, wanted <= 0
}

// overdraft returns by how much the capacity may be passed for a claim of this size, until the evicted are closed.
// Larger claims leave some to the small, and the largest wait instead if they can.
func (l *Ledger) overdraft(size int64, canWait bool) int64 {
	whole := l.capacity / overdraftShare
	switch {
	case size <= smallBytes:
		return whole + l.lost
	case size <= whole/4 || !canWait:
		return whole/2 + l.lost
	}
	return 0
}

func (l *Ledger) evict(victims []*Claim) {
	for _, c := range victims {
		c.err = fmt.Errorf("%w, and this request holds the most: %d KiB of the %d KiB that all may hold",
			ErrFull, c.bytes>>10, l.capacity>>10)
		l.leaving += c.bytes
		delete(l.large, c)
		c.evicted(c.err)
	}
}

func (l *Ledger) wake() {
	if l.freed != nil {
		close(l.freed)
		l.freed = nil
	}
}

package regular

import (
	"math"
	"runtime"
)

// This file bounds the work of one expansion, and shares the store's mutex while it goes on.

const (
	// Unlimited is an allowance that is never passed.
	Unlimited = math.MaxInt / 4

	// turnWork is how long the mutex is kept from a goroutine that waits for it: about 50 microseconds.
	turnWork = 2048
	// firstSlice is how much of a row is made before the meter hears of it: a few milliseconds.
	firstSlice = 1 << 17
)

// An operation is what belongs to the holder of the store's mutex.
type operation struct {
	terms      []*Expr // the stack on which derivatives are gathered
	work       int     // steps taken
	lockedAt   int     // the work when the mutex was taken
	lockedSize int64   // the store's size then, with what others have added since
	workLimit  int     // if not 0, where the expansion under way gives up
	turnEnds   int     // the work at which those who wait get a turn
}

// lock takes the mutex, and evicts if that is due.
func (s *Store) lock() {
	s.acquire()
	s.evictIfFull()
	s.lockedAt = s.work
	s.lockedSize = s.size.Load()
}

func (s *Store) evictIfFull() {
	excess := s.size.Load() - s.budget.Load()
	if excess > 0 && (s.proofs == 0 || excess > evictionSlack) {
		s.evict()
	}
	if len(s.evicted) > 0 {
		s.clearEvicted()
	}
}

func (s *Store) acquire() {
	if !s.mu.TryLock() {
		s.waiting.Add(1)
		s.mu.Lock()
		s.waiting.Add(-1)
	}
}

// unlock frees the mutex, and charges the caller for what was done under it.
func (s *Store) unlock() {
	steps := s.work - s.lockedAt
	if s.tally != nil {
		s.tally.made += s.size.Load() - s.lockedSize
	}
	s.mu.Unlock()
	s.Charge(steps)
}

// expandWithin is expand with an allowance of steps. If it returns no row, it has taken more than that.
func (s *Store) expandWithin(e *Expr, allowance int) (_ *row, steps int) {
	before := s.work
	s.workLimit = before + max(allowance, 0) + 1
	r := s.expand(e)
	s.workLimit = 0
	return r, s.work - before
}

// rowInSlices is rowOf for a caller whose meter may stop it. The slices double, since one derivative cannot be split.
func (s *Store) rowInSlices(e *Expr, allowance int) *row {
	for slice := firstSlice; ; slice *= 2 {
		r, _ := s.rowOf(e, min(slice, allowance))
		if r != nil || slice >= allowance {
			return r
		}
	}
}

// spent reports whether the work limit is passed. Derivatives then return at once, and their results are thrown away.
// It may let go of the mutex for a while.
func (s *Store) spent() bool {
	if s.work > s.turnEnds {
		s.giveTurn()
	}
	return s.workLimit != 0 && s.work > s.workLimit
}

// giveTurn lets the goroutines that wait for the mutex have it, so that a costly expression does not stall the rest.
func (s *Store) giveTurn() {
	s.turnEnds = s.work + turnWork
	if s.waiting.Load() == 0 {
		return
	}
	ours, size := s.operation, s.size.Load()
	s.operation = operation{turnEnds: turnWork}
	s.mu.Unlock()
	runtime.Gosched() // or this goroutine would have the mutex again before another woke
	s.acquire()       // with no eviction, which would drop what this expansion has found
	s.operation = ours
	s.lockedSize += s.size.Load() - size
}

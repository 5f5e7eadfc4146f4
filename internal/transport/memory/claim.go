package memory

import (
	"context"
	"errors"
	"fmt"
)

var errClosed = errors.New("the claim on memory is closed")

// A Claim is the memory that one request holds. It is safe for concurrent use. Each change takes the ledger's lock,
// so grow it in steps of kilobytes or more.
type Claim struct {
	ledger  *Ledger
	use     Use
	evicted func(cause error)
	closed  func(cause error) // may be nil

	// The ledger's lock guards these.
	bytes int64
	err   error // why it may not grow: it is evicted or closed
}

// Grow adds bytes to the claim, before they are used. It may evict costlier claims, and wait until they are closed
// and collected. Its error wraps ErrFull, or is the cause of the context's end.
// The claim then holds what it held before.
func (c *Claim) Grow(ctx context.Context, bytes int64) error {
	for {
		freed, err := c.try(bytes, true)
		if err == nil && bytes > 0 && c.size() >= pacedBytes {
			awaitRoom(bytes)
		}
		if freed == nil {
			return err
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// GrowNow is Grow for a caller that cannot wait, and is refused instead.
func (c *Claim) GrowNow(bytes int64) error {
	_, err := c.try(bytes, false)
	return err
}

// GrowSpare is GrowNow for memory that the owner can do without. It is refused once the ledger is half full,
// and so evicts nothing.
func (c *Claim) GrowSpare(bytes int64) error { return c.growWithin(bytes, 2) }

// GrowFree is GrowNow that takes only what no other claim holds, and so evicts nothing.
func (c *Claim) GrowFree(bytes int64) error { return c.growWithin(bytes, 1) }

// growWithin grows the claim if all then hold no more than one part in so many of the capacity.
func (c *Claim) growWithin(bytes, parts int64) error {
	l := c.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.err != nil {
		return c.err
	}
	if l.capacity != 0 && l.held+bytes > l.capacity/parts {
		return c.refusal(c.bytes + bytes)
	}
	c.add(bytes)
	return nil
}

// try grows the claim or refuses. With a refusal that will pass, it returns a channel that says when to try again.
func (c *Claim) try(bytes int64, canWait bool) (freed <-chan struct{}, err error) {
	l := c.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.err != nil {
		return nil, c.err
	}
	if l.capacity == 0 {
		c.add(bytes)
		return nil, nil
	}

	size := c.bytes + bytes
	victims, enough := l.costliest(l.held-l.leaving+bytes-l.capacity, size)
	if !enough {
		return nil, c.refusal(size)
	}
	l.evict(victims)

	if l.held+bytes > l.capacity+l.overdraft(size, canWait) {
		if l.freed == nil {
			l.freed = make(chan struct{})
		}
		return l.freed, c.refusal(size)
	}
	c.add(bytes)
	return nil, nil
}

func (c *Claim) size() int64 {
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	return c.bytes
}

func (c *Claim) refusal(size int64) error {
	l := c.ledger
	return fmt.Errorf("%w: this request needs %d KiB, and others hold %d of the %d KiB that all may hold",
		ErrFull, size>>10, (l.held-c.bytes)>>10, l.capacity>>10)
}

// Shrink gives back bytes that are no longer used, or all that the claim holds if that is less.
func (c *Claim) Shrink(bytes int64) {
	l := c.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	c.add(-min(bytes, c.bytes))
	l.wake()
}

// Close gives back all that the claim holds, and ends it. It may be called again.
func (c *Claim) Close() {
	l := c.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	c.add(-c.bytes)
	if c.err == nil {
		c.err = errClosed
	}
	l.wake()
	if c.closed != nil {
		c.closed(nil)
	}
}

// add changes the counts. The caller holds the ledger's lock.
func (c *Claim) add(bytes int64) {
	l := c.ledger
	c.bytes += bytes
	l.held += bytes
	l.byUse[c.use] += bytes
	switch {
	case c.err != nil:
		l.leaving += bytes
	case c.bytes > smallBytes:
		l.large[c] = struct{}{}
	default:
		delete(l.large, c)
	}
}

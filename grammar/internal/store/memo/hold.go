package memo

import (
	"sync/atomic"
	"unsafe"

	"logitgate/internal/invariants"
	"logitgate/mask"
)

// shareBytes is what it takes to know that a hold shares something.
const shareBytes = 40

// A Hold is a set of entries that tables and stores keep when they forget the rest, until it is released.
// One goroutine fills it.
type Hold struct {
	pool     *Pool
	released atomic.Bool
	alone    Holders // the list of this hold only, which is that of most entries

	own      int64 // the bytes that are counted for this hold alone
	shared   int64 // the bytes of its shares, which other holds may count too
	shares   map[any]struct{}
	accounts map[*Account]struct{} // those in whose tables it holds entries
}

// A share is the count for something that several holds may keep, and that the pool counts once.
type share struct {
	holds int
	bytes int64
}

// NewHold returns a hold of nothing.
func (p *Pool) NewHold() *Hold {
	h := &Hold{pool: p, shares: map[any]struct{}{}, accounts: map[*Account]struct{}{}}
	h.alone.hold = h
	return h
}

// Held returns the bytes that all holds keep alive. They are outside the pool's budget.
func (p *Pool) Held() int64 { return p.held.Load() }

// Bytes returns what the hold keeps alive, with all that it shares.
func (h *Hold) Bytes() int64 { return h.own + h.shared }

// Charge counts bytes that only this hold keeps.
func (h *Hold) Charge(bytes int) {
	h.own += int64(bytes)
	h.pool.held.Add(int64(bytes))
}

// Share counts the thing that a pointer names, which other holds may keep too. It reports whether that is
// new to this hold.
func (h *Hold) Share(pointer any, bytes int) bool {
	if _, again := h.shares[pointer]; again {
		return false
	}
	h.shares[pointer] = struct{}{}
	h.shared += int64(bytes)
	h.Charge(shareBytes)
	p := h.pool
	p.sharesMu.Lock()
	defer p.sharesMu.Unlock()
	s := p.shares[pointer]
	s.holds++
	if s.holds == 1 {
		s.bytes = int64(bytes + entryBytes)
		p.held.Add(s.bytes)
	}
	p.shares[pointer] = s
	return true
}

// ShareMask counts a mask, and the base that it may have borrowed.
func (h *Hold) ShareMask(m *mask.Mask) {
	base, exceptions := m.Parts()
	added := h.Share(m, int(unsafe.Sizeof(*m))+4*cap(exceptions))
	if added && base != nil {
		h.Share(&base[0], 4*len(base))
	}
}

// Release lets go of everything. It may be called again.
func (h *Hold) Release() {
	if again := h.released.Swap(true); again {
		return
	}
	p := h.pool
	if invariants.Enabled {
		h.checkShares()
	}
	p.held.Add(-h.own)
	p.sharesMu.Lock()
	for pointer := range h.shares {
		if s := p.shares[pointer]; s.holds > 1 {
			p.shares[pointer] = share{s.holds - 1, s.bytes}
		} else {
			delete(p.shares, pointer)
			p.held.Add(-s.bytes)
		}
	}
	p.sharesMu.Unlock()
	// An entry that outlived a forgetting is in no account's count, so it must not stay in its table.
	for a := range h.accounts {
		a.forget()
	}
	h.shares = nil
	h.accounts = nil
}

// Holders is an immutable list of the holds of one entry; nil is the empty one.
type Holders struct {
	hold   *Hold
	others *Holders
}

// Any reports whether one of the holds has not been released.
func (l *Holders) Any() bool {
	for l != nil && l.hold.released.Load() {
		l = l.others
	}
	return l != nil
}

// With returns the list with h and without the released holds, and whether h is new to it.
func (l *Holders) With(h *Hold) (_ *Holders, added bool) {
	stale := false // some hold in the list has been released
	for at := l; at != nil; at = at.others {
		if at.hold == h {
			return l, false
		}
		stale = stale || at.hold.released.Load()
	}
	if l != nil && !stale {
		// Share the tail. Every hold has the common leaves, so a copy for each would take quadratic time.
		return &Holders{h, l}, true
	}
	list := &h.alone
	for ; l != nil; l = l.others {
		if !l.hold.released.Load() {
			list = &Holders{l.hold, list}
		}
	}
	return list, true
}

// Hold keeps a value of so many bytes in an account's table for as long as h lasts, and reports whether it is
// new to h. The table may have forgotten the value since it was found, and have another under the key by now.
// The given one then takes its place, unless that other one is held too.
func (t *Table[K, V]) Hold(h *Hold, a *Account, key K, value *V, bytes int) (added bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.entries[key]
	if !e.holders.Any() {
		e.value = value
	}
	e.holders, added = e.holders.With(h)
	if added {
		t.set(key, e)
		h.accounts[a] = struct{}{}
		h.Charge(bytes + entryBytes)
	}
	return added
}

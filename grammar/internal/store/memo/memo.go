// Package memo holds what grammars have worked out so far, within one budget of bytes for all of them.
//
// A [Table] is a map of remembered results. Anything in it can be worked out again, so it may be emptied at any time.
// An [Account] counts the bytes in the tables of one owner, such as a machine. A [Pool] has the budget: when its
// accounts pass that, it has owners forget their tables, and keeps the newest accounts that fit in half of it.
//
// A [Hold] exempts chosen entries from forgetting, for a grammar that must stay fast. What is held is counted apart
// from the budget, until the hold is released.
package memo

import (
	"slices"
	"sync"
	"sync/atomic"
	"weak"
)

// entryBytes is what an entry of a map takes beyond its key and value, with the map's spare room.
const entryBytes = 64

// maxForgottenInline is how many bytes of tables are cleared in a few milliseconds. A larger pool clears its tables in
// the background, since the step that happens to fill it should not wait for that.
const maxForgottenInline = 8 << 20

// A Pool is a budget that many accounts share. It is safe for concurrent use.
type Pool struct {
	budget atomic.Int64
	size   atomic.Int64

	// members are the accounts that have bytes, in the order of their first charge since they were last empty.
	// The pointers are weak, so that a grammar that nobody uses goes at once.
	mu      sync.Mutex
	members []weak.Pointer[Account]

	held     atomic.Int64 // see Held
	sharesMu sync.Mutex
	shares   map[any]share // by the pointer that Hold.Share was given
}

// NewPool returns a pool of about budget bytes.
func NewPool(budget int64) *Pool {
	p := &Pool{shares: map[any]share{}}
	p.budget.Store(budget)
	return p
}

// SetBudget changes the budget, and has owners forget what no longer fits.
func (p *Pool) SetBudget(budget int64) {
	p.budget.Store(budget)
	if p.size.Load() > budget {
		p.shrink()
	}
}

// Usage returns about how many bytes the accounts have, and the budget.
func (p *Pool) Usage() (bytes, budget int64) { return p.size.Load(), p.budget.Load() }

// An Account is the count of the bytes in the tables of one owner.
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
	wasEmpty := a.size.Add(bytes) == bytes
	if wasEmpty {
		p.mu.Lock()
		p.members = append(p.members, weak.Make(a))
		p.mu.Unlock()
	}
	total := p.size.Add(bytes)
	if total > p.budget.Load() {
		p.shrink()
	}
}

// shrink keeps the newest accounts that fit in half the budget, and empties the others. The spare half keeps
// it from running again soon.
//
// A small account goes too if it is older than one that does not fit. Its entries may point to what the large one
// counts, as a planner's do to a machine's states, and would keep that alive through any number of forgettings.
func (p *Pool) shrink() {
	emptied := p.emptyOldest()
	forget := func() {
		for _, a := range emptied {
			a.forget()
		}
	}
	if p.budget.Load() > maxForgottenInline {
		go forget()
	} else {
		forget()
	}
}

// emptyOldest does the counting for shrink, and returns the accounts whose owners must forget.
func (p *Pool) emptyOldest() (emptied []*Account) {
	p.mu.Lock()
	defer p.mu.Unlock()
	size := int64(0)
	oldestKept := len(p.members)
	for i, member := range slices.Backward(p.members) {
		var bytes int64
		if a := member.Value(); a != nil { // nil if the owner has been collected
			bytes = a.size.Load()
		}
		if size+bytes > p.budget.Load()/2 {
			break
		}
		size += bytes
		oldestKept = i
	}
	for _, member := range p.members[:oldestKept] {
		if a := member.Value(); a != nil {
			a.size.Store(0)
			emptied = append(emptied, a)
		}
	}
	p.members = slices.Delete(p.members, 0, oldestKept)
	p.members = slices.DeleteFunc(p.members, func(member weak.Pointer[Account]) bool { return member.Value() == nil })
	p.size.Store(size)
	return emptied
}

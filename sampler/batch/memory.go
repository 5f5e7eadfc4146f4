package batch

import (
	"cmp"
	"sync"
	"sync/atomic"
	"unsafe"

	"logitgate/grammar"
	"logitgate/sampler"
)

const (
	// sequenceBytes is what an empty sequence takes, with its options and its entry in the batch.
	sequenceBytes = int64(unsafe.Sizeof(sequence{})) + 512
	// adjustmentBytes is what each token with a bias or a penalty takes.
	adjustmentBytes = int64(unsafe.Sizeof(sampler.Adjustment{}) + unsafe.Sizeof(use{}))
	// spareBytes is claimed ahead of need, so that a sequence asks for more only once in hundreds of tokens.
	spareBytes = 2 << 10
	// largeGrammarBytes is the size above which a grammar is claimed while it has sequences.
	largeGrammarBytes = 1 << 20
)

// A Claim is memory that the batch's owner has granted. It must be safe for concurrent use.
type Claim interface {
	// GrowNow asks for more bytes, and does not wait. Its error fails the row that needs them.
	GrowNow(bytes int64) error
	Shrink(bytes int64)
	Close()
}

// An account keeps a claim a little ahead of what is held. It is safe for concurrent use. A nil one allows anything.
type account struct {
	claim   Claim
	evicted atomic.Pointer[error] // set once the owner wants the memory back

	mu      sync.Mutex // held to change claimed
	claimed atomic.Int64
}

// openAccount returns nil if the batch's memory is not counted.
func (b *Batch) openAccount() *account { return b.openAccountBy(b.OpenClaim) }

func (b *Batch) openAccountBy(openClaim func(evicted func(cause error)) Claim) *account {
	if openClaim == nil {
		return nil
	}
	a := new(account)
	a.claim = openClaim(func(cause error) {
		a.evicted.Store(&cause)
		b.evictions.Store(true)
	})
	return a
}

func withSpare(bytes int64) int64 { return bytes + bytes/8 + spareBytes }

// reserve makes the claim cover so many bytes in all.
func (a *account) reserve(bytes int64) error {
	if a == nil || bytes <= a.claimed.Load() {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	more := max(withSpare(bytes)-a.claimed.Load(), 0)
	if err := a.claim.GrowNow(more); err != nil {
		return err
	}
	a.claimed.Add(more)
	return nil
}

// trim gives memory back if the claim is far more than so many bytes.
func (a *account) trim(bytes int64) {
	if a == nil || a.claimed.Load() <= 2*withSpare(bytes) {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.claim.Shrink(a.claimed.Swap(withSpare(bytes)) - withSpare(bytes))
}

// eviction returns why the memory must be given back, or nil.
func (a *account) eviction() error {
	if a == nil || a.evicted.Load() == nil {
		return nil
	}
	return *a.evicted.Load()
}

func (a *account) close() {
	if a != nil {
		a.claim.Close()
	}
}

// bytesWith returns about how much memory the sequence would hold with a history. A fork counts in full, since it may
// outlive its parent.
func (q *sequence) bytesWith(h *history) int64 {
	return sequenceBytes + h.bytes() + int64(h.length())*q.receiptBytes + int64(cap(q.drawing.adjustments))*adjustmentBytes
}

// A heldGrammar is a large grammar that sequences keep alive, whether or not a cache still has it. It counts once for
// all of them.
type heldGrammar struct {
	batch     *Batch
	grammar   *grammar.Grammar
	account   *account
	sequences int
}

// claimFor claims the memory of a sequence that has just joined the batch.
func (b *Batch) claimFor(q *sequence) error {
	q.account = b.openAccount()
	if g := q.grammar; g != nil && g.Footprint() > largeGrammarBytes {
		if b.held[g] == nil {
			b.held[g] = &heldGrammar{batch: b, grammar: g, account: b.openAccount()}
		}
		q.held = b.held[g]
		q.held.sequences++
		if err := q.held.account.reserve(g.Footprint()); err != nil {
			return err
		}
	}
	return q.account.reserve(q.bytesWith(&q.history))
}

// leave notes that one sequence has let go of the grammar. It does nothing on nil.
func (h *heldGrammar) leave() {
	if h == nil {
		return
	}
	h.sequences--
	if h.sequences == 0 {
		h.account.close()
		delete(h.batch.held, h.grammar)
	}
}

// eviction returns why the sequence must be dropped: its own claim is evicted, or its grammar's, or its group's.
func (q *sequence) eviction() error {
	cause := q.account.eviction()
	if q.held != nil {
		cause = cmp.Or(cause, q.held.account.eviction())
	}
	if m := featureOf[*member](q); m.active() {
		cause = cmp.Or(cause, m.group.account.eviction())
	}
	return cause
}

// DropEvicted frees the sequences whose claims were evicted, which the next step would do anyway. Their rows fail from
// then on, until they are started again.
func (b *Batch) DropEvicted() {
	if !b.evictions.Swap(false) {
		return
	}
	for _, q := range b.sequences {
		if cause := q.eviction(); cause != nil {
			q.drop(cause)
		} else if f := featureOf[*proposing](q); f != nil && f.account.eviction() != nil {
			f.free()
		}
	}
	for id, g := range b.groups.byID {
		if g.account.eviction() != nil {
			b.groups.release([]uint64{id})
		}
	}
}

// drop frees all that the sequence holds, and leaves only the cause.
func (q *sequence) drop(cause error) {
	if rec := recorderOf(q); rec != nil {
		rec.ledger.Failed = true
	}
	q.release()
	*q = sequence{rules: rules{tokenRules: q.tokenRules, effort: q.effort}, dropped: cause}
}

package batch

import (
	"container/list"
	"sync"

	"logitgate/sampler/internal/receipt"
	"logitgate/vocab"
)

// Links joins sequences whose receipt options have the same Link, across all the batches that share it. In some engines
// one process has the logits, and another knows how a request ends. The first one's sequence publishes its
// measurements here, and the second one's receipt takes them over.
//
// The zero value is ready for use. It is safe for concurrent use.
type Links struct {
	mu sync.Mutex
	// published has a receipt.Ledger for each live sequence that has measured under a key, the latest last. There may be
	// several, as a fork inherits its parent's link.
	published map[linkKey]*list.List
	// indexes are slow to fill, so the batches share them too.
	indexes map[*vocab.Vocabulary]*receipt.ValueIndex
}

// A linkKey is what linked sequences have in common.
type linkKey struct {
	link, grammarID string
	vocabulary      *vocab.Vocabulary
}

// A publication is one sequence's entry in Links. The zero value has none.
type publication struct {
	key     linkKey
	element *list.Element
}

func (l *Links) valueIndex(v *vocab.Vocabulary) *receipt.ValueIndex {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.indexes == nil {
		l.indexes = map[*vocab.Vocabulary]*receipt.ValueIndex{}
	}
	if l.indexes[v] == nil {
		l.indexes[v] = receipt.NewValueIndex(v)
	}
	return l.indexes[v]
}

// publish makes a ledger the latest under a key, in place of what p held.
func (l *Links) publish(p *publication, key linkKey, ledger receipt.Ledger) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(p)
	if l.published == nil {
		l.published = map[linkKey]*list.List{}
	}
	if l.published[key] == nil {
		l.published[key] = list.New()
	}
	p.key = key
	p.element = l.published[key].PushBack(ledger)
}

// withdraw takes back what p holds, and leaves what other sequences have published under the same key.
func (l *Links) withdraw(p *publication) {
	if p.element == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.remove(p)
}

func (l *Links) remove(p *publication) {
	if p.element == nil {
		return
	}
	ledgers := l.published[p.key]
	ledgers.Remove(p.element)
	if ledgers.Len() == 0 {
		delete(l.published, p.key)
	}
	*p = publication{}
}

// latest returns the ledger that was last published under a key.
func (l *Links) latest(key linkKey) (_ receipt.Ledger, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ledgers := l.published[key]
	if ledgers == nil {
		return receipt.Ledger{}, false
	}
	return ledgers.Back().Value.(receipt.Ledger), true
}

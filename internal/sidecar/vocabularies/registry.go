// Package vocabularies holds the vocabularies that a sidecar serves: its own, from --tokenizer, and those that engines add.
//
// Each has its own compiler and grammar cache (served.go), so no grammar or mask can pass from one to another. They share
// the sidecar's budgets evenly (budgets.go). A new one is admitted if it fits beside those in use (add.go), and takes
// the place of as many unused ones as it must (evict.go).
package vocabularies

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/sidecar/lanes"
	"logitgate/internal/sidecar/limits"
	"logitgate/vocab"
)

// OwnName is the name of the sidecar's own vocabulary. All others have a digest.
const OwnName = "tokenizer"

var (
	// ErrUnknown is the error for a name that no vocabulary has.
	ErrUnknown = errors.New("the sidecar does not have this vocabulary: add it")
	// ErrNoDefault is wrapped by the error for a call that names no vocabulary, and must.
	ErrNoDefault = errors.New("the call names no vocabulary")
)

// A Warmer begins to keep a vocabulary warm. It closes warmed after its first pass, and goes on until stop has returned.
type Warmer func(ctx context.Context, name string, grammars *grammarcache.Cache) (warmed <-chan struct{}, stop func())

// A Host is what a registry needs of its server.
type Host struct {
	Limits    limits.Limits // with their defaults filled in
	Memory    *limits.MemoryGuard
	Scheduler grammarcache.Scheduler
	Warm      Warmer // may be nil
}

// A Registry is the vocabularies of one sidecar. It is safe for concurrent use.
type Registry struct {
	budgets Budgets
	own     *Served // may be nil

	// Start sets these.
	host    Host
	warming context.Context
	adding  *lanes.Gate // one at a time, so that a vocabulary is built once

	mu     sync.Mutex
	served []*Served // the one that has been unused longest first
	// sole is the name of the first that was added, and several tells that another has been. A caller that names none
	// has checked only the first, so the default never passes to another.
	sole    string
	several bool
	evicted grammarcache.Stats // the counters of those that are gone
}

// New returns a registry with the sidecar's own vocabulary, if that is not nil. It is never evicted.
func New(own *vocab.Vocabulary, budgets Budgets) (*Registry, error) {
	r := &Registry{budgets: budgets.withDefaults()}
	if own == nil {
		return r, nil
	}
	var err error
	r.own, err = newServed(OwnName, own, r.budgets)
	if err != nil {
		return nil, err
	}
	r.own.users = 1
	r.served = []*Served{r.own}
	return r, nil
}

// Start must come before Add and Use. Warm-up stops when ctx ends. The channel is closed once the own vocabulary is warm.
func (r *Registry) Start(ctx context.Context, host Host) (warmed <-chan struct{}) {
	r.host = host
	r.warming = ctx
	r.adding = lanes.NewGate(1, host.Limits.CompileQueue)
	if r.own == nil {
		return alreadyWarm()
	}
	r.own.start(ctx, host)
	return r.own.warmed
}

// Close ends every vocabulary, once no call uses the registry.
func (r *Registry) Close() {
	for _, v := range r.all() {
		v.close()
	}
}

// Use returns the vocabulary of a name, or the default for none, and keeps it from eviction until Release.
func (r *Registry) Use(name string) (*Served, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	v, err := r.find(name)
	if err != nil {
		return nil, err
	}
	v.users++
	return v, nil
}

// Release undoes one Use.
func (r *Registry) Release(v *Served) {
	r.mu.Lock()
	defer r.mu.Unlock()
	v.users--
	at := slices.Index(r.served, v)
	r.served = append(slices.Delete(r.served, at, at+1), v)
}

// find is called with the mutex held.
func (r *Registry) find(name string) (*Served, error) {
	switch {
	case name != "":
	case r.own != nil:
		return r.own, nil
	case r.several:
		return nil, fmt.Errorf("%w, and the sidecar has been given several, and no --tokenizer", ErrNoDefault)
	case len(r.served) == 0:
		return nil, fmt.Errorf("%w, and the sidecar has none yet: "+
			"start the engine, pass tokenizer= to the Python client, or give the sidecar a --tokenizer", ErrNoDefault)
	default:
		name = r.sole
	}
	for _, v := range r.served {
		if v.Name == name {
			return v, nil
		}
	}
	return nil, ErrUnknown
}

func (r *Registry) all() []*Served {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.served)
}

// Names returns those of all the vocabularies, sorted.
func (r *Registry) Names() (names []string) {
	for _, v := range r.all() {
		names = append(names, v.Name)
	}
	slices.Sort(names)
	return names
}

// Stats returns the sums over the vocabularies. The last store is the vocabularies themselves, and has no budget.
func (r *Registry) Stats() grammarcache.Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	total := r.evicted
	total.Stores = r.budgets.stores()
	themselves := grammar.Usage{Store: "vocabularies"}
	for _, v := range r.served {
		stats := v.Grammars.Stats()
		addCounters(&total, stats)
		total.Pins += stats.Pins
		for i, store := range stats.Stores {
			total.Stores[i].Bytes += store.Bytes
		}
		themselves.Bytes += v.heapBytes
	}
	total.Stores = append(total.Stores, themselves)
	return total
}

// StoredBytes returns what the vocabularies and all their stores hold.
func (r *Registry) StoredBytes() (bytes int64) {
	for _, store := range r.Stats().Stores {
		bytes += store.Bytes
	}
	return bytes
}

func addCounters(total *grammarcache.Stats, stats grammarcache.Stats) {
	total.Hits += stats.Hits
	total.Misses += stats.Misses
	total.Notes += stats.Notes
}

// Package grammarcache keeps compiled grammars by content, within a byte budget.
//
// A spec is parsed, and the digest of what the parse keeps is its grammar's ID. So {"type": "string"} and the same
// schema with a title share one grammar. A grammar is looked for in three places, and compiled if it is in none:
//
//   - the pins, which are never evicted, and may have their masks computed ahead of use (pins.go);
//   - the frequent grammars, which a ristretto cache admits and evicts by how often they are used;
//   - the recent ones, so that a grammar that is used only once still lives until its sequence starts (recent.go).
//
// Another ristretto cache maps a spec's text to its digest, or to its refusal, so that a repeated text is not parsed
// again (texts.go). Callers that ask for the same at once share one compile, which stops when the last of them has left
// (flight.go).
package grammarcache

import (
	"cmp"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/ristretto/v2"

	"logitgate/grammar"
	"logitgate/vocab"
)

const (
	// DefaultBudget holds tens of thousands of typical schemas.
	DefaultBudget = 256 << 20
	// DefaultPinBudget holds the schemas that a fleet serves all day, many times over.
	DefaultPinBudget = 128 << 20

	// bytesPerCounter gives ristretto the ten frequency counters an entry that it asks for, at 5 KiB an entry.
	bytesPerCounter = 512
	// entryOverhead is about what an entry costs besides its content, so that tiny ones are not free.
	entryOverhead = 256
)

// Budgets are in bytes. Zero means the default.
type Budgets struct {
	Cache int64 // grammars that may be evicted, and the texts that led to them
	Pins  int64 // pinned grammars, and their precomputed masks
}

// eighth is what the texts and the recent grammars get each. The frequent ones get the rest.
func (b Budgets) eighth() int64 { return max(1, cmp.Or(b.Cache, DefaultBudget)/8) }

// An Entry is the outcome of compiling one spec.
type Entry struct {
	// ID names the grammar by content: specs that differ only in annotations or spacing share it.
	ID      string
	Grammar *grammar.Grammar
	// Notes belong to this spec's own text. The caller must not change them.
	Notes []grammar.Note
}

type digest = [32]byte

// compiled is a grammar, with the bytes that it counts for. Ristretto does not store its keys, so it has its digest.
type compiled struct {
	digest  digest
	grammar *grammar.Grammar
	cost    int64
}

// A Cache compiles specs, each content once however many callers ask at a time. It is safe for concurrent use.
type Cache struct {
	compile   func(context.Context, *grammar.Source) (*grammar.Grammar, error)
	seed      maphash.Seed
	texts     *ristretto.Cache[uint64, *parsed] // spares a repeated text its parse
	frequent  *ristretto.Cache[uint64, *compiled]
	scheduler atomic.Pointer[Scheduler]
	warming   chan struct{} // holds a value while Warm runs

	flights sync.WaitGroup

	hits, misses atomic.Uint64
	notes        atomic.Uint64

	mu   sync.Mutex // guards what follows, and is never held while compiling
	pins pinSet
	// Ristretto admits an entry late, or never if it is full of more popular ones. The newest grammars
	// are held here regardless, so that an ID is good for long enough to start a sequence.
	recent recentQueue

	flightsByText   map[textKey]*flight
	flightsByDigest map[digest]*flight // those that have parsed their text, and compile it
}

// New returns an empty cache. Close it to stop its goroutines.
func New(compiler *grammar.Compiler, budgets Budgets) (*Cache, error) {
	if budgets.Cache < 0 || budgets.Pins < 0 {
		return nil, fmt.Errorf("grammar budgets of %d and %d bytes: neither may be negative", budgets.Cache, budgets.Pins)
	}
	eighth := budgets.eighth()
	texts, err := newStore[*parsed](eighth)
	if err != nil {
		return nil, err
	}
	frequent, err := newStore[*compiled](6 * eighth)
	if err != nil {
		texts.Close()
		return nil, err
	}
	c := &Cache{
		compile: compiler.CompileContext, seed: maphash.MakeSeed(), texts: texts, frequent: frequent,
		warming:       make(chan struct{}, 1),
		recent:        newRecentQueue(eighth),
		flightsByText: map[textKey]*flight{}, flightsByDigest: map[digest]*flight{},
		pins: pinSet{
			compiler: compiler, limit: cmp.Or(budgets.Pins, DefaultPinBudget),
			byKey: map[PinKey][]*pinned{}, grammars: map[digest]*pinned{},
		},
	}
	c.SetScheduler(atOnce{})
	return c, nil
}

func newStore[V any](budget int64) (*ristretto.Cache[uint64, V], error) {
	return ristretto.NewCache(&ristretto.Config[uint64, V]{
		MaxCost:     budget,
		NumCounters: 64 + budget/bytesPerCounter,
		BufferItems: 64,
	})
}

// SetBudgets changes the budgets, and evicts what no longer fits. Pins stay, even past theirs.
// Calls of it must not overlap each other, or Close.
func (c *Cache) SetBudgets(budgets Budgets) {
	eighth := budgets.eighth()
	resizeStore(c.texts, eighth)
	resizeStore(c.frequent, 6*eighth)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.recent.budget = eighth
	c.recent.makeRoom(0)
	c.pins.limit = cmp.Or(budgets.Pins, DefaultPinBudget)
}

// resizeStore empties a store that holds too much, since ristretto evicts only to admit.
func resizeStore[V any](store *ristretto.Cache[uint64, V], budget int64) {
	store.UpdateMaxCost(budget)
	if store.RemainingCost() < 0 {
		store.Clear()
	}
}

// Close stops the cache, once the compiles under way have ended. Grammars that it gave out stay good.
func (c *Cache) Close() {
	c.flights.Wait()
	c.texts.Close()
	c.frequent.Close()
}

// Vocabulary returns the vocabulary of the cache's compiler.
func (c *Cache) Vocabulary() *vocab.Vocabulary { return c.pins.compiler.Vocabulary() }

// Compile returns the grammar of a spec. A refusal is a *grammar.Error.
func (c *Cache) Compile(spec grammar.Spec) (Entry, error) {
	return c.CompileContext(context.Background(), spec)
}

// CompileContext is Compile that returns ctx's error when that ends. The work stops unless another caller waits for it.
func (c *Cache) CompileContext(ctx context.Context, spec grammar.Spec) (Entry, error) {
	found, notes, err := c.resolve(ctx, spec)
	if err != nil {
		return Entry{}, err
	}
	return found.entry(notes), nil
}

// Lookup returns the grammar that has the ID, unless it has been evicted.
func (c *Cache) Lookup(id string) (*grammar.Grammar, bool) {
	var d digest
	if len(id) != hex.EncodedLen(len(d)) {
		return nil, false
	}
	if _, err := hex.Decode(d[:], []byte(id)); err != nil {
		return nil, false
	}
	found := c.find(d)
	c.count(found)
	if found != nil {
		return found.grammar, true
	}
	return nil, false
}

func (g *compiled) id() string { return hex.EncodeToString(g.digest[:]) }

func (g *compiled) entry(notes []grammar.Note) Entry {
	return Entry{ID: g.id(), Grammar: g.grammar, Notes: append(slices.Clip(notes), g.grammar.Notes()...)}
}

// resolve finds or compiles the grammar of a spec, and returns it with the notes on that text.
// If that panics, every caller panics with the same value.
func (c *Cache) resolve(ctx context.Context, spec grammar.Spec) (*compiled, []grammar.Note, error) {
	key := textKeyOf(spec)
	if text := c.recall(key); text != nil {
		if text.refusal != nil {
			c.hits.Add(1)
			return nil, nil, new(*text.refusal)
		}
		if found := c.find(text.digest); found != nil {
			c.hits.Add(1)
			c.notes.Add(uint64(len(text.notes)))
			return found, text.notes, nil
		}
	}
	f, fly := c.join(ctx, key, spec)
	switch {
	case fly == nil:
	case ctx.Done() == nil: // the caller cannot leave, and a new goroutine is a third of a small compile
		fly()
	default:
		go fly()
	}
	if err := c.await(ctx, f); err != nil {
		return nil, nil, err
	}
	if f.panicked != nil {
		panic(f.panicked)
	}
	if f.err != nil {
		return nil, nil, f.err
	}
	c.notes.Add(uint64(len(f.notes)))
	return f.found, f.notes, nil
}

// find looks among the pins first: a grammar may have been compiled twice, and theirs has the warm masks.
func (c *Cache) find(d digest) *compiled {
	c.mu.Lock()
	pinned, recent := c.pins.grammars[d], c.recent.byDigest[d]
	c.mu.Unlock()
	if pinned != nil {
		return pinned.compiled
	}
	if found, ok := c.frequent.Get(keyOf(d)); ok && found.digest == d {
		return found
	}
	if recent != nil {
		c.frequent.Set(keyOf(d), recent, recent.cost) // each use makes its admission likelier
	}
	return recent
}

func keyOf(d digest) uint64 { return binary.LittleEndian.Uint64(d[:]) }

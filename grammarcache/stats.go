package grammarcache

import "logitgate/grammar"

// Stats describe a cache and its compiler.
type Stats struct {
	Hits, Misses uint64 // of the grammars that were asked for, by spec or by ID
	Notes        uint64 // of the specs that were compiled or pinned, each time
	Pins         int
	Stores       []grammar.Usage // cache, pins, and then the compiler's
}

// Stats returns the figures of this moment.
func (c *Cache) Stats() Stats {
	cache := grammar.Usage{Store: "cache", Budget: c.texts.MaxCost() + c.frequent.MaxCost()}
	cache.Bytes = cache.Budget - c.texts.RemainingCost() - c.frequent.RemainingCost()
	c.mu.Lock()
	cache.Bytes += c.recent.used
	cache.Budget += c.recent.budget
	pins := len(c.pins.byKey)
	c.mu.Unlock()
	stores := append([]grammar.Usage{cache, c.PinUsage()}, c.pins.compiler.Usage()...)
	return Stats{Hits: c.hits.Load(), Misses: c.misses.Load(), Notes: c.notes.Load(), Pins: pins, Stores: stores}
}

// PinUsage returns what the pins hold, with their precomputed masks.
func (c *Cache) PinUsage() grammar.Usage {
	c.mu.Lock()
	defer c.mu.Unlock()
	return grammar.Usage{Store: "pins", Bytes: c.pins.used(), Budget: c.pins.limit}
}

func (c *Cache) count(found *compiled) {
	if found != nil {
		c.hits.Add(1)
	} else {
		c.misses.Add(1)
	}
}

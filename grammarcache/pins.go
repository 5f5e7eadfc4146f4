package grammarcache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"logitgate/grammar"
)

const (
	// MaxPins is far more files than a ConfigMap can hold, and keeps the list of pins to a few megabytes.
	MaxPins = 16384

	// maxWarmBytes holds the likely states of all but the largest schemas.
	maxWarmBytes = 8 << 20
	// warmShare is the inverse of the most that one grammar's masks may take of the pins' budget.
	warmShare = 8
)

// ErrPinBudget refuses a pin for which there is no room.
var ErrPinBudget = errors.New("the budget for pinned grammars is spent")

// An Origin says what made a pin.
type Origin int

// The origins.
const (
	Compiled Origin = iota + 1 // Cache.Pin, which names the pin by its grammar's ID
	Warmed                     // a caller of Cache.Warm, on request
	Followed                   // a caller of Cache.Warm that follows a folder
)

// A PinKey tells a pin from all others.
type PinKey struct {
	Name   string
	Origin Origin
}

// A Pin keeps some grammars from being evicted. A grammar stays until its last pin is gone.
type Pin struct {
	PinKey
	IDs    []string          // for each spec
	Warmth []*grammar.Warmth // of the distinct grammars that have any; the cache releases them
	Bytes  int64             // what the pin keeps alive, with all that it shares
}

// A SpecError is the failure of one of several specs.
type SpecError struct {
	Index int
	Err   error
}

func (e *SpecError) Error() string { return e.Err.Error() }
func (e *SpecError) Unwrap() error { return e.Err }

// pinned is a grammar with its count of pins, which takes in those that are being made.
type pinned struct {
	*compiled
	pins   int
	warmth *grammar.Warmth
}

// A pinSet holds the pins, and the grammars that they keep. The cache's mutex guards it.
type pinSet struct {
	compiler     *grammar.Compiler
	byKey        map[PinKey][]*pinned
	grammars     map[digest]*pinned
	bytes, limit int64 // bytes leaves out the warmth, which the compiler counts
}

func (s *pinSet) used() int64 { return s.bytes + s.compiler.WarmBytes() }

// fit returns ErrPinBudget unless so many more bytes fit.
func (s *pinSet) fit(bytes int64) error {
	if need := s.used() + bytes; need > s.limit {
		return fmt.Errorf("%w: with this one they would take %d of %d bytes", ErrPinBudget, need, s.limit)
	}
	return nil
}

// retain counts one more pin of a grammar. It must be followed by set or drop.
func (s *pinSet) retain(g *compiled) (*pinned, error) {
	p := s.grammars[g.digest]
	if p == nil {
		if err := s.fit(g.cost); err != nil {
			return nil, err
		}
		p = &pinned{compiled: g}
		s.grammars[g.digest] = p
		s.bytes += g.cost
	}
	p.pins++
	return p, nil
}

// drop undoes one retain of each grammar, and lets go of those that have no pin left.
func (s *pinSet) drop(grammars []*pinned) {
	for _, p := range grammars {
		p.pins--
		if p.pins > 0 {
			continue
		}
		delete(s.grammars, p.digest)
		s.bytes -= p.cost
		if p.warmth != nil {
			p.warmth.Release()
		}
	}
}

// set makes retained grammars the pin of a key, in place of any earlier one. If it fails, it drops them.
func (s *pinSet) set(key PinKey, grammars []*pinned) error {
	old, replaces := s.byKey[key]
	if !replaces && len(s.byKey) == MaxPins {
		s.drop(grammars)
		return fmt.Errorf("%w: there are %d pins, which is the limit", ErrPinBudget, MaxPins)
	}
	s.byKey[key] = grammars
	s.drop(old)
	return nil
}

func (s *pinSet) describe(key PinKey) Pin {
	pin, seen := Pin{PinKey: key}, map[*pinned]bool{}
	for _, p := range s.byKey[key] {
		pin.IDs = append(pin.IDs, p.id())
		if seen[p] {
			continue
		}
		seen[p] = true
		pin.Bytes += p.cost
		if p.warmth != nil {
			pin.Warmth = append(pin.Warmth, p.warmth)
			pin.Bytes += p.warmth.Footprint()
		}
	}
	return pin
}

// Pin is Compile for a grammar that must not be evicted. Pinning one twice costs nothing more.
func (c *Cache) Pin(spec grammar.Spec) (Entry, error) {
	return c.PinContext(context.Background(), spec)
}

// PinContext is to Pin what CompileContext is to Compile.
func (c *Cache) PinContext(ctx context.Context, spec grammar.Spec) (Entry, error) {
	found, notes, err := c.resolve(ctx, spec)
	if err != nil {
		return Entry{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p, err := c.pins.retain(found)
	if err == nil {
		err = c.pins.set(PinKey{p.id(), Compiled}, []*pinned{p})
	}
	if err != nil {
		return Entry{}, err
	}
	return p.entry(notes), nil
}

// Warm compiles specs, precomputes their masks, and pins them in place of the key's earlier pin, which stays
// if that fails. The masks count against the pins' budget. One call runs at a time, so that warm-up takes at most
// one processor from live steps. The failure of one spec is a *SpecError.
func (c *Cache) Warm(ctx context.Context, key PinKey, specs ...grammar.Spec) (Pin, error) {
	select {
	case c.warming <- struct{}{}:
	case <-ctx.Done():
		return Pin{}, ctx.Err()
	}
	var retained []*pinned // dropped on the way out, unless set has taken them
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.pins.drop(retained)
		<-c.warming
	}()
	for i, spec := range specs {
		p, err := c.retain(ctx, spec)
		if err == nil {
			retained = append(retained, p)
			err = c.warm(ctx, p)
		}
		if err != nil {
			return Pin{}, &SpecError{i, err}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	err := c.pins.set(key, retained)
	retained = nil
	if err != nil {
		return Pin{}, err
	}
	return c.pins.describe(key), nil
}

func (c *Cache) retain(ctx context.Context, spec grammar.Spec) (*pinned, error) {
	found, _, err := c.resolve(ctx, spec)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pins.retain(found)
}

// warm precomputes the masks of a retained grammar, unless all that an earlier call found are still there.
func (c *Cache) warm(ctx context.Context, p *pinned) error {
	old := p.warmth // only the running call of Warm writes it
	if old != nil && old.Resident() == old.States() {
		return ctx.Err()
	}
	var warmth *grammar.Warmth
	err := c.schedule().RunLong(ctx, func(ctx context.Context) (err error) {
		warmth, err = p.grammar.Warm(ctx, min(maxWarmBytes, c.PinUsage().Budget/warmShare))
		return err
	})
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.pins.fit(0); err != nil { // the compiler already counts the new masks
		warmth.Release()
		return err
	}
	p.warmth = warmth
	if old != nil {
		old.Release()
	}
	return nil
}

// Pins returns every pin, sorted by name and then by origin.
func (c *Cache) Pins() []Pin {
	c.mu.Lock()
	pins := make([]Pin, 0, len(c.pins.byKey))
	for key := range c.pins.byKey {
		pins = append(pins, c.pins.describe(key))
	}
	c.mu.Unlock()
	slices.SortFunc(pins, func(a, s Pin) int { return cmp.Or(cmp.Compare(a.Name, s.Name), cmp.Compare(a.Origin, s.Origin)) })
	return pins
}

// Release removes a pin, and reports whether there was one. Sequences keep their grammars.
func (c *Cache) Release(key PinKey) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	grammars, found := c.pins.byKey[key]
	delete(c.pins.byKey, key)
	c.pins.drop(grammars)
	return found
}

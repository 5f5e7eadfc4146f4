package warm

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"
	"unsafe"

	"logitgate/grammar"
	"logitgate/grammarcache"
	pb "logitgate/proto/logitgate/v1"
)

// overloadPause is how long a new vocabulary waits to try a pin again, when the sidecar was short of turns or memory.
const overloadPause = time.Second

func requestedPin(name string) grammarcache.PinKey {
	return grammarcache.PinKey{Name: name, Origin: grammarcache.Warmed}
}

func (w *Warmer) takeTurn(ctx context.Context) error {
	select {
	case w.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *Warmer) endTurn() { <-w.turn }

// request pins specs for every vocabulary, and returns the first one's pin or the first failure. Unless all have failed,
// it remembers them for those that come later.
func (w *Warmer) request(ctx context.Context, name string, specs []grammar.Spec) (*pb.Pin, error) {
	if err := w.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer w.endTurn()
	// It is remembered first, so that a vocabulary that arrives meanwhile does not miss it.
	earlier, targets, err := w.remember(name, specs)
	if err != nil {
		return nil, err
	}

	var pins []grammarcache.Pin
	var pinned []*target
	failures := map[*target]error{}
	for _, t := range targets {
		pin, failure := t.warm(ctx, requestedPin(name), specs)
		if failure == nil {
			pins = append(pins, pin)
			pinned = append(pinned, t)
		} else if t.kept.Err() == nil {
			failures[t] = failure
			err = cmp.Or(err, failure)
		}
	}
	if len(pins) == 0 && err != nil {
		w.restore(name, earlier)
		return nil, err
	}
	for _, t := range targets {
		t.record(requestedPin(name), inCaseOf(failures[t], len(specs)))
	}
	w.preload()
	if len(pins) == 0 {
		return waitingPin(name), nil
	}
	return w.describe(pinned[0], pins[0]), err
}

func waitingPin(name string) *pb.Pin {
	return &pb.Pin{Name: name, Origin: pb.PinOrigin_PIN_ORIGIN_WARM}
}

// remember keeps a request in place of the earlier one of its name, and returns that and the vocabularies so far.
func (w *Warmer) remember(name string, specs []grammar.Spec) (earlier []grammar.Spec, _ []*target, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	earlier = w.requests[name]
	bytes := sizeOf(specs) - sizeOf(earlier)
	for _, kept := range w.requests {
		bytes += sizeOf(kept)
	}
	if bytes > w.budget {
		return nil, nil, fmt.Errorf("%w: with this one their specs would take %d of %d bytes",
			grammarcache.ErrPinBudget, bytes, w.budget)
	}
	if earlier == nil && len(w.requests) == grammarcache.MaxPins {
		return nil, nil, fmt.Errorf("%w: there are %d pins, which is the limit", grammarcache.ErrPinBudget, grammarcache.MaxPins)
	}
	w.requests[name] = specs
	return earlier, slices.Clone(w.targets), nil
}

func sizeOf(specs []grammar.Spec) (bytes int64) {
	for _, spec := range specs {
		bytes += int64(unsafe.Sizeof(spec)) + int64(len(spec.Text)+len(spec.Options.Think.Start)+len(spec.Options.Think.End))
	}
	return bytes
}

// restore makes the specs those of a request, or with none forgets it.
func (w *Warmer) restore(name string, specs []grammar.Spec) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if specs == nil {
		delete(w.requests, name)
	} else {
		w.requests[name] = specs
	}
}

func (w *Warmer) requestedNames() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Sorted(maps.Keys(w.requests))
}

// release removes the chosen pins that calls have made, and returns their names. A folder's go only with their files.
func (w *Warmer) release(ctx context.Context, chosen func(name string) bool) (released []string, _ error) {
	if err := w.takeTurn(ctx); err != nil {
		return nil, err
	}
	defer w.endTurn()
	for _, name := range w.requestedNames() {
		if chosen(name) {
			w.restore(name, nil)
			released = append(released, name)
		}
	}
	for _, t := range w.allTargets() {
		for _, name := range released {
			t.record(requestedPin(name), nil)
		}
		for _, pin := range t.grammars.Pins() {
			if pin.Origin != grammarcache.Followed && chosen(pin.Name) && t.grammars.Release(pin.PinKey) {
				released = append(released, pin.Name)
			}
		}
	}
	w.preload()
	slices.Sort(released)
	return slices.Compact(released), nil
}

// catchUp gives a new vocabulary the requests that came before it.
func (w *Warmer) catchUp(ctx context.Context, t *target, names []string) {
	for _, name := range names {
		err := w.pinRequested(ctx, t, name)
		for isOverload(err) && pause(ctx, overloadPause) {
			err = w.pinRequested(ctx, t, name)
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			slog.Error("a pin could not be made for a new vocabulary; logitgate pins list has the details",
				"vocabulary", t.name, "cause", causeOf(err))
		}
	}
	if len(names) > 0 {
		w.preload()
	}
}

func (w *Warmer) pinRequested(ctx context.Context, t *target, name string) error {
	if err := w.takeTurn(ctx); err != nil {
		return err
	}
	defer w.endTurn()
	w.mu.Lock()
	specs := w.requests[name]
	w.mu.Unlock()
	if specs == nil { // it has been released since
		return nil
	}
	_, err := t.warm(ctx, requestedPin(name), specs)
	t.record(requestedPin(name), inCaseOf(err, len(specs)))
	return err
}

// pause waits so long, and reports whether ctx has lasted.
func pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}

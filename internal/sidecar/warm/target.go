package warm

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/observe/panics"
)

// A target is one vocabulary that is kept warm.
type target struct {
	name     string
	grammars *grammarcache.Cache
	kept     context.Context // ends when the vocabulary goes
	inUse    sync.RWMutex    // read-held while a pin is made, so that the cache is not closed under it

	mu       sync.Mutex
	failures map[grammarcache.PinKey]error
}

// Keep gives a vocabulary all the pins, in the background, and closes warmed when each is resident or has failed.
// It keeps them up to date until ctx ends or stop is called. When stop returns, the cache is no longer used.
func (w *Warmer) Keep(ctx context.Context, name string, grammars *grammarcache.Cache) (warmed <-chan struct{}, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	t := &target{name: name, grammars: grammars, kept: ctx, failures: map[grammarcache.PinKey]error{}}
	w.mu.Lock()
	w.targets = append(w.targets, t)
	requested := slices.Sorted(maps.Keys(w.requests))
	w.mu.Unlock()

	done := make(chan struct{})
	var work sync.WaitGroup
	if w.folder == nil && len(requested) == 0 {
		close(done)
	} else {
		work.Go(func() { w.warmUp(ctx, t, requested, done) })
	}
	return done, func() {
		cancel()
		work.Wait()
		w.drop(t)
	}
}

func (w *Warmer) warmUp(ctx context.Context, t *target, requested []string, done chan<- struct{}) {
	if w.folder == nil {
		w.catchUp(ctx, t, requested)
		close(done)
		return
	}
	f := &follower{target: t, Folder: w.folder(), changed: w.preload, files: map[string]version{}}
	f.look(ctx)
	w.catchUp(ctx, t, requested)
	close(done)
	for pause(ctx, f.Interval) {
		f.look(ctx)
	}
}

func (w *Warmer) drop(t *target) {
	t.inUse.Lock()
	defer t.inUse.Unlock()
	w.mu.Lock()
	w.targets = slices.DeleteFunc(w.targets, func(other *target) bool { return other == t })
	w.mu.Unlock()
	w.preload()
}

// warm makes one pin. A panic fails that pin alone.
func (t *target) warm(ctx context.Context, key grammarcache.PinKey, specs []grammar.Spec) (_ grammarcache.Pin, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			panics.Log("warm-up panicked", cause)
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	if err := CheckPin(key.Name, len(specs)); err != nil {
		return grammarcache.Pin{}, err
	}
	t.inUse.RLock()
	defer t.inUse.RUnlock()
	if err := t.kept.Err(); err != nil {
		return grammarcache.Pin{}, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(t.kept, cancel)()
	return t.grammars.Warm(ctx, key, specs...)
}

// record notes why a pin was not made, or with a nil error that it is no failure.
func (t *target) record(key grammarcache.PinKey, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		t.failures[key] = err
	} else {
		delete(t.failures, key)
	}
}

func (t *target) failed() map[grammarcache.PinKey]error {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.failures)
}

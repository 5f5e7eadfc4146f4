// Package warm holds a sidecar's pins: chosen grammars that stay resident, with their masks computed ahead of use.
//
// The grammar cache does the pinning and finds the masks. A Warmer decides what to pin, from the calls of PinService
// (service.go) and from a folder of files that it follows (folder.go). After each change it gives the pinned masks to a
// device that can keep them. Package internal/cli/fleet is the client of those calls.
package warm

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/observe/panics"
	"logitgate/internal/sidecar/limits"
	"logitgate/mask"
	"logitgate/sampler"
)

const (
	// maxNameBytes holds a ConfigMap's longest key, and some folders before it.
	maxNameBytes = 512
	// maxSpecs bounds the time for which one pin can hold up the next.
	maxSpecs = 1024
)

var errInvalid = errors.New("cannot be pinned")

// A Warmer makes and releases the pins of one sidecar. It is safe for concurrent use.
type Warmer struct {
	grammars *grammarcache.Cache
	device   sampler.Preloader // nil unless the device keeps masks

	preloading sync.Mutex // so that the last change of the pins is also the last that the device hears of
	following  sync.WaitGroup

	mu       sync.Mutex
	failures map[string]error // by the name of a file in the folder
}

// New returns a warmer of the cache's grammars, which also puts their masks on the device if that keeps any.
func New(grammars *grammarcache.Cache, device sampler.Device) *Warmer {
	w := &Warmer{grammars: grammars, failures: map[string]error{}}
	w.device, _ = device.(sampler.Preloader)
	return w
}

// CheckPin reports why a name and so many specs make no pin.
func CheckPin(name string, specs int) error {
	switch {
	case name == "" || len(name) > maxNameBytes:
		return fmt.Errorf("%w: a name has 1 to %d bytes, not %d", errInvalid, maxNameBytes, len(name))
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("%w: a name is UTF-8 without control characters", errInvalid)
	case specs == 0 || specs > maxSpecs:
		return fmt.Errorf("%w: a pin has 1 to %d specs, not %d", errInvalid, maxSpecs, specs)
	}
	return nil
}

// warm makes one pin. A panic fails that pin alone.
func (w *Warmer) warm(ctx context.Context, key grammarcache.PinKey, specs []grammar.Spec) (_ grammarcache.Pin, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			panics.Log("warm-up panicked", cause)
			err = fmt.Errorf("internal error: %v", cause)
		}
	}()
	if err := CheckPin(key.Name, len(specs)); err != nil {
		return grammarcache.Pin{}, err
	}
	return w.grammars.Warm(ctx, key, specs...)
}

// isOverload reports whether a pin failed only because the sidecar was short of turns or memory.
func isOverload(err error) bool {
	_, ok := errors.AsType[*limits.Error](err)
	return ok
}

// preload gives the device the most used mask of each pinned grammar, then the next of each, until it is full.
func (w *Warmer) preload() {
	if w.device == nil {
		return
	}
	w.preloading.Lock()
	defer w.preloading.Unlock()
	var lists [][]*mask.Mask
	for _, pin := range w.grammars.Pins() {
		for _, warmth := range pin.Warmth {
			lists = append(lists, warmth.Masks())
		}
	}
	if err := w.device.Preload(interleave(lists), w.grammars.Vocabulary().Size()); err != nil {
		slog.Warn("warm masks could not be put on the GPU, so steps will upload them", "error", err)
	}
}

// interleave yields the first mask of each list, then the second of each, and so on.
func interleave(lists [][]*mask.Mask) iter.Seq[*mask.Mask] {
	longest := 0
	for _, masks := range lists {
		longest = max(longest, len(masks))
	}
	return func(yield func(*mask.Mask) bool) {
		for rank := range longest {
			for _, masks := range lists {
				if rank < len(masks) && !yield(masks[rank]) {
					return
				}
			}
		}
	}
}

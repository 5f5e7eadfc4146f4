// Package warm holds a sidecar's pins: chosen grammars that stay resident, with their masks computed ahead of use.
//
// The grammar cache does the pinning and finds the masks. A Warmer decides what to pin, from the calls of PinService
// (service.go) and from a folder of files that it follows (folder.go), and pins that for each vocabulary (target.go).
// It remembers the calls for the vocabularies that come later (requests.go). After each change it gives the pinned masks
// to a device that can keep them. Package internal/cli/fleet is the client of those calls.
package warm

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"logitgate/grammar"
	"logitgate/grammarcache"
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

// Config is what a warmer works with. All of it is optional.
type Config struct {
	Device sampler.Device // gets the pinned masks, if it keeps any
	Folder func() Folder  // returns a reader of the folder, for one vocabulary
	Budget int64          // of the pins of all vocabularies
}

// A Warmer makes and releases the pins of one sidecar. It is safe for concurrent use.
type Warmer struct {
	device sampler.Preloader // nil unless the device keeps masks
	folder func() Folder
	budget int64

	preloading sync.Mutex    // so that the last change of the pins is also the last that the device hears of
	turn       chan struct{} // holds a value while a request is pinned or released, so that all vocabularies agree

	mu       sync.Mutex
	targets  []*target                 // oldest first
	requests map[string][]grammar.Spec // of the calls of Warm, by name
}

// New returns a warmer with no vocabulary yet.
func New(config Config) *Warmer {
	w := &Warmer{
		folder: config.Folder, budget: cmp.Or(config.Budget, grammarcache.DefaultPinBudget),
		turn: make(chan struct{}, 1), requests: map[string][]grammar.Spec{},
	}
	w.device, _ = config.Device.(sampler.Preloader)
	return w
}

func (w *Warmer) allTargets() []*target {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.targets)
}

// Failures returns how many files and requests are not pinned with their present content, over all vocabularies.
func (w *Warmer) Failures() (count int) {
	for _, t := range w.allTargets() {
		count += len(t.failed())
	}
	return count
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
	size := 0 // a device keeps masks of one size: that of the oldest vocabulary that has any
	for _, t := range w.allTargets() {
		if len(lists) == 0 {
			size = t.grammars.Vocabulary().Size()
		}
		if t.grammars.Vocabulary().Size() != size {
			continue
		}
		for _, pin := range t.grammars.Pins() {
			for _, warmth := range pin.Warmth {
				lists = append(lists, warmth.Masks())
			}
		}
	}
	if err := w.device.Preload(interleave(lists), max(size, 1)); err != nil {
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

package vocabularies

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/proto"

	"logitgate/grammar"
	"logitgate/grammarcache"
	"logitgate/internal/sidecar/lanes"
	"logitgate/internal/sidecar/limits"
	"logitgate/internal/transport/memory"
	pb "logitgate/proto/logitgate/v1"
)

var smallBudgets = Budgets{Masks: 1 << 20, Budgets: grammarcache.Budgets{Cache: 256 << 10, Pins: 256 << 10}}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, bounds limits.Limits, warm Warmer) *Registry {
	r, err := New(nil, smallBudgets)
	check(t, err)
	t.Cleanup(r.Close)
	bounds = bounds.WithDefaults()
	guard := limits.NewMemoryGuard(bounds.MemoryBytes, r.StoredBytes)
	r.Start(t.Context(), Host{Limits: bounds, Memory: guard, Scheduler: lanes.New(bounds, guard, prometheus.NewRegistry()), Warm: warm})
	return r
}

// words returns a serialized vocabulary of the bytes and so many random words.
func words(t *testing.T, seed, count int) []byte {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	v := &pb.Vocabulary{Tokens: [][]byte{[]byte("</s>")}, StopTokens: []int32{0}}
	for b := range 256 {
		v.Tokens = append(v.Tokens, []byte{byte(b)})
	}
	for range count {
		v.Tokens = append(v.Tokens, fmt.Appendf(nil, "%x", random.Uint32()))
	}
	data, err := proto.Marshal(v)
	check(t, err)
	return data
}

func addAndUse(t *testing.T, r *Registry, data []byte) (*Served, error) {
	name, err := r.Add(t.Context(), data)
	if err != nil {
		return nil, err
	}
	return r.Use(name)
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // for what pools have let go of
	return limits.LiveHeap()
}

// fill computes masks and compiles grammars until each store has had more than its budget.
func fill(t *testing.T, v *Served) {
	for i := range 150 {
		entry, err := v.Grammars.Compile(grammar.Spec{Kind: grammar.Regex, Text: fmt.Sprintf("[0-9a-f]{%d}x", i%8+1) + strings.Repeat("y", i)})
		check(t, err)
		_, err = entry.Grammar.Start().Mask()
		check(t, err)
	}
}

func TestVocabulariesStayWithinTheMemoryLimit(t *testing.T) {
	const size = 10_000
	before := liveHeap()
	limit := 2*before + 32<<20
	r := start(t, limits.Limits{MemoryBytes: limit, Vocabularies: 100}, nil)
	var inUse []*Served
	for {
		v, err := addAndUse(t, r, words(t, len(inUse), size))
		if exceeded, ok := errors.AsType[*limits.Error](err); ok && exceeded.Kind == limits.Memory {
			break
		}
		check(t, err)
		inUse = append(inUse, v)
		fill(t, v)
	}
	if live := liveHeap(); len(inUse) < 2 || live > limit*6/10 {
		t.Fatalf("%d vocabularies take %d bytes of %d", len(inUse), live, limit)
	}
	if grown, counted := liveHeap()-before, r.StoredBytes(); grown > counted*5/4 {
		t.Errorf("the heap has grown by %d bytes, and %d are counted", grown, counted)
	}

	// Those that are unused make room, and leave nothing behind.
	for _, v := range inUse[1:] {
		r.Release(v)
	}
	kept, most := inUse[0], len(inUse)
	inUse = nil
	for seed := range most {
		_, err := r.Add(t.Context(), words(t, 100+seed, size))
		check(t, err)
	}
	if live := liveHeap(); live > limit*6/10 || !r.has(kept.Name) || r.host.Memory.Ledger.Held(limits.ForCompiles) != 0 {
		t.Errorf("after evictions %d bytes of %d are in use, or a claim is left, or the used one is gone", live, limit)
	}
}

func TestAVocabularyTakesNoMemoryFromASequence(t *testing.T) {
	r := start(t, limits.Limits{MemoryBytes: 2*liveHeap() + 32<<20}, nil)
	ledger := r.host.Memory.Ledger
	ctx, sequence := ledger.Begin(t.Context(), limits.ForSequences)
	check(t, sequence.GrowNow(ledger.Capacity()-100<<10))
	if _, err := r.Add(t.Context(), words(t, 0, 10_000)); err == nil || !strings.Contains(err.Error(), memory.ErrFull.Error()) {
		t.Errorf("got %v", err)
	}
	check(t, ctx.Err())
}

func TestAnUnusedVocabularyMakesRoomForABuild(t *testing.T) {
	r := start(t, limits.Limits{MemoryBytes: 2*liveHeap() + 64<<20}, nil)
	large, err := r.Add(t.Context(), words(t, 0, 20_000))
	check(t, err)
	r.host.Memory.ResizeLedger()
	ledger := r.host.Memory.Ledger
	ctx, sequence := ledger.Begin(t.Context(), limits.ForSequences)
	check(t, sequence.GrowNow(ledger.Capacity()))
	_, err = r.Add(t.Context(), words(t, 1, 1000))
	check(t, errors.Join(err, ctx.Err()))
	if r.has(large) {
		t.Error("the unused one is still there")
	}
}

func TestTheStoresShareTheBudgets(t *testing.T) {
	r := start(t, limits.Limits{}, nil)
	first, err := addAndUse(t, r, words(t, 0, 1000))
	check(t, err)
	fill(t, first)
	for i := 0; first.Grammars.PinUsage().Bytes < smallBudgets.Pins*2/3; i++ {
		_, err := first.Grammars.Pin(grammar.Spec{Kind: grammar.Regex, Text: fmt.Sprint("pin", i)})
		check(t, err)
	}
	for seed := range 3 {
		_, err := r.Add(t.Context(), words(t, 1+seed, 1000))
		check(t, err)
	}

	budgets := map[string]int64{}
	for _, v := range r.all() {
		for _, store := range v.Grammars.Stats().Stores {
			budgets[store.Store] += store.Budget
			if v == first && store.Bytes > store.Budget {
				t.Errorf("the first one's %s hold %d bytes of %d", store.Store, store.Bytes, store.Budget)
			}
		}
	}
	for _, store := range smallBudgets.stores() {
		if budgets[store.Store] != store.Budget {
			t.Errorf("the budgets for %s add up to %d, not %d", store.Store, budgets[store.Store], store.Budget)
		}
	}
}

func TestConcurrentAddsBuildOnce(t *testing.T) {
	var built, stopped atomic.Int64
	r := start(t, limits.Limits{Vocabularies: 1}, func(context.Context, string, *grammarcache.Cache) (<-chan struct{}, func()) {
		built.Add(1)
		return alreadyWarm(), func() { stopped.Add(1) }
	})
	data := words(t, 0, 1000)
	var adds sync.WaitGroup
	for range 8 {
		adds.Go(func() {
			if _, err := r.Add(t.Context(), data); err != nil {
				t.Error(err)
			}
		})
	}
	adds.Wait()
	if _, err := r.Add(t.Context(), []byte("no message")); !errors.Is(err, ErrInvalid) {
		t.Errorf("bad bytes give %v", err)
	}
	if built.Load() != 1 || stopped.Load() != 0 {
		t.Errorf("it was built %d times, and stopped %d", built.Load(), stopped.Load())
	}
}

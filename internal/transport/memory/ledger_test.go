package memory_test

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"testing"
	"testing/synctest"

	"logitgate/internal/transport/memory"
)

const (
	mebibyte            = 1 << 20
	use      memory.Use = "test"
)

func hold(t *testing.T, l *memory.Ledger, bytes int64) (context.Context, *memory.Claim) {
	t.Helper()
	ctx, claim := l.Begin(t.Context(), use)
	if err := claim.Grow(ctx, bytes); err != nil {
		t.Fatal(err)
	}
	return ctx, claim
}

func evicted(ctx context.Context) bool { return errors.Is(context.Cause(ctx), memory.ErrFull) }

func TestTheCostliestFails(t *testing.T) {
	l := memory.NewLedger(100 * mebibyte)
	large, largeClaim := hold(t, l, 70*mebibyte)
	middling, _ := hold(t, l, 29*mebibyte)

	ctx, largest := l.Begin(t.Context(), use)
	if err := largest.Grow(ctx, 80*mebibyte); !errors.Is(err, memory.ErrFull) || evicted(large) {
		t.Fatalf("the costliest claim got %v, and evicted another: %v", err, evicted(large))
	}
	hold(t, l, 2*mebibyte)
	if !evicted(large) || evicted(middling) {
		t.Errorf("evicted: the large %v, the middling %v", evicted(large), evicted(middling))
	}
	if err := largeClaim.GrowNow(1); !errors.Is(err, memory.ErrFull) {
		t.Errorf("an evicted claim grew: %v", err)
	}
	largeClaim.Close()
	largeClaim.Close()
	if got := l.Held(use); got != 31*mebibyte {
		t.Errorf("%d bytes are held", got)
	}
}

func TestLargeClaimsWaitForTheEvictedAndSmallOnesDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := memory.NewLedger(100 * mebibyte)
		_, victim := hold(t, l, 100*mebibyte)
		ctx, waiter := l.Begin(t.Context(), use)
		grown := make(chan error, 1)
		go func() { grown <- waiter.Grow(ctx, 50*mebibyte) }()
		synctest.Wait()
		if len(grown) > 0 {
			t.Fatal("a claim grew into memory that is still in use")
		}
		if err := l.Open(use, func(error) {}).GrowNow(4096); err != nil {
			t.Errorf("a small claim got %v", err)
		}
		victim.Close()
		if err := <-grown; err != nil {
			t.Error(err)
		}
	})
}

func TestLessRoomEvicts(t *testing.T) {
	l := memory.NewLedger(0)
	large, _ := hold(t, l, 70*mebibyte)
	small, _ := hold(t, l, 20*mebibyte)
	l.SetCapacity(50 * mebibyte)
	if !evicted(large) || evicted(small) {
		t.Errorf("evicted: the large %v, the small %v", evicted(large), evicted(small))
	}
}

func TestASmallClaimGoesOnWhenTheRoomHasShrunk(t *testing.T) {
	l := memory.NewLedger(100 * mebibyte)
	hold(t, l, 90*mebibyte)
	for _, capacity := range []int64{60, 40, 40} {
		l.SetCapacity(capacity * mebibyte)
		if err := l.Open(use, func(error) {}).GrowNow(4096); err != nil {
			t.Errorf("with %d MiB, a small claim got %v", capacity, err)
		}
	}
}

func TestALargeClaimWaitsForTheCollectorNearItsLimit(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(500 * mebibyte))
	l := memory.NewLedger(1000 * mebibyte)
	for bytes, want := range map[int64]uint32{100 * mebibyte: 0, 500 * mebibyte: 1} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		hold(t, l, bytes)
		runtime.ReadMemStats(&after)
		if got := after.NumForcedGC - before.NumForcedGC; got != want {
			t.Errorf("a claim of %d MiB made %d collections", bytes/mebibyte, got)
		}
	}
}

func TestSpareMemoryEvictsNothing(t *testing.T) {
	const size = 1 << 20
	l := memory.NewLedger(8 * size)
	ctx, _ := hold(t, l, 3*size)
	spare := l.Open("spare", func(error) {})
	if err := spare.GrowSpare(size); err != nil {
		t.Fatal(err)
	}
	if err := spare.GrowSpare(1); !errors.Is(err, memory.ErrFull) || evicted(ctx) || l.Held("spare") != size {
		t.Errorf("beyond half of the ledger: %v, with %d bytes held", err, l.Held("spare"))
	}
}

package cuda

import (
	"errors"
	"regexp"
	"strings"
	"sync"
	"testing"

	"logitgate/cuda/internal/drivertest"
	"logitgate/sampler"
)

func findGPU(t *testing.T) *device {
	d := must(Find(0))(t).(*device)
	t.Cleanup(func() {
		if err := d.Close(); err != nil {
			t.Error(err)
		}
	})
	return d
}

// contexts returns how many holds this process has on the GPU's context.
func contexts(t *testing.T) int {
	return drivertest.Calls(t, "cuDevicePrimaryCtxRetain") - drivertest.Calls(t, "cuDevicePrimaryCtxRelease_v2")
}

func TestFindOpensNoContextBeforeTheFirstBuffer(t *testing.T) {
	const size = 3000
	rows, masks := maskedRows(6, size)
	l := newLogits(t, sampler.Float32, len(rows), size, 1, 0)
	before := contexts(t)
	d := findGPU(t)
	preload(t, d, masks[:1], size)
	preload(t, d, masks[1:], size)
	if !regexp.MustCompile(`^GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`).MatchString(d.UUID()) {
		t.Errorf("the UUID is %q", d.UUID())
	}
	if opened := contexts(t) - before; opened != 0 || d.Preloaded(masks) != 0 || d.SlotStats().Held != 0 {
		t.Fatalf("with no buffer there are %d contexts, and %d masks on the GPU", opened, d.Preloaded(masks))
	}

	var group sync.WaitGroup
	for range 4 {
		group.Go(func() { l.open(t, d) })
	}
	group.Wait()
	expectSameDraws(t, l.open(t, d), l.openOnCPU(t), rows)
	if opened, stats := contexts(t)-before, d.SlotStats(); opened != 1 || stats.Hits != 5 || stats.Misses != 1 {
		t.Errorf("got %d contexts and %+v, want one, and the masks of the last Preload", opened, stats)
	}
}

func TestNoRoomForTheContextRefusesOnlyThatBuffer(t *testing.T) {
	l := newLogits(t, sampler.Float32, 1, 100, 1, 0)
	d := findGPU(t)
	for _, function := range []string{"cuDevicePrimaryCtxRetain", "cuModuleLoadData"} {
		drivertest.PlanFault(t, function, 0, outOfMemory)
		_, err := d.Open(l.spec, l.spec.Width)
		if err == nil || errors.Is(err, sampler.ErrDeviceFault) || !strings.Contains(err.Error(), function) {
			t.Errorf("got %v, want a refusal that names %s", err, function)
		}
	}
	expectSameDraws(t, l.open(t, d), l.openOnCPU(t), make([]sampler.Row, 1))
}

func TestNoRoomForWarmMasksRefusesNoBuffer(t *testing.T) {
	const size = 100
	rows, masks := maskedRows(2, size)
	l := newLogits(t, sampler.Float32, len(rows), size, 1, 0)
	d := findGPU(t)
	preload(t, d, masks, size)
	drivertest.PlanFault(t, "cuMemAlloc_v2", 0, outOfMemory)
	expectSameDraws(t, l.open(t, d), l.openOnCPU(t), rows)
	if kept := d.Preloaded(masks); kept != 0 {
		t.Errorf("%d masks are kept", kept)
	}
}

func TestAClosedDeviceOpensNoContext(t *testing.T) {
	l := newLogits(t, sampler.Float32, 1, 100, 1, 0)
	d := must(Find(0))(t)
	if err := d.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := d.Open(l.spec, l.spec.Width); !errors.Is(err, errClosed) {
		t.Errorf("got %v", err)
	}
}

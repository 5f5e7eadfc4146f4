package draw

import (
	"math"
	"math/rand/v2"
	"testing"
)

// The conformance suite checks what is drawn. These tests pin what it cannot see.

func TestStreamIsSplitMix64(t *testing.T) {
	for n, want := range []uint64{0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F} {
		if got := at(0, uint64(n)); got != want {
			t.Errorf("number %d is %#x, want %#x", n, got, want)
		}
	}
}

// A bound that failed for rare bits would bias the draw too little for any statistic to show.
func TestLuckBoundsEveryWait(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for shift := range 65 {
		for i := range 2000 {
			h := []uint64{math.MaxUint64, 1 << 63, random.Uint64()}[min(i, 2)] >> shift
			if exact := -math.Log(wait(h)); luck(h) < exact-1e-12 {
				t.Fatalf("luck(%#x) is %v, below %v", h, luck(h), exact)
			}
		}
	}
}

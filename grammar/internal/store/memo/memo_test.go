package memo

import "testing"

// The small account may point to what the large one has counted, so it must not collect all its generations.
func TestASmallAccountDoesNotOutlastALargeOneTwice(t *testing.T) {
	pool := NewPool(1000)
	var largeForgot, smallForgot int
	large := pool.Open(func() { largeForgot++ })
	small := pool.Open(func() { smallForgot++ })
	for range 100 {
		large.Charge(300)
		small.Charge(1)
	}
	if largeForgot < 20 || smallForgot < largeForgot/2 {
		t.Errorf("the large account forgot %d times, and the small one %d", largeForgot, smallForgot)
	}
	if bytes, budget := pool.Usage(); bytes > budget {
		t.Errorf("the pool has %d bytes of %d", bytes, budget)
	}
}

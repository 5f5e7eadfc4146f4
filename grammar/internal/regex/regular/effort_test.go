package regular

import (
	"runtime"
	"slices"
	"testing"
)

// manyInitials returns a union whose first state takes a derivative of each choice, for each choice's initial.
func manyInitials(s *Store, n int) *Expr {
	choices := make([]*Expr, n)
	for i := range choices {
		initial := s.Class(Range{0x1000 + rune(i), 0x1000 + rune(i)})
		choices[i] = s.Concat(initial, s.Repeat(s.Literal("ab"), i+1, i+1))
	}
	return s.Or(choices...)
}

func TestAnExpansionStopsAtItsAllowanceAndGoesOn(t *testing.T) {
	const allowance = 2000
	whole := NewStore(1 << 30)
	want, once := whole.EdgesWithin(manyInitials(whole, 300), Unlimited)

	s := NewStore(1 << 30)
	e, total := manyInitials(s, 300), 0
	for total < 2*once {
		got, steps := s.EdgesWithin(e, allowance)
		total += steps
		if steps > 2*allowance {
			t.Fatalf("one call took %d steps", steps)
		}
		if steps > allowance {
			continue
		}
		same := func(a, b Edge) bool { return a.Lo == b.Lo && a.Hi == b.Hi && a.Next.Shortest() == b.Next.Shortest() }
		if !slices.EqualFunc(got, want, same) {
			t.Error("the edges differ from those that were made at once")
		}
		return
	}
	t.Errorf("%d steps in parts did not finish what takes %d at once", total, once)
}

func TestALongExpansionLetsOthersHaveTheMutex(t *testing.T) {
	s := NewStore(1 << 30)
	e := manyInitials(s, 1000)
	s.lock()
	done := make(chan struct{})
	go func() {
		s.Literal("other")
		close(done)
	}()
	for s.waiting.Load() == 0 {
		runtime.Gosched()
	}
	r, _ := s.expandWithin(e, Unlimited)
	interned := s.lastID
	s.unlock()
	<-done
	if other := s.Literal("other"); other.id > interned || len(r.next) != 1001 {
		t.Errorf("the waiting goroutine made expression %d, and the expansion ended at %d", other.id, interned)
	}
}

// Package work bounds the effort of one compile or one step, so that no input can hold a thread for long.
//
// Effort is counted in units and not in time, so a loaded machine gives the same results as an idle one. A unit of a
// step is about 10 ns of one core.
package work

import (
	"errors"
	"math"
	"math/bits"
	"slices"
)

const (
	// PerStep bounds all that one output does in one step, to about 25 ms.
	PerStep = 2_500_000
	// PerCall bounds a call whose caller gave no limit, and so is not expected to try again.
	PerCall = 10 * PerStep
)

// ErrStep reports a step that took too much work.
var ErrStep = errors.New("the grammar needs more than the work budget of one step here")

// Recover is deferred to turn the end of a step's budget into ErrStep.
func Recover(err *error) {
	switch failure := recover(); failure {
	case nil:
	case Exhausted{}:
		*err = ErrStep
	default:
		panic(failure)
	}
}

// Exhausted is what Spend panics with. It unwinds searches that are many calls deep, and the call
// that owns the budget recovers it.
type Exhausted struct{}

// A Budget is the number of units of work that may still be done.
type Budget int

// NewCall returns a budget of PerCall.
func NewCall() *Budget { return new(Budget(PerCall)) }

// Unlimited returns a budget for work that something else bounds.
func Unlimited() *Budget { return new(Budget(math.MaxInt / 2)) }

// OrNew returns b, or a new budget for one call if b is nil.
func (b *Budget) OrNew() *Budget {
	if b == nil {
		return NewCall()
	}
	return b
}

// stepUnits is what one step of package regular takes. That package counts for itself, since it holds a mutex.
const stepUnits = 3

// Steps returns how many steps of package regular the budget has room for.
func (b *Budget) Steps() int { return int(*b) / stepUnits }

// SpendSteps is Spend for steps of package regular. It panics if they are more than Steps.
func (b *Budget) SpendSteps(steps int) { b.Spend(stepUnits * steps) }

// Sorting returns what it takes to sort so many elements.
func Sorting(n int) int { return n * bits.Len(uint(n)) }

// Append is append for a slice that a spec can make long. It doubles the room, where append would allocate five times
// the final size. The first touch of new memory can take a virtual machine far longer than the work that fills it.
func Append[T any](s []T, more ...T) []T {
	if len(s)+len(more) > cap(s) {
		s = slices.Grow(s, max(len(s), len(more)))
	}
	return append(s, more...)
}

// Require panics with Exhausted unless n units are left. It ends work early that could not be finished.
func (b *Budget) Require(n int) {
	if *b < Budget(n) {
		b.Spend(int(*b) + 1)
	}
}

// Spend takes n units from the budget, and panics with Exhausted if there are not that many.
func (b *Budget) Spend(n int) {
	*b -= Budget(n)
	if *b < 0 {
		panic(Exhausted{})
	}
}

package number

import (
	"slices"

	"logitgate/internal/spec/decimal"
)

// A Bound is one end of a range.
type Bound struct {
	Value     decimal.Decimal
	Exclusive bool
}

// A Set is the numbers that meet all of its fields. The zero Set is every
// number. Sets share what they point to, and never change it.
type Set struct {
	Min, Max      *Bound
	MultipleOf    *decimal.Decimal  // positive; an integer is a multiple of 1
	NotMultipleOf []decimal.Decimal // positive
	Values        []decimal.Decimal // ascending; when not nil, exactly the members
	Except        []decimal.Decimal // ascending
	Bare          bool              // integers, spelled with no fraction
	NoExponent    bool

	prepared *starts // nil unless Prepared has made it
}

// The direction in which a bound's members lie.
const (
	above = 1
	below = -1
)

// admits reports whether x is on the given side of b. A nil Bound admits all.
func (b *Bound) admits(x decimal.Decimal, direction int) bool {
	if b == nil {
		return true
	}
	order := x.Cmp(b.Value)
	return order == direction || order == 0 && !b.Exclusive
}

// tighter returns the one of two bounds, both lower or both upper, that admits less.
func tighter(a, b *Bound, direction int) *Bound {
	if b != nil && a.admits(b.Value, direction) {
		return b
	}
	return a
}

// Contains reports whether x is a member.
func (a Set) Contains(x decimal.Decimal) bool {
	if a.Values != nil {
		return holds(a.Values, x)
	}
	return a.Min.admits(x, above) && a.Max.admits(x, below) &&
		(a.MultipleOf == nil || x.IsMultipleOf(*a.MultipleOf)) &&
		(!a.Bare || x.IsInteger()) &&
		!slices.ContainsFunc(a.NotMultipleOf, x.IsMultipleOf) &&
		!holds(a.Except, x)
}

func holds(ascending []decimal.Decimal, x decimal.Decimal) bool {
	_, found := slices.BinarySearchFunc(ascending, x, decimal.Decimal.Cmp)
	return found
}

// Intersect returns the numbers in both sets, with the spellings that both allow.
func (a Set) Intersect(b Set) Set {
	both := Set{Bare: a.Bare || b.Bare, NoExponent: a.NoExponent || b.NoExponent}
	// If either is a list, filter the shorter list by the other set.
	if b.Values != nil && (a.Values == nil || len(b.Values) < len(a.Values)) {
		a, b = b, a
	}
	if a.Values != nil {
		both.Values = b.members(a.Values)
		return both
	}
	both.Min = tighter(a.Min, b.Min, above)
	both.Max = tighter(a.Max, b.Max, below)
	switch {
	case a.MultipleOf == nil:
		both.MultipleOf = b.MultipleOf
	case b.MultipleOf == nil:
		both.MultipleOf = a.MultipleOf
	default:
		both.MultipleOf = new(decimal.LCM(*a.MultipleOf, *b.MultipleOf))
	}
	both.NotMultipleOf = union(a.NotMultipleOf, b.NotMultipleOf)
	if except := both.members(union(a.Except, b.Except)); len(except) > 0 {
		both.Except = except
	}
	return both
}

// members returns those of xs that are in the set. It never returns nil.
func (a Set) members(xs []decimal.Decimal) []decimal.Decimal {
	kept := []decimal.Decimal{}
	for _, x := range xs {
		if a.Contains(x) {
			kept = append(kept, x)
		}
	}
	return kept
}

func union(a, b []decimal.Decimal) []decimal.Decimal {
	if len(a)+len(b) == 0 {
		return nil
	}
	all := slices.Concat(a, b)
	slices.SortFunc(all, decimal.Decimal.Cmp)
	return slices.Compact(all)
}

// step returns what all members are multiples of, or zero.
func (a Set) step() decimal.Decimal {
	switch {
	case a.Bare && a.MultipleOf != nil:
		return decimal.LCM(*a.MultipleOf, decimal.Pow10(0))
	case a.Bare:
		return decimal.Pow10(0)
	case a.MultipleOf != nil:
		return *a.MultipleOf
	}
	return decimal.Decimal{}
}

// IsEmpty reports whether the set has no member. One that has a member also
// has a spelling.
func (a Set) IsEmpty() bool {
	switch {
	case a.Values != nil:
		return len(a.Values) == 0
	case a.Min == nil || a.Max == nil:
		return a.stepIsExcluded() // the range is endless, and Except is not
	case a.Contains(a.Min.Value) || a.Contains(a.Max.Value):
		return false
	case a.step().Sign() == 0:
		return a.Min.Value.Cmp(a.Max.Value) >= 0 // with no step, any interval has numbers to spare
	}
	return a.Count(1) == 0
}

// stepIsExcluded reports whether NotMultipleOf rules out every multiple of the step.
func (a Set) stepIsExcluded() bool {
	step := a.step()
	return step.Sign() != 0 && slices.ContainsFunc(a.NotMultipleOf, step.IsMultipleOf)
}

// Count returns how many members can be spelled without an exponent, or limit
// if more can. With NotMultipleOf it takes time in proportion to the result.
func (a Set) Count(limit int) int { return a.count(limit, minDigitCap) }

func (a Set) count(limit, minCap int) int {
	if a.Values != nil {
		return min(len(a.Values), limit)
	}
	if a.stepIsExcluded() {
		return 0
	}
	l := newLanguage(a, minCap)
	n := l.positive.count(limit)
	if n < limit && a.Contains(decimal.Decimal{}) {
		n-- // the negative side counts zero again
	}
	return n + l.negative.count(limit-n)
}

// Key returns a string that only sets with the same spellings share.
func (a Set) Key() string {
	key := make([]byte, 0, keyCapacity)
	key = appendFlag(key, a.Bare, 'b')
	key = appendFlag(key, a.NoExponent, 'p')
	if a.Values != nil {
		return string(appendNumbers(append(key, 'v'), '=', a.Values...))
	}
	key = a.Min.appendTo(key, '>')
	key = a.Max.appendTo(key, '<')
	if a.MultipleOf != nil {
		key = appendNumbers(key, '*', *a.MultipleOf)
	}
	key = appendNumbers(key, '/', a.NotMultipleOf...)
	return string(appendNumbers(key, '!', a.Except...))
}

// OnlyIntegers reports whether the set plainly has no number with a fraction.
func (a Set) OnlyIntegers() bool {
	if a.Values != nil {
		return !slices.ContainsFunc(a.Values, func(d decimal.Decimal) bool { return !d.IsInteger() })
	}
	return a.MultipleOf != nil && a.MultipleOf.IsInteger()
}

// HasEveryNumber reports whether the set plainly leaves out no number.
func (a Set) HasEveryNumber() bool { return a.HasEveryInteger() && a.MultipleOf == nil && !a.Bare }

// HasEveryInteger reports whether the set plainly leaves out no integer.
func (a Set) HasEveryInteger() bool {
	unbounded := a.Min == nil && a.Max == nil && a.Values == nil
	stepsByOne := a.MultipleOf == nil || decimal.Pow10(0).IsMultipleOf(*a.MultipleOf)
	return unbounded && stepsByOne && len(a.NotMultipleOf)+len(a.Except) == 0
}

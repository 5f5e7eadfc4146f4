package number

import (
	"math"
	"slices"

	"logitgate/internal/spec/decimal"
)

const (
	// minDigitCap is the least cap on the integer part and on the fraction. It
	// is well above the 20 digits of a uint64, or of the fraction that Python
	// prints in 0.00012345678901234567.
	minDigitCap = 32
	// Three digits of exponent cover every float64.
	maxExponentDigits = 3
	maxExponent       = 999
)

// A language is a set without Values, prepared for reading its spellings. All its prefixes share it.
type language struct {
	set                   Set
	wholeCap, fractionCap int
	takesExponent         bool

	// Every member with a plain spelling is a multiple of grid: the set's step,
	// or else the last place of the longest fraction.
	grid decimal.Decimal
	// gridIsDigit says that grid is 1, 0.1, 0.01 and so on.
	gridIsDigit bool

	positive, negative *side // nil where the range has no such number
}

// A side is the magnitudes of the members of one sign, zero among them.
type side struct {
	*language
	sign  int
	lower Bound  // at least zero
	upper *Bound // nil for none
}

// caps returns the most digits of the integer part and of the fraction.
//
// One more fraction digit than any constant has reaches between any two. Past
// the largest constant, each NotMultipleOf at most doubles the distance to the
// next member, for which one more digit is enough.
func (a Set) caps(minCap int) (whole, fraction int) {
	note := func(constants ...decimal.Decimal) {
		for _, c := range constants {
			whole = max(whole, c.Point())
			fraction = max(fraction, c.Scale())
		}
	}
	for _, b := range []*Bound{a.Min, a.Max} {
		if b != nil {
			note(b.Value)
		}
	}
	note(a.step())
	note(a.NotMultipleOf...)
	note(a.Values...)
	note(a.Except...)
	whole = max(whole+1+len(a.NotMultipleOf), minCap)
	fraction = max(fraction+1, minCap)
	if a.Bare {
		fraction = 0
	}
	return whole, fraction
}

func newLanguage(a Set, minCap int) *language {
	l := &language{set: a, grid: a.step()}
	l.wholeCap, l.fractionCap = a.caps(minCap)
	lower, upper := a.Min, a.Max
	if l.grid.Sign() == 0 {
		l.grid = decimal.Pow10(-l.fractionCap)
		l.takesExponent = !a.NoExponent && len(a.NotMultipleOf)+len(a.Except) == 0
	} else {
		lower = lower.roundUp(l.grid)
		upper = upper.roundDown(l.grid)
	}
	l.gridIsDigit = l.grid.Digits() == "1" && l.grid.Scale() >= 0
	l.positive = l.newSide(+1, lower, upper)
	l.negative = l.newSide(-1, upper.mirror(), lower.mirror())
	return l
}

// newSide returns the side with these bounds on its magnitudes, or nil if they admit none.
func (l *language) newSide(sign int, lower, upper *Bound) *side {
	lower = tighter(&Bound{}, lower, above)
	if upper != nil && (!upper.admits(lower.Value, below) || !lower.admits(upper.Value, above)) {
		return nil
	}
	return &side{l, sign, *lower, upper}
}

// mirror returns the bound of the negated numbers.
func (b *Bound) mirror() *Bound {
	if b == nil {
		return nil
	}
	return &Bound{b.Value.Neg(), b.Exclusive}
}

// roundUp moves a lower bound to the least multiple of step that it admits.
func (b *Bound) roundUp(step decimal.Decimal) *Bound {
	if b == nil {
		return nil
	}
	least := b.Value.Ceil(step)
	if !b.admits(least, above) {
		least = least.Add(step)
	}
	return &Bound{Value: least}
}

// roundDown moves an upper bound to the greatest multiple of step that it admits.
func (b *Bound) roundDown(step decimal.Decimal) *Bound { return b.mirror().roundUp(step).mirror() }

func (s *side) contains(magnitude decimal.Decimal) bool {
	if s.sign < 0 {
		magnitude = magnitude.Neg()
	}
	return s.set.Contains(magnitude)
}

// reaches reports whether some member is in [from, from+10^place), where from
// has no digits below that place. Those are the numbers that begin as from does.
// Except is only heeded if mayBeExcepted.
func (s *side) reaches(from decimal.Decimal, place int, mayBeExcepted bool, spend Spend) bool {
	spend(4)
	order := from.Cmp(s.lower.Value.Truncate(place))
	if order < 0 || !s.upper.admits(from, below) {
		return false // the interval lies outside the range
	}
	holdsLower := order == 0
	// Where no point of the grid is left out, the answer mostly needs no search.
	if !mayBeExcepted && len(s.set.NotMultipleOf) == 0 {
		if s.gridIsDigit {
			// Either from is a member, or the lower bound is in the interval. If
			// that is exclusive, getting past it takes a spare digit.
			hasSpareDigit := place > -s.fractionCap
			return from.IsMultipleOf(s.grid) && (!holdsLower || !s.lower.Exclusive || hasSpareDigit)
		}
		if place >= s.grid.Point() {
			// The interval holds a whole step, or a bound, and bounds are members.
			return true
		}
	}
	if holdsLower {
		return s.searchFrom(s.lower.Value, from, place, spend)
	}
	return s.searchFrom(from, from, place, spend)
}

// searchFrom walks the grid from start for a member in [from, from+10^place).
func (s *side) searchFrom(start, from decimal.Decimal, place int, spend Spend) bool {
	spend(2 * divisionWork(start, s.grid))
	for x := start.Ceil(s.grid); x.Truncate(place) == from && s.upper.admits(x, below); x = x.Add(s.grid) {
		spend(s.testWork(x) + divisionWork(x, s.grid))
		if s.contains(x) {
			return true
		}
	}
	return false
}

// reachesWhole is reaches for an integer part that may still grow. It tries
// the longest first, because the widest interval is the likeliest to hold a member.
func (s *side) reachesWhole(whole decimal.Decimal, mayBeExcepted bool, spend Spend) bool {
	longest := s.wholeCap
	if s.upper != nil {
		longest = s.upper.Value.Point()
	}
	for length := longest; length >= max(whole.Point(), s.lower.Value.Point()); length-- {
		moreDigits := length - whole.Point()
		if s.reaches(whole.Shift(moreDigits), moreDigits, mayBeExcepted, spend) {
			return true
		}
	}
	return false
}

// count returns how many members the side has on the grid, up to limit.
func (s *side) count(limit int) int {
	if s == nil {
		return 0
	}
	first := s.lower.roundUp(s.grid).Value
	spellable := &Bound{Value: decimal.Pow10(s.wholeCap), Exclusive: true}
	last := tighter(spellable, s.upper, below).roundDown(s.grid).Value
	n := 0
	if len(s.set.NotMultipleOf) > 0 {
		for x := first; n < limit && x.Cmp(last) <= 0; x = x.Add(s.grid) {
			if s.contains(x) {
				n++
			}
		}
		return n
	}
	// Count the points of the grid from first to last, and take off the excepted ones.
	width := last.Add(first.Neg())
	n = width.Add(s.grid).Steps(s.grid)
	if n == math.MaxInt {
		return limit
	}
	unexcepted := s.set
	unexcepted.Except = nil
	for _, x := range slices.Compact(unexcepted.members(s.set.Except)) {
		if x.Sign() != -s.sign {
			n--
		}
	}
	return min(n, limit)
}

// exponentLimits returns how many places a member's point may move, each way,
// with the number staying in range.
func (s *side) exponentLimits(mantissa decimal.Decimal) (up, down int) {
	limit := func(b *Bound, direction int) int {
		if b == nil || b.Value.Sign() == 0 || mantissa.Sign() == 0 {
			return maxExponent
		}
		// Line the mantissa up with the bound, and go back one place if that passes it.
		shift := b.Value.Point() - mantissa.Point()
		if !b.admits(mantissa.Shift(shift), direction) {
			shift += direction
		}
		return min(-direction*shift, maxExponent)
	}
	return limit(s.upper, below), limit(&s.lower, above)
}

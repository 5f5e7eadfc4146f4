package decimal

import (
	"math"
	"math/big"
	"strconv"
	"strings"
)

// smallDigits is the most digits for which the sum of two numbers fits an int64.
const smallDigits = 18

// Pow10 returns 10^n.
func Pow10(n int) Decimal { return Decimal{digits: "1", point: int32(n + 1)} }

// Truncate returns d without its digits below the place 10^n.
func (d Decimal) Truncate(n int) Decimal {
	keep := min(max(d.Point()-n, 0), len(d.digits))
	return New(d.negative, d.digits[:keep], d.Point())
}

// Add returns d + e.
func (d Decimal) Add(e Decimal) Decimal {
	scale := max(d.Scale(), e.Scale())
	if d.isSmall(scale) && e.isSmall(scale) {
		return FromInt(d.small(scale) + e.small(scale)).Shift(-scale)
	}
	sum := d.big(scale)
	return fromBig(sum.Add(sum, e.big(scale)), scale)
}

// Mod returns what d exceeds a multiple of step by, from 0 up to but not
// including step. The step must be positive, here and in the methods below.
func (d Decimal) Mod(step Decimal) Decimal {
	scale := max(d.Scale(), step.Scale())
	if d.isSmall(scale) && step.isSmall(scale) {
		m := step.small(scale)
		return FromInt((d.small(scale)%m + m) % m).Shift(-scale)
	}
	rest := d.big(scale)
	return fromBig(rest.Mod(rest, step.big(scale)), scale)
}

// IsMultipleOf reports whether d is an integer times step.
func (d Decimal) IsMultipleOf(step Decimal) bool {
	return d.digits == "" || d.Scale() <= step.Scale() && (step.digits == "1" || d.Mod(step).digits == "")
}

// Floor returns the greatest multiple of step that is at most d.
func (d Decimal) Floor(step Decimal) Decimal {
	if d.IsMultipleOf(step) {
		return d
	}
	return d.Add(d.Mod(step).Neg())
}

// Ceil returns the least multiple of step that is at least d.
func (d Decimal) Ceil(step Decimal) Decimal { return d.Neg().Floor(step).Neg() }

// Steps returns how many whole steps fit into |d|, or math.MaxInt if more do.
func (d Decimal) Steps(step Decimal) int {
	scale := max(d.Scale(), step.Scale())
	n := d.Abs().big(scale)
	n.Quo(n, step.big(scale))
	if n.BitLen() >= strconv.IntSize {
		return math.MaxInt
	}
	return int(n.Int64())
}

// LCM returns the least common multiple of two positive numbers.
func LCM(a, b Decimal) Decimal {
	switch {
	case a.IsMultipleOf(b):
		return a
	case b.IsMultipleOf(a):
		return b
	}
	scale := max(a.Scale(), b.Scale())
	x, y := a.big(scale), b.big(scale)
	x.Quo(x, new(big.Int).GCD(nil, nil, x, y))
	return fromBig(x.Mul(x, y), scale)
}

func (d Decimal) isSmall(scale int) bool { return d.Point()+scale <= smallDigits }

// small returns the integer d × 10^scale.
func (d Decimal) small(scale int) int64 {
	var n int64
	for i := range d.Point() + scale {
		n *= 10
		if i < len(d.digits) {
			n += int64(d.digits[i] - '0')
		}
	}
	return n * int64(d.Sign())
}

// big returns the integer d × 10^scale.
func (d Decimal) big(scale int) *big.Int {
	n, _ := new(big.Int).SetString(d.Shift(scale).Plain(), 10)
	return n
}

func fromBig(n *big.Int, scale int) Decimal {
	digits, negative := strings.CutPrefix(n.String(), "-")
	return New(negative, digits, len(digits)-scale)
}

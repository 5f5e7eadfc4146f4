package decimal

import (
	"math"
	"math/big"
	"strconv"
	"strings"
)

// smallDigits is the most digits of a divisor whose remainders fit a uint64 with one digit more.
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
	if d.Abs().Cmp(e.Abs()) < 0 {
		d, e = e, d
	}
	if e.digits == "" {
		return d
	}
	// The smaller magnitude is added to the larger or taken from it, from the last place up to one for a carry.
	direction := d.Sign() * e.Sign()
	scale := max(d.Scale(), e.Scale())
	sum := make([]byte, 1+d.Point()+scale)
	carry := 0
	for i := len(sum) - 1; i >= 0; i-- {
		place := d.Point() - i
		n := 10 + carry + d.digitAt(place) + direction*e.digitAt(place)
		sum[i] = '0' + byte(n%10)
		carry = n/10 - 1
	}
	return New(d.negative, string(sum), d.Point()+1)
}

// Mod returns what d exceeds a multiple of step by, from 0 up to but not
// including step. The step must be positive, here and in the methods below.
func (d Decimal) Mod(step Decimal) Decimal {
	scale := max(d.Scale(), step.Scale())
	if step.isSmall(scale) {
		return FromInt(int64(d.smallMod(step, scale))).Shift(-scale)
	}
	rest := d.big(scale)
	return fromBig(rest.Mod(rest, step.big(scale)), scale)
}

// IsMultipleOf reports whether d is an integer times step.
func (d Decimal) IsMultipleOf(step Decimal) bool {
	switch scale := step.Scale(); {
	case d.digits == "":
		return true
	case d.Scale() > scale:
		return false
	case step.digits == "1":
		return true
	case step.isSmall(scale):
		return d.smallMod(step, scale) == 0
	}
	return d.Mod(step).digits == ""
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

// digitAt returns the digit that counts 10^place.
func (d Decimal) digitAt(place int) int {
	i := d.Point() - 1 - place
	if i < 0 || i >= len(d.digits) {
		return 0
	}
	return int(d.digits[i] - '0')
}

// smallMod returns Mod × 10^scale for a small step, with no big integers however long d is.
func (d Decimal) smallMod(step Decimal, scale int) uint64 {
	divisor := step.remainder(math.MaxUint64, scale)
	rest := d.remainder(divisor, scale)
	if d.negative && rest > 0 {
		return divisor - rest
	}
	return rest
}

// remainder returns that of the integer |d| × 10^scale.
func (d Decimal) remainder(divisor uint64, scale int) uint64 {
	const full = 1e18 // one more digit might overflow
	var n uint64
	for place := d.Point() - 1; place >= -scale; place-- {
		if n >= full {
			n %= divisor
		}
		n = 10*n + uint64(d.digitAt(place))
	}
	return n % divisor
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

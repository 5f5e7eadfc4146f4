// Package decimal holds exact decimal numbers, as JSON writes them.
package decimal

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

const (
	// MaxDigits bounds a number's significant digits, and with them the cost
	// of arithmetic. The exact expansion of a float64 has at most 767.
	MaxDigits = 4096
	// MaxExponent bounds the power of ten of a number's first digit, either
	// way, because a number may have to be spelled without an exponent.
	MaxExponent = 4096

	// maxPlainZeros is the most padding that String writes before it turns to
	// an exponent.
	maxPlainZeros = 20
)

// Parse wraps these errors.
var (
	ErrSyntax = errors.New("not a JSON number")
	ErrRange  = errors.New("number out of range")
)

// A Decimal is an exact number. Equal numbers are equal under ==, however they
// were spelled, and the zero value is 0.
type Decimal struct {
	digits   string // no leading or trailing zeros
	point    int32  // the magnitude is 0.digits × 10^point
	negative bool
}

// New returns ±0.digits × 10^point. The digits may be padded with zeros.
func New(negative bool, digits string, point int) Decimal {
	significant := strings.TrimLeft(digits, "0")
	if significant == "" {
		return Decimal{}
	}
	point -= len(digits) - len(significant)
	return Decimal{strings.TrimRight(significant, "0"), int32(point), negative}
}

// FromInt returns n.
func FromInt(n int64) Decimal {
	digits := strings.TrimPrefix(strconv.FormatInt(n, 10), "-")
	return New(n < 0, digits, len(digits))
}

// Parse reads the text of a JSON number.
func Parse(text string) (Decimal, error) {
	rest, negative := strings.CutPrefix(text, "-")
	whole, rest := cutDigits(rest)
	valid := whole == "0" || whole != "" && whole[0] != '0'

	var fraction string
	if strings.HasPrefix(rest, ".") {
		fraction, rest = cutDigits(rest[1:])
		valid = valid && fraction != ""
	}
	var exponent int64
	if rest != "" && (rest[0] == 'e' || rest[0] == 'E') {
		// ParseInt saturates, which the range check below then refuses.
		var err error
		exponent, err = strconv.ParseInt(rest[1:], 10, 32)
		valid = valid && (err == nil || errors.Is(err, strconv.ErrRange) && isDigits(rest[2:]))
		rest = ""
	}
	if !valid || rest != "" {
		return Decimal{}, fmt.Errorf("%w: %.40q", ErrSyntax, text)
	}

	d := New(negative, whole+fraction, len(whole))
	if d.digits == "" {
		return d, nil
	}
	if len(d.digits) > MaxDigits {
		return Decimal{}, fmt.Errorf("%w: more than %d significant digits", ErrRange, MaxDigits)
	}
	point := int64(d.point) + exponent
	if point-1 > MaxExponent || point-1 < -MaxExponent {
		return Decimal{}, fmt.Errorf("%w: exponent beyond ±%d", ErrRange, MaxExponent)
	}
	d.point = int32(point)
	return d, nil
}

func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && '0' <= s[i] && s[i] <= '9' {
		i++
	}
	return s[:i], s[i:]
}

func isDigits(s string) bool {
	_, rest := cutDigits(s)
	return rest == ""
}

// Digits returns the significant digits: |d| is 0.Digits × 10^Point. Zero has none.
func (d Decimal) Digits() string { return d.digits }

// Point returns the place of the decimal point, counted from before the first
// significant digit.
func (d Decimal) Point() int { return int(d.point) }

// Scale returns the least n for which d × 10^n is an integer. It is negative
// for multiples of ten, and 0 for zero.
func (d Decimal) Scale() int { return len(d.digits) - int(d.point) }

// IsInteger reports whether d has no fractional part.
func (d Decimal) IsInteger() bool { return d.Scale() <= 0 }

// Sign returns -1, 0 or +1.
func (d Decimal) Sign() int {
	switch {
	case d.digits == "":
		return 0
	case d.negative:
		return -1
	}
	return 1
}

// Cmp returns -1, 0 or +1 as d is less than, equal to or greater than e.
func (d Decimal) Cmp(e Decimal) int {
	sign := d.Sign()
	if sign != e.Sign() {
		return cmp.Compare(sign, e.Sign())
	}
	if d.point != e.point {
		return sign * cmp.Compare(d.point, e.point)
	}
	return sign * strings.Compare(d.digits, e.digits)
}

// Neg returns -d.
func (d Decimal) Neg() Decimal {
	d.negative = !d.negative && d.digits != ""
	return d
}

// Abs returns |d|.
func (d Decimal) Abs() Decimal {
	d.negative = false
	return d
}

// Shift returns d × 10^n.
func (d Decimal) Shift(n int) Decimal {
	if d.digits != "" {
		d.point += int32(n)
	}
	return d
}

// Int64 returns d, and whether it is an integer that fits.
func (d Decimal) Int64() (int64, bool) {
	const maxInt64Digits = 19
	if !d.IsInteger() || d.point > maxInt64Digits {
		return 0, false
	}
	n, err := strconv.ParseInt(d.Plain(), 10, 64)
	return n, err == nil
}

// Plain returns d's shortest JSON spelling that has no exponent.
func (d Decimal) Plain() string {
	switch {
	case d.negative:
		return "-" + d.Abs().Plain()
	case d.digits == "":
		return "0"
	case d.point <= 0:
		return "0." + strings.Repeat("0", -d.Point()) + d.digits
	case d.IsInteger():
		return d.digits + strings.Repeat("0", -d.Scale())
	}
	return d.digits[:d.point] + "." + d.digits[d.point:]
}

// String returns d's canonical JSON spelling: the plain one, unless that is
// mostly padding.
func (d Decimal) String() string {
	if -d.Point() <= maxPlainZeros && -d.Scale() <= maxPlainZeros {
		return d.Plain()
	}
	exponent := d.Point() - 1
	return d.Shift(-exponent).Plain() + "e" + strconv.Itoa(exponent)
}

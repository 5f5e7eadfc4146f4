package decimal

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

func rat(text string) *big.Rat {
	x, _ := new(big.Rat).SetString(text)
	return x
}

func TestCanonicalText(t *testing.T) {
	for text, want := range map[string]string{
		"-0.0": "0", "0e99999999999999": "0", "1.50": "1.5", "100": "100", "1E+2": "100", "-12e-4": "-0.0012",
		"1e20": "100000000000000000000", "1e21": "1e21", "12.5e-31": "1.25e-30", "1e4096": "1e4096",
		"1." + strings.Repeat("0", 2*MaxDigits): "1",
	} {
		if d, err := Parse(text); err != nil || d.String() != want {
			t.Errorf("Parse(%.40q) = %v, %v, want %s", text, d, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	for _, text := range []string{"1e4097", "1e-4097", "1e99999999999999999999", "0." + strings.Repeat("1", MaxDigits+1)} {
		if _, err := Parse(text); !errors.Is(err, ErrRange) {
			t.Errorf("Parse(%.40q): %v, want ErrRange", text, err)
		}
	}
}

func TestInt64(t *testing.T) {
	for _, n := range []int64{0, -1, 1200, math.MinInt64, math.MaxInt64} {
		if got, ok := FromInt(n).Int64(); !ok || got != n {
			t.Errorf("FromInt(%d).Int64() = %d, %v", n, got, ok)
		}
	}
	for _, d := range []Decimal{Pow10(-1), Pow10(19), FromInt(math.MaxInt64).Add(FromInt(1))} {
		if _, ok := d.Int64(); ok {
			t.Errorf("%v fits an int64", d)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"", "-", "+1", "01", "1.", ".5", "1e", "1e+", "1e1.0", "1e1_0", "1 ", "1e99999999999x", "-1.20E-3"} {
		f.Add(text)
	}
	syntax := regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$`)
	f.Fuzz(func(t *testing.T, text string) {
		d, err := Parse(text)
		if errors.Is(err, ErrSyntax) == syntax.MatchString(text) {
			t.Fatalf("Parse(%q): %v", text, err)
		}
		if again, err := Parse(d.String()); err != nil || again != d {
			t.Fatalf("Parse(%q) = %v, which reads back as %v, %v", text, d, again, err)
		}
	})
}

func TestArithmeticAgainstBigRat(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	random := func() (Decimal, *big.Rat) {
		text := fmt.Sprintf("%de%d", (r.Int64()>>r.IntN(64))*int64(1-2*r.IntN(2)), r.IntN(9)-4)
		if r.IntN(4) == 0 { // too long for a machine word
			text = fmt.Sprintf("%d%de%d", 1+r.Int64N(1e18)*int64(1-2*r.IntN(2)), r.Uint64(), r.IntN(50)-45)
		}
		d, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		return d, rat(text)
	}
	floor := func(x, step *big.Rat) *big.Rat {
		q := new(big.Rat).Quo(x, step)
		return q.Mul(q.SetInt(new(big.Int).Div(q.Num(), q.Denom())), step)
	}
	for range 5000 {
		a, x := random()
		b, y := random()
		check := func(name string, got Decimal, want *big.Rat) {
			if rat(got.Plain()).Cmp(want) != 0 {
				t.Fatalf("%s of %v and %v = %v, want %v", name, a, b, got, want)
			}
		}
		if a.Cmp(b) != x.Cmp(y) || (a == b) != (x.Cmp(y) == 0) || a.Sign() != x.Sign() || a.IsInteger() != x.IsInt() {
			t.Fatalf("%v and %v compare wrongly", a, b)
		}
		check("Add", a.Add(b), new(big.Rat).Add(x, y))
		check("Truncate", a.Abs().Truncate(-1), floor(new(big.Rat).Abs(x), rat("0.1")))
		if b.Sign() <= 0 {
			continue
		}
		check("Floor", a.Floor(b), floor(x, y))
		check("Mod", a.Mod(b), new(big.Rat).Sub(x, floor(x, y)))
		ratio := new(big.Rat).Quo(x, y)
		if a.IsMultipleOf(b) != ratio.IsInt() {
			t.Fatalf("%v is a multiple of %v: %v", a, b, a.IsMultipleOf(b))
		}
		if a.Sign() > 0 {
			check("LCM", LCM(a, b), new(big.Rat).Mul(x, new(big.Rat).SetInt(ratio.Denom())))
			if n := a.Steps(b); n < math.MaxInt {
				check("Steps", FromInt(int64(n)), floor(ratio, rat("1")))
			}
		}
	}
}

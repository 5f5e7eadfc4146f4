package number

import (
	"fmt"
	"hash/maphash"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/spec/decimal"
)

func rat(text string) *big.Rat {
	x, _ := new(big.Rat).SetString(text)
	return x
}

// reference is membership in describe(words), by big.Rat alone.
func reference(words string) func(*big.Rat) bool {
	var tests []func(*big.Rat) bool
	var values []*big.Rat
	for word := range strings.FieldsSeq(words) {
		text := strings.TrimLeft(word, "<>=*/!")
		c, operator := rat(text), strings.TrimSuffix(word, text)
		if operator == "=" {
			values = append(values, c)
			continue
		}
		tests = append(tests, map[string]func(*big.Rat) bool{
			">":  func(x *big.Rat) bool { return x.Cmp(c) > 0 },
			">=": func(x *big.Rat) bool { return x.Cmp(c) >= 0 },
			"<":  func(x *big.Rat) bool { return x.Cmp(c) < 0 },
			"<=": func(x *big.Rat) bool { return x.Cmp(c) <= 0 },
			"!":  func(x *big.Rat) bool { return x.Cmp(c) != 0 },
			"*":  func(x *big.Rat) bool { return new(big.Rat).Quo(x, c).IsInt() },
			"/":  func(x *big.Rat) bool { return !new(big.Rat).Quo(x, c).IsInt() },
			"":   func(x *big.Rat) bool { return word != "bare" || x.IsInt() },
		}[operator])
	}
	return func(x *big.Rat) bool {
		return !slices.ContainsFunc(tests, func(test func(*big.Rat) bool) bool { return !test(x) }) &&
			(values == nil || slices.ContainsFunc(values, func(v *big.Rat) bool { return v.Cmp(x) == 0 }))
	}
}

func randomWords(r *rand.Rand, constants, steps string) string {
	var words []string
	add := func(chance float64, operators, operands string) {
		pick := func(choices string) string { all := strings.Split(choices, " "); return all[r.IntN(len(all))] }
		if r.Float64() < chance {
			words = append(words, pick(operators)+pick(operands))
		}
	}
	add(0.7, "> >=", constants)
	add(0.7, "< <=", constants)
	add(0.4, "*", steps)
	add(0.1, "*", steps)
	add(0.15, "/", steps)
	add(0.25, "bare plain plain", "")
	if r.IntN(3) == 0 {
		operator := []string{"=", "!", "!"}[r.IntN(3)]
		for range r.IntN(14) {
			add(1, operator, constants)
		}
	}
	return strings.Join(words, " ")
}

// A census compares a set with brute force on every mantissa within its caps.
type census struct {
	t                     *testing.T
	words                 string
	member                func(*big.Rat) bool
	wholeCap, fractionCap int
	takesExponent         bool
	members               map[decimal.Decimal]bool
	futures               map[string]uint64 // by key, across sets
	seed                  maphash.Seed
}

// visit returns a hash of the spellings that start with text, or 0 if there are none.
func (c *census) visit(text string, p Prefix, alive bool) uint64 {
	whole, fraction, hasPoint := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	if len(whole) > c.wholeCap || len(fraction) > c.fractionCap || hasPoint && c.fractionCap == 0 {
		if alive {
			c.t.Fatalf("{%s}: %q is past the caps", c.words, text)
		}
		return 0
	}
	var future struct {
		accepting bool
		next      [12]uint64
		exponent  string
	}
	if future.accepting = whole != "" && !strings.HasSuffix(text, ".") && c.member(rat(text)); future.accepting {
		c.members[number(text)] = true
	}
	for i, b := range []byte(alphabet[:12]) {
		next, ok := p, false
		if alive {
			next, ok = p.Step(b, func(int) {})
		}
		if b == '-' && text == "" || b == '.' && whole != "" && !hasPoint || isDigit(b) && (hasPoint || whole != "0") {
			future.next[i] = c.visit(text+string(b), next, ok)
		} else if ok {
			c.t.Fatalf("{%s}: %q takes %q", c.words, text, b)
		}
	}
	if want := future.accepting || future.next != [12]uint64{}; alive != want || alive && p.Accepting() != future.accepting {
		c.t.Fatalf("{%s}: %q: alive is %v, want %v; accepting should be %v", c.words, text, alive, want, future.accepting)
	}
	if !alive {
		return 0
	}

	e, ok := p.Step('e', func(int) {})
	if ok != (c.takesExponent && future.accepting) {
		c.t.Fatalf("{%s}: %q takes an exponent: %v", c.words, text, ok)
	}
	if ok {
		future.exponent = e.Key()
	}
	hash := maphash.Comparable(c.seed, future)
	known, seen := c.futures[p.Key()]
	if seen && known != hash {
		c.t.Fatalf("{%s}: %q has key %q, which had another future", c.words, text, p.Key())
	}
	c.futures[p.Key()] = hash
	if ok && !seen {
		checkExponents(c.t, c.words, c.member, text, p)
	}
	return hash
}

func checkExponents(t *testing.T, words string, member func(*big.Rat) bool, mantissa string, p Prefix) {
	for suffix := range strings.FieldsSeq("e0 e-0 e1 e-1 E+2 e-02 e003 e-3 e4 e-4 e9 e-10 e21 e-21 e40 e-40 e999 e-999") {
		end, ok := read(p, suffix)
		if want := member(rat(mantissa + suffix)); (ok && end.Accepting()) != want {
			t.Fatalf("{%s}: %s%s should be accepted: %v", words, mantissa, suffix, want)
		}
	}
}

func TestTinyCapsAgainstBruteForce(t *testing.T) {
	// Each family's constants stretch the two caps to few digits in all.
	families := []struct{ constants, steps string }{
		{"-9 -3 -1 0 0 1 2 3 4 5 8 9", "1 1 2 3 7"},
		{"-0.9 -0.5 -0.1 0 0.1 0.2 0.3 0.5 0.9", "0.1 0.2 0.3 0.5"},
		{"-0.25 -0.01 0 0.01 0.05 0.09 0.1 0.25 0.29 0.99", "0.01 0.1 0.25 0.03"},
		{"-9.9 -1.5 -1 0 0.1 0.5 1 1.1 1.5 2 5 9.9", "1 0.1 0.5 1.5 2"},
		{"-99 -15 -10 0 1 9 10 11 12 15 50 99", "1 1 5 10 12"},
	}
	const mostDigits = 4 // more would take seconds for one set
	r := rand.New(rand.NewPCG(1, 2))
	futures, seed := map[string]uint64{}, maphash.MakeSeed()
	for i := range rounds(120) {
		family := families[i%len(families)]
		words := randomWords(r, family.constants, family.steps)
		set := describe(words)
		c := census{t: t, words: words, member: reference(words), members: map[decimal.Decimal]bool{}, futures: futures, seed: seed}
		if c.wholeCap, c.fractionCap = set.caps(1); c.wholeCap+c.fractionCap > mostDigits {
			continue
		}
		c.takesExponent = set.Values == nil && set.Except == nil && !strings.ContainsAny(words, "*/bp")
		var start Prefix
		if !set.IsEmpty() {
			start = set.start(1)
		}
		c.visit("", start, !set.IsEmpty())
		for _, limit := range []int{1, 2, 50} {
			if got, want := set.count(limit, 1), min(len(c.members), limit); got != want {
				t.Fatalf("{%s}: count up to %d is %d, want %d", words, limit, got, want)
			}
		}
	}
}

func TestEveryExponent(t *testing.T) {
	futures := map[string]string{}
	for _, limit := range []int{0, 1, 9, 10, 37, 99, 100, 308, 999, 1200} {
		var visit func(digits string, p Prefix) string
		visit = func(digits string, p Prefix) string {
			future := fmt.Sprint(p.Accepting())
			for _, b := range []byte(alphabet) {
				longer := digits + string(b)
				next, ok := p.Step(b, func(int) {})
				if ok != (isDigit(b) && len(longer) <= 3 && rat(longer+".0").Cmp(big.NewRat(int64(limit), 1)) <= 0) {
					t.Fatalf("limit %d: exponent %s is taken: %v", limit, longer, ok)
				}
				if ok {
					future += string(b) + "(" + visit(longer, next) + ")"
				}
			}
			if known, seen := futures[p.Key()]; seen && known != future {
				t.Fatalf("limit %d: exponent %s has key %q, which had another future", limit, digits, p.Key())
			}
			futures[p.Key()] = future
			return future
		}
		up, _ := read(describe(fmt.Sprintf("<=1e%d", limit)).Start(), "1e+")
		down, _ := read(describe(fmt.Sprintf("<=-1e-%d", limit)).Start(), "-1e-")
		if visit("", up) != visit("", down) {
			t.Errorf("limit %d: the two signs differ", limit)
		}
	}
}

// The walks follow each key's first prefix, as a store of interned states
// does, and compare it with the true prefix at every byte.
func TestRandomWalksAtFullSize(t *testing.T) {
	const constants = "-1e40 -9007199254740992 -90 -1.5 -1e-7 0 0 1e-40 0.001 0.5 1 1.5 15 255 1000 1000.001 65535 1e22 99999999999999999999.5 1.7976931348623157e308"
	r := rand.New(rand.NewPCG(3, 4))
	interned := map[string]Prefix{}
	for range rounds(250) {
		words := randomWords(r, constants, "1 1 1 0.01 0.25 3 60 1000 1e-35 123456789012345678901")
		set, member := describe(words), reference(words)
		if set.IsEmpty() {
			continue
		}
		for range 5 {
			p, shared, text := set.Start(), set.Start(), ""
			for {
				if known, ok := interned[shared.Key()]; ok {
					shared = known
				}
				interned[shared.Key()] = shared
				var allowed []byte
				for _, b := range []byte(alphabet) {
					_, ok := p.Step(b, func(int) {})
					if _, sharedOK := shared.Step(b, func(int) {}); ok != sharedOK || p.Accepting() != shared.Accepting() {
						t.Fatalf("{%s}: %q and its interned state differ at %q", words, text, b)
					}
					if ok {
						allowed = append(allowed, b)
					}
				}
				if p.Accepting() && !member(rat(text)) || !p.Accepting() && allowed == nil {
					t.Fatalf("{%s}: %q is unsound or a dead end", words, text)
				}
				if allowed == nil {
					break
				}
				// Lean toward the least and greatest bytes, which hug the bounds.
				b := allowed[[]int{0, len(allowed) - 1, r.IntN(len(allowed))}[r.IntN(3)]]
				p, _ = p.Step(b, func(int) {})
				shared, _ = shared.Step(b, func(int) {})
				text += string(b)
			}
		}
	}
}

func TestEqualSetKeysHaveEqualSpellings(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	starts := map[string]string{}
	for range 3000 {
		words := randomWords(r, "-1 0 1 10 1e-7", "1 0.1 2")
		set, start := describe(words), "empty"
		if !set.IsEmpty() {
			start = set.Start().Key()
		}
		if known, seen := starts[set.Key()]; seen && known != start {
			t.Fatalf("{%s} has key %q, as another set does", words, set.Key())
		}
		starts[set.Key()] = start
	}
}

// rounds returns how many of a seeded test's rounds to run.
func rounds(all int) int {
	if testing.Short() {
		return all / 5
	}
	return all
}

package number

import (
	"math"
	"slices"
	"strings"
	"testing"

	"logitgate/internal/spec/decimal"
)

const alphabet = "0123456789.-+eE"

func number(text string) decimal.Decimal {
	x, err := decimal.Parse(text)
	if err != nil {
		panic(err)
	}
	return x
}

// describe builds a set from words such as ">=1 <10 *0.5 /2 !3 =4 bare plain".
func describe(words string) Set {
	var set Set
	var values []decimal.Decimal
	for word := range strings.FieldsSeq(words) {
		text := strings.TrimLeft(word, "<>=*/!")
		var one Set
		switch operator := strings.TrimSuffix(word, text); operator {
		case ">", ">=":
			one.Min = &Bound{number(text), operator == ">"}
		case "<", "<=":
			one.Max = &Bound{number(text), operator == "<"}
		case "*":
			one.MultipleOf = new(number(text))
		case "/":
			one.NotMultipleOf = []decimal.Decimal{number(text)}
		case "!":
			one.Except = []decimal.Decimal{number(text)}
		case "=":
			values = union(values, []decimal.Decimal{number(text)})
		default:
			one.Bare, one.NoExponent = word == "bare", word == "plain"
		}
		set = set.Intersect(one)
	}
	return set.Intersect(Set{Values: values})
}

func read(p Prefix, text string) (Prefix, bool) {
	for _, b := range []byte(text) {
		var ok bool
		if p, ok = p.Step(b, func(int) {}); !ok {
			return p, false
		}
	}
	return p, true
}

func TestSpellings(t *testing.T) {
	zeros := func(n int) string { return strings.Repeat("0", n) }
	for _, test := range []struct{ set, whole, partial, dead string }{
		{"", "0 -0.0 1E+999 1e-007 0.00012345678901234567 1" + zeros(31), "- 1. 1e 1e-", "+ 01 1.e 1e1000 . 1" + zeros(32) + " 0." + zeros(33)},
		{"*1 >=1 <=1000", "1 1000 1000.00", "1000.", "0 - 1001 10000 1.5 1e"},
		{"bare", "0 -0 12", "-", "1. 1e"},
		{">=0", "-0 -0.0e5 1e300", "-", "-1 -0.01"},
		{">0 <=1", "1 1e-07 0.5e0 0.01e2 0.1e-999", "0 0.0", "- 5 1e1 0.02e2 0e 0." + zeros(32)},
		{">=1.5 <1500", "1.5e2 150e-2 1499.9", "1", "1.5e3 149e-2 1.4 1500"},
		{"*0.01", "1.25 -0.0100", "", "1.251 1e"},
		{"*7 >=10 <=100", "14 98.0", "1 9", "10 15 -"},
		{"/1", "0.5 1.000001", "1 1.0", "1.5e 1." + zeros(32)},
		{"*1 >=1 <=12 !1 !10 !11 !2", "12 3", "1", "2 1. 10 11"},
		{"*1 >=1e40", "1" + zeros(40), "9", "0 -"},
		{">1e-50 <2e-50", "0." + zeros(49) + "15", "0." + zeros(49) + "1", "0." + zeros(50)},
		{"*1 <=9007199254740992", "9007199254740992", "", "9007199254740993"},
		{"=0 =1.5 =12 =1e-7 =1e22", "-0 0.00 1.50 12.0 1e-07 0.0000001 1e+22 1" + zeros(22), "1 12. 1e-0", "1.51 1e-7 1e+220 1.0 12." + zeros(33)},
		{"=1e-7 plain", "0.0000001", "0", "1"},
		{"=1 =1e22 bare", "1", "10", "1. 1e"},
	} {
		start := describe(test.set).Start()
		for want, texts := range map[string]string{"whole": test.whole, "partial": test.partial, "dead": test.dead} {
			for text := range strings.FieldsSeq(texts) {
				got := "dead"
				if p, ok := read(start, text); ok && p.Accepting() {
					got = "whole"
				} else if ok {
					got = "partial"
				}
				if got != want {
					t.Errorf("{%s}: %s is %s, want %s", test.set, text, got, want)
				}
			}
		}
	}
}

func TestCount(t *testing.T) {
	for set, want := range map[string]int{
		"": math.MaxInt, "*1": math.MaxInt, ">=1 <=1": 1, ">1 <=1": 0, "*1 >0 <1": 0, "*2 /1": 0, "*1 >=-5 <=5": 11,
		"*1 >=-5 <=5 !0 !-2": 9, "*1 >=1 <=30 /2 /3": 10, "*0.5 bare >=0 <=3": 4, "=1 =2 >1": 1, "*1 >0 <=1e12": 1e12,
	} {
		s := describe(set)
		if got := s.Count(math.MaxInt); got != want || s.Count(3) != min(want, 3) || s.IsEmpty() != (want == 0) {
			t.Errorf("{%s}: Count = %d, up to 3 = %d, IsEmpty = %v, want %d", set, got, s.Count(3), s.IsEmpty(), want)
		}
	}
}

// states returns one prefix for each key that start reaches.
func states(start Prefix) []Prefix {
	found, seen := []Prefix{start}, map[string]bool{start.Key(): true}
	for i := 0; i < len(found); i++ {
		for _, b := range []byte(alphabet) {
			if next, ok := found[i].Step(b, func(int) {}); ok && !seen[next.Key()] {
				seen[next.Key()] = true
				found = append(found, next)
			}
		}
	}
	return found
}

func TestCommonSetsHaveFewStates(t *testing.T) {
	for set, most := range map[string]int{
		"": 80, "*1": 80, ">=0": 120, "*1 >=1 <=1000": 80, "*0.01 >=0": 120, ">=0 <=1": 1400,
		"*1 >=-9007199254740992 <=9007199254740992": 110,
	} {
		if got := len(states(describe(set).Start())); got > most {
			t.Errorf("{%s} has %d states, want at most %d", set, got, most)
		}
	}
}

func TestSetsShareKeysOnceBoundsCannotMatter(t *testing.T) {
	a, _ := read(describe("*1 >=1 <=1000").Start(), "7")
	b, _ := read(describe("*1 >=-65535 <=3").Start(), "-123")
	if a.Key() != b.Key() {
		t.Errorf("keys %q and %q differ, though both take any two more digits", a.Key(), b.Key())
	}
}

func TestLongLists(t *testing.T) {
	values := make([]decimal.Decimal, 100_000)
	for i := range values {
		values[i] = decimal.FromInt(int64(3 * i))
	}
	only, except := Set{Values: values}.Start(), Set{Except: values}.Start()
	for n := int64(0); n < 400_000; n += 997 {
		x := decimal.FromInt(n)
		p, inOnly := read(only, x.Plain())
		q, inExcept := read(except, x.Plain())
		if want := slices.Contains(values, x); (inOnly && p.Accepting()) != want || (inExcept && q.Accepting()) == want {
			t.Errorf("%d: listed is %v, but the sets disagree", n, want)
		}
	}
}

func BenchmarkStates(b *testing.B) {
	for _, set := range []string{"*1 >=1 <=1000", ">=-90 <=90", "*0.01 >=0", "*60"} {
		b.Run(set, func(b *testing.B) {
			n := 0
			for b.Loop() {
				n += len(states(describe(set).Start()))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(n), "ns/state")
		})
	}
}

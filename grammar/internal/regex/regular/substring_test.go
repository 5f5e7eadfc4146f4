package regular

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestSuffixesAreSorted(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		period := make([]byte, 1+random.IntN(40))
		for i := range period {
			period[i] = []byte{0, 1, 255}[random.IntN(3)]
		}
		text := slices.Repeat(period, 1+random.IntN(5))[random.IntN(len(period)):]
		want := make([]int32, len(text))
		for i := range want {
			want[i] = int32(i)
		}
		slices.SortFunc(want, func(a, b int32) int { return slices.Compare(text[a:], text[b:]) })
		if got := sortSuffixes(text, 256, func(int) {}); !slices.Equal(got, want) {
			t.Fatalf("%v: got %v, want %v", text, got, want)
		}
	}
}

// Each state is compared with the list of all runs of chunks.
func TestSubstrings(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	s := NewStore(1 << 20)
	for round := range 300 {
		var text string
		var cuts []int32
		for i := range 1 + random.IntN(14) {
			if i == 0 || round%3 == 0 || random.IntN(3) == 0 {
				cuts = append(cuts, int32(len(text)))
			}
			text += []string{"a", "b", "é", "\uFFFD"}[random.IntN(2+round%4/3*2)]
		}
		runs := []string{""}
		bounds := append(slices.Clone(cuts), int32(len(text)))
		for i, from := range bounds {
			for _, to := range bounds[i+1:] {
				runs = append(runs, text[from:to])
			}
		}
		if round%3 == 0 {
			cuts = nil
		}
		root := s.Substrings(text, cuts)
		farthest := root.Endings(s.Edges, func() {}).Farthest
		var visit func(e *Expr, read string)
		visit = func(e *Expr, read string) {
			shortest, longest := Unbounded, 0
			var want, got []rune
			for _, run := range runs {
				if rest, found := strings.CutPrefix(run, read); found {
					chars := []rune(rest)
					shortest, longest = min(shortest, len(chars)), max(longest, len(chars))
					want = append(want, chars[:min(len(chars), 1)]...)
				}
			}
			for _, edge := range s.Edges(e) {
				got = append(got, edge.Lo)
				visit(edge.Next, read+string(edge.Lo))
			}
			slices.Sort(want)
			if !slices.Equal(got, slices.Compact(want)) || e.Accepts() != (shortest == 0) || e.Shortest() != shortest ||
				e.Longest() < longest || shortest > farthest {
				t.Fatalf("%q cut at %v, after %q: %q may follow, and %d end it", text, cuts, read, got, e.Shortest())
			}
		}
		visit(root, "")
	}
}

func TestIndexingATextIsLinear(t *testing.T) {
	for _, unit := range []string{"a", "ab", "abaababaabaab", "the red fox ran home. 日本"} {
		text := strings.Repeat(unit, 1<<16/utf8.RuneCountInString(unit))
		steps := 0
		NewStore(1<<20).Metered(func(n int) { steps += n }).Substrings(text, nil)
		if steps < len(text) || steps > 13*len(text) {
			t.Errorf("%q: %d steps for %d bytes", unit, steps, len(text))
		}
	}
}

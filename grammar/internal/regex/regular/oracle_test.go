package regular

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// letters are the characters of the random expressions: two of a word, and one that is not.
const letters = "ab-"

// longest is the length up to which all strings are compared.
const longest = 6

// A model is an expression beside its definition: whether it matches text[i:j].
type model struct {
	expr    *Expr
	name    string
	matches func(text string, i, j int) bool
}

type generator struct {
	*rand.Rand
	s *Store
}

func (g generator) word() string {
	word := make([]byte, g.IntN(4))
	for i := range word {
		word[i] = letters[g.IntN(len(letters))]
	}
	return string(word)
}

func (g generator) leaf(asserts bool) model {
	kinds := 6
	if asserts {
		kinds = 9
	}
	switch g.IntN(kinds) {
	case 0:
		return model{g.s.Anything(), "ANY", func(string, int, int) bool { return true }}
	case 1:
		words := []string{g.word(), g.word(), g.word()}[:g.IntN(4)]
		return model{g.s.OneOf(words), fmt.Sprintf("%q", words), func(t string, i, j int) bool { return slices.Contains(words, t[i:j]) }}
	case 6:
		return model{g.s.Start(), "^", func(_ string, i, j int) bool { return j == 0 && i == 0 }}
	case 7:
		return model{g.s.Look(g.s.Empty()), "$", func(t string, i, j int) bool { return i == j && j == len(t) }}
	case 8:
		present := g.IntN(2) == 0
		return model{g.s.Boundary(present), fmt.Sprint(`\b`, present), func(t string, i, j int) bool {
			return i == j && (i > 0 && t[i-1] != '-') != (i < len(t) && t[i] != '-') == present
		}}
	}
	set := []string{"a", "b", "-", "ab", "a-"}[g.IntN(5)]
	var ranges []Range
	for _, c := range set {
		ranges = append(ranges, Range{c, c})
	}
	return model{g.s.Class(ranges...), "[" + set + "]", func(t string, i, j int) bool { return j == i+1 && strings.Contains(set, t[i:j]) }}
}

// part returns an expression that can be concatenated: it has assertions, or And and Not, but not one inside the other.
func (g generator) part(depth int, asserts bool) model {
	if depth == 0 {
		return g.leaf(asserts)
	}
	switch a, kind := g.part(depth-1, asserts), g.IntN(9); {
	case kind < 3:
		b := g.part(g.IntN(depth), asserts)
		if kind == 0 {
			a, b = b, a
		}
		return model{g.s.Concat(a.expr, b.expr), "(" + a.name + b.name + ")", func(t string, i, j int) bool {
			for k := i; k <= j; k++ {
				if a.matches(t, i, k) && b.matches(t, k, j) {
					return true
				}
			}
			return false
		}}
	case kind < 5:
		b := g.part(depth-1, asserts)
		return model{g.s.Or(a.expr, b.expr), "(" + a.name + "|" + b.name + ")", func(t string, i, j int) bool { return a.matches(t, i, j) || b.matches(t, i, j) }}
	case kind < 8:
		least := g.IntN(4)
		most := []int{least, least + 1, least + 2, Unbounded}[g.IntN(4)]
		return model{g.s.Repeat(a.expr, least, most), fmt.Sprintf("%s{%d,%d}", a.name, least, most), repeated(a, least, most)}
	case asserts:
		a = g.whole(depth-1, true)
		return model{g.s.Look(a.expr), "(?=" + a.name + ")", func(t string, i, j int) bool { return i == j && a.matches(t, i, len(t)) }}
	}
	return g.whole(depth-1, false)
}

func repeated(body model, least, most int) func(string, int, int) bool {
	var from func(t string, i, j, rounds int) bool
	from = func(t string, i, j, rounds int) bool {
		if rounds >= least && i == j {
			return true
		}
		for k := i; k <= j && rounds < most; k++ {
			if (k > i || rounds < least) && body.matches(t, i, k) && from(t, k, j, rounds+1) {
				return true
			}
		}
		return false
	}
	return func(t string, i, j int) bool { return from(t, i, j, 0) }
}

func (g generator) whole(depth int, asserts bool) model {
	switch a := g.part(depth, asserts); g.IntN(5) {
	case 0:
		return model{g.s.Not(a.expr), "!" + a.name, func(t string, i, j int) bool { return !a.matches(t, i, j) }}
	case 1:
		b := g.whole(depth, asserts)
		return model{g.s.And(a.expr, b.expr), "(" + a.name + "&" + b.name + ")", func(t string, i, j int) bool { return a.matches(t, i, j) && b.matches(t, i, j) }}
	default:
		return a
	}
}

// texts returns all strings of letters up to a length, shortest first.
func texts(length int) []string {
	all := []string{""}
	for i := 0; len(all[i]) < length; i++ {
		for _, c := range letters {
			all = append(all, all[i]+string(c))
		}
	}
	return all
}

// eachModel runs check on random expressions, in a store that keeps everything and in one that keeps nothing.
func eachModel(t *testing.T, count int, check func(g generator, m model)) {
	if testing.Short() {
		count /= 5
	}
	for _, budget := range []int64{1 << 30, 0} {
		g := generator{rand.New(rand.NewPCG(1, uint64(budget))), NewStore(budget)}
		for i := 0; i < count && !t.Failed(); i++ {
			check(g, g.whole(1+g.IntN(4), i%2 == 0))
		}
		count /= 5
	}
}

func TestMatchesAgreesWithDefinition(t *testing.T) {
	all := texts(5)
	eachModel(t, 2500, func(g generator, m model) {
		for _, text := range all {
			if got := g.s.Matches(m.expr, text); got != m.matches(text, 0, len(text)) {
				t.Fatalf("%s on %q: got %v", m.name, text, got)
			}
		}
	})
}

// walk returns the strings of letters that Edges and Fits lead to, and reports any dead end on the way.
func walk(t *testing.T, s *Store, e *Expr, prefix string, least, most int) []string {
	if !e.Fits(least, most) {
		return nil
	}
	var found []string
	if least == 0 && e.Accepts() {
		found = append(found, prefix)
	}
	for _, edge := range s.Edges(e) {
		if !edge.Next.Fits(0, Unbounded) {
			t.Errorf("an edge after %q leads to a dead state", prefix)
		}
		for _, c := range letters {
			if edge.Lo <= c && c <= edge.Hi {
				found = append(found, walk(t, s, edge.Next, prefix+string(c), max(least-1, 0), most-1)...)
			}
		}
	}
	if len(found) == 0 {
		t.Errorf("%q is a dead end", prefix)
	}
	return found
}

func TestEdgesAndFitsLeadToExactlyTheMatches(t *testing.T) {
	all := texts(longest)
	eachModel(t, 1500, func(g generator, m model) {
		least := g.IntN(longest + 1)
		most := least + g.IntN(longest+1-least)
		e := m.expr
		if e.has(needsProof) || strings.Contains(m.name, "ANY") || strings.Contains(m.name, "!") {
			e = g.s.And(e, g.s.Repeat(g.s.Class(Range{'a', 'b'}, Range{'-', '-'}), 0, Unbounded))
		}
		if err := g.s.Prove(e, least, most); err != nil {
			t.Fatalf("%s: %v", m.name, err)
		}
		want := slices.DeleteFunc(slices.Clone(all), func(text string) bool {
			return len(text) < least || len(text) > most || !m.matches(text, 0, len(text))
		})
		got := walk(t, g.s, e, "", least, most)
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) || t.Failed() {
			t.Fatalf("%s in %d..%d: got %q, want %q", m.name, least, most, got, want)
		}
		for _, limit := range []int{1, 7, 1 << 30} {
			if count := g.s.Count(e, least, most, limit); count != min(len(want), limit) {
				t.Fatalf("%s in %d..%d: counted %d up to %d, want %d", m.name, least, most, count, limit, len(want))
			}
		}
		if least == 0 && len(want) > 0 && e.Shortest() != len(want[0]) {
			t.Fatalf("%s: shortest is %d, want %d", m.name, e.Shortest(), len(want[0]))
		}
	})
}

// hasLengths finds by brute force whether each length up to most is one of e's.
func hasLengths(s *Store, e *Expr, most int) []bool {
	has := make([]bool, most+1)
	layer := map[*Expr]bool{e: true}
	for n := range has {
		next := map[*Expr]bool{}
		for state := range layer {
			has[n] = has[n] || state.Accepts()
			r, _ := s.rowOf(state, Unlimited)
			for _, target := range r.next {
				next[target] = true
			}
		}
		layer = next
	}
	return has
}

func TestFitsAndEndlessFarOut(t *testing.T) {
	const far = 160 // beyond where the random expressions' lengths turn periodic
	g := generator{rand.New(rand.NewPCG(2, 2)), NewStore(1 << 30)}
	for range 1500 {
		m := g.whole(1+g.IntN(3), g.IntN(3) == 0)
		least := g.IntN(40)
		most := []int{least, least + g.IntN(8), Unbounded}[g.IntN(3)]
		if err := g.s.Prove(m.expr, least, most); err != nil {
			t.Fatalf("%s: %v", m.name, err)
		}
		for e, step := m.expr, 0; step < 4 && most >= 0; step++ {
			has := hasLengths(g.s, e, far)
			if got := e.Fits(least, most); got != slices.Contains(has[least:min(most, far)+1], true) {
				t.Fatalf("%s after %d characters: Fits(%d, %d) is %v", m.name, step, least, most, got)
			}
			if m.expr.Endless() && e.Fits(0, Unbounded) && !slices.Contains(has[far/2:], true) {
				t.Fatalf("%s is not endless after %d characters", m.name, step)
			}
			edges := g.s.Edges(e)
			if len(edges) == 0 {
				break
			}
			e, least, most = edges[g.IntN(len(edges))].Next, max(least-1, 0), int(oneFewer(int32(most)))
		}
	}
}

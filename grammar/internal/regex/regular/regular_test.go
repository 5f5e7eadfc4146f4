package regular

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"
)

const roomy = 1 << 30

func star(s *Store, e *Expr) *Expr { return s.Repeat(e, 0, Unbounded) }

func countStates(t *testing.T, s *Store, e *Expr) int {
	t.Helper()
	g, _ := s.explore(e, true)
	if g == nil {
		t.Fatal("too many states")
	}
	return len(g.states)
}

func TestSimplifies(t *testing.T) {
	s := NewStore(roomy)
	a, b, word := s.Literal("a"), s.Literal("b"), s.Literal("word")
	for name, pair := range map[string][2]*Expr{
		"Anything absorbs":    {s.Or(word, s.Anything()), s.Anything()},
		"classes merge":       {s.Or(a, word, b), s.Or(word, s.Class(Range{'a', 'b'}))},
		"stars merge":         {s.Concat(star(s, word), star(s, word)), star(s, word)},
		"And is a set":        {s.And(a, s.And(word, a), s.Anything()), s.And(word, a)},
		"opposites":           {s.And(word, s.Not(word)), s.Nothing()},
		"double negation":     {s.Not(s.Not(word)), word},
		"nested repeats":      {s.Repeat(s.Repeat(a, 1, 3), 2, 4), s.Repeat(a, 2, 12)},
		"touching counts":     {s.Or(s.Repeat(a, 1, 3), s.Repeat(a, 4, 6)), s.Repeat(a, 1, 6)},
		"every character":     {star(s, s.Class(Range{0, unicode.MaxRune})), s.Anything()},
		"surrogates":          {s.Class(Range{0xD800, 0xDFFF}), s.Nothing()},
		"invalid text":        {s.Literal("\xff"), s.Nothing()},
		"order of texts":      {s.OneOf([]string{"x", "yz", "x"}), s.OneOf([]string{"yz", "x"})},
		"bounds out of order": {s.Repeat(a, 2, 1), s.Nothing()},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%s: not the same expression", name)
		}
	}
}

func TestStatesStayFew(t *testing.T) {
	s := NewStore(roomy)
	letter, blank := s.Class(Range{'a', 'z'}), s.Literal(" ")
	for name, test := range map[string]struct {
		e    *Expr
		most int
	}{
		"search for a run": {s.Concat(s.Anything(), s.Repeat(letter, 32, 64), s.Anything()), 34},
		"counted words":    {s.Repeat(s.Concat(s.Repeat(letter, 1, Unbounded), s.Repeat(blank, 0, 1)), 1, 50), 110},
	} {
		if got := countStates(t, s, test.e); got > test.most {
			t.Errorf("%s: %d states, want at most %d", name, got, test.most)
		}
	}
}

func TestEdgesAreMergedAndSkipSurrogates(t *testing.T) {
	s := NewStore(roomy)
	e := s.Or(s.OneOf([]string{"a", "b"}), s.Class(Range{0xD000, 0xE0FF}))
	want := []Edge{{'a', 'b', s.Empty()}, {0xD000, 0xD7FF, s.Empty()}, {0xE000, 0xE0FF, s.Empty()}}
	if got := s.Edges(e); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got, want := s.Count(s.Anything(), 1, 1, 1<<30), 0x110000-0x800; got != want {
		t.Errorf("counted %d characters, want %d", got, want)
	}
}

func TestFoldsLoopsAndLengths(t *testing.T) {
	s := NewStore(roomy)
	letter := s.Class(Range{'a', 'z'})
	for e, want := range map[*Expr]bool{
		s.Anything(): true, letter: true, s.Literal("--"): true, s.Concat(s.Boundary(true), letter): true,
		s.Class(Range{'a', 'f'}): false, s.Literal("-é"): false, s.Not(s.Literal("ab")): false, s.Class(Range{0x80, 0xD7FF}): false,
	} {
		if e.Folds() != want {
			t.Errorf("expression %d: Folds is %v", e.ID(), !want)
		}
	}
	if loop, least, most := s.LiftLength(s.Repeat(letter, 2, 9)); loop != star(s, letter) || !loop.IsLoop() || least != 2 || most != 9 {
		t.Errorf("lifted %d..%d from a counted class", least, most)
	}
	words := s.Repeat(s.Literal("ab"), 2, 9)
	if e, least, most := s.LiftLength(words); e != words || e.IsLoop() || least != 0 || most != Unbounded {
		t.Errorf("lifted %d..%d from counted words", least, most)
	}
}

func TestCountSaturates(t *testing.T) {
	s := NewStore(roomy)
	thin := s.Concat(star(s, s.Literal("a")), s.Literal("b"))
	if got := s.Count(thin, 0, Unbounded, 1<<30); got != 1<<30 {
		t.Errorf("counted %d of infinitely many", got)
	}
	if got := s.Count(thin, 0, 1000, 1<<30); got != 1000 {
		t.Errorf("counted %d of 1000", got)
	}
}

func TestLargeInputsStayLazy(t *testing.T) {
	s := NewStore(roomy)
	names := make([]string, 100_000)
	for i := range names {
		names[i] = fmt.Sprintf("%c-%d", 0x4E00+i%5000, i)
	}
	set, huge := s.OneOf(names), s.Repeat(s.Literal("ab"), 1e8, 1e9)
	if err := errors.Join(s.Prove(set, 0, Unbounded), s.Prove(huge, 5, 3e8)); err != nil {
		t.Fatal(err)
	}
	if len(s.Edges(set)) != 5000 || !s.Matches(set, names[77777]) || s.Matches(set, "一-1") || huge.Shortest() != 2e8 {
		t.Error("wrong language")
	}
	if got := s.Footprint(); got > 8<<20 {
		t.Errorf("the store holds %d bytes", got)
	}
	if long := strings.Repeat("é-", 50_000); !s.Matches(s.Literal(long), long) {
		t.Error("a long literal does not match itself")
	}
}

func TestLengthsRepeat(t *testing.T) {
	s := NewStore(roomy)
	e := s.Or(star(s, s.Literal("aaaaaa")), star(s, s.Literal("bbbbbbbbbb")))
	if err := s.Prove(e, 1e9, 1e9); err != nil {
		t.Fatal(err)
	}
	for n := 1e9 - 60; n <= 1e9; n++ {
		if n := int(n); e.Fits(n, n) != (n%6 == 0 || n%10 == 0) {
			t.Errorf("Fits(%d) is wrong", n)
		}
	}
}

func TestRefusalIsRemembered(t *testing.T) {
	s := NewStore(roomy)
	e := s.Not(s.Concat(s.Anything(), s.Literal("a"), s.Repeat(s.Class(Range{'a', 'b'}), 40, 40), s.Literal("c")))
	if err := s.Prove(e, 0, Unbounded); !errors.Is(err, ErrBudget) {
		t.Fatalf("got %v, want ErrBudget", err)
	}
	work := s.work
	if err := s.Prove(e, 3, 9); !errors.Is(err, ErrBudget) || s.work != work {
		t.Errorf("the second proof gave %v after %d steps", err, s.work-work)
	}
	if !s.Matches(e, "abc") {
		t.Error("a refused expression no longer matches")
	}
}

func TestOneHugeStateIsRefused(t *testing.T) {
	s := NewStore(roomy)
	e := s.Empty()
	for range 40 {
		e = s.Repeat(s.Concat(s.Or(s.Boundary(true), s.Literal("a")), e), 3, 3)
	}
	if err := s.Prove(e, 0, Unbounded); !errors.Is(err, ErrBudget) {
		t.Errorf("got %v, want ErrBudget", err)
	}
}

func TestConcurrentUseWithinASmallBudget(t *testing.T) {
	const budget = 32 << 10
	s := NewStore(budget)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for i := range 200 {
				n := 2 + i%7
				even := s.And(star(s, s.Literal("aa")), s.Not(s.Repeat(s.Literal("a"), 0, 2*n-1)))
				if err := s.Prove(even, i%23, i%23+1); err != nil {
					t.Error(err)
					return
				}
				if got := walk(t, s, even, "", i%23, i%23+1); (len(got) == 1) != (i%23+1 >= 2*n) {
					t.Errorf("from %d on, with %d..%d: got %q", 2*n, i%23, i%23+1, got)
				}
			}
		})
	}
	group.Wait()
	if s.Literal("last"); s.Footprint() > 2*budget {
		t.Errorf("the store holds %d bytes", s.Footprint())
	}
}

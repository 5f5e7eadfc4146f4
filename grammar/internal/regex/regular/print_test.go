package regular

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestString(t *testing.T) {
	s := NewStore(1 << 20)
	a, bc, digit := s.Literal("a"), s.Literal("bc"), s.Class(Range{'0', '9'})
	for want, e := range map[string]*Expr{
		`[]`:                      s.Nothing(),
		`""`:                      s.Empty(),
		`"\x1b\n" | "é\""`:        s.OneOf([]string{"é\"", "\x1b\n"}),
		`[^\t\n'\-\]]`:            s.Class(Complement([]Range{{'\t', '\n'}, {'-', '-'}, {']', ']'}, {'\'', '\''}})...),
		`("a" [0-9]+){2,3}`:       s.Repeat(s.Concat(a, s.Repeat(digit, 1, Unbounded)), 2, 3),
		`"a" ("bc" | [0-9]{4})`:   s.Concat(a, s.Or(s.Repeat(digit, 4, 4), bc)),
		`!(.* "bc" .*) & .{2,}`:   s.And(s.Repeat(s.Anything().head, 2, Unbounded), s.Not(s.Concat(s.Anything(), bc, s.Anything()))),
		`^ (?= "bc") "bc" \b "a"`: s.Concat(s.Start(), s.Look(bc), bc, s.Boundary(true), a),
	} {
		if got := e.String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestStringOfAnExpressionThatDoublesAtEachLevel(t *testing.T) {
	s := NewStore(1 << 20)
	e := s.Literal("éé")
	for range 100 {
		e = s.Or(s.Concat(s.Literal("a"), e), s.Concat(s.Literal("b"), e, s.Literal("c")))
	}
	if got := e.String(); len(got) > maxPrinted+len("…") || !strings.HasSuffix(got, "…") || !utf8.ValidString(got) {
		t.Errorf("got %s", got)
	}
}

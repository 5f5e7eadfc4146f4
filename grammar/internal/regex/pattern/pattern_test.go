package pattern

import (
	"errors"
	"strings"
	"testing"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

const budget = 64 << 20

const (
	pydanticDecimal = `^(?!^[-+.]*$)[+-]?0*(?:\d{0,3}|(?=[\d.]{1,6}0*$)\d{0,3}\.\d{0,2}0*$)`
	zodDuration     = `^P(?:(\d+W)|(?!.*W)(?=\d|T\d)(\d+Y)?(\d+M)?(\d+D)?(T(?=\d)(\d+H)?(\d+M)?(\d+([.,]\d+)?S)?)?)$`
)

func TestSearch(t *testing.T) {
	s := regular.NewStore(budget)
	for _, test := range []struct {
		source          string
		matches, others []string
	}{
		{``, []string{"", "x"}, nil},
		{`b+`, []string{"abc"}, []string{"", "ac"}},
		{`^a|b$`, []string{"ax", "xb"}, []string{"xa", "bx", "b\n"}},
		{`^.$`, []string{"😀"}, []string{"\n", "\u2028", "ab"}},
		{`^\uD83D\uDE00\u{1F601}$`, []string{"😀😁"}, []string{"😀"}},
		{`^\d\w\s$`, []string{"1_\uFEFF"}, []string{"٣_ ", "1é "}},
		{`^\p{Lu}\P{Letter}\p{Script=Greek}\p{Extended_Pictographic}$`, []string{"É1λ😀"}, []string{"é1λ😀", "É1x😀"}},
		{`\bcat\B`, []string{"a cats"}, []string{"a cat", "scats"}},
		{`^(?<year>\d{4})-.+?$`, []string{"2024-x"}, []string{"2024-"}},
		{`^[\w-.]\_{2,x}\101]$`, []string{"-_{2,x}A]"}, []string{"-__A]"}},
		{`^[a-z-]{1,9}(?<!-)$`, []string{"a-b"}, []string{"a-", "-"}},
		{`^(?:(?<!ab)\w)+$`, []string{"aab", "ba"}, []string{"abb", "xaba"}},
		{`(?<=^a+|\b-)b(?=(?<!ab)$)`, []string{"x-b"}, []string{"aab", "--b", "x-bc"}},
		{`(?i)^(skip|retry)$`, []string{"Retry", "SKIP"}, []string{"stop"}},
		{`^a(?i:b(?-i:c))(?s:.)(?<!x).$`, []string{"aBc\n."}, []string{"ABc..", "aBC..", "abc.\n", "abcx."}},
		{`(?m)^a$`, []string{"a", "b\na\nc"}, []string{"ba", "a b\n"}},
		{pydanticDecimal, []string{"-123.45"}, []string{"", "+."}},
		{zodDuration, []string{"P1W", "P1DT2.5S"}, []string{"P", "P1DT", "P1D1W"}},
	} {
		e, err := Search(s, test.source)
		if err != nil {
			t.Errorf("%s: %v", test.source, err)
			continue
		}
		for want, texts := range map[bool][]string{true: test.matches, false: test.others} {
			for _, text := range texts {
				if s.Matches(e, text) != want {
					t.Errorf("%s on %q: want %v", test.source, text, want)
				}
			}
		}
	}
}

func TestAnchorsLeaveNoTrace(t *testing.T) {
	s := regular.NewStore(budget)
	for anchored, bare := range map[string]string{
		`^[a-z]+$`:         `[a-z]+`,
		`(^ab$)|(?:^(c$))`: `ab|c`,
		`^(^a|bc$)$`:       `a|bc`,
		`(^|,)a(,|$)`:      `(|[^]*,)a(,[^]*|)`,
		`^a(b$)?`:          `a[^]*`,
		`^$`:               ``,
	} {
		got, err := Search(s, anchored)
		want, wantErr := Full(s, bare)
		if err != nil || wantErr != nil || got != want {
			t.Errorf("%s is not %s (%v, %v)", anchored, bare, err, wantErr)
		}
	}
}

func TestRefusals(t *testing.T) {
	malformed, unsupported, tooLarge := refusal.Malformed, refusal.Unsupported, refusal.TooLarge
	for _, test := range []struct {
		source string
		want   refusal.Cause
		says   string
	}{
		{`a(b`, malformed, "unclosed group at `(b`"},
		{`a)`, malformed, "unmatched"},
		{`[a`, malformed, "unclosed character class"},
		{`[z-a]`, malformed, "`z-a]`"},
		{`a**`, malformed, "nothing to repeat"},
		{`a{2,1}`, malformed, "out of order"},
		{`a\`, malformed, "backslash"},
		{`(?Q<x>a)`, malformed, "invalid group"},
		{"\xff", malformed, "UTF-8"},
		{`(a)\1`, unsupported, "backreference at `\\1`"},
		{`\k<x>(?<x>a)`, unsupported, "backreference"},
		{`(?<!a)*b`, malformed, "repeated lookbehind"},
		{`\p{Klingon}`, unsupported, "Klingon"},
		{`a{9999999999}`, tooLarge, "repeats"},
		{strings.Repeat("(", maxNesting+1), tooLarge, "nested"},
		{strings.Repeat(`\p{L}`, 1000), tooLarge, "ranges"},
		{strings.Repeat("a?|", maxForks), tooLarge, "alternatives"},
		{strings.Repeat(`((\b|a)`, 20) + strings.Repeat("){3}", 20), tooLarge, "counted repeats"},
		{strings.Repeat("a", maxSourceBytes+1), tooLarge, "bytes"},
	} {
		_, err := Search(regular.NewStore(budget), test.source)
		got, ok := errors.AsType[*refusal.Error](err)
		if !ok || got.Cause != test.want || !strings.Contains(got.Message, test.says) {
			t.Errorf("%.40s: got %#v, want %+v saying %q", test.source, err, test.want, test.says)
		}
	}
}

func FuzzSearch(f *testing.F) {
	for _, source := range []string{pydanticDecimal, zodDuration, `\b[^\d-x]{2,}?\cA\u{41}|(?<n>\07)\p{L}`} {
		f.Add(source, "P1D")
	}
	f.Fuzz(func(t *testing.T, source, text string) {
		s := regular.NewStore(budget)
		e, err := Search(s, source)
		if err != nil {
			if _, ok := errors.AsType[*refusal.Error](err); !ok {
				t.Fatalf("untyped error %v", err)
			}
			return
		}
		whole, err := Full(s, source)
		if err != nil {
			t.Fatalf("only Full refuses: %v", err)
		}
		found := s.Matches(e, text)
		if !found && s.Matches(whole, text) {
			t.Fatal("a full match is not found by the search")
		}
		if length := len([]rune(text)); found && s.Prove(e, length, length) == nil && !e.Fits(length, length) {
			t.Fatal("the length of a match does not fit")
		}
	})
}

func BenchmarkFirstUse(b *testing.B) {
	for name, source := range map[string]string{
		"slug": `^[a-z0-9]+(?:-[a-z0-9]+)*$`, "uuid": `^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`,
		"decimal": pydanticDecimal, "duration": zodDuration,
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				s := regular.NewStore(budget)
				e, err := Search(s, source)
				if err != nil || s.Prove(e, 0, regular.Unbounded) != nil || len(s.Edges(e)) == 0 {
					b.Fatal("refused")
				}
			}
		})
	}
}

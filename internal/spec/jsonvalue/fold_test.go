package jsonvalue

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func admitAll(int) error { return nil }

// Whatever is folded, a text is refused in the same words as by Parse, or is written back as the same value.
func TestFoldingChangesNoMeaning(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	const sample = `{"a": [1, -2.5e3, [], {}, [ ], null], "b\n": {"c": "x\u00e9\ud800\"y", "d": [true, false, ""]}, "e": "z"}`
	for range 5000 {
		text := sample
		if at := random.IntN(2 * len(text)); at < len(text) {
			text = text[:at] + string(`"[]{},:\0 `[random.IntN(10)]) + text[at+random.IntN(2):]
		}
		want, wantErr := Parse(text)
		got, err := ParseFolded(text, func(*Cursor) bool { return random.IntN(3) == 0 }, admitAll)
		if fmt.Sprint(err) != fmt.Sprint(wantErr) {
			t.Fatalf("%s: got %v, want %v", text, err, wantErr)
		}
		if err != nil {
			continue
		}
		var written strings.Builder
		n, _ := got.WriteTo(&written)
		if written.String() != got.Compact() || int(n) != written.Len() || !Equal(MustParse(written.String()), want) {
			t.Fatalf("%s came back as %s", text, written.String())
		}
	}
}

func TestFoldedValuesCostNothing(t *testing.T) {
	text := `{"x":[` + strings.Repeat(`0,"\n",{"a":[]},`, 200_000) + `0]}`
	var admitted int
	allocations := testing.AllocsPerRun(1, func() {
		_, _ = ParseFolded(text, func(c *Cursor) bool { return c.Name(0) == "x" }, func(n int) error { admitted = n; return nil })
	})
	if admitted != 2 || allocations > 20 {
		t.Errorf("%d values in %v allocations", admitted, allocations)
	}
	never := func(*Cursor) bool { return false }
	if _, err := ParseFolded(text, never, admitAll); err == nil {
		t.Error("a tree past the limit was built")
	}
	full := errors.New("full")
	if _, err := ParseFolded("[0]", never, func(int) error { return full }); !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}

func TestFollowed(t *testing.T) {
	long := strings.Repeat("é\xed\xa0\x80\n", pieceBytes)
	for text, want := range map[string]*Value{`[ ]`: NewStrings(long), `["a" ]`: NewStrings("a", long), `"a"`: NewString("a" + long)} {
		folded, _ := ParseFolded(text, func(*Cursor) bool { return true }, admitAll)
		for _, v := range []*Value{folded, MustParse(text)} {
			if got := MustParse(v.Followed(NewString(long)).Compact()); !Equal(got, want) {
				t.Errorf("%s, folded %t: got %.40s", text, v.Folded, got.Compact())
			}
		}
	}
}

func TestWalk(t *testing.T) {
	var seen []string
	err := Walk(`{"a/":[{"b":1},[1,2]],"skip":[3],"a/":[]}`, func(c *Cursor) bool {
		if small := c.Small(); small != nil {
			seen = append(seen, c.Pointer()+"="+small.Compact())
		}
		return c.Name(0) != "skip"
	})
	const want = `/a~1/0={"b":1} /a~1/0/b=1 /a~1/1/0=1 /a~1/1/1=2 /skip=[3] /a~1=[]`
	if got := strings.Join(seen, " "); err != nil || got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestPlainLengthStopsAtTheFirstByteThatNeedsAnEscape(t *testing.T) {
	for filler := range 256 {
		for last := range 256 {
			for at := 0; at < 18 && !needsEscape[filler]; at += 1 + last%3 {
				text := string(append(bytes.Repeat([]byte{byte(filler)}, at), byte(last), 'a', '"', 0, '\\'))
				want := slices.IndexFunc([]byte(text), func(c byte) bool { return needsEscape[c] })
				if got := plainLength(text); got != want {
					t.Fatalf("%q: got %d, want %d", text, got, want)
				}
			}
		}
	}
}

package passes

import "testing"

func TestContinuation(t *testing.T) {
	for _, c := range [][3]string{
		{"", " Hello.", " Hello."},
		{"So ", "So it is.", "it is."},
		{"One. Two.", "Two.\nOne.", ""},
		{"One. ", "Two. One.", "Two. One."},
		{"I will query 42.", "2.", "\n\n2."},
		{"好的。我查一下。", "好的。查不到。", "\n\n查不到。"},
	} {
		if got := continuation(c[0], c[1]); got != c[2] {
			t.Errorf("%q and then %q: got %q, want %q", c[0], c[1], got, c[2])
		}
	}
}

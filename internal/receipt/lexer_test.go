package receipt

import "testing"

func TestTheTokensPartInAValueIsFound(t *testing.T) {
	const none = "no piece"
	for _, c := range []struct{ before, token, want string }{
		{`{"a`, `":"b`, `"b`}, {`{"a`, `":`, none}, {`{"a":`, ` "`, `"`}, {`{"a":`, ` [{`, `[`},
		{`{"a":`, ` the`, none}, {`{"a":`, ` tr`, `tr`}, {`{"a":`, `null}`, `null`}, {`{"a":`, "```", none},
		{`["a`, `b","c`, `b"`}, {`["a`, "b\n", none}, {`["a`, `\"b`, `\"b`}, {`["a\`, `x`, none}, {`["\u00`, `e"`, none},
		{`[1`, `2,`, `2`}, {`[1`, `]`, ``}, {`[1`, `st`, none}, {`[[1]`, `,2`, `2`}, {`[[1`, `],2`, ``}, {`[[`, `],2`, none},
	} {
		l := lexer{mode: beforeValue}
		for _, b := range []byte(c.before) {
			l, _ = l.step(b)
		}
		got := none
		if p, ok := l.pieceOf([]byte(c.token)); ok {
			got = c.token[p.from:p.to]
		}
		if got != c.want {
			t.Errorf("%s then %q: got %q, want %q", c.before, c.token, got, c.want)
		}
	}
}

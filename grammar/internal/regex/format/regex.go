package format

import (
	"fmt"
	"strings"

	"logitgate/grammar/internal/regex/regular"
)

// maxGroupDepth is how deep groups nest in a generated regex. A regular language has to stop somewhere.
const maxGroupDepth = 4

const (
	regexSet       = `\\[dDsSwW]`
	regexEscape    = `\\[\^$\\.*+?()[\]{}|/fnrtv]|\\x` + hex + hex
	regexLiteral   = `[^\^$\\.*+?()[\]{}|]`
	regexAssertion = `\^|\$|\\[bB]`
)

// regex returns patterns that ECMA-262, with or without the u flag, Python and RE2 all take. RE2 has no lookaround or
// backreference, and allows nested counts a product of 1,000: so only an outermost group is counted, up to 9 times,
// and what is inside it up to 99.
func regex(s *regular.Store) *regular.Expr {
	atom := read(s, regexLiteral+`|\.|`+regexSet+`|`+regexEscape+`|`+regexClass())
	// body is a pattern with these groups in it, and counts of so many digits on its atoms and on its groups.
	body := func(group *regular.Expr, atomDigits, groupDigits int) *regular.Expr {
		return s.Repeat(s.Or(
			read(s, `\||`+regexAssertion),
			s.Concat(atom, read(s, quantifier(atomDigits))),
			s.Concat(group, read(s, quantifier(groupDigits))),
		), 0, regular.Unbounded)
	}
	group := s.Nothing() // built from the innermost outward
	for range maxGroupDepth {
		group = s.Concat(read(s, `\((\?:)?`), body(group, 2, 0), s.Literal(")"))
	}
	return body(group, 3, 1)
}

// regexClass returns the pattern for a bracketed class. Its ranges lie within the digits or the letters of one case.
func regexClass() string {
	const char = `[^\\[\]\^\-]`
	items := []string{char, regexSet, regexEscape, `\\-`}
	for _, run := range []string{"09", "AZ", "az"} {
		for lo := run[0]; lo <= run[1]; lo++ {
			items = append(items, fmt.Sprintf("%[1]c-[%[1]c-%[2]c]", lo, run[1]))
		}
	}
	item := `(` + strings.Join(items, "|") + `)`
	return `\[\^?(-|-?` + item + `(` + item + `|\^)*-?)\]`
}

// quantifier returns the pattern for an optional quantifier whose counts have at most so many digits.
func quantifier(digits int) string {
	if digits == 0 {
		return `([*+?]\??)?`
	}
	counts := []string{fmt.Sprintf(`(0|[1-9]\d{0,%d}),?`, digits-1)}
	for d := range 10 {
		counts = append(counts, fmt.Sprintf(`%[1]d,[%[1]d-9]`, d))
		// Bounds of two digits are in order if their first digits are.
		if digits > 1 && 0 < d && d < 9 {
			counts = append(counts, fmt.Sprintf(`%[1]d\d,[%[2]d-9]\d|%[1]d0,%[1]d\d`, d, d+1))
		}
	}
	if digits > 1 {
		counts = append(counts, `\d,[1-9]\d`)
	}
	if digits > 2 {
		counts = append(counts, `[1-9]?\d,[1-9]\d\d`)
	}
	return `(([*+?]|\{(` + strings.Join(counts, "|") + `)\})\??)?`
}

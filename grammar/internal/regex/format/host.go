package format

import (
	"fmt"
	"strings"

	"logitgate/grammar/internal/regex/regular"
)

// The limits of RFC 1035 and RFC 5321, in bytes.
const (
	maxHostname  = 253
	maxEmail     = 254
	maxLocalPart = 64
)

const (
	octet = `(\d|[1-9]\d|1\d\d|2[0-4]\d|25[0-5])`
	ipv4  = octet + `(\.` + octet + `){3}`

	alnum = `[A-Za-z0-9]`
	ldh   = `[A-Za-z0-9-]` // a letter, a digit or a hyphen

	// Hyphens in both the third and fourth place mark Punycode, whose validity is not regular.
	thirdAndFourth = `(` + alnum + ldh + `|-` + alnum + `)`
	label          = alnum + `(` + ldh + `{0,2}` + alnum + `|` + ldh + thirdAndFourth + ldh + `{0,58}` + alnum + `)?`
	hostname       = label + `(\.` + label + `)*`
	anyHostname    = alnum + `[A-Za-z0-9.-]*`

	// These labels are in scripts to which IDNA attaches no rules of context or direction: Latin, Greek, Cyrillic, and
	// kana, Han and Hangul. They are short and few, so that their Punycode keeps to the limits.
	idnLabel = `([a-z0-9ß-öø-ÿ]{1,15}|[a-z0-9ß-öø-ÿ]{3,7}-[a-z0-9ß-öø-ÿ]{1,7}|[ά-ώ]{1,15}|[а-џ]{1,15}|` +
		`[\u3041-\u3096\u30A1-\u30FA\u30FC\u4E00-\u9FA5\uAC00-\uD7A3]{1,10})`
	idnHostname    = idnLabel + `(\.` + idnLabel + `){0,2}(\.[a-z]{2,24})?`
	anyIDNHostname = `[A-Za-z0-9.\-\u0080-\u{10FFFF}]+`

	atext    = `A-Za-z0-9!#$%&'*+\-/=?^_\x60{|}~`
	quoted   = `"[ !#-\[\]-~]{1,62}"`
	anyEmail = `[^]+@[^]+`
)

// ipv6 is the grammar of RFC 3986, section 3.2.2.
var ipv6 = func() string {
	const group = hex + `{1,4}`
	const lastTwo = `(` + group + `:` + group + `|` + ipv4 + `)`
	forms := []string{`(` + group + `:){6}` + lastTwo}
	for after := range 8 { // how many groups follow the "::"
		form := "::"
		if after < 7 {
			form = fmt.Sprintf(`(%[1]s(:%[1]s){0,%[2]d})?::`, group, 6-after)
		}
		if after == 1 {
			form += group
		} else if after > 1 {
			form += fmt.Sprintf(`(%s:){%d}%s`, group, after-2, lastTwo)
		}
		forms = append(forms, form)
	}
	return `(` + strings.Join(forms, "|") + `)`
}()

// email leaves out address literals such as a@[192.0.2.1], so that it treats all letters alike, and all digits.
func email(s *regular.Store) *regular.Expr {
	local := s.Or(dotAtom(s, `[`+atext+`]`, maxLocalPart), read(s, quoted))
	return s.Concat(local, read(s, `@`+hostname))
}

func idnEmail(s *regular.Store) *regular.Expr {
	const maxCharBytes = 3
	local := dotAtom(s, `[`+atext+`\u00A1-\u1FFF\u3041-\uD7A3]`, maxLocalPart/maxCharBytes)
	return s.Or(email(s), s.Concat(local, read(s, `@`+idnHostname)))
}

// dotAtom returns the runs of a class with single dots between them, up to a length. Each length is built on the two
// before it, which keeps the expression plain where an intersection would not.
func dotAtom(s *regular.Store, class string, maxLength int) *regular.Expr {
	char, dot := read(s, class), s.Literal(".")
	shorter, atom := s.Nothing(), char
	for range maxLength - 1 {
		shorter, atom = atom, s.Concat(char, s.Or(s.Empty(), atom, s.Concat(dot, shorter)))
	}
	return atom
}

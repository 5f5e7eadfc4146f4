package cfg

import (
	"strings"
	"sync"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/jsonvalue"
)

// This file has what the lexer must know of a grammar that stands inside a quoted string.

// Escapes returns those that JSON needs in a string, which Python reads alike. All are of ASCII characters, and begin
// with a backslash.
var Escapes = sync.OnceValue(func() map[rune]string {
	all := map[rune]string{'"': `\"`, '\\': `\\`}
	for c := range ' ' {
		all[c] = strings.Trim(string(jsonvalue.AppendQuoted(nil, string(c))), `"`)
	}
	return all
})

// A Filter keeps markup out of a string that has no escapes.
type Filter struct {
	Text    *regular.Expr   // the strings with no markup; it is proved
	Openers []regular.Range // the characters with which markup begins. Any other leads from Text back to it.
}

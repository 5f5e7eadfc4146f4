package jsonvalue

import "strings"

// MostValues returns a bound on the values that Parse makes of a text, far more quickly than Parse could. Every value
// but the root follows a comma or an opening bracket.
func MostValues(text string) int {
	return min(1+strings.Count(text, ",")+strings.Count(text, "[")+strings.Count(text, "{"), MaxValues)
}

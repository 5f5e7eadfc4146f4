package jsonvalue

import "strings"

// MostValues returns a bound on the values that Parse makes of a text, far more quickly than Parse could. Every value
// but the root follows a comma or an opening bracket.
func MostValues(text string) int {
	return min(1+Separators(text), MaxValues)
}

// Separators counts the commas and opening brackets in a text or a part of one. It counts those in strings too, which
// may hold JSON of their own.
func Separators(text string) int {
	return strings.Count(text, ",") + strings.Count(text, "[") + strings.Count(text, "{")
}

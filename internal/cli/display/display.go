// Package display prepares text for people to read in a terminal. A file's name, a schema's keys and a server's
// message come from outside, and must not be able to steer the terminal or forge a line.
package display

import (
	"fmt"
	"strings"
	"unicode"
)

// IsUnsafe reports whether a character could steer a terminal, break a line or reorder the text around it.
func IsUnsafe(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Escape writes each unsafe character as \uXXXX, which leaves one line of JSON with the same meaning.
func Escape(text string) string {
	var escaped strings.Builder
	for _, r := range text {
		if IsUnsafe(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// Printable puts the replacement character in place of each unsafe one.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if IsUnsafe(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Count returns "1 file" or "2 files".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Package textfile takes off the byte-order mark that editors on Windows put at the start of a text.
package textfile

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns the content of a file without its byte-order mark, and as UTF-8 if the mark says UTF-16.
// It leaves invalid UTF-8 as it is, for the caller to refuse. Call it once, where the file is read.
func Decode(content []byte) []byte {
	// The decoders replace what they cannot read, so there is no error.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return text
}

// TrimMark is for a text that a caller read from a file and sent through an API. It copies nothing.
func TrimMark(text string) string { return strings.TrimPrefix(text, "\ufeff") }

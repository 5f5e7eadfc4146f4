// Package redact words a message for a log, where the users' text does not belong.
//
// A format is written by a programmer, so it is safe. Its arguments can come from a prompt or an output, so they are
// left out unless they are counts, or are marked as safe:
//
//	Sprintf("%d keys, of which %q is unknown", 3, key)   // 3 keys, of which … is unknown
package redact

import (
	"fmt"
	"io"
	"strings"
)

// Safe is a text that holds nothing of a prompt or an output.
type Safe string

// A Redactor has a form that is safe for a log.
type Redactor interface{ Redacted() string }

// Sprintf is fmt.Sprintf, with an ellipsis for each argument that is not an integer, Safe or a Redactor.
func Sprintf(format string, args ...any) string {
	kept := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case int, int64, Safe:
			kept[i] = arg
		case Redactor:
			kept[i] = Safe(arg.Redacted())
		default:
			kept[i] = ellipsis{}
		}
	}
	return fmt.Sprintf(format, kept...)
}

// An ellipsis prints the same under any verb.
type ellipsis struct{}

func (ellipsis) Format(to fmt.State, _ rune) { _, _ = io.WriteString(to, "…") }

// Pointer returns a JSON pointer, or a URL's path, with * for each step that is not known. A key is a user's text
// unless a schema or an API has named it. The steps are asked about as the pointer spells them.
func Pointer(pointer string, isKnown func(step string) bool) string {
	steps := strings.Split(pointer, "/")
	for i, step := range steps {
		if step != "" && !isKnown(step) {
			steps[i] = "*"
		}
	}
	return strings.Join(steps, "/")
}

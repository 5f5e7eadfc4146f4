package neutral

import (
	"cmp"
	"log/slog"

	"logitgate/internal/rules/validate"
)

// maxLogged is the most bytes of one attribute, since a client chooses the names.
const maxLogged = 300

// A Diagnosis is what a log says of a failure. It holds names from schemas and policies, and nothing of a prompt or
// an output. Any field may be empty.
type Diagnosis struct {
	Tool, Schema string // whose value or spec it was
	Rule         string
	Pointer      string // into that value or spec
	Cause        string
}

// Attrs returns the fields that are not empty.
func (d Diagnosis) Attrs() []slog.Attr {
	var attrs []slog.Attr
	for _, field := range [][2]string{
		{"tool", d.Tool}, {"schema", d.Schema}, {"rule", d.Rule}, {"pointer", d.Pointer}, {"cause", d.Cause},
	} {
		if key, value := field[0], field[1]; value != "" {
			attrs = append(attrs, LogName(key, value))
		}
	}
	return attrs
}

// LogName returns an attribute whose value is held to the length of a name.
func LogName(key, name string) slog.Attr { return slog.String(key, validate.Shorten(name, maxLogged)) }

// SchemaLabel returns what a log calls an answer's schema.
func SchemaLabel(answer *Answer) string { return cmp.Or(answer.Name, "(unnamed)") }

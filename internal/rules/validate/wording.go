package validate

import (
	"fmt"
	"slices"
	"strings"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// maxListed is how many keys or values a message names. The model has the schema for the rest.
const maxListed = 20

var formatExamples = map[string]string{
	"date":      ", as in 2025-01-31",
	"time":      ", as in 09:30:00Z",
	"date-time": ", as in 2025-01-31T09:30:00Z",
	"duration":  ", as in P1DT12H",
}

// These types put off wording a part of a message until it is shown.
type (
	typeNames  schema.Types
	kindName   jsonvalue.Kind
	enumValues []*jsonvalue.Value
	keyNames   shape
	findings   []*finding
)

func (types typeNames) String() string {
	var names []string
	for bit, name := range []string{"null", "a boolean", "an integer", "a number", "a string", "an array", "an object"} {
		if types>>bit&1 != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

func (kind kindName) String() string { return jsonvalue.Kind(kind).String() }

// Redacted implements redact.Redactor.
func (types typeNames) Redacted() string { return types.String() }

// Redacted implements redact.Redactor.
func (kind kindName) Redacted() string { return kind.String() }

func (enum enumValues) String() string {
	switch len(enum) {
	case 0:
		return "no value at all"
	case 1:
		return enum[0].Compact()
	}
	var spelled []string
	for _, v := range enum[:min(len(enum), maxListed+1)] {
		spelled = append(spelled, v.Compact())
	}
	return "one of " + list(spelled)
}

func (in keyNames) String() string {
	var names []string
	for key := range shape(in).keys() {
		if quoted := fmt.Sprintf("%q", key); len(names) <= maxListed && !slices.Contains(names, quoted) {
			names = append(names, quoted)
		}
	}
	if names == nil {
		return ""
	}
	return "; the declared keys are " + list(names)
}

func (faults findings) String() string {
	var text string
	for i, f := range faults {
		text += fmt.Sprintf("; (%d) %s", i+1, f.problem())
	}
	return text
}

// list joins the first maxListed items.
func list(items []string) string {
	if len(items) > maxListed {
		items = append(items[:maxListed], "…")
	}
	return strings.Join(items, ", ")
}

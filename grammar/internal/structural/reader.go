package structural

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"logitgate/grammar/internal/cfg"
	"logitgate/internal/jsonvalue"
	"logitgate/internal/schema"
)

const (
	// maxSize is the longest spec, in bytes: as for a schema.
	maxSize = schema.MaxSize
	// maxText bounds one literal, pattern or grammar, since each character becomes an expression.
	maxText = 1 << 20
	// maxNotes keeps a reply readable when each of many tools has the same slip.
	maxNotes = 50
)

// A Reader reads the parts of a JSON spec. It keeps its first error, after which its results mean nothing.
// Its methods read nil, which stands for an absent member, as the zero value.
type Reader struct {
	Notes []schema.Note
	err   *cfg.Error
	nodes int
}

// Err returns the first error, which is a *cfg.Error.
func (r *Reader) Err() error {
	if r.err == nil {
		return nil
	}
	return r.err
}

// Fail records an error.
func (r *Reader) Fail(cause schema.Cause, at *jsonvalue.Value, format string, args ...any) {
	if r.err == nil {
		r.err = &cfg.Error{Place: place(at), Cause: cause, Message: fmt.Sprintf(format, args...)}
	}
}

func place(at *jsonvalue.Value) cfg.Place {
	if at == nil {
		return cfg.Place{}
	}
	return cfg.Place{Pointer: at.Pointer()}
}

func (r *Reader) note(pointer, message string) {
	if len(r.Notes) < maxNotes {
		r.Notes = append(r.Notes, schema.Note{Pointer: pointer, Message: message})
	} else if len(r.Notes) == maxNotes {
		r.Notes = append(r.Notes, schema.Note{Message: "further notes are left out"})
	}
}

// Document parses the text of a spec.
func (r *Reader) Document(text string) *jsonvalue.Value {
	if len(text) > maxSize {
		r.Fail(schema.TooLarge, nil, "the spec has %d bytes; the limit is %d", len(text), maxSize)
		return nil
	}
	v, err := jsonvalue.Parse(text)
	if syntax, ok := errors.AsType[*jsonvalue.Error](err); ok {
		r.err = &cfg.Error{Place: cfg.Place{Line: syntax.Line, Column: syntax.Column}, Cause: schema.Malformed, Message: syntax.Message}
		if syntax.TooLarge {
			r.err.Cause = schema.TooLarge
		}
		return nil
	}
	return v
}

// Get returns an object's member, or nil if it is absent or null.
func Get(object *jsonvalue.Value, name string) *jsonvalue.Value {
	if object != nil {
		if v := object.Get(name); v != nil && v.Kind != jsonvalue.Null {
			return v
		}
	}
	return nil
}

// Need returns a member that must be there.
func (r *Reader) Need(object *jsonvalue.Value, name string) *jsonvalue.Value {
	v := Get(object, name)
	if v == nil && r.Is(object, jsonvalue.Object) {
		r.Fail(schema.Malformed, object, "%q is missing", name)
	}
	return v
}

// Is reports whether v is present and of the given kind. Any other kind is an error.
func (r *Reader) Is(v *jsonvalue.Value, kind jsonvalue.Kind) bool {
	if v != nil && v.Kind != kind {
		r.Fail(schema.Malformed, v, "expected %s, found %s", kind, v.Kind)
	}
	return v != nil && r.err == nil
}

// Object returns v, which must be an object with no members but the named and null ones.
func (r *Reader) Object(v *jsonvalue.Value, names ...string) *jsonvalue.Value {
	if !r.Is(v, jsonvalue.Object) {
		return nil
	}
	for _, m := range v.Members {
		if m.Value.Kind != jsonvalue.Null && !slices.Contains(names, m.Name) {
			r.Fail(schema.Unsupported, m.Value, "unknown member %.80q; the known ones are %s", m.Name, strings.Join(names, ", "))
			return nil
		}
	}
	return v
}

// Items reads an array.
func (r *Reader) Items(v *jsonvalue.Value) []*jsonvalue.Value {
	if !r.Is(v, jsonvalue.Array) {
		return nil
	}
	return v.Items
}

// String reads a string.
func (r *Reader) String(v *jsonvalue.Value) string {
	switch {
	case !r.Is(v, jsonvalue.String):
	case len(v.Text) > maxText:
		r.Fail(schema.TooLarge, v, "the string has %d bytes; the limit is %d", len(v.Text), maxText)
	case !utf8.ValidString(v.Text):
		r.Fail(schema.Malformed, v, "the string has a lone surrogate")
	default:
		return v.Text
	}
	return ""
}

// Word reads one of some strings. The first is the default.
func (r *Reader) Word(v *jsonvalue.Value, words ...string) string {
	if v == nil {
		return words[0]
	}
	word := r.String(v)
	if !slices.Contains(words, word) {
		r.Fail(schema.Unsupported, v, "%.80q is not one of %s", word, strings.Join(words, ", "))
	}
	return word
}

// Bool reads a boolean.
func (r *Reader) Bool(v *jsonvalue.Value, absent bool) bool {
	if v == nil {
		return absent
	} else if v.Kind != jsonvalue.True && v.Kind != jsonvalue.False {
		r.Fail(schema.Malformed, v, "expected a boolean, found %s", v.Kind)
	}
	return v.Kind == jsonvalue.True
}

// Int reads a 32-bit integer that is at least least.
func (r *Reader) Int(v *jsonvalue.Value, least int) int {
	if !r.Is(v, jsonvalue.Number) {
		return 0
	}
	n, err := strconv.ParseInt(v.Text, 10, 32)
	if err != nil || int(n) < least {
		r.Fail(schema.Malformed, v, "expected an integer from %d to %d", least, cfg.Unbounded)
	}
	return int(n)
}

// Schema reads a JSON Schema that stands at the given place. Its references are relative to itself.
func (r *Reader) Schema(v, at *jsonvalue.Value) *Schema {
	if v == nil || r.err != nil {
		return nil
	}
	s := &Schema{text: string(jsonvalue.AppendCompact(nil, v)), pointer: at.Pointer()}
	document, err := parseSchema(s.text)
	if refusal, ok := errors.AsType[*schema.Error](err); ok {
		r.err = &cfg.Error{Place: cfg.Place{Pointer: s.pointer + refusal.Pointer}, Cause: refusal.Cause, Message: refusal.Message}
		return nil
	}
	for _, note := range document.Notes {
		r.note(s.pointer+note.Pointer, note.Message)
	}
	s.Document = document
	return s
}

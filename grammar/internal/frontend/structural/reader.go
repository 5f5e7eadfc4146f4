package structural

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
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
	err   *refusal.Error
	meter *work.Compile
	nodes int // read so far, triggers included
}

// NewReader returns a reader whose work the meter counts.
func NewReader(meter *work.Compile) Reader { return Reader{meter: meter} }

// Err returns the first error, which is a *refusal.Error.
func (r *Reader) Err() error {
	if r.err == nil {
		return nil
	}
	return r.err
}

// Fail records an error at a value, unless there is one already.
func (r *Reader) Fail(cause refusal.Cause, at *jsonvalue.Value, format string, args ...any) {
	if r.err == nil {
		r.err = refusal.New(cause, placeOf(at), format, args...)
	}
}

// Refuse records an error that another reader has made, unless there is one already.
func (r *Reader) Refuse(err *refusal.Error) {
	if r.err == nil {
		r.err = err
	}
}

func placeOf(at *jsonvalue.Value) refusal.Place {
	if at == nil {
		return refusal.Place{}
	}
	return refusal.At(at.Pointer())
}

// Note records something that the spec's author should know.
func (r *Reader) Note(pointer, message string) {
	if len(r.Notes) < maxNotes {
		r.Notes = append(r.Notes, schema.Note{Pointer: pointer, Message: message})
	} else if len(r.Notes) == maxNotes {
		r.Notes = append(r.Notes, schema.Note{Message: "further notes are left out"})
	}
}

// Document parses the text of a spec.
func (r *Reader) Document(text string) *jsonvalue.Value {
	cfg.ChargeJSON(r.meter, text)
	if len(text) > maxSize {
		r.Fail(refusal.TooLarge, nil, "the spec has %d bytes; the limit is %d", len(text), maxSize)
		return nil
	}
	v, err := jsonvalue.Parse(text)
	if why, ok := errors.AsType[*refusal.Error](err); ok {
		r.err = why
		return nil
	}
	return v
}

// Need returns a member that must be there.
func (r *Reader) Need(object *jsonvalue.Value, name string) *jsonvalue.Value {
	v := object.At(name)
	if v == nil && r.Is(object, jsonvalue.Object) {
		r.Fail(refusal.Malformed, object, "%q is missing", name)
	}
	return v
}

// Is reports whether v is present and of the given kind. Any other kind is an error.
func (r *Reader) Is(v *jsonvalue.Value, kind jsonvalue.Kind) bool {
	if v != nil && v.Kind != kind {
		r.Fail(refusal.Malformed, v, "expected %s, found %s", kind, v.Kind)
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
			r.Fail(refusal.Unsupported, m.Value, "unknown member %.80q; the known ones are %s", m.Name, strings.Join(names, ", "))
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
		r.Fail(refusal.TooLarge, v, "the string has %d bytes; the limit is %d", len(v.Text), maxText)
	case !utf8.ValidString(v.Text):
		r.Fail(refusal.Malformed, v, "the string has a lone surrogate")
	default:
		return v.Text
	}
	return ""
}

// Word reads a string that must be one of words. If v is absent, it returns the first of them.
func (r *Reader) Word(v *jsonvalue.Value, words ...string) string {
	if v == nil {
		return words[0]
	}
	word := r.String(v)
	if !slices.Contains(words, word) {
		r.Fail(refusal.Unsupported, v, "%.80q is not one of %s", word, strings.Join(words, ", "))
	}
	return word
}

// Bool reads a boolean, or returns absent if there is none.
func (r *Reader) Bool(v *jsonvalue.Value, absent bool) bool {
	if v == nil {
		return absent
	}
	if v.Kind != jsonvalue.True && v.Kind != jsonvalue.False {
		r.Fail(refusal.Malformed, v, "expected a boolean, found %s", v.Kind)
	}
	return v.Kind == jsonvalue.True
}

// Int reads a 32-bit integer that is no less than least.
func (r *Reader) Int(v *jsonvalue.Value, least int) int {
	if !r.Is(v, jsonvalue.Number) {
		return 0
	}
	n, err := strconv.ParseInt(v.Text, 10, 32)
	if err != nil || int(n) < least {
		r.Fail(refusal.Malformed, v, "expected an integer from %d to %d", least, cfg.Unbounded)
	}
	return int(n)
}

// Schema reads the JSON Schema v, whose errors and notes point below at. Its references are relative to itself.
func (r *Reader) Schema(v, at *jsonvalue.Value) *Schema {
	if v == nil || r.err != nil {
		return nil
	}
	s := &Schema{text: string(jsonvalue.AppendCompact(nil, v)), pointer: at.Pointer()}
	r.meter.Spend(len(s.pointer) / 16)
	cfg.ChargeJSON(r.meter, s.text)
	document, err := parseSchema(s.text)
	if why, ok := errors.AsType[*refusal.Error](err); ok {
		r.err = refusal.New(why.Cause, refusal.At(s.pointer+why.Pointer), "%s", why.Message)
		return nil
	}
	for _, note := range document.Notes {
		r.Note(s.pointer+note.Pointer, note.Message)
	}
	s.Document = document
	return s
}

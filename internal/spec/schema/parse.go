package schema

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

const (
	// MaxSize is the longest schema text, in bytes. The largest schemas met in practice have about 1 MB.
	MaxSize = 16 << 20
	// MaxSchemas bounds the distinct subschemas in use, which keeps a Document under about 100 MB.
	MaxSchemas = 250_000
	// maxNotes keeps a reply readable when a generator repeats one slip throughout a schema.
	maxNotes = 50
)

// A Document is a parsed schema. It is immutable, and keeps its text alive.
type Document struct {
	Root  *Schema
	Count int // of distinct schemas
	Notes []Note
	// Digest covers all that the schemas' fields hold, property order included. Annotations, spacing, the
	// order of keywords, the names of definitions and definitions not in use leave it unchanged.
	Digest [32]byte
}

// A Note tells of something in the text that does not have the effect that its author may expect.
type Note struct{ Pointer, Message string }

// Parse reads a schema from JSON text, perhaps inside an API's wrapper. It reads only the subschemas
// that the root reaches, and fetches nothing. References may form any cycle, even {"$ref": "#"}.
// A root that would constrain nothing by mistake is refused. Its errors are of type *refusal.Error.
func Parse(text string) (*Document, error) { return parse(text, false) }

// ParseLiterally is Parse with JSON Schema's own reading of such a root, which then gets only a note.
func ParseLiterally(text string) (*Document, error) { return parse(text, true) }

func parse(text string, literal bool) (*Document, error) {
	if len(text) > MaxSize {
		return nil, &refusal.Error{Cause: refusal.TooLarge, Message: fmt.Sprintf("the schema has %d bytes; the limit is %d", len(text), MaxSize)}
	}
	value, err := jsonvalue.Parse(text)
	if err != nil {
		cause := refusal.Malformed
		if why, ok := errors.AsType[*refusal.Error](err); ok {
			cause = why.Cause
		}
		return nil, &refusal.Error{Cause: cause, Message: err.Error()}
	}
	r := reader{literal: literal, interner: interner{encoded: make([]byte, 0, 64+len(text)/4)}}
	root := r.document(r.unwrap(value))
	if r.err != nil {
		return nil, r.err
	}
	return &Document{Root: root, Count: r.count, Notes: r.notes, Digest: sha256.Sum256(r.encoded)}, nil
}

// A reader reads one document. It keeps its first error, after which its results mean nothing.
type reader struct {
	resolver
	interner

	literal     bool // see ParseLiterally
	err         *refusal.Error
	notes       []Note
	noted       []*jsonvalue.Value
	suggestions map[string]string // for the unknown keywords met so far

	read             map[*jsonvalue.Value]*Schema
	contains2019     *jsonvalue.Value // a contains that evaluates no items, unlike that of a Schema
	unevaluatedItems bool
	draft3           bool // is declared, and read as draft 4
}

func (r *reader) fail(cause refusal.Cause, at *jsonvalue.Value, format string, args ...any) {
	if r.err == nil {
		r.err = &refusal.Error{Cause: cause, Place: refusal.At(at.Pointer()), Message: fmt.Sprintf(format, args...)}
	}
}

// note adds a note, unless that place has one.
func (r *reader) note(at *jsonvalue.Value, format string, args ...any) {
	switch {
	case len(r.notes) > maxNotes || slices.Contains(r.noted, at):
	case len(r.notes) == maxNotes:
		r.notes = append(r.notes, Note{Message: "further notes are left out"})
	default:
		r.notes = append(r.notes, Note{Pointer: at.Pointer(), Message: fmt.Sprintf(format, args...)})
		r.noted = append(r.noted, at)
	}
}

// is reports whether v is present and of the given kind. Any other kind is an error.
func (r *reader) is(v *jsonvalue.Value, kind jsonvalue.Kind) bool {
	if v == nil {
		return false
	}
	if v.Kind != kind {
		r.fail(refusal.Malformed, v, "expected %s, found %s", kind, v.Kind)
		return false
	}
	if v.Repeats {
		r.note(v, "a name appears twice in this object; only its last value counts")
	}
	return true
}

func (r *reader) document(value *jsonvalue.Value) *Schema {
	r.top = r.newResource(value, nil)
	root := r.schema(value, r.top)
	// Targets wait in a queue, so that a long chain of references needs no deep stack.
	var targets []*Schema
	for i := 0; i < len(r.targets) && r.err == nil; i++ {
		targets = append(targets, r.schema(r.targets[i], r.resourceOf(r.targets[i])))
	}
	r.checkRoot(value)
	if r.contains2019 != nil && r.unevaluatedItems {
		r.fail(refusal.Unsupported, r.contains2019, "contains together with unevaluatedItems needs draft 2020-12")
	}
	if r.err != nil {
		return nil
	}
	for _, link := range r.links {
		link.from.Ref = targets[link.target]
	}
	if !r.literal && !r.apart {
		root = r.impliedObject(root, value)
	}
	r.putSchema(root)
	r.putSchemas(targets)
	return root
}

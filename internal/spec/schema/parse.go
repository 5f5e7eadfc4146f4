package schema

import (
	"crypto/sha256"
	"errors"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

const (
	// MaxSize is the longest schema text, in bytes. The largest schemas met in practice have about 1 MB.
	MaxSize = 16 << 20
	// MaxSchemas bounds the distinct subschemas in use, which keeps a Document under about 100 MB.
	MaxSchemas = 250_000
)

// A Document is a parsed schema. It is immutable, and keeps its text alive.
type Document struct {
	Root  *Schema
	Count int // of distinct schemas
	Size  int // of its text
	Notes []Note
	// Digest covers all that the schemas' fields hold, property order included. Annotations, spacing, the
	// order of keywords, the names of definitions and definitions not in use leave it unchanged.
	Digest [32]byte
}

// Parse reads a schema from JSON text, perhaps inside an API's wrapper. It reads only the subschemas
// that the root reaches, and fetches nothing. References may form any cycle, even {"$ref": "#"}.
// A root that would constrain nothing by mistake is refused. Its errors are of type *refusal.Error.
func Parse(text string) (*Document, error) { return parse(text, false) }

// ParseLiterally is Parse with JSON Schema's own reading of such a root, which then gets only a note.
func ParseLiterally(text string) (*Document, error) { return parse(text, true) }

func parse(text string, literal bool) (*Document, error) {
	if len(text) > MaxSize {
		return nil, refusal.New(refusal.TooLarge, refusal.Place{}, "the schema has %d bytes; the limit is %d", len(text), MaxSize)
	}
	value, err := jsonvalue.Parse(text)
	if err != nil {
		// The line and column go into the message, since the place of a schema's refusal is a pointer.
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
	return &Document{Root: root, Count: r.count, Size: len(text), Notes: r.notes, Digest: sha256.Sum256(r.encoded)}, nil
}

// A reader reads one document. It keeps its first error, after which its results mean nothing.
type reader struct {
	resolver
	interner

	literal     bool   // see ParseLiterally
	open        Opener // nil unless references may lead to other files
	err         *refusal.Error
	errAt       *jsonvalue.Value
	notes       []Note
	noted       []*jsonvalue.Value // what the notes are about
	suggestions map[string]string  // for the unknown keywords met so far

	read             map[*jsonvalue.Value]*Schema // so that the target of a reference is not read twice
	contains2019     *jsonvalue.Value             // a contains that evaluates no items, unlike that of a Schema
	unevaluatedItems bool                         // is used anywhere
	draft3           bool                         // is declared, and read as draft 4
}

func (r *reader) fail(cause refusal.Cause, at *jsonvalue.Value, format string, args ...any) {
	if r.err == nil {
		r.err = refusal.New(cause, refusal.At(at.Pointer()), format, args...)
		r.errAt = at
	}
}

// expect reports whether v is present and of the given kind. Any other kind is an error.
func (r *reader) expect(v *jsonvalue.Value, kind jsonvalue.Kind) bool {
	if v == nil {
		return false
	}
	if v.Kind != kind {
		r.fail(refusal.Malformed, v, "expected %s, found %s", kind, v.Kind)
		return false
	}
	r.noteRepeats(v)
	return true
}

func (r *reader) noteRepeats(v *jsonvalue.Value) {
	if v.Repeats {
		r.note(v, "a name appears twice in this object; only its last value counts")
	}
}

// document reads a root schema and all that it refers to.
func (r *reader) document(value *jsonvalue.Value) *Schema {
	r.top = r.newResource(value, nil)
	return r.reach(value)
}

// reach reads a schema of the top resource, and all that it refers to.
func (r *reader) reach(value *jsonvalue.Value) *Schema {
	root := r.schema(value, r.resourceOf(value))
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
	// The encodings so far name a reference's target by number. The digest must also say what each number stands for.
	r.putSchema(root)
	r.putSchemas(targets)
	return root
}

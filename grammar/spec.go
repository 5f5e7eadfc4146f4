package grammar

import (
	"crypto/sha256"
	"errors"
	"fmt"

	"logitgate/internal/schema"
)

// A Kind is a language in which a grammar is written.
type Kind int

// JSONSchema is a JSON Schema of drafts 4 to 2020-12, as JSON or YAML.
const JSONSchema Kind = 1

// An Order says how the keys of an object may be arranged.
type Order int

// The orders. In both, no key comes twice.
const (
	DeclaredOrder Order = iota // declared keys as the schema lists them, then any others
	AnyOrder
)

// Whitespace says which blanks may stand between the tokens of JSON.
type Whitespace int

// The whitespace styles.
const (
	FlexibleWhitespace Whitespace = iota // any, up to 128 in a row
	CompactWhitespace                    // none
	SpacedWhitespace                     // one space after each comma and colon, and no others
)

// Options narrow the JSON that a grammar allows. The zero value is the default.
type Options struct {
	Order         Order
	ClosedObjects bool // an absent additionalProperties means false
	Whitespace    Whitespace
}

// A Spec is the text of a grammar, and how to read it.
type Spec struct {
	Kind    Kind
	Text    string
	Options Options
}

// A Note tells of something in a spec that has no effect, or not the one that its author may expect.
type Note struct {
	Pointer string // a JSON pointer into the spec
	Message string
}

// A Source is a spec that has been read, and not yet compiled.
type Source struct {
	options Options
	schema  *schema.Schema
	digest  [32]byte
	notes   []Note
}

// Parse reads a spec. Its errors are of type *Error.
func Parse(spec Spec) (*Source, error) {
	options := spec.Options
	switch {
	case spec.Kind != JSONSchema:
		return nil, &Error{Cause: Unsupported, Message: fmt.Sprintf("unknown kind of grammar %d", spec.Kind)}
	case options.Order < DeclaredOrder || options.Order > AnyOrder:
		return nil, &Error{Cause: Malformed, Message: fmt.Sprintf("unknown key order %d", options.Order)}
	case options.Whitespace < FlexibleWhitespace || options.Whitespace > SpacedWhitespace:
		return nil, &Error{Cause: Malformed, Message: fmt.Sprintf("unknown whitespace style %d", options.Whitespace)}
	}
	document, err := schema.Parse(spec.Text)
	if err != nil {
		return nil, refusal(err)
	}
	s := &Source{options: options, schema: document.Root}
	for _, note := range document.Notes {
		s.notes = append(s.notes, Note(note))
	}
	settings := []byte{byte(spec.Kind), byte(options.Order), byte(options.Whitespace), 0}
	if options.ClosedObjects {
		settings[3] = 1
	}
	s.digest = sha256.Sum256(append(settings, document.Digest[:]...))
	return s, nil
}

// Digest names the grammar. Specs that differ only in annotations or spacing have the same one.
func (s *Source) Digest() [32]byte { return s.digest }

// Notes returns what the spec's author should know.
func (s *Source) Notes() []Note { return s.notes }

// A Cause is the kind of reason for which a spec was refused.
type Cause int

// The causes.
const (
	Malformed     Cause = iota + 1 // it breaks the rules of its language
	Unsupported                    // it uses something that cannot be enforced
	Unsatisfiable                  // it is proved to allow no output
	TooLarge                       // it is past a limit on size, depth or work
)

func (c Cause) String() string {
	switch c {
	case Malformed:
		return "malformed"
	case Unsupported:
		return "unsupported"
	case Unsatisfiable:
		return "unsatisfiable"
	case TooLarge:
		return "too large"
	}
	return fmt.Sprintf("cause %d", int(c))
}

// An Error is the refusal of a spec.
type Error struct {
	Cause   Cause
	Pointer string // a JSON pointer into the spec; empty for the whole of it
	Message string
}

func (e *Error) Error() string {
	if e.Pointer == "" {
		return fmt.Sprintf("%s: %s", e.Cause, e.Message)
	}
	return fmt.Sprintf("%s at %s: %s", e.Cause, e.Pointer, e.Message)
}

var schemaCauses = map[schema.Cause]Cause{schema.Malformed: Malformed, schema.Unsupported: Unsupported, schema.TooLarge: TooLarge}

func refusal(err error) *Error {
	if e, ok := errors.AsType[*schema.Error](err); ok {
		return &Error{Cause: schemaCauses[e.Cause], Pointer: e.Pointer, Message: e.Message}
	}
	return &Error{Cause: Unsatisfiable, Message: err.Error()}
}

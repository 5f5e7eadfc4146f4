package grammar

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"unicode/utf8"

	"logitgate/grammar/internal/frontend/gbnf"
	"logitgate/grammar/internal/frontend/lark"
	"logitgate/grammar/internal/frontend/simple"
	"logitgate/grammar/internal/frontend/structural"
	"logitgate/grammar/internal/lowered/cfg"
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/store/work"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
	"logitgate/vocab"
)

// A Kind is a language in which a grammar is written.
type Kind int

// The kinds, each with what a spec's text holds.
const (
	JSONSchema    Kind = iota + 1 // a schema of drafts 4 to 2020-12
	Regex                         // a pattern that the whole output matches
	Choice                        // a JSON array of the possible outputs
	GBNF                          // a grammar as llama.cpp and xgrammar take it
	Lark                          // a grammar in a subset of Lark
	StructuralTag                 // a structural tag in xgrammar's JSON format
	Tools                         // a JSON object with tools, a tool choice and a response schema
)

// An Order says how the keys of an object may be arranged.
type Order int

// The orders. In all of them, no key comes twice.
const (
	DeclaredOrder Order = iota + 1 // declared keys as the schema lists them, then any others
	AnyOrder
	LooseOrder // required keys as the schema lists them, and the others anywhere
)

// DefaultOrder is what an Order of zero stands for.
const DefaultOrder = LooseOrder

var orders = map[Order]normal.Order{DeclaredOrder: normal.DeclaredOrder, AnyOrder: normal.AnyOrder, LooseOrder: normal.LooseOrder}

// Whitespace says which blanks may stand between the tokens of JSON.
type Whitespace int

// The whitespace styles.
const (
	FlexibleWhitespace Whitespace = iota // any, up to 128 in a row
	CompactWhitespace                    // none
	SpacedWhitespace                     // one space after each comma and colon, and no others
)

// Options narrow the JSON in a grammar, and put reasoning before it. The zero value is the default.
type Options struct {
	Order Order

	// OpenObjects gives JSON Schema's own reading. By default objects are closed: one that declares a property
	// takes no others unless the schema allows them, and a tuple takes no further items.
	OpenObjects bool
	// ClosedObjects says the default outright. It cannot be set beside OpenObjects.
	ClosedObjects bool

	Whitespace Whitespace
	Think      Think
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
	kind    Kind
	options Options
	schema  *schema.Document // for a JSON Schema
	general cfg.Source       // for every other kind
	digest  [32]byte
	notes   []Note
	work    int64 // of reading it
	size    int64 // of its text
}

// frontEnds has the parser of each kind that lowers to a context-free grammar. A new language gets a line here.
var frontEnds = map[Kind]func(text string, meter *work.Compile) (cfg.Source, error){
	Regex:         simple.ParseRegex,
	Choice:        simple.ParseChoice,
	GBNF:          gbnf.Parse,
	Lark:          lark.Parse,
	StructuralTag: structural.Parse,
	Tools:         toolFormats.Parse,
}

// Parse reads a spec. Its errors are of type *Error.
func Parse(spec Spec) (*Source, error) { return ParseContext(context.Background(), spec) }

// ParseContext is Parse that stops when ctx ends, and then returns ctx's error. See also [CompileTrace].
func ParseContext(ctx context.Context, spec Spec) (*Source, error) {
	o := spec.Options
	o.Order = cmp.Or(o.Order, DefaultOrder)
	if err := o.check(); err != nil {
		return nil, err
	}
	s := &Source{kind: spec.Kind, options: o, size: int64(len(spec.Text))}
	var digest [32]byte
	var notes []schema.Note
	err := counted(ctx, 0, func(meter *work.Compile) (err error) {
		digest, notes, err = s.read(spec.Text, meter)
		s.work = meter.Spent()
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, note := range notes {
		s.notes = append(s.notes, Note{Pointer: note.Pointer, Message: note.Message})
	}
	s.digest = sha256.Sum256(fmt.Appendf(digest[:], "%d %d %t %d %q %q %d",
		spec.Kind, o.Order, o.OpenObjects, o.Whitespace, o.Think.Start, o.Think.End, o.Think.MaxTokens))
	return s, nil
}

// read gives the text to the front end of the source's kind. It returns a digest of the text alone.
func (s *Source) read(text string, meter *work.Compile) (digest [32]byte, notes []schema.Note, err error) {
	if s.kind == JSONSchema {
		parse := schema.Parse
		if s.options.OpenObjects {
			parse = schema.ParseLiterally
		}
		cfg.ChargeJSON(meter, text)
		s.schema, err = parse(text)
		if err != nil {
			return digest, nil, err
		}
		return s.schema.Digest, s.schema.Notes, nil
	}
	parse := frontEnds[s.kind]
	if parse == nil {
		return digest, nil, &refusal.Error{Cause: refusal.Unsupported, Message: fmt.Sprintf("unknown kind of grammar %d", s.kind)}
	}
	s.general, err = parse(text, meter)
	if err != nil {
		return digest, nil, err
	}
	return s.general.Digest(), s.general.Notes(), nil
}

// lower returns the source as a context-free grammar, without its reasoning.
func (s *Source) lower(b *cfg.Builder) (*cfg.Node, error) {
	if s.general != nil {
		return s.general.Lower(b)
	}
	body := cfg.JSON(s.schema, b.Options, refusal.Place{})
	if s.options.Whitespace == FlexibleWhitespace { // an embedded JSON machine takes no blanks around its value
		body = cfg.Sequence(blanks(b, jsonmachine.MaxOuterBlanks), body, blanks(b, jsonmachine.MaxOuterBlanks))
	}
	return body, nil
}

func (o Options) check() *Error {
	var problem string
	switch {
	case o.Order < DeclaredOrder || o.Order > LooseOrder:
		problem = fmt.Sprintf("unknown key order %d", o.Order)
	case o.OpenObjects && o.ClosedObjects:
		problem = "objects cannot be both open and closed"
	case o.Whitespace < FlexibleWhitespace || o.Whitespace > SpacedWhitespace:
		problem = fmt.Sprintf("unknown whitespace style %d", o.Whitespace)
	case o.Think.End == "" && o.Think != Think{}:
		problem = "reasoning needs an end marker"
	case o.Think.MaxTokens < 0:
		problem = "the budget for reasoning is negative"
	case !isMarker(o.Think.Start) || !isMarker(o.Think.End):
		problem = fmt.Sprintf("a marker of reasoning must be UTF-8 of at most %d bytes", maxMarker)
	default:
		return nil
	}
	return &Error{Cause: Malformed, Message: problem}
}

func isMarker(text string) bool { return len(text) <= maxMarker && utf8.ValidString(text) }

func (o Options) json() cfg.JSONOptions {
	return cfg.JSONOptions{
		Order: orders[o.Order], Open: o.OpenObjects,
		Compact: o.Whitespace == CompactWhitespace, Spaced: o.Whitespace == SpacedWhitespace,
	}
}

// Digest names the grammar. Specs that differ only in annotations or spacing have the same one.
func (s *Source) Digest() [32]byte { return s.digest }

// Notes returns what the spec's author should know.
func (s *Source) Notes() []Note { return s.notes }

// PrintTools returns the structural tag that the text of a Tools spec lowers to for a vocabulary.
// Its errors are of type *Error.
func PrintTools(text string, v *vocab.Vocabulary) (string, error) {
	tag, err := toolFormats.Print(text, v)
	if err != nil {
		return "", publicError(err)
	}
	return tag, nil
}

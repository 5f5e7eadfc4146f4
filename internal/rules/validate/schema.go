package validate

import (
	"context"
	"time"

	"logitgate/grammar"
	"logitgate/internal/spec/schema"
)

// patternTime is for all the patterns of a schema to compile, and again for them to match one value.
// Ordinary ones take microseconds.
const patternTime = 5 * time.Second

// Objects says which keys and items a schema allows besides those that it declares.
type Objects int

// The readings, which are the engine's.
const (
	Open      Objects = iota // JSON Schema's own
	Closed                   // an object that declares a property takes no others, and a tuple no further items
	Arguments                // closed, for a tool: a root that says nothing of its keys takes none
)

// A Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	engine   *grammar.Compiler
	text     string
	root     *schema.Schema
	closed   bool
	notes    []schema.Note
	nodes    []node             // by the serial number of a subschema
	patterns map[string]pattern // by their source
	named    map[string]bool    // the keys that any subschema speaks of

	patternBytes int64
}

// A node indexes one subschema, so that a large one costs no search.
type node struct {
	branches   bool            // other subschemas apply to the same value
	enum       map[string]bool // by canonical form
	properties map[string]*schema.Schema
	mentioned  map[string]bool // the schema's MentionedKeys
}

// Compile reads a schema as the engine does, perhaps inside an API's wrapper, and fetches nothing. Its errors are of
// type *refusal.Error, or that of ctx.
func Compile(ctx context.Context, text string, objects Objects) (*Schema, error) {
	return compile(ctx, byteCompiler(), text, objects)
}

func compile(ctx context.Context, engine *grammar.Compiler, text string, objects Objects) (*Schema, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	parse := schema.Parse
	if objects == Open {
		parse = schema.ParseLiterally
	}
	document, err := parse(text)
	if err != nil {
		return nil, err
	}
	if objects == Arguments && document.Root.IsFreeForm() {
		s, err := compile(ctx, engine, schema.NoArguments, Closed)
		if err == nil {
			s.notes = document.Notes
		}
		return s, err
	}
	if err := document.Root.CheckCycles(); err != nil {
		return nil, err
	}

	s := &Schema{
		engine:   engine,
		text:     text,
		root:     document.Root,
		closed:   objects != Open,
		notes:    document.Notes,
		nodes:    make([]node, document.Count),
		patterns: map[string]pattern{},
		named:    map[string]bool{},
	}
	deadline := time.Now().Add(patternTime)
	for sub := range s.root.All() {
		if err := s.compilePatterns(ctx, sub, deadline); err != nil {
			return nil, err
		}
		s.index(sub)
	}
	return s, nil
}

// Notes returns what the schema's author should know.
func (s *Schema) Notes() []schema.Note { return s.notes }

// PatternBytes returns about how much memory the compiled patterns hold, which the length of the text does not tell.
func (s *Schema) PatternBytes() int64 { return s.patternBytes }

// TakesNoArguments reports whether the schema was read as that of a tool with no arguments.
func (s *Schema) TakesNoArguments() bool { return s.text == schema.NoArguments }

// index fills in the node of a subschema, and notes the keys that it names.
func (s *Schema) index(sub *schema.Schema) {
	n := &s.nodes[sub.Serial()]
	n.branches = len(sub.InPlace()) > 0
	if keys := sub.MentionedKeys(); keys != nil {
		n.mentioned = make(map[string]bool, len(keys))
		for _, key := range keys {
			n.mentioned[key] = true
		}
	}
	if sub.Enum != nil {
		n.enum = make(map[string]bool, len(sub.Enum))
		for _, v := range sub.Enum {
			n.enum[string(appendCanonical(nil, v))] = true
		}
	}
	if sub.Objects != nil {
		n.properties = make(map[string]*schema.Schema, len(sub.Objects.Properties))
		for _, property := range sub.Objects.Properties {
			n.properties[property.Name] = property.Schema
			s.named[property.Name] = true
		}
		for _, dependency := range sub.Objects.DependentRequired {
			s.named[dependency.Name] = true
		}
		for _, dependent := range sub.Objects.DependentSchemas {
			s.named[dependent.Name] = true
		}
	}
}

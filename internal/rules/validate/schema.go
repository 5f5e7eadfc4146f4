package validate

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

const (
	// cacheBytes holds some thousands of ordinary tools.
	cacheBytes = 64 << 20
	// A compiled schema takes about so many bytes for each of its text, and for each pattern.
	bytesPerByte, bytesPerPattern = 24, 4096

	// maxNesting is the engine's bound on the references and applicators nested on one value.
	maxNesting = 2000
	// patternTime is for all the patterns of a schema to compile, and again for them to match one value.
	// Ordinary ones take microseconds.
	patternTime = 5 * time.Second
)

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
	text     string
	root     *schema.Schema
	closed   bool
	notes    []schema.Note
	nodes    []node // by serial
	patterns map[string]pattern
	named    map[string]bool // the keys that any subschema speaks of
}

// A node indexes one subschema, so that a large one costs no search.
type node struct {
	seen       bool
	height     int             // of the applicators on the same value; -1 while it is being measured
	enum       map[string]bool // by canonical form
	properties map[string]*schema.Schema
	mentioned  map[string]bool // the schema's MentionedKeys
}

type cacheKey struct {
	text    string
	objects Objects
}

// cache forgets what it holds when it passes its budget, as the engine's stores do.
var cache struct {
	sync.Mutex
	schemas map[cacheKey]*Schema
	bytes   int
}

// Compile reads a schema as the engine does, perhaps inside an API's wrapper, and fetches nothing. Schemas in
// use are cached within a bound, so call it for each request. Its errors are of type *refusal.Error.
func Compile(text string, objects Objects) (*Schema, error) {
	cache.Lock()
	s := cache.schemas[cacheKey{text, objects}]
	cache.Unlock()
	if s != nil {
		return s, nil
	}
	text = strings.Clone(text) // or the cache would keep the whole request alive
	s, err := compile(text, objects)
	if err != nil {
		return nil, err
	}
	if cost := bytesPerByte*len(text) + bytesPerPattern*(1+len(s.patterns)); cost <= cacheBytes {
		cache.Lock()
		defer cache.Unlock()
		cache.bytes += cost
		if cache.schemas == nil || cache.bytes > cacheBytes {
			cache.schemas = map[cacheKey]*Schema{}
			cache.bytes = cost
		}
		cache.schemas[cacheKey{text, objects}] = s
	}
	return s, nil
}

func compile(text string, objects Objects) (*Schema, error) {
	parse := schema.Parse
	if objects == Open {
		parse = schema.ParseLiterally
	}
	document, err := parse(text)
	if err != nil {
		return nil, err
	}
	if objects == Arguments && document.Root.IsFreeForm() {
		s, err := compile(schema.NoArguments, Closed)
		if err == nil {
			s.notes = document.Notes
		}
		return s, err
	}
	s := &Schema{text: text, notes: document.Notes, root: document.Root, closed: objects != Open, nodes: make([]node, document.Count), patterns: map[string]pattern{}, named: map[string]bool{}}
	deadline := time.Now().Add(patternTime)
	for queue := []*schema.Schema{s.root}; len(queue) > 0; queue = queue[1:] {
		sub := queue[0]
		if sub == nil || s.nodes[sub.Serial()].seen {
			continue
		}
		if _, err := s.measure(sub, 0); err != nil {
			return nil, err
		}
		if err := s.compilePatterns(sub, deadline); err != nil {
			return nil, err
		}
		s.index(sub)
		queue = append(append(queue, inPlace(sub)...), inside(sub)...)
	}
	return s, nil
}

// Notes returns what the schema's author should know.
func (s *Schema) Notes() []schema.Note { return s.notes }

// TakesNoArguments reports whether the schema was read as that of a tool with no arguments.
func (s *Schema) TakesNoArguments() bool { return s.text == schema.NoArguments }

func (s *Schema) index(sub *schema.Schema) {
	n := &s.nodes[sub.Serial()]
	n.seen = true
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

// measure refuses a schema that would apply to one value without end.
func (s *Schema) measure(sub *schema.Schema, depth int) (int, error) {
	n := &s.nodes[sub.Serial()]
	switch {
	case n.height < 0:
		return 0, &refusal.Error{Cause: refusal.Unsupported, Place: refusal.At(sub.Pointer()), Message: "this cycle of references enters no property or item"}
	case depth+n.height > maxNesting:
		return 0, &refusal.Error{Cause: refusal.TooLarge, Place: refusal.At(sub.Pointer()), Message: fmt.Sprintf("more than %d references and applicators are nested here", maxNesting)}
	case n.height > 0:
		return n.height, nil
	}
	n.height = -1
	height := 1
	for _, part := range inPlace(sub) {
		below, err := s.measure(part, depth+1)
		if err != nil {
			return 0, err
		}
		height = max(height, below+1)
	}
	n.height = height
	return height, nil
}

// inPlace returns the subschemas that apply to the same value as s.
func inPlace(s *schema.Schema) []*schema.Schema {
	parts := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, []*schema.Schema{s.Ref, s.Not, s.If, s.Then, s.Else})
	if s.Objects != nil {
		for _, dependent := range s.Objects.DependentSchemas {
			parts = append(parts, dependent.Schema)
		}
	}
	return slices.DeleteFunc(parts, func(part *schema.Schema) bool { return part == nil })
}

// inside returns the subschemas for keys, members and items, with nil for those that are absent.
func inside(s *schema.Schema) (parts []*schema.Schema) {
	if a := s.Arrays; a != nil {
		parts = append(append(parts, a.PrefixItems...), a.Items, a.Contains, a.Unevaluated)
	}
	if o := s.Objects; o != nil {
		for _, named := range slices.Concat(o.Properties, o.PatternProperties) {
			parts = append(parts, named.Schema)
		}
		parts = append(parts, o.Additional, o.PropertyNames, o.Unevaluated)
	}
	return parts
}

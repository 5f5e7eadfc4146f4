package translate

import (
	"encoding/binary"
	"slices"
	"strings"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
)

const (
	// unrolled is how many levels of a recursive schema are written out for a dialect that cannot recurse.
	// Each level repeats the schema, and providers limit its size.
	unrolled = 3
	// maxNesting keeps the stack small. The longest chains of references met in practice have a few hundred links.
	maxNesting = 5000
)

// A node is a schema that says only what the dialect can. It has branches, or else the fields below them.
// The schema that allows nothing is nil.
type node struct {
	source      *jsonvalue.Value // gives the order of keywords, and a definition's name; may be nil
	referred    bool             // the source has a $ref to it
	annotations []jsonvalue.Member
	description string
	hints       []jsonvalue.Member // what was dropped, to be shown to the model in the description

	branches []*node

	types      schema.Types
	untyped    bool               // allows any value by saying nothing
	keywords   []jsonvalue.Member // those without subschemas
	properties []property
	closed     bool
	additional *node
	prefix     []*node
	items      *node
}

type property struct {
	name     string
	value    *node
	required bool
}

// isObject reports whether n is one object, with no choice of shapes.
func (n *node) isObject() bool {
	for len(n.branches) == 1 {
		n = n.branches[0]
	}
	return n.types == schema.Object
}

// children returns the nodes that n leads to, with or without those of optional properties.
func (n *node) children(optional bool) []*node {
	all := slices.Concat(n.branches, n.prefix, []*node{n.items})
	if optional {
		all = append(all, n.additional)
	}
	for _, p := range n.properties {
		if p.required || optional {
			all = append(all, p.value)
		}
	}
	return slices.DeleteFunc(all, func(child *node) bool { return child == nil })
}

// A builder makes the graph of one schema.
type builder struct {
	*translator
	unroll bool            // write recursion out to a few levels, since the dialect cannot hold it
	empty  map[string]bool // what earlier attempts found to allow nothing
	stale  bool            // a node was used while being built, and then turned out empty

	ids       map[*schema.Schema]uint64 // from 1, for naming lists of schemas
	entries   map[entryKey]*entry
	level     int // how often the path here has closed a cycle, when unrolling
	levelUses int // grows whenever a node comes to depend on its level
	depth     int // of the calls of build
}

// An entryKey names a list of schemas at a level of unrolling.
type entryKey struct {
	schemas string
	level   int
}

// anyLevel is the level of a node that unrolling has not touched.
const anyLevel = -1

// An entry remembers the node of a list of schemas, so that each is built once and a cycle can close.
type entry struct {
	node   *node
	open   bool // it is still being built, so to meet it again is to close a cycle
	reused bool
}

// graph returns the node of a root schema. Some things show only once a graph is built, so it may take several attempts.
func (t *translator) graph(root *schema.Schema) *node {
	b := builder{translator: t, unroll: t.recursion == noRecursion, empty: map[string]bool{}, ids: map[*schema.Schema]uint64{}}
	listedBefore := len(t.listings)
	for {
		b.entries = map[entryKey]*entry{}
		b.stale = false
		n := b.build(root)
		switch {
		case n == nil || t.err != nil:
			return nil
		case b.stale: // the next attempt knows that node to be empty from the start
		case t.recursion == optionalRecursion && !b.unroll && b.hasRequiredCycle():
			b.unroll = true
		default:
			return n
		}
		t.forget(listedBefore)
	}
}

// hasRequiredCycle reports whether some cycle of the graph passes no optional property.
func (b *builder) hasRequiredCycle() bool {
	open := map[*node]bool{}
	var closes func(*node) bool
	closes = func(n *node) bool {
		if isOpen, seen := open[n]; seen {
			return isOpen
		}
		open[n] = true
		found := slices.ContainsFunc(n.children(false), closes)
		open[n] = false
		return found
	}
	for _, e := range b.entries {
		if e.node != nil && closes(e.node) {
			return true
		}
	}
	return false
}

// build returns the node for the values that pass all of one or more schemas.
func (b *builder) build(schemas ...*schema.Schema) *node {
	schemas, id := b.identify(schemas)
	source := schemas[0].Source()
	if b.depth > maxNesting {
		b.fail(source, "values and references are nested more than %d deep", maxNesting)
	}
	if !b.spend(source, len(schemas)) || b.empty[id] {
		return nil
	}
	if e := b.entries[entryKey{id, anyLevel}]; e != nil {
		return e.node
	}
	key := entryKey{id, b.level}
	switch e := b.entries[key]; {
	case e == nil:
	case e.open && b.unroll:
		return b.buildDeeper(schemas)
	default:
		e.reused = true
		b.levelUses++
		return e.node
	}

	e := &entry{node: &node{source: source}, open: true}
	b.entries[key] = e
	levelUses := b.levelUses
	b.depth++
	b.fill(e.node, schemas)
	b.depth--
	e.open = false
	if len(e.node.branches) == 0 {
		e.node = nil
		if e.reused {
			b.empty[id] = true
			b.stale = true
		}
	}
	// A node with nothing in it that depends on the level serves every level.
	if b.levelUses == levelUses {
		b.entries[entryKey{id, anyLevel}] = e
	}
	return e.node
}

// buildDeeper writes out one more level of a recursion, in place of closing its cycle.
func (b *builder) buildDeeper(schemas []*schema.Schema) *node {
	b.levelUses++
	if b.level+1 == unrolled {
		b.list(schemas[0].Source(), Narrows, "recursion",
			"%s cannot hold this recursion, so it ends after %d levels", b.target, unrolled)
		return nil
	}
	b.level++
	defer func() { b.level-- }()
	return b.build(schemas...)
}

// identify drops repeats from a list of schemas, and returns a name for the rest.
func (b *builder) identify(schemas []*schema.Schema) (distinct []*schema.Schema, id string) {
	var encoded []byte
	seen := map[*schema.Schema]bool{}
	for _, s := range schemas {
		if b.ids[s] == 0 {
			b.ids[s] = uint64(len(b.ids) + 1)
		}
		if !seen[s] {
			seen[s] = true
			distinct = append(distinct, s)
			encoded = binary.AppendUvarint(encoded, b.ids[s])
		}
	}
	return distinct, string(encoded)
}

// fill gives n its branches. A schema that only leads to another stays a reference; any other is merged with its parts.
func (b *builder) fill(n *node, schemas []*schema.Schema) {
	constraining := slices.DeleteFunc(slices.Clone(schemas), schemafile.AllowsAll)
	if len(constraining) == 1 {
		if next := onlyPart(constraining[0]); next != nil {
			b.annotate(n, schemas)
			if child := b.build(next); child != nil {
				child.referred = child.referred || next == constraining[0].Ref
				n.branches = []*node{child}
			}
			return
		}
	}
	parts := schemafile.PartsOf(schemas...)
	b.annotate(n, parts)
	n.branches = b.alternatives(conjunction{parts: parts, choices: choicesOf(parts), product: 1})
}

// onlyPart returns the one schema that s stands for, if it says nothing else.
func onlyPart(s *schema.Schema) *schema.Schema {
	switch {
	case schemafile.Constrains(s) || len(s.AnyOf)+len(s.OneOf) > 0:
	case len(s.AllOf) == 0:
		return s.Ref
	case len(s.AllOf) == 1 && s.Ref == nil:
		return s.AllOf[0]
	}
	return nil
}

// annotate gives n what the parts say for the model to read.
func (b *builder) annotate(n *node, parts schemafile.Parts) {
	seen := map[string]bool{"": true}
	var paragraphs []string
	for _, part := range parts {
		if description := part.Source().GetText("description"); !seen[description] {
			seen[description] = true
			paragraphs = append(paragraphs, description)
		}
	}
	n.description = strings.Join(paragraphs, "\n\n")
	b.spend(n.source, weight(jsonvalue.NewString(n.description)))
	if title := parts.Annotation("title"); title.Is(jsonvalue.String) {
		n.annotations = append(n.annotations, jsonvalue.Member{Name: "title", Value: title})
	}
	for _, name := range []string{"default", "examples"} {
		switch v := parts.Annotation(name); {
		case v == nil || !b.spend(v, weight(v)):
		case b.supports(name):
			n.annotations = append(n.annotations, jsonvalue.Member{Name: name, Value: v})
		case v.Kind != jsonvalue.Null:
			n.hint(name, v)
		}
	}
}

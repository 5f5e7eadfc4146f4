package normal

import (
	"encoding/binary"
	"slices"

	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// An atom is a schema or its negation.
type atom struct {
	schema  *schema.Schema
	negated bool
	test    bool // it is applied as a test, so it closes nothing (closed.go)
}

// A node is an atom or a conjunction of atoms, interned. A document has finitely many, which is why
// intersecting and negating recursive schemas comes to an end.
type node struct {
	atom
	parts []*node // a conjunction's atoms, in the order that decides the order of keys
	id    uint32

	shapes *shapes // nil until shapesOf has been asked
	value  *Value  // nil until lower has been asked

	// busyLevel is 0 unless shapes is being computed. Then it is one more than the proofs that were in progress at the
	// start, which tells a cycle in the schema from a proof that has run into unfinished work.
	busyLevel int
}

func (n *normalizer) newNode() *node {
	n.work.Spend(8)
	n.nodes++
	return &node{id: n.nodes}
}

// of returns the node of a schema. An absent schema allows anything.
func (n *normalizer) of(s *schema.Schema) *node { return n.intern(atom{schema: s, test: n.inTest}) }

// not returns the node of the values that a schema rejects.
func (n *normalizer) not(s *schema.Schema) *node { return n.intern(atom{schema: s, negated: true}) }

// intern returns the one node of an atom.
func (n *normalizer) intern(a atom) *node {
	// A bare $ref is the schema that it points to. A cycle of them is left for shapesOf to refuse.
	for hops := 0; hops < maxNesting && isBareRef(a.schema); hops++ {
		a.schema = a.schema.Ref
	}
	acceptsAll := a.schema == nil || a.schema.Ref == nil && hasNoKeywordButRef(a.schema)
	if acceptsAll || a.schema.Types == 0 {
		if acceptsAll == a.negated {
			return n.nothing
		}
		return n.anything
	}
	if n.Open {
		a.test = false // nothing is closed, so a test need not be a node of its own
	}
	x := n.atoms[a]
	if x == nil {
		x = n.newNode()
		x.atom = a
		n.atoms[a] = x
	}
	return x
}

func isBareRef(s *schema.Schema) bool { return s != nil && s.Ref != nil && hasNoKeywordButRef(s) }

func hasNoKeywordButRef(s *schema.Schema) bool {
	return s.Types == schema.AnyType && s.Enum == nil &&
		s.AllOf == nil && s.AnyOf == nil && s.OneOf == nil && s.Not == nil && s.If == nil &&
		s.Numbers == nil && s.Strings == nil && s.Arrays == nil && s.Objects == nil
}

// and returns the node of the values that are in both a and b.
func (n *normalizer) and(a, b *node) *node {
	switch {
	case a == b || a == n.nothing || b == n.anything:
		return a
	case a == n.anything || b == n.nothing:
		return b
	}
	parts := slices.Clip(a.atoms())
	known := len(parts)
	for _, part := range b.atoms() {
		n.work.Spend(1 + len(parts)/8)
		contradicts := func(other *node) bool { return other.schema == part.schema && other.negated != part.negated }
		if slices.ContainsFunc(parts, contradicts) {
			return n.nothing
		}
		if !slices.Contains(parts, part) {
			parts = append(parts, part)
		}
	}
	if len(parts) == known {
		return a // b adds nothing
	}
	return n.internConjunction(parts)
}

func (n *normalizer) internConjunction(parts []*node) *node {
	key := make([]byte, 0, 64)
	for _, part := range parts {
		key = binary.AppendUvarint(key, uint64(part.id))
	}
	x := n.conjunctions[string(key)]
	if x == nil {
		x = n.newNode()
		x.parts = parts
		if n.conjunctions == nil {
			n.conjunctions = map[string]*node{}
		}
		n.conjunctions[string(key)] = x
	}
	return x
}

func (x *node) atoms() []*node {
	if x.parts != nil {
		return x.parts
	}
	return []*node{x}
}

// notYet is the panic with which a proof gives up on a node that is still being computed further up.
type notYet struct{}

// shapesOf expands a node by one level, once.
func (n *normalizer) shapesOf(x *node) *shapes {
	if x.shapes != nil {
		return x.shapes
	}
	if x.busyLevel > n.proofs {
		n.refuse("", refusal.Malformed, "references lead back here without passing into a property or an item")
	}
	if x.busyLevel > 0 {
		panic(notYet{})
	}
	x.busyLevel = n.proofs + 1
	wasInTest := n.inTest
	n.inTest = x.test || x.negated
	// A proof that gives up unwinds through here, and the work goes on after it.
	defer func() {
		x.busyLevel = 0
		n.inTest = wasInTest
	}()

	switch {
	case x.parts != nil:
		all := &n.everything
		for _, part := range x.parts {
			all = n.intersect(all, n.shapesOf(part))
		}
		x.shapes = all
	case x.negated:
		x.shapes = n.negative(x.schema)
	default:
		x.shapes = n.positive(x.schema, false)
	}
	return x.shapes
}

// enter makes s the schema that refusals point to, and returns the one to hand to leave.
func (n *normalizer) enter(s *schema.Schema) (outer *schema.Schema) {
	n.work.Spend(4)
	n.nesting++
	if n.nesting > maxNesting {
		n.refuse("", refusal.TooLarge, "more than %d references and applicators are nested here", maxNesting)
	}
	outer = n.at
	n.at = s
	return outer
}

func (n *normalizer) leave(outer *schema.Schema) {
	n.nesting--
	n.at = outer
}

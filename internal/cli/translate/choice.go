package translate

import (
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
)

const (
	// maxAlternatives bounds the alternatives that several choices on one value multiply to. Each repeats what they share.
	maxAlternatives = 256
	// maxCompared bounds the branches of a oneOf that are compared in pairs.
	maxCompared = 100
)

// A conjunction is all that applies to one value.
type conjunction struct {
	parts   schemafile.Parts
	choices []choice         // not yet made
	dropped []*schema.Schema // the branches of choices that were given up
	product int              // how many alternatives the choices made so far multiply to
}

// A choice is one anyOf or oneOf.
type choice struct {
	keyword  string
	owner    *schema.Schema
	branches []*schema.Schema
}

func choicesOf(parts schemafile.Parts) (choices []choice) {
	for _, part := range parts {
		for _, c := range []choice{{"anyOf", part, part.AnyOf}, {"oneOf", part, part.OneOf}} {
			if len(c.branches) > 0 {
				choices = append(choices, c)
			}
		}
	}
	return choices
}

// alternatives returns a node for each combination of branches. Each has the shared keywords, since a branch
// that is closed by itself would refuse the keys that are declared beside it.
func (b *builder) alternatives(c conjunction) (nodes []*node) {
	if !b.spend(c.parts[0].Source(), len(c.parts)+len(c.choices)) || c.parts.Types() == 0 {
		return nil
	}
	if len(c.choices) == 0 {
		return appendNode(nil, b.merge(c))
	}
	next := c.choices[0]
	c.choices = c.choices[1:]
	at := next.owner.Source().Get(next.keyword)
	if c.product > 1 && c.product*len(next.branches) > maxAlternatives {
		b.list(at, Widens, "dropped",
			"with the other choices on this value, %s makes more than %d alternatives", next.keyword, maxAlternatives)
		c.dropped = slices.Concat(c.dropped, next.branches)
		return b.alternatives(c)
	}
	if next.keyword == "oneOf" && !b.disjoint(c.parts, next.branches) {
		b.list(at, Widens, "overlap", "oneOf becomes anyOf, so a value may now match several branches")
	}
	// If nothing else applies, a branch is a schema by itself, and its node can be shared.
	alone := len(c.choices)+len(c.dropped) == 0 && !slices.ContainsFunc(c.parts, schemafile.Constrains)
	for _, branch := range next.branches {
		if alone {
			nodes = appendNode(nodes, b.build(branch))
			continue
		}
		parts := c.parts.With(branch)
		added := parts[len(c.parts):]
		n := &node{source: branch.Source()}
		b.annotate(n, added)
		n.branches = b.alternatives(conjunction{
			parts: parts, choices: slices.Concat(choicesOf(added), c.choices),
			dropped: c.dropped, product: c.product * len(next.branches),
		})
		if len(n.branches) > 0 {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func appendNode(nodes []*node, n *node) []*node {
	if n == nil {
		return nodes
	}
	return append(nodes, n)
}

// An outline is what can tell the branches of a oneOf apart at a glance.
type outline struct {
	types  schema.Types
	values []*jsonvalue.Value            // nil without an enum
	tags   map[string][]*jsonvalue.Value // the enums of required properties
}

// disjoint reports whether it is plain that no value matches two of the branches.
func (b *builder) disjoint(shared schemafile.Parts, branches []*schema.Schema) bool {
	if len(branches) > maxCompared {
		return false
	}
	var outlines []outline
	for _, branch := range branches {
		parts := shared.With(branch)
		o := outline{types: parts.Types(), tags: map[string][]*jsonvalue.Value{}}
		o.values, _ = parts.Enum()
		work := len(parts) + len(o.values)
		for _, p := range parts.Properties() {
			values, first := schemafile.PartsOf(p.Schemas...).Enum()
			work++
			if p.Required && first != nil {
				o.tags[p.Name] = values
				work += len(values)
			}
		}
		work += len(outlines) * (len(o.values) + len(o.tags))
		if !b.spend(branch.Source(), work) || slices.ContainsFunc(outlines, o.overlaps) {
			return false
		}
		outlines = append(outlines, o)
	}
	return true
}

// overlaps reports whether a value may match both: neither types, nor enums, nor the tag of an object tell them apart.
func (o outline) overlaps(other outline) bool {
	types := schemafile.Intersect(o.types, other.types)
	if types == 0 || o.values != nil && other.values != nil && len(schemafile.Common(o.values, other.values)) == 0 {
		return false
	}
	for name, values := range o.tags {
		if theirs, ok := other.tags[name]; ok && types == schema.Object && len(schemafile.Common(values, theirs)) == 0 {
			return false
		}
	}
	return true
}

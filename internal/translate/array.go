package translate

import (
	"cmp"

	"logitgate/internal/jsonvalue"
	"logitgate/internal/schema"
	"logitgate/internal/schemafile"
)

// addItems gives n the schemas of its items. It reports whether any array is valid.
func (b *builder) addItems(n *node, parts schemafile.Parts) bool {
	least, most := 0, schema.Unbounded
	owner := parts[0].Source()
	for _, part := range parts {
		if a := part.Arrays; a != nil {
			least, most, owner = max(least, a.MinItems), min(most, a.MaxItems), part.Source()
			if a.Contains != nil {
				b.drop(n, part, "contains", "minContains", "maxContains")
			}
			if !schemafile.AllowsAll(a.Unevaluated) {
				b.drop(n, part, "unevaluatedItems")
			}
		}
	}

	prefix := parts.Prefix()
	for i := 0; i <= prefix && i < most && b.spend(owner, len(parts)); i++ {
		schemas := parts.Item(i)
		if len(schemas) == 0 {
			if b.typed {
				n.items = b.anything(owner, "each item")
			}
			break
		}
		switch item := b.build(schemas...); {
		case item == nil: // so the array ends before it
			most = i
			for _, s := range parts.Item(i) {
				b.addKeyword(n, countKeyword("maxItems", most, s.Source()))
			}
		case i < prefix:
			n.prefix = append(n.prefix, item)
		default:
			n.items = item
		}
	}
	if !b.holds("prefixItems") {
		var tuples []*jsonvalue.Value
		for _, part := range parts {
			if part.Arrays != nil && len(part.Arrays.PrefixItems) > 0 {
				tuples = append(tuples, cmp.Or(part.Source().Get("prefixItems"), part.Source().Get("items")))
			}
		}
		b.loosenTuple(n, tuples...)
	}
	return least <= most
}

// loosenTuple lets each item of n take the schema of any position.
func (b *builder) loosenTuple(n *node, sources ...*jsonvalue.Value) {
	if len(n.prefix) > 0 {
		for _, at := range sources {
			b.list(at, Widens, "tuple", "%s cannot hold a schema for each position, so any of them may now stand at any", b.target)
			n.hint(b.file.Name(at), at)
		}
		n.prefix, n.items = nil, &node{branches: appendNode(n.prefix, n.items)}
	}
	if n.items == nil && b.typed {
		n.items = &node{types: schema.Null} // of an array that must be empty
	}
}

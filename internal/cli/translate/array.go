package translate

import (
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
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

	prefix, ends := parts.Prefix(), false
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
			ends = true
			if b.holds("maxItems") {
				b.addKeyword(n, countKeyword("maxItems", most, owner))
			}
		case i < prefix:
			n.prefix = append(n.prefix, item)
		default:
			n.items = item
		}
	}
	if !b.holds("prefixItems") {
		unended := ends && !b.holds("maxItems")
		for _, part := range parts {
			a := part.Arrays
			if a == nil || len(n.prefix) == 0 && !unended {
				continue
			}
			if len(a.PrefixItems) > 0 {
				b.listTuple(n, a.PrefixItems[0].Source().Parent)
			}
			if !schemafile.AllowsAll(a.Items) && (unended || a.Items.Types != 0) {
				b.listTuple(n, a.Items.Source())
			}
		}
		b.loosenTuple(n)
	}
	return least <= most
}

func (b *builder) listTuple(n *node, at *jsonvalue.Value) {
	b.list(at, Widens, "tuple", "%s cannot tell an array's positions apart, so any of its item schemas now applies at any", b.target)
	n.hint(b.file.Name(at), at)
}

// loosenTuple lets each item of n take the schema of any position.
func (b *builder) loosenTuple(n *node) {
	if len(n.prefix) > 0 {
		n.prefix, n.items = nil, &node{branches: appendNode(n.prefix, n.items)}
	}
	if n.items == nil && b.typed {
		n.items = &node{types: schema.Null} // of an array that must be empty
	}
}

package translate

import (
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
)

// addItems gives n the schemas of its items. It reports whether any array is valid.
func (b *builder) addItems(n *node, parts schemafile.Parts) bool {
	least, most := parts.ItemCounts()
	owner := parts[0].Source()
	for _, part := range parts {
		if a := part.Arrays; a != nil {
			owner = part.Source()
			if a.Contains != nil {
				b.drop(n, part, "contains", "minContains", "maxContains")
			}
			if !schemafile.AllowsAll(a.Unevaluated) {
				b.drop(n, part, "unevaluatedItems")
			}
		}
	}

	// The positions of the prefix are built in turn, and then one that stands for all further items.
	prefix := parts.Prefix()
	ends := false // at a position that allows no value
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
			if b.supports("maxItems") {
				b.addKeyword(n, countKeyword("maxItems", most, owner))
			}
		case i < prefix:
			n.prefix = append(n.prefix, item)
		default:
			n.items = item
		}
	}
	if !b.supports("prefixItems") {
		b.listPositions(n, parts, ends && !b.supports("maxItems"))
		b.loosenTuple(n)
	}
	return least <= most
}

// listPositions lists the item schemas that loosenTuple will move. lostEnd says that the array should end at some
// position, and that the dialect cannot say so.
func (b *builder) listPositions(n *node, parts schemafile.Parts, lostEnd bool) {
	if len(n.prefix) == 0 && !lostEnd {
		return
	}
	for _, part := range parts {
		a := part.Arrays
		if a == nil {
			continue
		}
		if len(a.PrefixItems) > 0 {
			b.listTuple(n, a.PrefixItems[0].Source().Parent)
		}
		if !schemafile.AllowsAll(a.Items) && (lostEnd || a.Items.Types != 0) {
			b.listTuple(n, a.Items.Source())
		}
	}
}

func (b *builder) listTuple(n *node, at *jsonvalue.Value) {
	b.list(at, Widens, "tuple",
		"%s cannot tell an array's positions apart, so any of its item schemas now applies at any", b.target)
	n.hint(b.file.Name(at), at)
}

// loosenTuple lets each item of n take the schema of any position.
func (b *builder) loosenTuple(n *node) {
	if len(n.prefix) > 0 {
		n.items = &node{branches: appendNode(n.prefix, n.items)}
		n.prefix = nil
	}
	if n.items == nil && b.typed {
		n.items = &node{types: schema.Null} // of an array that must be empty
	}
}

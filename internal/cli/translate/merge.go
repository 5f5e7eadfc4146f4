package translate

import (
	"cmp"
	"slices"
	"strings"

	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
)

const (
	// These bound the dropped keywords of one value, and the bytes of each, that are worth a model's reading.
	maxHints, maxHint = 20, 300

	scalarTypes = schema.String | schema.Number | schema.Boolean | schema.Null
)

// merge returns the node for parts that leave no choice open.
func (b *builder) merge(c conjunction) *node {
	n := &node{types: c.parts.Types()}
	for _, part := range c.parts {
		b.noteDraft4(part)
		if part.Not != nil {
			b.drop(n, part, "not")
		}
		if part.Then != nil || part.Else != nil {
			b.drop(n, part, "if", "then", "else")
		}
	}
	if values, owner := c.parts.Enum(); owner != nil {
		return b.enum(n, c.parts, values, owner)
	}
	if c.parts.Untyped() {
		at := c.parts[0].Source()
		implied := c.parts.With(b.conditionals(c)...).ImpliedTypes()
		if implied == 0 {
			open := b.anything(at, "this value")
			n.types = open.types
			n.untyped = open.untyped
			return n
		}
		n.types = implied
		b.list(at, Narrows, "type", "no type is stated, so it is now %s, as the keywords imply", typeValue(implied).Compact())
	}
	b.addKeywords(n, c.parts)
	// A type that turns out to have no valid value goes, and the others stay.
	if n.types&schema.Array != 0 && !b.addItems(n, c.parts) {
		n.types &^= schema.Array
		n.prefix = nil
		n.items = nil
		n.keywords = jsonvalue.NewObjectOf(n.keywords).Without("minItems", "maxItems").Members
	}
	if n.types&schema.Object != 0 && !b.addProperties(n, c) {
		n.types &^= schema.Object
		n.properties = nil
		n.additional = nil
	}
	if n.types == 0 {
		return nil
	}
	return n
}

// anything returns the node for a value about which the schema at a place says nothing.
func (b *builder) anything(at *jsonvalue.Value, what string) *node {
	if !b.typed {
		return &node{types: schema.AnyType, untyped: true}
	}
	b.list(at, Narrows, "untyped", "%s needs a type for %s, which can no longer be an array or an object", b.target, what)
	return &node{types: scalarTypes}
}

// drop lists those of the keywords that a part has, and keeps them for the description.
func (b *builder) drop(n *node, part *schema.Schema, names ...string) {
	for _, name := range names {
		if v := part.Source().Get(name); v != nil && b.spend(v, weight(v)) {
			b.list(v, Widens, "dropped", "%s cannot hold %s", b.target, name)
			n.hint(name, v)
		}
	}
}

// hint keeps a dropped keyword for the description, unless it is too long, or has a reference that would lead nowhere.
func (n *node) hint(name string, v *jsonvalue.Value) {
	isSame := func(m jsonvalue.Member) bool { return m.Name == name && jsonvalue.Equal(m.Value, v) }
	if len(n.hints) == maxHints || slices.ContainsFunc(n.hints, isSame) {
		return
	}
	if written := v.Compact(); len(written) <= maxHint && !strings.Contains(written, `"$ref"`) {
		n.hints = append(n.hints, jsonvalue.Member{Name: name, Value: v})
	}
}

// enum gives n a branch for the values of each type. Providers differ on an enum of mixed types, but all take anyOf.
func (b *builder) enum(n *node, parts schemafile.Parts, values []*jsonvalue.Value, owner *schema.Schema) *node {
	keyword := "enum"
	if owner.Source().Get("const") != nil && len(values) == 1 {
		keyword = "const"
	}
	at := cmp.Or(owner.Source().Get(keyword), owner.Source())
	allowed := n.types
	n.types = 0
	var kinds []schema.Types
	groups := map[schema.Types][]*jsonvalue.Value{}
	for _, v := range values {
		kind := typeOf(v)
		if schemafile.Intersect(kind, allowed) != kind || !b.spend(at, weight(v)) {
			continue
		}
		if kind == schema.Integer {
			kind = schema.Number
		}
		if groups[kind] == nil {
			kinds = append(kinds, kind)
		}
		groups[kind] = append(groups[kind], v)
	}
	for _, kind := range kinds {
		if kind == schema.Array || kind == schema.Object {
			n.branches = append(n.branches, b.compounds(n, parts, groups[kind], at)...)
			continue
		}
		branch := b.scalars(groups[kind], keyword, at)
		if kind == schema.Number && allowed != schema.AnyType && allowed&schema.Number != 0 {
			branch.types = schema.Number // as it was written
		}
		b.addKeywords(branch, parts)
		n.branches = append(n.branches, branch)
	}
	if len(n.branches) == 0 {
		return nil
	}
	return n
}

func typeOf(v *jsonvalue.Value) schema.Types {
	if d, err := decimal.Parse(v.Text); v.Kind == jsonvalue.Number && err == nil && d.IsInteger() {
		return schema.Integer
	}
	return [...]schema.Types{
		jsonvalue.Null: schema.Null, jsonvalue.False: schema.Boolean, jsonvalue.True: schema.Boolean, jsonvalue.Number: schema.Number,
		jsonvalue.String: schema.String, jsonvalue.Array: schema.Array, jsonvalue.Object: schema.Object,
	}[v.Kind]
}

// scalars returns the node for values of one type.
func (b *builder) scalars(values []*jsonvalue.Value, keyword string, at *jsonvalue.Value) *node {
	n := &node{}
	for _, v := range values {
		n.types = max(n.types, typeOf(v)) // Number is above Integer
	}
	bothBooleans := slices.ContainsFunc(values, func(v *jsonvalue.Value) bool { return v.Kind != values[0].Kind })
	switch {
	case n.types == schema.Null || bothBooleans: // the type says it all
	case n.types == schema.Boolean && !b.boolEnums:
		b.list(at, Widens, "dropped", "%s cannot hold a fixed boolean", b.target)
		n.hint("const", values[0])
	case keyword == "const" && b.supports("const"):
		n.keywords = append(n.keywords, jsonvalue.Member{Name: "const", Value: values[0]})
	default:
		n.keywords = append(n.keywords, jsonvalue.Member{Name: "enum", Value: jsonvalue.NewArray(values...)})
	}
	return n
}

// compounds spells out the arrays or the objects of an enum as schemas, since a strict enum lists only scalars.
func (b *builder) compounds(n *node, parts schemafile.Parts, values []*jsonvalue.Value, at *jsonvalue.Value) (nodes []*node) {
	for _, part := range parts {
		if values[0].Kind == jsonvalue.Array && part.Arrays != nil {
			b.drop(n, part, "items", "prefixItems", "additionalItems", "minItems", "maxItems", "uniqueItems", "contains",
				"minContains", "maxContains", "unevaluatedItems")
		}
		if values[0].Kind == jsonvalue.Object && part.Objects != nil {
			b.drop(n, part, "properties", "required", "additionalProperties", "patternProperties", "propertyNames", "minProperties",
				"maxProperties", "dependencies", "dependentRequired", "dependentSchemas", "unevaluatedProperties")
		}
	}
	for _, v := range values {
		nodes = append(nodes, b.constant(v, at))
	}
	return nodes
}

// constant returns the node that allows one value alone.
func (b *builder) constant(v, at *jsonvalue.Value) *node {
	n := &node{types: typeOf(v)}
	switch v.Kind {
	case jsonvalue.Object:
		n.closed = true
		for _, m := range v.Members {
			n.properties = append(n.properties, property{m.Name, b.constant(m.Value, at), true})
		}
	case jsonvalue.Array:
		for _, item := range v.Items {
			n.prefix = append(n.prefix, b.constant(item, at))
		}
		if len(v.Items) > 0 {
			b.addKeyword(n, countKeyword("minItems", len(v.Items), at))
		}
		b.addKeyword(n, countKeyword("maxItems", len(v.Items), at))
		if !b.supports("prefixItems") {
			if len(v.Items) > 0 {
				b.listTuple(n, at)
			}
			b.loosenTuple(n)
		}
	default:
		return b.scalars([]*jsonvalue.Value{v}, "const", at)
	}
	return n
}

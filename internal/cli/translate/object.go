package translate

import (
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
)

// addProperties gives n its properties and its rule for other keys. It reports whether any object is valid.
func (b *builder) addProperties(n *node, c conjunction) bool {
	objects := c.parts.Objects()
	owner := c.parts[0].Source()
	if len(objects) > 0 {
		owner = objects[0].Source()
	}
	properties := c.parts.Properties()
	if !b.spend(owner, len(properties)*len(objects)) {
		return false
	}

	var additional []*schema.Schema
	patterned := false
	for _, part := range objects {
		switch o := part.Objects; {
		case len(o.PatternProperties) > 0:
			patterned = true
		case o.Additional != nil:
			additional = append(additional, o.Additional)
		}
	}
	sealed := slices.ContainsFunc(objects, func(part *schema.Schema) bool { return seals(part, properties) })
	n.closed = sealed || schemafile.PartsOf(additional...).Types() == 0
	var conditional []property
	switch unstated := len(additional) == 0 && !patterned; {
	case n.closed:
	case b.closing == closeAll || b.closing == closeUnstated && unstated && len(properties) > 0:
		n.closed = true
		conditional = b.conditionalProperties(c, properties, additional)
		if len(properties)+len(conditional) == 0 {
			b.list(owner, Narrows, "closed",
				"%s cannot hold free keys, so only {} is left; use an array of key and value pairs", b.target)
		} else {
			b.list(owner, Narrows, "closed", "the object is now closed: it takes only the keys that it declares")
		}
	case len(additional) > 0:
		n.additional = b.build(additional...)
		n.closed = n.additional == nil
	case patterned:
		n.additional = &node{types: schema.AnyType, untyped: true}
	}

	for _, p := range properties {
		if !b.addProperty(n, p, owner) {
			return false
		}
	}
	n.properties = append(n.properties, conditional...)
	for _, part := range objects {
		b.dropObjectKeywords(n, part, properties)
	}
	if b.requiredFirst && !hasRequiredFirst(n.properties) {
		b.list(owner, Reshapes, "order", "%s writes required keys before optional ones, whatever their order here", b.target)
	}
	return true
}

func hasRequiredFirst(properties []property) bool {
	for i := 1; i < len(properties); i++ {
		if properties[i].required && !properties[i-1].required {
			return false
		}
	}
	return true
}

// addProperty reports whether an object can do as p asks.
func (b *builder) addProperty(n *node, p schemafile.Property, owner *jsonvalue.Value) bool {
	var value *node
	if len(p.Schemas) == 0 {
		value = b.anything(owner, "a required key that is not declared")
	} else {
		value = b.build(p.Schemas...)
	}
	switch {
	case value != nil:
		n.properties = append(n.properties, property{p.Name, value, p.Required})
		if !p.Required {
			b.listOptional(p.Schemas[0])
		}
	case p.Required:
		return false
	case !n.closed:
		for _, s := range p.Schemas {
			b.list(s.Source(), Widens, "dropped", "%s cannot forbid a key in an open object", b.target)
		}
	}
	return true
}

func (b *builder) listOptional(s *schema.Schema) {
	if b.allRequired {
		b.list(s.Source(), Reshapes, "optional", "the key is now required, and null stands for its absence")
	}
}

// dropObjectKeywords drops those that no dialect with a graph supports.
func (b *builder) dropObjectKeywords(n *node, part *schema.Schema, properties []schemafile.Property) {
	if n.closed && len(n.properties) == 0 {
		return // there is no key for them to bear on
	}
	o := part.Objects
	if len(o.PatternProperties) > 0 {
		b.drop(n, part, "patternProperties")
		hasOtherKeys := !n.closed || len(properties) > len(o.Properties) || len(n.properties) > len(properties)
		if hasOtherKeys && !schemafile.AllowsAll(o.Additional) {
			b.list(part.Source().Get("additionalProperties"), Widens, "dropped",
				"without patternProperties, it is not known which keys this applies to")
		}
	}
	if !schemafile.AllowsAll(o.PropertyNames) {
		b.drop(n, part, "propertyNames")
	}
	if !schemafile.AllowsAll(o.Unevaluated) && !seals(part, properties) {
		b.drop(n, part, "unevaluatedProperties")
	}
	if len(o.DependentRequired)+len(o.DependentSchemas) > 0 {
		b.drop(n, part, "dependencies", "dependentRequired", "dependentSchemas")
	}
}

// seals reports whether the unevaluatedProperties of s plainly forbids all keys but the given ones.
func seals(s *schema.Schema, properties []schemafile.Property) bool {
	if s.Objects.Unevaluated == nil || s.Objects.Unevaluated.Types != 0 {
		return false
	}
	seen := schemafile.PartsOf(s)
	evaluatesMore := slices.ContainsFunc(seen, func(part *schema.Schema) bool {
		if len(part.AnyOf)+len(part.OneOf) > 0 || part.If != nil {
			return true
		}
		o := part.Objects
		if o == nil {
			return false
		}
		return o.Additional != nil || len(o.PatternProperties)+len(o.DependentSchemas) > 0 || o.Unevaluated != nil && part != s
	})
	own := seen.Properties()
	hasUndeclared := slices.ContainsFunc(own, func(p schemafile.Property) bool { return !p.Declared })
	return !evaluatesMore && !hasUndeclared && len(own) == len(properties)
}

// conditionals returns the schemas that may apply to a value under the keywords that are dropped.
func (b *builder) conditionals(c conjunction) schemafile.Parts {
	found := slices.Clone(c.dropped)
	for _, part := range c.parts {
		found = append(found, part.Conditionals()...)
	}
	var all schemafile.Parts
	for len(found) > 0 && b.spend(c.parts[0].Source(), len(all)+len(found)) {
		known := len(all)
		all = all.With(found...)
		found = nil
		for _, part := range all[known:] {
			found = slices.Concat(found, part.Conditionals(), part.AnyOf, part.OneOf)
		}
	}
	return all
}

// conditionalProperties returns the keys that only dropped keywords declare, which closing the object would lose.
func (b *builder) conditionalProperties(c conjunction, declared []schemafile.Property, additional []*schema.Schema) []property {
	var found []property
	unions := map[string]*node{} // of each key's conditional schemas; nil for a key that is declared outright
	for _, p := range declared {
		unions[p.Name] = nil
	}
	for _, part := range b.conditionals(c).Objects() {
		for _, named := range part.Objects.Properties {
			union, known := unions[named.Name]
			if known && union == nil {
				continue
			}
			value := b.build(append([]*schema.Schema{named.Schema}, additional...)...)
			if value == nil {
				continue
			}
			if !known {
				union = &node{}
				unions[named.Name] = union
				found = append(found, property{name: named.Name, value: union})
				b.listOptional(named.Schema)
			}
			union.branches = append(union.branches, value)
			b.list(named.Schema.Source(), Narrows, "conditional",
				"the key is declared under a condition, and now has this schema without it")
		}
	}
	return found
}

package schemafile

import (
	"slices"

	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
)

// Parts are schemas that all apply to one value, with what they reach by $ref and allOf spelled out.
type Parts []*schema.Schema

// PartsOf returns the given schemas and their parts.
func PartsOf(schemas ...*schema.Schema) Parts { return Parts{}.With(schemas...) }

// With returns p, followed by the given schemas and their parts, none twice. It skips nil, and leaves p unchanged.
func (p Parts) With(schemas ...*schema.Schema) Parts {
	seen := make(map[*schema.Schema]bool, len(p))
	for _, part := range p {
		seen[part] = true
	}
	p = slices.Clip(p)
	var add func(...*schema.Schema)
	add = func(schemas ...*schema.Schema) {
		for _, s := range schemas {
			if s != nil && !seen[s] {
				seen[s] = true
				p = append(p, s)
				add(s.Ref)
				add(s.AllOf...)
			}
		}
	}
	add(schemas...)
	return p
}

// Constrains reports whether s has a keyword that constrains, apart from $ref, allOf, anyOf and oneOf.
func Constrains(s *schema.Schema) bool {
	return s.Types != schema.AnyType || s.Enum != nil || s.Not != nil || s.If != nil ||
		s.Numbers != nil || s.Strings != nil || s.Arrays != nil || s.Objects != nil
}

// AllowsAll reports whether s is absent, true, or has only annotations.
func AllowsAll(s *schema.Schema) bool {
	if s == nil {
		return true
	}
	return !Constrains(s) && s.Ref == nil && len(s.AllOf)+len(s.AnyOf)+len(s.OneOf) == 0
}

// Intersect returns the types that are in both sets.
func Intersect(a, b schema.Types) schema.Types {
	const numeric = schema.Integer | schema.Number
	if a&numeric != 0 && b&numeric != 0 && a&b&numeric == 0 {
		return a&b | schema.Integer // one has Number and the other Integer
	}
	return a & b
}

// Types returns the types that every part allows. Zod's {"not": {}} allows none.
func (p Parts) Types() schema.Types {
	types := schema.AnyType
	for _, part := range p {
		if part.Not != nil && AllowsAll(part.Not) {
			return 0
		}
		types = Intersect(types, part.Types)
	}
	return types
}

// Untyped reports whether type is left out. A list of all the types allows the same values, but means it.
func (p Parts) Untyped() bool {
	return p.Types() == schema.AnyType && !slices.ContainsFunc(p, func(part *schema.Schema) bool {
		return part.Source().Get("type").Is(jsonvalue.Array)
	})
}

// ImpliedTypes returns the types that the parts have keywords for: what is meant where type is left out.
func (p Parts) ImpliedTypes() (types schema.Types) {
	for _, part := range p {
		for kind, has := range map[schema.Types]bool{
			schema.Number: part.Numbers != nil, schema.String: part.Strings != nil,
			schema.Array: part.Arrays != nil, schema.Object: part.Objects != nil,
		} {
			if has {
				types |= kind
			}
		}
	}
	return types
}

// Enum returns the values that every enum and const lists, and the first part that has either, or nil.
func (p Parts) Enum() (values []*jsonvalue.Value, first *schema.Schema) {
	for _, part := range p {
		switch {
		case part.Enum == nil:
		case first == nil:
			values = part.Enum
			first = part
		default:
			values = Common(values, part.Enum)
		}
	}
	return values, first
}

// Common returns the values of a that are also in b.
func Common(a, b []*jsonvalue.Value) []*jsonvalue.Value {
	byKey := map[string][]*jsonvalue.Value{}
	for _, v := range b {
		byKey[roughKey(v)] = append(byKey[roughKey(v)], v)
	}
	return slices.DeleteFunc(slices.Clone(a), func(v *jsonvalue.Value) bool {
		return !slices.ContainsFunc(byKey[roughKey(v)], func(other *jsonvalue.Value) bool { return jsonvalue.Equal(v, other) })
	})
}

// roughKey is the same for equal values, and differs for most others.
func roughKey(v *jsonvalue.Value) string {
	if number, err := decimal.Parse(v.Text); v.Kind == jsonvalue.Number && err == nil {
		return number.String()
	}
	return v.Text
}

// A Property is a key that some part declares or requires.
type Property struct {
	Name     string
	Schemas  []*schema.Schema // its declarations, and then the additionalProperties of parts that lack one
	Declared bool
	Required bool
}

// Properties returns the keys in declared order. It passes over patternProperties.
func (p Parts) Properties() []Property {
	var properties []Property
	index := map[string]int{}
	find := func(name string) *Property {
		if _, ok := index[name]; !ok {
			index[name] = len(properties)
			properties = append(properties, Property{Name: name})
		}
		return &properties[index[name]]
	}
	objects := p.Objects()
	for _, part := range objects {
		for _, named := range part.Objects.Properties {
			property := find(named.Name)
			property.Declared = true
			property.Schemas = append(property.Schemas, named.Schema)
		}
	}
	for _, part := range objects {
		for _, name := range part.Objects.Required {
			find(name).Required = true
		}
	}
	// A part's additionalProperties applies to the keys that only other parts name.
	for _, part := range objects {
		o := part.Objects
		if AllowsAll(o.Additional) || len(o.PatternProperties) > 0 {
			continue
		}
		own := make([]bool, len(properties))
		for _, named := range o.Properties {
			own[index[named.Name]] = true
		}
		for i := range properties {
			if !own[i] {
				properties[i].Schemas = append(properties[i].Schemas, o.Additional)
			}
		}
	}
	return properties
}

// Objects returns the parts that have keywords for objects.
func (p Parts) Objects() Parts {
	return slices.DeleteFunc(slices.Clone(p), func(s *schema.Schema) bool { return s.Objects == nil })
}

// Item returns the schemas of an array's item at an index.
func (p Parts) Item(index int) (schemas []*schema.Schema) {
	for _, part := range p {
		switch a := part.Arrays; {
		case a == nil:
		case index < len(a.PrefixItems):
			schemas = append(schemas, a.PrefixItems[index])
		case a.Items != nil:
			schemas = append(schemas, a.Items)
		}
	}
	return schemas
}

// ItemCounts returns the tightest of the parts' bounds on the length of an array.
func (p Parts) ItemCounts() (least, most int) {
	most = schema.Unbounded
	for _, part := range p {
		if a := part.Arrays; a != nil {
			least = max(least, a.MinItems)
			most = min(most, a.MaxItems)
		}
	}
	return least, most
}

// Prefix returns how many of an array's first items have schemas of their own.
func (p Parts) Prefix() (length int) {
	for _, part := range p {
		if part.Arrays != nil {
			length = max(length, len(part.Arrays.PrefixItems))
		}
	}
	return length
}

// Annotation returns the first part's value for a keyword such as default, or nil.
func (p Parts) Annotation(name string) *jsonvalue.Value {
	for _, part := range p {
		if v := part.Source().Get(name); v != nil {
			return v
		}
	}
	return nil
}

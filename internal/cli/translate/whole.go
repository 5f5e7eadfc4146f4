package translate

import (
	"cmp"
	"slices"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/schema"
	"logitgate/internal/spec/schemafile"
)

// A wholeWriter writes a schema of any draft or dialect as draft 2020-12, with its meaning unchanged.
type wholeWriter struct {
	*translator
	defs  *definitions
	root  *schema.Schema // what "#" means in the result, if the source has a name for that
	types map[*schema.Schema]schema.Types
	depth int
}

// wholeSchema writes a root, which must say that it is an object.
func (t *translator) wholeSchema(root *schema.Schema) *jsonvalue.Value {
	source := root.Source()
	w := wholeWriter{translator: t, defs: t.newDefinitions(source), types: map[*schema.Schema]schema.Types{}}
	parts := schemafile.PartsOf(root)
	switch types := w.typesOf(root); {
	case types == 0:
		t.failEmpty(source)
	case types == schema.Object:
		w.root = root
	case types == schema.AnyType && parts.Untyped() && parts.ImpliedTypes() == schema.Object:
		t.list(source, Narrows, "type", `no type is stated, so it is now "object", as the keywords imply`)
	default:
		t.listWrapped(source)
		return w.defs.addTo(jsonvalue.NewObject(
			"type", "object",
			"properties", jsonvalue.NewObject(wrapperKey, asObject(w.write(root))),
			"required", jsonvalue.NewStrings(wrapperKey),
			"additionalProperties", jsonvalue.NewBool(false)))
	}
	v := asObject(w.write(root))
	v.Set("type", jsonvalue.NewString("object"))
	return w.defs.addTo(v)
}

// typesOf returns the types that a value of s can have, at most.
func (w *wholeWriter) typesOf(s *schema.Schema) schema.Types {
	types, known := w.types[s]
	if known {
		return types
	}
	parts := schemafile.PartsOf(s)
	types = parts.Types()
	if values, first := parts.Enum(); first != nil {
		var listed schema.Types
		for _, v := range values {
			listed |= typeOf(v)
		}
		types = schemafile.Intersect(types, listed)
	}
	for _, c := range choicesOf(parts) {
		var union schema.Types
		for _, branch := range c.branches {
			union |= w.typesOf(branch)
		}
		types = schemafile.Intersect(types, union)
	}
	w.types[s] = types
	return types
}

// asObject spells out a boolean schema, which MCP's clients do not take as a property's.
func asObject(v *jsonvalue.Value) *jsonvalue.Value {
	switch v.Kind {
	case jsonvalue.True:
		return jsonvalue.NewObject()
	case jsonvalue.False:
		return jsonvalue.NewObject("not", jsonvalue.NewObject())
	}
	return v
}

func (w *wholeWriter) write(s *schema.Schema) *jsonvalue.Value {
	source := s.Source()
	w.depth++
	if w.depth > maxNesting {
		w.fail(source, "values and references are nested more than %d deep", maxNesting)
	}
	defer func() { w.depth-- }()
	switch {
	case s.Types == 0 || s.Enum != nil && len(s.Enum) == 0 || !w.spend(source, 1):
		return jsonvalue.NewBool(false)
	case source.Kind == jsonvalue.True:
		return jsonvalue.NewBool(true)
	}
	w.noteDraft4(s)
	v := ownKeywords(s)
	w.spend(source, weight(v))

	// Definitions are written in order of first mention, so subschemas go in one order, whatever the source's.
	if s.Ref != nil && s.Ref == w.root {
		v.Set("$ref", jsonvalue.NewString("#"))
	} else if s.Ref != nil {
		v.Set("$ref", w.defs.ref(s.Ref, s.Ref.Source(), func() *jsonvalue.Value { return w.write(s.Ref) }))
	}
	w.setList(v, "allOf", s.AllOf)
	w.setList(v, "anyOf", s.AnyOf)
	w.setList(v, "oneOf", s.OneOf)
	w.setOne(v, "not", s.Not)
	w.setOne(v, "if", s.If)
	w.setOne(v, "then", s.Then)
	w.setOne(v, "else", s.Else)
	if s.Arrays != nil {
		w.addArrays(v, s.Arrays)
	}
	if s.Objects != nil {
		w.addObjects(v, s.Objects)
	}
	sortLike(v, source)
	return v
}

// ownKeywords writes the annotations of s, and its keywords that have no subschemas.
func ownKeywords(s *schema.Schema) *jsonvalue.Value {
	source := s.Source()
	v := jsonvalue.NewObject()
	for _, m := range source.Members {
		// A format that is no standard one is an annotation too. Beside $ref, a standard one may be out of effect.
		describes := schema.Annotates(m.Name) || m.Name == "format" && s.Ref == nil
		if describes && m.Value.Kind != jsonvalue.Null || m.Name == "default" {
			v.Members = append(v.Members, m)
		}
	}
	if s.Types != schema.AnyType {
		v.Set("type", typeValue(s.Types))
	}
	if len(s.Enum) == 1 && source.Get("const") != nil {
		v.Set("const", s.Enum[0])
	} else if s.Enum != nil {
		v.Set("enum", jsonvalue.NewArray(s.Enum...))
	}
	for _, k := range keywordsOf(s) {
		v.Set(k.name, k.value)
	}
	return v
}

func (w *wholeWriter) addArrays(v *jsonvalue.Value, a *schema.Arrays) {
	w.setList(v, "prefixItems", a.PrefixItems)
	w.setOne(v, "items", a.Items)
	w.setOne(v, "contains", a.Contains)
	if a.Contains != nil && a.MinContains != 1 {
		v.Set("minContains", jsonvalue.NewInteger(a.MinContains))
	}
	if a.MaxContains < schema.Unbounded {
		v.Set("maxContains", jsonvalue.NewInteger(a.MaxContains))
	}
	w.setOne(v, "unevaluatedItems", a.Unevaluated)
}

func (w *wholeWriter) addObjects(v *jsonvalue.Value, o *schema.Objects) {
	w.setNamed(v, "properties", o.Properties)
	w.setNamed(v, "patternProperties", o.PatternProperties)
	if o.Required != nil {
		v.Set("required", jsonvalue.NewStrings(o.Required...))
	}
	w.setOne(v, "additionalProperties", o.Additional)
	w.setOne(v, "propertyNames", o.PropertyNames)
	w.setNamed(v, "dependentSchemas", o.DependentSchemas)
	if len(o.DependentRequired) > 0 {
		lists := jsonvalue.NewObject()
		for _, dependency := range o.DependentRequired {
			lists.Add(dependency.Name, jsonvalue.NewStrings(dependency.Required...))
		}
		w.setMap(v, "dependentRequired", lists)
	}
	w.setOne(v, "unevaluatedProperties", o.Unevaluated)
}

func (w *wholeWriter) setOne(v *jsonvalue.Value, name string, s *schema.Schema) {
	if s != nil {
		v.Set(name, w.write(s))
	}
}

func (w *wholeWriter) setList(v *jsonvalue.Value, name string, schemas []*schema.Schema) {
	if len(schemas) > 0 {
		list := jsonvalue.NewArray()
		for _, s := range schemas {
			list.Items = append(list.Items, w.write(s))
		}
		v.Set(name, list)
	}
}

func (w *wholeWriter) setNamed(v *jsonvalue.Value, name string, schemas []schema.Named) {
	if schemas == nil {
		return
	}
	named := jsonvalue.NewObject()
	for _, s := range schemas {
		value := w.write(s.Schema)
		if name == "properties" {
			value = asObject(value)
		}
		named.Add(s.Name, value)
	}
	w.setMap(v, name, named)
}

// setMap sets a keyword whose value is an object. Old and new dependencies may name one key twice, and then the
// second goes under allOf.
func (w *wholeWriter) setMap(v *jsonvalue.Value, name string, entries *jsonvalue.Value) {
	seen, repeats := map[string]bool{}, jsonvalue.NewObject()
	entries.Members = slices.DeleteFunc(entries.Members, func(m jsonvalue.Member) bool {
		repeated := seen[m.Name]
		seen[m.Name] = true
		if repeated {
			repeats.Members = append(repeats.Members, m)
		}
		return repeated
	})
	v.Set(name, entries)
	if len(repeats.Members) > 0 {
		all := cmp.Or(v.Get("allOf"), jsonvalue.NewArray())
		v.Set("allOf", jsonvalue.NewArray(append(all.Items, jsonvalue.NewObject(name, repeats))...))
	}
}

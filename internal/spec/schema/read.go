package schema

import (
	"slices"
	"strings"

	"logitgate/internal/spec/decimal"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// schema reads the schema v, which lies in the given resource. An absent one gives nil.
func (r *reader) schema(v *jsonvalue.Value, in *resource) *Schema {
	if v == nil || r.err != nil {
		return nil
	}
	s := Schema{Types: AnyType, source: v}
	switch v.Kind {
	case jsonvalue.True:
		return r.typeOnly(&s)
	case jsonvalue.False:
		s.Types = 0
		return r.typeOnly(&s)
	}
	if v.Kind != jsonvalue.Object {
		r.fail(refusal.Malformed, v, "expected a schema, which is an object or a boolean, found %s", v.Kind)
		return nil
	}
	if known := r.read[v]; known != nil {
		return known
	}
	r.noteRepeats(v)
	f := fields{in: in}
	r.collect(v, &f)
	r.values(&s, &f)
	r.nullable(&s, &f)
	r.noteRuledOut(&s)
	r.dropInapplicable(s.Types, &f)
	if s.Enum == nil && !f.hasAny(kRef, kUnevaluatedProperties) {
		return r.typeOnly(&s)
	}

	target := r.applicators(&s, &f)
	if f.hasAny(kMinimum, kMultipleOf) {
		s.Numbers = r.numbers(&f)
	}
	if f.hasAny(kMinLength, kFormat) {
		s.Strings = r.strings(&f)
	}
	if f.hasAny(kItems, kUnevaluatedItems) {
		s.Arrays = r.arrays(&f)
	}
	if f.hasAny(kProperties, kUnevaluatedProperties) {
		s.Objects = r.objects(&f)
	}
	shared := r.intern(&s, target)
	if r.count > MaxSchemas {
		r.fail(refusal.TooLarge, v, "the schema has more than %d distinct subschemas", MaxSchemas)
	}
	put(&r.read, v, shared)
	return shared
}

// list reads an array of schemas.
func (r *reader) list(v *jsonvalue.Value, in *resource) []*Schema {
	if !r.expect(v, jsonvalue.Array) || len(v.Items) == 0 {
		return nil
	}
	schemas := make([]*Schema, len(v.Items))
	for i, item := range v.Items {
		schemas[i] = r.schema(item, in)
	}
	return schemas
}

// values reads type, enum and const.
func (r *reader) values(s *Schema, f *fields) {
	if declared := f.of[kType]; declared != nil {
		s.Types = r.types(declared)
		s.BareIntegers = f.in.draft == draft4 && s.Types&Integer != 0
	}
	if enum := f.of[kEnum]; r.expect(enum, jsonvalue.Array) {
		s.Enum = enum.Items
		if s.Enum == nil {
			s.Enum = []*jsonvalue.Value{} // it allows nothing, where nil allows all
		}
	}
	constant := f.of[kConst]
	if constant == nil {
		return
	}
	isConstant := func(v *jsonvalue.Value) bool { return jsonvalue.Equal(v, constant) }
	if s.Enum == nil || slices.ContainsFunc(s.Enum, isConstant) {
		s.Enum = []*jsonvalue.Value{constant}
	} else {
		s.Enum = []*jsonvalue.Value{}
	}
}

// nullable reads that keyword. In OpenAPI it widens type and nothing else. Gemini's enums hold only strings, so
// there it widens both.
func (r *reader) nullable(s *Schema, f *fields) {
	nullable := f.of[kNullable]
	if !r.flag(nullable) {
		return
	}
	s.Types |= Null
	typeName := f.of[kType].AsString()
	isGemini := typeName != strings.ToLower(typeName) // which writes "STRING"
	enumLacksNull := s.Enum != nil && !slices.ContainsFunc(s.Enum, func(v *jsonvalue.Value) bool { return v.Is(jsonvalue.Null) })
	switch {
	case enumLacksNull && isGemini:
		s.Enum = append(slices.Clip(s.Enum), jsonvalue.NewNull())
	case enumLacksNull:
		r.note(nullable, "nullable has no effect, because enum or const does not list null")
	case f.hasAny(kRef, kOneOf):
		r.note(nullable, "nullable widens only type: null must still pass $ref, allOf, anyOf and oneOf")
	}
}

// noteRuledOut notes each value of enum or const that can never be written, such as 10001 under "type": "string".
func (r *reader) noteRuledOut(s *Schema) {
	for _, v := range s.Enum {
		if s.Types.allow(v) {
			continue
		}
		if s.Types&String != 0 && v.Kind != jsonvalue.Null {
			r.note(v, "this is %s, which type rules out; put it in quotes if it is a string", v.Kind)
		} else {
			r.note(v, "this is %s, which type rules out", v.Kind)
		}
	}
}

// allow reports whether a value has one of the types.
func (t Types) allow(v *jsonvalue.Value) bool {
	switch v.Kind {
	case jsonvalue.Null:
		return t&Null != 0
	case jsonvalue.False, jsonvalue.True:
		return t&Boolean != 0
	case jsonvalue.String:
		return t&String != 0
	case jsonvalue.Array:
		return t&Array != 0
	case jsonvalue.Object:
		return t&Object != 0
	}
	if t&Integer == 0 {
		return t&Number != 0
	}
	number, err := decimal.Parse(v.Text)
	return err != nil || number.IsInteger()
}

func (r *reader) types(v *jsonvalue.Value) Types {
	if v.Kind != jsonvalue.Array {
		return r.namedType(v)
	}
	var types Types
	for _, item := range v.Items {
		if item.Kind == jsonvalue.Null { // as YAML reads [string, null]
			types |= Null
		} else {
			types |= r.namedType(item)
		}
	}
	if types&Number != 0 {
		types &^= Integer
	}
	return types
}

func (r *reader) namedType(v *jsonvalue.Value) Types {
	if !r.expect(v, jsonvalue.String) {
		return 0
	}
	types := typeByName(v.Text)
	if types == 0 {
		const message = "unknown type %.40q; the types are null, boolean, integer, number, string, array and object"
		r.fail(refusal.Malformed, v, message, v.Text)
	}
	return types
}

// typeByName returns 0 for a name that is no type's.
func typeByName(name string) Types {
	switch name {
	case "null", "NULL":
		return Null
	case "boolean", "BOOLEAN":
		return Boolean
	case "integer", "INTEGER":
		return Integer
	case "number", "NUMBER":
		return Number
	case "string", "STRING":
		return String
	case "array", "ARRAY":
		return Array
	case "object", "OBJECT":
		return Object
	case "TYPE_UNSPECIFIED":
		return AnyType
	}
	return 0
}

// applicators reads the keywords that apply subschemas to the value itself. It returns the target of $ref.
func (r *reader) applicators(s *Schema, f *fields) target {
	s.AllOf = r.list(f.of[kAllOf], f.in)
	s.AnyOf = r.list(f.of[kAnyOf], f.in)
	s.OneOf = r.list(f.of[kOneOf], f.in)
	for _, branches := range f.of[kAnyOf : kOneOf+1] {
		if branches != nil && len(branches.Items) == 0 {
			r.fail(refusal.Malformed, branches, "expected at least one schema")
		}
	}
	s.Not = r.schema(f.of[kNot], f.in)
	s.If = r.schema(f.of[kIf], f.in)
	if s.If != nil {
		s.Then = r.schema(f.of[kThen], f.in)
		s.Else = r.schema(f.of[kElse], f.in)
	} else {
		r.noteWithout(f, "if", kThen, kElse)
	}

	// A Schema has one Ref. Any further kind of reference in the same object goes under allOf.
	first := noTarget
	for k := kRef; k <= kRecursiveRef; k++ {
		if !r.expect(f.of[k], jsonvalue.String) {
			continue
		}
		to := r.follow(k, f.of[k], f.in)
		if first == noTarget {
			first = to
		} else {
			s.AllOf = append(s.AllOf, r.intern(&Schema{Types: AnyType, source: f.of[k]}, to))
		}
	}
	return first
}

// noteWithout notes those of the keywords that are present although what they need is not.
func (r *reader) noteWithout(f *fields, needed string, dependent ...keyword) {
	for _, k := range dependent {
		if f.of[k] != nil {
			r.note(f.of[k], "%s has no effect without %s", keywords[k].name, needed)
		}
	}
}

// flag reads a boolean that is false when absent or null.
func (r *reader) flag(v *jsonvalue.Value) bool {
	if v != nil && v.Kind != jsonvalue.Null && !isBoolean(v) {
		r.fail(refusal.Malformed, v, "expected true or false, found %s", v.Kind)
	}
	return v.Is(jsonvalue.True)
}

func isBoolean(v *jsonvalue.Value) bool { return v.Is(jsonvalue.True) || v.Is(jsonvalue.False) }

// put stores into a map that is made on first use: most documents need few of the reader's maps.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

package schema

import (
	"strings"

	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// A draft is a version of JSON Schema. Later drafts compare greater.
type draft uint8

const (
	draft4 draft = iota
	draft6
	draft7
	draft2019
	draft2020
	undeclared // 2020-12 with OpenAPI's nullable
)

func (d draft) String() string {
	return [...]string{"draft 4", "draft 6", "draft 7", "draft 2019-09", "draft 2020-12", "draft 2020-12"}[d]
}

// draftOf returns the draft that the value of $schema declares.
func (r *reader) draftOf(v *jsonvalue.Value) draft {
	if !r.expect(v, jsonvalue.String) {
		return undeclared
	}
	d, known := draftByVersion[versionOf(v.Text)]
	switch {
	case known:
		return d
	case versionOf(v.Text) == "draft-03":
		r.draft3 = true
		return draft4
	case strings.HasPrefix(versionOf(v.Text), "draft-0"):
		r.fail(refusal.Unsupported, v, "the drafts supported are 3, 4, 6, 7, 2019-09 and 2020-12")
	default:
		r.note(v, "unknown meta-schema; the schema is read as draft 2020-12")
	}
	return undeclared
}

var draftByVersion = map[string]draft{
	"draft-04": draft4, "draft-05": draft4, "draft-06": draft6, "draft-07": draft7,
	"2019-09": draft2019, "2020-12": draft2020, "schema": undeclared,
}

// versionOf returns the part of a standard meta-schema's URI that tells it from the others.
func versionOf(uri string) string {
	_, path, _ := strings.Cut(uri, "json-schema.org/")
	version, _, _ := strings.Cut(strings.TrimPrefix(path, "draft/"), "/")
	return strings.TrimSuffix(version, "#")
}

// A keyword numbers the members of a schema object that are known.
type keyword uint8

// The keywords that have an effect, grouped by the type that they apply to. Code names a group by its first and
// its last, so the order matters. After them come the classes of those that have none.
const (
	kType keyword = iota
	kNullable
	kEnum
	kConst
	kRef
	kDynamicRef
	kRecursiveRef
	kAllOf
	kAnyOf
	kOneOf
	kNot
	kIf
	kThen
	kElse

	kMinimum
	kMaximum
	kExclusiveMinimum
	kExclusiveMaximum
	kMultipleOf

	kMinLength
	kMaxLength
	kPattern
	kFormat

	kItems
	kPrefixItems
	kAdditionalItems
	kMinItems
	kMaxItems
	kContains
	kMinContains
	kMaxContains
	kUniqueItems
	kUnevaluatedItems

	kProperties
	kPatternProperties
	kAdditionalProperties
	kRequired
	kPropertyNames
	kMinProperties
	kMaxProperties
	kDependencies
	kDependentRequired
	kDependentSchemas
	kPropertyOrdering
	kUnevaluatedProperties

	annotation // also the number of those above
	identifier
	metaSchema
	definitions
)

// A shape says where a keyword's value has subschemas.
type shape uint8

const (
	data       shape = iota // nowhere
	subschemas              // it is one, or an array of them
	schemaMap               // it is an object of them
)

// keywords gives each keyword's name, the first draft that has it, and its shape.
var keywords = [annotation]struct {
	name  string
	since draft
	shape shape
}{
	kType:         {"type", draft4, data},
	kNullable:     {"nullable", undeclared, data},
	kEnum:         {"enum", draft4, data},
	kConst:        {"const", draft6, data},
	kRef:          {"$ref", draft4, data},
	kDynamicRef:   {"$dynamicRef", draft2020, data},
	kRecursiveRef: {"$recursiveRef", draft2019, data},
	kAllOf:        {"allOf", draft4, subschemas},
	kAnyOf:        {"anyOf", draft4, subschemas},
	kOneOf:        {"oneOf", draft4, subschemas},
	kNot:          {"not", draft4, subschemas},
	kIf:           {"if", draft7, subschemas},
	kThen:         {"then", draft7, subschemas},
	kElse:         {"else", draft7, subschemas},

	kMinimum:          {"minimum", draft4, data},
	kMaximum:          {"maximum", draft4, data},
	kExclusiveMinimum: {"exclusiveMinimum", draft4, data},
	kExclusiveMaximum: {"exclusiveMaximum", draft4, data},
	kMultipleOf:       {"multipleOf", draft4, data},

	kMinLength: {"minLength", draft4, data},
	kMaxLength: {"maxLength", draft4, data},
	kPattern:   {"pattern", draft4, data},
	kFormat:    {"format", draft4, data},

	kItems:            {"items", draft4, subschemas},
	kPrefixItems:      {"prefixItems", draft2020, subschemas},
	kAdditionalItems:  {"additionalItems", draft4, subschemas},
	kMinItems:         {"minItems", draft4, data},
	kMaxItems:         {"maxItems", draft4, data},
	kContains:         {"contains", draft6, subschemas},
	kMinContains:      {"minContains", draft2019, data},
	kMaxContains:      {"maxContains", draft2019, data},
	kUniqueItems:      {"uniqueItems", draft4, data},
	kUnevaluatedItems: {"unevaluatedItems", draft2019, subschemas},

	kProperties:            {"properties", draft4, schemaMap},
	kPatternProperties:     {"patternProperties", draft4, schemaMap},
	kAdditionalProperties:  {"additionalProperties", draft4, subschemas},
	kRequired:              {"required", draft4, data},
	kPropertyNames:         {"propertyNames", draft6, subschemas},
	kMinProperties:         {"minProperties", draft4, data},
	kMaxProperties:         {"maxProperties", draft4, data},
	kDependencies:          {"dependencies", draft4, schemaMap},
	kDependentRequired:     {"dependentRequired", draft2019, data},
	kDependentSchemas:      {"dependentSchemas", draft2019, schemaMap},
	kPropertyOrdering:      {"propertyOrdering", draft4, data},
	kUnevaluatedProperties: {"unevaluatedProperties", draft2019, subschemas},
}

var keywordByName = func() map[string]keyword {
	byName := map[string]keyword{
		"$id": identifier, "id": identifier, "$schema": metaSchema, "$defs": definitions, "definitions": definitions,
	}
	for _, name := range strings.Fields(`title description default examples example deprecated readOnly writeOnly
		$comment $anchor $dynamicAnchor $recursiveAnchor $vocabulary contentEncoding contentMediaType contentSchema
		discriminator externalDocs xml propertyOrder`) {
		byName[name] = annotation
	}
	for k, entry := range keywords {
		byName[entry.name] = keyword(k)
	}
	return byName
}()

func isStandardFormat(name string) bool {
	switch name {
	case "date-time", "date", "time", "duration", "email", "idn-email", "hostname", "idn-hostname", "ipv4", "ipv6",
		"uri", "uri-reference", "iri", "iri-reference", "uuid", "uri-template", "json-pointer",
		"relative-json-pointer", "regex":
		return true
	}
	return false
}

// fields holds the keywords of one schema object that are in effect.
type fields struct {
	of      [annotation]*jsonvalue.Value
	present uint64 // a bit for each keyword
	in      *resource
}

// hasAny reports whether a keyword from first to last is present.
func (f *fields) hasAny(first, last keyword) bool {
	group := uint64(1)<<(last+1) - uint64(1)<<first
	return f.present&group != 0
}

func (f *fields) remove(k keyword) {
	f.of[k] = nil
	f.present &^= 1 << k
}

// collect sorts the members of a schema object into f, and notes those that have no effect.
func (r *reader) collect(object *jsonvalue.Value, f *fields) {
	var declared *jsonvalue.Value
	for _, member := range object.Members {
		switch k, known := keywordByName[member.Name]; {
		case !known:
			r.checkDraft3(member)
			r.noteUnknown(member)
		case k == kRequired && isBoolean(member.Value):
			r.noteRequiredFlag(object, member.Value)
		case k < annotation:
			f.of[k] = member.Value
			f.present |= 1 << k
		case k == identifier && object != f.in.root:
			f.in = r.resourceOf(object)
		case k == metaSchema:
			declared = member.Value
		}
	}
	if declared != nil && object != f.in.root {
		r.noteInnerDraft(declared, f.in.draft)
	}
	if f.in.draft != undeclared {
		r.applyDraft(f)
	}
}

// noteInnerDraft notes a $schema that is not at the root of a resource, if it differs from the draft that applies.
func (r *reader) noteInnerDraft(declared *jsonvalue.Value, applies draft) {
	other, known := draftByVersion[versionOf(declared.Text)]
	if known && min(other, draft2020) != min(applies, draft2020) { // undeclared counts as 2020-12
		r.note(declared, "$schema is ignored in a subschema without an identifier; %s applies", applies)
	}
}

// applyDraft removes the keywords that the declared draft ignores.
func (r *reader) applyDraft(f *fields) {
	draft := f.in.draft
	for k := keyword(0); f.present>>k != 0; k++ {
		switch {
		case f.of[k] == nil:
		case keywords[k].since > draft:
			r.note(f.of[k], "%s is ignored: $schema declares %s, which lacks it", keywords[k].name, draft)
			f.remove(k)
		case draft <= draft7 && f.of[kRef] != nil && k != kRef:
			r.note(f.of[k], "%s is ignored: in %s nothing beside $ref applies", keywords[k].name, draft)
			f.remove(k)
		}
	}
}

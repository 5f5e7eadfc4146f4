package constraint

import (
	"cmp"
	"slices"
	"strings"

	"logitgate/internal/spec/jsonvalue"
)

var (
	// mapKeywords hold subschemas by name, and nestingKeywords hold one subschema or a list.
	mapKeywords     = []string{"properties", "$defs", "definitions"}
	nestingKeywords = []string{"items", "prefixItems", "additionalItems", "additionalProperties", "anyOf", "oneOf", "allOf"}

	// mergingKeywords make several subschemas speak of one value. None of those can be closed by itself.
	mergingKeywords = []string{
		"not", "if", "contains", "patternProperties", "dependencies", "dependentRequired", "dependentSchemas",
		"unevaluatedProperties", "unevaluatedItems", "$dynamicRef", "$recursiveRef",
	}
	// Two of these groups in one subschema do the same.
	describingKeywords = [][]string{
		{"properties", "required", "additionalProperties", "minProperties", "propertyNames", "items", "prefixItems", "minItems"},
		{"$ref"}, {"anyOf"}, {"oneOf"}, {"allOf"}, {"enum", "const"},
	}
)

// SpellClosed returns a schema whose own reading is the closed reading of s: {"properties": {"a": {}}} gains
// "additionalProperties": false, and a tuple "items": false. That works only for a plain schema, in which one
// subschema alone describes each value.
func SpellClosed(s *jsonvalue.Value) (closed *jsonvalue.Value, isPlain bool) {
	return spellClosed(s, "")
}

// spellClosed takes the draft that the enclosing schemas declare, if any.
func spellClosed(s *jsonvalue.Value, draft string) (closed *jsonvalue.Value, isPlain bool) {
	if s.Kind != jsonvalue.Object {
		return s, true
	}
	draft = cmp.Or(s.GetText("$schema"), draft)
	if merges(s) || s.Get("prefixItems") != nil && predatesPrefixItems(draft) {
		return nil, false
	}
	closed = jsonvalue.NewObject()
	for _, member := range s.Members {
		value, isPlain := spellMemberClosed(member, draft)
		if !isPlain {
			return nil, false
		}
		closed.Members = append(closed.Members, jsonvalue.Member{Name: member.Name, Value: value})
	}
	if keyword := closingKeyword(s); keyword != "" && s.At(keyword) == nil {
		closed.Set(keyword, jsonvalue.NewBool(false))
	}
	return closed, true
}

// spellMemberClosed closes the subschemas that a keyword holds, if any.
func spellMemberClosed(member jsonvalue.Member, draft string) (closed *jsonvalue.Value, isPlain bool) {
	nests := slices.Contains(nestingKeywords, member.Name)
	switch {
	case slices.Contains(mapKeywords, member.Name), nests && member.Value.Is(jsonvalue.Array):
		return spellEachClosed(member.Value, draft)
	case nests:
		return spellClosed(member.Value, draft)
	}
	return member.Value, true
}

// spellEachClosed takes a list of subschemas, or an object of them.
func spellEachClosed(v *jsonvalue.Value, draft string) (closed *jsonvalue.Value, isPlain bool) {
	closed = &jsonvalue.Value{Kind: v.Kind, Text: v.Text, Items: slices.Clone(v.Items), Members: slices.Clone(v.Members)}
	for i, item := range v.Items {
		closed.Items[i], isPlain = spellClosed(item, draft)
		if !isPlain {
			return nil, false
		}
	}
	for i, member := range v.Members {
		closed.Members[i].Value, isPlain = spellClosed(member.Value, draft)
		if !isPlain {
			return nil, false
		}
	}
	return closed, true
}

// merges reports whether a subschema makes several subschemas speak of one value.
func merges(s *jsonvalue.Value) bool {
	has := func(keyword string) bool { return s.Get(keyword) != nil }
	groups := 0
	for _, keywords := range describingKeywords {
		if slices.ContainsFunc(keywords, has) {
			groups++
		}
	}
	// Closing a branch of oneOf changes which branches overlap, unless a tag keeps them apart.
	overlaps := has("oneOf") && !has("discriminator")
	return groups > 1 || overlaps || len(s.At("allOf").AsItems()) > 1 || slices.ContainsFunc(mergingKeywords, has)
}

// predatesPrefixItems reports whether a draft is one in which "items": false forbids every item.
func predatesPrefixItems(draft string) bool {
	return draft != "" && !strings.Contains(draft, "2020-12")
}

// closingKeyword returns the keyword that closes a subschema when it is false, or nothing if the subschema is
// free-form, or needs or describes more than it declares.
func closingKeyword(s *jsonvalue.Value) string {
	if properties := s.At("properties"); len(properties.AsMembers()) > 0 {
		declared := properties.Index()
		isUndeclared := func(key *jsonvalue.Value) bool { return declared[key.AsString()] == nil }
		needsUndeclared := slices.ContainsFunc(s.At("required").AsItems(), isUndeclared)
		if needsUndeclared || s.At("minProperties") != nil || s.At("propertyNames") != nil {
			return ""
		}
		return "additionalProperties"
	}
	minItems, _ := s.At("minItems").AsInteger()
	isLongEnough := func(tuple []*jsonvalue.Value) bool { return len(tuple) > 0 && minItems <= int64(len(tuple)) }
	switch {
	case isLongEnough(s.At("prefixItems").AsItems()):
		return "items"
	case isLongEnough(s.At("items").AsItems()):
		return "additionalItems"
	}
	return ""
}

package gateway

import (
	"slices"
	"strings"

	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/envelope"
	"logitgate/internal/spec/jsonvalue"
	jsonschema "logitgate/internal/spec/schema"
)

// Masks and checks must read a schema alike, or the mask lets the model write what the check then refuses. Both
// take objects as closed, unless the request tells the plugin otherwise. Engines differ in their own reading, so
// the schema that one is sent says outright what closed means for it.

const closedObjectsKey = "logitgate_closed_objects"

// noArguments has properties, since some chat templates fail without.
var noArguments = constant(`{"type": "object", "properties": {}, "additionalProperties": false}`)

func asksForOpenObjects(body *value) (bool, error) {
	option := get(body, xargsKey, closedObjectsKey)
	if option == nil {
		return false, nil
	}
	closed, isFlag := flagOf(option)
	if !isFlag {
		return false, refuse(pointer(option), "%s must be 0 or 1", closedObjectsKey)
	}
	return !closed, nil
}

// reading returns how a target's schema is read.
func (q *request) reading(t *target) validate.Objects {
	switch {
	case q.openObjects:
		return validate.Open
	case t.tool != "":
		return validate.Arguments
	}
	return validate.Closed
}

// maskSchema returns the schema by which the backend is to mask a target.
func (t *turn) maskSchema(target *target) *value {
	written := unwrapped(target.schemaText)
	switch {
	case t.openObjects:
		return written
	case target.schema.TakesNoArguments():
		return overlay(written, noArguments)
	}
	if closed, isPlain := spellClosed(written); isPlain {
		return closed
	}
	return written
}

// unwrapped takes off a provider's wrapper, as validation does. To a stock engine, the wrapper allows any JSON.
func unwrapped(v *value) *value {
	found, err := envelope.Read(v, jsonschema.Asserts)
	switch {
	case err != nil:
		return v
	case len(found.Answers) == 1:
		return found.Answers[0].Schema
	case len(found.Tools) == 1 && found.Tools[0].Input != nil:
		return found.Tools[0].Input
	}
	return v
}

// answerMembers returns the members of a request that make the backend mask the answer.
func (t *turn) answerMembers() *value {
	members := t.answer.members
	// A backend with a sidecar has the same reading, and may have been warmed with the schema as it is written.
	if t.answer.schemaText == nil || t.answer.schemaText == anyObject || t.config.Receipts != nil {
		return members
	}
	for _, path := range [][]string{{"response_format", "json_schema", "schema"}, {"structured_outputs", "json"}} {
		if get(members, path...) != nil {
			return replaced(members, path, t.maskSchema(&t.answer.target))
		}
	}
	return members
}

func replaced(v *value, path []string, member *value) *value {
	if len(path) == 0 {
		return member
	}
	return with(v, path[0], replaced(get(v, path[0]), path[1:], member))
}

var (
	// schemaMaps hold subschemas by name, and schemaPlaces hold one subschema or a list.
	schemaMaps   = []string{"properties", "$defs", "definitions"}
	schemaPlaces = []string{"items", "prefixItems", "additionalItems", "additionalProperties", "anyOf", "oneOf", "allOf"}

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

// spellClosed returns a schema whose own reading is the closed reading of s: {"properties": {"a": {}}} gains
// "additionalProperties": false, and a tuple "items": false. That works only for a plain schema, in which one
// subschema alone describes each value.
func spellClosed(s *value) (closed *value, isPlain bool) {
	if s.Kind != jsonvalue.Object {
		return s, true
	}
	if merges(s) || s.Get("prefixItems") != nil && predatesPrefixItems(s) {
		return nil, false
	}
	closed = object()
	for _, m := range s.Members {
		isPlace := slices.Contains(schemaPlaces, m.Name)
		isPlain = true
		if slices.Contains(schemaMaps, m.Name) || isPlace && m.Value.Kind == jsonvalue.Array {
			m.Value, isPlain = spellEachClosed(m.Value)
		} else if isPlace {
			m.Value, isPlain = spellClosed(m.Value)
		}
		if !isPlain {
			return nil, false
		}
		closed.Members = append(closed.Members, m)
	}
	if keyword := closingKeyword(s); keyword != "" && get(s, keyword) == nil {
		closed = with(closed, keyword, no)
	}
	return closed, true
}

// spellEachClosed takes a list of subschemas, or an object of them.
func spellEachClosed(v *value) (closed *value, isPlain bool) {
	closed = &value{Kind: v.Kind, Text: v.Text, Items: slices.Clone(v.Items), Members: slices.Clone(v.Members)}
	for i, item := range v.Items {
		closed.Items[i], isPlain = spellClosed(item)
		if !isPlain {
			return nil, false
		}
	}
	for i, m := range v.Members {
		closed.Members[i].Value, isPlain = spellClosed(m.Value)
		if !isPlain {
			return nil, false
		}
	}
	return closed, true
}

func merges(s *value) bool {
	has := func(keyword string) bool { return s.Get(keyword) != nil }
	groups := 0
	for _, keywords := range describingKeywords {
		if slices.ContainsFunc(keywords, has) {
			groups++
		}
	}
	// Closing a branch of oneOf changes which branches overlap, unless a tag keeps them apart.
	overlaps := has("oneOf") && !has("discriminator")
	return groups > 1 || overlaps || len(itemsOf(get(s, "allOf"))) > 1 || slices.ContainsFunc(mergingKeywords, has)
}

// predatesPrefixItems reports whether a subschema is of a draft in which "items": false forbids every item.
func predatesPrefixItems(s *value) bool {
	for ; s != nil; s = s.Parent {
		if draft := textOf(get(s, "$schema")); draft != "" {
			return !strings.Contains(draft, "2020-12")
		}
	}
	return false
}

// closingKeyword returns the keyword that closes a subschema when it is false, or nothing if the subschema is
// free-form, or needs or describes more than it declares.
func closingKeyword(s *value) string {
	if properties := get(s, "properties"); len(membersOf(properties)) > 0 {
		declared := properties.Index()
		undeclared := func(key *value) bool { return declared[textOf(key)] == nil }
		if get(s, "minProperties") != nil || get(s, "propertyNames") != nil || slices.ContainsFunc(itemsOf(get(s, "required")), undeclared) {
			return ""
		}
		return "additionalProperties"
	}
	least, _ := integerOf(get(s, "minItems"))
	if tuple := itemsOf(get(s, "prefixItems")); len(tuple) > 0 && least <= int64(len(tuple)) {
		return "items"
	}
	if tuple := itemsOf(get(s, "items")); len(tuple) > 0 && least <= int64(len(tuple)) {
		return "additionalItems"
	}
	return ""
}

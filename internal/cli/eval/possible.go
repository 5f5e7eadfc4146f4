package eval

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"logitgate/internal/rules/validate"
	"logitgate/internal/spec/jsonvalue"
)

// An expected value that its schema forbids would count against every mode, and look like the model's fault.
// A pattern may leave members out and offer choices, so it cannot be validated. It is turned into a schema
// instead, and the engine is asked whether any value satisfies both.

func (p *Prompt) checkPossible() error {
	if p.answer != nil {
		return checkAllowed(p.answer, p.schema, p.closed)
	}
	for _, call := range p.calls.Items {
		name := call.GetText("name")
		at := slices.IndexFunc(p.tools.Items, func(tool *value) bool { return textOf(get(tool, "function", "name")) == name })
		parameters := cmp.Or(get(p.tools.Items[at], "function", "parameters"), object())
		if err := checkAllowed(call.Get("arguments"), parameters, p.arguments[name]); err != nil {
			return err
		}
	}
	return nil
}

// checkAllowed returns an error if it is proved that no valid value matches the pattern. closed is the schema
// with closed objects.
func checkAllowed(pattern, schema *value, closed *validate.Schema) error {
	if excludes(schema, schemaOf(pattern)) {
		return fmt.Errorf("%s: the schema forbids this expected value", culprit(pattern, schema).Pointer())
	}
	for _, m := range pattern.Members {
		if closed.Invents(fixedPart(object(m.Name, m.Value))) {
			return fmt.Errorf("%s: the expected value has a key that the schema does not declare", m.Value.Pointer())
		}
	}
	return nil
}

// culprit returns the first member of a pattern that is forbidden by itself, or else the pattern.
func culprit(pattern, schema *value) *value {
	for _, m := range pattern.Members {
		if excludes(schema, schemaOf(object(m.Name, m.Value))) {
			return m.Value
		}
	}
	return pattern
}

// excludes adds the other schema to the root's allOf, which leaves references as they are.
func excludes(schema, other *value) bool {
	both := object("allOf", array(append(slices.Clip(itemsOf(schema.Get("allOf"))), other)...))
	for _, m := range schema.Members {
		if m.Name != "allOf" {
			both.Members = append(both.Members, m)
		}
	}
	return validate.Unsatisfiable(compact(both))
}

// schemaOf returns a schema that allows at least the values that match a pattern. Every draft reads it alike.
func schemaOf(pattern *value) *value {
	if inner := pattern.Get(optional); inner != nil {
		return schemaOf(inner)
	}
	if options := pattern.Get(anyOf); options != nil {
		return object("anyOf", schemasOf(options))
	}
	if pattern.Get(like) != nil {
		return object("type", quoted("string"))
	}
	switch pattern.Kind {
	case jsonvalue.Array:
		length := number(strconv.Itoa(len(pattern.Items)))
		return object("type", quoted("array"), "items", schemasOf(pattern), "minItems", length, "maxItems", length)
	case jsonvalue.Object:
		properties, required := object(), array()
		for _, m := range pattern.Members {
			properties.Members = append(properties.Members, jsonvalue.Member{Name: m.Name, Value: schemaOf(m.Value)})
			if !(matcher{}).matches(m.Value, nil) {
				required.Items = append(required.Items, quoted(m.Name))
			}
		}
		return object("type", quoted("object"), "properties", properties, "required", required)
	}
	return object("enum", spellings(pattern))
}

func schemasOf(patterns *value) *value {
	schemas := array()
	for _, pattern := range patterns.Items {
		schemas.Items = append(schemas.Items, schemaOf(pattern))
	}
	return schemas
}

// spellings returns a scalar, and what matches it in another type, as "18" does 18.
func spellings(scalar *value) *value {
	if text := quoted(compact(scalar)); spells(text, scalar) {
		return array(scalar, text)
	}
	if inner, err := jsonvalue.Parse(scalar.Text); err == nil && spells(scalar, inner) {
		return array(scalar, inner)
	}
	return array(scalar)
}

// fixedPart returns the keys that every match of a pattern has, with null where the pattern has an operator.
func fixedPart(pattern *value) *value {
	if pattern.Get(optional) != nil || pattern.Get(anyOf) != nil || pattern.Get(like) != nil {
		return &value{Kind: jsonvalue.Null}
	}
	fixed := &value{Kind: pattern.Kind, Text: pattern.Text}
	for _, item := range pattern.Items {
		fixed.Items = append(fixed.Items, fixedPart(item))
	}
	for _, m := range pattern.Members {
		if !(matcher{}).matches(m.Value, nil) {
			fixed.Members = append(fixed.Members, jsonvalue.Member{Name: m.Name, Value: fixedPart(m.Value)})
		}
	}
	return fixed
}

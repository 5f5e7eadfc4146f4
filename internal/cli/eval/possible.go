package eval

import (
	"fmt"
	"slices"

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
	for _, call := range p.calls.AsItems() {
		f := p.functions[call.GetText("name")]
		if err := checkAllowed(call.Get("arguments"), f.parameters, f.arguments); err != nil {
			return err
		}
	}
	return nil
}

// checkAllowed returns an error if it is proved that no valid value matches the pattern. closed is the schema
// with closed objects.
func checkAllowed(pattern, schema *jsonvalue.Value, closed *validate.Schema) error {
	if excludes(schema, schemaOf(pattern)) {
		return fmt.Errorf("%s: the schema forbids this expected value", culprit(pattern, schema).Pointer())
	}
	for _, m := range pattern.Members {
		if closed.Invents(fixedPart(jsonvalue.NewObject(m.Name, m.Value))) {
			return fmt.Errorf("%s: the expected value has a key that the schema does not declare", m.Value.Pointer())
		}
	}
	return nil
}

// culprit returns the first member of a pattern that is forbidden by itself, or else the pattern.
func culprit(pattern, schema *jsonvalue.Value) *jsonvalue.Value {
	for _, m := range pattern.Members {
		if excludes(schema, schemaOf(jsonvalue.NewObject(m.Name, m.Value))) {
			return m.Value
		}
	}
	return pattern
}

// excludes reports whether it is proved that no value passes both schemas.
func excludes(schema, other *jsonvalue.Value) bool {
	// The other joins the root's own allOf. To put the root under a new one would break its references.
	parts := append(slices.Clip(schema.Get("allOf").AsItems()), other)
	return validate.Unsatisfiable(schema.With("allOf", jsonvalue.NewArray(parts...)).Compact())
}

// schemaOf returns a schema that allows at least the values that match a pattern. Every draft reads it alike.
func schemaOf(pattern *jsonvalue.Value) *jsonvalue.Value {
	if inner := pattern.Get(optional); inner != nil {
		return schemaOf(inner)
	}
	if options := pattern.Get(anyOf); options != nil {
		return jsonvalue.NewObject("anyOf", schemasOf(options))
	}
	if pattern.Get(like) != nil {
		return jsonvalue.NewObject("type", "string")
	}
	switch pattern.Kind {
	case jsonvalue.Array:
		length := jsonvalue.NewInteger(len(pattern.Items))
		return jsonvalue.NewObject("type", "array", "items", schemasOf(pattern), "minItems", length, "maxItems", length)
	case jsonvalue.Object:
		properties, required := jsonvalue.NewObject(), jsonvalue.NewArray()
		for _, m := range pattern.Members {
			properties.Add(m.Name, schemaOf(m.Value))
			if !mayBeAbsent(m.Value) {
				required.Items = append(required.Items, jsonvalue.NewString(m.Name))
			}
		}
		return jsonvalue.NewObject("type", "object", "properties", properties, "required", required)
	}
	return jsonvalue.NewObject("enum", spellings(pattern))
}

func schemasOf(patterns *jsonvalue.Value) *jsonvalue.Value {
	schemas := jsonvalue.NewArray()
	for _, pattern := range patterns.Items {
		schemas.Items = append(schemas.Items, schemaOf(pattern))
	}
	return schemas
}

// spellings returns a scalar, and what matches it in another type, as "18" does 18.
func spellings(scalar *jsonvalue.Value) *jsonvalue.Value {
	if text := jsonvalue.NewString(scalar.Compact()); spells(text, scalar) {
		return jsonvalue.NewArray(scalar, text)
	}
	if inner, err := jsonvalue.Parse(scalar.Text); err == nil && spells(scalar, inner) {
		return jsonvalue.NewArray(scalar, inner)
	}
	return jsonvalue.NewArray(scalar)
}

// fixedPart returns the keys that every match of a pattern has, with null where the pattern has an operator.
func fixedPart(pattern *jsonvalue.Value) *jsonvalue.Value {
	if pattern.Get(optional) != nil || pattern.Get(anyOf) != nil || pattern.Get(like) != nil {
		return jsonvalue.NewNull()
	}
	fixed := &jsonvalue.Value{Kind: pattern.Kind, Text: pattern.Text}
	for _, item := range pattern.Items {
		fixed.Items = append(fixed.Items, fixedPart(item))
	}
	for _, m := range pattern.Members {
		if !mayBeAbsent(m.Value) {
			fixed.Add(m.Name, fixedPart(m.Value))
		}
	}
	return fixed
}

func mayBeAbsent(pattern *jsonvalue.Value) bool { return matcher{}.matches(pattern, nil) }

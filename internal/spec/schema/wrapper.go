package schema

import (
	"cmp"
	"slices"

	"logitgate/internal/spec/envelope"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

const (
	// anyObject is what OpenAI means by JSON mode.
	anyObject = `{"type": "object"}`
	// EmptyObject is what it means by a function without parameters.
	EmptyObject = `{"type": "object", "properties": {}, "additionalProperties": false}`
)

// unwrap returns the one schema inside an API's wrappers, or v if it has none.
func (r *reader) unwrap(v *jsonvalue.Value) *jsonvalue.Value {
	found, err := envelope.Read(v, Asserts)
	if err != nil {
		r.err = cmp.Or(r.err, err)
		return v
	}
	if found.Shape == envelope.Bare {
		if envelope.IsType(v.GetText("type")) {
			r.fail(refusal.Malformed, v, holdsNoSchema)
		}
		r.noteWrapped(v)
		return v
	}

	r.checkBeside(found.Others)
	var schemas []*jsonvalue.Value
	for _, answer := range found.Answers {
		schemas = append(schemas, answer.Schema)
	}
	if found.JSONMode {
		schemas = append(schemas, jsonvalue.MustParse(anyObject))
	}
	for _, tool := range found.Tools {
		r.checkTool(tool)
		if tool.Input != nil {
			schemas = append(schemas, tool.Input)
		} else if tool.Name != "" {
			schemas = append(schemas, jsonvalue.MustParse(EmptyObject))
		}
	}

	switch len(schemas) {
	case 0:
		r.fail(refusal.Malformed, v, holdsNoSchema)
	case 1:
		return r.unwrap(schemas[0])
	default:
		const message = "this holds %d schemas; pass one of them, or use a tools spec for several tools and an answer"
		r.fail(refusal.Malformed, v, message, len(schemas))
	}
	return v
}

// checkBeside refuses a wrapper's other members if taking the wrapper off would lose a constraint.
func (r *reader) checkBeside(others []jsonvalue.Member) {
	for _, member := range others {
		switch {
		case isAssertion(member):
			r.fail(refusal.Malformed, member.Value, "%s has no effect in a wrapper; move it into the schema", member.Name)
		case isStraySchema(member):
			r.fail(refusal.Malformed, member.Value, strayProperty, member.Name)
		}
	}
}

// checkTool refuses a schema under the wrong key, which would leave the tool without arguments.
func (r *reader) checkTool(tool envelope.Tool) {
	for _, member := range tool.Others {
		if IsMisplacedArguments(member) {
			const message = `a tool has no use for %.80q; the schema of its arguments goes under "parameters"`
			r.fail(refusal.Malformed, member.Value, message, member.Name)
		}
	}
	r.checkBeside(tool.Others)
}

// IsMisplacedArguments reports whether one of a tool's other members looks like the schema of its arguments.
func IsMisplacedArguments(member jsonvalue.Member) bool {
	return envelope.Wraps(member.Name) || isStraySchema(member) || member.Name == "properties"
}

// noteWrapped notes what a wrapper would hold, in an object that is a schema.
func (r *reader) noteWrapped(v *jsonvalue.Value) {
	for _, member := range v.Members {
		_, known := keywordByName[member.Name]
		if !known && member.Value.Kind == jsonvalue.Object && envelope.Wraps(member.Name) {
			r.note(member.Value, "%q is ignored: the keywords beside it make this object a schema, not a wrapper", member.Name)
		}
	}
}

// Asserts reports whether v has a keyword that constrains a value, and so is a schema and no wrapper.
func Asserts(v *jsonvalue.Value) bool { return slices.ContainsFunc(v.Members, isAssertion) }

// isAssertion reports whether a member constrains a value, which no member of a wrapper does.
func isAssertion(member jsonvalue.Member) bool {
	switch member.Name {
	case "format": // in a request, it may hold a response format
		return member.Value.Kind != jsonvalue.Object
	case "type":
		return !envelope.IsType(member.Value.Text)
	}
	k, known := keywordByName[member.Name]
	return known && k < annotation
}

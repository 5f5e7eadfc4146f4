package schema

import (
	"fmt"
	"slices"
	"strings"

	"logitgate/internal/spec/envelope"
	"logitgate/internal/spec/jsonvalue"
	"logitgate/internal/spec/refusal"
)

// JSON Schema ignores what it does not know, so {"city": {"type": "string"}} is valid, and allows any JSON.
// This file tells such a root from one that is meant to allow anything, such as {} or {"description": "any value"}.

const (
	holdsNoSchema = "this looks like a tool, a response format or a request, but it holds no schema that can be used"
	strayProperty = `%.80q is not a keyword; if it is a property, write {"type": "object", "properties": {%.80[1]q: …}}`
)

// A mistake is the reason why a root says less than its author meant.
type mistake struct {
	at      *jsonvalue.Value
	message string
}

func mistakeAt(at *jsonvalue.Value, format string, args ...any) *mistake {
	return &mistake{at, fmt.Sprintf(format, args...)}
}

// checkRoot refuses a root that is a mistake, or only notes it in a literal reading. Call it once the root is read.
func (r *reader) checkRoot(root *jsonvalue.Value) {
	// A reference may lead under any member, so that none of them is stray.
	if len(r.targets) > 0 || r.err != nil {
		return
	}
	found := findMistake(root)
	switch {
	case found == nil:
	case r.literal:
		r.note(found.at, "%s", found.message)
	default:
		r.fail(refusal.Malformed, found.at, "%s", found.message)
	}
}

// findMistake returns the likeliest reason why a root says so little, or nil if it says enough or seems meant so.
func findMistake(root *jsonvalue.Value) *mistake {
	if describesContent(root) {
		return nil
	}
	declaresOpenAPI := root.GetText("openapi") != "" || root.GetText("swagger") != ""
	if declaresOpenAPI || root.Get("components") != nil && !Asserts(root) {
		return mistakeAt(root, `this is an OpenAPI document; pass one of its schemas, or add "$ref": "#/components/schemas/NAME"`)
	}
	for _, member := range root.Members {
		if found := misplaced(root, member); found != nil {
			return found
		}
	}
	if slices.ContainsFunc(root.Members, constrains) {
		return nil
	}
	for _, member := range root.Members {
		if found := unknown(root, member); found != nil {
			return found
		}
	}
	return nil
}

// OmitsType reports whether a tool's parameters are a schema that lacks only its "type": "object". Adding that to
// {"days": "how many"}, or to a wrapper, would hide what it is, and leave the tool without arguments.
func OmitsType(parameters *jsonvalue.Value) bool {
	if parameters.Kind != jsonvalue.Object || parameters.Get("type") != nil {
		return false
	}
	isUnknown := func(member jsonvalue.Member) bool { return unknown(parameters, member) != nil }
	return Asserts(parameters) || !slices.ContainsFunc(parameters.Members, isUnknown)
}

// constrains is isAssertion, less the "format" of a tools spec, and any other that is not enforced.
func constrains(member jsonvalue.Member) bool {
	return isAssertion(member) && (member.Name != "format" || isStandardFormat(member.Value.Text))
}

// describesContent reports whether a root says more than that its value is an object with some keys.
func describesContent(root *jsonvalue.Value) bool {
	return slices.ContainsFunc(root.Members, func(member jsonvalue.Member) bool {
		switch member.Name {
		case "type":
			return isAssertion(member) && !strings.EqualFold(member.Value.Text, "object") && member.Value.Kind != jsonvalue.Array
		case "additionalProperties":
			return Asserts(member.Value)
		case "properties", "patternProperties":
			return len(member.Value.Members) > 0
		case "enum", "const", "allOf", "anyOf", "oneOf", "if", "not":
			return true
		}
		return false
	})
}

// misplaced finds schemas that stand where nothing reads them.
func misplaced(root *jsonvalue.Value, member jsonvalue.Member) *mistake {
	k, known := keywordByName[member.Name]
	entries := member.Value.Members
	switch {
	case !known && isLooseProperty(member):
		return mistakeAt(member.Value, strayProperty, member.Name)
	case len(entries) == 0:
	case known && k == definitions && !slices.ContainsFunc(root.Members, saysMoreThanObject):
		target := "#/" + member.Name + "/" + entries[0].Name
		return mistakeAt(root, `nothing refers to the schemas under %s; add "$ref": %.120q, or another of them`, member.Name, target)
	case isStraySchema(member) && envelope.Wraps(member.Name) && Asserts(root):
		const message = "%q is ignored because of the keywords beside it; move those into it, or pass it alone"
		return mistakeAt(member.Value, message, member.Name)
	case isStraySchema(member):
		return mistakeAt(member.Value, strayProperty, member.Name)
	case !known && (suggest(member.Name) == "properties" || holdsProperties(member)):
		return mistakeAt(member.Value, `unknown keyword %.80q leaves the object free; did you mean "properties"?`, member.Name)
	}
	return nil
}

// holdsProperties reports whether a member holds schemas by name, as "fields" might.
func holdsProperties(member jsonvalue.Member) bool {
	return !isExtension(member.Name) && !envelope.Wraps(member.Name) && slices.ContainsFunc(member.Value.Members, isStraySchema)
}

// isLooseProperty reports whether a member describes a property informally: as "string", or by a description alone.
func isLooseProperty(member jsonvalue.Member) bool {
	if isExtension(member.Name) || envelope.Wraps(member.Name) || suggest(member.Name) == "type" {
		return false
	}
	v := member.Value
	if v.Kind == jsonvalue.String {
		return typeByName(v.Text) != 0 || slices.Contains([]string{"str", "int", "float", "bool"}, v.Text)
	}
	return len(v.Members) == 1 && v.GetText("description") != ""
}

func saysMoreThanObject(member jsonvalue.Member) bool {
	return constrains(member) && (member.Name != "type" || member.Value.Text != "object")
}

// isStraySchema reports whether a member holds what is clearly a schema, under a name that takes none.
func isStraySchema(member jsonvalue.Member) bool {
	k, known := keywordByName[member.Name]
	takesText := member.Name == "title" || member.Name == "description" || k == identifier
	if isExtension(member.Name) || known && !takesText {
		return false
	}
	return slices.ContainsFunc(member.Value.Members, func(inner jsonvalue.Member) bool {
		switch inner.Name {
		case "type":
			return inner.Value.Kind == jsonvalue.Array || typeByName(inner.Value.Text) != 0
		case "properties", "$ref", "enum", "anyOf", "oneOf", "allOf":
			return true
		}
		return false
	})
}

// unknown explains a member that is no annotation, in a root that constrains nothing.
func unknown(root *jsonvalue.Value, member jsonvalue.Member) *mistake {
	if _, known := keywordByName[member.Name]; known || isExtension(member.Name) {
		return nil
	}
	if meant := suggest(member.Name); meant != "" {
		return mistakeAt(member.Value, "unknown keyword %.80q leaves the output free; did you mean %q?", member.Name, meant)
	}
	if envelope.Wraps(member.Name) || root.Get("strict") != nil {
		return mistakeAt(root, holdsNoSchema)
	}
	return mistakeAt(member.Value, strayProperty+", or {} for any JSON", member.Name)
}

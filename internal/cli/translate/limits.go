package translate

import (
	"unicode/utf8"

	"logitgate/internal/spec/jsonvalue"
)

// A size is what providers count in a written schema. A definition counts once, however often it is used.
type size struct {
	properties, depth, enumValues, characters, longEnumCharacters, optional, unions int
}

// add counts a schema that lies inside so many objects.
func (s *size) add(v *jsonvalue.Value, depth, longEnum int) {
	for _, m := range v.Members {
		switch m.Name {
		case "properties":
			s.depth = max(s.depth, depth+1)
			s.properties += len(m.Value.Members)
			s.optional += len(m.Value.Members)
			for _, p := range m.Value.Members {
				s.characters += utf8.RuneCountInString(p.Name)
				if p.Value.Get("anyOf") != nil || p.Value.Get("type").Is(jsonvalue.Array) {
					s.unions++
				}
				s.add(p.Value, depth+1, longEnum)
			}
		case "required":
			s.optional -= len(m.Value.Items)
		case "$defs":
			for _, definition := range m.Value.Members {
				s.characters += len(definition.Name)
				s.add(definition.Value, 0, longEnum)
			}
		case "items":
			s.add(m.Value, depth, longEnum)
		case "anyOf":
			for _, branch := range m.Value.Items {
				s.add(branch, depth, longEnum)
			}
		case "const":
			s.characters += utf8.RuneCountInString(m.Value.Text)
		case "enum":
			characters := 0
			for _, value := range m.Value.Items {
				characters += utf8.RuneCountInString(value.Text)
			}
			s.enumValues += len(m.Value.Items)
			s.characters += characters
			if len(m.Value.Items) > longEnum {
				s.longEnumCharacters = max(s.longEnumCharacters, characters)
			}
		}
	}
}

func (t *translator) checkSchema(result, source *jsonvalue.Value) {
	var s size
	s.add(result, 0, t.limits.longEnum)
	t.check(source, s.properties, t.limits.properties, "properties in a schema")
	t.check(source, s.depth, t.limits.depth, "levels of objects")
	t.check(source, s.enumValues, t.limits.enumValues, "enum values in a schema")
	t.check(source, s.characters, t.limits.characters, "characters in a schema's names and values")
	t.check(source, s.longEnumCharacters, t.limits.longEnumCharacters, "characters in a long enum")
	t.total.optional += s.optional
	t.total.unions += s.unions
}

func (t *translator) checkRequest(document *jsonvalue.Value) {
	t.check(document, len(t.file.Tools), t.limits.tools, "strict tools in a request")
	t.check(document, t.total.optional, t.limits.optional, "optional properties in a request")
	t.check(document, t.total.unions, t.limits.unions, "properties with a choice of types in a request")
}

func (t *translator) check(at *jsonvalue.Value, found, limit int, what string) {
	if limit > 0 && found > limit {
		t.list(at, Exceeds, "limit", "%s takes at most %d %s, and this has %d", t.target, limit, what, found)
	}
}

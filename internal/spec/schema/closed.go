package schema

// This file holds the parts of the rule for closed objects that masks and validation share.

// NoArguments is the schema of the arguments of a tool that takes none.
const NoArguments = `{"type":"object","additionalProperties":false}`

// IsFreeForm reports whether s takes any object and says nothing of its keys, as {"type": "object"} does.
// Under closed objects, a tool with such parameters takes no arguments.
func (s *Schema) IsFreeForm() bool { return s.isFreeForm(map[*Schema]bool{nil: true}) }

// isFreeForm takes the verdicts so far, in which an absent schema is free-form.
func (s *Schema) isFreeForm(known map[*Schema]bool) bool {
	if verdict, ok := known[s]; ok {
		return verdict
	}
	known[s] = false // a cycle of references is a fault for others to report
	chooses := s.Enum != nil || s.AnyOf != nil || s.OneOf != nil || s.Not != nil || s.If != nil
	if chooses || s.Types&Object == 0 || s.Objects.speaksOfKeys() || !s.Ref.isFreeForm(known) {
		return false
	}
	for _, part := range s.AllOf {
		if !part.isFreeForm(known) {
			return false
		}
	}
	known[s] = true
	return true
}

func (o *Objects) speaksOfKeys() bool {
	if o == nil {
		return false
	}
	named := len(o.Properties) + len(o.PatternProperties) + len(o.Required) + len(o.DependentRequired) + len(o.DependentSchemas)
	return named > 0 || o.MinProperties > 0 || o.Additional != nil || o.Unevaluated != nil || o.PropertyNames != nil
}

// CombinesBranches reports whether a closed object may have the keys of several anyOf branches at once. It may if
// the anyOf stands beside properties, where it means "at least one of these", and not "one of these types".
func (s *Schema) CombinesBranches() bool {
	const most = 6 // each branch can double the alternatives
	return s.Objects != nil && len(s.Objects.Properties) > 0 && len(s.AnyOf) <= most
}

// MentionedKeys returns the keys that a closed object may have because of s, although s may not declare them:
// those that it requires, those of its dependencies, and those that its "if" asks about. It may repeat a key.
func (s *Schema) MentionedKeys() (keys []string) {
	if o := s.Objects; o != nil {
		keys = append(keys, o.Required...)
		for _, dependency := range o.DependentRequired {
			keys = append(keys, dependency.Name)
			keys = append(keys, dependency.Required...)
		}
		for _, dependent := range o.DependentSchemas {
			keys = append(keys, dependent.Name)
		}
	}
	if s.If != nil && s.If.Objects != nil {
		keys = append(keys, s.If.Objects.Required...)
		for _, property := range s.If.Objects.Properties {
			keys = append(keys, property.Name)
		}
	}
	return keys
}

package schema

// NoArguments is the schema of the arguments of a tool that takes none.
const NoArguments = `{"type":"object","additionalProperties":false}`

// IsFreeForm reports whether s takes any object and says nothing of its keys, as {"type": "object"} does.
// Under closed objects, a tool with such parameters takes no arguments.
func (s *Schema) IsFreeForm() bool { return s.isFreeForm(map[*Schema]bool{nil: true}) }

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

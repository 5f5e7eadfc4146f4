package validate

import "logitgate/internal/spec/jsonvalue"

// Invents reports whether a value, which may be nil, has a key at any depth that the schema has no place for.
func (s *Schema) Invents(v *jsonvalue.Value) bool {
	j := s.newJudge()
	return v != nil && len(j.straysOf(v, j.rootChoices(), possible)) > 0 && j.stuck == nil
}

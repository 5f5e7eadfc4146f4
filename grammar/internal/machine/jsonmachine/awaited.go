package jsonmachine

import (
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/work"
)

// AppendAwaited appends the sets of values of which one may begin at s, after any blanks.
func (m *Machine) AppendAwaited(values []*normal.Value, s *State) []*normal.Value {
	f := s.frame
	if s.phase == opened && f.isArray() {
		t := stepper{Machine: m, work: work.PerStep}
		f = t.follow(f, nextItem)
	} else if s.phase != beforeValue {
		return values
	}
	for _, c := range f.pending {
		values = append(values, c.value)
	}
	return values
}

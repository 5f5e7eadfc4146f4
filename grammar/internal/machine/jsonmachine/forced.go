package jsonmachine

import "logitgate/grammar/internal/store/work"

// Forced returns up to limit bytes with which every output goes on from s, or as many as the budget finds.
func (m *Machine) Forced(s State, limit int, budget *work.Budget) (text []byte) {
	defer work.Recover(new(error))
	t := stepper{Machine: m, work: *budget}
	defer t.settle(budget)
	for len(text) < limit && !m.Accepting(&s) {
		only, found := t.takeOnlyByte(&s)
		if !found {
			break
		}
		text = append(text, only)
	}
	return text
}

// takeOnlyByte moves s past the next byte, if no other can come next. Otherwise s is undefined.
func (t *stepper) takeOnlyByte(s *State) (only byte, found bool) {
	from := *s
	for b := range 256 {
		next := from
		if !t.step(&next, byte(b)) {
			continue
		}
		if found {
			return 0, false
		}
		*s = next
		only = byte(b)
		found = true
	}
	return only, found
}

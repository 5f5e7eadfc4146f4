package jsonmachine

import "logitgate/grammar/internal/store/work"

// Forced returns up to limit bytes with which every output goes on from s.
func (m *Machine) Forced(s State, limit int, budget *work.Budget) (text []byte, err error) {
	for len(text) < limit && !m.Accepting(&s) {
		only, found, err := m.takeOnlyByte(&s, budget)
		if err != nil {
			return nil, err
		}
		if !found {
			break
		}
		text = append(text, only)
	}
	return text, nil
}

// takeOnlyByte moves s past the next byte, if no other can come next. Otherwise s is undefined.
func (m *Machine) takeOnlyByte(s *State, budget *work.Budget) (only byte, found bool, err error) {
	from := *s
	for b := range 256 {
		next := from
		ok, err := m.Feed(&next, []byte{byte(b)}, budget)
		if err != nil || ok && found {
			return 0, false, err
		}
		if ok {
			*s = next
			only = byte(b)
			found = true
		}
	}
	return only, found, nil
}

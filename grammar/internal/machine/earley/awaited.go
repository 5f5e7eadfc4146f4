package earley

import "logitgate/grammar/internal/lowered/normal"

// Awaited returns the sets of JSON values of which one may begin at s, by itself or inside another.
func (m *Machine) Awaited(s State) (values []*normal.Value) {
	for _, v := range s.values {
		values = v.machine.AppendAwaited(values, &v.state)
	}
	for _, id := range s.at.row.values {
		machine := m.symbols[id].value
		values = machine.AppendAwaited(values, new(machine.Start()))
	}
	return values
}

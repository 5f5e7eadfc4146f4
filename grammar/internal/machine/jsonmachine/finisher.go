package jsonmachine

import (
	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/work"
)

// A Finisher is a machine as a witness.Machine: it suggests short ways to finish a value. It is safe for concurrent use.
type Finisher struct {
	machine *Machine
	costs   normal.Costs

	account *memo.Account
	totals  memo.Table[*frame, []int]
}

// NewFinisher measures the machine's schema.
func NewFinisher(m *Machine, budget *work.Budget) *Finisher {
	e := &Finisher{machine: m, costs: normal.Measure(m.top.pending[0].value, budget)}
	e.account = m.Memos.Open(func() { e.totals.Clear() })
	return e
}

// Key implements witness.Machine.
func (e *Finisher) Key(s State) State { return s }

// Accepts implements witness.Machine.
func (e *Finisher) Accepts(s State) bool { return e.machine.Accepting(&s) }

// Controls implements witness.Machine.
func (e *Finisher) Controls(State) []int32 { return nil }

// IsControl implements witness.Machine.
func (e *Finisher) IsControl(int32) bool { return false }

// Step implements witness.Machine.
func (e *Finisher) Step(s State, symbol witness.Symbol, budget *work.Budget) (_ State, ok, unsure bool) {
	t := stepper{Machine: e.machine, work: *budget}
	ok = t.step(&s, byte(symbol))
	*budget = t.work
	named := s.phase == inKey && s.scalar.cursor.State == nil // such a key is never a dropped text
	return s, ok, t.unsure && (!ok || !named)
}

// Anonymous drops the text of a free key or unique item, once that cannot become a taken one.
func (s State) Anonymous() State {
	if s.typed.tail != "" && !s.typed.suspect {
		s.typed = typed{anonymous: true}
	}
	return s
}

// Relax implements witness.Machine. No suggestion has a blank to spare, or a longer string than it must.
func (e *Finisher) Relax(s State) State {
	if s.blanks > 0 {
		s.blanks = MaxBlanks
	} else if s.InString() && s.scalar.other == nil && !s.typed.suspect {
		s.scalar.cursor = s.scalar.cursor.WithoutMax()
	}
	return s.Anonymous()
}

// Verbatim implements witness.Machine.
func (e *Finisher) Verbatim(s State) bool {
	for way := &s.scalar; way != nil; way = way.other {
		if way.cursor.State != nil && !way.cursor.BetweenCharacters() {
			return false
		}
	}
	return true
}

// Suggest implements witness.Machine. It goes no further than one key or scalar.
func (e *Finisher) Suggest(text []witness.Symbol, s State, budget *work.Budget) []witness.Symbol {
	a := adviser{stepper{Machine: e.machine, work: *budget}, e}
	text = witness.AppendText(text, a.suggest(s))
	*budget = a.work
	return text
}

// Ending follows the suggestions to the end of the value, and reports whether they got there.
func (e *Finisher) Ending(s State, budget *work.Budget) (text []byte, ok bool) {
	a := adviser{stepper{Machine: e.machine, work: *budget}, e}
	for ok = true; ok && !e.machine.Accepting(&s); {
		piece := a.suggest(s)
		a.work.Spend(16 + 4*len(piece))
		text = append(text, piece...)
		ok = piece != "" && len(text) <= witness.MaxLength && a.feed(&s, []byte(piece))
	}
	*budget = a.work
	return text, ok
}

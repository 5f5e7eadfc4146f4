package earley

import (
	"slices"

	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// A Finisher is a machine as a witness.Machine: it suggests short ways to finish an output. It is safe for concurrent use.
type Finisher struct {
	machine *Machine
	values  map[*jsonmachine.Machine]valueEnder
	costs

	account   *memo.Account
	prospects memo.Table[*row, prospect]
}

type valueEnder struct {
	*jsonmachine.Finisher
	shortest []byte // nil if none was found
}

// NewFinisher measures the machine's grammar.
func NewFinisher(m *Machine, budget *work.Budget) *Finisher {
	e := &Finisher{machine: m, values: map[*jsonmachine.Machine]valueEnder{}}
	e.account = m.Memos.Open(func() { e.prospects.Clear() })
	for i := range m.symbols {
		if value := m.symbols[i].value; value != nil && e.values[value].Finisher == nil {
			v := valueEnder{Finisher: jsonmachine.NewFinisher(value, budget)}
			if text, ok := v.Ending(value.Start(), budget); ok {
				v.shortest = text
			}
			e.values[value] = v
		}
	}
	e.measure(budget)
	return e
}

// A Key is a State that can be compared.
type Key struct {
	at    *position
	value valueScan
	more  any // the Key of the other values, if there are any
}

// Key implements witness.Machine.
func (e *Finisher) Key(s State) Key {
	key := Key{at: s.at}
	if len(s.values) > 0 {
		key.value = s.values[0]
	}
	if len(s.values) > 1 {
		key.more = e.Key(State{values: s.values[1:]})
	}
	return key
}

// Accepts implements witness.Machine.
func (e *Finisher) Accepts(s State) bool { return s.Accepting() }

// IsControl implements witness.Machine.
func (e *Finisher) IsControl(token int32) bool { return e.machine.IsControl(token) }

// Controls implements witness.Machine.
func (e *Finisher) Controls(s State) (tokens []int32) {
	for _, id := range s.at.row.tokens {
		tokens = append(tokens, e.machine.symbols[id].tokens...)
	}
	return tokens
}

// Step implements witness.Machine.
func (e *Finisher) Step(s State, symbol witness.Symbol, budget *work.Budget) (next State, ok, unsure bool) {
	t := stepper{e.machine, *budget}
	if symbol >= witness.FirstControl {
		next, ok = t.stepControl(s, symbol-witness.FirstControl)
	} else {
		next, ok = t.step(s, byte(symbol))
		for _, v := range s.values {
			_, _, doubt := e.values[v.machine].Step(v.state, symbol, &t.work)
			unsure = unsure || doubt
		}
	}
	*budget = t.work
	return next, ok, unsure
}

// onlyInValue reports whether one JSON value is all that is being read.
func (s State) onlyInValue() bool {
	return len(s.values) == 1 && len(s.at.scans) == 0 && s.at.row == noRow
}

// Relax implements witness.Machine. A value keeps its bounds while anything else is being read, since the
// state could outlive it.
func (e *Finisher) Relax(s State) State {
	for i, v := range s.values {
		loose := v.state.Anonymous()
		if s.onlyInValue() {
			loose = e.values[v.machine].Relax(v.state)
		}
		if loose != v.state {
			s.values = slices.Clone(s.values)
			s.values[i].state = loose
		}
	}
	return s
}

// Verbatim implements witness.Machine.
func (e *Finisher) Verbatim(s State) bool {
	return !slices.ContainsFunc(s.values, func(v valueScan) bool { return !e.values[v.machine].Verbatim(v.state) })
}

// Suggest implements witness.Machine. It follows the terminal with which the output ends soonest.
func (e *Finisher) Suggest(text []witness.Symbol, s State, budget *work.Budget) []witness.Symbol {
	if s.onlyInValue() {
		return e.values[s.values[0].machine].Suggest(text, s.values[0].state, budget)
	}
	ahead := e.prospect(s.at.row, budget)
	terminal := &e.machine.symbols[ahead.terminal]
	least := ahead.cost
	cursor := terminal.text
	value := e.values[terminal.value].shortest
	budget.Spend(len(s.at.scans))
	for _, scan := range s.at.scans {
		if cost := min(scan.cursor.Distance(), far) + e.prospect(scan.next, budget).cost; cost < least && !scan.cursor.Accepting() {
			least = cost
			cursor = scan.cursor
			value = nil
		}
	}
	for _, v := range s.values {
		ending, ok := e.values[v.machine].Ending(v.state, budget)
		if cost := len(ending) + e.prospect(v.next, budget).cost; cost < least && ok && len(ending) > 0 {
			least = cost
			cursor = leaf.Cursor{}
			value = ending
		}
	}
	switch {
	case least >= far:
		return text
	case value != nil:
		return witness.AppendText(text, value)
	case cursor.State != nil:
		b, _ := e.machine.Leaves.ByteTowardEnd(cursor, &trie.ByteSet{})
		return append(text, witness.Symbol(b))
	}
	return append(text, witness.FirstControl+terminal.tokens[0])
}

package earley

import (
	"slices"

	"logitgate/grammar/internal/machine/jsonmachine"
	"logitgate/grammar/internal/machine/lexer"
	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// A Finisher is a machine as a witness.Machine: it suggests short ways to finish an output.
// It is safe for concurrent use.
type Finisher struct {
	*costTable
	values   map[*jsonmachine.Machine]valueFinisher
	styled   bool  // some of them are in a style
	width    int   // the most bytes that a suggestion writes for a character
	opening  int   // see measureOpening
	farthest []int // by symbol: the most that it costs to finish a terminal that has begun
}

// A valueFinisher finishes the values of one JSON machine.
type valueFinisher struct {
	*jsonmachine.Finisher
	shortest []witness.Symbol // a short whole value, or nil if none was found
}

// NewFinisher measures the machine's grammar.
func NewFinisher(m *Machine, budget *work.Budget) *Finisher {
	f := &Finisher{values: map[*jsonmachine.Machine]valueFinisher{}}
	for i := range m.symbols {
		machine := m.symbols[i].value
		if _, done := f.values[machine]; done || machine == nil {
			continue
		}
		v := valueFinisher{Finisher: jsonmachine.NewFinisher(machine, budget)}
		if text, ok := v.Ending(machine.Start(), budget); ok {
			v.shortest = text
		}
		f.values[machine] = v
		f.styled = f.styled || machine.IsStyled()
	}
	f.costTable = newCostTable(m, func(s *symbol) int { return f.costOfTerminal(s, m.proof.Lengths) }, budget)
	f.lengths = m.proof.Lengths
	f.measureTerminals(budget)
	f.opening = f.measureOpening(budget)
	return f
}

func (f *Finisher) costOfTerminal(s *symbol, lengths []lexer.Length) int {
	if s.isLexeme && lengths != nil {
		return lengths[s.lexeme].Whole + lengths[s.lexeme].Detour
	}
	if s.value == nil {
		return leastCost(s)
	}
	if shortest := f.values[s.value].shortest; shortest != nil {
		return len(shortest)
	}
	return tooLong
}

// A Key is a State in a form that can be compared.
type Key struct {
	config *configuration
	value  valueScan // the first, if there is one
	more   any       // the Key of the other values, if there are any
}

// Key implements witness.Machine.
func (f *Finisher) Key(s State) Key {
	key := Key{config: s.config}
	if len(s.values) > 0 {
		key.value = s.values[0]
	}
	if len(s.values) > 1 {
		key.more = f.Key(State{values: s.values[1:]})
	}
	return key
}

// Accepts implements witness.Machine.
func (f *Finisher) Accepts(s State) bool { return s.Accepting() }

// IsControl implements witness.Machine.
func (f *Finisher) IsControl(token int32) bool { return f.machine.IsControl(token) }

// Controls implements witness.Machine.
func (f *Finisher) Controls(s State, budget *work.Budget) []int32 {
	t := stepper{f.machine, *budget}
	defer func() { *budget = t.work }()
	tokens := t.markersAt(s)
	for _, id := range s.config.row.tokens {
		tokens = append(tokens, f.machine.symbols[id].tokens...)
		if len(s.config.row.tokens) == 1 {
			break
		}
		t.work.Spend(len(f.machine.symbols[id].except) * len(s.config.row.tokens))
		// A token that this terminal excludes and another takes leads to a state of its own.
		for _, token := range f.machine.symbols[id].except {
			if slices.ContainsFunc(s.config.row.tokens, func(other int32) bool { return f.machine.takesWhole(other, token) }) {
				tokens = append(tokens, token)
			}
		}
	}
	return tokens
}

// Step implements witness.Machine. Only JSON values drop any text when they are relaxed, so only they can be unsure.
func (f *Finisher) Step(s State, symbol witness.Symbol, budget *work.Budget) (next State, ok, unsure bool) {
	t := stepper{f.machine, *budget}
	defer func() { *budget = t.work }()
	if symbol >= witness.FirstControl {
		next, ok = t.stepControl(s, symbol-witness.FirstControl)
	} else {
		next, ok = t.step(s, byte(symbol))
	}
	for _, v := range s.values {
		_, _, valueUnsure := f.values[v.machine].Step(v.state, symbol, &t.work)
		unsure = unsure || valueUnsure
	}
	return next, ok, unsure
}

// onlyInValue reports whether one JSON value is all that is being read.
func (s State) onlyInValue() bool { return len(s.values) == 1 && s.config.isEmpty() }

// Relax implements witness.Machine. While anything else is being read, a value keeps its bounds and drops only its
// text: the state could outlive the value, and would then be taken to have one that has in fact failed.
func (f *Finisher) Relax(s State) State {
	for i, v := range s.values {
		relaxed := f.values[v.machine].Anonymous(v.state)
		if s.onlyInValue() {
			relaxed = f.values[v.machine].Relax(v.state)
		}
		if relaxed != v.state {
			s.values = slices.Clone(s.values)
			s.values[i].state = relaxed
		}
	}
	return s
}

// Verbatim implements witness.Machine. In a style, a text may begin and end at other bytes than a quote.
func (f *Finisher) Verbatim(s State) bool {
	for _, v := range s.values {
		if !f.values[v.machine].Verbatim(v.state) {
			return false
		}
	}
	return !f.styled
}

// Dropped implements witness.Machine.
func (f *Finisher) Dropped(texts []string, s State) []string {
	for _, v := range s.values {
		texts = f.values[v.machine].Dropped(texts, v.state)
	}
	return texts
}

// Detach implements witness.Machine.
func (f *Finisher) Detach(s State, budget *work.Budget) (_ witness.Detached[State], ok bool) {
	if !s.onlyInValue() {
		return witness.Detached[State]{}, false
	}
	v := s.values[0]
	d, ok := f.values[v.machine].Detach(v.state, budget)
	v.state = d.Next // still within its container, so no row has begun
	return witness.Detached[State]{Ending: d.Ending, Text: d.Text, Next: State{config: s.config, values: []valueScan{v}}}, ok
}

// Fillers implements witness.Machine.
func (f *Finisher) Fillers(s State, budget *work.Budget) (taken uint64, bytes int) {
	for _, v := range s.values {
		valueTaken, valueBytes := f.values[v.machine].Fillers(v.state, budget)
		taken += valueTaken
		bytes += valueBytes
	}
	return taken, bytes
}

// A candidate is a terminal that could be read next, and the cost of the cheapest ending that goes through it.
type candidate struct {
	cost   int
	value  []witness.Symbol // the rest of a JSON value,
	cursor leaf.Cursor      // or else a text,
	tokens []int32          // or else control tokens,
	place  place            // or else a place of the lexer

	inProgress bool // it is a text that has begun
}

// Suggest implements witness.Machine. It follows the terminal with which the output ends soonest.
func (f *Finisher) Suggest(text []witness.Symbol, s State, budget *work.Budget) []witness.Symbol {
	if s.onlyInValue() {
		v := &s.values[0]
		return f.values[v.machine].Suggest(text, v.state, budget)
	}
	budget.Spend(8 * keepWork) // a long ending goes through new states, in memory that no processor's cache has
	best := f.cheapest(s, budget)
	switch {
	case best.cost >= tooLong:
		return text
	case best.place.row != nil:
		return f.suggestFrom(text, best, budget)
	case best.value != nil:
		return append(text, best.value...)
	case best.cursor.State != nil:
		return append(text, witness.Symbol(f.byteTowardEnd(best.cursor, budget)))
	}
	return append(text, witness.FirstControl+best.tokens[0])
}

// cheapest compares beginning a new terminal with finishing each that is in progress. It passes over those that
// may end at once, since the state's row already has what follows them.
func (f *Finisher) cheapest(s State, budget *work.Budget) candidate {
	best := f.cheapestBeginning(s.config, budget)
	budget.Spend(len(s.config.scans))
	for _, scan := range s.config.scans {
		cost := min(scan.cursor.Distance(), tooLong) + f.costOf(scan.next, budget).total
		if cost > best.cost || scan.cursor.Accepting() {
			continue
		}
		// The order of the scans follows from what the stores remember, so it must not settle a tie.
		b := f.byteTowardEnd(scan.cursor, budget)
		if cost < best.cost || best.inProgress && b < f.byteTowardEnd(best.cursor, budget) {
			best = candidate{cost: cost, cursor: scan.cursor, inProgress: true}
		}
	}
	for _, v := range s.values {
		ending, ok := f.values[v.machine].Ending(v.state, budget)
		cost := f.bytesOf(ending) + f.costOf(v.next, budget).total
		if cost < best.cost && ok && len(ending) > 0 {
			best = candidate{cost: cost, value: ending}
		}
	}
	return best
}

// cheapestBeginning returns the best candidate apart from the texts and values in progress.
func (f *Finisher) cheapestBeginning(c *configuration, budget *work.Budget) candidate {
	if f.machine.lexer != nil {
		return f.nearestPlace(c, budget)
	}
	fromRow := f.costOf(c.row, budget)
	first := &f.machine.symbols[fromRow.terminal]
	return candidate{cost: fromRow.total, value: f.values[first.value].shortest, cursor: first.text, tokens: first.tokens}
}

// bytesOf counts a marker as its spelling. So a string's closing markup that has begun wins over beginning it afresh,
// which would make more of the string, and might pass a length that Relax has lifted.
func (f *Finisher) bytesOf(ending []witness.Symbol) int {
	bytes := len(ending)
	for _, symbol := range ending {
		if symbol >= witness.FirstControl {
			bytes += len(f.machine.Leaves.Vocabulary.Bytes(symbol-witness.FirstControl)) - 1
		}
	}
	return bytes
}

func (f *Finisher) byteTowardEnd(c leaf.Cursor, budget *work.Budget) byte {
	b, _ := f.machine.Leaves.ByteTowardEnd(c, &trie.ByteSet{}, budget)
	return b
}

package earley

import (
	"slices"

	"logitgate/grammar/internal/machine/lexer"
	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/store/memo"
	"logitgate/grammar/internal/store/work"
)

// A cost is the length of a shortest text, in characters and control tokens. Sums of costs stop at tooLong,
// which stands for anything that a witness cannot hold.
const tooLong = witness.MaxLength

// A costTable has the costs of a grammar and of its rows, for given costs of its terminals.
type costTable struct {
	machine  *Machine
	ofSymbol []int
	ofRest   []int // by dot: the cost of the rest of its production

	lengths []lexer.Length // if not nil, the costs of lexemes allow for their detours

	account  *memo.Account
	rowCosts memo.Table[*row, rowCost]
}

func newCostTable(m *Machine, ofTerminal func(*symbol) int, budget *work.Budget) *costTable {
	budget.Spend(4*len(m.bodies) + 16*len(m.symbols)) // for the memory of its tables, and of those that follow from them
	f := &costTable{machine: m}
	f.account = m.Memos.Open(func() { f.rowCosts.Clear() })
	f.measureSymbols(ofTerminal, budget)
	f.measureDots()
	return f
}

// detour returns the most that a lexeme adds to the cost of its shortest ending.
func (f *costTable) detour(lexeme int32) int {
	if f.lengths == nil {
		return 0
	}
	return f.lengths[lexeme].Detour
}

// measureSymbols fills ofSymbol.
func (f *costTable) measureSymbols(ofTerminal func(*symbol) int, budget *work.Budget) {
	m := f.machine
	f.ofSymbol = slices.Repeat([]int{tooLong}, len(m.symbols))
	for id := range m.symbols {
		if s := &m.symbols[id]; s.nullable {
			f.ofSymbol[id] = 0
		} else if s.isTerminal() {
			f.ofSymbol[id] = min(ofTerminal(s), tooLong)
		}
	}
	// Lower each nonterminal to its cheapest production until nothing changes, as Bellman and Ford do. A production
	// comes after those of the symbols that it is the first to use, so few rounds are needed.
	for changed := true; changed; {
		budget.Spend(len(m.bodies) / 2)
		changed = false
		sum := 0 // of the production so far
		for _, id := range m.bodies {
			if id > endSymbol {
				sum = min(sum+f.ofSymbol[id], tooLong)
				continue
			}
			if defined := ^id; id < endSymbol && sum < f.ofSymbol[defined] {
				f.ofSymbol[defined] = sum
				changed = true
			}
			sum = 0
		}
	}
}

// measureDots fills ofRest.
func (f *costTable) measureDots() {
	bodies := f.machine.bodies
	f.ofRest = make([]int, len(bodies))
	for dot, id := range slices.Backward(bodies) {
		if id > endSymbol {
			f.ofRest[dot] = min(f.ofSymbol[id]+f.ofRest[dot+1], tooLong)
		}
	}
}

// A rowCost says how soon an output can end from a row.
type rowCost struct {
	total    int           // the cost of the cheapest ending
	terminal int32         // the first terminal of that ending, if it has one
	after    map[int32]int // for each symbol that the row waits for, the cost that remains once it is matched
	most     int           // the cost of the costliest ending from an item of this row or of one that it began in
}

// costOf returns the rowCost of a row.
func (f *costTable) costOf(r *row, budget *work.Budget) *rowCost {
	if known := f.rowCosts.Find(r); known != nil {
		return known
	}
	cost := &rowCost{total: tooLong, after: f.costsAfter(r, budget)}
	for _, id := range slices.Concat(r.tokens, r.texts, r.lexemes, r.values) {
		// The cheapest way through a nullable text is to skip it, and the row has the items that do.
		total := f.ofSymbol[id] + cost.after[id]
		if total < cost.total && !f.machine.symbols[id].nullable {
			cost.total = total
			cost.terminal = id
		}
	}
	if r.accepting {
		cost.total = 0
	}
	cost.most = f.costliestItem(r, cost.after, budget)
	return f.rowCosts.Keep(f.account, r, cost, 96+32*len(cost.after))
}

// costsAfter returns rowCost.after. It retraces the row's prediction, from the kernel down to the terminals.
func (f *costTable) costsAfter(r *row, budget *work.Budget) map[int32]int {
	m := f.machine
	after := map[int32]int{}
	var queue []int32 // the symbols whose cost has fallen
	// consider takes in an item, given the cost that remains when its whole production is matched.
	consider := func(dot int32, afterProduction int) {
		budget.Spend(32)
		id := m.bodies[dot]
		cost := min(f.ofRest[dot+1]+afterProduction, tooLong)
		if known, ok := after[id]; !ok || cost < known {
			after[id] = cost
			queue = append(queue, id)
		}
	}
	for _, it := range r.kernel {
		if defined := m.defines[it.dot]; defined != endSymbol {
			consider(it.dot, f.costOf(it.origin, budget).after[defined])
		} else if m.awaitedBy(it) != endSymbol {
			consider(it.dot, 0) // only the end follows a root
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		id := queue[0]
		for _, dot := range m.symbols[id].productions {
			// The row has an item at each dot up to the first symbol that cannot be skipped.
			for ; m.bodies[dot] >= 0; dot++ {
				consider(dot, after[id])
				if !m.symbols[m.bodies[dot]].nullable {
					break
				}
			}
		}
	}
	return after
}

package earley

import (
	"slices"

	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/store/work"
)

// far is the cost of what is too long for a witness.
const far = witness.MaxLength

// costs count the characters and control tokens of shortest texts.
type costs struct {
	ofSymbol []int
	ofRest   []int   // by dot: of the rest of its production
	defines  []int32 // by dot: the symbol of its production, or endSymbol for a root's
}

func (e *Finisher) measure(budget *work.Budget) {
	m := e.machine
	e.ofSymbol = slices.Repeat([]int{far}, len(m.symbols))
	e.ofRest = make([]int, len(m.bodies))
	e.defines = make([]int32, len(m.bodies))
	for id := range m.symbols {
		switch s := &m.symbols[id]; {
		case s.nullable:
			e.ofSymbol[id] = 0
		case s.text.State != nil:
			e.ofSymbol[id] = min(s.text.Distance(), far)
		case s.tokens != nil:
			e.ofSymbol[id] = 1
		case e.values[s.value].shortest != nil:
			e.ofSymbol[id] = len(e.values[s.value].shortest)
		}
	}
	// A production comes after those of the symbols that it is the first to use, so few rounds are needed.
	for changed := true; changed; {
		budget.Spend(len(m.bodies) / 2)
		changed = false
		sum := 0
		for _, id := range m.bodies {
			switch {
			case id > endSymbol:
				sum = min(sum+e.ofSymbol[id], far)
				continue
			case id < endSymbol && sum < e.ofSymbol[^id]:
				e.ofSymbol[^id] = sum
				changed = true
			}
			sum = 0
		}
	}
	for dot, id := range slices.Backward(m.bodies) {
		if id > endSymbol {
			e.ofRest[dot] = min(e.ofSymbol[id]+e.ofRest[dot+1], far)
			e.defines[dot] = e.defines[dot+1]
		} else if id < endSymbol {
			e.defines[dot] = ^id
		}
	}
}

// A prospect is how soon an output can end from a row.
type prospect struct {
	cost     int
	terminal int32         // the one to read first
	after    map[int32]int // the cost that remains after each symbol that the row waits for
}

func (e *Finisher) prospect(r *row, budget *work.Budget) *prospect {
	if known := e.prospects.Find(r); known != nil {
		return known
	}
	m, p := e.machine, &prospect{cost: far, after: map[int32]int{}}
	var queue []int32
	offer := func(dot int32, afterProduction int) {
		budget.Spend(4)
		id, cost := m.bodies[dot], min(e.ofRest[dot+1]+afterProduction, far)
		if known, ok := p.after[id]; !ok || cost < known {
			p.after[id] = cost
			queue = append(queue, id)
		}
	}
	for _, it := range r.kernel {
		if id := e.defines[it.dot]; id != endSymbol {
			offer(it.dot, e.prospect(it.origin, budget).after[id])
		} else if m.bodies[it.dot] != endSymbol {
			offer(it.dot, 0)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, dot := range m.symbols[queue[0]].productions {
			for reached := true; reached && m.bodies[dot] >= 0; dot++ {
				offer(dot, p.after[queue[0]])
				reached = m.symbols[m.bodies[dot]].nullable
			}
		}
	}
	for _, id := range slices.Concat(r.tokens, r.texts, r.values) {
		if cost := e.ofSymbol[id] + p.after[id]; cost < p.cost && !m.symbols[id].nullable {
			p.cost = cost
			p.terminal = id
		}
	}
	if r.accepting {
		p.cost = 0
	}
	return e.prospects.Keep(e.account, r, p, 96+32*len(p.after))
}

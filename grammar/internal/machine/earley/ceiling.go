package earley

import (
	"math"
	"slices"
	"unicode/utf8"

	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/store/work"
)

// This file bounds the cost of the cheapest ending after any one token.
//
// Take any way to read the output with the token, as a stack of items. Its outer items began before the token. The
// innermost of those stems from an item of a row that the state leads back to, so rowCost.most bounds it and all
// around it. What lies within it is a terminal that is in progress now, or else has begun in the token.

// maxOpeningWork bounds measureOpening. A grammar that needs more has no ceiling.
const maxOpeningWork = 1 << 20

// Ceiling implements witness.Machine.
func (f *Finisher) Ceiling(s State, budget *work.Budget) int {
	if f.machine.lexer != nil && f.lengths == nil {
		return witness.Never // nothing bounds what a search finds
	}
	budget.Spend(4 * (1 + len(s.config.scans) + len(s.values)))
	inner := f.opening
	outer := f.costOf(s.config.row, budget).most
	for _, scan := range s.config.scans {
		inner = max(inner, f.farthest[scan.symbol])
		outer = max(outer, f.costOf(scan.next, budget).most)
	}
	for _, p := range s.config.places {
		// The row has the items of the lexemes in progress, and opening allows for any of those.
		outer = max(outer, f.costOf(p.row, budget).most)
	}
	for _, v := range s.values {
		inner = max(inner, f.values[v.machine].Ceiling(v.state, budget))
		outer = max(outer, f.costOf(v.next, budget).most)
	}
	return min(f.width*(inner+outer), witness.Never)
}

// costliestItem returns rowCost.most, given the row's own rowCost.after.
func (f *costTable) costliestItem(r *row, after map[int32]int, budget *work.Budget) (most int) {
	budget.Spend(3 * len(r.items))
	for _, it := range r.items {
		cost := f.ofRest[it.dot]
		switch defined := f.machine.defines[it.dot]; {
		case defined == endSymbol:
		case it.origin == r:
			cost += after[defined]
		default:
			origin := f.costOf(it.origin, budget)
			cost = max(cost+origin.after[defined], origin.most)
		}
		most = max(most, cost)
	}
	return min(most, tooLong)
}

// measureTerminals fills farthest and width.
func (f *Finisher) measureTerminals(budget *work.Budget) {
	m := f.machine
	f.width = 1
	f.farthest = make([]int, len(m.symbols))
	for id := range m.symbols {
		switch s := &m.symbols[id]; {
		case s.isText():
			endings := m.Leaves.Endings(s.text.Expr(), budget)
			f.farthest[id] = min(endings.Farthest+utf8.UTFMax, tooLong) // a character may be in progress
			if s.isLexeme {
				f.farthest[id] = min(f.farthest[id]+f.detour(s.lexeme), tooLong)
			}
			if endings.Wide {
				f.width = utf8.UTFMax
			}
		case s.value != nil:
			f.farthest[id] = min(f.values[s.value].Ceiling(s.value.Start(), budget), tooLong)
		}
	}
}

// measureOpening returns the most that it costs to finish any symbol that has begun within one token.
func (f *Finisher) measureOpening(budget *work.Budget) int {
	m := f.machine
	_, tokenBytes := m.Leaves.Vocabulary.Root.Reach()
	// Each round allows for one byte more. Without recursion the costs soon stop rising.
	costs := f.farthest
	for round := range tokenBytes + 1 {
		if (round+1)*(len(m.bodies)+2*len(m.symbols)) > maxOpeningWork {
			return tooLong
		}
		budget.Spend(len(m.bodies) + 2*len(m.symbols))
		o := opener{Finisher: f, shorter: costs, costs: make([]int, len(costs)), places: make([]int, len(costs))}
		for id := range m.symbols {
			o.measure(int32(id))
		}
		if slices.Equal(costs, o.costs) {
			break
		}
		costs = o.costs
	}
	return slices.Max(costs)
}

// An opener is one round of measureOpening.
//
// A symbol may begin with itself, by way of others. The cheapest ending never goes round such a cycle, so the opener
// finds the cycles as Tarjan does, and counts each part of one at most twice: on the way to its head, and from there.
type opener struct {
	*Finisher
	costs   []int // by symbol: the most to finish it, if it has begun within so many bytes
	shorter []int // the same for one byte less

	open   []openSymbol // those whose cycles are not yet known
	places []int        // by symbol: its place in open from 1, or 0 before that, or closed after
}

// An openSymbol is a symbol, and the most that follows a part of its cycle with which it begins.
type openSymbol struct {
	id    int32
	after int
}

const closed = math.MaxInt

// measure sets the cost of a symbol. It returns the first place in open of a symbol that it can begin with.
func (o *opener) measure(id int32) (first int) {
	if o.places[id] != 0 {
		return o.places[id]
	}
	m := o.machine
	o.open = append(o.open, openSymbol{id: id})
	place := len(o.open)
	o.places[id] = place
	first = place
	most := o.farthest[id]
	for _, start := range m.symbols[id].productions {
		most = max(most, o.ofRest[start])
		mayBeFirst := true
		for dot := start; m.bodies[dot] >= 0; dot++ {
			part, after := m.bodies[dot], o.ofRest[dot+1]
			if dot > start {
				most = max(most, o.shorter[part]+after)
			}
			if mayBeFirst {
				reached := o.measure(part)
				most = max(most, o.costs[part]+after) // that cost is still 0 if the part closes a cycle
				first = min(first, reached)
				if reached != closed {
					o.open[place-1].after = max(o.open[place-1].after, after)
				}
			}
			mayBeFirst = mayBeFirst && m.symbols[part].nullable
		}
	}
	o.costs[id] = min(most, tooLong)
	if first < place {
		return first
	}
	o.closeCycle(place - 1)
	return closed
}

// closeCycle takes the symbols from a head on out of open. Each of the others can begin with the head.
func (o *opener) closeCycle(head int) {
	cycle := o.open[head:]
	o.open = o.open[:head]
	cost := o.costs[cycle[0].id]
	for _, member := range cycle[1:] {
		cost += member.after
	}
	for _, member := range cycle[1:] {
		o.costs[member.id] = min(cost, tooLong)
		o.places[member.id] = closed
	}
	o.places[cycle[0].id] = closed
}

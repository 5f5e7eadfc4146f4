package earley

import (
	"cmp"
	"container/heap"
	"slices"

	"logitgate/grammar/internal/machine/witness"
	"logitgate/grammar/internal/store/leaf"
	"logitgate/grammar/internal/store/trie"
	"logitgate/grammar/internal/store/work"
)

// Longest match can strand an output that the productions could still finish. This file searches for an ending from
// each place that the lexer's proof does not cover, so that the way into a dead end is masked, and nothing else.

// searchWork is what it takes to find one place and queue it.
const searchWork = 30

// A move leads from one place to the next, by a byte or by a whole terminal that is no lexeme.
type move struct {
	to       place
	b        byte
	terminal int32 // endSymbol for a byte
}

// eachMove calls visit with one move to each place that can come next, live or not.
func (t *stepper) eachMove(p place, visit func(move)) {
	if p.state != nil {
		for _, branch := range t.lexer.Branches(p.state, &t.work) {
			visit(move{to: place{p.row, branch.Next}, b: branch.Byte})
		}
	}
	at := t.boundaryOf(p)
	if len(at.row.lexemes) > 0 {
		for _, branch := range t.lexer.Branches(t.startAt(at), &t.work) {
			if b, ok := firstByte(branch.Bytes.Without(&at.barred), branch.Byte); ok {
				visit(move{to: place{at.row, branch.Next}, b: b})
			}
		}
	}
	for _, id := range slices.Concat(at.row.tokens, at.row.texts, at.row.values) {
		// The row has the items that skip a nullable terminal, but only a byte of it gets past the guard.
		if s := &t.symbols[id]; s.tokens != nil || !s.starts.IsEmpty() {
			visit(move{to: place{row: t.nextRow(at.row, id)}, terminal: id})
		}
	}
}

// firstByte returns the byte of a set that is best to write, which is liked if the set has it.
func firstByte(set trie.ByteSet, liked byte) (_ byte, found bool) {
	if set.Has(liked) || set.IsEmpty() {
		return liked, !set.IsEmpty()
	}
	return leaf.Preferred[slices.IndexFunc(leaf.Preferred, set.Has)], true
}

// costAt returns the cost of the cheapest ending from a place. Unless the table has their detours, it takes lexemes
// to end wherever they match.
func (t *stepper) costAt(costs *costTable, p place) int {
	fromRow := costs.costOf(p.row, &t.work)
	if p.state == nil {
		return fromRow.total
	}
	t.work.Spend(lookupWork + 2*len(p.state.Scans))
	cost := tooLong
	for _, winner := range p.state.Winners {
		after := fromRow.after[t.lexemeSymbols[winner]]
		if after == 0 {
			return 0
		}
		cost = min(cost, costs.detour(winner)+after)
	}
	for _, scan := range p.state.Scans {
		cost = min(cost, max(scan.Cursor.Distance(), 1)+costs.detour(scan.Lexeme)+fromRow.after[t.lexemeSymbols[scan.Lexeme]])
	}
	return cost
}

// ofWhole returns the length of a move past a terminal that is no lexeme.
func (f *costTable) ofWhole(terminal int32) int {
	if f.lengths != nil && f.machine.symbols[terminal].nullable {
		return tooLong // clean lexemes can skip it, and its length is not known
	}
	return max(f.ofSymbol[terminal], 1)
}

// A trail is a way that a search has found to a place.
type trail struct {
	move
	before *trail // nil at the start
	length int    // in bytes, and in the costs of whole terminals
	cost   int    // see costAt
	number int    // the trails that the search had made before
}

// trails is a heap. It prefers those that are near an ending, but not so much that a short one waits for ever.
type trails []*trail

func (h trails) Len() int      { return len(h) }
func (h trails) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h trails) Less(i, j int) bool {
	a, b := h[i], h[j]
	return cmp.Or(a.length+2*a.cost-b.length-2*b.cost, a.number-b.number) < 0
}
func (h *trails) Push(x any) { *h = append(*h, x.(*trail)) }
func (h *trails) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// search returns a trail from a place to a goal, or else nil and all the places that it has met. It passes over those
// that are known to be dead.
func (t *stepper) search(from place, costs *costTable, isGoal func(*trail) bool) (*trail, map[place]int) {
	met := map[place]int{from: 0} // the length of the shortest trail to each
	queue := trails{{move: move{to: from}, cost: t.costAt(costs, from)}}
	for made := 0; len(queue) > 0; {
		last := heap.Pop(&queue).(*trail)
		if isGoal(last) {
			return last, nil
		}
		t.eachMove(last.to, func(m move) {
			t.work.Spend(searchWork)
			length := last.length + 1
			if m.terminal != endSymbol {
				length = last.length + costs.ofWhole(m.terminal)
			}
			if shortest, known := met[m.to]; known && shortest <= length {
				return
			}
			if live := t.live.Find(m.to); live == nil || *live {
				met[m.to] = length
				made++
				heap.Push(&queue, &trail{m, last, length, t.costAt(costs, m.to), made})
			}
		})
	}
	return nil, met
}

// isPlainlyLive reports whether it takes no search to see that an output can be finished from a place.
func (t *stepper) isPlainlyLive(p place) bool {
	if p.state != nil {
		return p.state.Sure
	}
	return p.row.accepting || t.cleanCosts == nil || t.cleanCosts.costOf(t.local(p.row), &t.work).total < tooLong
}

// isLive reports whether an output can be finished from a place.
func (t *stepper) isLive(p place) bool {
	if t.isPlainlyLive(p) {
		return true
	}
	t.work.Spend(lookupWork)
	if known := t.live.Find(p); known != nil {
		return *known
	}
	found, dead := t.search(p, t.leastCosts, func(last *trail) bool {
		known := t.live.Find(last.to)
		return known != nil && *known || t.isPlainlyLive(last.to) || t.boundaryOf(last.to).row.accepting
	})
	for on := found; on != nil; on = on.before {
		t.live.Keep(t.account, on.to, new(true), 0)
	}
	for p := range dead {
		t.live.Keep(t.account, p, new(false), 0)
	}
	return found != nil
}

// mended returns a row that does not offer the texts, tokens and values after which the output would be stranded.
func (t *stepper) mended(r *row) *row {
	if t.cleanCosts == nil || len(r.texts)+len(r.tokens)+len(r.values) == 0 {
		return r
	}
	strands := func(id int32) bool { return !t.isLive(place{row: t.nextRow(r, id)}) }
	if !slices.ContainsFunc(slices.Concat(r.texts, r.tokens, r.values), strands) {
		return r
	}
	t.work.Spend(lookupWork)
	if known := t.mendedRows.Find(r); known != nil {
		return known
	}
	mended := *r
	mended.texts = slices.DeleteFunc(slices.Clone(r.texts), strands)
	mended.tokens = slices.DeleteFunc(slices.Clone(r.tokens), strands)
	mended.values = slices.DeleteFunc(slices.Clone(r.values), strands)
	return t.mendedRows.Keep(t.account, r, &mended, r.footprint())
}

// nearestPlace returns the candidate for the place of a configuration from which the output ends soonest.
func (f *Finisher) nearestPlace(c *configuration, budget *work.Budget) candidate {
	t := stepper{f.machine, *budget}
	defer t.settle(budget)
	best := candidate{cost: tooLong}
	for _, p := range c.places {
		if cost := t.costAt(f.costTable, p); cost < best.cost {
			best = candidate{cost: cost, place: p}
		}
	}
	return best
}

// suggestFrom appends the way from a candidate's place to a live one that is nearer to the end. That takes more than
// one byte where a separator has to come first.
func (f *Finisher) suggestFrom(text []witness.Symbol, from candidate, budget *work.Budget) []witness.Symbol {
	t := stepper{f.machine, *budget}
	defer t.settle(budget)
	found, _ := t.search(from.place, f.costTable, func(last *trail) bool {
		// Where there is a ceiling, it rests on each suggestion taking no more than it saves.
		pays := f.lengths == nil || last.length+last.cost <= from.cost
		return last.cost < from.cost && pays && t.isLive(last.to)
	})
	var moves []move
	for on := found; on != nil && on.before != nil; on = on.before {
		moves = append(moves, on.move)
	}
	for _, m := range slices.Backward(moves) {
		if m.terminal == endSymbol {
			text = append(text, witness.Symbol(m.b))
		} else {
			text = f.appendWhole(text, &f.machine.symbols[m.terminal], &t.work)
		}
	}
	return text
}

// appendWhole appends a short match of a terminal that is no lexeme. It is not empty.
func (f *Finisher) appendWhole(text []witness.Symbol, s *symbol, budget *work.Budget) []witness.Symbol {
	if s.tokens != nil {
		return append(text, witness.FirstControl+s.tokens[0])
	}
	if s.value != nil {
		return append(text, f.values[s.value].shortest...)
	}
	for c, begun := s.text, false; !begun || !c.Accepting(); begun = true {
		b := f.byteTowardEnd(c, budget)
		text = append(text, witness.Symbol(b))
		c, _ = f.machine.Leaves.Step(c, b, budget)
	}
	return text
}

package jsonmachine

import (
	"cmp"
	"slices"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/trie"
)

// This file finds the next piece of a short ending. After {"a":1 in an object that also requires a string "b",
// the pieces are , then "b" then : then "". A cost here is an estimate of the bytes still to write, and normal.Far
// or more means that no ending is known. Package witness checks each suggestion, so a poor one is only longer.

// digitOrders are the orders in which to try a number's bytes. The first finds a round multiple, and the second
// reaches a lower bound with the fewest digits.
var digitOrders = []string{"0123456789.-+e", "9876543210.-+e"}

// A suggester makes a Finisher's suggestions, for the length of one call. It returns "" where it has none.
type suggester struct {
	stepper
	finisher *Finisher
}

// cheapest is the cheapest of the texts offered so far.
type cheapest struct {
	text  string
	cost  int
	found bool
}

func (c *cheapest) beatenBy(cost int) bool { return !c.found || cost < c.cost }

func (c *cheapest) offer(text string, cost int) {
	if cost < normal.Far && c.beatenBy(cost) {
		*c = cheapest{text, cost, true}
	}
}

// suggest returns the next piece: a punctuation mark, or at most the rest of one key or scalar.
func (t *suggester) suggest(s State) string {
	piece := t.cheapestPiece(s)
	if s.inGap() && (s.frame.draft != nil || s.frame.awaitsUnique()) {
		return t.avoidRepeat(s, piece)
	}
	return piece
}

// cheapestPiece is suggest, but that the piece may lead only to containers that are taken.
func (t *suggester) cheapestPiece(s State) string {
	f := s.frame
	switch {
	case s.needsSpace:
		return " "
	case s.phase == afterKey:
		return ":"
	case s.phase == beforeValue:
		return t.value(f)
	case !s.inGap():
		return t.scalar(s)
	}
	// Follow the thread that is cheapest to finish.
	th := &f.threads[0]
	if len(f.threads) > 1 || s.phase == opened {
		costs := t.threadCosts(f)
		least := slices.Min(costs)
		if least >= normal.Far {
			return ""
		}
		th = &f.threads[slices.Index(costs, least)]
	}
	switch {
	case th.array != nil && th.canClose():
		return "]"
	case th.object != nil && th.canClose() && s.phase != beforeKey:
		return "}"
	case s.phase == afterValue:
		return ","
	case th.array != nil:
		return t.value(t.follow(f, nextItem))
	}
	return t.key(f, th)
}

// key suggests the next key of a thread, or only the opening quote of one that is not known ahead.
func (t *suggester) key(f *frame, th *thread) string {
	o := th.object
	_, key := t.finisher.costs.OfMembers(o, th.progress, &t.work)
	switch {
	case key < 0:
		return `"`
	case key < len(o.Keys):
		return o.Keys[key].Spelled
	}
	return cmp.Or(t.filler(f, t.finisher.keyFillers[o.Regions[key-len(o.Keys)].Keys]), `"`)
}

// threadCosts returns for each thread what it costs to finish after its pending value. It leaves out the
// enclosing containers where those cost all threads the same.
func (t *suggester) threadCosts(f *frame) []int {
	finisher := t.finisher
	if known := finisher.threadCosts.Find(f); known != nil {
		return *known
	}
	costs := make([]int, len(f.threads))
	for i, th := range f.threads {
		if th.array != nil {
			costs[i] = finisher.costs.OfItems(th.array, th.progress, &t.work)
		} else {
			costs[i], _ = finisher.costs.OfMembers(th.object, th.progress, &t.work)
		}
		costs[i] += t.costAfter(f.parent, th.owner)
	}
	return *finisher.threadCosts.Keep(finisher.account, f, &costs, 32+8*len(costs))
}

// costAfter returns what it costs to go on once one of the frame's expectations is met. It serves only to compare
// them, so it is 0 if there is just one.
func (t *suggester) costAfter(f *frame, e *expectation) int {
	if len(f.pending) == 1 {
		return 0
	}
	t.work.Spend(1 + len(f.threads)/8)
	least := normal.Far
	for i, cost := range t.threadCosts(f) {
		if f.threads[i].pending == e {
			least = min(least, cost)
		}
	}
	return least
}

// value suggests a whole scalar, or the byte that opens a container. It chooses among the expectations by the
// same estimates as threadCosts. By true lengths, an item that helps could lose for ever to one that does not.
func (t *suggester) value(f *frame) string {
	if len(f.pending) == 0 {
		return ""
	}
	costs := t.finisher.costs
	total := func(e *expectation) int { return costs[e.value] + t.costAfter(f, e) }
	e := slices.MinFunc(f.pending, func(a, b *expectation) int { return total(a) - total(b) })
	if e.unique {
		if filler := t.filler(f, t.finisher.itemFillers[e.value]); filler != "" {
			return filler
		}
	}
	var best cheapest
	for _, l := range t.lexemesOf(e) {
		t.offerValue(&best, State{frame: f, phase: inValue, reading: l.begin()})
	}
	if cost, opener := costs.OfContainers(e.value, &t.work); cost < normal.Far {
		best.offer(string(opener), cost+t.costAfter(f, e))
	}
	return best.text
}

// scalar suggests the rest of the key or scalar in progress.
func (t *suggester) scalar(s State) string {
	isPlainString := s.reading.next == nil && s.InString() && !s.text.mayCollide
	if isPlainString && s.reading.cursor.Distance() < normal.Far {
		// One byte at a time lets the states of a string share the rest of their witnesses.
		b, _ := t.Leaves.ByteTowardEnd(s.reading.cursor, &trie.ByteSet{}, &t.work)
		return string([]byte{b})
	}
	ending, ok := t.endScalar(s)
	if ok && ending == "" && t.finishScalar(&s) {
		return t.suggest(s) // a number that may end here
	}
	return ending
}

// endScalar returns the cheapest ending of the key or scalar in progress.
func (t *suggester) endScalar(s State) (_ string, ok bool) {
	var best cheapest
	for r := &s.reading; r != nil; r = r.next {
		part := s
		part.reading = *r
		part.reading.next = nil
		if s.phase == inKey {
			t.offerKeys(&best, part)
		} else {
			t.offerValue(&best, part)
		}
	}
	return best.text, best.found
}

// offerValue offers the endings of a scalar that has one reading.
func (t *suggester) offerValue(best *cheapest, s State) {
	r := &s.reading
	after := t.costAfter(s.frame, r.lexeme.expectation)
	switch {
	case !r.inLeaf():
		t.work.Spend(int(r.hi-r.lo) / 4)
		for _, literal := range r.lexeme.literals[r.lo:r.hi] {
			rest := literal[r.offset:]
			if !best.beatenBy(len(rest)+after) || r.lexeme.unique && t.isRuledOut(s.frame, r.lexeme, literal) {
				continue
			}
			best.offer(rest, len(rest)+after)
		}
	case r.inNumber():
		for _, order := range digitOrders {
			text, ok := t.endNumber(s, order)
			if !ok {
				continue
			}
			best.offer(text, len(text)+after)
			if len(text) <= 1 {
				break // no order does better
			}
		}
	default:
		if text, ok := t.endString(&s); ok {
			best.offer(text, len(text)+after)
		}
	}
}

// offerKeys offers the endings of a key that has one reading, each with the cost of all that must follow it.
func (t *suggester) offerKeys(best *cheapest, s State) {
	offer := func(text string, textCost int, after *frame) {
		for i, restCost := range t.threadCosts(after) {
			valueCost := t.finisher.costs[after.threads[i].pending.value]
			best.offer(text, textCost+valueCost+restCost)
		}
	}
	r := s.reading
	if r.inLeaf() {
		if text, ok := t.endString(&s); ok {
			offer(text, r.cursor.Distance()+len(`"`), s.frame)
		}
		return
	}
	keys := t.nextKeys(s.frame)
	for rank := r.lo; rank < r.hi; rank++ {
		rest := r.lexeme.literals[rank][r.offset:]
		t.work.Spend(1)
		if keys.has(rank) && best.beatenBy(len(rest)) {
			offer(rest, len(rest), t.afterNamedKey(s.frame, rank))
		}
	}
}

// endString moves a state that has one reading to the end of its string, and returns the bytes that it took.
func (t *suggester) endString(s *State) (_ string, ok bool) {
	var text []byte
	var refused trie.ByteSet // here, by the machine, since they lead only to taken texts
	for !s.inGap() {
		t.work.Spend(24)
		b, found := t.Leaves.ByteTowardEnd(s.reading.cursor, &refused, &t.work)
		if !found || len(text)+s.reading.cursor.Distance() >= normal.Far {
			return "", false
		}
		next := *s
		if !t.step(&next, b) {
			refused.Add(b)
			continue
		}
		*s = next
		text = append(text, b)
		refused = trie.ByteSet{}
	}
	return string(text), true
}

// endNumber returns bytes after which a number can end. At each point it takes a byte with which it can, or else
// the first of the order that lets it go on.
func (t *suggester) endNumber(s State, order string) (_ string, ok bool) {
	canEnd := func(s State) bool { return t.finishScalar(&s) }
	var text []byte
	for !canEnd(s) {
		from, wentOn := s, false
		var first byte
		for _, b := range []byte(order) {
			t.work.Spend(10)
			next := from
			if !t.step(&next, b) {
				continue
			}
			if canEnd(next) {
				return string(append(text, b)), true
			}
			if !wentOn {
				s = next
				first = b
				wentOn = true
			}
		}
		if !wentOn {
			return "", false
		}
		text = append(text, first)
	}
	return string(text), true
}

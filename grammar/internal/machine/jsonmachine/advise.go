package jsonmachine

import (
	"slices"

	"logitgate/grammar/internal/lowered/normal"
	"logitgate/grammar/internal/store/trie"
)

// digitOrders reach a bound with the fewest digits, and a round multiple.
var digitOrders = []string{"0123456789.-+e", "9876543210.-+e"}

// An adviser makes a Finisher's suggestions, for the length of one call. It returns "" where it has none.
type adviser struct {
	stepper
	ender *Finisher
}

// An advice is the cheapest of the texts offered so far.
type advice struct {
	text  string
	cost  int
	found bool
}

func (a *advice) offer(text string, cost int) {
	if cost < normal.Far && (!a.found || cost < a.cost) {
		*a = advice{text, cost, true}
	}
}

func (a *adviser) suggest(s State) string {
	f := s.frame
	switch {
	case s.space:
		return " "
	case s.phase == afterKey:
		return ":"
	case s.phase == beforeValue:
		return a.value(f)
	case s.phase == inKey || s.phase == inValue:
		return a.scalar(s)
	}
	th := &f.threads[0]
	if len(f.threads) > 1 || s.phase == opened {
		totals := a.totals(f)
		least := slices.Min(totals)
		th = &f.threads[slices.Index(totals, least)]
		if least >= normal.Far {
			return ""
		}
	}
	switch {
	case th.array != nil && th.array.CanClose(th.progress):
		return "]"
	case th.object != nil && th.object.CanClose(th.progress) && s.phase != beforeKey:
		return "}"
	case s.phase == afterValue:
		return ","
	case th.array != nil:
		return a.value(a.follow(f, nextItem))
	}
	if _, key := a.ender.costs.OfMembers(th.object, th.progress, &a.work); key >= 0 {
		return th.object.Keys[key].Spelled
	}
	return `"`
}

// totals returns for each thread what it costs to finish after its pending value. It leaves out the
// enclosing containers where those cost all threads the same.
func (a *adviser) totals(f *frame) []int {
	e := a.ender
	if known := e.totals.Find(f); known != nil {
		return *known
	}
	totals := make([]int, len(f.threads))
	for i, th := range f.threads {
		if th.array != nil {
			totals[i] = e.costs.OfItems(th.array, th.progress, &a.work)
		} else {
			totals[i], _ = e.costs.OfMembers(th.object, th.progress, &a.work)
		}
		totals[i] += a.costAfter(f.parent, th.owner)
	}
	return *e.totals.Keep(e.account, f, &totals, 32+8*len(totals))
}

// costAfter returns what it costs to go on from one of the frame's pending values, as against the others.
func (a *adviser) costAfter(f *frame, c *choice) int {
	if len(f.pending) == 1 {
		return 0
	}
	a.work.Spend(1 + len(f.threads)/8)
	least := normal.Far
	for i, total := range a.totals(f) {
		if f.threads[i].pending == c {
			least = min(least, total)
		}
	}
	return least
}

// value suggests a whole scalar, or the byte that opens a container. It chooses among the threads by the same
// estimates as their totals. By true lengths, an item that helps could lose for ever to one that does not.
func (a *adviser) value(f *frame) string {
	if len(f.pending) == 0 {
		return ""
	}
	costs := a.ender.costs
	c := slices.MinFunc(f.pending, func(x, y *choice) int {
		return costs[x.value] + a.costAfter(f, x) - costs[y.value] - a.costAfter(f, y)
	})
	var best advice
	for _, l := range a.lexemesOf(c) {
		a.offerValue(&best, State{frame: f, phase: inValue, scalar: l.begin()})
	}
	if cost, opener := costs.OfContainers(c.value, &a.work); cost < normal.Far {
		best.offer(string(opener), cost+a.costAfter(f, c))
	}
	return best.text
}

// scalar suggests the rest of the key or scalar in progress.
func (a *adviser) scalar(s State) string {
	if way := &s.scalar; way.other == nil && s.InString() && !s.typed.suspect && way.cursor.Distance() < normal.Far {
		// One byte at a time lets the states of a string share the rest of their plans.
		b, _ := a.Leaves.ByteTowardEnd(way.cursor, &trie.ByteSet{})
		return string([]byte{b})
	}
	var best advice
	for way := &s.scalar; way != nil; way = way.other {
		part := s
		part.scalar = *way
		part.scalar.other = nil
		if s.phase == inKey {
			a.offerKeys(&best, part)
		} else {
			a.offerValue(&best, part)
		}
	}
	if best.found && best.text == "" && a.finishScalar(&s) {
		return a.suggest(s) // a number that may end here
	}
	return best.text
}

// offerValue offers the endings of a state that has one way.
func (a *adviser) offerValue(best *advice, s State) {
	way := &s.scalar
	after := a.costAfter(s.frame, way.lexeme.choice)
	switch {
	case way.cursor.State == nil:
		a.work.Spend(int(way.hi-way.lo) / 4)
		for _, literal := range way.lexeme.literals[way.lo:way.hi] {
			rest := literal[way.depth:]
			if (!best.found || len(rest)+after < best.cost) && (!way.lexeme.fresh || !a.isUsed(s.frame, literal)) {
				best.offer(rest, len(rest)+after)
			}
		}
	case way.cursor.IsNumber():
		for _, order := range digitOrders {
			if text, ok := a.endNumber(s, order); ok {
				best.offer(text, len(text)+after)
				if len(text) <= 1 {
					break
				}
			}
		}
	default:
		if text, ok := a.endString(&s); ok {
			best.offer(text, len(text)+after)
		}
	}
}

// offerKeys offers the keys that a state with one way can become, each with the cost of all that must follow it.
func (a *adviser) offerKeys(best *advice, s State) {
	offer := func(text string, estimate int, f *frame) {
		for i, total := range a.totals(f) {
			best.offer(text, estimate+a.ender.costs[f.threads[i].pending.value]+total)
		}
	}
	way := s.scalar
	if way.cursor.State != nil {
		if text, ok := a.endString(&s); ok {
			offer(text, way.cursor.Distance()+len(`"`), s.frame)
		}
		return
	}
	keys := a.nextKeys(s.frame)
	for rank := way.lo; rank < way.hi; rank++ {
		rest := way.lexeme.literals[rank][way.depth:]
		a.work.Spend(1)
		if keys.has(rank) && (!best.found || len(rest) < best.cost) {
			offer(rest, len(rest), a.afterNamedKey(s.frame, rank))
		}
	}
}

// endString moves a state that has one way to the end of its string.
func (a *adviser) endString(s *State) (_ string, ok bool) {
	var text []byte
	var refused trie.ByteSet // by the machine, since they lead only to taken texts
	for s.phase == inKey || s.phase == inValue {
		a.work.Spend(8)
		b, found := a.Leaves.ByteTowardEnd(s.scalar.cursor, &refused)
		if !found || len(text)+s.scalar.cursor.Distance() >= normal.Far {
			return "", false
		}
		if next := *s; a.step(&next, b) {
			*s, text, refused = next, append(text, b), trie.ByteSet{}
		} else {
			refused.Add(b)
		}
	}
	return string(text), true
}

// endNumber takes a byte with which the number can end, or else the first of the order that lets it go on.
func (a *adviser) endNumber(s State, order string) (_ string, ok bool) {
	canEnd := func(s State) bool { return a.finishScalar(&s) }
	var text []byte
	for !canEnd(s) {
		a.work.Spend(4 * len(order))
		from, length := s, len(text)
		for _, b := range []byte(order) {
			if next := from; !a.step(&next, b) {
				continue
			} else if canEnd(next) {
				return string(append(text[:length], b)), true
			} else if len(text) == length {
				s = next
				text = append(text, b)
			}
		}
		if len(text) == length {
			return "", false
		}
	}
	return string(text), true
}

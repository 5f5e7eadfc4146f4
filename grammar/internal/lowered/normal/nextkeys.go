package normal

import (
	"math/bits"
	"slices"

	"logitgate/grammar/internal/store/work"
)

// NextKeys visits the indexes of the named keys that may come next.
func (o *Object) NextKeys(p Progress, budget *work.Budget, visit func(key int)) {
	unconditional := o.unconditional(p)
	try := func(key int) {
		if len(o.Keys[key].Options) > 0 && !o.settled(p, key) && (unconditional || o.canTake(p, key, budget)) {
			visit(key)
		}
	}
	for key := int(p.nextOrdered); key < o.ordered; key++ {
		try(key)
		if o.Keys[key].required && o.loose {
			break // no later ordered key can come yet, but the unordered ones can
		}
		if o.Keys[key].required {
			return // nothing can come before it
		}
		if !unconditional {
			p, _ = o.skipTo(p, key+1) // once here, and not from the start for each key
		}
	}
	for key := o.ordered; key < len(o.Keys); key++ {
		try(key)
	}
}

// FirstKeys returns the named keys that may come next if the rest is to follow in the order of Keys. It reports
// whether the last is required, so that no free key can.
func (o *Object) FirstKeys(p Progress, budget *work.Budget) (keys []int, endsRequired bool) {
	budget.Spend(4 + len(o.Keys)/2)
	o.NextKeys(p, budget, func(key int) {
		if !endsRequired {
			keys = append(keys, key)
			endsRequired = o.Keys[key].required
		}
	})
	return keys, endsRequired
}

// unconditional reports whether the object can be finished after any key whose turn has come.
func (o *Object) unconditional(p Progress) bool {
	return p.unmet == 0 && o.max == Unbounded && int(p.length+p.requiredLeft) >= o.min
}

func (o *Object) canTake(p Progress, key int, budget *work.Budget) bool {
	return slices.ContainsFunc(o.Keys[key].Options, func(option Option) bool {
		_, ok := o.TakeKey(p, key, option, budget)
		return ok
	})
}

// KeysBetween returns the keys that NextKeys visits for just one of p and q. It lets a machine derive one mask from
// another. It fails if there are more than most of them, or if finding them would take a search.
func (o *Object) KeysBetween(p, q Progress, most int) (keys []int, ok bool) {
	from, to := int(min(p.nextOrdered, q.nextOrdered)), int(max(p.nextOrdered, q.nextOrdered))
	if !o.unconditional(p) || !o.unconditional(q) {
		return nil, false
	}
	keys, ok = o.orderedBetween(from, to, most)
	if !ok {
		return nil, false
	}
	// Add the unordered keys that just one of them has seen.
	if len(p.seen) < len(q.seen) {
		p, q = q, p
	}
	for i := 0; i < len(p.seen) && len(keys) <= most; i++ {
		differs := p.seen[i]
		if i < len(q.seen) {
			differs ^= q.seen[i]
		}
		for ; differs != 0; differs &= differs - 1 {
			keys = append(keys, o.ordered+8*i+bits.TrailingZeros8(differs))
		}
	}
	return keys, len(keys) <= most
}

// orderedBetween is KeysBetween for the ordered keys, given the two that are next in turn.
func (o *Object) orderedBetween(from, to, most int) (keys []int, ok bool) {
	switch {
	case from == to:
		return nil, true
	case o.loose && to == o.ordered: // a loose object offers one ordered key at a time, and none after the last
		return []int{from}, true
	case o.loose:
		return []int{from, to}, true
	case to-from > most:
		return nil, false
	}
	for i := from; i < to; i++ {
		if o.Keys[i].required {
			return nil, false // it hides the later keys from one of the two
		}
		if len(o.Keys[i].Options) > 0 {
			keys = append(keys, i)
		}
	}
	return keys, true
}

// InOrder reports whether writing a key settles all those that were declared before it.
func (o *Object) InOrder(key int) bool { return key < o.ordered && !o.loose }

// SortByTurn sorts the keys that may come next as a model is likeliest to write them. In a loose object that is
// as the schema lists them, from the furthest key written so far. The keys that were passed over come last.
func (o *Object) SortByTurn(p Progress, keys []int) {
	if !o.loose {
		return
	}
	furthest := -1
	for i := range o.Keys {
		if o.settled(p, i) {
			furthest = max(furthest, int(o.Keys[i].position))
		}
	}
	turn := func(key int) int {
		position := int(o.Keys[key].position)
		if position < furthest {
			return position + len(o.Keys)
		}
		return position
	}
	slices.SortFunc(keys, func(a, b int) int { return turn(a) - turn(b) })
}

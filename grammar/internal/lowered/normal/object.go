package normal

import (
	"math/bits"
	"slices"
	"unicode/utf8"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/grammar/internal/store/work"
)

// An Object is one alternative for an object.
type Object struct {
	ID      uint32
	Keys    []Key    // every key that it names, also those that it forbids
	Regions []Region // disjoint sets of the other keys; the matcher keeps those from repeating

	ordered  int  // this many of Keys come in order, before all others unless the object is loose
	loose    bool // the ordered keys are all required, and the others may come between them
	min, max int
	needs    uint64
	helpers  []int // the indexes of the keys that can meet a need, ascending
}

// A Key is a named key. It has no options if it is forbidden.
type Key struct {
	Spelled string // with its quotes
	Options []Option

	place       int32 // where the schema names it, among the keys of its object
	required    bool
	absentMeets uint64
}

// A Region is a set of free keys that take the same values.
type Region struct {
	Keys    Text
	Options []Option

	room int // how many keys it has
}

// Holds reports whether the string is in t.
func (t Text) Holds(store *regular.Store, word string) bool {
	length := utf8.RuneCountInString(word)
	return t.Min <= length && length <= t.Max && (t.Expr == store.Anything() || store.Matches(t.Expr, word))
}

// Start returns the progress of the empty object.
func (o *Object) Start() Progress {
	p := Progress{open: o.needs}
	for i := range o.Keys {
		if k := &o.Keys[i]; len(k.Options) == 0 {
			p.open &^= k.absentMeets
		} else if p.left++; k.required {
			p.missing++
		}
	}
	return p
}

// settled reports whether it is too late for the key to come.
func (o *Object) settled(p Progress, key int) bool {
	if key < o.ordered {
		return key < int(p.next)
	}
	i := key - o.ordered
	return i/8 < len(p.seen) && p.seen[i/8]>>(i%8)&1 != 0
}

// CanClose reports whether the object may end here.
func (o *Object) CanClose(p Progress) bool {
	for i := 0; p.open != 0 && i < len(o.Keys); i++ {
		if !o.settled(p, i) {
			p.open &^= o.Keys[i].absentMeets
		}
	}
	return p.missing == 0 && int(p.count) >= o.min && p.open == 0
}

// Covers reports whether every way to finish from q also finishes from p.
func (o *Object) Covers(p, q Progress) bool {
	fewerNeeds := p.open&^q.open == 0
	p.open = q.open
	return fewerNeeds && p == q
}

// NextKeys visits the indexes of the named keys that may come next.
func (o *Object) NextKeys(p Progress, budget *work.Budget, visit func(key int)) {
	unconditional := o.unconditional(p)
	try := func(key int) {
		if len(o.Keys[key].Options) > 0 && !o.settled(p, key) && (unconditional || o.canTake(p, key, budget)) {
			visit(key)
		}
	}
	for key := int(p.next); key < o.ordered; key++ {
		try(key)
		if o.Keys[key].required && o.loose {
			break
		}
		if o.Keys[key].required {
			return
		}
		if !unconditional {
			p, _ = o.skipTo(p, key+1) // once here, and not from the start for each key
		}
	}
	for key := o.ordered; key < len(o.Keys); key++ {
		try(key)
	}
}

// unconditional reports whether the object can be finished after any key whose turn has come.
func (o *Object) unconditional(p Progress) bool {
	return p.open == 0 && o.max == Unbounded && int(p.count+p.missing) >= o.min
}

// KeysBetween returns the keys that NextKeys visits for just one of p and q, if they are few and easily told.
func (o *Object) KeysBetween(p, q Progress, most int) (keys []int, ok bool) {
	from, to := int(min(p.next, q.next)), int(max(p.next, q.next))
	if !o.unconditional(p) || !o.unconditional(q) {
		return nil, false
	}
	keys, ok = o.orderedBetween(from, to, most)
	if !ok {
		return nil, false
	}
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
	case o.loose && to == o.ordered:
		return []int{from}, true
	case o.loose:
		return []int{from, to}, true
	case to-from > most:
		return nil, false
	}
	for i := from; i < to; i++ {
		if o.Keys[i].required {
			return nil, false
		}
		if len(o.Keys[i].Options) > 0 {
			keys = append(keys, i)
		}
	}
	return keys, true
}

func (o *Object) canTake(p Progress, key int, budget *work.Budget) bool {
	return slices.ContainsFunc(o.Keys[key].Options, func(option Option) bool {
		_, ok := o.TakeKey(p, key, option, budget)
		return ok
	})
}

// TakeKey returns the progress after a named key, and whether the object can then still be finished.
func (o *Object) TakeKey(p Progress, key int, option Option, budget *work.Budget) (Progress, bool) {
	if o.settled(p, key) {
		return p, false
	}
	p, ok := o.makeWay(p, min(key, o.ordered))
	if i := key - o.ordered; i < 0 {
		p.next++
	} else {
		seen := make([]byte, max(len(p.seen), i/8+1))
		copy(seen, p.seen)
		seen[i/8] |= 1 << (i % 8)
		p.seen = string(seen)
	}
	p.left--
	if o.Keys[key].required {
		p.missing--
	}
	p = o.add(p, option)
	return p, ok && o.canFinish(p, budget)
}

// TakeFree is TakeKey for an unused key of a region.
func (o *Object) TakeFree(p Progress, region int, option Option, budget *work.Budget) (Progress, bool) {
	p, ok := o.makeWay(p, o.ordered)
	if !ok || p.tally.at(region) == o.Regions[region].room {
		return p, false
	}
	p = o.add(o.useRoom(p, region), option)
	return p, o.canFinish(p, budget)
}

// makeWay settles the ordered keys that cannot come after the given one. o.ordered stands for all the other keys.
func (o *Object) makeWay(p Progress, key int) (Progress, bool) {
	if o.loose && key == o.ordered {
		return p, true
	}
	return o.skipTo(p, key)
}

// skipTo leaves out the ordered keys before the given one, unless one is required.
func (o *Object) skipTo(p Progress, key int) (Progress, bool) {
	if key == len(o.Keys) && p.open == 0 { // a free key is tried after each named one
		p.next = int32(key)
		p.left = 0
		return p, p.missing == 0
	}
	for ; int(p.next) < key; p.next++ {
		k := &o.Keys[p.next]
		if k.required {
			return p, false
		}
		if len(k.Options) > 0 {
			p.left--
			p.open &^= k.absentMeets
		}
	}
	return p, true
}

func (o *Object) useRoom(p Progress, region int) Progress {
	if o.Regions[region].room != Unbounded {
		p.tally = p.tally.raised(region)
	}
	return p
}

func (o *Object) add(p Progress, option Option) Progress {
	if o.max != Unbounded || int(p.count) < o.min {
		p.count++
	}
	p.open &^= option.Meets
	return p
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
			furthest = max(furthest, int(o.Keys[i].place))
		}
	}
	turn := func(key int) int {
		place := int(o.Keys[key].place)
		if place < furthest {
			return place + len(o.Keys)
		}
		return place
	}
	slices.SortFunc(keys, func(a, b int) int { return turn(a) - turn(b) })
}

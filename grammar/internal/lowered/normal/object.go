package normal

import (
	"logitgate/grammar/internal/store/work"
)

// An Object is one alternative for an object.
//
// Its named keys are of two kinds. The ordered ones are the start of Keys, and must come as they stand there. The
// unordered ones, like the free keys, come after all of those, or anywhere if the object is loose.
type Object struct {
	ID      uint32
	Keys    []Key    // every key that it names, also those that it forbids
	Regions []Region // disjoint sets of the other keys; the machine keeps those from repeating

	ordered  int    // how many of Keys are ordered
	loose    bool   // the ordered keys are all required, and the others may come between them
	min, max int    // on the number of keys
	needs    uint64 // a bit for each need
	needKeys []int  // the indexes of the keys that can meet a need, ascending

	byName []int32 // see KeysByName; nil if it has few keys
}

// A Key is a named key. It has no options if it is forbidden.
type Key struct {
	Spelled string // with its quotes
	Options []Option

	position    int32 // where the schema names it, among the keys of its object
	required    bool
	absentMeets uint64 // the needs that are met if the key is left out
}

// A Region is a set of free keys that take the same values.
type Region struct {
	Keys    Text
	Options []Option

	size int // how many keys it has, or Unbounded
}

// Start returns the progress of the empty object.
func (o *Object) Start() Progress {
	p := Progress{unmet: o.needs}
	for i := range o.Keys {
		k := &o.Keys[i]
		if len(k.Options) == 0 {
			p.unmet &^= k.absentMeets // a forbidden key is sure to be absent
			continue
		}
		p.keysLeft++
		if k.required {
			p.requiredLeft++
		}
	}
	return p
}

// settled reports whether the key has come, or has been passed over.
func (o *Object) settled(p Progress, key int) bool {
	if key < o.ordered {
		return key < int(p.nextOrdered)
	}
	i := key - o.ordered
	return i/8 < len(p.seen) && p.seen[i/8]>>(i%8)&1 != 0
}

// CanClose reports whether the object may end here.
func (o *Object) CanClose(p Progress) bool {
	// The keys that have not come will be absent, which may meet needs.
	for i := 0; p.unmet != 0 && i < len(o.Keys); i++ {
		if !o.settled(p, i) {
			p.unmet &^= o.Keys[i].absentMeets
		}
	}
	return p.requiredLeft == 0 && int(p.length) >= o.min && p.unmet == 0
}

// Covers reports whether every way to finish from q also finishes from p.
func (o *Object) Covers(p, q Progress) bool {
	fewerNeeds := p.unmet&^q.unmet == 0
	p.unmet = q.unmet
	return fewerNeeds && p == q
}

// TakeKey returns the progress after a named key, and whether the object can then still be finished.
func (o *Object) TakeKey(p Progress, key int, option Option, budget *work.Budget) (Progress, bool) {
	if o.settled(p, key) {
		return p, false
	}
	next := p.nextOrdered
	p, ok := o.skipBefore(p, min(key, o.ordered))
	budget.Spend(4 + int(p.nextOrdered-next)/4)
	if key < o.ordered {
		p.nextOrdered++
	} else {
		budget.Spend(6 + (len(o.Keys)-o.ordered)/256)
		p.seen = withBit(p.seen, key-o.ordered)
	}
	p.keysLeft--
	if o.Keys[key].required {
		p.requiredLeft--
	}
	p = o.add(p, option)
	return p, ok && o.canFinish(p, budget)
}

// TakeFree is TakeKey for an unused key of a region.
func (o *Object) TakeFree(p Progress, region int, option Option, budget *work.Budget) (Progress, bool) {
	p, ok := o.skipBefore(p, o.ordered)
	if !ok || p.tally.at(region) == o.Regions[region].size {
		return p, false
	}
	p = o.countFreeKey(p, region)
	p = o.add(p, option)
	return p, o.canFinish(p, budget)
}

// skipBefore passes over the ordered keys that cannot come after the given one. o.ordered stands for any other key.
func (o *Object) skipBefore(p Progress, key int) (Progress, bool) {
	if o.loose && key == o.ordered {
		return p, true
	}
	return o.skipTo(p, key)
}

// skipTo passes over the ordered keys before the given one. It fails if one of them is required.
func (o *Object) skipTo(p Progress, key int) (Progress, bool) {
	// A free key is tried after each named one, so passing over all that are left must not take a loop.
	if key == len(o.Keys) && p.unmet == 0 {
		p.nextOrdered = int32(key)
		p.keysLeft = 0
		return p, p.requiredLeft == 0
	}
	for ; int(p.nextOrdered) < key; p.nextOrdered++ {
		k := &o.Keys[p.nextOrdered]
		if k.required {
			return p, false
		}
		if len(k.Options) > 0 {
			p.keysLeft--
			p.unmet &^= k.absentMeets
		}
	}
	return p, true
}

// countFreeKey notes that one key of a region is used up.
func (o *Object) countFreeKey(p Progress, region int) Progress {
	if o.Regions[region].size != Unbounded {
		p.tally = p.tally.raised(region)
	}
	return p
}

// add counts one more key, and the needs that its value meets.
func (o *Object) add(p Progress, option Option) Progress {
	if o.max != Unbounded || int(p.length) < o.min {
		p.length++
	}
	p.unmet &^= option.Meets
	return p
}

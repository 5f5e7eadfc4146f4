package normal

import (
	"cmp"
	"math/bits"

	"logitgate/grammar/internal/store/work"
)

// Far is the cost of what is too long to be worth measuring.
const Far = 1 << 15

// Costs holds about how many bytes a short instance of each value has. Containers are filled greedily, so
// some may have shorter ones.
type Costs map[*Value]int

// Measure returns the costs of root and of the values within it, given that of each one's cheapest scalar.
func Measure(root *Value, ofScalars func(*Value) int, budget *work.Budget) Costs {
	c := Costs{}
	values := c.collect(nil, root)
	for _, v := range values {
		c[v] = min(ofScalars(v), Far)
	}
	// A cost only falls, so a recursive value settles after a few rounds.
	for changed := true; changed; {
		changed = false
		for _, v := range values {
			budget.Spend(2)
			if cost, _ := c.OfContainers(v, budget); cost < c[v] {
				c[v] = cost
				changed = true
			}
		}
	}
	return c
}

// collect appends the values that are new to c, children first, and marks them as far.
func (c Costs) collect(values []*Value, v *Value) []*Value {
	if _, seen := c[v]; seen {
		return values
	}
	c[v] = Far
	for child := range v.children() {
		values = c.collect(values, child)
	}
	return append(values, v)
}

func (t Text) cost() int { return len(`""`) + min(max(t.Min, t.Expr.Shortest()), Far) }

// OfContainers returns the cost of a value's cheapest array or object, and the byte that opens it.
func (c Costs) OfContainers(v *Value, budget *work.Budget) (least int, opener byte) {
	least = Far
	for _, a := range v.Arrays {
		if cost := 1 + c.OfItems(a, a.Start(), budget); cost < least {
			least = cost
			opener = '['
		}
	}
	for _, o := range v.Objects {
		if cost, _ := c.OfMembers(o, o.Start(), budget); 1+cost < least {
			least = 1 + cost
			opener = '{'
		}
	}
	return least, opener
}

// A candidate is an item or a member that could be written next. The best has the lowest rank, and then the least extra.
type candidate struct {
	rank  int
	extra int // the bytes that it adds to what the container must cost anyway
	cost  int
	key   int // see OfMembers
	next  Progress
	found bool
}

// The ranks: how much an item or a member helps its container to end, from the most.
const (
	meetsNeed = iota
	isRequired
	onlyCounts
	addsNeed
	tooLong
)

// offer replaces p with other if that is better.
func (p *candidate) offer(other candidate) {
	other.found = true
	if other.cost >= Far {
		other.rank = tooLong
	}
	if !p.found || cmp.Or(other.rank-p.rank, other.extra-p.extra) < 0 {
		*p = other
	}
}

// OfItems returns the cost of the rest of an array, with its bracket.
func (c Costs) OfItems(a *Array, p Progress, budget *work.Budget) int {
	total := 1
	for total < Far && !a.CanClose(p) {
		var best candidate
		for _, option := range a.Options(p) {
			budget.Spend(2)
			if next, ok := a.Take(p, option, budget); ok {
				item := candidate{rank: onlyCounts, extra: c[option.Value], cost: 1 + c[option.Value], next: next}
				if a.totalShortfall(next) < a.totalShortfall(p) {
					item.rank = meetsNeed
				}
				best.offer(item)
			}
		}
		if !best.found {
			return Far
		}
		if a.counts == nil && int(p.length) >= len(a.items)-1 { // all the items to come are alike
			return min(total+(a.min-int(p.length))*best.cost, Far)
		}
		total += best.cost
		p = best.next
	}
	return min(total, Far)
}

// totalShortfall returns how many items the counts still lack, all together.
func (a *Array) totalShortfall(p Progress) (total int) {
	for i, c := range a.counts {
		total += max(c.min-p.tally.at(i), 0)
	}
	return total
}

// OfMembers returns the cost of the rest of an object, with its brace, and the key to write next. That is the index
// of a named key, or for a free one the number of named keys plus the index of its region, or -1 if there is none.
func (c Costs) OfMembers(o *Object, p Progress, budget *work.Budget) (total, first int) {
	total = 1
	first = -1
	take := func(key, cost int) {
		if total == 1 {
			first = key
		}
		total += cost
	}
	// First add members until the needs are met and the required keys make the object large enough.
	for total < Far && (o.needsToMeet(p) > 0 || int(p.length+p.requiredLeft) < o.min) {
		best := c.nextMember(o, p, budget)
		if !best.found {
			return Far, -1
		}
		region := best.key - len(o.Keys)
		if region >= 0 && o.Regions[region].size == Unbounded && p.unmet == 0 && p.requiredLeft == 0 {
			take(best.key, o.tooFew(p)*best.cost) // no later key will beat this one
			break
		}
		take(best.key, best.cost)
		p = best.next
	}
	// Then only the required keys are left.
	for i := int(p.nextOrdered); p.requiredLeft > 0 && total < Far; i++ {
		budget.Spend(1)
		if o.Keys[i].required && !o.settled(p, i) {
			take(i, c.ofKey(&o.Keys[i]))
			p.requiredLeft--
		}
	}
	return min(total, Far), first
}

func (c Costs) ofKey(k *Key) int {
	least := Far
	for _, option := range k.Options {
		least = min(least, c[option.Value])
	}
	return len(k.Spelled) + len(":,") + least
}

// needsToMeet returns how many needs are not met by leaving out every key that may be left out.
func (o *Object) needsToMeet(p Progress) int {
	for _, i := range o.needKeysLeft(p) {
		if k := &o.Keys[i]; !k.required && !o.settled(p, i) {
			p.unmet &^= k.absentMeets
		}
	}
	return bits.OnesCount64(p.unmet)
}

// nextMember returns the member that does most to let the object end.
func (c Costs) nextMember(o *Object, p Progress, budget *work.Budget) (best candidate) {
	budget.Spend(8 + 4*len(o.Regions))
	lacking := o.needsToMeet(p)
	offer := func(member candidate) {
		budget.Spend(2 + len(o.needKeys)/4)
		if left := o.needsToMeet(member.next); left < lacking {
			member.rank = meetsNeed
		} else if left > lacking {
			member.rank = addsNeed
		}
		best.offer(member)
	}
	o.NextKeys(p, budget, func(key int) {
		k := &o.Keys[key]
		for _, option := range k.Options {
			if next, ok := o.TakeKey(p, key, option, budget); ok {
				cost := len(k.Spelled) + len(":,") + c[option.Value]
				member := candidate{rank: onlyCounts, extra: cost, cost: cost, key: key, next: next}
				if k.required {
					member.rank = isRequired
					member.extra = cost - c.ofKey(k)
				}
				offer(member)
			}
		}
	})
	for i, r := range o.Regions {
		for _, option := range r.Options {
			next, ok := o.TakeFree(p, i, option, budget)
			if ok && (o.tooFew(p) > 0 || option.Meets&p.unmet != 0) { // any other brings the end no nearer
				cost := r.Keys.cost() + len(":,") + c[option.Value]
				offer(candidate{rank: onlyCounts, extra: cost, cost: cost, key: len(o.Keys) + i, next: next})
			}
		}
	}
	return best
}

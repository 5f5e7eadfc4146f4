package normal

import "logitgate/grammar/internal/store/work"

// This file counts the distinct instances of a value, for an array that must have so many unique items. Alternatives
// may overlap, so it gives two bounds: the lower takes the largest alternative of each type, and the upper adds them up.

const (
	// maxCounted bounds the counting of numbers that have to be tried one by one.
	maxCounted = 4096
	// maxEntriesCounted bounds the keys and items that one count goes through.
	maxEntriesCounted = 1 << 14
	// maxEntrySearch bounds the work of finding whether a container can be finished after one of them.
	maxEntrySearch = 1 << 18
)

// A counter finds one of the two bounds. Its counts stop at enough.
type counter struct {
	*normalizer
	upper    bool
	enough   int
	left     int         // of maxEntriesCounted
	searches work.Budget // what is left of maxEntrySearch

	counts  map[*Value]int
	visited map[*Value]bool
}

func (n *normalizer) newCounter(upper bool, enough int) *counter {
	return &counter{
		normalizer: n, upper: upper, enough: enough, left: maxEntriesCounted, searches: maxEntrySearch,
		counts: map[*Value]int{}, visited: map[*Value]bool{},
	}
}

// countAtMost returns an upper bound on the distinct instances of v, or enough if that is less.
func (n *normalizer) countAtMost(v *Value, enough int) int {
	return n.newCounter(true, enough).value(v)
}

// countAtLeast returns a lower bound on the distinct instances of v, up to enough. Within itself a recursive value
// counts as in the round before, and at first as nothing. So every instance that is counted is finite.
func (n *normalizer) countAtLeast(v *Value, enough int) int {
	usedUp := 0 // by the items that a unique array within v must have
	if v.hasContainers() {
		n.work.Spend(len(n.deferred))
		for _, d := range n.deferred {
			if d.uniqueAt != nil {
				usedUp = max(usedUp, d.array.min)
			}
		}
	}
	c := n.newCounter(false, min(enough+usedUp, Unbounded))
	for before := -1; c.counts[v] < enough && c.total() > before && c.left > 0; {
		before = c.total()
		clear(c.visited)
		c.value(v)
	}
	return min(c.counts[v], enough)
}

func (c *counter) total() (sum int) {
	c.work.Spend(len(c.counts))
	for _, count := range c.counts {
		sum += count
	}
	return sum
}

// either returns the count of a union of two sets that may overlap.
func (c *counter) either(a, b int) int {
	if c.upper {
		return min(a+b, c.enough)
	}
	return max(a, b)
}

// unknown returns the count of what is not looked into.
func (c *counter) unknown() int {
	if c.upper {
		return c.enough
	}
	return 0
}

func (c *counter) value(v *Value) int {
	if c.visited[v] {
		return c.counts[v]
	}
	c.visited[v] = true
	c.counts[v] = max(c.counts[v], c.unknown())
	count := c.scalars(v)
	var arrays, objects int
	for _, a := range v.Arrays {
		arrays = c.either(arrays, c.items(a, a.Start(), 0, c.enough-count))
	}
	count += arrays
	for _, o := range v.Objects {
		objects = c.either(objects, c.members(o, o.Start(), 0, c.enough-count))
	}
	count = min(count+objects, c.enough)
	if c.upper || count > c.counts[v] {
		c.counts[v] = count
	}
	return c.counts[v]
}

func (c *counter) scalars(v *Value) int {
	texts, numbers := len(v.ListedStrings()), 0
	constants := len(v.Literals) - texts
	for _, t := range v.Texts {
		texts = c.either(texts, c.countStrings(t))
	}
	for _, set := range v.Numbers {
		limit := c.enough
		set.NoExponent = true
		if set.NotMultipleOf != nil {
			limit = min(limit, maxCounted)
			c.work.Spend(16 * limit * len(set.NotMultipleOf))
		}
		size := set.Count(limit)
		if size == limit {
			size = max(size, c.unknown())
		}
		numbers = c.either(numbers, size)
	}
	return min(constants+texts+numbers, c.enough)
}

// mayGoOn counts one more key or item, and reports whether that is within the limit.
func (c *counter) mayGoOn() bool {
	c.work.Spend(8 + int(maxEntrySearch-c.searches))
	c.searches = maxEntrySearch
	c.left--
	return c.left > 0
}

// times returns the count of an entry with so many values, and then of the rest. It may stop once it has the wanted.
func (c *counter) times(values, wanted int, rest func(wanted int) int) int {
	if values <= 0 {
		return 0
	}
	return min(values*rest((wanted+values-1)/values), c.enough)
}

// items counts the endings of an array that has so many items. It may stop once it has the wanted.
func (c *counter) items(a *Array, p Progress, length, wanted int) (count int) {
	if a.CanClose(p) {
		count = 1
	}
	if count >= wanted {
		return count
	}
	if !c.mayGoOn() {
		return max(count, c.unknown())
	}
	longer := 0
	for _, option := range a.Options(p) {
		next, ok := a.Take(p, option, &c.searches)
		if !ok {
			continue
		}
		values := c.value(option.Value)
		allAlike := len(a.items) == 1 && a.counts == nil
		if a.Unique && (!c.upper || allAlike && values < c.enough) && values < Unbounded {
			values -= length // the items before have used up so many, at most
		}
		rest := func(wanted int) int { return c.items(a, next, length+1, wanted) }
		longer = c.either(longer, c.times(values, wanted-count, rest))
	}
	return min(count+longer, c.enough)
}

// members counts the endings of an object whose keys follow in the order of Keys, from an index on.
func (c *counter) members(o *Object, p Progress, from, wanted int) (count int) {
	if o.CanClose(p) {
		count = 1
	}
	for key := from; key < len(o.Keys) && count < wanted; key++ {
		if !c.mayGoOn() {
			return max(count, c.unknown())
		}
		with := 0
		for _, option := range o.Keys[key].Options {
			if next, ok := o.TakeKey(p, key, option, &c.searches); ok {
				rest := func(wanted int) int { return c.members(o, next, key+1, wanted) }
				with = c.either(with, c.times(c.value(option.Value), wanted-count, rest))
			}
		}
		count += with
		if o.Keys[key].required {
			return min(count, c.enough)
		}
	}
	if count < wanted && len(o.Regions) > 0 {
		count += max(c.unknown(), c.freeMembers(o, p, wanted-count))
	}
	return min(count, c.enough)
}

// freeMembers returns a lower bound on the endings of an object that has only free keys to come, and at least one.
func (c *counter) freeMembers(o *Object, p Progress, wanted int) (count int) {
	for i, r := range o.Regions {
		for _, option := range r.Options {
			next, ok := o.TakeFree(p, i, option, &c.searches)
			if !ok || count >= wanted || !c.mayGoOn() {
				continue
			}
			values := c.value(option.Value)
			if r.size == Unbounded || o.CanClose(next) { // or else other orders of the same keys would be counted too
				values = min(values*(r.size-p.tally.at(i)), c.enough)
			}
			if values > 0 && c.members(o, next, len(o.Keys), 1) > 0 {
				count = max(count, values)
			}
		}
	}
	return count
}

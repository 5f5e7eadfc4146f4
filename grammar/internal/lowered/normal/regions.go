package normal

import (
	"slices"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

// maxRegions bounds the parts into which overlapping patterns cut the free keys.
const maxRegions = 256

// A cell is a set of free keys that match the same patterns. The patterns ^a and b$ make four cells: the keys that
// match neither, just one, or both. Each cell that allows some value becomes a Region.
type cell struct {
	matched []*regular.Expr
	missed  []*regular.Expr // only those that overlap the matched ones, so that most cells stay plain
}

func (n *normalizer) exprOf(c cell) *regular.Expr {
	return n.store.And(n.store.And(c.matched...), n.store.Not(n.store.Or(c.missed...)))
}

func (n *normalizer) hasStrings(expr *regular.Expr) bool {
	return n.inhabited(Text{Expr: expr, Max: Unbounded}, nil)
}

// cells cuts all keys into cells, one pattern after another.
func (n *normalizer) cells(patterns []*regular.Expr) []cell {
	cells := []cell{{}}
	for _, pattern := range distinct(patterns) {
		for i := range len(cells) {
			// The keys of cell i that match the pattern move to a new cell, if there are any.
			inside := cell{matched: append(slices.Clip(cells[i].matched), pattern)}
			matched := n.store.And(inside.matched...)
			if !n.hasStrings(matched) {
				continue
			}
			for _, missed := range cells[i].missed {
				if n.hasStrings(n.store.And(matched, missed)) {
					inside.missed = append(inside.missed, missed)
				}
			}
			if n.hasStrings(n.exprOf(inside)) {
				cells[i].missed = append(slices.Clip(cells[i].missed), pattern)
				cells = append(cells, inside)
			}
		}
		if len(cells) > maxRegions {
			n.refuse("patternProperties", refusal.TooLarge, "the key patterns overlap in more than %d ways", maxRegions)
		}
	}
	return cells
}

// lowerRegions returns the free keys of o. names holds what propertyNames allows.
func (n *normalizer) lowerRegions(o *object, names *shapes, needs needIndex) (regions []Region) {
	var patterns []*regular.Expr
	addPatterns := func(r rule) {
		if r.pattern != nil {
			patterns = append(patterns, r.pattern)
		}
		patterns = append(patterns, r.unless...)
	}
	for _, r := range o.rules {
		if r.pattern == nil && r.unless == nil && r.value == n.nothing {
			return nil // as under "additionalProperties": false
		}
		addPatterns(r)
	}
	for _, r := range needs.rules {
		addPatterns(r.rule)
	}
	for _, c := range n.cells(patterns) {
		matches := func(pattern *regular.Expr) bool { return slices.Contains(c.matched, pattern) }
		value := n.anything
		for _, r := range o.rules {
			if r.covers(matches) {
				value = n.and(value, r.value)
			}
		}
		if value == n.nothing {
			continue
		}
		keys, ok := n.keysOf(c, names)
		if !ok {
			continue
		}
		variants := []variant{{value: value}}
		for _, r := range needs.rules {
			if r.covers(matches) {
				variants = n.mayMeet(variants, r.need, r.value)
			}
		}
		if size := n.countFreeKeys(keys, o); size > 0 {
			regions = append(regions, Region{Keys: keys, Options: n.optionsAt(variants, 0, false), size: size})
		}
	}
	return regions
}

// keysOf returns the keys of a cell that propertyNames allows.
func (n *normalizer) keysOf(c cell, names *shapes) (Text, bool) {
	var keys *text
	if len(names.texts) == 1 {
		keys = names.texts[0]
	} else {
		keys = &text{expr: n.asExpr(names.texts), max: Unbounded}
		keys.terse = !slices.ContainsFunc(names.texts, func(t *text) bool { return !t.terse })
	}
	if c.matched != nil || c.missed != nil {
		narrower := *keys
		narrower.expr = n.store.And(keys.expr, n.exprOf(c))
		narrower.terse = keys.terse || c.matched != nil
		keys = &narrower
	}
	lowered, ok := n.lowerText(keys)
	if !ok {
		return lowered, false
	}
	return n.narrowKeys(lowered)
}

// countFreeKeys returns how many of the keys the object does not name.
func (n *normalizer) countFreeKeys(keys Text, o *object) int {
	free := n.countStrings(keys)
	if free == Unbounded {
		return free
	}
	for _, p := range o.props {
		if keys.Holds(n.store, p.name) {
			free--
		}
	}
	return free
}

// countStrings returns the number of strings in t. More than any output could list count as Unbounded.
func (n *normalizer) countStrings(t Text) int {
	const countless, longestCounted = 1 << 30, 1 << 20
	if t.isEndless() {
		return Unbounded
	}
	n.work.Spend(64)
	size := n.store.Count(t.Expr, t.Min, t.Max, countless)
	if size >= countless {
		return Unbounded
	}
	if t.Max != Unbounded {
		n.work.Spend(2 * min(size, t.Max, longestCounted)) // counting goes length by length
	}
	return size
}

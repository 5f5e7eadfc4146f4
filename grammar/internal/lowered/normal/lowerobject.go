package normal

import (
	"cmp"
	"slices"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
)

// maxRegions bounds the parts into which overlapping patterns cut the free keys.
const maxRegions = 256

func (n *normalizer) lowerObject(o object, closed bool) *Object {
	if len(o.needs) > maxNeeds {
		n.refuse("", refusal.TooLarge, "more than %d conditions apply to the keys of one object", maxNeeds)
	}
	names := n.shapesOf(o.names)
	n.name(&o, append(namesInNeeds(o.needs), names.words...), false)
	lowered := &Object{ID: n.newID(), Keys: make([]Key, 0, len(o.props)), min: o.min, max: o.max, needs: 1<<len(o.needs) - 1}
	needs := n.indexNeeds(o.needs)
	addKeys := func(ordered bool) {
		for place, p := range o.props {
			if ordered != n.Order.fixes(p) {
				continue
			}
			if closed && !p.survivesClosing() {
				p.value = n.nothing
			} else if o.names != n.anything && !n.generates(names, p.name) {
				p.value = n.nothing
				if n.mayHold(names, p.name) {
					n.leftOut = cmp.Or(n.leftOut, n.at)
				}
			}
			key := n.lowerKey(p, needs)
			key.place = int32(place)
			if key.mayMeet() != 0 {
				lowered.helpers = append(lowered.helpers, len(lowered.Keys))
			}
			lowered.Keys = append(lowered.Keys, key)
		}
	}
	addKeys(true)
	lowered.ordered = len(lowered.Keys)
	lowered.loose = n.Order == LooseOrder
	addKeys(false)
	if closed && !o.evaluatedAll {
		o.rules = append(slices.Clip(o.rules), rule{unless: o.evaluatedKeys, value: n.nothing})
	}
	lowered.Regions = n.lowerRegions(&o, names, needs)
	if o.refusal != nil {
		n.doubts = append(n.doubts, doubt{object: lowered, refusal: o.refusal})
	}
	return lowered
}

// fixes reports whether the key has a fixed place in the order.
func (order Order) fixes(p prop) bool {
	return p.declared && (order == DeclaredOrder || order == LooseOrder && p.required)
}

func namesInNeeds(needs []*need) (names []string) {
	for _, d := range needs {
		names = append(names, d.absent...)
		for _, p := range d.present {
			names = append(names, p.name)
		}
		for _, r := range d.rules {
			for _, p := range r.exempt {
				names = append(names, p.Name)
			}
		}
	}
	return names
}

// needIndex is an object's needs, arranged by the keys that can meet them.
type needIndex struct {
	absent  map[string]uint64
	present map[string][]variant
	rules   []indexedRule
}

type indexedRule struct {
	rule
	exempt map[string]bool
	need   uint64
}

func (n *normalizer) indexNeeds(needs []*need) (index needIndex) {
	if len(needs) == 0 {
		return index
	}
	index.absent = map[string]uint64{}
	index.present = map[string][]variant{}
	for i, d := range needs {
		n.work.Spend(2 * (len(d.absent) + len(d.present)))
		for _, name := range d.absent {
			index.absent[name] |= 1 << i
		}
		for _, p := range d.present {
			index.present[p.name] = append(index.present[p.name], variant{p.value, 1 << i})
		}
		for _, r := range d.rules {
			exempt := map[string]bool{}
			for _, p := range r.exempt {
				exempt[p.Name] = true
			}
			index.rules = append(index.rules, indexedRule{r.rule, exempt, 1 << i})
		}
		for _, bad := range d.badNames {
			keys := n.shapesOf(bad)
			pattern := n.store.Or(n.store.OneOf(keys.words), n.asExpr(keys.texts))
			index.rules = append(index.rules, indexedRule{rule: rule{pattern: pattern, value: n.anything}, need: 1 << i})
		}
	}
	return index
}

// asExpr returns one expression for several texts, their lengths included.
func (n *normalizer) asExpr(texts []*text) *regular.Expr {
	all := n.store.Nothing()
	character := n.store.Class(regular.Range{Lo: 0, Hi: 0x10FFFF})
	for _, t := range texts {
		if lowered, ok := n.lowerText(t); ok {
			all = n.store.Or(all, n.store.And(lowered.Expr, n.store.Repeat(character, lowered.Min, lowered.Max)))
		}
	}
	return all
}

func (n *normalizer) lowerKey(p prop, needs needIndex) Key {
	n.work.Spend(4)
	n.footprint += int64(2 * len(p.name))
	variants := []variant{{value: p.value}}
	if p.value != n.nothing {
		for _, way := range needs.present[p.name] {
			variants = n.mayMeet(variants, way.meets, way.value)
		}
		for _, r := range needs.rules {
			if !r.exempt[p.name] && r.covers(n.matcherOf(p.name)) {
				variants = n.mayMeet(variants, r.need, r.value)
			}
		}
	}
	return Key{Spelled: spell(p.name), Options: n.options(variants), required: p.required, absentMeets: needs.absent[p.name]}
}

// A cell is the free keys that match the same patterns.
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

func (n *normalizer) cells(patterns []*regular.Expr) []cell {
	cells := []cell{{}}
	for _, pattern := range distinct(patterns) {
		for i := range len(cells) {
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

func (n *normalizer) lowerRegions(o *object, names *shapes, needs needIndex) (regions []Region) {
	var patterns []*regular.Expr
	note := func(r rule) {
		if r.pattern != nil {
			patterns = append(patterns, r.pattern)
		}
		patterns = append(patterns, r.unless...)
	}
	for _, r := range o.rules {
		if r.pattern == nil && r.unless == nil && r.value == n.nothing {
			return nil
		}
		note(r)
	}
	for _, r := range needs.rules {
		note(r.rule)
	}
	for _, c := range n.cells(patterns) {
		matches := func(pattern *regular.Expr) bool { return slices.Contains(c.matched, pattern) }
		variants := []variant{{value: n.anything}}
		for _, r := range o.rules {
			if r.covers(matches) {
				variants[0].value = n.and(variants[0].value, r.value)
			}
		}
		if variants[0].value == n.nothing {
			continue
		}
		keys, ok := n.keysOf(c, names)
		if !ok {
			continue
		}
		for _, r := range needs.rules {
			if r.covers(matches) {
				variants = n.mayMeet(variants, r.need, r.value)
			}
		}
		if room := n.room(keys, o); room > 0 {
			regions = append(regions, Region{Keys: keys, Options: n.options(variants), room: room})
		}
	}
	return regions
}

// keysOf returns the keys of a cell that propertyNames allows.
func (n *normalizer) keysOf(c cell, names *shapes) (Text, bool) {
	keys := n.everything.texts[0]
	if len(names.texts) == 1 {
		keys = names.texts[0]
	} else {
		keys = &text{expr: n.asExpr(names.texts), max: keys.max}
		keys.terse = !slices.ContainsFunc(names.texts, func(t *text) bool { return !t.terse })
	}
	if c.matched != nil || c.missed != nil {
		narrower := *keys
		narrower.expr = n.store.And(keys.expr, n.exprOf(c))
		narrower.terse = keys.terse || c.matched != nil
		keys = &narrower
	}
	return n.lowerText(keys)
}

// room returns how many of the keys the object does not name.
func (n *normalizer) room(keys Text, o *object) int {
	room := n.size(keys)
	if room == Unbounded {
		return room
	}
	for _, p := range o.props {
		if keys.Holds(n.store, p.name) {
			room--
		}
	}
	return room
}

// size returns the number of strings in t. More than any output could list count as Unbounded.
func (n *normalizer) size(t Text) int {
	const countless, longestCounted = 1 << 30, 1 << 20
	if t.Max == Unbounded && t.Expr.Endless() {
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

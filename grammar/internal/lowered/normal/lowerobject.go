package normal

import (
	"cmp"
	"slices"

	"logitgate/grammar/internal/regex/regular"
	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// lowerObject lowers one alternative for an object. It takes a copy, to which it adds keys and rules.
func (n *normalizer) lowerObject(o object, closed bool, rivals map[string]schema.Types) *Object {
	if len(o.needs) > maxNeeds {
		n.refuse("", refusal.TooLarge, "more than %d conditions apply to the keys of one object", maxNeeds)
	}
	// Each key that a need or propertyNames speaks of by name becomes a named key. Patterns then decide all the others.
	names := n.shapesOf(o.names)
	n.addProps(&o, append(namesInNeeds(o.needs), names.words...), false)

	lowered := &Object{
		ID: n.newID(), Keys: make([]Key, 0, len(o.props)),
		min: o.min, max: o.max, needs: 1<<len(o.needs) - 1, loose: n.Order == LooseOrder,
	}
	needs := n.indexNeeds(o.needs)
	addKeys := func(ordered bool) {
		for position, p := range o.props {
			if ordered != n.Order.fixes(p) {
				continue
			}
			if closed && !p.survivesClosing() || o.names != n.anything && !n.allowsName(names, p.name) || !n.canSpellKey(p.name) {
				p.value = n.nothing
			}
			key := n.lowerKey(p, needs, rivals[p.name])
			key.position = int32(position)
			if key.mayMeet() != 0 {
				lowered.needKeys = append(lowered.needKeys, len(lowered.Keys))
			}
			lowered.Keys = append(lowered.Keys, key)
		}
	}
	addKeys(true)
	lowered.ordered = len(lowered.Keys)
	addKeys(false)
	n.prepareKeys(lowered)

	if closed && !o.evaluatedAll {
		o.rules = append(slices.Clip(o.rules), rule{unless: o.evaluatedKeys, value: n.nothing})
	}
	lowered.Regions = n.lowerRegions(&o, names, needs)
	if o.refusal != nil {
		n.deferred = append(n.deferred, deferredCheck{object: lowered, refusal: o.refusal})
	}
	return lowered
}

// allowsName reports whether a key is among those that are generated for propertyNames.
func (n *normalizer) allowsName(names *shapes, name string) bool {
	if n.generates(names, name) {
		return true
	}
	if n.mayHold(names, name) {
		n.narrowedAt = cmp.Or(n.narrowedAt, n.at)
	}
	return false
}

// fixes reports whether the key is one of the ordered keys.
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

// A needIndex holds an object's needs, arranged by the keys that can meet them. Each need is one bit.
type needIndex struct {
	absent  map[string]uint64    // what is met if the key is left out
	present map[string][]variant // what is met by which values of the key
	rules   []indexedRule        // what is met by keys that match patterns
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
		n.work.compare(d.absent...)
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
	for _, t := range texts {
		if lowered, ok := n.lowerText(t); ok {
			all = n.store.Or(all, lowered.AsExpr(n.store))
		}
	}
	return all
}

func (n *normalizer) lowerKey(p prop, needs needIndex, rivals schema.Types) Key {
	n.work.Spend(4)
	n.keep(2 * spelledSize(p.name))
	variants := []variant{{value: p.value}}
	if p.value != n.nothing {
		variants = n.mayMeetAny(variants, needs.present[p.name])
		for _, r := range needs.rules {
			if !r.exempt[p.name] && r.covers(n.matcherOf(p.name)) {
				variants = n.mayMeet(variants, r.need, r.value)
			}
		}
	}
	options := n.optionsAt(variants, rivals, false)
	return Key{Spelled: spell(p.name), Options: options, required: p.required, absentMeets: needs.absent[p.name]}
}

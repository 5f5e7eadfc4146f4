package normal

import (
	"slices"

	"logitgate/internal/spec/refusal"
	"logitgate/internal/spec/schema"
)

// A variant is an Option before lowering. If a key takes any string, and a need is met when it takes "x", then the key
// has two variants: any string, which meets nothing, and "x", which meets that need. Variants may overlap.
type variant struct {
	value *node
	meets uint64
}

// mayMeet adds the variants in which the value is also in the condition, and so meets the need.
func (n *normalizer) mayMeet(variants []variant, need uint64, condition *node) []variant {
	for i := range len(variants) { // not those that the loop appends
		v := variants[i]
		if v.meets&need != 0 {
			continue
		}
		both := n.and(v.value, condition)
		alwaysMeets := both == v.value || condition.negated && n.disjoint(v.value, n.of(condition.schema), maxProofDepth)
		if alwaysMeets {
			variants[i].meets |= need
			continue
		}
		existing := slices.IndexFunc(variants, func(other variant) bool { return other.value == both })
		if existing >= 0 {
			variants[existing].meets |= v.meets | need
		} else if !n.shapesOf(both).isEmpty() {
			variants = append(variants, variant{both, v.meets | need})
		}
	}
	n.checkVariants(variants)
	return variants
}

// mayMeetAny is mayMeet for each of several conditions. Each negated list of strings would double the variants. So if
// there are many, those split the variants, of which there are then no more than strings.
func (n *normalizer) mayMeetAny(variants, conditions []variant) []variant {
	for _, condition := range conditions {
		unlisted := condition.value
		if len(conditions) > fewBranches && unlisted.negated && n.listsWords(unlisted.schema) {
			variants = n.mustDecide(variants, condition.meets, count{yes: unlisted, no: n.asTest(unlisted.schema)})
		} else {
			variants = n.mayMeet(variants, condition.meets, condition.value)
		}
	}
	return variants
}

func (n *normalizer) listsWords(s *schema.Schema) bool {
	values := n.shapesIfReady(n.asTest(s))
	return values != nil && values.isOnlyWords()
}

// mustDecide splits each variant into the values that count and those that do not.
func (n *normalizer) mustDecide(variants []variant, bit uint64, c count) (split []variant) {
	for _, v := range variants {
		counted := variant{n.and(v.value, c.yes), v.meets | bit}
		uncounted := variant{n.and(v.value, c.no), v.meets}
		for _, side := range []variant{counted, uncounted} {
			if !n.shapesOf(side.value).isEmpty() {
				split = append(split, side)
			}
		}
	}
	n.checkVariants(split)
	return split
}

func (n *normalizer) checkVariants(variants []variant) {
	n.work.Spend(len(variants))
	if len(variants) > maxOptions {
		n.refuse("", refusal.TooLarge, "one value here can meet its conditions in more than %d ways", maxOptions)
	}
}

// options lowers variants.
func (n *normalizer) options(variants []variant) (options []Option) {
	for _, v := range variants {
		if v.value != n.nothing {
			options = append(options, Option{n.lower(v.value), v.meets})
		}
	}
	n.keep(entryBytes + optionBytes*len(options))
	return options
}

package vocabularies

import (
	"cmp"
	"slices"

	"logitgate/grammar"
	"logitgate/grammarcache"
)

// Budgets are the bytes that the stores of all vocabularies may hold together. Zero means the default.
type Budgets struct {
	grammarcache.Budgets
	Masks int64 // of the compilers
}

func (b Budgets) withDefaults() Budgets {
	b.Cache = cmp.Or(b.Cache, grammarcache.DefaultBudget)
	b.Pins = cmp.Or(b.Pins, grammarcache.DefaultPinBudget)
	b.Masks = cmp.Or(b.Masks, grammar.DefaultBudget)
	return b
}

// Total returns the sum of the budgets.
func (b Budgets) Total() int64 { return b.Cache + b.Pins + b.Masks }

// stores lists the stores as a cache's Stats do, empty.
func (b Budgets) stores() []grammar.Usage {
	return append([]grammar.Usage{{Store: "cache", Budget: b.Cache}, {Store: "pins", Budget: b.Pins}}, grammar.Stores(b.Masks)...)
}

// divide gives each vocabulary an even share. Pins cannot be taken back, so one that has more of them keeps those,
// and the others share the rest.
func (b Budgets) divide(served []*Served) {
	pinned := map[*Served]int64{}
	for _, v := range served {
		pinned[v] = v.Grammars.PinUsage().Bytes
	}
	slices.SortFunc(served, func(x, y *Served) int { return cmp.Compare(pinned[y], pinned[x]) })
	count, pinsLeft := int64(len(served)), b.Pins
	for i, v := range served {
		pins := max(pinned[v], pinsLeft/(count-int64(i)), 1)
		pinsLeft -= pins
		v.Grammars.SetBudgets(grammarcache.Budgets{Cache: max(b.Cache/count, 1), Pins: pins})
		v.compiler.SetBudget(max(b.Masks/count, 1))
	}
}
